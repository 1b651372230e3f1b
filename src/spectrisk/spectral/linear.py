"""The two routes from a design matrix to its projection.

Both take the column means about the first row. That is exact for a constant column, which would
otherwise become a column of rounding errors.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack, svd

from spectrisk.arrays import Array, finite
from spectrisk.spectral.eigen import EPS, Eigensystem, numerical_rank
from spectrisk.spectral.projection import Projection

_BLOCK_ENTRIES = 2**17  # a tall X is centred a megabyte at a time, and never copied whole

# Maps columns of coordinates in the eigenbasis of Σ̂ to columns of coefficients.
Expansion = Callable[[Array], Array]
Route = tuple[Projection, Expansion, Array]  # the last is the column means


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


def _unresolved(values: Array) -> bool:
    """Whether the last of these eigenvalues has lost most of its digits."""
    return len(values) > 1 and values[-1] < 1e-10 * values[0]


def _mixed_units(squares: Array) -> bool:
    """Whether columns of these squared norms differ enough in size to be the cause."""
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
    if _unresolved(system.values[: n - centred]) and _mixed_units(np.square(rows).sum(axis=0)):
        left, singular, right = svd(rows, full_matrices=False)
        rank = numerical_rank(singular, n - centred)
        projection = Projection.truncate(singular**2, y @ left, rank, centred)
        return projection, right[:rank].T.__matmul__, means
    rank = numerical_rank(system.values, n - centred)

    def expand(coordinates: Array) -> Array:
        return (system.combine(coordinates / np.sqrt(system.values[:rank, None])).T @ rows).T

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
    system = Eigensystem(_checked(gram, X).copy())
    expand: Expansion
    if _unresolved(system.values) and _mixed_units(gram.diagonal()):
        roots, scores, expand = _equilibrated(gram, moment)
    else:
        roots = np.sqrt(system.values[: numerical_rank(system.values, n - centred)])
        scores, expand = system.project(moment)[: len(roots)] / roots, system.combine
    residual = float(y @ y - scores @ scores)
    if residual < 1e-4 * (y @ y):  # too few digits survive that subtraction
        coef = expand((scores / roots)[:, None])[:, 0]
        residual = sum(np.square(y[rows] - B @ coef).sum() for rows, B in _row_blocks(X, means))
    return Projection(roots**2 / n, scores, residual, n, centred), expand, means


def _equilibrated(gram: Array, moment: Array) -> tuple[Array, Array, Expansion]:
    """X's singular values, scores and right vectors, from a square root of XᵀX.

    A Cholesky factor is accurate column by column whatever the units, and its singular values
    span twice as many decades as the eigenvalues of XᵀX can.
    """
    norms = np.sqrt(gram.diagonal())
    norms[norms == 0] = 1
    tolerance = 16 * len(gram) * EPS
    factor, pivots, rank, _ = lapack.dpstrf(gram / np.outer(norms, norms), tol=tolerance)
    order, factor = pivots - 1, np.triu(factor[:rank])
    rotated = lapack.dtrtrs(factor[:, :rank], (moment / norms)[order[:rank]], trans=1)[0]
    by_size = np.argsort(-norms[order])  # largest columns first keeps the small values accurate
    left, roots, right = svd((factor * norms[order])[:, by_size], False, lapack_driver="gesvd")
    rank = numerical_rank(roots, rank)
    vectors = right[:rank, np.argsort(order[by_size])].T
    return roots[:rank], (rotated @ left)[:rank], vectors.__matmul__
