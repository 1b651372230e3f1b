"""Refuse a problem whose objective never rises along some direction that changes the fit."""

import numpy as np
from scipy import sparse

from spectrisk.arrays import Array, Flags
from spectrisk.errors import IllPosedError
from spectrisk.linalg.dataset import Dataset
from spectrisk.losses import Logistic
from spectrisk.penalties import Penalty
from spectrisk.solvers.design import LARGEST_GRAM, in_thread, restricted
from spectrisk.solvers.newton import LeastSquares
from spectrisk.solvers.risk import Risk

# Where a function shows its trend, in typical sizes. A careless exponential survives the first.
FAR = np.array([[500.0], [1e30]])
NEWTON_STEPS = 20
# The least weight of a row, and a ridge that rounding needs. Their ratio is what a step resolves.
LIGHTEST, DAMPING = 1e-6, 1e-14
# The margins that count as separation, summed, for columns of length 1 and coefficients up to 1.
LEAST_MARGIN = 1e-6


@np.errstate(all="ignore")
def require_held(risk: Risk, penalty: Penalty) -> None:
    """Raise IllPosedError if the data are separable, even in part, by unpenalized coefficients."""
    far = FAR[1] + np.zeros(risk.width)
    up, down = (penalty.value(2 * s * far) - penalty.value(s * far) <= 0 for s in (1, -1))
    if not (free := up | down).any():
        return
    rises, falls = _never_grows(risk, 1), _never_grows(risk, -1)
    if not (rises ^ falls).any():
        return
    part = restricted(risk.data, free).scaled(risk.norms[free])
    sides = rises - 1.0 * falls  # where each row's loss lets its fit go: 0 if nowhere or anywhere
    separable = None
    if sides.all() and not (part.is_sparse and part.shape[1] > LARGEST_GRAM):
        separable = _by_newton(part, sides)
    if separable is None or (separable and not (up & down)[free].all()):
        separable = _by_programming(part, sides, ~(rises | falls), up[free], down[free])
    if separable:
        raise IllPosedError(
            f"the data are separable, at least in part, by coefficients that {penalty!r:.60} does "
            f"not hold, so the {type(risk.loss).__name__} loss never rises as they grow without "
            "bound: penalize them, for instance with a small l2"
        )


def _never_grows(risk: Risk, sign: int) -> Flags:
    """The rows whose loss does not grow as the fit goes to infinity with this sign."""
    y, z = np.broadcast_arrays(risk.y, sign * risk.scale * FAR)
    return ~np.logical_or.reduce(sign * risk.loss.derivative(y, z) > 0)


def _by_newton(data: Dataset, sides: Array) -> bool | None:
    """What a few steps of logistic regression prove, which is nothing near the boundary.

    The data are not separable if positive weights make the signed rows cancel (Stiemke's lemma).
    Each step offers such weights: its prediction of the next residuals.
    """
    risk, margin = Risk(data, Logistic()), np.zeros(len(sides))
    ridge = np.full(risk.width, 1 / DAMPING)
    for _ in range(NEWTON_STEPS):
        odd = np.clip(1 / (1 + np.exp(margin)), LIGHTEST, 1 - LIGHTEST)
        inverse = LeastSquares(risk.bent(odd * (1 - odd))).primal_inverse(ridge)
        move = sides * risk.fit(inverse(risk.pull(-sides * odd)))
        if not move.any():
            break
        if ((1 - odd) * move).max() < 0.5:
            return False
        margin += move
        if margin.min() > 0:
            return True
    return None


def _by_programming(data: Dataset, sides: Array, fixed: Flags, up: Flags, down: Flags) -> bool:
    """Whether some allowed direction moves no row the wrong way, and some the right way."""
    from scipy.optimize import Bounds, LinearConstraint, milp  # Slow to import, and rarely needed.

    F = sparse.diags_array(data.roots) @ data.X / data.scale if data.is_sparse else data.F
    low, high = np.where(fixed | (sides > 0), 0, -np.inf), np.where(fixed | (sides < 0), 0, np.inf)
    rules = {"constraints": LinearConstraint(F, low, high), "bounds": Bounds(-1.0 * down, 1.0 * up)}
    found = in_thread(lambda: milp(-(sides @ F), **rules))
    return bool(found.success and -found.fun > LEAST_MARGIN)
