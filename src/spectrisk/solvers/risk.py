"""The loss term of an objective, as a function of the coefficients."""

from functools import cached_property

import numpy as np

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Dataset
from spectrisk.losses import Loss
from spectrisk.solvers.design import column_norms, fitted


class Risk:
    """Σ wₘ g(yₘ, zₘ) with z = Ax, where A = (X − centre)/scale.

    If the data are centred, A has a last column of ones, and x ends in the intercept.
    Methods take one vector, or a row for each problem.
    """

    def __init__(self, data: Dataset, loss: Loss) -> None:
        self.data, self.loss, self.y, self.weights = data, loss, data.target, data.weights
        self.width = data.shape[1] + data.centred

    def fit(self, x: Array) -> Array:
        """Ax."""
        data = self.data
        z = fitted(data, x[..., : data.shape[1]])
        z = z / data.roots if data.is_weighted else z
        return z + x[..., -1:] if data.centred else z

    def negative_gradient(self, slope: Array) -> Array:
        """Minus the gradient in x, from the loss's slopes."""
        data = self.data
        correlation = -data.transpose_times(slope * data.roots if data.is_weighted else slope)
        return (
            np.append(correlation, -(slope @ self.weights)[..., None], -1)
            if data.centred
            else correlation
        )

    def reweighted(self, curvature: Array) -> Dataset:
        """The design whose Gram matrix is Aᵀ diag(weights · curvature) A, without an intercept."""
        data, rows = self.data, np.flatnonzero(curvature)
        if data.is_sparse:
            weights = (self.weights * curvature)[rows]
            return Dataset(data.X[rows], self.y[rows], weights).scaled(data.scale)
        F = data.F if len(rows) == len(curvature) else data.F[rows]
        return Dataset(F * np.sqrt(curvature[rows, None]), self.y[rows])

    def radius(self, x: Array) -> Array:
        """‖x‖ + ‖y‖, with each coordinate weighted by its column's length."""
        return np.sqrt(x**2 @ self.norms**2) + self.scale * np.sqrt(self.weights.sum())

    def size(self, z: Array) -> Array:
        """Σ wₘ |g(yₘ, zₘ)|, which is the total loss unless g can be negative."""
        return np.abs(self.loss.value(self.y, z)) @ self.weights

    def fenchel_gap(self, z: Array, slope: Array) -> Array:
        return self.loss.fenchel_gap(self.y, z, slope) @ self.weights

    @cached_property
    def at_zero(self) -> float:
        return float(self.size(np.zeros_like(self.y)))

    @cached_property
    def norms(self) -> Array:
        """The weighted length of each column of A, or 1 for a column of zeros."""
        return np.append(column_norms(self.data), [np.sqrt(self.weights.sum())] * self.data.centred)

    @cached_property
    def scale(self) -> float:
        """A typical size of z: that of y, or less where the loss has a link such as the log."""
        size = self._typical(self.y)
        if self.loss.binary:
            return size
        reached = self.loss.prox(self.y, np.zeros_like(self.y), size / self._slope_scale)
        return min(size, 2 * self._typical(reached))

    @cached_property
    def curvature_scale(self) -> float:
        """A typical curvature of the loss."""
        return self._slope_scale / self.scale

    @property
    def _slope_scale(self) -> float:
        return self._typical(self.loss.derivative(self.y, np.zeros_like(self.y)))

    def _typical(self, values: Array) -> float:
        return float(np.abs(values) @ self.weights / self.weights.sum()) or 1.0
