"""Measures of optimality that need only F, y, the penalty and the candidate x."""

import numpy as np

from spectrisk.arrays import EPS, Array
from spectrisk.penalties import ElasticNet, Penalty

MAX_GAP = 1e-7
MAX_RESIDUAL = 1e-10
TINY = float(np.finfo(float).tiny)


def tolerance(penalty: Penalty) -> float:
    """The largest value of its measure that a solution may have."""
    return MAX_GAP if isinstance(penalty, ElasticNet) else MAX_RESIDUAL


def residuals(F: Array, y: Array, x: Array) -> Array:
    """y − Fx for x or for each of its rows, reading only the columns in use if they are few."""
    if F.size > 100_000:
        used = np.flatnonzero(np.atleast_2d(x).any(axis=0))
        if 25 * len(used) < F.shape[1]:
            return y - x[..., used] @ F[:, used].T
    return y - x @ F.T


def duality_gap(F: Array, y: Array, x: Array, l1: Array, l2: Array) -> Array:
    """An upper bound on (P(x) − min P)/P(x) for each row of x and its elastic net."""
    residual = residuals(F, y, x)
    gap = gap_at(x, residual, residual, residual @ F, l1, l2)
    for i in ((gap > MAX_GAP) & (gap < np.inf)).nonzero()[0]:
        gap[i] = min(gap[i], _refined_gap(F, y, x[i], residual[i], l1[i], l2[i]))
    return gap


def gap_at(x: Array, residual: Array, dual: Array, pull: Array, l1: Array, l2: Array) -> Array:
    """The relative gap proved by the point `dual`, where pull = Fᵀdual. Rows are problems.

    The gap is summed from the two Fenchel-Young terms, so no large numbers cancel.
    """
    curved = np.count_nonzero(l2)
    penalty = l1 * np.abs(x).sum(-1) + (l2 * np.vecdot(x, x) / 2 if curved else 0.0)
    work, size = np.vecdot(x, pull), np.abs(pull)
    # Shrunk until |Fᵀdual| ≤ λ₁, the point makes the penalty's conjugate vanish.
    largest = size.max(-1)
    shrink = (l1 + TINY) / (np.maximum(largest, l1) + TINY)
    miss = residual - shrink[..., None] * dual
    gap = np.vecdot(miss, miss) / 2 + penalty - shrink * work
    if curved:
        excess, miss = np.maximum(size - l1[..., None], 0), residual - dual
        infinite = np.full_like(largest, np.inf)
        conjugate = np.divide(np.vecdot(excess, excess), 2 * l2, out=infinite, where=l2 > 0)
        gap = np.minimum(gap, np.vecdot(miss, miss) / 2 + penalty + conjugate - work)
    return np.abs(gap) / np.maximum(np.vecdot(residual, residual) / 2 + penalty, TINY)


def _refined_gap(F: Array, y: Array, x: Array, residual: Array, l1: Array, l2: Array) -> float:
    """The gap at the dual point nearest the residual that is stationary on the support of x.

    The residual itself magnifies the rounding of x by ‖F‖²/λ₁, which hides an exact solution
    when λ₁ is tiny. This point does not, at the price of a least-squares solve.
    """
    norms = column_norms(F)
    support = (x != 0) | (l1 == 0)
    surplus = (residual @ F - l1 * np.sign(x) - l2 * x) / norms
    dual = residual - np.linalg.lstsq((F[:, support] / norms[support]).T, surplus[support])[0]
    pull = dual @ F
    # A constraint that is met to within the rounding of its own product counts as met.
    rounding = 4 * EPS * max(F.shape) * norms * np.linalg.norm(residual)
    pull = np.where(np.abs(pull) <= l1 + rounding, np.clip(pull, -l1, l1), pull)
    gap = float(gap_at(x, residual, dual, pull, l1, l2))
    if l1 == l2 == 0:
        # Without a penalty the minimum can be 0, and no error is small relative to that.
        gap *= min(1.0, float(residual @ residual / (1e-9 * (y @ y))))
    return gap


def column_norms(F: Array) -> Array:
    """The length of each column, or 1 for a column of zeros."""
    norms = np.sqrt(np.einsum("ij,ij->j", F, F))
    if F[:, (norms < 1e-100) | (norms > 1e100)].any():
        raise ValueError("a nonzero column's length must lie between 1e-100 and 1e100: rescale F")
    return np.where(norms > 0, norms, 1.0)


def fixed_point_residual(F: Array, y: Array, x: Array, penalty: Penalty, norms: Array) -> float:
    """How far exact minimization along each coordinate would move x, relative to x and y.

    It is 0 only at a minimizer. Coordinates are weighted by `norms`, the columns' lengths.
    """
    step = norms**-2
    move = penalty.prox(x + step * ((y - F @ x) @ F), step) - x
    scale = float(np.linalg.norm(norms * x) + np.linalg.norm(y))
    return float(np.linalg.norm(norms * move) / max(scale, TINY))
