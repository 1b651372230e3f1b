"""Any separable penalty, from its prox alone: a proximal-point method with Newton steps inside.

Each round minimizes the objective plus ‖x − centre‖²/(2 step), with a longer step than the last.
The dual of that problem is smooth and strongly concave whatever the penalty and the rank of F,
so Newton's method with a line search solves it, and ill conditioning costs only a few rounds.

`multipliers` solves the same problems, but typically takes 3 times as long on the squared loss
(box, Huber, power and non-negative penalties, on designs from 100 × 200 to 300 × 600).
"""

import numpy as np

from spectrisk.arrays import Array
from spectrisk.penalties import Lasso, Penalty
from spectrisk.solvers.nets import Nets
from spectrisk.solvers.newton import TARGET, LeastSquares, polish, prox_slope

ROUNDS = 60
NEWTON_STEPS = 50
# Steps are in units of 1/‖column‖².
FIRST_STEP, LONGEST_STEP = 10.0, 1e12
# Below this residual, Newton's method on the problem itself is likely to finish at once.
NEAR = 1e-4
# A round ends once its duality gap is this share of its proximal term.
ROUGH = 0.25


def separable(
    data: LeastSquares, penalties: list[Penalty], start: Array | None = None
) -> tuple[Array, Array]:
    """A row of x and its fixed-point residual for each penalty, each started from the last."""
    start = np.zeros(len(data.norms)) if start is None else start
    x, residuals = np.empty((len(penalties), len(start))), np.empty(len(penalties))
    for i, penalty in enumerate(penalties):
        start, residuals[i] = _minimize(data, penalty, start)
        x[i] = start
    return x, residuals


def dual_newton(data: LeastSquares, net: Nets, start: Array, tolerance: float) -> Array:
    """An elastic net with λ₂ > 0, in one round: its ridge term is a proximal term about 0.

    On a wide F that is 1.2 to 3.8 times as fast as `separable`.
    """
    lasso, step = Lasso(net.l1, net.weights), 1 / (net.l2 * net.weights)
    dual = data.y - data.times(start)
    return _proximal_point(data, lasso, np.zeros_like(start), dual, step, tolerance**2)[0]


def _minimize(data: LeastSquares, penalty: Penalty, x: Array) -> tuple[Array, float]:
    best, least = polish(data, penalty, x, 6 if x.any() else 0)
    dual, length = data.y - data.times(x), FIRST_STEP
    for _ in range(ROUNDS):
        if least <= TARGET:
            break
        x, dual, steps = _proximal_point(data, penalty, x, dual, length / data.norms**2, ROUGH)
        candidate, residual = x, data.residual(x, penalty)
        if TARGET < residual < NEAR:
            candidate, residual = polish(data, penalty, x, 2)
        if residual < least:
            best, least = candidate, residual
        # The fewer Newton steps a round took, the more the step grows.
        growth = 16 if steps <= 1 else 4 if steps <= 4 else 2
        length = min(length * growth, LONGEST_STEP)
    return best, least


def _proximal_point(
    data: LeastSquares, penalty: Penalty, centre: Array, dual: Array, step: Array, slack: float
) -> tuple[Array, Array, int]:
    """One round: x, the dual point, and the number of Newton steps that they took.

    The dual point is optimal when it equals the residual of the x that it implies.
    """
    y = data.y
    v = centre + step * data.transpose_times(dual)
    x = penalty.prox(v, step)
    for steps in range(NEWTON_STEPS):
        ascent = y - data.times(x) - dual
        if ascent @ ascent <= slack * np.sum((x - centre) ** 2 / step):
            return x, dual, steps
        direction = data.dual_inverse(step * prox_slope(penalty, v, step, x))(ascent)
        correlation, rise = data.transpose_times(direction), float(ascent @ direction)
        if not rise > 1e-30 * (y @ y):
            return x, dual, steps
        # The line search uses derivatives only, as differences of values would lose their digits.
        t, previous = 1.0, x
        while True:
            x = penalty.prox(v + t * step * correlation, step)
            slope = rise - t * (direction @ direction) - (x - previous) @ correlation
            if not slope < -0.3 * rise or t < 1e-15:
                break
            t *= max(rise / (rise - float(slope)), 0.3)
        v, dual = v + t * step * correlation, dual + t * direction
    return x, dual, NEWTON_STEPS
