"""The training rows of each fold, in the form that makes a path of elastic nets cheapest."""

from collections.abc import Callable
from functools import cache, partial
from math import prod
from operator import getitem
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset, Matrix
from spectrisk.selection.folds import Folds
from spectrisk.solvers.design import MOST_DENSIFIED, SMALL
from spectrisk.structure.family import GAUSSIAN, Family

# Below this share of nonzero entries, sparse products are the quicker ones.
_SPARSE = 0.05
# A column with less than this share of its squared length in a fold is constant there.
_CONSTANT = 1e-12
_MOST_KEPT = 2**23  # entries of all the folds' rows together


class Training(NamedTuple):
    """Rows to fit, with their `share` of the total weight, and rows to test on."""

    problem: Callable[[], Dataset]  # made anew for each use if holding it would take much memory
    gain: Array  # the problem's columns are those of F times this
    scale: Array  # and those of F are those of X over this
    share: float
    test_rows: Callable[[], Matrix]  # of X, likewise
    centre: Array  # the training rows' mean of each column of X, or 0 without an intercept
    target_mean: float

    def predict(self, x: Array, intercept: Array) -> Array:
        """The test rows' fitted values, for each row of x with its centred columns' intercept."""
        coefficients = x * (self.gain / self.scale)
        intercepts = intercept - coefficients @ self.centre
        return coefficients @ self.test_rows().T + intercepts[:, None]


def stored_by_content(data: Dataset) -> Dataset:
    """Sparse if it is large and mostly zeros. How X was given then changes no result."""
    X, size = data.X, prod(data.shape)
    if size > MOST_DENSIFIED and (data.is_sparse or np.count_nonzero(X) < _SPARSE * size):
        X = sparse.csc_array(X, dtype=float)
    elif data.is_sparse:
        X = X.toarray()
    else:
        return data
    return data.with_columns(X).scaled(data.scale)


def trainings(data: Dataset, folds: Folds, family: Family) -> list[Training]:
    """One for each fold. Only least squares can do without the rows themselves."""
    (M, N), found, needs_rows = data.shape, [], family is not GAUSSIAN
    # A tall design is replaced by square ones, if all of them together take little more memory.
    is_tall = 2 * N < M and len(folds) * N**2 <= max(2 * data.X.size, SMALL)
    whole = _moments(data) if is_tall and not needs_rows else None
    keep = (is_tall or data.is_sparse) and sum(len(test) for _, test in folds) <= M
    for train, test in folds:
        weights = np.bincount(train, data.weights[train], M)
        share = weights.sum() / data.weights.sum()
        if whole is not None:
            moments = _moments_of(data, train, whole)
            gain = _gain(data, moments.diagonal()[:-1] / share)
            problem = _kept(_square_root(moments, whole.diagonal(), gain))
        elif not len(test):
            problem, gain = _kept(data), np.ones(N)
        elif data.is_sparse or needs_rows:
            gain = _gain(data, (part := data.subset(train)).norms ** 2 / share)
            is_light = data.is_sparse or len(folds) * M * N <= _MOST_KEPT
            problem = _kept(_gained(part, gain)) if is_light else partial(_part, data, train, gain)
        else:
            F = _rows(data, train, np.ones(N)).F
            gain = _gain(data, np.einsum("ij,ij->j", F, F) / share)
            problem = partial(_rows, data, train, gain)
        means = weights * (data.centred / weights.sum())
        rows = partial(getitem, data.X, test)
        centres = means @ data.X, float(means @ data.target)
        found.append(
            Training(problem, gain, data.scale, share, cache(rows) if keep else rows, *centres)
        )
    return found


def _gain(data: Dataset, squares: Array) -> Array:
    """What standardizes a fold's columns by its own rows, if the data are standardized.

    Otherwise a held-out outlier would shrink its own column, and the error would be too hopeful.
    """
    whole = data.norms**2
    varies = (whole > 0) & (squares > _CONSTANT * whole)
    if not np.allclose(whole[whole > 0], data.weights.sum(), atol=0):
        return varies.astype(float)
    return np.sqrt(np.divide(whole, squares, out=np.zeros_like(whole), where=varies))


def _kept(data: Dataset) -> Callable[[], Dataset]:
    return lambda: data


def _gained(data: Dataset, gain: Array) -> Dataset:
    with np.errstate(divide="ignore"):
        return data.scaled(data.scale / gain)


def _part(data: Dataset, rows: Indices, gain: Array) -> Dataset:
    return _gained(data.subset(rows), gain)


def _rows(data: Dataset, rows: Indices, gain: Array) -> Dataset:
    """As `data.subset`, in one copy."""
    F, y = data.F.take(rows, axis=0), data.y[rows]
    if data.centred:
        direction = data.roots[rows] / np.linalg.norm(data.roots[rows])
        F = linalg.blas.dger(-1.0, direction @ F, direction, a=F.T, overwrite_a=True).T
        y -= (direction @ y) * direction
    F *= gain
    return Dataset(F, y)


def _moments(data: Dataset) -> Array:
    """The Gram matrix of F's columns and y."""
    products = data.transpose_times(data.y)
    return np.block([[data.gram(), products[:, None]], [products, data.y @ data.y]])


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


def _square_root(moments: Array, squares: Array, gain: Array) -> Dataset:
    """N + 1 rows with these moments. `squares` gives the size of each column, for its rounding."""
    sizes = np.sqrt(np.where(squares > 0, squares, 1.0))
    factor, order, rank, _ = linalg.lapack.dpstrf(moments / sizes / sizes[:, None])
    factor[rank:] = 0
    root = np.triu(factor)[:, np.argsort(order)] * sizes
    return Dataset(np.ascontiguousarray(root[:, :-1] * gain), root[:, -1].copy())
