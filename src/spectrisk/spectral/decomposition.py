"""The one decomposition from which every filter's whole path follows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from spectrisk.arrays import EPS, Array, Indices, finite, real
from spectrisk.linalg import decomposition as linalg
from spectrisk.linalg.dataset import Dataset, Matrix
from spectrisk.selection.folds import copies, independent_units
from spectrisk.spectral.projection import Projection
from spectrisk.transforms import Transform

# Two rows at distance d give FFᵀ an eigenvalue of at most d²/2. They are near copies if that is
# under this share of the eigenvalue a fifth of the way down the spectrum.
_NEAR = 0.25
# If more than this share of all pairs agree in y, as labels do, then mere neighbours often agree.
# Near copies must then be this much nearer.
_COMMON, _NEARER = 0.05, 1e-3
CROWDED = 3  # with more rows than this for each dimension, near rows are no more than neighbours


@dataclass(frozen=True)
class Decomposition:
    """A data set's decomposition, and which of its rows copy each other."""

    basis: linalg.Decomposition
    copies: Indices  # labels from 0 that only copies share: y exactly, and x at least nearly
    marks: Dataset  # features that tell the rows apart, whatever their order

    @classmethod
    def of(cls, data: Dataset) -> Self:
        basis = linalg.decompose(data)

        def distances(rows: Indices, others: Indices) -> Array:
            batches = np.array_split(np.c_[rows, others], len(rows) // 64 + 1)
            gaps = (data.X[pairs[:, 0]] * 1.0 - data.X[pairs[:, 1]] for pairs in batches)
            return np.concatenate([(gap * gap) @ data.scale**-2.0 for gap in gaps])

        return cls(basis, _copies(basis, data, data.shape[1], distances), data)

    @classmethod
    def of_kernel(cls, data: Dataset) -> Self:
        basis, K = linalg.decompose_kernel(data), data.X
        y = data.target.reshape(len(K), -1).sum(axis=1)
        sums = K @ (data.weights * np.array([np.ones(len(y)), y / (np.abs(y).max() or 1)])).T
        marks = Dataset(np.c_[sums, K.diagonal()] / (np.abs(sums).max() or 1), y, centred=True)

        def distances(i: Indices, j: Indices) -> Array:
            return K[i, i] + K[j, j] - 2 * K[i, j]

        return cls(basis, _copies(basis, marks, len(basis.eigenvalues), distances), marks)

    @property
    def projection(self) -> Projection:
        """What the rules need of the data, for one target."""
        basis, data = self.basis, self.basis.data
        rows, weight = data.shape[0], float(data.weights.sum())
        repeats = min(rows - 1 - int(self.copies.max()), max(rows - data.centred - 1, 0))
        t = basis.eigenvalues / weight
        return Projection(
            t, basis.scores, float(basis.residual), rows, weight, data.centred, repeats
        )

    def by_target(self) -> list[Self]:
        return [type(self)(basis, self.copies, self.marks) for basis in self.basis.by_target()]

    def units(self, groups: Indices | None = None) -> Indices:
        """The groups, or else the rows with their copies, in an order that is not the rows'."""
        return independent_units(self.marks, self.copies if groups is None else groups)


def decompose(X: Matrix, y: ArrayLike, fit_intercept: bool = False) -> Decomposition:
    """Decompose a linear model through XᵀX or XXᵀ, whichever is smaller.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, p)
    y : array of shape (n,)
    fit_intercept : bool
        Whether the model has an unpenalized constant.

    Returns
    -------
    Decomposition
        For `Path` and the rules. Its `projection` has the `eigenvalues` of XᵀX/n.

    Examples
    --------
    >>> sr.spectral.decompose([[2, 0], [0, 1]], [1, 1]).projection.eigenvalues
    array([2. , 0.5])
    """
    if isinstance(X, Transform):
        data = _dataset("X", X, y, False)
        return Decomposition(X.decompose(data.y), np.arange(len(data.y)), data)
    X = sparse.csr_array(X, dtype=float) if sparse.issparse(X) else np.asarray(X)
    X = X if X.dtype.kind in "biuf" else real("X", X)
    return Decomposition.of(_dataset("X", X, y, fit_intercept))


def decompose_kernel(K: ArrayLike, y: ArrayLike, fit_intercept: bool = False) -> Decomposition:
    """Decompose a kernel matrix. The coefficients a then stand for f = Σ aᵢ k(xᵢ, ·).

    Parameters
    ----------
    K : array of shape (n, n)
        Symmetric. Of an indefinite one only the positive part is used, with a warning.
    y : array of shape (n,)
    fit_intercept : bool
        Whether the model has an unpenalized constant.

    Returns
    -------
    Decomposition
        For `Path` and the rules. Its `projection` has the `eigenvalues` of K/n.

    Examples
    --------
    >>> sr.spectral.decompose_kernel([[4, 0], [0, 1]], [1, 1]).projection.eigenvalues
    array([2. , 0.5])
    """
    name = "the kernel matrix"
    return Decomposition.of_kernel(_dataset(name, finite(name, K, ndim=2), y, fit_intercept))


def _dataset(name: str, X: Matrix, y: ArrayLike, centred: bool) -> Dataset:
    y = finite("y", y, ndim=1)
    if X.ndim != 2 or X.shape[0] != len(y) or not X.shape[1]:
        raise ValueError(f"{name} must be a matrix of {len(y)} rows, like y, got {X.shape}")
    return Dataset(X, y, centred=centred)


def _copies(
    basis: linalg.Decomposition,
    marks: Dataset,
    dimensions: int,
    squared_distances: Callable[[Indices, Indices], Array],
) -> Indices:
    """Copied rows, whose agreement in y would pass for an absence of noise."""
    values, data = basis.eigenvalues, basis.data
    rows = data.shape[0]

    # Where every row adds a dimension of some size, no two are near.
    is_spread = len(values) == rows - data.centred > 0 and values[-1] > _NEAR * values[rows // 5]
    if is_spread or not len(values):
        return np.arange(rows)

    def within(share: float) -> Indices:
        limit = share * values[min(rows // 5, len(values) - 1)] / data.weights.mean()
        if rows - data.centred > CROWDED * dimensions:  # they must be equal but for rounding
            limit = min(limit, 64 * EPS * values.sum() / data.weights.sum())
        return copies(marks, lambda first, second: squared_distances(first, second) <= 2 * limit)

    labels = within(_NEAR)
    if (count := labels.max() + 1) == rows:
        return labels
    targets = data.target[np.unique(labels, return_index=True)[1]]
    ties = np.unique(targets, axis=0, return_counts=True)[1]
    return within(_NEAR * _NEARER) if ties @ (ties - 1) > _COMMON * count**2 else labels
