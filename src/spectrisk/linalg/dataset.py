"""A regression's data, dense or sparse, with its weights, centring and scaling."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from spectrisk.arrays import EPS, Array, Indices

Matrix = Any  # a NumPy array of any real type, or a SciPy sparse array, which has no type stubs

_BLOCK_ENTRIES = 2**17  # a megabyte of rows at a time, which stays in the cache
_ROUNDING = 8 * EPS  # a column that varies by less than this share of its size is constant
FAR_MEAN = 100  # a mean this many times a column's spread is too large to subtract after a product


def dense(X: Matrix) -> Array:
    return X.toarray() if sparse.issparse(X) else X


class Dataset:
    """The least-squares problem ‖y − Fx‖² that stands for weighted data with an intercept.

    F = diag(√weights) (X − centre) / scale, and y = √weights (target − target_mean). X is never
    changed. A sparse X is not made dense either: products with F correct for the centring.
    `target` is a vector, or has a column for each target. Weights are positive.
    """

    def __init__(
        self, X: Matrix, target: Array, weights: Array | None = None, *, centred: bool = False
    ) -> None:
        self.X, self.target, self.centred = X, target, centred
        self.is_sparse, self.shape = sparse.issparse(X), X.shape
        self.is_weighted = weights is not None
        self.weights: Array = np.ones(len(target)) if weights is None else weights
        self.roots: Array = self.weights if weights is None else np.sqrt(weights)
        self.scale: Array = np.ones(X.shape[1])
        self.target_mean = self._mean(target)
        self.y: Array = self._weighted(target - self.target_mean)
        self.kept_gram: Array | None = None  # FᵀF, if a solver has computed it

    @cached_property
    def centre(self) -> Array:
        """The columns' means, or zeros without an intercept."""
        return self._mean(self.X)

    @cached_property
    def spread(self) -> Array:
        """The root mean square of each column of X about its centre: 0 if it is constant."""
        if self.is_sparse:
            X = self.X.tocoo(copy=False)
            weights, deviations = self.weights[X.row], X.data - self.centre[X.col]
            unstored = self.weights.sum() - np.bincount(X.col, weights, self.shape[1])
            squares = np.bincount(X.col, weights * deviations**2, self.shape[1]).astype(float)
            squares += (unstored > self.weights.min() / 2) * unstored * self.centre**2
        else:
            squares = np.zeros(self.shape[1])
            for rows, part in self._about(self.X, self.centre):
                squares += self.weights[rows] @ np.square(part, out=part)
        spread = np.sqrt(squares / self.weights.sum())
        return np.where(spread > _ROUNDING * np.abs(self.centre), spread, 0.0)

    @cached_property
    def extremes(self) -> Array:
        """Two rows: the least and the largest value of each column of X."""
        ends = self.X.min(axis=0), self.X.max(axis=0)
        return np.array([dense(end).ravel() for end in ends], float)

    @property
    def norms(self) -> Array:
        """The length of each column of F."""
        return np.sqrt(self.weights.sum()) * self.spread / self.scale

    @property
    def is_standardized(self) -> bool:
        """Whether a scale was set that gives each column that varies a spread of 1."""
        is_scaled = (self.scale != 1).any()
        return bool(
            is_scaled
            and np.allclose(self.spread[self.spread > 0], self.scale[self.spread > 0], atol=0)
        )

    def scaled(self, scale: Array) -> Self:
        """The same data, with each column divided by its scale. An infinite one gives zeros."""
        other = copy(self)
        other.scale, other.kept_gram = scale, None
        for stale in "F", "correlation":
            vars(other).pop(stale, None)
        return other

    def standardized(self) -> Self:
        """The same data, with a spread of 1 in each column, and zeros in place of constants."""
        return self.scaled(np.where(self.spread > 0, self.spread, np.inf))

    def subset(self, rows: Indices) -> Self:
        """These rows, centred anew but on the same scale."""
        weights = self.weights[rows] if self.is_weighted else None
        part = type(self)(self.X[rows], self.target[rows], weights, centred=self.centred)
        part.scale = self.scale
        return part

    def with_columns(self, X: Matrix, target: Array | None = None) -> Self:
        """The same rows and weights, with other columns, unscaled, and perhaps another target."""
        weights = self.weights if self.is_weighted else None
        return type(self)(
            X, self.target if target is None else target, weights, centred=self.centred
        )

    def with_target(self, column: int) -> Self:
        """The same data, with just one of several targets."""
        other = copy(self)
        other.target, other.y = self.target[:, column], self.y[:, column]
        other.target_mean = self.target_mean[column]
        vars(other).pop("correlation", None)
        return other

    def on_original_scale(self, x: Array) -> tuple[Array, Array]:
        """The coefficients of X's columns and the intercept, for x or for each of its rows."""
        coefficients = x / self.scale
        return coefficients, self.target_mean - coefficients @ self.centre

    @cached_property
    def F(self) -> Array:
        """F as a dense array, which is X itself if there is nothing to do."""
        if self.is_sparse or self.centred or self.is_weighted or (self.scale != 1).any():
            return self._prepared(self.X, slice(None), slice(None))
        return self.X.astype(float, copy=False)

    @cached_property
    def correlation(self) -> Array:
        """Fᵀy."""
        return self.transpose_times(self.y)

    def columns(self, columns: Indices | slice) -> Array:
        """Some columns of F, dense."""
        if not self.is_sparse:
            return self.F[:, columns]
        return self._prepared(self.X[:, columns], slice(None), columns)

    def rows(self, rows: Indices | slice) -> Array:
        """Some rows of F, dense."""
        return self._prepared(self.X[rows], rows, slice(None))

    def rows_times(self, matrix: Array) -> Callable[[Indices | slice], Array]:
        """A function that gives some rows of F @ matrix. A sparse X stays sparse."""
        if not self.is_sparse:
            return lambda rows: self.rows(rows) @ matrix
        (X, shift), matrix = self.implicit, np.divide(matrix, self.scale[:, None], order="C")
        X, offsets = X.tocsr(), shift @ matrix
        return lambda rows: (X[rows] @ matrix - offsets) * self.roots[rows, None]

    def row_blocks(self) -> Iterator[tuple[slice, Array]]:
        """Successive rows of F, dense, without ever holding them all."""
        step = max(_BLOCK_ENTRIES // self.shape[1], min(4 * self.shape[1], 1024))
        for start in range(0, self.shape[0], step):
            rows = slice(start, start + step)
            yield rows, self.rows(rows)

    def times(self, x: Array) -> Array:
        """Fx, for x or for each of its rows."""
        if not self.is_sparse:
            return x @ self.F.T
        matrix, shift = self.implicit
        x = x / self.scale
        return ((matrix @ x.T).T - (x @ shift)[..., None]) * self.roots

    def transpose_times(self, r: Array) -> Array:
        """Fᵀr, for r or for each of its rows."""
        if not self.is_sparse:
            return r @ self.F
        matrix, shift = self.implicit
        r = r * self.roots
        return (r @ matrix - r.sum(axis=-1, keepdims=True) * shift) / self.scale

    def gram(self) -> Array:
        """FᵀF."""
        if not self.is_sparse:
            return sum((block.T @ block for _, block in self.row_blocks()), np.zeros(()))
        matrix, shift = self.implicit
        gram = (matrix.T @ (sparse.diags_array(self.weights) @ matrix)).toarray()
        gram -= np.outer(self.weights.sum() * shift, shift)
        gram /= self.scale
        gram /= self.scale[:, None]
        return gram

    def row_gram(self, variances: Array | float = 1.0) -> Array:
        """F diag(variances) Fᵀ."""
        if not self.is_sparse:
            root = self.F * np.sqrt(variances) if np.any(variances != 1) else self.F
            return root @ root.T
        matrix, shift = self.implicit
        metric = variances / self.scale**2
        gram = (matrix @ sparse.diags_array(metric) @ matrix.T).toarray()
        overlap = matrix @ (metric * shift) - shift @ (metric * shift) / 2
        gram -= overlap
        gram -= overlap[:, None]
        gram *= self.roots
        gram *= self.roots[:, None]
        return gram

    @cached_property
    def implicit(self) -> tuple[Matrix, Array]:
        """A sparse matrix and a shift of its columns whose difference is X − centre.

        Subtracting a mean far above the spread after a product would lose its digits. Such a
        column, as of Unix times, is mostly nonzero anyway, so it is centred in a copy.
        """
        far = np.abs(self.centre) > FAR_MEAN * self.spread
        if not far.any():
            return self.X, self.centre
        ones = sparse.csr_array(np.ones((self.shape[0], 1)))
        return self.X - ones @ sparse.csr_array([self.centre * far]), self.centre * ~far

    def _prepared(self, part: Matrix, rows: Indices | slice, columns: Indices | slice) -> Array:
        part = np.subtract(dense(part), self.centre[columns])
        if (self.scale != 1).any():
            part *= 1 / self.scale[columns]
        return self._weighted(part, rows)

    def _weighted(self, values: Array, rows: Indices | slice = slice(None)) -> Array:
        if self.is_weighted:
            np.multiply(values.T, self.roots[rows], out=values.T)
        return values

    def _mean(self, values: Matrix) -> Array:
        """Dense values are averaged about their first row, which is exact for a constant."""
        if not self.centred:
            return np.zeros(values.shape[1:])
        if sparse.issparse(values):
            return self.weights @ values / self.weights.sum()
        sums = sum(self.weights[rows] @ part for rows, part in self._about(values, values[0]))
        return values[0] + sums / self.weights.sum()

    @staticmethod
    def _about(values: Array, origin: Array) -> Iterator[tuple[slice, Array]]:
        step = _BLOCK_ENTRIES // np.size(origin) + 1
        for start in range(0, len(values), step):
            rows = slice(start, start + step)
            yield rows, np.subtract(values[rows], origin, dtype=float)
