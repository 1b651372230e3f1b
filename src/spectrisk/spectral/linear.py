"""The two routes from a design matrix to its projection.

Both take the column means about the first row. That is exact for a constant column, which would
otherwise become a column of rounding errors.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack, solve_triangular, svd

from spectrisk.arrays import EPS, Array, finite
from spectrisk.errors import ConvergenceError
from spectrisk.spectral.eigen import Eigensystem, numerical_rank
from spectrisk.spectral.projection import Projection

_BLOCK_ENTRIES = 2**17  # a tall X is centred a megabyte at a time, and never copied whole

# Maps columns of coordinates in the eigenbasis of Σ̂ to columns of coefficients.
Expansion = Callable[[Array], Array]
Route = tuple[Projection, Expansion, Array]  # the last is the column means


@dataclass(frozen=True)
class DualExpansion:
    """An expansion by way of weights for the rows of a wide X."""

    weights: Expansion
    rows: Array  # centred, if there is an intercept

    def __call__(self, coordinates: Array) -> Array:
        return (self.weights(coordinates).T @ self.rows).T


def _row_blocks(X: NDArray, origin: NDArray) -> Iterator[tuple[slice, Array]]:
    """Successive rows of X − origin, in double precision."""
    step = max(_BLOCK_ENTRIES // X.shape[1], 4 * X.shape[1])
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        yield rows, np.subtract(X[rows], origin, dtype=float)


def _checked(gram: Array, X: NDArray) -> Array:
    size = gram.trace()
    constant = size == 0 and (X[0] == X).all()
    if not (constant or 1e-240 < size < 1e240):
        finite("X", X)
        raise ValueError("X is too large or too small to be squared: change its units")
    return gram


def _mixed_units(squares: Array) -> bool:
    """Whether some columns, of these squared norms, are large enough to drown the others."""
    return bool(squares[squares > 0].min(initial=np.inf) < 1e-8 * squares.max())


def dual(X: NDArray, y: Array, centred: bool) -> Route:
    """Through XXᵀ."""
    n, means = len(X), np.zeros(X.shape[1])
    rows = np.subtract(X, X[0], dtype=float) if centred else X.astype(float, copy=False)
    if centred:
        shift = np.full(n, 1 / n) @ rows
        rows -= shift
        means = X[0] + shift
    system = Eigensystem(_checked(rows @ rows.T, X))
    unresolved = system.values[n - centred - 1] < 1e-10 * system.values[0]
    if unresolved and _mixed_units(np.square(rows).sum(axis=0)):
        norms = np.linalg.norm(rows, axis=0)
        balanced = svd(rows / np.where(norms > 0, norms, 1), compute_uv=False)
        left, singular, right = _graded_svd(rows, numerical_rank(balanced**2, n - centred))
        scores = y @ left
        residual = float(np.square(y - left @ scores).sum())
        return Projection(singular**2 / n, scores, residual, n, centred), right.__matmul__, means
    rank = numerical_rank(system.values, n - centred)

    def weights(coordinates: Array) -> Array:
        return system.combine(coordinates / np.sqrt(system.values[:rank, None]))

    expand = DualExpansion(weights, rows)
    return Projection.truncate(system.values, system.project(y), rank, centred), expand, means


def primal(X: NDArray, y: Array, centred: bool) -> Route:
    """Through XᵀX."""
    n, p = X.shape
    gram, moment, means = np.zeros((p, p)), np.zeros(p), np.zeros(p)
    if centred:
        means = X[0] + sum(np.ones(len(block)) @ block for _, block in _row_blocks(X, X[0])) / n
    for rows, block in _row_blocks(X, means):
        gram += block.T @ block
        moment += y[rows] @ block
    expand: Expansion
    if _mixed_units(_checked(gram, X).diagonal()):
        roots, scores, expand = _equilibrated(gram, moment)
    else:
        system = Eigensystem(gram)
        roots = np.sqrt(system.values[: numerical_rank(system.values, n - centred)])
        scores, expand = system.project(moment)[: len(roots)] / roots, system.combine
    residual = float(y @ y - scores @ scores)
    if residual < 1e-4 * (y @ y):  # too few digits survive that subtraction
        coef = expand((scores / roots)[:, None])[:, 0]
        residual = sum(np.square(y[rows] - B @ coef).sum() for rows, B in _row_blocks(X, means))
    return Projection(roots**2 / n, scores, residual, n, centred), expand, means


def _equilibrated(gram: Array, moment: Array) -> tuple[Array, Array, Expansion]:
    """X's singular values, scores and right vectors, from a square root of XᵀX.

    A Cholesky factor is accurate column by column, whatever the units.
    """
    norms = np.sqrt(gram.diagonal())
    norms[norms == 0] = 1
    tolerance = 16 * len(gram) * EPS
    factor, pivots, rank, _ = lapack.dpstrf(gram / np.outer(norms, norms), tol=tolerance)
    order, factor = pivots - 1, np.triu(factor[:rank])
    leading, triangle = order[:rank], factor[:, :rank]
    root = factor[:, np.argsort(order)] * norms
    left, roots, right = _graded_svd(root, rank)
    # A huge column magnifies the rounding of its entries in V. One step of refinement undoes that.
    right[leading] += solve_triangular(triangle, left * roots - root @ right) / norms[leading, None]
    scores = solve_triangular(triangle, (moment / norms)[leading], trans="T") @ left
    return roots, scores, right.__matmul__


def _graded_svd(matrix: Array, rank: int) -> tuple[Array, Array, Array]:
    """The leading U, s and V of a square or wide matrix whose columns differ in size."""
    left, values, right = svd(matrix, full_matrices=False)
    right = right.T
    if values[rank - 1] < 1e-11 * values[0]:  # Jacobi's method is slower, and keeps these digits
        values, right, left, scale, _, failed = lapack.dgejsv(matrix.T, joba=2, jobr=1, jobp=0)
        if failed:
            raise ConvergenceError("LAPACK found no singular values for X: standardize its columns")
        values = values * (scale[0] / scale[1])
    rank = min(rank, int(np.count_nonzero(values > 1e-40 * values[0])))
    return left[:, :rank], values[:rank], right[:, :rank]
