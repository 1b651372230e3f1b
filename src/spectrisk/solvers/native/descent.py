"""Coordinate descent on a working set, for large problems that are too easy to be worth a factor.

Sweeps are limited by memory traffic, so they read a single-precision copy of the columns. They
only compute a correction to x, from a gradient in double precision, so no accuracy is lost.
"""

from math import copysign, inf, sqrt

import numpy as np
from numpy.typing import NDArray

from spectrisk.arrays import Array
from spectrisk.compiled import helper, kernel
from spectrisk.solvers.certificates import MAX_GAP, TINY, gap_at, residuals
from spectrisk.solvers.native.screening import strongest

Single = NDArray[np.float32]
ROUNDS = 30
# Sweeps visit the support alone, but for one in this many.
CYCLE = 5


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
    """The iterate x with its pull Fᵀ(y − Fx), and the columns gathered so far."""

    def __init__(self, F: Array, y: Array, start: Array) -> None:
        self.F, self.y, self.x = F, y, start.copy()
        self._measure()
        self.members = np.empty(0, np.intp)
        self.columns = np.empty(F.shape[::-1], np.float32)  # Paged in only as it is filled.
        self.norms = np.empty(F.shape[1])

    def solve(self, l1: Array, l2: Array) -> float:
        """Move x toward the solution, and return its gap. Stops short if progress is slow."""
        slow = False
        for remaining in range(ROUNDS, -1, -1):
            gap = float(gap_at(self.x, self.residual, self.residual, self.pull, l1, l2))
            if gap <= MAX_GAP or slow or not remaining:
                break
            settled = self._grow(l1)
            # Accuracy is wasted while columns are missing, and single precision ends at 1e-5.
            slow = self._correct(l1, l2, max(0.2 * MAX_GAP / gap, 1e-5) if settled else 0.03)
            self._measure()
        return gap

    def _measure(self) -> None:
        self.residual = residuals(self.F, self.y, self.x)
        self.pull = self.residual @ self.F

    @np.errstate(over="ignore")
    def _grow(self, l1: Array) -> bool:
        """Gather the columns most likely to be needed. Returns whether few were missing."""
        F, held = self.F, len(self.members)
        strength = np.abs(self.pull) / l1
        strength[self.x != 0] = np.inf
        strength[self.members] = 0
        missing = np.count_nonzero(strength > 1)
        if missing:
            new = strongest(strength, max(len(F) // 2, 2 * int(np.count_nonzero(self.x))))
            if F.flags.c_contiguous:
                frozen = F.view()
                frozen.flags.writeable = False  # One signature, whether or not F is writable.
                _transpose(frozen, new, self.columns[held:])
            else:
                self.columns[held : held + len(new)] = F.T[new]
            _normalize(self.columns[held : held + len(new)], self.norms[held:])
            self.members = np.concatenate([self.members, new])
        return int(missing) <= held // 20

    @np.errstate(all="ignore")
    def _correct(self, l1: Array, l2: Array, reduction: float) -> bool:
        """Sweep, in units where columns and residual have length 1. Returns whether it was slow."""
        members, norms = self.members, self.norms[: len(self.members)]
        unit = np.linalg.norm(self.residual)
        z, pull = self.x[members] * norms / unit, self.pull[members] / (norms * unit)
        change = np.zeros(len(self.F), np.float32)
        slow = _sweep(self.columns, z, pull, l1 / (norms * unit), l2 / norms**2, reduction, change)
        corrected = z * unit / norms
        if not np.isfinite(corrected).all():  # F lies outside the range of single precision.
            return True
        self.x[members] = corrected
        return slow


@kernel
def _transpose(F: Array, chosen: NDArray[np.intp], columns: Single) -> None:
    for top in range(0, len(F), 128):
        band = F[top : top + 128]
        for c in range(len(chosen)):
            j, column = np.uintp(chosen[c]), columns[c, top:]
            for i in range(len(band)):
                column[i] = band[i, j]


@kernel
def _normalize(columns: Single, norms: Array) -> None:
    for c in range(len(columns)):
        column = columns[c]
        shrink = np.float32(1 / sqrt(_dot(column, column)))
        norms[c] = 1 / shrink
        for i in range(len(column)):
            column[i] *= shrink


@helper
def _dot(a: Single, b: Single) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _sweep(
    columns: Single, x: Array, pull: Array, l1: Array, l2: Array, reduction: float, change: Single
) -> bool:
    """Sweep until the moves have shrunk by `reduction`, or return True if a factor is quicker.

    `pull` stays that of the starting point, and `change` follows what Fx has gained since.
    """
    first = checkpoint = inf
    sweep, everything = 0, True
    while True:
        # Over-relaxation pays only on problems that take many sweeps, so it sets in gradually.
        relax = min(1 + 0.03 * sweep, 1.5)
        moved, support = 0.0, 0
        for j in range(len(x)):
            if everything or x[j] != 0:
                column = columns[j]
                v = x[j] + relax * (pull[j] - _dot(column, change))
                move = copysign(max(abs(v) - relax * l1[j], 0.0), v) / (1 + relax * l2[j]) - x[j]
                if move != 0:
                    x[j] += move
                    moved, support, step = moved + move * move, support + 1, np.float32(move)
                    for i in range(len(change)):
                        change[i] += step * column[i]
        first = moved if sweep == 0 else first
        done = moved <= reduction**2 * first
        if done and everything:
            return False
        if sweep % (2 * CYCLE) == 0:
            # The squared moves must fall by about e⁻³⁰ in the sweeps that a factor would cost.
            affordable = 20 + support / 3
            if not moved * (1 + 30 * 2 * CYCLE / affordable) < checkpoint:
                return True
            checkpoint = moved
        sweep += 1
        everything = done or sweep % CYCLE == 1
