"""Families of columns whose coefficients can all be off by the same amount.

The dummies of a factor and the parts of a mixture are measured against a common reference. A shift
of all their coefficients then changes the fit as little as one coefficient does, or not at all.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from spectrisk.arrays import Array
from spectrisk.compiled import kernel
from spectrisk.linalg.dataset import Dataset, Indices, Mask

# Dummies are a factor's if independent ones would have overlapped in at least this many rows.
_LEAST_MISSED_OVERLAPS = 4.0
# The variance of a sum of columns over the sum of their variances: at most this for a mixture
# that lacks a part or was rescaled, and at most this for a whole one with rounded entries.
_NEARLY_CONSTANT, _CONSTANT = 0.02, 1e-4
_FEWEST_PARTS = 10  # fewer columns that nearly cancel are ordinary collinearity
_SKETCH = 32  # random combinations of rows that stand for all the rows
_PARTS_NEVER_EXCEED = 2.5  # parts are negatively correlated, so their partial sums vary little


class Families(NamedTuple):
    """The shifts that x₀ may have, and what they hide."""

    shifts: Array  # a row for each: the change in x, which is 1 in a typical column of the family
    is_hidden: Mask  # for each shift, whether another x gives exactly the same fit without it
    unidentified: Mask  # the columns that sum to a constant
    has_flat_sum: bool  # whether some columns sum to a constant, or nearly


def find_families(data: Dataset) -> Families:
    """Among adjacent columns, as encoders and tables have them."""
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
    """Runs of dummies that exclude each other, their steps, and whether they cover every row."""
    dummies, steps, members = _dummies(data)
    rows, start = data.shape[0], 0
    while start < len(dummies):
        end, covered, count, missed_overlaps = start, np.zeros(rows, bool), 0, 0.0
        while end < len(dummies) and not covered[members[end]].any():
            covered[members[end]] = True
            missed_overlaps += len(members[end]) * count / rows
            end, count = end + 1, count + len(members[end])
        if missed_overlaps >= _LEAST_MISSED_OVERLAPS:
            yield dummies[start:end], steps[start:end], count == rows
        start = end


def _dummies(data: Dataset) -> tuple[Indices, Array, list[Indices]]:
    """The columns that take two values, the step between those, and the rows with the higher."""
    X = data.X
    if data.is_sparse:  # the lower value is 0
        steps, is_high = np.ravel(X.max(axis=0).toarray()), X != 0
        is_dummy = np.isclose(X.sum(axis=0), steps * is_high.sum(axis=0), 1e-9, 0)
    else:
        low, high = X.min(axis=0), X.max(axis=0)
        steps, is_high = high - low, high == X
        is_dummy = (is_high | (low == X)).all(axis=0)
    dummies = np.flatnonzero(is_dummy & (data.norms > 0))
    is_high = sparse.csc_array(is_high[:, dummies])
    return dummies, steps[dummies], np.split(is_high.indices, is_high.indptr[1:-1])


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
