"""Refuse a problem whose objective never rises along some direction that changes the fit."""

import numpy as np
from scipy import sparse

from spectrisk.arrays import Array, Flags
from spectrisk.errors import IllPosedError
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import orthonormalize
from spectrisk.penalties import Penalty
from spectrisk.solvers.design import LARGEST_GRAM, in_thread, restricted
from spectrisk.solvers.likelihood import Separation, maximum_likelihood
from spectrisk.solvers.risk import Risk

# Arguments that stand for infinity, relative to a typical one. exp is still finite at the first.
FAR = np.array([[500.0], [1e30]])
# The least sum of margins that counts as separation, for columns of length 1 and |xⱼ| ≤ 1.
LEAST_MARGIN = 1e-6


@np.errstate(all="ignore")
def require_not_separable(risk: Risk, penalty: Penalty) -> None:
    """Raise IllPosedError if the data are separable, even in part, by unpenalized coefficients."""
    far = FAR[1] + np.zeros(risk.width)
    up, down = (penalty.value(2 * s * far) - penalty.value(s * far) <= 0 for s in (1, -1))
    if not (free := up | down).any():
        return
    rises, falls = _never_grows(risk, 1), _never_grows(risk, -1)
    if not (rises ^ falls).any():
        return
    part = restricted(risk.data, free).scaled(risk.norms[free])
    sides = rises - 1.0 * falls  # ±1 if a row's fit can go to ±∞ at no cost; 0 if both or neither
    separable = None
    if sides.all() and not (part.is_sparse and part.shape[1] > LARGEST_GRAM):
        separable = _by_newton(part, sides)
    if separable is None or (separable and not (up & down)[free].all()):
        separable = _by_programming(part, sides, ~(rises | falls), up[free], down[free])
    if separable:
        raise IllPosedError(
            f"the data are separable, at least in part, by coefficients that {penalty!r:.60} "
            f"leaves unpenalized, so the {type(risk.loss).__name__} loss never rises as they grow "
            "without bound: penalize them, for instance with a small l2"
        )


def _never_grows(risk: Risk, sign: int) -> Flags:
    """The rows whose loss does not grow as the fit goes to infinity with this sign."""
    y, z = np.broadcast_arrays(risk.y, sign * risk.scale * FAR)
    return ~np.logical_or.reduce(sign * risk.loss.derivative(y, z) > 0)


def _by_newton(data: Dataset, sides: Array) -> bool | None:
    """Whether logistic regression finds a separation, or None if it cannot decide."""
    labels = data.with_columns(data.X, sides).scaled(data.scale)
    found = maximum_likelihood(labels, orthonormalize(labels)[0])
    return None if found is None else isinstance(found, Separation)


def _by_programming(data: Dataset, sides: Array, fixed: Flags, up: Flags, down: Flags) -> bool:
    """Whether an unpenalized direction lowers no margin and raises some, by a linear program."""
    from scipy.optimize import Bounds, LinearConstraint, milp  # Slow to import, and rarely needed.

    F = sparse.diags_array(data.roots) @ data.X / data.scale if data.is_sparse else data.F
    low, high = np.where(fixed | (sides > 0), 0, -np.inf), np.where(fixed | (sides < 0), 0, np.inf)
    rules = {"constraints": LinearConstraint(F, low, high), "bounds": Bounds(-1.0 * down, 1.0 * up)}
    found = in_thread(lambda: milp(-(sides @ F), **rules))
    return bool(found.success and -found.fun > LEAST_MARGIN)
