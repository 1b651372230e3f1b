"""Any loss with any penalty, from their proxes: a proximal method of multipliers.

Each round replaces both by Moreau envelopes, shifted by the last round's slopes, and holds x near
its last value. That problem is smooth and strongly convex, so Newton's method with a line search
solves it. The envelopes sharpen from round to round, and the slopes converge to the dual solution.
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
# The loss's envelope's width, in units of a typical fitted value over a typical slope: from a poor
# start, from a good one, and at the least, where the slopes keep ten digits.
WIDE, NARROW, NARROWEST = 1.0, 1e-3, 1e-6
# Relative to that, the width of the penalty's envelope and the strength that holds x.
PENALTY_WIDTH, PROXIMAL_WEIGHT = 10.0, 0.01
LEAST_CURVATURE = 1e-8  # relative to the loss's usual stiffness
# Added to a Newton system, relative to the loss's mean curvature. It bounds the condition number.
DAMPING = 1e-12
# A line search ends where the slope is under this share of the first.
FLAT = 0.1


class Candidate(NamedTuple):
    """A point, the loss's slopes that certify it, and its gap."""

    x: Array
    slope: Array
    gap: float


def polish(
    risk: Risk, penalty: Penalty, guesses: Iterable[tuple[Array, Array]], rounds: int = ROUNDS
) -> Candidate:
    """From ever better guesses at x and the slopes, a point with exact zeros, and its gap."""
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
    """The size of the slopes over that of x, which a weak penalty makes far less than usual."""
    size = float(np.sqrt(slope**2 @ risk.weights) / risk.radius(x))
    return max(size, LEAST_CURVATURE * risk.curvature_scale) if x.any() else risk.curvature_scale


def better(a: Candidate, b: Candidate) -> Candidate:
    return a if a.gap < b.gap else b


@np.errstate(all="ignore")  # A trial may overflow, and the certificate judges what is left.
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
        # The easier a round was, the sharper the next.
        width /= 20 if steps <= 2 else 5 if steps <= 6 else 2 if steps < NEWTON_STEPS else 0.2
        width = max(width, NARROWEST)
    return best


class _Point(NamedTuple):
    x: Array
    v: Array  # the argument of the loss's prox
    proximal: Array  # of the penalty's prox
    slope: Array  # of the loss's envelope
    subgradient: Array  # the slope of the penalty's


class _Envelopes:
    """One round's problem."""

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
        """A point that is close enough for the next round, and the Newton steps that it took.

        A narrow envelope magnifies the rounding of v. If that is all that is left, the slopes that
        one more step predicts are free of it, and they come too.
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
        """The point after a step of length a, and what the objective's slope has gained there."""
        end = self.at(start.x + a * direction, start.v + a * move)
        gain = (self.risk.weights * move) @ (end.slope - start.slope)
        return end, float(
            gain
            + direction
            @ (end.subgradient - start.subgradient + a * self.proximal_weight * direction)
        )


def _line_search(along: Callable[[float], tuple[_Point, float]], rise: float) -> _Point:
    """The full step, or else one near the minimum. It uses slopes, as values drown in rounding."""
    low, high, a = 0.0, 1.0, 1.0
    below = above = rise
    for trial in range(TRIALS):
        point, gain = along(a)
        if gain <= (1 + FLAT) * rise and (gain >= (1 - FLAT) * rise or not trial):
            break
        # False position, with the end that stays made to count less and less.
        if gain < rise:
            low, below, above = a, rise - gain, above / 2
        else:
            high, above, below = a, gain - rise, below / 2 if trial else below
        a = low + (high - low) * below / (below + above) if above < np.inf else (low + high) / 2
    return point
