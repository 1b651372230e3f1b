"""What a penalty is, and what it may say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from copy import copy
from functools import cache, reduce
from inspect import signature
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from spectrisk.arrays import Array, Values

# The methods that say which function a penalty is, and what is only true of that function.
_DEFINITION = ("value", "prox", "segments")
_SHORTCUTS = {
    "prox_slope": _DEFINITION,
    "strong_convexity": _DEFINITION,
    "expression": _DEFINITION,
    "as_elastic_net": (*_DEFINITION, "expression"),
}
# The relative step of a central difference: near ∛ε, where truncation and rounding balance.
_DIFFERENCE = 1e-6


class Penalty(ABC):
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

    kind: ClassVar[str]
    coefficient_parameters: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        """Drop each shortcut that was written for a definition which `cls` has replaced."""
        super().__init_subclass__(**options)
        ancestry = cls.__mro__[: cls.__mro__.index(Penalty)]

        def age(name: str) -> int:
            return next((i for i, c in enumerate(ancestry) if name in vars(c)), len(ancestry))

        for name, sources in _SHORTCUTS.items():
            if min(map(age, sources)) < age(name) < len(ancestry):
                general = PiecewiseQuadratic if issubclass(cls, PiecewiseQuadratic) else Penalty
                setattr(cls, name, getattr(general, name))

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
    def path_parameters(self) -> tuple[str, ...]:
        return tuple(name for name in _path_arguments(type(self)) if hasattr(self, name))

    @property
    def strengths(self) -> tuple[str, ...]:
        """The parameters that scale the penalty, from none at 0: by default, the first."""
        return self.path_parameters[:1]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the path parameters broadcast to: () for a single penalty."""
        return np.broadcast_shapes(*(a.shape for a in self._arrays(self.path_parameters).values()))

    @property
    def n_coefficients(self) -> int | None:
        """The length of the coefficient parameters, or None if all coefficients are alike."""
        return max(map(len, self._arrays(self.coefficient_parameters).values()), default=None)

    def replace(self, **changes: Any) -> Self:
        """A new penalty of this class, with these arguments of its constructor changed."""
        kept = (name for name in _arguments(type(self)) if name not in changes)
        return type(self)(**{name: getattr(self, name) for name in kept}, **changes)

    def map(self, change: Callable[[Array], Values], names: Iterable[str] | None = None) -> Self:
        """A copy with `change` applied to each array among `names`: by default, the path's."""
        path = self.path_parameters
        arrays = self._arrays(path if names is None else names)
        changes = {name: change(values) for name, values in arrays.items()}
        if not changes:
            return self
        others = vars(self).keys() - {*path, *self.coefficient_parameters}
        if any(isinstance(getattr(self, name), np.ndarray) for name in others):
            return self.replace(**changes)  # the constructor may have derived them from the path
        other = copy(self)
        for name, values in changes.items():
            object.__setattr__(other, name, values)  # a frozen dataclass too
        return other

    def at(self, index: Any) -> Self:
        """The penalty at one position of its path."""
        shape = self.shape
        return self.map(lambda values: np.broadcast_to(values, shape)[index])

    def _arrays(self, names: Iterable[str]) -> dict[str, Array]:
        given = ((name, getattr(self, name)) for name in names)
        return {name: np.asarray(value, dtype=float) for name, value in given if np.ndim(value)}

    def __repr__(self) -> str:
        given = ((name, getattr(self, name, None)) for name in _arguments(type(self)))
        shown = (f"{name}={value}" for name, value in given if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


@cache
def _arguments(cls: type) -> tuple[str, ...]:
    """The named arguments of a constructor."""
    found = signature(cls).parameters.values()
    return tuple(p.name for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))


@cache
def _path_arguments(cls: type[Penalty]) -> tuple[str, ...]:
    """The arguments of a class and of its parents, but for those that are per coefficient."""
    names = (name for c in cls.__mro__ if issubclass(c, Penalty) for name in _arguments(c))
    return tuple(name for name in dict.fromkeys(names) if name not in cls.coefficient_parameters)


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
