"""The active-set method on the columns that matter, checked against all of them."""

import numpy as np
from numpy.typing import NDArray

from spectrisk.arrays import Array
from spectrisk.solvers.certificates import residuals
from spectrisk.solvers.native.active_set import active_set
from spectrisk.solvers.native.support import capacity

# A column whose pull exceeds this share of λ₁ is likely to enter the support.
MARGIN = 0.75


def strongest(strength: Array, count: int) -> NDArray[np.intp]:
    """Up to `count` likely columns, in order of position, by their strength |pull|/λ₁."""
    count = min(max(count, 1), int(np.count_nonzero(strength > MARGIN)))
    return np.sort(np.argpartition(-strength, count - 1)[:count])


def screened(F: Array, y: Array, l1: Array, l2: Array, start: Array) -> Array:
    """As `active_set`, on a set of columns that grows until no other one wants to enter."""
    M, N = F.shape
    if np.count_nonzero(start) > M:  # Thinning it out would take longer than starting afresh.
        start = np.zeros(N)
    path, solved, chosen = np.zeros((len(l1), N)), 0, start != 0
    strength = np.abs(residuals(F, y, start) @ F) / l1.min()
    if N < 4 * M and np.count_nonzero(strength > 1) > 0.75 * N:
        chosen[:] = True
    while True:
        strength[chosen] = 0
        support = max(np.count_nonzero(start), np.count_nonzero(path[-1]))
        chosen[strongest(strength, max(M // 4, 2 * int(support)))] = True
        if not chosen.any():
            return path
        whole = np.count_nonzero(chosen) > 0.6 * N
        columns = slice(None) if whole else chosen
        part = F if whole else F.compress(chosen, axis=1)
        found = active_set(part, y, l1[solved:], l2[solved:], start[columns], capacity(M, N))
        end = solved + len(found)
        path[solved:end, columns] = found
        if whole or not len(found):
            return path[:end]
        ratios = np.abs((y - found @ part.T) @ F) / l1[solved:end, None]
        ratios[:, chosen] = 0
        wrong = np.flatnonzero(ratios.max(axis=1) > 1)
        if not len(wrong):
            return path[:end]
        solved += int(wrong[0])
        start, strength = path[solved], ratios.max(axis=0)
