"""The training rows of each fold, in the form that makes a path of elastic nets cheapest."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Dataset, Indices
from spectrisk.selection.folds import Folds
from spectrisk.solvers.design import MOST_DENSIFIED, SMALL, fitted

# Below this share of nonzero entries, sparse products are the quicker ones.
_SPARSE = 0.05


class Training(NamedTuple):
    """Rows to fit, with their `share` of the total weight, and rows to test on."""

    problem: Callable[[], Dataset]  # made anew for each use if holding it would take much memory
    share: float
    train: Indices
    test: Indices

    def residuals(self, data: Dataset, x: Array) -> Array:
        """Those of the test rows for each row of x, with the intercept of the training rows."""
        residuals = (data.y - fitted(data, x)) / data.roots
        weights = np.bincount(self.train, data.weights[self.train], data.shape[0])
        intercept = residuals @ weights / weights.sum() * data.centred
        return residuals[:, self.test] - intercept[:, None]


def stored_by_content(data: Dataset) -> Dataset:
    """Sparse if it is large and mostly zeros. How X was given then changes no result."""
    X, size = data.X, prod(data.shape)
    if size > MOST_DENSIFIED and (data.is_sparse or np.count_nonzero(X) < _SPARSE * size):
        X = sparse.csc_array(X, dtype=float)
    elif data.is_sparse:
        X = X.toarray()
    else:
        return data
    weights = data.weights if data.is_weighted else None
    return Dataset(X, data.target, weights, centred=data.centred).scaled(data.scale)


def trainings(data: Dataset, folds: Folds) -> list[Training]:
    """One for each fold."""
    (M, N), found = data.shape, []
    # A tall design is replaced by square ones, if all of them together take little more memory.
    is_tall = 2 * N < M and len(folds) * N**2 <= max(2 * data.X.size, SMALL)
    whole = _moments(data) if is_tall else None
    for train, test in folds:
        problem: Callable[[], Dataset]
        if whole is not None:
            problem = _kept(_square_root(_moments_of(data, train, whole), whole.diagonal()))
        elif len(test) == 0:
            problem = _kept(data)
        else:
            problem = _kept(data.subset(train)) if data.is_sparse else partial(_rows, data, train)
        found.append(Training(problem, data.weights[train].sum() / data.weights.sum(), train, test))
    return found


def _kept(data: Dataset) -> Callable[[], Dataset]:
    return lambda: data


def _rows(data: Dataset, rows: Indices) -> Dataset:
    """As `data.subset`, in one copy."""
    F, y = data.F.take(rows, axis=0), data.y[rows]
    if data.centred:
        unit = data.roots[rows] / np.linalg.norm(data.roots[rows])
        F = linalg.blas.dger(-1.0, unit @ F, unit, a=F.T, overwrite_a=True).T
        y -= (unit @ y) * unit
    return Dataset(F, y)


def _moments(data: Dataset) -> Array:
    """The Gram matrix of F's columns and y."""
    pull = data.transpose_times(data.y)
    return np.block([[data.gram(), pull[:, None]], [pull, data.y @ data.y]])


def _moments_of(data: Dataset, rows: Indices, whole: Array) -> Array:
    """Those of some rows about their own means: the `whole` less the others, if they are fewer."""
    counts = np.bincount(rows, minlength=data.shape[0])
    if counts.max() > 1 or 2 * len(rows) < len(counts):
        return _moments(data.subset(rows))
    if counts.all():
        return whole
    rest = data.subset(np.flatnonzero(counts == 0))
    apart = np.append((rest.centre - data.centre) / data.scale, rest.target_mean - data.target_mean)
    between = rest.weights.sum() * data.weights.sum() / data.weights[rows].sum()
    return whole - _moments(rest) - between * np.outer(apart, apart)


def _square_root(moments: Array, squares: Array) -> Dataset:
    """N + 1 rows with these moments. `squares` gives the size of each column, for its rounding."""
    sizes = np.sqrt(np.where(squares > 0, squares, 1.0))
    factor, order, rank, _ = linalg.lapack.dpstrf(moments / sizes / sizes[:, None])
    factor[rank:] = 0
    root = np.triu(factor)[:, np.argsort(order)] * sizes
    return Dataset(np.ascontiguousarray(root[:, :-1]), root[:, -1].copy())
