"""Sets of columns whose coefficients can all be off by the same amount.

The dummies of a factor and the parts of a mixture are measured against a common reference. A shift
of all their coefficients then changes the fit as little as one coefficient does, or not at all.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import bdtrc

from spectrisk.arrays import Array, Flags, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.solvers.design import LARGEST_GRAM
from spectrisk.structure.rows import totals

# The variance of a sum of columns over the sum of their variances: at most the first for a mixture
# that lacks a small part, and at most the second for a whole one with rounded entries.
_NEARLY_CONSTANT, _CONSTANT = 0.02, 1e-4
_FEWEST_PARTS = 10  # fewer columns that nearly cancel are ordinary collinearity
_CHANCE = 0.01
_RIDGE, _VANISHING = _CONSTANT / 10, 0.01
_STEPS, _LENGTHS = 100, np.append(0, 0.7 ** np.arange(30))  # of Newton's method


class Shifts(NamedTuple):
    directions: Array  # a row for each shift that the prior allows, about 1 in each of its columns
    unidentified: Flags  # the columns that have a constant sum
    has_flat_sum: bool  # whether some columns have a constant sum, or nearly


def find_shifts(data: Dataset, factors: Sequence[Indices]) -> Shifts:
    """Those of the declared `factors`, of other dummies that exclude each other, and of sums."""
    N, live = data.shape[1], data.norms > 0
    ranges, directions, unidentified = np.ptp(data.extremes, axis=0), [], np.zeros(N, bool)

    def add(columns: Indices, weights: Array, most_variance: float) -> bool:
        direction = totals(columns, weights * data.scale[columns], N)
        share = np.sum(data.times(direction) ** 2) / np.sum((direction * data.norms) ** 2)
        if share <= _CONSTANT:
            unidentified[columns] = True
        elif share <= most_variance:
            directions.append(direction / np.sqrt(np.mean(direction[columns] ** 2)))
        return bool(share <= most_variance)

    undeclared = live & ~np.isin(np.arange(N), np.concatenate([[], *factors]))
    for columns in *(f[live[f]] for f in factors), *_exclusive_dummies(data, undeclared):
        if len(columns) > 1:
            add(columns, 1 / ranges[columns], np.inf)
    everything = np.flatnonzero(live)
    is_mixture = len(everything) >= _FEWEST_PARTS
    is_mixture = is_mixture and add(everything, np.ones(len(everything)), _NEARLY_CONSTANT)
    # Past about two columns a row, some positive combination of any columns is constant (Wendel).
    for candidates in () if is_mixture else (live, live & (data.extremes[0] >= 0)):
        count = int(candidates.sum())
        if 1 < count <= LARGEST_GRAM and not bdtrc(data.shape[0] - 2, count - 1, 0.5) > _CHANCE:
            unidentified[_constant_sums(data, np.flatnonzero(candidates))] = True
            break
    return Shifts(np.reshape(directions, (-1, N)), unidentified, is_mixture or any(unidentified))


def _exclusive_dummies(data: Dataset, among: Flags) -> Iterator[Indices]:
    """Sets of dummies that are never 1 together, and too common for that to be chance.

    The commonest dummy that is left starts a set, which takes each rarer one that it does not meet.
    """
    (low, high), M = data.extremes, data.shape[0]
    if data.is_sparse:
        is_high = data.X != 0
        is_dummy = np.isclose(data.X.sum(axis=0), high * is_high.sum(axis=0), 1e-9, 0)
    else:
        is_high = high == data.X
        is_dummy = (is_high | (low == data.X)).all(axis=0)
    counts, dummies = is_high.sum(axis=0), np.flatnonzero(is_dummy & among)
    ties = np.abs(data.correlation[dummies] / data.norms[dummies]).astype(np.float32)
    dummies = dummies[np.lexsort((ties, -counts[dummies]))][:LARGEST_GRAM]
    marks = sparse.csc_array(is_high[:, dummies], dtype=np.float32)
    are_apart, is_free = (marks.T @ marks).toarray() == 0, np.ones(len(dummies), bool)
    for first in range(len(dummies)):
        members, fits = [first], is_free & are_apart[first] & is_free[first]
        while fits.any():
            members.append(int(fits.argmax()))
            fits &= are_apart[members[-1]]
        sizes = counts[dummies[members]]
        log_chance = sizes @ np.log1p(-(np.cumsum(sizes) - sizes) / M)
        if log_chance + len(members) * np.log(len(dummies)) < np.log(_CHANCE):
            is_free[members] = False
            yield dummies[members]


def _constant_sums(data: Dataset, columns: Indices) -> Indices:
    """Those of `columns` that take part in a constant combination with positive weights.

    The weights w ≥ 0 that minimize ‖w − 1‖² + wᵀRw/ε, for the columns' correlations R, are near 1
    in such a combination, and of order ε elsewhere. Newton's method solves the dual problem, in
    which w = (1 − Ra)₊. The null vectors of R on w's support then name the columns.
    """
    part = data if len(columns) == data.shape[1] else data.with_columns(data.X[:, columns])
    R, a = part.standardized().gram() / data.weights.sum(), np.zeros(len(columns))
    for _ in range(_STEPS):
        w = np.maximum(1 - R @ a, 0)
        if w @ w + _RIDGE * (a @ R @ a) < _VANISHING:  # this bounds the solution's ‖w‖²
            return columns[:0]
        system, step = R[np.ix_(w > 0, w > 0)] + _RIDGE * np.eye(np.sum(w > 0)), -a
        step[w > 0] += linalg.cho_solve(linalg.cho_factor(system), np.ones(len(system)))
        trials = a + _LENGTHS[:, None] * step
        products = trials @ R
        values = np.sum((1 - products).clip(0) ** 2 + _RIDGE * trials * products, axis=1)
        if not values.argmin():
            break
        a = trials[values.argmin()]
    support = w > _VANISHING * w.max()
    null = linalg.eigh(R[np.ix_(support, support)], subset_by_value=(-np.inf, _CONSTANT))[1]
    return columns[support][np.vecdot(null, null) > _RIDGE]
