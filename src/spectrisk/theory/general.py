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
# The equations are softened by a ridge and by noise, from 1 in their units down to this much. If
# that last ridge is still a share `HELD` of the penalty's curvature, the penalty holds nothing.
# Labels are then separable if the loss's curvature has collapsed too. That falls like the
# distance from the boundary in α, which the tolerance does not resolve more finely.
HARD, HELD, _SEPARATED = 1e-30, 1e-6, 1e-7
# Some roots lie at infinity, as when every row is fitted exactly or none is on the hinge. Floors
# keep them finite, and change the answer by about as much.
_LEAST_SLOPE, _SLOPE_NOISE = 1e-10, 5e-12  # of the loss's prox; the second is over r's deviation
LEAST_SQUARE = 1e-10  # of r, relative to a typical fitted value
# (With a closed form, with quadrature over the penalty, whose prox has fewer digits.)
_LEAST_CURVATURE, _LEAST_NOISE = (1e-12, 1e-9), (1e-18, 1e-14)
# If so few coefficients are active, a kink of the loss may be only as wide as the least deviation
# of r, which the Jacobian must resolve. Elsewhere so fine a step would show quadrature's error.
_FEW_ACTIVE, _FINE_DIFFERENCE = 1e-8, np.sqrt(LEAST_SQUARE) / 100
_ROUGHLY = 1e-4  # the weight of a slope's relative error where it is all but 0 or 1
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
    softness: Values = HARD
    is_exact = False

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, points: Any) -> Self:
        softness = np.broadcast_to(self.softness, len(self))[points]
        return type(self)(self.points[points], softness)

    @property
    def origin(self) -> Array:
        return np.array([0.0, 0, 0, 0, 1])[: 5 - self.points.responses.is_additive]

    @property
    def bounds(self) -> Array:
        return np.outer([-_BOUND, _BOUND], np.ones_like(self.origin))

    def difference(self, unknowns: Array) -> Values:
        is_fine = self._is_all_but_null(unknowns) & self.points.penalty.has_closed_form
        return np.where(is_fine, _FINE_DIFFERENCE, root.DIFFERENCE)

    @cached_property
    def units(self) -> Array:
        """Of the unknowns."""
        points, (gain, power) = self.points, self.points.units
        square = power * points.row_length  # of a response
        weight = typical_curvature(points.loss, np.sqrt(square))
        clarity = [] if points.responses.is_additive else [typical_clarity(points.responses)]
        return np.array([weight * gain, power, weight, square, *clarity])

    @property
    def ridge(self) -> Array:
        return self.softness * self.units[0] / np.minimum(self.points.spectrum.alpha, 1)

    def residuals(self, unknowns: Array) -> tuple[Array, Array]:
        """The equations, each in step with its unknown, and the largest relative residual."""
        s, exact = self._steps(unknowns), self.points.penalty.has_closed_form
        first, mismatch = slope_equation(s.scalar.slope, s.scalar.shrinkage, s.linear, exact)
        leverage, rest = s.linear.row_shares()
        curvature = np.maximum(self.softness, _LEAST_CURVATURE[not exact]) * s.rows.pull / s.size
        slope = s.rows.slope + np.maximum(self.softness, s.least_slope)
        third = np.log(slope / (s.rows.shrinkage + curvature) * leverage / rest)
        second = np.log(s.tau1 / s.linear.tau1(s.tau2, s.noise))
        values = [first, second, third, np.log(s.noise * leverage**2 / s.rows.excess)]
        if not self.points.responses.is_additive:
            clarity = s.rows.mu / np.sqrt(s.rows.excess) / self.units[4]
            values.append(unknowns[4] - np.arcsinh(clarity))
        errors = np.abs(values)
        resolved = np.where(self._is_all_but_null(unknowns), 0, rest / QUADRATURE_SLOPE)
        errors[0], errors[2] = mismatch, errors[2] * np.clip(resolved, _ROUGHLY, 1)
        return np.array(values), errors.max(axis=0)

    def solve(self, aim: float = np.inf) -> tuple[Array, Array]:
        """The unknowns and their residuals, or an error that names a point that fails."""
        points, aim = self.points, min(aim, TOLERANCE / 10)
        starts = root.iterated, _hardened
        unknowns, residual = root.solve(self, starts, TOLERANCE, aim, LONG_CURVE)
        curvature, _, weight = np.exp(unknowns[:3])
        unheld = self.ridge / self.units[0] > HELD * curvature
        separable = unheld & ((weight < _SEPARATED) | (points.spectrum.alpha <= 1))
        require_inseparable(points, separable)
        require_determined(points, unheld & points.spectrum.reaches_zero)
        require_solved(points, residual, TOLERANCE)
        return unknowns, residual

    def answers(self, unknowns: Array) -> dict[str, Values]:
        s, points = self._steps(unknowns, scored=True), self.points
        given, length = points.responses, points.row_length
        if given.is_additive:
            mse = s.scalar.mse(s.tau1)
            errors = row_errors(given, s.rows, Cavity(miss=mse * length))
        else:
            power = points.prior.second_moment
            overlap, square = s.scalar.overlaps(power, s.mu, s.tau1)
            mse = square - 2 * overlap + power
            errors = row_errors(given, s.rows, Cavity(square * length, overlap * length))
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

    def _is_all_but_null(self, unknowns: Array) -> Flags:
        """A box has no strength: it too may leave few coefficients active, but not at 0."""
        can_be = not self.points.responses.is_additive and bool(self.points.penalty.strengths)
        return can_be & (unknowns[2] - unknowns[0] < np.log(_FEW_ACTIVE))

    def _steps(self, unknowns: Array, scored: bool = False) -> _Steps:
        points, prior, penalty = self.points, self.points.prior, self.points.penalty
        curvature, tau1, weight, noise = self.units[:4] * np.exp(unknowns[:4])
        linear = LinearStep(points.spectrum, curvature / weight)
        A1, step = weight * linear.A1, linear.row_step() / weight
        given = points.responses
        if given.is_additive:
            error = scalar_step(prior, penalty, A1, tau1, self.ridge)
            tau2 = error.excess / linear.a2**2
            variance = np.asarray(linear.cavity_variance(tau2, noise))
            least = np.maximum(self.softness, _LEAST_NOISE[not penalty.has_closed_form])
            rows = row_step(given, step, Cavity(miss=variance), least * self.units[3], scored)
            size = np.sqrt(variance + points.noise_variance + least * self.units[3])
            return _Steps(weight, tau1, tau2, noise, np.ones(len(self)), linear, error, rows, size)
        mu, power = np.sinh(unknowns[4]) * self.units[4] * np.sqrt(noise), prior.second_moment
        message = scalar_message(prior, penalty, A1, tau1, mu, self.ridge)
        square, overlap = message.spread / linear.a2**2, message.drift / linear.a2
        tau2 = np.abs(square - 2 * mu * overlap + mu**2 * power)
        second, cross = linear.cavity_moments(square, overlap, power, mu, noise)
        second = second + np.maximum(self.softness, LEAST_SQUARE) * given.size**2
        rows = row_step(given, step, Cavity(second, cross), scored=scored)
        size = given.size + np.sqrt(second)
        least = _LEAST_SLOPE + _SLOPE_NOISE * given.size / np.sqrt(second)
        return _Steps(weight, tau1, tau2, noise, mu, linear, message, rows, size, least)


def _hardened(equations: GeneralEquations) -> Array:
    """Roots by continuation from a strong ridge and much noise, where they are easy to find."""

    def family(points: Any, way: Array) -> GeneralEquations:
        return GeneralEquations(equations.points[points], np.exp(-way))

    # Even those lie far out if x̂ is all but 0, and state evolution is safe there.
    start = partial(root.iterated, steps=12, longest=50)
    return root.follow(family, start, len(equations), -np.log(HARD))


def typical_clarity(given: Responses) -> Array:
    """The unit of μ/√Δ."""
    return (
        given.moments[0] * np.sqrt(np.pi / 2) + TINY if given.cases is None else given.signal**-0.5
    )


def require_inseparable(points: Any, separable: Flags) -> None:
    if (points.loss.binary or points.responses.cases is not None) and separable.any():
        what = "labels" if points.responses.binary else "responses"
        raise IllPosedError(
            f"ill-posed at {points[separable.argmax()]}: the {what} are separable and the "
            "penalty does not hold the estimate, so it is infinite or not unique; raise alpha "
            "or the penalty"
        )
