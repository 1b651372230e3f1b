"""Folds that depend on the rows' values, but not on the order of the rows or columns.

A unit is a cluster of rows that must stay in one fold.
"""

import numpy as np

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.structure.copies import fingerprints
from spectrisk.structure.rows import Structure, labelled

Folds = list[tuple[Indices, Indices]]  # the rows to train on, and the rows to test on

_SCRAMBLE = 997  # sin(_SCRAMBLE · correlation) serves as a hash of a column


def make_folds(data: Dataset, structure: Structure, count: int, deals: int = 1) -> Folds:
    """Forward validation for a series, and otherwise folds stratified by the target."""
    if structure.times is not None:
        return _later_rows(structure.times, count)
    return dealt(ranked(data, structure.units), count, deals)


def ranked(data: Dataset, units: Indices) -> Indices:
    """Renumber the units by their mean target, breaking ties by a hash of their features.

    The hash weights each column by a function of its correlation with the target, and then of where
    its mean lies in its range. So a column's position and scale do not matter, except between
    columns that agree in both.
    """
    target, y = (each.reshape(len(units), -1).sum(axis=1) for each in (data.target, data.y))
    lengths = np.where(data.norms > 0, data.norms, np.inf)
    correlations = data.transpose_times(y / (np.linalg.norm(y) or 1.0)) / lengths
    features = data.times(np.sin(_SCRAMBLE * correlations.round(12)) / lengths) / data.roots
    low, high = data.extremes
    places = (data.centre - low) / np.where(high > low, high - low, np.inf)
    further = (
        data.times(np.cos(_SCRAMBLE * (correlations + places).round(10)) / lengths) / data.roots
    )
    keys = (data.weights, fingerprints(data), further, features, target)
    # The means are rounded, or the rounding of their sums would break ties.
    scaled = ((key - key.min()) / (np.ptp(key) or 1.0) for key in keys)
    means = [(np.bincount(units, key) / np.bincount(units)).round(8) for key in scaled]
    return np.argsort(np.lexsort(means))[units]


def shuffled(units: Indices, rng: np.random.Generator) -> Indices:
    """Renumber the units at random. If there is only one, each row becomes a unit."""
    units = units if units.any() else np.arange(len(units))
    return np.argsort(rng.permutation(units.max() + 1))[units]


def dealt(units: Indices, count: int, deals: int = 1) -> Folds:
    """Assign unit u to fold u mod `count`, and repeat the split `deals` times.

    Repetition d uses the fold (u + d · ⌊u/count⌋) mod `count`, so each one groups the units anew.
    """
    if units.max() == 0:  # a single unit cannot be held out, so split its rows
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
