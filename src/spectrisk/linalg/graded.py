"""Singular vectors that stay accurate when the columns' scales differ by many orders."""

import numpy as np
from scipy.linalg import lapack, solve_triangular, svd

from spectrisk.arrays import EPS, Array
from spectrisk.errors import ConvergenceError
from spectrisk.linalg.eigen import numerical_rank

_MIXED_SCALES = 1e-8  # a ratio of squared norms at which the smaller column loses half its digits
_NEEDS_JACOBI = 1e-11  # the usual SVD is inaccurate below this share of the largest singular value
_UNDERFLOW = 1e-40  # smaller shares are dropped, as their powers would leave the floats' range


def has_mixed_units(squares: Array) -> bool:
    """Whether columns with these squared norms differ too much in scale for the usual SVD."""
    return bool(squares[squares > 0].min(initial=np.inf) < _MIXED_SCALES * squares.max())


def wide_svd(F: Array, most: int) -> tuple[Array, Array, Array]:
    """U, s and V of a wide F. The rank, at most `most`, is that of the normalized columns."""
    norms = np.linalg.norm(F, axis=0)
    balanced = svd(F / np.where(norms > 0, norms, 1), compute_uv=False)
    return leading_svd(F, numerical_rank(balanced**2, most))


def tall_svd(gram: Array, moment: Array) -> tuple[Array, Array, Array]:
    """Uᵀy, s and V, from FᵀF and Fᵀy.

    They come by way of a Cholesky factor, which is accurate column by column, at any scales.
    """
    norms = np.sqrt(gram.diagonal())
    norms[norms == 0] = 1
    tolerance = 16 * len(gram) * EPS
    factor, pivots, rank, _ = lapack.dpstrf(gram / np.outer(norms, norms), tol=tolerance)
    order, factor = pivots - 1, np.triu(factor[:rank])
    leading, triangle = order[:rank], factor[:, :rank]
    root = factor[:, np.argsort(order)] * norms
    left, values, right = leading_svd(root, rank)
    # A huge column magnifies the rounding of its entries in V. One step of refinement undoes that.
    right[leading] += (
        solve_triangular(triangle, left * values - root @ right) / norms[leading, None]
    )
    scores = left.T @ solve_triangular(triangle, (moment.T / norms).T[leading], trans="T")
    return scores, values, right


def leading_svd(matrix: Array, rank: int) -> tuple[Array, Array, Array]:
    left, values, right = svd(matrix, full_matrices=False)
    right = right.T
    if values[rank - 1] < _NEEDS_JACOBI * values[0]:  # slower, and keeps these digits
        values, right, left, scale, _, failed = lapack.dgejsv(matrix.T, joba=2, jobr=1, jobp=0)
        if failed:
            raise ConvergenceError("LAPACK found no singular values for X: standardize its columns")
        values = values * (scale[0] / scale[1])
    rank = min(rank, int(np.count_nonzero(values > _UNDERFLOW * values[0])))
    return left[:, :rank], values[:rank], right[:, :rank]
