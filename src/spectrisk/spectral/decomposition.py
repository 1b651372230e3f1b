"""The one decomposition from which every filter's whole path follows."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import LinAlgWarning, issymmetric, lapack, svd

from spectrisk.arrays import Array, finite, real
from spectrisk.spectral.eigen import Eigensystem
from spectrisk.spectral.projection import Projection

_EPS = np.finfo(float).eps
_BLOCK_ENTRIES = 2**17  # X is centred a megabyte at a time, and never copied whole
_SINGLE_PRECISION = 1e-5  # a kernel matrix's relative faults up to this size count as rounding

# Maps columns of coordinates in the eigenbasis of Σ̂ to columns of coefficients.
Expansion = Callable[[Array], Array]


@dataclass(frozen=True)
class Decomposition:
    """A projection, and the way back from it to coefficients and to single samples."""

    projection: Projection
    expand: Expansion
    design: Callable[[], Array]  # the (centred) samples in the eigenbasis of Σ̂, one in each row
    y: Array  # centred, if there is an intercept
    y_mean: float
    column_means: Array  # of X or of K; zeros without an intercept


def decompose(X: ArrayLike, y: ArrayLike, fit_intercept: bool = False) -> Decomposition:
    """Decompose a linear model through XᵀX or XXᵀ, whichever is smaller."""
    X = np.asarray(X)
    X = X if X.dtype.kind in "biuf" else real("X", X)
    y, y_mean = _response("X", X, y, fit_intercept)
    with np.errstate(over="ignore", invalid="ignore"):  # `_checked` names the cause
        means = _column_means(X) if fit_intercept else np.zeros(X.shape[1])
        route = _primal if len(X) > X.shape[1] else _dual
        projection, expand = route(X, means, y, fit_intercept)

    def design() -> Array:
        return (X - means) @ expand(np.eye(len(projection.eigenvalues)))

    return Decomposition(projection, expand, design, y, y_mean, means)


def decompose_kernel(
    K: ArrayLike, y: ArrayLike, fit_intercept: bool = False, *, overwrite: bool = False
) -> Decomposition:
    """Decompose a kernel matrix. The coefficients a then stand for f = Σ aᵢ k(xᵢ, ·)."""
    K = finite("the kernel matrix", K, ndim=2)
    y, y_mean = _response("the kernel matrix", K, y, fit_intercept)
    n, size = len(y), max(K.max(), -K.min())
    if K.shape != (n, n) or not issymmetric(K, atol=_SINGLE_PRECISION * size):
        raise ValueError(f"the kernel matrix, of shape {K.shape}, must be square and symmetric")
    K = K if overwrite else K.copy()
    means = K.mean(axis=0) if fit_intercept else np.zeros(n)
    if fit_intercept:
        K -= means
        K -= (means - means.mean())[:, None]
    system = Eigensystem(K)
    negative, rounding = -system.values[-1], _SINGLE_PRECISION * n * size
    if negative > rounding:
        message = "the kernel matrix is not positive semi-definite; only its positive part is used"
        warnings.warn(message, LinAlgWarning, stacklevel=2)
    # Rounding moves eigenvalues both ways, so a negative one shows how large it is.
    floor = max(4 * _EPS * n * size, 2 * negative if negative <= rounding else 0)
    projection = _project(system, y, fit_intercept, floor)
    roots = np.sqrt(n * projection.eigenvalues)

    def expand(coordinates: Array) -> Array:
        dual = system.combine(coordinates / roots[:, None])
        return dual - dual.mean(axis=0) if fit_intercept else dual

    return Decomposition(
        projection, expand, lambda: system.combine(np.diag(roots)), y, y_mean, means
    )


def _response(name: str, data: NDArray, y: ArrayLike, centre: bool) -> tuple[Array, float]:
    y = finite("y", y, ndim=1)
    if data.ndim != 2 or len(data) != len(y) or not data.size:
        raise ValueError(f"{name} must be a matrix of {len(y)} rows, like y, got {data.shape}")
    mean = float(y[0] + (y - y[0]).mean()) if centre else 0.0  # exact for a constant y
    y = y - mean
    if not 1e-120 < (np.abs(y).max() or 1) < 1e120:
        raise ValueError("y is too large or too small to be squared: change its units")
    return y, mean


def _row_blocks(X: NDArray, origin: NDArray) -> Iterator[tuple[slice, Array]]:
    """Successive rows of X − origin, in double precision."""
    step = max(_BLOCK_ENTRIES // X.shape[1], 4 * X.shape[1])
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        yield rows, np.subtract(X[rows], origin, dtype=float)


def _column_means(X: NDArray) -> Array:
    """Exact for a constant column, which would otherwise leave a column of rounding errors."""
    return X[0] + sum(np.ones(len(block)) @ block for _, block in _row_blocks(X, X[0])) / len(X)


def _checked(gram: Array, X: NDArray) -> Array:
    size = gram.trace()
    if not 1e-240 < (size or 1) < 1e240:
        finite("X", X)
        raise ValueError("X is too large or too small to be squared: change its units")
    return gram


def _rank(values: Array, limit: int, floor: float = 0.0) -> int:
    """How many of the decreasing eigenvalues stand clear of rounding error."""
    floor = max(floor, 8 * _EPS * np.sqrt(len(values)) * values[0])
    return min(int(np.count_nonzero(values > floor)), limit)


def _mixed_units(squares: Array, values: Array) -> bool:
    """Whether a few large columns, of these squared norms, drown the others' eigenvalues."""
    if values[-1] > 1e-10 * values[0] or not squares.any():
        return False
    return bool(squares[squares > 0].min() < 1e-8 * squares.max())


def _project(system: Eigensystem, y: Array, centred: bool, floor: float = 0.0) -> Projection:
    n = len(y)
    rank, scores = _rank(system.values, n - centred, floor), system.project(y)
    residual = float(scores[rank:] @ scores[rank:])
    return Projection(system.values[:rank] / n, scores[:rank], residual, n, centred)


def _dual(X: NDArray, means: Array, y: Array, centred: bool) -> tuple[Projection, Expansion]:
    n = len(X)
    X = np.subtract(X, means, dtype=float) if centred else X.astype(float, copy=False)
    system = Eigensystem(_checked(X @ X.T, X))
    if n > centred and _mixed_units(np.einsum("ij,ij->j", X, X), system.values[: n - centred]):
        left, roots, right = svd(X, full_matrices=False)
        rank, scores = _rank(roots, n - centred), y @ left
        residual = float(scores[rank:] @ scores[rank:])
        projection = Projection(roots[:rank] ** 2 / n, scores[:rank], residual, n, centred)
        return projection, right[:rank].T.__matmul__
    projection = _project(system, y, centred)
    roots = np.sqrt(n * projection.eigenvalues)[:, None]
    return projection, lambda coordinates: (system.combine(coordinates / roots).T @ X).T


def _primal(X: NDArray, means: Array, y: Array, centred: bool) -> tuple[Projection, Expansion]:
    n, p = X.shape
    gram, moment = np.zeros((p, p)), np.zeros(p)
    for rows, block in _row_blocks(X, means):
        gram += block.T @ block
        moment += y[rows] @ block
    system = Eigensystem(_checked(gram, X).copy())
    expand: Expansion
    if _mixed_units(gram.diagonal(), system.values):
        roots, scores, expand = _equilibrated(gram, moment)
    else:
        roots = np.sqrt(system.values[: _rank(system.values, n - centred)])
        scores, expand = system.project(moment)[: len(roots)] / roots, system.combine
    residual = y @ y - scores @ scores
    if residual < 1e-4 * (y @ y):  # too few digits survive that subtraction
        coef = expand((scores / roots)[:, None])[:, 0]
        residual = sum(np.square(y[rows] - B @ coef).sum() for rows, B in _row_blocks(X, means))
    return Projection(roots**2 / n, scores, float(residual), n, centred), expand


def _equilibrated(gram: Array, moment: Array) -> tuple[Array, Array, Expansion]:
    """X's singular values, scores and right vectors, from a square root of XᵀX.

    A Cholesky factor is accurate column by column whatever the units, and its singular values
    span twice as many decades as the eigenvalues of XᵀX can.
    """
    norms = np.sqrt(gram.diagonal())
    norms[norms == 0] = 1
    tolerance = 16 * len(gram) * _EPS
    factor, pivots, rank, _ = lapack.dpstrf(gram / np.outer(norms, norms), tol=tolerance)
    order, factor = pivots - 1, np.triu(factor[:rank])
    rotated = lapack.dtrtrs(factor[:, :rank], (moment / norms)[order[:rank]], trans=1)[0]
    by_size = np.argsort(-norms[order])  # largest columns first keeps the small values accurate
    left, roots, right = svd((factor * norms[order])[:, by_size], False, lapack_driver="gesvd")
    rank = _rank(roots, rank)
    vectors = right[:rank, np.argsort(order[by_size])].T
    return roots[:rank], (rotated @ left)[:rank], vectors.__matmul__
