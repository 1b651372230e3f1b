"""Folds that depend on what the rows hold, and neither on their order nor on the columns'."""

import numpy as np

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.structure.copies import fingerprints
from spectrisk.structure.rows import Structure, labelled

Folds = list[tuple[Indices, Indices]]  # the rows to train on, and the rows to test on

_SCRAMBLE = 997  # the frequency of a sine that turns correlations into arbitrary numbers


def make_folds(data: Dataset, structure: Structure, count: int, deals: int = 1) -> Folds:
    """A series is tested on later rows. Other units are dealt in the order of their targets."""
    if structure.times is not None:
        return _later_rows(structure.times, count)
    return dealt(ranked(data, structure.units), count, deals)


def ranked(data: Dataset, units: Indices) -> Indices:
    """The same units, numbered in the order of their mean target. Ties go by their features.

    A column's part in that comes from its correlation with the target, so that its position and its
    unit do not matter. Positions decide only between columns whose correlations are equal.
    """
    target, y = (each.reshape(len(units), -1).sum(axis=1) for each in (data.target, data.y))
    lengths = np.where(data.norms > 0, data.norms, np.inf)
    correlations = data.transpose_times(y / (np.linalg.norm(y) or 1.0)) / lengths
    features = data.times(np.sin(_SCRAMBLE * correlations.round(12)) / lengths) / data.roots
    keys = (data.weights, fingerprints(data), features, target)
    # The means are rounded, or the rounding of their sums would break ties.
    scaled = ((key - key.min()) / (np.ptp(key) or 1.0) for key in keys)
    means = [(np.bincount(units, key) / np.bincount(units)).round(8) for key in scaled]
    return np.argsort(np.lexsort(means))[units]


def shuffled(units: Indices, rng: np.random.Generator) -> Indices:
    """The same units, numbered at random. A lone unit cannot be held out, so its rows serve."""
    units = units if units.any() else np.arange(len(units))
    return np.argsort(rng.permutation(units.max() + 1))[units]


def dealt(units: Indices, count: int, deals: int = 1) -> Folds:
    """Deal the units out like cards, in the order of their numbers.

    In each further deal, every round starts that many folds further on than the last one did.
    """
    if units.max() == 0:  # one unit cannot be held out, so its rows must serve
        units = np.arange(len(units))
    folds = ((units + deal * (units // count)) % count for deal in range(deals))
    held = (each == fold for each in folds for fold in range(each.max() + 1))
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]


def _later_rows(times: Array, count: int) -> Folds:
    """The later half of the times in parts, each to be predicted from all the times before it."""
    rank = labelled(times)
    later = np.arange(rank.max() // 2 + 1, rank.max() + 1)
    return [
        (np.flatnonzero(rank < part[0]), np.flatnonzero((part[0] <= rank) & (rank <= part[-1])))
        for part in np.array_split(later, min(count, len(later)))
    ]
