"""The replica equations of any convex loss.

To the coefficients, any loss looks like the squared loss with a weight w, on responses
μz₀ + N(0, Δ). So the two equations of that loss are joined by one each for w, Δ and μ. Under
additive noise μ is 1.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from spectrisk.arrays import TINY, Array, Flags, Values
from spectrisk.errors import IllPosedError
from spectrisk.theory import root
from spectrisk.theory.equations import (
    LONG_CURVE,
    QUADRATURE_SLOPE,
    require_determined,
    require_solved,
    slope_equation,
)
from spectrisk.theory.linear import LinearStep
from spectrisk.theory.points import Points
from spectrisk.theory.responses import Responses, typical_curvature
from spectrisk.theory.rows import Cavity, RowStep, row_errors, row_step
from spectrisk.theory.scalar import scalar_message, scalar_step

TOLERANCE = 1e-8
# Continuation adds a ridge and noise of relative size `homotopy`, which falls from 1 to this.
FINAL_HOMOTOPY = 1e-30
# If that last ridge is a larger share than this of wA₂, the user's penalty does not determine x̂.
MAX_RIDGE_SHARE = 1e-6
# The labels then count as separable if w is below this. It falls like the distance in α from the
# boundary of separability, which the tolerance does not resolve more finely.
_SEPARATED = 1e-7
# Some roots lie at infinity, as when every row is fitted exactly or none is on the hinge. Floors
# keep them finite, and change the answer by about as much.
_LEAST_SLOPE, _SLOPE_NOISE = 1e-10, 5e-12  # of the loss's prox; the second is divided by sd(r)
LEAST_SQUARE = 1e-10  # floor on 𝔼r², relative to a typical fitted value's square
# Each pair is for a penalty in closed form, and for one by quadrature, which has fewer digits.
_LEAST_CURVATURE, _LEAST_NOISE = (1e-12, 1e-9), (1e-18, 1e-14)
# Below this active fraction, sd(r) may sit at its floor, and the Jacobian needs a finer difference
# step to resolve a kink of the loss. Elsewhere that step would amplify the quadrature's error.
_FEW_ACTIVE, _FINE_DIFFERENCE = 1e-8, np.sqrt(LEAST_SQUARE) / 100
_LEAST_ERROR_WEIGHT = (
    1e-4  # the weight of a slope's relative error where the slope is nearly 0 or 1
)
_BOUND = 300  # on the unknowns, within which no square overflows


class _Steps(NamedTuple):
    weight: Array
    tau1: Array
    tau2: Array
    noise: Array
    mu: Array
    linear: LinearStep
    scalar: Any
    rows: RowStep
    size: Array  # of r − y
    least_slope: Values = _LEAST_SLOPE


@dataclass(frozen=True)
class GeneralEquations:
    """The unknowns are the logarithms of wA₂, τ₁, w and Δ, and unless μ is 1, arcsinh(μ/√Δ)."""

    points: Points
    homotopy: Values = FINAL_HOMOTOPY
    is_exact = False

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, points: Any) -> Self:
        homotopy = np.broadcast_to(self.homotopy, len(self))[points]
        return type(self)(self.points[points], homotopy)

    @property
    def origin(self) -> Array:
        return np.array([0.0, 0, 0, 0, 1])[: 5 - self.points.responses.is_additive]

    @property
    def bounds(self) -> Array:
        return np.outer([-_BOUND, _BOUND], np.ones_like(self.origin))

    def difference(self, unknowns: Array) -> Values:
        is_fine = self._is_nearly_zero(unknowns) & self.points.penalty.has_closed_form
        return np.where(is_fine, _FINE_DIFFERENCE, root.DIFFERENCE)

    @cached_property
    def scales(self) -> Array:
        """The typical size of each unknown, by which it is divided."""
        points, (gain, power) = self.points, self.points.units
        square = power * points.row_length  # of a response
        weight = typical_curvature(points.loss, np.sqrt(square))
        snr = [] if points.responses.is_additive else [typical_snr(points.responses)]
        return np.array([weight * gain, power, weight, square, *snr])

    @property
    def ridge(self) -> Array:
        return self.homotopy * self.scales[0] / np.minimum(self.points.spectrum.alpha, 1)

    def residuals(self, unknowns: Array) -> tuple[Array, Array]:
        """The equations' values, in the unknowns' order, and the largest relative residual."""
        s, exact = self._steps(unknowns), self.points.penalty.has_closed_form
        first, mismatch = slope_equation(s.scalar.slope, s.scalar.shrinkage, s.linear, exact)
        leverage, rest = s.linear.row_shares()
        curvature = (
            np.maximum(self.homotopy, _LEAST_CURVATURE[not exact]) * s.rows.rms_move / s.size
        )
        slope = s.rows.slope + np.maximum(self.homotopy, s.least_slope)
        third = np.log(slope / (s.rows.shrinkage + curvature) * leverage / rest)
        second = np.log(s.tau1 / s.linear.tau1(s.tau2, s.noise))
        values = [first, second, third, np.log(s.noise * leverage**2 / s.rows.excess)]
        if not self.points.responses.is_additive:
            snr = s.rows.mu / np.sqrt(s.rows.excess) / self.scales[4]
            values.append(unknowns[4] - np.arcsinh(snr))
        errors = np.abs(values)
        resolved = np.where(self._is_nearly_zero(unknowns), 0, rest / QUADRATURE_SLOPE)
        errors[0], errors[2] = mismatch, errors[2] * np.clip(resolved, _LEAST_ERROR_WEIGHT, 1)
        return np.array(values), errors.max(axis=0)

    def solve(self, aim: float = np.inf) -> tuple[Array, Array]:
        """The unknowns and their residuals, or an error that names a point that fails."""
        points, aim = self.points, min(aim, TOLERANCE / 10)
        starts = root.iterated, _by_continuation
        unknowns, residual = root.solve(self, starts, TOLERANCE, aim, LONG_CURVE)
        curvature, _, weight = np.exp(unknowns[:3])
        undetermined = self.ridge / self.scales[0] > MAX_RIDGE_SHARE * curvature
        separable = undetermined & ((weight < _SEPARATED) | (points.spectrum.alpha <= 1))
        require_inseparable(points, separable)
        require_determined(points, undetermined & points.spectrum.reaches_zero)
        require_solved(points, residual, TOLERANCE)
        return unknowns, residual

    def answers(self, unknowns: Array) -> dict[str, Values]:
        s, points = self._steps(unknowns, scored=True), self.points
        responses, length = points.responses, points.row_length
        if responses.is_additive:
            mse = s.scalar.mse(s.tau1)
            errors = row_errors(responses, s.rows, Cavity(miss=mse * length))
        else:
            power = points.prior.second_moment
            overlap, square = s.scalar.overlaps(power, s.mu, s.tau1)
            mse = square - 2 * overlap + power
            errors = row_errors(responses, s.rows, Cavity(square * length, overlap * length))
        return errors | {
            "mse": mse,
            "prediction_error": points.spectrum.alpha * s.rows.error,
            "V": s.linear.V / s.weight,
            "A1": s.linear.A1 * s.weight,
            "A2": s.linear.A2 * s.weight,
            "mu": s.mu,
            "tau1": s.tau1,
            "tau2": s.tau2,
        }

    def _is_nearly_zero(self, unknowns: Array) -> Flags:
        """Whether nearly all of x̂ is 0. Never so for a box, whose bounds clamp it elsewhere."""
        can_be = not self.points.responses.is_additive and bool(self.points.penalty.strengths)
        return can_be & (unknowns[2] - unknowns[0] < np.log(_FEW_ACTIVE))

    def _steps(self, unknowns: Array, scored: bool = False) -> _Steps:
        points, prior, penalty = self.points, self.points.prior, self.points.penalty
        curvature, tau1, weight, noise = self.scales[:4] * np.exp(unknowns[:4])
        linear = LinearStep(points.spectrum, curvature / weight)
        A1, step = weight * linear.A1, linear.row_step() / weight
        responses = points.responses
        if responses.is_additive:
            error = scalar_step(prior, penalty, A1, tau1, self.ridge)
            tau2 = error.excess / linear.a2**2
            variance = np.asarray(linear.cavity_variance(tau2, noise))
            least = np.maximum(self.homotopy, _LEAST_NOISE[not penalty.has_closed_form])
            rows = row_step(responses, step, Cavity(miss=variance), least * self.scales[3], scored)
            size = np.sqrt(variance + points.noise_variance + least * self.scales[3])
            return _Steps(weight, tau1, tau2, noise, np.ones(len(self)), linear, error, rows, size)
        mu, power = np.sinh(unknowns[4]) * self.scales[4] * np.sqrt(noise), prior.second_moment
        message = scalar_message(prior, penalty, A1, tau1, mu, self.ridge)
        square, overlap = message.spread / linear.a2**2, message.drift / linear.a2
        tau2 = np.abs(square - 2 * mu * overlap + mu**2 * power)
        second, cross = linear.cavity_moments(square, overlap, power, mu, noise)
        second = second + np.maximum(self.homotopy, LEAST_SQUARE) * responses.size**2
        rows = row_step(responses, step, Cavity(second, cross), scored=scored)
        size = responses.size + np.sqrt(second)
        least = _LEAST_SLOPE + _SLOPE_NOISE * responses.size / np.sqrt(second)
        return _Steps(weight, tau1, tau2, noise, mu, linear, message, rows, size, least)


def _by_continuation(equations: GeneralEquations) -> Array:
    """Roots by continuation from a strong ridge and much noise, where they are easy to find."""

    def family(points: Any, way: Array) -> GeneralEquations:
        return GeneralEquations(equations.points[points], np.exp(-way))

    # If x̂ is nearly 0, even the first root is far from the origin. State evolution reaches it.
    start = partial(root.iterated, steps=12, longest=50)
    return root.follow(family, start, len(equations), -np.log(FINAL_HOMOTOPY))


def typical_snr(responses: Responses) -> Array:
    """The typical size of μ/√Δ."""
    return (
        responses.moments[0] * np.sqrt(np.pi / 2) + TINY
        if responses.cases is None
        else responses.signal**-0.5
    )


def require_inseparable(points: Any, separable: Flags) -> None:
    if (points.loss.binary or points.responses.cases is not None) and separable.any():
        what = "labels" if points.responses.binary else "responses"
        raise IllPosedError(
            f"ill-posed at {points[separable.argmax()]}: the {what} are separable and the "
            "penalty is too weak to bound the coefficients, so the estimate is infinite or not "
            "unique; raise alpha or the penalty"
        )
