"""The active-set method on a screened working set, with a KKT check on all the columns."""

import numpy as np

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.solvers.design import fit_and_correlation, restricted
from spectrisk.solvers.native.active_set import active_set
from spectrisk.solvers.nets import Nets

# A column whose correlation exceeds this share of λ₁ is likely to enter the support.
MARGIN = 0.75
# Past this share of the columns, copying them out costs more than it saves.
MOST = 0.6
# A pass over all the columns costs more than taking in this many that are not needed.
FEWEST = 128


def strongest(strength: Array, count: int) -> Indices:
    """The sorted indices of up to `count` columns with the largest |correlation|/λ₁."""
    count = min(max(count, 1), int(np.count_nonzero(strength > MARGIN)))
    return np.sort(np.argpartition(-strength, count - 1)[:count])


def screened(data: Dataset, nets: Nets, start: Array, room: int) -> Array:
    """As `active_set`, on a working set that grows until no other column violates KKT."""
    (M, N), y = data.shape, data.y
    if np.count_nonzero(start) > M and not nets.l2[0]:  # Pruning it would take longer.
        start = np.zeros(N)
    path, solved, chosen = np.zeros((len(nets), N)), 0, start != 0
    strength = nets[nets.l1.argmin()].strength(fit_and_correlation(data, start)[1])
    if not data.is_sparse and N < 4 * M and np.count_nonzero(strength > 1) > MARGIN * N:
        chosen[:] = True
    while True:
        strength[chosen] = 0
        support = int(max(np.count_nonzero(start), np.count_nonzero(path[-1])))
        count = max(M // 4, 2 * support, FEWEST)
        if data.is_sparse:  # The chosen columns' Gram matrix is dense, so it must stay small.
            count = min(count, (2 * room - int(np.count_nonzero(chosen))) // 2)
            if count < 1:
                return path[:solved]
        chosen[strongest(strength, count)] = True
        if not chosen.any():
            return path
        if not data.is_sparse and np.count_nonzero(chosen) > MOST * N:
            chosen[:] = True
        part = data if chosen.all() else restricted(data, chosen)
        found = active_set(part, nets[solved:].on(chosen), start[chosen], room)
        end = solved + len(found)
        path[solved:end, chosen] = found
        if part is data or not len(found):
            return path[:end]
        strengths = nets[solved:end].strength(data.transpose_times(y - part.times(found)))
        strengths[:, chosen] = 0
        wrong = np.flatnonzero(strengths.max(axis=1) > 1)
        if not len(wrong):
            return path[:end]
        solved += int(wrong[0])
        start, strength = path[solved], strengths.max(axis=0)
