"""Nearly equal numbers as one, so that a sum over a million of them has a few hundred terms."""

from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array, Indices

_FEW = 4096  # numbers, which are quick to sum as they are
_DROPPED_BITS = 47  # of a float's 52, which leaves pools 1.6% to 3% wide


class Pools(NamedTuple):
    labels: Indices  # of each number's pool
    counts: Array
    means: Array

    def sums(self, terms: Array) -> Array:
        """Given a term for each number."""
        return np.bincount(self.labels, terms, len(self.counts)).astype(float, copy=False)


def pools(values: Array, few: int = _FEW) -> Pools:
    """Numbers that share their sign, exponent and first digits. Each of a `few` stays alone."""
    if len(values) <= few:
        return Pools(np.arange(len(values)), np.ones(len(values)), values)
    keys = (np.ascontiguousarray(values).view(np.uint64) >> _DROPPED_BITS).view(np.int64)
    counts = np.bincount(keys)
    used = np.flatnonzero(counts)
    label = np.empty(len(counts), np.intp)
    label[used] = np.arange(len(used))
    labels, counts = label[keys], counts[used]
    return Pools(labels, counts.astype(float), np.bincount(labels, values) / counts)
