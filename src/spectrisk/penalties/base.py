"""The base classes of penalties: the required methods, and the optional closed forms."""

from abc import abstractmethod
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from spectrisk.arrays import Array, Values
from spectrisk.parameters import Parametrized, drop_stale_shortcuts

# The methods that define a penalty, and the shortcuts that overriding them makes invalid.
_DEFINITION = ("value", "prox", "segments")
_SHORTCUTS = {
    "prox_slope": _DEFINITION,
    "strong_convexity": _DEFINITION,
    "expression": _DEFINITION,
    "as_elastic_net": (*_DEFINITION, "expression"),
}
# The relative step of a central difference: near ∛ε, where truncation and rounding balance.
_DIFFERENCE = 1e-6


class Penalty(Parametrized):
    """A convex function of one coefficient. A subclass needs `value` and `prox`, elementwise.

    A subclass that redefines `value`, `prox` or `segments` is another function, so it does not
    inherit its parent's `prox_slope`, `strong_convexity`, `expression` or closed forms.

    Attributes
    ----------
    path_parameters : tuple of str
        The attributes whose arrays make a path. By default, the constructor's arguments.
    coefficient_parameters : tuple of str
        The constructor's arguments that have one entry for each coefficient. By default, none.

    Examples
    --------
    >>> path = sr.penalties.ElasticNet(l1=[1, 2, 3], l2=0.5)
    >>> path.shape, path.strengths
    ((3,), ('l1', 'l2'))
    >>> path.at(1).replace(l2=0)
    ElasticNet(l1=2.0, l2=0.0)
    """

    def __init_subclass__(cls, **options: Any) -> None:
        """Drop each shortcut that was written for a definition which `cls` has replaced."""
        super().__init_subclass__(**options)
        if cls.__module__ != __name__:
            general = PiecewiseQuadratic if issubclass(cls, PiecewiseQuadratic) else Penalty
            drop_stale_shortcuts(cls, general, _SHORTCUTS)

    @abstractmethod
    def value(self, x: Array) -> Array:
        """f at each entry of x."""

    @abstractmethod
    def prox(self, v: Array, step: Values) -> Array:
        """argmin over x of f(x) + (x − v)² / (2 step), at each entry of v."""

    def prox_slope(self, v: Array, step: Values) -> Array:
        """The derivative of `prox` in v."""
        h = _DIFFERENCE * np.maximum(np.abs(v), np.abs(v).mean() or 1.0)
        return (self.prox(v + h, step) - self.prox(v - h, step)) / (2 * h)

    @property
    def strong_convexity(self) -> Values:
        """A σ ≥ 0 for which f(x) − σx²/2 is still convex."""
        return 0.0

    def expression(self, cp: Any, x: Any) -> tuple[Any, list[Any]]:
        """Σf(x) and the constraints on the variable x, written with the module `cp` (cvxpy)."""
        raise ValueError(f'{type(self).__name__} has no cvxpy expression: use solver="native"')

    def as_elastic_net(self) -> tuple[Values, Values, Array | None] | None:
        """(λ₁, λ₂, weights) if f(xᵢ) is weightsᵢ · (λ₁|xᵢ| + λ₂xᵢ²/2), and otherwise None."""
        return None

    @property
    def has_closed_form(self) -> bool:
        """Whether the prox is the one that `segments` describes."""
        return type(self).prox is PiecewiseQuadratic.prox

    @property
    def strengths(self) -> tuple[str, ...]:
        """The parameters that scale the penalty, from none at 0: by default, the first."""
        return self.path_parameters[:1]

    @property
    def n_coefficients(self) -> int | None:
        """The length of the coefficient parameters, or None if all coefficients are alike."""
        return max(map(len, self._arrays(self.coefficient_parameters).values()), default=None)


class Segment(NamedTuple):
    """An interval from `low` to `high` on which f′(x) = curvature · x + tilt."""

    low: Values
    high: Values
    curvature: Values = 0.0
    tilt: Values = 0.0

    def preimage(self, step: Values) -> tuple[Values, Values]:
        """The interval of v that the prox sends into this segment."""
        stretch, shift = 1 + step * self.curvature, step * self.tilt
        return self.low * stretch + shift, self.high * stretch + shift


class PiecewiseQuadratic(Penalty):
    """A penalty that gives `segments` in place of `prox`, and gets the theory in closed form.

    Examples
    --------
    >>> from spectrisk.penalties import PiecewiseQuadratic, Segment
    >>> class Positive(PiecewiseQuadratic):
    ...     def value(self, x):
    ...         return np.where(x >= 0, 0.0, np.inf)
    ...     def segments(self):
    ...         return [Segment(0, np.inf)]
    >>> Positive().prox(np.array([-1.0, 2.0]), step=1)
    array([0., 2.])
    """

    @abstractmethod
    def segments(self) -> list[Segment]:
        """Adjacent segments from left to right. Outside them f is infinite."""

    def prox(self, v: Array, step: Values) -> Array:
        segments = self.segments()
        parts = [
            np.clip((v - step * s.tilt) / (1 + step * s.curvature), s.low, s.high) for s in segments
        ]
        x = parts[0]
        for (left, _), part in zip(pairwise(segments), parts[1:], strict=True):
            x = np.where(part > left.high, part, x)
        return x

    def prox_slope(self, v: Array, step: Values) -> Array:
        if not self.has_closed_form:
            return super().prox_slope(v, step)
        slope = np.zeros(())
        for segment in self.segments():
            low, high = segment.preimage(step)
            slope = slope + ((low <= v) & (v < high)) / (1 + step * segment.curvature)
        return slope

    @property
    def strong_convexity(self) -> Values:
        if not self.has_closed_form:
            return 0.0
        return reduce(np.minimum, (segment.curvature for segment in self.segments()))
