"""Convex losses g(y, z), which compare a response y with its fitted value z = (Fx)ᵢ."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from spectrisk.arrays import Array, Values, bounded
from spectrisk.parameters import Parametrized, drop_stale_shortcuts

_DEFINITION = ("value", "derivative")
_SHORTCUTS = dict.fromkeys(("envelope_slope", "kinks", "fenchel_gap"), _DEFINITION)
_HALLEY_STEPS = 3  # from a start within a factor of 2, these reach rounding


class Loss(Parametrized):
    """A function g(y, z) that is convex in z. A subclass needs `value` and `derivative`.

    All methods are elementwise. A subclass that redefines either of the two is another function,
    so it does not inherit its parent's closed forms. An array parameter makes a curve.

    Attributes
    ----------
    binary : bool
        Whether y must be a label, −1 or 1.

    Examples
    --------
    >>> class LogCosh(sr.losses.Loss):
    ...     def value(self, y, z):
    ...         return np.logaddexp(z - y, y - z) - np.log(2)
    ...     def derivative(self, y, z):
    ...         return np.tanh(z - y)
    >>> LogCosh().prox(np.zeros(2), np.array([1.0, 30.0]), step=2).round(3)
    array([ 0.342, 28.   ])
    """

    binary: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        drop_stale_shortcuts(cls, Loss, _SHORTCUTS)

    @abstractmethod
    def value(self, y: Array, z: Array) -> Array:
        """g(y, z)."""

    @abstractmethod
    def derivative(self, y: Array, z: Array) -> Array:
        """∂g/∂z, and at a kink any subgradient."""

    def prox(self, y: Array, v: Array, step: Values) -> Array:
        """argmin over z of g(y, z) + (z − v)² / (2 step)."""
        return v - step * self.envelope_slope(y, v, step)

    def envelope_slope(self, y: Array, v: Array, step: Values) -> Array:
        """The subgradient (v − prox)/step at the prox, which keeps its digits at any step."""
        with np.errstate(all="ignore"):  # a trial may overflow, and is then on the right side
            start = self.derivative(y, v + np.zeros_like(step))
            # The slope lies between 0 and `start`. Floats of one sign are ordered like their
            # bits, so bisecting those finds it to rounding at any scale, and at a kink too.
            sign, high = np.sign(start), np.abs(start, dtype=float).view(np.int64)
            low = np.zeros_like(high)
            for _ in range(63):
                middle = low + (high - low) // 2
                size = middle.view(float)
                short = size < sign * self.derivative(y, v - step * sign * size)
                low, high = np.where(short, middle, low), np.where(short, high, middle)
        return sign * high.view(float)

    def kinks(self, y: Array, step: Values) -> list[Array] | None:
        """Every v at which `envelope_slope` is not smooth. None leaves the theory to find them."""
        return None

    def fenchel_gap(self, y: Array, z: Array, slope: Array) -> Array:
        """g(y, z) + g*(y, slope) − slope · z, the loss's share of a duality gap.

        It is 0 where `slope` is the derivative. The conjugate g* alone would not do: the three
        terms are far larger than their sum.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class Squared(Loss):
    """(y − z)²/2.

    Examples
    --------
    >>> sr.losses.Squared().value(np.array([1.0, 3.0]), np.zeros(2))
    array([0.5, 4.5])
    """

    kind = "squared"

    def value(self, y: Array, z: Array) -> Array:
        return (y - z) ** 2 / 2

    def derivative(self, y: Array, z: Array) -> Array:
        return z - y

    def envelope_slope(self, y: Array, v: Array, step: Values) -> Array:
        return (v - y) / (1 + step)

    def kinks(self, y: Array, step: Values) -> list[Array]:
        return []

    def fenchel_gap(self, y: Array, z: Array, slope: Array) -> Array:
        return (z - y - slope) ** 2 / 2


@dataclass(frozen=True)
class Logistic(Loss):
    """log(1 + exp(−yz)), for labels ±1.

    Examples
    --------
    >>> sr.losses.Logistic().value(np.array([1.0, -1.0]), np.array([0.0, 2.0])).round(3)
    array([0.693, 2.127])
    """

    kind = "logistic"
    binary = True

    def value(self, y: Array, z: Array) -> Array:
        return np.logaddexp(0, -y * z)

    def derivative(self, y: Array, z: Array) -> Array:
        return -y * expit(-y * z)

    def envelope_slope(self, y: Array, v: Array, step: Values) -> Array:
        # The slope's size t solves log t + log(1 + exp(margin + step · t)) = 0. A reflection
        # makes t at most ½, where Lambert's function nearly solves that.
        reflected = y * v < -step / 2
        margin = np.where(reflected, -y * v - step, y * v)
        x = np.log(step) - margin
        softplus = np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
        lambert = softplus * (1 - np.log1p(softplus) / (2 + softplus))
        log_t = np.where(x > 0, np.log(np.maximum(lambert, 0.1) / step), -margin - lambert)
        log_t = np.minimum(log_t, -np.log(2))
        for _ in range(_HALLEY_STEPS):
            move = step * np.exp(log_t)
            z = np.maximum(margin + move, 0)
            odds = np.exp(-z)
            miss, bend = log_t + z + np.log1p(odds), move / (1 + odds)
            newton = miss / (1 + bend)
            log_t -= newton / (1 - newton * bend * (1 + bend * odds) / (2 + 2 * bend))
        return -y * np.where(reflected, -np.expm1(log_t), np.exp(log_t))

    def kinks(self, y: Array, step: Values) -> list[Array]:
        return []


@dataclass(frozen=True)
class Hinge(Loss):
    """max(0, 1 − yz), for labels ±1: the support vector machine.

    Examples
    --------
    >>> sr.losses.Hinge().value(np.array([1.0, -1.0]), np.array([2.0, 2.0]))
    array([0., 3.])
    """

    kind = "hinge"
    binary = True

    def value(self, y: Array, z: Array) -> Array:
        return np.maximum(1 - y * z, 0)

    def derivative(self, y: Array, z: Array) -> Array:
        return -y * (y * z < 1)

    def envelope_slope(self, y: Array, v: Array, step: Values) -> Array:
        return -y * np.clip((1 - y * v) / step, 0, 1)

    def kinks(self, y: Array, step: Values) -> list[Array]:
        return [y, y * (1 - step)]


@dataclass(eq=False)
class Huber(Loss):
    """r²/2 for r = y − z up to |r| = delta, and then linear.

    Parameters
    ----------
    delta : float or array, greater than 0

    Examples
    --------
    >>> sr.losses.Huber(delta=2).value(np.array([1.0, 5.0]), np.zeros(2))
    array([0.5, 8. ])
    """

    kind = "huber"
    delta: Values = 1.0

    def __post_init__(self) -> None:
        self.delta = bounded("delta", self.delta, strict=True)

    def value(self, y: Array, z: Array) -> Array:
        slope = np.clip(z - y, -self.delta, self.delta)
        return slope * (z - y - slope / 2)

    def derivative(self, y: Array, z: Array) -> Array:
        return np.clip(z - y, -self.delta, self.delta)

    def envelope_slope(self, y: Array, v: Array, step: Values) -> Array:
        return np.clip((v - y) / (1 + step), -self.delta, self.delta)

    def kinks(self, y: Array, step: Values) -> list[Array]:
        return [y - self.delta * (1 + step), y + self.delta * (1 + step)]


@dataclass(frozen=True)
class Absolute(Loss):
    """|y − z|: median regression.

    Examples
    --------
    >>> sr.losses.Absolute().value(np.array([1.0, -3.0]), np.zeros(2))
    array([1., 3.])
    """

    kind = "absolute"

    def value(self, y: Array, z: Array) -> Array:
        return np.abs(y - z)

    def derivative(self, y: Array, z: Array) -> Array:
        return np.sign(z - y)

    def envelope_slope(self, y: Array, v: Array, step: Values) -> Array:
        return np.clip((v - y) / step, -1, 1)

    def kinks(self, y: Array, step: Values) -> list[Array]:
        return [y - step, y + step]
