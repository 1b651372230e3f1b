"""Choose a method for each part of an elastic-net path, by sizes and progress, never by timing."""

from math import prod

import numpy as np

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Dataset
from spectrisk.solvers.certificates import MAX_GAP, duality_gap, gap_at
from spectrisk.solvers.design import SMALL, fit_and_correlation, rough_gram
from spectrisk.solvers.native.active_set import active_set, follow
from spectrisk.solvers.native.descent import Descent, suits_descent
from spectrisk.solvers.native.proximal import dual_newton, separable
from spectrisk.solvers.native.screening import screened
from spectrisk.solvers.native.support import capacity, state
from spectrisk.solvers.nets import Nets
from spectrisk.solvers.newton import LeastSquares
from spectrisk.solvers.ridge import is_ridge, ridge

# With more values of λ₁ than this for each λ₂, an updated factor beats coordinate descent.
SHORT = 3
# With at most this many rows or columns, a Gram matrix of them costs little.
FEW = 300
# If rounding spoils an answer of the active-set method, it starts again from that answer.
ATTEMPTS = 4

# The solutions for the leading penalties that a method managed, their gaps, and a warm start.
Progress = tuple[Array, Array, Array]


def elastic_nets(
    data: Dataset, nets: Nets, start: Array | None = None, tolerance: float = MAX_GAP
) -> tuple[Array, Array]:
    """A row of x and its duality gap for each penalty. `start` is near the strongest one's x."""
    x, gap = np.empty((len(nets), data.shape[1])), np.full(len(nets), np.inf)
    rows = np.lexsort((-nets.l1, -nets.l2))
    if not (nets.is_plain and nets.l1.all()) and (closed := is_ridge(data, nets)).any():
        x[closed] = ridge(data, nets[closed])
        gap[closed] = duality_gap(data, x[closed], nets[closed], tolerance)
        rows = rows[~(gap[rows] <= tolerance)]

    # Each method solves as many of the remaining penalties as it can, and warm-starts the next. The
    # later ones are for a support too large to factor, as with a wide F and λ₂ > 0.
    methods = [_by_active_set, _by_descent, _by_dual_newton, _by_proximal]
    if _is_small(data) or (data.shape[0] <= FEW and not data.is_sparse):
        methods.remove(_by_descent)
    if not _is_small(data):
        is_short = len(rows) <= SHORT * len(set(nets.l2[rows]))
        if data.is_sparse or (is_short and suits_descent(data.F)):
            methods.insert(0, _by_descent)
        elif len(rows) == 1 and data.shape[0] >= 4 * data.shape[1] and data.kept_gram is None:
            methods.insert(0, _by_refinement)
    start = np.zeros(data.shape[1]) if start is None else start
    for method in methods:
        if len(rows):
            found, gaps, start = method(data, nets[rows], start, tolerance)
            done, rows = rows[: len(gaps)], rows[len(gaps) :]
            x[done], gap[done] = found, gaps
    return x, gap


def _is_small(data: Dataset) -> bool:
    """Whether screening the columns would cost more than it saves."""
    return prod(data.shape) <= SMALL or data.shape[1] <= FEW


def _by_active_set(data: Dataset, nets: Nets, start: Array, tolerance: float) -> Progress:
    x, gap = np.empty((len(nets), len(start))), np.empty(len(nets))
    solved = attempts = 0
    method = active_set if _is_small(data) else screened
    while attempts < ATTEMPTS and not (nets.l2[solved] and _overflows(data, start)):
        found = method(data, nets[solved:], start, capacity(data))
        rows = slice(solved, solved + len(found))
        x[rows], gap[rows] = found, duality_gap(data, found, nets[rows], tolerance)
        missed = (~(gap[rows] <= tolerance)).nonzero()[0]
        if not len(missed):
            solved = rows.stop
            break
        solved += int(missed[0])
        start, attempts = x[solved].copy(), 1 if missed[0] else attempts + 1
    return x[:solved], gap[:solved], x[solved - 1] if solved else start


def _by_refinement(data: Dataset, nets: Nets, start: Array, tolerance: float) -> Progress:
    """The active-set method on a single-precision FᵀF, with iterative refinement in double.

    For one λ₁ on a tall F, it is 1.3 to 1.4 times as fast as with FᵀF in double precision.
    """
    gram, x, gap = rough_gram(data.F), start, np.inf
    norms, (fit, correlation) = np.sqrt(gram.diagonal()), fit_and_correlation(data, x)
    for _ in range(ATTEMPTS if np.isfinite(gram).all() else 0):
        misfit = float(np.linalg.norm(data.y - fit))
        found = follow(
            state(gram, correlation, norms, nets.weights, x, len(x), misfit, False), nets
        )
        if not len(found):
            break
        (x,), last = found, gap
        fit, correlation = fit_and_correlation(data, x)
        gap = float(gap_at(data.y, fit, x, data.y - fit, correlation, nets[0]))
        if gap <= tolerance:
            return found, np.array([gap]), x
        if not gap < last / 10:
            break
    return np.empty((0, len(x))), np.empty(0), start


def _overflows(data: Dataset, x: Array) -> bool:
    return bool(np.count_nonzero(x) > capacity(data))


def _by_descent(data: Dataset, nets: Nets, start: Array, tolerance: float) -> Progress:
    descent, x, gap = Descent(data, start), np.empty((len(nets), len(start))), np.empty(len(nets))
    for i in range(len(nets)):
        gap[i] = descent.solve(nets[i], tolerance)
        if not gap[i] <= tolerance:
            return x[:i], gap[:i], descent.x
        x[i] = descent.x
    return x, gap, descent.x


def _by_dual_newton(data: Dataset, nets: Nets, start: Array, tolerance: float) -> Progress:
    problem, x, gap = LeastSquares(data), np.empty((len(nets), len(start))), np.empty(len(nets))
    for i in range(len(nets)):
        if not nets.l2[i] * nets.weights.min():
            return x[:i], gap[:i], start
        x[i] = dual_newton(problem, nets[i], start, tolerance)
        (gap[i],) = duality_gap(data, x[[i]], nets[[i]], tolerance)
        if not gap[i] <= tolerance:
            return x[:i], gap[:i], start
        start = x[i]
    return x, gap, start


def _by_proximal(data: Dataset, nets: Nets, start: Array, tolerance: float) -> Progress:
    x, _ = separable(LeastSquares(data), [nets.penalty(i) for i in range(len(nets))], start)
    return x, duality_gap(data, x, nets, tolerance), x[-1]
