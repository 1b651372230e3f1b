"""Convex losses g(y, z), which compare a response y with its fitted value z = (Fx)ᵢ."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import kl_div, wrightomega, xlogy

from spectrisk.arrays import EPS, TINY, Array, Flags, Values, bounded
from spectrisk.parameters import Parametrized, drop_stale_shortcuts

# On an interval (low, high), the derivative is curvature · z + tilt.
Segments = Sequence[tuple[Values, Values, Values, Values]]

_DEFINITION = ("value", "derivative")
_SHORTCUTS = dict.fromkeys(
    ("envelope_slope", "envelope_curvature", "kinks", "segments", "fenchel_gap", "expression"),
    _DEFINITION,
) | dict.fromkeys(("is_squared", "is_logistic"), (*_DEFINITION, "expression"))
_HALLEY_STEPS = 3  # from a start within a factor of 2, these reach rounding
_DIFFERENCE = 1e-4  # the step of a difference quotient, relative to the move that the prox makes
# Where a loss is probed, in units of a typical fitted value: eight points a decade.
_MAGNITUDES = np.geomspace(1e-6, 1e3, 73)
_PROBES = np.concatenate([-_MAGNITUDES[::-1], [0], _MAGNITUDES])[:, None]
_RESPONSES, _SLACK = 16, 1e-9  # how many y are probed, and the relative error that is allowed


class Loss(Parametrized):
    """A function g(y, z) that is convex in z. A subclass needs `value` and `derivative`.

    All methods are elementwise. A subclass that redefines either of the two is another function,
    so it does not inherit its parent's closed forms. An array parameter makes a curve.

    Attributes
    ----------
    binary : bool
        Whether y must be a label, −1 or 1.
    least_response : float
        The least y that the loss takes.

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
    least_response: ClassVar[float] = -np.inf
    # The two losses that have methods of their own.
    is_squared: ClassVar[bool] = False
    is_logistic: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        drop_stale_shortcuts(cls, Loss, _SHORTCUTS)

    @abstractmethod
    def value(self, y: Array, z: Array) -> Array:
        """g(y, z)."""

    @abstractmethod
    def derivative(self, y: Array, z: Array) -> Array:
        """∂g/∂z, and at a kink any subgradient."""

    def inverse_link(self, z: Array) -> Array:
        """The real response that a fitted value predicts: by default, z itself."""
        return z

    def prox(self, y: Array, v: Array, step: Values) -> Array:
        """argmin over z of g(y, z) + (z − v)² / (2 step)."""
        return v - step * self.envelope_slope(y, v, step)

    def envelope_slope(self, y: Array, v: Array, step: Values) -> Array:
        """The subgradient (v − prox)/step at the prox, which keeps its digits at any step."""
        with np.errstate(all="ignore"):  # a trial may overflow, and is then on the right side
            start = self.derivative(y, v + np.zeros_like(step))
            sign = np.sign(start)  # The slope lies between 0 and `start`.
            return sign * _first_failure(
                lambda size: size < sign * self.derivative(y, v - step * sign * size), np.abs(start)
            )

    def envelope_curvature(self, y: Array, v: Array, step: Values) -> Array:
        """The derivative of `envelope_slope` in v, from 0 to 1/step."""
        z = self.prox(y, v, step)
        size = np.abs(z) + np.abs(y).mean() + TINY
        h = np.maximum(_DIFFERENCE * np.abs(v - z), 16 * EPS * (size + np.abs(v)))
        bend = np.maximum(self.derivative(y, z + h) - self.derivative(y, z - h), 0) / (2 * h)
        return bend / (1 + step * bend)

    def kinks(self, y: Array, step: Values) -> list[Array] | None:
        """Every v at which `envelope_slope` is not smooth. None leaves the theory to find them."""
        return None

    def segments(self, y: Array) -> Segments | None:
        """(low, high, curvature, tilt) from left to right, if g is piecewise quadratic in z."""
        return None

    def fenchel_gap(self, y: Array, z: Array, slope: Array) -> Array:
        """g(y, z) + g*(y, slope) − slope · z, the loss's share of a duality gap.

        It is 0 where `slope` is the derivative, and huge or infinite where g has no such slope.
        The conjugate g* alone would not do: the three terms are far larger than their sum.
        """
        with np.errstate(all="ignore"):
            # The conjugate is attained where the derivative reaches `slope`.
            sign = np.sign(slope - self.derivative(y, z))
            move = sign * _first_failure(
                lambda size: sign * (slope - self.derivative(y, z + sign * size)) > 0,
                np.full(sign.shape, np.inf),
            )
            gap = self.value(y, z) - self.value(y, z + move) + slope * move
        return np.where(np.isfinite(move) & np.isfinite(gap), gap, np.inf)

    def expression(self, cp: Any, y: Array, z: Any) -> Any:
        """The vector g(y, z) for an expression z, written with the module `cp` (cvxpy)."""
        raise ValueError(f'{type(self).__name__} has no cvxpy expression: use solver="native"')


def _first_failure(holds: Callable[[Array], Flags], limit: Array) -> Array:
    """The least float up to `limit` at which a condition stops holding.

    Positive floats are ordered like their bits, so bisecting those is exact at any scale.
    """
    high = np.array(limit, dtype=float).view(np.int64)
    low = np.zeros_like(high)
    for _ in range(63):
        middle = low + (high - low) // 2
        short = holds(middle.view(float))
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return high.view(float)


def require_convex_loss(loss: Loss, y: Array, size: float = 1.0) -> None:
    """Raise unless `loss` suits the responses y, is convex, and has the derivative of its value.

    `size` is the scale of a fitted value in the caller's problem.
    """
    if not isinstance(loss, Loss):
        raise TypeError(f"loss must be a Loss such as Logistic(), got {loss!r:.60}")
    name = type(loss).__name__
    if loss.binary and (np.abs(y) != 1).any():
        advice = ": pass 2 * y - 1" if np.isin(y, (0, 1)).all() else ""
        raise ValueError(f"{name} needs labels −1 and 1, got {y[np.abs(y) != 1][0]:g}{advice}")
    if y.min() < loss.least_response:
        raise ValueError(f"{name} needs y of at least {loss.least_response:g}, got {y.min():.3g}")
    if vars(loss).keys() & set(_DEFINITION):
        raise ValueError(f"this {name} has had a method replaced: override it in a subclass")
    if type(loss).__module__ == __name__:
        return
    y = np.unique(np.quantile(y, np.linspace(0, 1, _RESPONSES), method="nearest"))
    z = np.sort(np.vstack([size * _PROBES + 0 * y, size * _PROBES + y]), axis=0)
    for index in np.ndindex(loss.shape):
        _probe(loss.at(index), y + np.zeros_like(z), z, size)


@np.errstate(all="ignore")  # a probe far out may overflow, and then it proves nothing
def _probe(loss: Loss, y: Array, z: Array, size: float) -> None:
    """Test a loss on rising z, which has a column for each response."""
    name, value, slope = type(loss).__name__, loss.value(y, z), loss.derivative(y, z)
    if np.shape(value) != z.shape or np.shape(slope) != z.shape:
        raise ValueError(f"the value and the derivative of {name} must be elementwise")
    if not np.isfinite(value + slope)[z == 0].all():
        raise ValueError(f"{name} returns NaN or infinity at z = 0")
    advance, rise, near = np.diff(z, axis=0), np.diff(value, axis=0), np.abs(z) <= size
    steep = np.abs(slope) + np.nanmedian(np.abs(slope[near]))
    if (falls := np.diff(slope, axis=0) < -_SLACK * steep[1:]).any():
        raise ValueError(
            f"{name} is not convex: its derivative falls near z = {z[1:][falls][0]:.3g}"
        )
    # Between two points, the slope of g must lie between their derivatives.
    error = _SLACK * (np.abs(value) + steep * (np.abs(z) + size))
    miss = np.maximum(slope[:-1] * advance - rise, rise - slope[1:] * advance)
    if (wrong := miss > error[1:] + error[:-1]).any():
        raise ValueError(
            f"the value and the derivative of {name} contradict each other near z = "
            f"{z[1:][wrong][0]:.3g}: the derivative is in z, and a subclass that changes one "
            "must change both"
        )


@dataclass(frozen=True)
class Squared(Loss):
    """(y − z)²/2.

    Examples
    --------
    >>> sr.losses.Squared().value(np.array([1.0, 3.0]), np.zeros(2))
    array([0.5, 4.5])
    """

    kind = "squared"
    is_squared = True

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

    def expression(self, cp: Any, y: Array, z: Any) -> Any:
        return cp.square(z - y) / 2


@dataclass(frozen=True)
class Logistic(Loss):
    """log(1 + exp(−yz)), for labels ±1.

    Examples
    --------
    >>> sr.losses.Logistic().value(np.array([1.0, -1.0]), np.array([0.0, 2.0])).round(3)
    array([0.693, 2.127])
    """

    kind = "logistic"
    binary = is_logistic = True

    def value(self, y: Array, z: Array) -> Array:
        # Several times quicker than logaddexp.
        return np.maximum(-y * z, 0) + np.log1p(np.exp(-np.abs(z)))

    @np.errstate(over="ignore")
    def derivative(self, y: Array, z: Array) -> Array:
        return -y / (1 + np.exp(y * z))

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

    @np.errstate(invalid="ignore")
    def fenchel_gap(self, y: Array, z: Array, slope: Array) -> Array:
        odd = -y * slope  # the probability of the other label
        entropy = odd * np.log(odd + TINY) + (1 - odd) * np.log1p(odd * (2**-53 - 1))
        return np.where((odd < 0) | (odd > 1), np.inf, self.value(y, z) + entropy - slope * z)

    def expression(self, cp: Any, y: Array, z: Any) -> Any:
        return cp.logistic(cp.multiply(-y, z))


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

    def segments(self, y: Array) -> Segments:
        return [(-np.inf, y, 0.0, np.minimum(-y, 0)), (y, np.inf, 0.0, np.maximum(-y, 0))]

    def envelope_curvature(self, y: Array, v: Array, step: Values) -> Array:
        return (np.abs(1 - y * v - step / 2) < step / 2) / step

    def fenchel_gap(self, y: Array, z: Array, slope: Array) -> Array:
        share, short = -y * slope, 1 - y * z
        return np.where((share < 0) | (share > 1), np.inf, ((short > 0) - share) * short)

    def expression(self, cp: Any, y: Array, z: Any) -> Any:
        return cp.pos(1 - cp.multiply(y, z))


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

    def segments(self, y: Array) -> Segments:
        low, high, delta = y - self.delta, y + self.delta, self.delta
        return [(-np.inf, low, 0.0, -delta), (low, high, 1.0, -y), (high, np.inf, 0.0, delta)]

    def envelope_curvature(self, y: Array, v: Array, step: Values) -> Array:
        return (np.abs(v - y) < self.delta * (1 + step)) / (1 + step)

    def fenchel_gap(self, y: Array, z: Array, slope: Array) -> Array:
        own = self.derivative(y, z)
        gap = (own - slope) * (z - y - (own + slope) / 2)
        return np.where(np.abs(slope) > self.delta, np.inf, gap)

    def expression(self, cp: Any, y: Array, z: Any) -> Any:
        return cp.huber(z - y, self.delta) / 2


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

    def segments(self, y: Array) -> Segments:
        return [(-np.inf, y, 0.0, -1.0), (y, np.inf, 0.0, 1.0)]

    def envelope_curvature(self, y: Array, v: Array, step: Values) -> Array:
        return (np.abs(v - y) < step) / step

    def fenchel_gap(self, y: Array, z: Array, slope: Array) -> Array:
        return np.where(np.abs(slope) > 1, np.inf, (np.sign(z - y) - slope) * (z - y))

    def expression(self, cp: Any, y: Array, z: Any) -> Any:
        return cp.abs(z - y)


@dataclass(eq=False)
class Quantile(Loss):
    """level · r for r = y − z above 0, and (level − 1) · r below: quantile regression.

    Parameters
    ----------
    level : float or array, strictly between 0 and 1

    Examples
    --------
    >>> sr.losses.Quantile(0.9).value(np.array([1.0, -1.0]), np.zeros(2))
    array([0.9, 0.1])
    """

    kind = "quantile"
    level: Values = 0.5

    def __post_init__(self) -> None:
        self.level = bounded("level", self.level, -np.inf)
        if not np.all((self.level > 0) & (self.level < 1)):
            raise ValueError(f"level must lie strictly between 0 and 1, got {self.level}")

    def value(self, y: Array, z: Array) -> Array:
        return self.derivative(y, z) * (z - y)

    def derivative(self, y: Array, z: Array) -> Array:
        return np.clip(0.0, (z > y) - self.level, (z >= y) - self.level)

    def envelope_slope(self, y: Array, v: Array, step: Values) -> Array:
        return np.clip((v - y) / step, -self.level, 1 - self.level)

    def kinks(self, y: Array, step: Values) -> list[Array]:
        return [y - step * self.level, y + step * (1 - self.level)]

    def segments(self, y: Array) -> Segments:
        return [(-np.inf, y, 0.0, -self.level), (y, np.inf, 0.0, 1 - self.level)]

    def envelope_curvature(self, y: Array, v: Array, step: Values) -> Array:
        return (np.abs(v - y - step * (0.5 - self.level)) < step / 2) / step

    def fenchel_gap(self, y: Array, z: Array, slope: Array) -> Array:
        outside = (slope < -self.level) | (slope > 1 - self.level)
        return np.where(outside, np.inf, (self.derivative(y, z) - slope) * (z - y))

    def expression(self, cp: Any, y: Array, z: Any) -> Any:
        return cp.abs(z - y) / 2 + (0.5 - self.level) * (z - y)


@dataclass(frozen=True)
class Poisson(Loss):
    """exp(z) − yz, less its minimum: half the deviance of a count y with the mean exp(z).

    Examples
    --------
    >>> sr.losses.Poisson().value(np.array([0.0, 1.0]), np.zeros(2))
    array([1., 0.])
    """

    kind = "poisson"
    least_response = 0.0

    def value(self, y: Array, z: Array) -> Array:
        return self.derivative(y, z) + (xlogy(y, y) - y * z)

    def derivative(self, y: Array, z: Array) -> Array:
        return self.inverse_link(z) - y

    @np.errstate(over="ignore")
    def inverse_link(self, z: Array) -> Array:
        return np.exp(z)

    def envelope_slope(self, y: Array, v: Array, step: Values) -> Array:
        # At the prox, u = step · exp(z) solves u + log u = log step + v + step · y.
        u = wrightomega(np.log(step) + v + step * y)
        return np.where(u > 1, (v - np.log(np.maximum(u, 1) / step)) / step, u / step - y)

    def kinks(self, y: Array, step: Values) -> list[Array]:
        return []

    def fenchel_gap(self, y: Array, z: Array, slope: Array) -> Array:
        return np.maximum(kl_div(y + slope, self.inverse_link(z) + TINY), 0)

    def expression(self, cp: Any, y: Array, z: Any) -> Any:
        return cp.exp(z) - cp.multiply(y, z) + (xlogy(y, y) - y)
