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

    problem: Callable[[], Dataset]  # rebuilt on each call if keeping it would take much memory
    rescale: Array  # the problem's columns are those of F times this
    scale: Array  # and those of F are those of X over this
    share: float
    test_rows: Callable[[], Matrix]  # of X, likewise
    centre: Array  # the training rows' mean of each column of X, or 0 without an intercept
    target_mean: float

    def predict(self, x: Array, intercept: Array) -> Array:
        """The test rows' fitted values, for each row of x with its centred columns' intercept."""
        coefficients = x * (self.rescale / self.scale)
        intercepts = intercept - coefficients @ self.centre
        return coefficients @ self.test_rows().T + intercepts[:, None]


def stored_by_content(data: Dataset) -> Dataset:
    """Store X as sparse if it is large and mostly zeros, so its input format affects no result."""
    X, size = data.X, prod(data.shape)
    if size > MOST_DENSIFIED and (data.is_sparse or np.count_nonzero(X) < _SPARSE * size):
        X = sparse.csc_array(X, dtype=float)
    elif data.is_sparse:
        X = X.toarray()
    else:
        return data
    return data.with_columns(X).scaled(data.scale)


def trainings(data: Dataset, folds: Folds, family: Family) -> list[Training]:
    """One for each fold. For least squares, sufficient statistics can replace the rows."""
    (M, N), found, needs_rows = data.shape, [], family is not GAUSSIAN
    # A tall fold is replaced by its Gram matrix's Cholesky factor, if all of those fit in memory.
    is_tall = 2 * N < M and len(folds) * N**2 <= max(2 * data.X.size, SMALL)
    whole = _moments(data) if is_tall and not needs_rows else None
    keep = (is_tall or data.is_sparse) and sum(len(test) for _, test in folds) <= M
    for train, test in folds:
        weights = np.bincount(train, data.weights[train], M)
        share = weights.sum() / data.weights.sum()
        if whole is not None:
            moments = _moments_of(data, train, whole)
            rescale = _rescaling(data, moments.diagonal()[:-1] / share)
            problem = _kept(_square_root(moments, whole.diagonal(), rescale))
        elif not len(test):
            problem, rescale = _kept(data), np.ones(N)
        elif data.is_sparse or needs_rows:
            rescale = _rescaling(data, (part := data.subset(train)).norms ** 2 / share)
            is_light = data.is_sparse or len(folds) * M * N <= _MOST_KEPT
            problem = (
                _kept(_rescaled(part, rescale))
                if is_light
                else partial(_part, data, train, rescale)
            )
        else:
            F = _rows(data, train, np.ones(N)).F
            rescale = _rescaling(data, np.einsum("ij,ij->j", F, F) / share)
            problem = partial(_rows, data, train, rescale)
        means = weights * (data.centred / weights.sum())
        rows = partial(getitem, data.X, test)
        centres = means @ data.X, float(means @ data.target)
        found.append(
            Training(problem, rescale, data.scale, share, cache(rows) if keep else rows, *centres)
        )
    return found


def _rescaling(data: Dataset, squares: Array) -> Array:
    """The factors that standardize a fold's columns on its own rows, if the data are standardized.

    Otherwise a held-out outlier would affect its column's scale, and bias the error downwards.
    """
    whole = data.norms**2
    varies = (whole > 0) & (squares > _CONSTANT * whole)
    if not np.allclose(whole[whole > 0], data.weights.sum(), atol=0):
        return varies.astype(float)
    return np.sqrt(np.divide(whole, squares, out=np.zeros_like(whole), where=varies))


def _kept(data: Dataset) -> Callable[[], Dataset]:
    return lambda: data


def _rescaled(data: Dataset, rescale: Array) -> Dataset:
    with np.errstate(divide="ignore"):
        return data.scaled(data.scale / rescale)


def _part(data: Dataset, rows: Indices, rescale: Array) -> Dataset:
    return _rescaled(data.subset(rows), rescale)


def _rows(data: Dataset, rows: Indices, rescale: Array) -> Dataset:
    """As `data.subset`, in one copy."""
    F, y = data.F.take(rows, axis=0), data.y[rows]
    if data.centred:
        direction = data.roots[rows] / np.linalg.norm(data.roots[rows])
        F = linalg.blas.dger(-1.0, direction @ F, direction, a=F.T, overwrite_a=True).T
        y -= (direction @ y) * direction
    F *= rescale
    return Dataset(F, y)


def _moments(data: Dataset) -> Array:
    """The Gram matrix of F's columns and y."""
    products = data.transpose_times(data.y)
    return np.block([[data.gram(), products[:, None]], [products, data.y @ data.y]])


def _moments_of(data: Dataset, rows: Indices, whole: Array) -> Array:
    """`_moments` of some rows about their own means, by downdating `whole` if that is faster."""
    counts = np.bincount(rows, minlength=data.shape[0])
    if counts.max() > 1 or 2 * len(rows) < len(counts):
        return _moments(data.subset(rows))
    if counts.all():
        return whole
    rest = data.subset(np.flatnonzero(counts == 0))
    apart = np.append((rest.centre - data.centre) / data.scale, rest.target_mean - data.target_mean)
    between = rest.weights.sum() * data.weights.sum() / data.weights[rows].sum()
    return whole - _moments(rest) - between * np.outer(apart, apart)


def _square_root(moments: Array, squares: Array, rescale: Array) -> Dataset:
    """N + 1 rows with these moments, by pivoted Cholesky on columns scaled by √`squares`."""
    sizes = np.sqrt(np.where(squares > 0, squares, 1.0))
    factor, order, rank, _ = linalg.lapack.dpstrf(moments / sizes / sizes[:, None])
    factor[rank:] = 0
    root = np.triu(factor)[:, np.argsort(order)] * sizes
    return Dataset(np.ascontiguousarray(root[:, :-1] * rescale), root[:, -1].copy())
