"""Folds that depend on what the rows hold, and not on their order."""

import numpy as np

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Dataset, Indices

Folds = list[tuple[Indices, Indices]]  # the rows to train on, and the rows to test on

# More equal rows than this are a level of a noiseless table, and not copies of one sample.
_MOST_COPIES = 10
_EQUAL = 1e-9  # fingerprints this close, relative to their range, belong to equal rows


def independent_units(data: Dataset, groups: Indices | None = None) -> Indices:
    """For each row, the number of its unit: its group, or else the row with its exact copies.

    Units are numbered in the order of their mean target, and ties go by the rows' features.
    """
    target = data.target.reshape(data.shape[0], -1).sum(axis=1)
    fingerprints = _fingerprints(data)
    labels = _copies(fingerprints, target) if groups is None else groups
    sizes = np.bincount(labels)
    order = np.lexsort([np.bincount(labels, key) / sizes for key in (fingerprints, target)])
    return np.argsort(order)[labels]


def dealt(units: Indices, count: int) -> Folds:
    """Deal the units out like cards, so that each fold spans the target's whole range."""
    if units.max() == 0:  # one unit cannot be held out, so its rows must serve
        units = np.arange(len(units))
    return _by_label(units % count)


def contiguous(rows: int, count: int) -> Folds:
    """Blocks of neighbouring rows."""
    return _by_label(np.arange(rows) * min(count, rows) // rows)


def _by_label(labels: Indices) -> Folds:
    held = (labels == label for label in range(labels.max() + 1))
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]


def _fingerprints(data: Dataset) -> Array:
    """Each row's product with a fixed vector that has no structure, in the columns' own units."""
    probe = np.cos(np.arange(data.shape[1]) ** 2.0) / np.where(data.spread > 0, data.spread, np.inf)
    return data.X @ probe


def _copies(fingerprints: Array, target: Array) -> Indices:
    """Labels from 0 that only copies share. Equal features with unequal targets are no copies."""
    order = np.argsort(fingerprints)
    is_first = np.append(True, np.diff(fingerprints[order]) > _EQUAL * np.ptp(fingerprints))
    starts = np.flatnonzero(is_first)
    sizes = np.diff(starts, append=len(order))
    low, high = (extreme.reduceat(target[order], starts) for extreme in (np.minimum, np.maximum))
    is_first |= np.repeat((low < high) | (sizes > _MOST_COPIES), sizes)
    labels = np.empty_like(order)
    labels[order] = np.cumsum(is_first) - 1
    return labels
