"""Coordinate descent on a working set, for large problems where it beats a Cholesky factor.

Sweeps only compute a correction to x, from a gradient in double precision. Dense columns can
therefore be kept in single precision at no loss of accuracy. As memory traffic limits a sweep, that
makes a solve 1.3 to 2.2 times as fast on 1,000 to 2,000 rows of 2,000 columns.
"""

from collections.abc import Callable
from functools import partial
from itertools import count
from math import copysign, inf, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrisk.arrays import TINY, Array, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.packed import PackedColumns, add, dot, pack_sparse
from spectrisk.solvers.certificates import gap_at, stationary_gap
from spectrisk.solvers.design import column_norms, fit_and_correlation
from spectrisk.solvers.native.hooks import helper, kernel
from spectrisk.solvers.native.screening import strongest
from spectrisk.solvers.nets import Nets

Single = NDArray[np.float32]
# Updates x in place from (x, correlation, l1, l2, relax, everything). Returns Σ update².
Sweep = Callable[[Array, Array, Array, Array, float, bool], float]

ROUNDS = 30
# One sweep in this many visits the whole working set, and the others only the nonzeros.
CYCLE = 5
# The factor by which a round reduces the size of the updates: while columns are still missing from
# the working set, and at best, given single precision.
ROUGH, FINEST = 0.03, 1e-5
# Over-relaxation pays only on problems that take many sweeps, so it sets in gradually.
RELAX_STEP, MOST_RELAXED = 0.03, 1.5
# Descent gives up unless the squared updates fall by e^DECAY in the time of one factorization.
DECAY, LEAST_SWEEPS, MOST_SWEEPS = 30, 20, 20_000
# Rows of F that are transposed at a time, so that they stay in the cache.
BAND = 128


def suits_descent(F: Array) -> bool:
    """False if FᵀF is cheap and the columns are correlated, as judged from a sample of rows."""
    M, N = F.shape
    if min(M, 1000) < N:
        return True
    sample = F[:: max(M // 64, 1)]
    sample = sample / np.maximum(np.abs(sample).mean(axis=0), TINY)
    overlaps = (sample @ sample.T) ** 2
    # Two rows with independent entries have a squared cosine of 1/N on average.
    own = overlaps.trace()
    return N * (overlaps.sum() - own) < 2 * len(sample) * own


class Descent:
    """The iterate x, its correlation Fᵀ(y − Fx), and the working set `members`."""

    def __init__(self, data: Dataset, start: Array) -> None:
        self.data, self.x, self.members = data, start.copy(), np.empty(0, np.intp)
        self.columns = SparseColumns(data) if data.is_sparse else DenseColumns(data.F)
        self._measure()

    def solve(self, net: Nets, tolerance: float) -> float:
        """Move x toward the solution, and return its gap. Stops short if progress is slow."""
        slow, free = False, net.weights == 0
        for remaining in range(ROUNDS, -1, -1):
            if free.any():
                gap = stationary_gap(self.data, self.fit, self.x, self.correlation, net, free)
            else:
                gap = float(
                    gap_at(self.data.y, self.fit, self.x, self.residual, self.correlation, net)
                )
            if gap <= tolerance or slow or not remaining:
                break
            settled = self._grow(net)
            slow = self._correct(net, max(0.2 * tolerance / gap, FINEST) if settled else ROUGH)
            self._measure()
        return gap

    def _measure(self) -> None:
        self.fit, self.correlation = fit_and_correlation(self.data, self.x)
        self.residual = self.data.y - self.fit

    def _grow(self, net: Nets) -> bool:
        """Add the likeliest columns to the working set. Returns whether few were missing."""
        strength, stored_count = net.strength(self.correlation), len(self.members)
        strength[self.x != 0] = np.inf
        strength[self.members] = 0
        missing = int(np.count_nonzero(strength > 1))
        if missing:
            new = strongest(strength, max(len(self.fit) // 2, 2 * int(np.count_nonzero(self.x))))
            self.columns.add(new, stored_count)
            self.members = np.concatenate([self.members, new])
        return missing <= stored_count // 20

    @np.errstate(all="ignore")
    def _correct(self, net: Nets, reduction: float) -> bool:
        """Sweep until the updates have shrunk by `reduction`. Returns True if that is too slow."""
        # Rescale, so that the columns and the residual have length 1.
        members, length = self.members, np.linalg.norm(self.residual)
        norms, weights = self.columns.norms[: len(members)], net.weights[members]
        z, correlation = (
            self.x[members] * norms / length,
            self.correlation[members] / (norms * length),
        )
        l1, l2 = net.l1 * weights / (norms * length), net.l2 * weights / norms**2
        sweep, first, checkpoint, everything = self.columns.sweeper(members), inf, inf, True
        for number in count():
            moved = sweep(
                z, correlation, l1, l2, min(1 + RELAX_STEP * number, MOST_RELAXED), everything
            )
            first = first if number else moved
            done, slow = moved <= reduction**2 * first, False
            if not done and number % (2 * CYCLE) == 0:
                affordable = LEAST_SWEEPS + self.columns.factor_cost(members[z != 0])
                wanted = 1 + DECAY * 2 * CYCLE / min(affordable, MOST_SWEEPS)
                slow, checkpoint = not moved * wanted < checkpoint, moved
            if slow or (done and everything):
                break
            everything = done or number % CYCLE == 0
        corrected = z * length / norms
        if not np.isfinite(corrected).all():  # F lies outside the range of single precision.
            return True
        self.x[members] = corrected
        return slow


class DenseColumns:
    """The working set's columns, scaled to length 1 and in single precision."""

    def __init__(self, F: Array) -> None:
        self.F, self.norms = F.view(), np.empty(F.shape[1])
        self.F.flags.writeable = False  # One signature, whether or not F is writable.
        self.store = np.empty(F.shape[::-1], np.float32)  # Paged in only as it is filled.

    @np.errstate(over="ignore")
    def add(self, new: Indices, stored_count: int) -> None:
        columns = self.store[stored_count : stored_count + len(new)]
        if self.F.flags.c_contiguous:
            _transpose(self.F, new, columns)
        else:
            columns[:] = self.F.T[new]
        _normalize(columns, self.norms[stored_count:])

    def sweeper(self, members: Indices) -> Sweep:
        return partial(_dense_sweep, self.store, np.zeros(len(self.F), np.float32))

    def factor_cost(self, support: Indices) -> float:
        """The time of a Cholesky factorization on this support, in sweeps."""
        return len(support) / 3


class SparseColumns:
    """All the columns of a sparse F, scaled to length 1. `norms` are those of the working set."""

    def __init__(self, data: Dataset) -> None:
        self.lengths, self.norms, self.height = column_norms(data), np.empty(0), data.shape[0]
        self.packed = pack_sparse(data, *data.implicit, data.scale * self.lengths)
        self.entries = np.diff(self.packed.starts)

    def add(self, new: Indices, stored_count: int) -> None:
        self.norms = np.append(self.norms, self.lengths[new])

    def sweeper(self, members: Indices) -> Sweep:
        return partial(_sparse_sweep, self.packed, members, np.zeros(self.height + 1))

    def factor_cost(self, support: Indices) -> float:
        """Likewise. A sparse sweep's arithmetic is about ten times slower than LAPACK's."""
        return len(support) ** 3 / (30 * (int(self.entries[support].sum()) + 1))


@kernel
def _transpose(F: Array, chosen: Indices, columns: Single) -> None:
    for top in range(0, len(F), BAND):
        band = F[top : top + BAND]
        for c in range(len(chosen)):
            j, column = np.uintp(chosen[c]), columns[c, top:]
            for i in range(len(band)):
                column[i] = band[i, j]


@kernel
def _normalize(columns: Single, norms: Array) -> None:
    for c in range(len(columns)):
        column = columns[c]
        norms[c] = sqrt(_dot(column, column))
        shrink = np.float32(1 / norms[c])
        for i in range(len(column)):
            column[i] *= shrink


@helper
def _dot(a: Single, b: Single) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper
def _move(x: float, correlation: float, l1: float, l2: float, relax: float) -> float:
    """The over-relaxed step to the minimum along a column of length 1."""
    v = x + relax * correlation
    return copysign(max(abs(v) - relax * l1, 0.0), v) / (1 + relax * l2) - x


@kernel
def _dense_sweep(
    columns: Single, change: Single, x: Array, correlation: Array, l1: Array, l2: Array, *how: Any
) -> float:
    """A `Sweep`. `correlation` is from the start of the round; `change` is Fx's since then."""
    (relax, everything), moved = how, 0.0
    for j in range(len(x)):
        if everything or x[j] != 0:
            column = columns[j]
            move = _move(x[j], correlation[j] - _dot(column, change), l1[j], l2[j], relax)
            if move != 0:
                x[j] += move
                moved, step = moved + move * move, np.float32(move)
                for i in range(len(change)):
                    change[i] += step * column[i]
    return moved


@kernel
def _sparse_sweep(columns: PackedColumns, members: Indices, change: Array, *state: Any) -> float:
    """As `_dense_sweep`, on the columns `members`."""
    (x, correlation, l1, l2, relax, everything), moved = state, 0.0
    for i, j in enumerate(members):
        if everything or x[i] != 0:
            move = _move(x[i], correlation[i] - dot(columns, j, change), l1[i], l2[i], relax)
            if move != 0:
                x[i] += move
                moved += move * move
                add(columns, j, move, change)
    return moved
