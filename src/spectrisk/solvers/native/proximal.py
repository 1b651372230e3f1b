"""Any separable penalty, from its prox alone: a proximal-point method with Newton steps inside.

Each round minimizes the objective plus ‖x − centre‖²/(2 step), with a longer step than the last.
The dual of that problem is smooth and strongly concave whatever the penalty and the rank of F,
so Newton's method with a line search solves it, and ill conditioning costs only a few rounds.
"""

import numpy as np

from spectrisk.arrays import Array
from spectrisk.penalties import Penalty
from spectrisk.solvers.newton import TARGET, LeastSquares, polish, prox_slope

ROUNDS = 40
NEWTON_STEPS = 50
GROWTH = 10.0
LONGEST_STEP = 1e10


def proximal_path(F: Array, y: Array, penalties: list[Penalty]) -> tuple[Array, Array]:
    """A row of x and its fixed-point residual for each penalty, each started from the last."""
    data, start = LeastSquares(F, y), np.zeros(F.shape[1])
    x, residuals = np.empty((len(penalties), len(start))), np.empty(len(penalties))
    for i, penalty in enumerate(penalties):
        start, residuals[i] = proximal_newton(data, penalty, start)
        x[i] = start
    return x, residuals


def proximal_newton(data: LeastSquares, penalty: Penalty, x: Array) -> tuple[Array, float]:
    """The best point found from x, and its fixed-point residual."""
    best, least = x, np.inf
    dual, length = data.y - data.F @ x, 10.0
    for _ in range(ROUNDS):
        x, dual = _proximal_point(data, penalty, x, dual, length / data.norms**2)
        residual = data.residual(x, penalty)
        candidate = x
        if TARGET < residual < 1e-6:
            candidate, residual = polish(data, penalty, x, 2)
        if residual < least:
            best, least = candidate, residual
        if least <= TARGET:
            break
        length = min(length * GROWTH, LONGEST_STEP)
    return best, least


def _proximal_point(
    data: LeastSquares, penalty: Penalty, centre: Array, dual: Array, step: Array
) -> tuple[Array, Array]:
    """One round: the dual point is optimal when it equals the residual of the x that it implies."""
    F, y = data.F, data.y
    v = centre + step * (dual @ F)
    x = penalty.prox(v, step)
    for _ in range(NEWTON_STEPS):
        ascent = y - F @ x - dual
        if ascent @ ascent <= 0.25 * np.sum((x - centre) ** 2 / step):
            break
        direction = data.dual_system(step * prox_slope(penalty, v, step), ascent)
        pull, rise = direction @ F, ascent @ direction
        if not rise > 1e-30 * (y @ y):
            break
        t, start = 1.0, x
        for _ in range(30):
            x = penalty.prox(v + t * step * pull, step)
            slope = rise - t * (direction @ direction) - (x - start) @ pull
            if slope >= -0.1 * rise:
                break
            t *= max(rise / (rise - slope), 0.3)
        v, dual = v + t * step * pull, dual + t * direction
    return x, dual
