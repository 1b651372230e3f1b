"""Any loss with any penalty, from their proxes: a proximal method of multipliers.

Each round replaces the loss and the penalty by their Moreau envelopes, shifted by the current
multipliers, and adds a proximal term in x. That subproblem is smooth and strongly convex, so
Newton's method with a line search solves it. The envelopes' width, their smoothing parameter,
shrinks from round to round, and the multipliers converge to the dual solution.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from spectrisk.arrays import EPS, Array
from spectrisk.penalties import Penalty
from spectrisk.solvers.certificates import MAX_GAP, penalty_gap
from spectrisk.solvers.newton import LeastSquares, prox_slope
from spectrisk.solvers.risk import Risk

ROUNDS, NEWTON_STEPS, TRIALS = 60, 50, 30
# Well inside the tolerance, because the error in x can be as large as the gap's square root.
TARGET = 1e-11
# The width of the loss's envelope, relative to a typical fitted value over a typical slope: for a
# cold start, for a warm start, and the least at which the slopes keep ten digits.
WIDE, NARROW, NARROWEST = 1.0, 1e-3, 1e-6
# Relative to that, the width of the penalty's envelope and the weight of the proximal term.
PENALTY_WIDTH, PROXIMAL_WEIGHT = 10.0, 0.01
LEAST_CURVATURE = 1e-8  # relative to the loss's typical curvature
# Added to a Newton system, relative to the loss's mean curvature. It bounds the condition number.
DAMPING = 1e-12
# A line search ends where the slope is under this share of the first.
FLAT = 0.1


class Candidate(NamedTuple):
    """A point x, a dual point, and their duality gap."""

    x: Array
    slope: Array
    gap: float


def polish(
    risk: Risk, penalty: Penalty, guesses: Iterable[tuple[Array, Array]], rounds: int = ROUNDS
) -> Candidate:
    """From successive approximations to x and its dual, a point with exact zeros, and its gap."""
    best = Candidate(np.zeros(risk.width), np.zeros_like(risk.y), np.inf)
    for x, slope in guesses:
        s = 1 / _local_curvature(risk, x, slope)
        proximal = penalty.prox(
            x + s / risk.norms**2 * risk.negative_gradient(slope), s / risk.norms**2
        )
        inside = risk.loss.envelope_slope(risk.y, risk.fit(x) + s * slope, s)
        best = better(
            Candidate(proximal, inside, penalty_gap(risk, proximal, inside, penalty)), best
        )
        if best.gap <= 100 * TARGET:
            return best
    return better(best, minimize(risk, penalty, best.x, best.slope, NARROW, rounds))


def _local_curvature(risk: Risk, x: Array, slope: Array) -> float:
    """‖slope‖ over the size of x. Under a weak penalty it is far below the typical curvature."""
    size = float(np.sqrt(slope**2 @ risk.weights) / risk.radius(x))
    return max(size, LEAST_CURVATURE * risk.curvature_scale) if x.any() else risk.curvature_scale


def better(a: Candidate, b: Candidate) -> Candidate:
    return a if a.gap < b.gap else b


@np.errstate(all="ignore")  # A trial step may overflow. The gap then rejects it.
def minimize(
    risk: Risk, penalty: Penalty, x: Array, slope: Array, width: float = WIDE, rounds: int = ROUNDS
) -> Candidate:
    """The best point of up to `rounds` rounds from x and `slope`."""
    best, subgradient = Candidate(x, slope, np.inf), risk.negative_gradient(slope)
    for _ in range(rounds):
        envelopes = _Envelopes(risk, penalty, x, slope, subgradient, width)
        (x, _, proximal, slope, subgradient), exact, steps = envelopes.minimize()
        new = Candidate(proximal, slope, penalty_gap(risk, proximal, slope, penalty))
        if exact is not None and new.gap > TARGET:
            new = better(
                Candidate(proximal, exact, penalty_gap(risk, proximal, exact, penalty)), new
            )
        stalled, best = best.gap <= MAX_GAP / 10 and not new.gap < best.gap / 4, better(new, best)
        if best.gap <= TARGET or stalled:
            break
        # The fewer Newton steps a round took, the more the width shrinks.
        width /= 20 if steps <= 2 else 5 if steps <= 6 else 2 if steps < NEWTON_STEPS else 0.2
        width = max(width, NARROWEST)
    return best


class _Point(NamedTuple):
    x: Array
    v: Array  # the argument of the loss's prox
    proximal: Array  # the value of the penalty's prox
    slope: Array  # the derivative of the loss's envelope
    subgradient: Array  # the derivative of the penalty's envelope


class _Envelopes:
    """One round's smooth subproblem."""

    def __init__(
        self, risk: Risk, penalty: Penalty, x: Array, slope: Array, subgradient: Array, width: float
    ) -> None:
        self.risk, self.penalty, self.s = risk, penalty, width / _local_curvature(risk, x, slope)
        self.t = PENALTY_WIDTH * self.s / risk.norms**2
        self.proximal_weight = PROXIMAL_WEIGHT * width**2 * risk.norms**2 / self.s
        self.centre = _Point(x, risk.fit(x) + self.s * slope, x, slope, subgradient)

    def at(self, x: Array, v: Array) -> _Point:
        proximal = self.penalty.prox(x + self.t * self.centre.subgradient, self.t)
        slope = self.risk.loss.envelope_slope(self.risk.y, v, self.s)
        return _Point(x, v, proximal, slope, self.centre.subgradient + (x - proximal) / self.t)

    def minimize(self) -> tuple[_Point, Array | None, int]:
        """An approximate minimizer, perhaps better slopes for it, and the number of Newton steps.

        A narrow envelope magnifies the rounding error of v. Once the gradient is down to that
        error, the slopes predicted by one more Newton step are more accurate, and are returned too.
        """
        risk, centre, s, t, proximal_weight = (
            self.risk,
            self.centre,
            self.s,
            self.t,
            self.proximal_weight,
        )
        point = self.at(centre.x, centre.v)
        for steps in range(NEWTON_STEPS):
            x, v, proximal, slope, subgradient = point
            descent = risk.negative_gradient(slope) - subgradient - proximal_weight * (x - centre.x)
            distance = (
                s * risk.weights @ (slope - centre.slope) ** 2
                + t @ (subgradient - centre.subgradient) ** 2
            )
            distance += proximal_weight @ (x - centre.x) ** 2
            curvature = risk.loss.envelope_curvature(risk.y, v, s)
            size = risk.weights @ (np.abs(v) * curvature + np.abs(slope)) ** 2
            noise = EPS * np.sqrt(size + np.sum((x / (t * risk.norms)) ** 2))
            is_noise = np.linalg.norm(descent / risk.norms) <= 8 * noise
            if steps and not is_noise and descent @ (descent / proximal_weight) <= distance:
                return point, None, steps
            diagonal = (
                proximal_weight
                + (1 - prox_slope(self.penalty, x + t * centre.subgradient, t, proximal)) / t
            )
            inverse_diagonal = 1 / (
                diagonal + DAMPING * np.average(curvature, weights=risk.weights) * risk.norms**2
            )
            system = (
                LeastSquares(risk.reweighted(curvature)).primal_inverse(inverse_diagonal)
                if curvature.any()
                else None
            )
            direction = system(descent) if system else inverse_diagonal * descent
            if is_noise:
                return point, slope + curvature * risk.fit(direction), steps
            if not (rise := float(descent @ direction)) > 0:
                break
            point = _line_search(partial(self._along, point, direction, risk.fit(direction)), rise)
        return point, None, NEWTON_STEPS

    def _along(
        self, start: _Point, direction: Array, move: Array, a: float
    ) -> tuple[_Point, float]:
        """The point after a step of length a, and the rise in the directional derivative there."""
        end = self.at(start.x + a * direction, start.v + a * move)
        gain = (self.risk.weights * move) @ (end.slope - start.slope)
        return end, float(
            gain
            + direction
            @ (end.subgradient - start.subgradient + a * self.proximal_weight * direction)
        )


def _line_search(along: Callable[[float], tuple[_Point, float]], rise: float) -> _Point:
    """The full step, or one near the minimum. It uses derivatives, as values lose more digits."""
    low, high, a = 0.0, 1.0, 1.0
    below = above = rise
    for trial in range(TRIALS):
        point, gain = along(a)
        if gain <= (1 + FLAT) * rise and (gain >= (1 - FLAT) * rise or not trial):
            break
        # False position, halving the value at the end that stays (the Illinois method).
        if gain < rise:
            low, below, above = a, rise - gain, above / 2
        else:
            high, above, below = a, gain - rise, below / 2 if trial else below
        a = low + (high - low) * below / (below + above) if above < np.inf else (low + high) / 2
    return point
