"""The one decomposition from which every filter's whole path follows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from spectrisk.arrays import finite, real
from spectrisk.linalg import decomposition as linalg
from spectrisk.linalg.dataset import Dataset, Matrix
from spectrisk.spectral.projection import Projection
from spectrisk.structure.rows import Structure
from spectrisk.transforms import Transform, is_transform


@dataclass(frozen=True)
class Decomposition:
    """A data set's decomposition, with the structure of its rows."""

    basis: linalg.Decomposition
    structure: Structure

    @classmethod
    def of(cls, data: Dataset, structure: Structure | None = None) -> Self:
        return cls(linalg.decompose(data), structure or Structure.of(data))

    @classmethod
    def of_kernel(cls, data: Dataset, structure: Structure | None = None) -> Self:
        return cls(linalg.decompose_kernel(data), structure or Structure.of(data))

    @property
    def projection(self) -> Projection:
        """One target in the eigenbasis. Rows that are copies count as one, at their mean target."""
        basis, data = self.basis, self.basis.data
        rows, weight = data.shape[0], float(data.weights.sum())
        repeats = min(rows - 1 - int(self.structure.copies.max()), max(rows - data.centred - 1, 0))
        residual = max(float(basis.residual) - self.structure.scatter(data), 0.0)
        t = basis.eigenvalues / weight
        return Projection(t, basis.scores, residual, rows, weight, data.centred, repeats)

    def require_rows(self) -> None:
        if isinstance(self.basis.data.X, Transform):
            raise ValueError(
                "a transform's rows cannot be held out: use lepskii, gcv or discrepancy, with "
                "residual_noise"
            )

    def by_target(self) -> list[Self]:
        return [type(self)(basis, self.structure) for basis in self.basis.by_target()]


def decompose(X: Matrix, y: ArrayLike, fit_intercept: bool = False) -> Decomposition:
    """Decompose a linear model through XᵀX or XXᵀ, whichever is smaller.

    Parameters
    ----------
    X : array, sparse matrix or Transform of shape (n, p)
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
    if is_transform(X):
        if fit_intercept:
            raise ValueError("a transform takes no intercept")
        rows = np.arange(X.shape[0])
        basis = X.decompose(_dataset("X", X, y, False))
        return Decomposition(basis, Structure(rows, rows, None, None, ()))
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
