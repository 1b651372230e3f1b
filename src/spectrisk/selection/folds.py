"""Folds that depend on what the rows hold, and not on their order."""

from collections.abc import Callable

import numpy as np

from spectrisk.arrays import Array, Flags, Indices
from spectrisk.linalg.dataset import Dataset, dense

Folds = list[tuple[Indices, Indices]]  # the rows to train on, and the rows to test on
Nearness = Callable[[Indices, Indices], Flags]

# Equal rows that are this many times as frequent as the typical row are a common case, such as an
# empty text, and not copies of one sample.
_MOST_COPIES = 10
_DISAGREEING = 0.1  # the share of copies whose labels may differ by mistake
_PAIRED = 0.5  # a share of the rows. Chance puts at most a fifth of them in opposite pairs
_COLUMNS_SEEN = 200  # enough to tell whether a table is discrete
_EQUAL = 1e-9  # fingerprints this close, relative to their range, belong to equal rows
# Those of a row and its rounded copy may differ by this much, unless rows are so many that a share
# above _CHANCE of them would come as close.
_ROUNDED, _CHANCE = 1e-4, 0.01


def independent_units(data: Dataset, groups: Indices | None = None) -> Indices:
    """For each row, the number of its unit: its group, or else the row with its exact copies.

    Units are numbered in the order of their mean target, and ties go by the rows' features.
    """
    target, fingerprints = _target(data), _fingerprints(data)
    labels = copies(data) if groups is None else groups
    sizes = np.bincount(labels)
    # The means are rounded, or the rounding of their sums would break ties.
    keys = ((key - key.min()) / (np.ptp(key) or 1.0) for key in (fingerprints, target))
    order = np.lexsort([(np.bincount(labels, key) / sizes).round(10) for key in keys])
    return np.argsort(order)[labels]


def dealt(units: Indices, count: int, deals: int = 1) -> Folds:
    """Deal the units out like cards, so that each fold spans the target's whole range.

    In each further deal, every round starts that many folds further on than the last one did.
    """
    if units.max() == 0:  # one unit cannot be held out, so its rows must serve
        units = np.arange(len(units))
    labels = ((units + deal * (units // count)) % count for deal in range(deals))
    return [fold for each in labels for fold in _by_label(each)]


def contiguous(rows: int, count: int) -> Folds:
    """Blocks of neighbouring rows. Half a block on each side is not trained on either."""
    folds = _by_label(np.arange(rows) * min(count, rows) // rows)
    gap = rows // count // 2
    return [(a[(a < b[0] - gap) | (a > b[-1] + gap)], b) for a, b in folds]


def _by_label(labels: Indices) -> Folds:
    held = (labels == label for label in range(labels.max() + 1))
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]


def _fingerprints(data: Dataset, variant: int = 0) -> Array:
    """Each row's product with a fixed vector that has no structure, in the columns' own units."""
    probe = np.cos(np.arange(data.shape[1]) ** 2.0 * (1 + variant))
    probe /= np.where(data.spread > 0, data.spread, np.inf)
    # Unlike a product, `einsum` does not copy an X of another type.
    return data.X @ probe if data.is_sparse else np.einsum("ij,j->i", data.X, probe)


def copies(data: Dataset, are_near: Nearness | None = None) -> Indices:
    """Labels from 0 that only copies share: rows with equal targets and equal features.

    `are_near(rows, others)` replaces the test for equal features. Where equal features come with
    unequal targets, as in a discrete table, a tie is a coincidence and makes no copy.
    """
    rows, target = data.shape[0], _target(data)
    if np.diff(np.sort(target)).all():
        return np.arange(rows)
    fingerprints = _fingerprints(data)
    cells = _cells(fingerprints)
    order = np.lexsort((fingerprints, target))
    some_target = np.empty(rows)
    some_target[cells] = target
    is_pure = np.bincount(cells, target != some_target[cells])[cells] == 0
    values, counts = np.unique(target, return_counts=True)
    if len(values) == 2:  # Labels often agree by chance, but seldom in the rarer class.
        is_tied = (np.bincount(cells)[cells] > 1) & (target == values[counts.argmin()])
        if np.sum(is_tied & ~is_pure) > _DISAGREEING * is_tied.sum():
            return np.arange(rows)

    first, second = order[:-1], order[1:]
    linked = (target[first] == target[second]) & is_pure[first] & is_pure[second]
    first, second = first[linked], second[linked]
    if are_near:
        linked[linked] = are_near(first, second)
    else:
        both = np.array([fingerprints, _fingerprints(data, 1)])
        reach = min(_ROUNDED, _CHANCE / rows) * np.ptp(both, axis=1, keepdims=True)
        linked[linked] = (np.abs(both[:, first] - both[:, second]) <= reach).all(axis=0)
    labels = _runs(order, linked)
    sizes = np.bincount(labels)
    linked &= sizes[labels[order[1:]]] <= _MOST_COPIES * np.median(sizes)
    # Few distinct rows that recur often are the cells of a noiseless table.
    is_table = len(sizes) <= 2 * data.shape[1] and rows > 3 * data.shape[1]
    if is_table:  # its columns are discrete, and rows that share none of their values are no cells
        distinct = data.X[np.unique(labels, return_index=True)[1]][:, :_COLUMNS_SEEN]
        distinct = np.sort(dense(distinct), axis=0)
        is_table = 2 * np.median(np.count_nonzero(np.diff(distinct, axis=0), axis=0)) <= len(sizes)
    return _runs(order, linked) if linked.any() and not is_table else np.arange(rows)


def paired_rows(data: Dataset) -> Indices | None:
    """Labels of equal features, if most weighted rows have one such twin, of the other class ±1.

    Held out alone, a row of such a table of counts would be predicted by its own opposite.
    """
    if not data.is_weighted:
        return None
    cells = _cells(_fingerprints(data))
    is_pair = (np.bincount(cells) == 2) & (np.bincount(cells, data.target) == 0)
    return cells if cells.any() and is_pair[cells].mean() > _PAIRED else None


def _cells(fingerprints: Array) -> Indices:
    order = np.argsort(fingerprints)
    return _runs(order, np.diff(fingerprints[order]) <= _EQUAL * np.ptp(fingerprints))


def _runs(order: Indices, linked: Flags) -> Indices:
    """Labels from 0, where `linked` says which rows of `order` share theirs with the next."""
    labels = np.empty_like(order)
    labels[order] = np.append(0, np.cumsum(~linked))
    return labels


def _target(data: Dataset) -> Array:
    return data.target.sum(axis=1) if data.target.ndim > 1 else data.target
