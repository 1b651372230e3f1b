"""The built-in penalties. Their constructors admit only convex ones."""

from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectrisk.arrays import Array, Values, bounded, finite, real
from spectrisk.errors import ConvergenceError
from spectrisk.penalties.base import Penalty, PiecewiseQuadratic, Segment

# Newton's method for the prox of a power converges quadratically, so after a step this short
# the error is at rounding level. It takes a few dozen steps at worst, for p close to 1.
_LAST_STEP, _MAX_STEPS = 1e-8, 100


class _TwoNorms(PiecewiseQuadratic):
    """What the elastic net shares with its non-negative form."""

    coefficient_parameters = ("weights",)

    def __init__(
        self, l1: ArrayLike = 0.0, l2: ArrayLike = 0.0, weights: ArrayLike | None = None
    ) -> None:
        self.l1, self.l2 = bounded("l1", l1), bounded("l2", l2)
        self.weights: Array | None = None
        if weights is not None:
            self.weights = np.asarray(bounded("weights", finite("weights", weights, ndim=1)))

    @property
    def strengths(self) -> tuple[str, ...]:
        return tuple(n for n in signature(type(self)).parameters if n in self.path_parameters)

    def _weighted(self) -> tuple[Values, Values]:
        if self.weights is None:
            return self.l1, self.l2
        return self.l1 * self.weights, self.l2 * self.weights

    def value(self, x: Array) -> Array:
        l1, l2 = self._weighted()
        return l1 * np.abs(x) + l2 * x**2 / 2

    def segments(self) -> list[Segment]:
        l1, l2 = self._weighted()
        return [Segment(-np.inf, 0.0, l2, -l1), Segment(0.0, np.inf, l2, l1)]

    def expression(self, cp: Any, x: Any) -> tuple[Any, list[Any]]:
        w = self.weights
        linear, square = (x, x) if w is None else (cp.multiply(w, x), cp.multiply(w**0.5, x))
        return self.l1 * cp.norm1(linear) + self.l2 * cp.sum_squares(square) / 2, []


class ElasticNet(_TwoNorms):
    """λ₁|x| + λ₂x²/2.

    Parameters
    ----------
    l1, l2 : float or array, at least 0
        The strengths λ₁ and λ₂. Arrays make a path.
    weights : array of shape (N,), at least 0, optional
        A factor on each coefficient's whole penalty, used as given: 0 leaves it unpenalized.
        The formula takes weights only on a design that is given by its covariance.

    Examples
    --------
    >>> sr.penalties.ElasticNet(1, 1, weights=[0, 1, 2]).prox(np.full(3, 5.0), step=1)
    array([5., 2., 1.])
    """

    kind = "elastic_net"

    def as_elastic_net(self) -> tuple[Values, Values, Array | None]:
        return self.l1, self.l2, self.weights


class Lasso(ElasticNet):
    """λ₁|x|.

    Parameters
    ----------
    l1, weights
        As for `ElasticNet`.

    Examples
    --------
    >>> sr.penalties.Lasso(1).prox(np.array([-3.0, 0.5]), step=1)
    array([-2.,  0.])
    """

    kind = "lasso"

    def __init__(self, l1: ArrayLike, weights: ArrayLike | None = None) -> None:
        super().__init__(l1=l1, weights=weights)


class Ridge(ElasticNet):
    """λ₂x²/2.

    Parameters
    ----------
    l2, weights
        As for `ElasticNet`.

    Examples
    --------
    >>> sr.penalties.Ridge(1).prox(np.array([3.0]), step=1)
    array([1.5])
    """

    kind = "ridge"

    def __init__(self, l2: ArrayLike, weights: ArrayLike | None = None) -> None:
        super().__init__(l2=l2, weights=weights)


class NonNegativeElasticNet(_TwoNorms):
    """λ₁x + λ₂x²/2 for x ≥ 0.

    Parameters
    ----------
    l1, l2, weights
        As for `ElasticNet`. A weight of 0 keeps the constraint.

    Examples
    --------
    >>> sr.penalties.NonNegativeElasticNet(l1=1).prox(np.array([-3.0, 3.0]), step=1)
    array([0., 2.])
    """

    kind = "non_negative_elastic_net"

    def value(self, x: Array) -> Array:
        return np.where(x >= 0, super().value(x), np.inf)

    def segments(self) -> list[Segment]:
        return super().segments()[1:]

    def expression(self, cp: Any, x: Any) -> tuple[Any, list[Any]]:
        return super().expression(cp, x)[0], [x >= 0]


@dataclass(eq=False, repr=False)
class Box(PiecewiseQuadratic):
    """The constraint low ≤ x ≤ high.

    Parameters
    ----------
    low, high : float or array
        The ends, either of which may be infinite.

    Examples
    --------
    >>> sr.penalties.Box(0, 1).prox(np.array([-1.0, 0.5, 2.0]), step=1)
    array([0. , 0.5, 1. ])
    """

    kind = "box"
    strengths = ()
    low: Values = -1.0
    high: Values = 1.0

    def __post_init__(self) -> None:
        self.low, self.high = real("low", self.low)[()], real("high", self.high)[()]
        if not np.all(self.low < self.high):
            raise ValueError(f"low must be less than high, got {self.low} and {self.high}")

    def value(self, x: Array) -> Array:
        return np.where((self.low <= x) & (x <= self.high), 0.0, np.inf)

    def segments(self) -> list[Segment]:
        return [Segment(self.low, self.high)]

    def expression(self, cp: Any, x: Any) -> tuple[Any, list[Any]]:
        sides = [(1, self.high), (-1, -self.low)]
        return cp.Constant(0), [sign * x <= end for sign, end in sides if np.isfinite(end)]


@dataclass(eq=False, repr=False)
class Huber(PiecewiseQuadratic):
    """strength · x²/2 for |x| ≤ delta, continued linearly beyond.

    Parameters
    ----------
    strength : float or array, at least 0
    delta : float or array, greater than 0

    Examples
    --------
    >>> sr.penalties.Huber(2, delta=1).value(np.array([1.0, 3.0]))
    array([1., 5.])
    """

    kind = "huber"
    strength: Values
    delta: Values = 1.0

    def __post_init__(self) -> None:
        self.strength = bounded("strength", self.strength)
        self.delta = bounded("delta", self.delta, strict=True)

    def value(self, x: Array) -> Array:
        inner = np.minimum(np.abs(x), self.delta)
        return self.strength * inner * (np.abs(x) - inner / 2)

    def segments(self) -> list[Segment]:
        tilt = self.strength * self.delta
        return [
            Segment(-np.inf, -self.delta, tilt=-tilt),
            Segment(-self.delta, self.delta, curvature=self.strength),
            Segment(self.delta, np.inf, tilt=tilt),
        ]

    def expression(self, cp: Any, x: Any) -> tuple[Any, list[Any]]:
        return self.strength * cp.sum(cp.huber(x, self.delta)) / 2, []


@dataclass(eq=False, repr=False)
class Power(Penalty):
    """strength · |x|^p.

    Parameters
    ----------
    strength : float or array, at least 0
    p : float or array, at least 1

    Examples
    --------
    >>> sr.penalties.Power(1, p=3).prox(np.array([4.0]), step=1)
    array([1.])
    """

    kind = "power"
    strength: Values
    p: Values

    def __post_init__(self) -> None:
        self.strength, self.p = bounded("strength", self.strength), bounded("p", self.p, 1)

    def value(self, x: Array) -> Array:
        return self.strength * np.abs(x) ** self.p

    def prox(self, v: Array, step: Values) -> Array:
        size, factor, q = np.abs(v), step * self.strength * self.p, self.p - 1
        curved = (q > 0) & (size > 0) & (factor > 0)
        # In t = log(x/|v|) the condition x + factor·x^q = |v| reads eᵗ + e^(qt + c) = 1. That
        # is convex and increasing, so Newton's method descends to the root from an upper bound.
        q = np.where(q > 0, q, 1.0)
        c = np.log(np.where(curved, factor, 1.0)) + (q - 1) * np.log(np.where(curved, size, 1.0))
        t = np.minimum(0.0, -c / q)
        for _ in range(_MAX_STEPS):
            kept, lost = np.exp(t), np.exp(q * t + c)
            descent = (kept + lost - 1) / (kept + q * lost)
            t = t - descent
            if not (descent > _LAST_STEP).any():
                return np.sign(v) * np.where(curved, size * np.exp(t), np.maximum(size - factor, 0))
        raise ConvergenceError(f"the prox of {self} did not converge")

    @property
    def strong_convexity(self) -> Values:
        return 2 * self.strength * np.equal(self.p, 2)

    def expression(self, cp: Any, x: Any) -> tuple[Any, list[Any]]:
        return self.strength * cp.sum(cp.power(cp.abs(x), self.p)), []
