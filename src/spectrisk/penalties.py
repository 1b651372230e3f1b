"""Convex separable penalties f(x) = Σᵢ f(xᵢ).

A parameter may be an array: the penalty is then a curve for the theory and a path for the solvers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from inspect import signature
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from spectrisk.arrays import Array, Values, bounded, real
from spectrisk.errors import ConvergenceError


class Penalty(ABC):
    """A penalty needs `value` and `prox`, both elementwise. Its attributes are its parameters."""

    kind: ClassVar[str]

    @abstractmethod
    def value(self, x: Array) -> Array:
        """f at each entry of x."""

    @abstractmethod
    def prox(self, v: Array, step: Values) -> Array:
        """argmin over x of f(x) + (x − v)² / (2 step), at each entry of v."""

    def prox_slope(self, v: Array, step: Values) -> Array:
        """The derivative of `prox` in v."""
        h = 1e-6 * np.maximum(np.abs(v), np.abs(v).mean() or 1.0)
        return (self.prox(v + h, step) - self.prox(v - h, step)) / (2 * h)

    @property
    def strong_convexity(self) -> Values:
        """A σ ≥ 0 for which f(x) − σx²/2 is still convex."""
        return 0.0

    def expression(self, cp: Any, x: Any) -> tuple[Any, list[Any]]:
        """Σf(x) and the constraints on the variable x, written with the module `cp` (cvxpy)."""
        raise ValueError(f'{type(self).__name__} has no cvxpy expression: use solver="native"')

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the parameters broadcast to: () for a single penalty."""
        return np.broadcast_shapes(*map(np.shape, vars(self).values()))

    @property
    def strengths(self) -> tuple[str, ...]:
        """The parameters that scale the penalty, from none at 0: by default, the first."""
        return tuple(signature(type(self)).parameters)[:1]

    def replace(self, **changes: Values) -> Self:
        """A new penalty of this class, with these arguments of its constructor changed."""
        kept = signature(type(self)).parameters.keys() - changes.keys()
        return type(self)(**{name: getattr(self, name) for name in kept}, **changes)

    def map(self, change: Callable[[Array], Values]) -> Self:
        """A copy with `change` applied to each parameter that is an array."""
        other = copy(self)
        for name, value in vars(self).items():
            if np.ndim(value):
                vars(other)[name] = change(np.asarray(value, dtype=float))
        return other

    def at(self, index: Any) -> Self:
        """The penalty at one position of its path."""
        shape = self.shape
        return self.map(lambda values: np.broadcast_to(values, shape)[index])


class Segment(NamedTuple):
    """An interval on which f′(x) = curvature · x + tilt."""

    low: Values
    high: Values
    curvature: Values = 0.0
    tilt: Values = 0.0

    def preimage(self, step: Values) -> tuple[Values, Values]:
        """The interval of v that the prox sends into this segment."""
        stretch, shift = 1 + step * self.curvature, step * self.tilt
        return self.low * stretch + shift, self.high * stretch + shift


class PiecewiseQuadratic(Penalty):
    """A penalty whose prox is piecewise linear, which gives the theory a closed form."""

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
        slope: Values = 0.0
        for segment in self.segments():
            low, high = segment.preimage(step)
            slope = slope + ((low <= v) & (v < high)) / (1 + step * segment.curvature)
        return slope

    @property
    def strong_convexity(self) -> Values:
        return np.min(np.broadcast_arrays(*(s.curvature for s in self.segments())), axis=0)


@dataclass(eq=False)
class _TwoNorms(PiecewiseQuadratic):
    l1: Values = 0.0
    l2: Values = 0.0

    def __post_init__(self) -> None:
        self.l1, self.l2 = bounded("l1", self.l1), bounded("l2", self.l2)

    @property
    def strengths(self) -> tuple[str, ...]:
        return tuple(signature(type(self)).parameters)

    def value(self, x: Array) -> Array:
        return self.l1 * np.abs(x) + self.l2 * x**2 / 2

    def expression(self, cp: Any, x: Any) -> tuple[Any, list[Any]]:
        return self.l1 * cp.norm1(x) + self.l2 * cp.sum_squares(x) / 2, []


class ElasticNet(_TwoNorms):
    """λ₁|x| + λ₂x²/2."""

    kind = "elastic_net"

    def segments(self) -> list[Segment]:
        return [Segment(-np.inf, 0.0, self.l2, -self.l1), Segment(0.0, np.inf, self.l2, self.l1)]


class Lasso(ElasticNet):
    """λ₁|x|."""

    kind = "lasso"

    def __init__(self, l1: Values) -> None:
        super().__init__(l1=l1)


class Ridge(ElasticNet):
    """λ₂x²/2."""

    kind = "ridge"

    def __init__(self, l2: Values) -> None:
        super().__init__(l2=l2)


class NonNegativeElasticNet(_TwoNorms):
    """λ₁x + λ₂x²/2 for x ≥ 0."""

    kind = "non_negative_elastic_net"

    def value(self, x: Array) -> Array:
        return np.where(x >= 0, super().value(x), np.inf)

    def segments(self) -> list[Segment]:
        return [Segment(0.0, np.inf, self.l2, self.l1)]

    def expression(self, cp: Any, x: Any) -> tuple[Any, list[Any]]:
        return super().expression(cp, x)[0], [x >= 0]


@dataclass(eq=False)
class Box(PiecewiseQuadratic):
    """The constraint low ≤ x ≤ high. Either end may be infinite."""

    kind = "box"
    low: Values = -1.0
    high: Values = 1.0

    def __post_init__(self) -> None:
        self.low, self.high = real("low", self.low)[()], real("high", self.high)[()]
        if not np.all(self.low < self.high):
            raise ValueError(f"low must be less than high, got {self.low} and {self.high}")

    @property
    def strengths(self) -> tuple[str, ...]:
        return ()

    def value(self, x: Array) -> Array:
        return np.where((self.low <= x) & (x <= self.high), 0.0, np.inf)

    def segments(self) -> list[Segment]:
        return [Segment(self.low, self.high)]

    def expression(self, cp: Any, x: Any) -> tuple[Any, list[Any]]:
        sides = [(1, self.high), (-1, -self.low)]
        return cp.Constant(0), [sign * x <= end for sign, end in sides if np.isfinite(end)]


@dataclass(eq=False)
class Huber(PiecewiseQuadratic):
    """strength · x²/2 for |x| ≤ delta, continued linearly beyond."""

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


@dataclass(eq=False)
class Power(Penalty):
    """strength · |x|^p, for p ≥ 1."""

    kind = "power"
    strength: Values
    p: Values

    def __post_init__(self) -> None:
        self.strength, self.p = bounded("strength", self.strength), bounded("p", self.p, 1)

    def value(self, x: Array) -> Array:
        return self.strength * np.abs(x) ** self.p

    def prox(self, v: Array, step: Values) -> Array:
        size, pull, q = np.abs(v), step * self.strength * self.p, self.p - 1
        curved = (q > 0) & (size > 0) & (pull > 0)
        # In t = log(x/|v|) the condition x + pull·x^q = |v| reads eᵗ + e^(qt + c) = 1. That is
        # convex and increasing, so Newton's method descends to the root from an upper bound.
        q = np.where(q > 0, q, 1.0)
        c = np.log(np.where(curved, pull, 1.0)) + (q - 1) * np.log(np.where(curved, size, 1.0))
        t = np.minimum(0.0, -c / q)
        for _ in range(100):
            kept, lost = np.exp(t), np.exp(q * t + c)
            descent = (kept + lost - 1) / (kept + q * lost)
            t = t - descent
            if not (descent > 1e-8).any():
                return np.sign(v) * np.where(curved, size * np.exp(t), np.maximum(size - pull, 0))
        raise ConvergenceError(f"the prox of {self} did not converge")

    @property
    def strong_convexity(self) -> Values:
        return 2 * self.strength * np.equal(self.p, 2)

    def expression(self, cp: Any, x: Any) -> tuple[Any, list[Any]]:
        return self.strength * cp.sum(cp.power(cp.abs(x), self.p)), []
