"""The elastic net: which method takes which part of a path. Only sizes and progress decide."""

import numpy as np

from spectrisk.arrays import Array
from spectrisk.penalties import ElasticNet
from spectrisk.solvers.certificates import MAX_GAP, duality_gap
from spectrisk.solvers.native.active_set import active_set
from spectrisk.solvers.native.descent import Descent, suits_descent
from spectrisk.solvers.native.proximal import proximal_path
from spectrisk.solvers.native.screening import screened
from spectrisk.solvers.native.support import capacity
from spectrisk.solvers.newton import LeastSquares
from spectrisk.solvers.paths import members
from spectrisk.solvers.ridge import ridge

# With more values of λ₁ than this for each λ₂, an updated factor beats coordinate descent.
SHORT = 3
# If rounding spoils an answer of the active-set method, it starts again from that answer.
ATTEMPTS = 4

# The leading rows that a method has solved, their gaps, and a start for the next method.
Progress = tuple[Array, Array, Array]


def elastic_net_path(F: Array, y: Array, l1: Array, l2: Array) -> tuple[Array, Array]:
    """A row of x and its duality gap for each pair of strengths."""
    x, gap = np.empty((len(l1), F.shape[1])), np.empty(len(l1))
    rows = np.lexsort((-l1, -l2))
    if not l1.all():
        smooth, rows = l1 == 0, rows[l1[rows] > 0]
        x[smooth] = ridge(F, y, l2[smooth])
        gap[smooth] = duality_gap(F, y, x[smooth], l1[smooth], l2[smooth])

    # Each method solves as many of the remaining rows as suit it, and hands on its last iterate.
    # Descent returns for a support too large to factor, which takes a wide F and λ₂ > 0.
    methods = [_by_active_set, _by_descent, _by_proximal]
    if _is_small(F):
        methods.remove(_by_descent)
    elif len(rows) <= SHORT * len(set(l2[rows])) and suits_descent(F):
        methods.insert(0, _by_descent)
    start = np.zeros(F.shape[1])
    for method in methods:
        if len(rows):
            found, gaps, start = method(F, y, l1[rows], l2[rows], start)
            done, rows = rows[: len(gaps)], rows[len(gaps) :]
            x[done], gap[done] = found, gaps
    return x, gap


def _is_small(F: Array) -> bool:
    """Whether choosing among the columns would cost more than it saves."""
    return F.size <= 100_000 or F.shape[1] <= 300


def _by_active_set(F: Array, y: Array, l1: Array, l2: Array, start: Array) -> Progress:
    x, gap = np.empty((len(l1), len(start))), np.empty(len(l1))
    solved = attempts = 0
    while attempts < ATTEMPTS:
        if _is_small(F):
            found = active_set(F, y, l1[solved:], l2[solved:], start, capacity(*F.shape))
        else:
            found = screened(F, y, l1[solved:], l2[solved:], start)
        rows = slice(solved, solved + len(found))
        x[rows], gap[rows] = found, duality_gap(F, y, found, l1[rows], l2[rows])
        missed = np.flatnonzero(~(gap[rows] <= MAX_GAP))
        if not len(missed):
            solved = rows.stop
            break
        solved += int(missed[0])
        start, attempts = x[solved].copy(), 1 if missed[0] else attempts + 1
    return x[:solved], gap[:solved], x[solved - 1] if solved else start


def _by_descent(F: Array, y: Array, l1: Array, l2: Array, start: Array) -> Progress:
    descent, x, gap = Descent(F, y, start), np.empty((len(l1), len(start))), np.empty(len(l1))
    for i in range(len(l1)):
        gap[i] = descent.solve(l1[i], l2[i])
        if not gap[i] <= MAX_GAP:
            return x[:i], gap[:i], descent.x
        x[i] = descent.x
    return x, gap, descent.x


def _by_proximal(F: Array, y: Array, l1: Array, l2: Array, start: Array) -> Progress:
    x, _ = proximal_path(LeastSquares(F, y), members(ElasticNet(l1, l2)), start)
    return x, duality_gap(F, y, x, l1, l2), x[-1]
