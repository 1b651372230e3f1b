"""Kernels as the estimator evaluates them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.metrics.pairwise import pairwise_kernels

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Dataset, Matrix, dense
from spectrisk.memory import require_memory
from spectrisk.spectral import Operator

_FAR = 1e3  # past this γx², a distance found as x² − 2xx′ + x′² loses digits that count
_UNLIKE = 10  # spreads that differ by this factor may be in different units
# The most that a rescaled column may span. Its spread alone would blow up a rare value, and a new
# row's more than any that was held out. A polynomial then raises it to a power.
_SPAN, _POLYNOMIAL_SPAN = 4, 2


class Kernel(NamedTuple):
    """k(x, x′) of the rows (x − offset) / scale."""

    kind: str | Callable[..., float] | Operator
    parameters: dict[str, Any]
    offset: Array | float = 0.0
    scale: Array | float = 1.0

    def __call__(self, X: Matrix, other: Matrix) -> Array:
        is_square, X = other is X, self._prepared(X)
        other = X if is_square else self._prepared(other)
        if isinstance(self.kind, Operator):
            return self.kind.kernel(X, other)
        if self.kind == "rbf":
            return _gaussian(X, other, self.parameters.get("gamma", 1 / X.shape[1]))
        with config_context(assume_finite=True, skip_parameter_validation=True):
            is_named = isinstance(self.kind, str)
            return pairwise_kernels(X, other, self.kind, filter_params=is_named, **self.parameters)

    def standardized(self, data: Dataset, least_scale: Array | float = 0.0) -> Self:
        """The kernel of columns over their spreads. They are centred too, where that is allowed."""
        columns = _about_mean(data)
        is_fixed = data.is_sparse or self.kind in ("chi2", "additive_chi2")
        scale = np.where(columns.spread > 0, np.maximum(columns.spread, least_scale), 1.0)
        return self._replace(offset=0.0 if is_fixed else columns.centre, scale=scale)

    def rivals(self, data: Dataset) -> list[Self]:
        """Rescaled kernels to try if the default width, made for spreads near 1, is in doubt."""
        if not isinstance(self.kind, str) or "gamma" in self.parameters:
            return []
        spread = _about_mean(data).spread
        largest, smallest = spread.max(), spread[spread > 0].min(initial=1)
        if largest <= _UNLIKE * smallest:
            return []
        ranges = dense(data.X.max(axis=0)).ravel() * 1.0 - dense(data.X.min(axis=0)).ravel()
        least = ranges / (_POLYNOMIAL_SPAN if self.kind.startswith("poly") else _SPAN)
        # A column of Unix times may be all that is amiss: the second leaves small columns alone.
        floors = [0, 1] if largest > _UNLIKE and smallest < 1 else [0]
        return [self.standardized(data, np.maximum(least, floor)) for floor in floors]

    def _prepared(self, X: Matrix) -> Matrix:
        if sparse.issparse(X):
            takes_sparse = isinstance(self.kind, str) and "chi2" not in self.kind
            if takes_sparse and not np.any(self.offset):
                scales = np.broadcast_to(self.scale, X.shape[1])
                return sparse.csr_matrix(X @ sparse.diags_array(1 / scales))
            require_memory(16 * np.prod(X.shape), "A dense X for this kernel", "Use another kernel")
            X = X.toarray()
        return np.subtract(X, self.offset, dtype=float) / self.scale


def _about_mean(data: Dataset) -> Dataset:
    return data if data.centred else Dataset(data.X, data.target, data.weights, centred=True)


def _gaussian(X: Matrix, other: Matrix, gamma: float) -> Array:
    """exp(−γ‖x − x′‖²). Columns of large values, as of Unix times, are subtracted pair by pair."""
    is_far = gamma * dense(abs(other).max(axis=0)).ravel() ** 2 > _FAR
    near = X[:, ~is_far]
    other_near = near if other is X else other[:, ~is_far]
    exponent = dense(near @ other_near.T)
    exponent *= 2
    exponent -= _squares(near)[:, None]
    exponent -= _squares(other_near)
    if is_far.any():
        exponent -= cdist(dense(X[:, is_far]), dense(other[:, is_far]), "sqeuclidean")
    exponent *= gamma
    return np.exp(exponent, out=exponent)


def _squares(X: Matrix) -> Array:
    return np.ravel(X.power(2).sum(axis=1)) if sparse.issparse(X) else np.vecdot(X, X)
