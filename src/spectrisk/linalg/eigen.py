"""A symmetric eigendecomposition that never forms its eigenvectors."""

import numpy as np
from scipy.linalg import lapack

from spectrisk.arrays import EPS, Array
from spectrisk.errors import ConvergenceError

_BLOCK = 64  # columns of workspace for LAPACK's blocked routines


def numerical_rank(values: Array, limit: int, floor: float = 0.0) -> int:
    """How many of the decreasing values exceed both their rounding error and `floor`."""
    floor = max(floor, 8 * EPS * np.sqrt(len(values)) * values[0])
    return min(int(np.count_nonzero(values > floor)), limit)


class Eigensystem:
    """A = U diag(values) Uᵀ, with the values in decreasing order. It overwrites A.

    U = QW stays in factors: the reflections Q that make A tridiagonal, and that matrix's
    eigenvectors W. A path applies U to a few vectors, which costs far less than the product QW.
    """

    def __init__(self, matrix: Array) -> None:
        size, self.diagonal = len(matrix), matrix.diagonal().copy()
        packed, diagonal, off_diagonal, self._tau, _ = lapack.dsytrd(
            matrix.T, lower=True, lwork=_BLOCK * size, overwrite_a=True
        )
        values, vectors, failed = lapack.dstevd(diagonal, off_diagonal if size > 1 else [0.0])
        if failed:
            raise ConvergenceError(f"LAPACK found no eigenvalues for a {size} × {size} matrix")
        self.values: Array = values[::-1]
        self._vectors = vectors
        # The reflections start in the second row. Shifting the whole buffer by one saves a copy.
        shifted = packed.ravel("F")[1 : 1 + size * (size - 1)]
        self._reflections = shifted.reshape((size, size - 1), order="F")

    def project(self, vectors: Array) -> Array:
        """Uᵀ times a vector, or times each column."""
        columns = self._reflect(vectors.reshape(len(vectors), -1).copy(), "T")
        return (self._vectors.T @ columns)[::-1].reshape(vectors.shape)

    def leading(self, count: int) -> Array:
        """The first columns of U."""
        return self._reflect(self._vectors[:, ::-1][:, :count].copy("F"), "N")

    def combine(self, weights: Array) -> Array:
        """Combinations of the leading eigenvectors, one for each column of `weights`."""
        leading = self._vectors[:, len(self.values) - len(weights) :]
        return self._reflect(leading @ np.ascontiguousarray(weights[::-1]), "N")

    def _reflect(self, columns: Array, transpose: str) -> Array:
        if len(columns) > 1 and columns.size:
            # Without workspace LAPACK forms no blocks, which one vector would not repay.
            work = 1 if columns.shape[1] == 1 else _BLOCK * (columns.shape[1] + _BLOCK + 1)
            columns[1:] = lapack.dormqr(
                "L", transpose, self._reflections, self._tau, columns[1:], work
            )[0]
        return columns
