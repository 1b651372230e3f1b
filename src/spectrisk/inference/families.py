"""Families of columns whose coefficients can all be off by the same amount.

The dummies of a factor and the parts of a mixture are measured against a common reference. A shift
of all their coefficients then changes the fit as little as one coefficient does, or not at all.
"""

from collections.abc import Iterator
from math import log
from typing import NamedTuple

import numpy as np
from scipy import sparse

from spectrisk.arrays import Array, Flags, Indices
from spectrisk.compiled import kernel
from spectrisk.linalg.dataset import Dataset, Matrix

# Minus the logarithm of the chance that independent dummies exclude each other: enough for a
# factor, and the deficit at which the search gives up.
_LEAST_EVIDENCE, _HOPELESS = 6.0, 20.0
# The variance of a sum of columns over the sum of their variances: at most this for a mixture
# that lacks a part or was rescaled, and at most this for a whole one with rounded entries.
_NEARLY_CONSTANT, _CONSTANT = 0.02, 1e-4
_FEWEST_PARTS = 10  # fewer columns that nearly cancel are ordinary collinearity
_SKETCH = 32  # random combinations of rows that stand for all the rows
_PARTS_NEVER_EXCEED = 2.5  # parts are negatively correlated, so their partial sums vary little


class Families(NamedTuple):
    """The shifts that x₀ may have, and what they hide."""

    shifts: Array  # a row for each: the change in x, which is 1 in a typical column of the family
    is_hidden: Flags  # for each shift, whether another x gives exactly the same fit without it
    unidentified: Flags  # the columns that sum to a constant
    has_flat_sum: bool  # whether some columns sum to a constant, or nearly


def find_families(data: Dataset) -> Families:
    """A factor's dummies may lie anywhere. A mixture's parts must be adjacent."""
    N = data.shape[1]
    shifts, is_hidden, unidentified = [], [], np.zeros(N, bool)

    def add_shift(columns: Indices, steps: Array | float, hidden: bool) -> None:
        amounts = data.scale[columns] / steps
        shifts.append(np.bincount(columns, amounts / np.sqrt(np.mean(amounts**2)), N))
        is_hidden.append(hidden)

    for columns, steps, is_complete in _factors(data):
        if is_complete and data.centred:  # effects are then commonly counted from the first level
            unidentified[columns] = True
            add_shift(columns[1:], steps[1:], hidden=True)
        else:
            add_shift(columns, steps, hidden=False)
    mixtures = list(_mixtures(data))
    for columns, share in mixtures:
        if share <= _CONSTANT:
            unidentified[columns] = True
        else:
            add_shift(columns, 1.0, hidden=False)
    has_flat_sum = bool(mixtures or unidentified.any())
    return Families(
        np.reshape(shifts, (-1, N)), np.array(is_hidden, bool), unidentified, has_flat_sum
    )


def _factors(data: Dataset) -> Iterator[tuple[Indices, Array, bool]]:
    """Sets of dummies that exclude each other, their steps, and whether they cover every row."""
    dummies, steps, is_high = _dummies(data)
    starts, rows = is_high.indptr.astype(np.intp), is_high.indices.astype(np.intp)
    leaders = np.full(len(dummies), -1)
    _gather_exclusive(starts, rows, leaders, np.full(data.shape[0], -1))
    for leader in np.unique(leaders[leaders >= 0]):
        levels = leaders == leader
        yield dummies[levels], steps[levels], np.diff(starts)[levels].sum() == data.shape[0]


@kernel
def _gather_exclusive(starts: Indices, rows: Indices, leaders: Indices, taken_by: Indices) -> None:
    """Give each dummy of a factor the first one as its leader.

    A leader takes each later dummy that overlaps none taken so far. That counts as evidence, less
    a price for the dummies passed over, and the factor ends where the evidence peaks.
    """
    for leader in range(len(leaders)):
        if leaders[leader] >= 0:
            continue
        covered, passed, evidence, peak, last = 0, 0, 0.0, _LEAST_EVIDENCE, -1
        for j in range(leader, len(leaders)):
            entry = starts[j]
            while leaders[j] < 0 and entry < starts[j + 1] and taken_by[rows[entry]] != leader:
                entry += 1
            if entry < starts[j + 1]:
                passed += leaders[j] < 0
                continue
            size = starts[j + 1] - starts[j]
            evidence -= size * log(1 - covered / len(taken_by)) + 2 * log(1 + passed)
            covered, passed, leaders[j] = covered + size, 0, leader
            for entry in range(starts[j], starts[j + 1]):
                taken_by[rows[entry]] = leader
            if evidence > peak:
                peak, last = evidence, j
            if evidence < -_HOPELESS:
                break
        for j in range(max(leader, last + 1), len(leaders)):
            if leaders[j] == leader:
                leaders[j] = -1


def _dummies(data: Dataset) -> tuple[Indices, Array, Matrix]:
    """The columns that take two values, the step between those, and where each has the higher."""
    X = data.X
    if data.is_sparse:  # the lower value is 0
        steps, is_high = np.ravel(X.max(axis=0).toarray()), X != 0
        is_dummy = np.isclose(X.sum(axis=0), steps * is_high.sum(axis=0), 1e-9, 0)
    else:
        low, high = X.min(axis=0), X.max(axis=0)
        steps, is_high = high - low, high == X
        is_dummy = (is_high | (low == X)).all(axis=0)
    dummies = np.flatnonzero(is_dummy & (data.norms > 0))
    return dummies, steps[dummies], sparse.csc_array(is_high[:, dummies])


def _mixtures(data: Dataset) -> Iterator[tuple[Indices, float]]:
    """Runs of columns whose sum hardly varies, and the share of their variance that it has."""
    live = np.flatnonzero(data.norms)
    rng, rows = np.random.default_rng(0), data.shape[0]
    places = np.arange(rows) % _SKETCH, np.arange(rows)
    mixing = sparse.csr_array((rng.choice([-1.0, 1.0], rows), places), (_SKETCH, rows))
    combined = data.transpose_times(mixing.toarray()) if data.is_sparse else mixing @ data.F
    sketch = np.ascontiguousarray((combined[:, live] * data.scale[live]).T)
    ends, shares = np.zeros(len(live), np.intp), np.ones(len(live))
    _flattest_runs(sketch, np.vecdot(sketch, sketch), np.empty(_SKETCH), ends, shares)
    taken = 0
    for start in np.flatnonzero(shares <= _NEARLY_CONSTANT):
        is_flattest = shares[start : ends[start]].argmin() == 0
        is_long = ends[start] - start >= _FEWEST_PARTS
        if start >= taken and (shares[start] <= _CONSTANT or (is_long and is_flattest)):
            taken = ends[start]
            yield live[start:taken], shares[start]


@kernel
def _flattest_runs(
    sketch: Array, squares: Array, total: Array, ends: Indices, shares: Array
) -> None:
    """For each first column, the end of the run whose sum has the least share of its variance."""
    for start in range(len(sketch)):
        total[:], apart = 0.0, 0.0
        for end in range(start, len(sketch)):
            together, apart = 0.0, apart + squares[end]
            for i in range(len(total)):
                total[i] += sketch[end, i]
                together += total[i] * total[i]
            if together < shares[start] * apart:
                ends[start], shares[start] = end + 1, together / apart
            if together > _PARTS_NEVER_EXCEED * apart or shares[start] < 1e-12:
                break
