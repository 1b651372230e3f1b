"""The one decomposition from which every filter's whole path follows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import LinAlgWarning

from spectrisk.arrays import EPS, Array, finite, real
from spectrisk.spectral import linear
from spectrisk.spectral.eigen import Eigensystem, numerical_rank
from spectrisk.spectral.projection import Projection
from spectrisk.spectral.repeats import count_repeats, probe, tied_pairs

_SINGLE_PRECISION = 1e-5  # a kernel matrix's relative faults up to this size count as rounding


@dataclass(frozen=True)
class Decomposition:
    """A projection, and the way back from it to coefficients and to single samples."""

    projection: Projection
    expand: linear.Expansion
    design: Callable[[], Array]  # the (centred) samples in the eigenbasis of Σ̂, one in each row
    y: Array  # centred, if there is an intercept
    y_mean: float
    column_means: Array  # of X or of K; zeros without an intercept


def decompose(X: ArrayLike, y: ArrayLike, fit_intercept: bool = False) -> Decomposition:
    """Decompose a linear model through XᵀX or XXᵀ, whichever is smaller."""
    X = np.asarray(X)
    X = X if X.dtype.kind in "biuf" else real("X", X)
    y, y_mean = _response("X", X, y, fit_intercept)
    with np.errstate(over="ignore", invalid="ignore"):  # the routes raise, and name the cause
        route = linear.primal if len(X) > X.shape[1] else linear.dual
        projection, expand, means = route(X, y, fit_intercept)

    def distances() -> Array:
        pairs = zip(*tied_pairs(y, lambda: X @ probe(X)), strict=True)
        differences = (np.subtract(X[i], X[j], dtype=float) for i, j in pairs)
        return np.array([difference @ difference for difference in differences])

    projection = count_repeats(projection, X.shape[1], distances)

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
    fingerprints = K @ probe(K)
    if (
        K.shape != (n, n)
        or np.abs(fingerprints - probe(K) @ K).max() > _SINGLE_PRECISION * size * n**0.5
    ):
        raise ValueError(f"the kernel matrix, of shape {K.shape}, must be square and symmetric")
    first, second = tied_pairs(y, lambda: fingerprints)
    distances = K[first, first] + K[second, second] - 2 * K[first, second]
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
    floor = max(4 * EPS * n * size, 2 * negative if negative <= rounding else 0)
    rank = numerical_rank(system.values, n - fit_intercept, floor)
    projection = Projection.truncate(system.values, system.project(y), rank, fit_intercept)
    projection = count_repeats(projection, rank, lambda: distances)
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
