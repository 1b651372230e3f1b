"""Designs with a given matrix or covariance, which are not rotationally invariant."""

from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from spectrisk.arrays import EPS, Array, Values, bounded, finite
from spectrisk.eigenvalues import Spectrum
from spectrisk.ensembles.base import Ensemble
from spectrisk.ensembles.catalogue import Empirical, Gaussian
from spectrisk.linalg.graded import has_mixed_units, leading_svd

# In a correlation: what single precision, or a file of six digits, can explain.
_TYPING_ERROR = 1e-5


class Fixed(Ensemble):
    """One given matrix: every draw is the matrix itself.

    Parameters
    ----------
    matrix : array of shape (M, N)

    Examples
    --------
    >>> sr.ensembles.Fixed(np.ones((6, 3))).alpha
    2.0
    """

    kind = "matrix"

    def __init__(self, matrix: ArrayLike) -> None:
        self.matrix = finite("matrix", matrix, ndim=2)
        super().__init__(len(self.matrix) / self.matrix.shape[1])

    @cached_property
    def empirical(self) -> Empirical:
        return Empirical.from_matrix(self.matrix)

    def spectrum(self) -> Spectrum:
        return self.empirical.spectrum()

    @property
    def n_columns(self) -> int:
        return self.matrix.shape[1]

    @property
    def mean_eigenvalue(self) -> float:
        return float(np.vdot(self.matrix, self.matrix)) / self.n_columns

    def with_unit_rows(self) -> "Fixed":
        if not self.matrix.any():
            raise ValueError("matrix is all zero, so its rows cannot have length 1")
        return Fixed(self.matrix * np.sqrt(self.alpha / self.mean_eigenvalue))

    def sample(self, n_features: int, rng: Generator) -> Array:
        return self.matrix[: self.n_samples(n_features)].copy()

    def realized(self, n_features: int) -> "Ensemble":
        self.n_samples(n_features)
        return self


class Correlated(Ensemble):
    """Independent rows N(0, Σ/M). The formula covers ridge, and `simulate` everything else.

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.
    covariance : array of shape (N, N) or (N,)
        Σ, or its eigenvalues, which stand for the diagonal matrix.

    Examples
    --------
    >>> design = sr.ensembles.Correlated(2, [[1, 0.5], [0.5, 1]])
    >>> design.eigenvalues, design.sample(2, np.random.default_rng(0)).shape
    (array([0.5, 1.5]), (4, 2))
    """

    kind = "correlated"

    def __init__(self, alpha: Values, covariance: ArrayLike) -> None:
        super().__init__(alpha)
        covariance = finite("covariance", covariance)
        self._unit_rows, self._vectors = False, None
        if covariance.ndim == 1:
            self.eigenvalues = np.asarray(bounded("covariance", covariance))
        else:
            self.eigenvalues, self._vectors = _diagonalized(covariance)
        if not self.eigenvalues.any():
            raise ValueError("covariance is all zero")

    @property
    def gain(self) -> Values:
        """The factor on Σ: 1, but for `with_unit_rows`."""
        return self.alpha / self.eigenvalues.mean() if self._unit_rows else 1.0

    @property
    def n_columns(self) -> int:
        return len(self.eigenvalues)

    @property
    def mean_eigenvalue(self) -> Values:
        return self.gain * self.eigenvalues.mean()

    def components(self, x: Array) -> Array:
        """x, along the last axis, in the basis of Σ's eigenvectors."""
        return x if self._vectors is None else x @ self._vectors

    def spectrum(self) -> Spectrum:
        raise ValueError(
            "a Correlated design is not rotationally invariant, so no spectrum describes it: "
            "`predict` covers ridge on it, and `simulate` everything else"
        )

    def sample(self, n_features: int, rng: Generator) -> Array:
        return self._coloured(self._white(n_features).sample(n_features, rng))

    def sample_reduced(self, n_features: int, rng: Generator) -> Array:
        return self._coloured(self._white(n_features).sample_reduced(n_features, rng))

    def n_reduced(self, n_features: int) -> int:
        return self._white(n_features).n_reduced(n_features)

    def realized(self, n_features: int) -> Self:
        other = copy(self)
        other.alpha = self.n_samples(n_features) / n_features
        return other

    def with_unit_rows(self) -> Self:
        other = copy(self)
        other._unit_rows = True
        return other

    def row_coordinates(self, x: Array) -> Array:
        return self.components(x) * self._deviations() / np.sqrt(self.n_samples(x.shape[-1]))

    def _white(self, n_features: int) -> Gaussian:
        return Gaussian(self.n_samples(n_features) / n_features)

    def _deviations(self) -> Array:
        return np.sqrt(self.realized(self.n_columns).gain * self.eigenvalues)

    def _coloured(self, white: Array) -> Array:
        F = white * self._deviations()
        return F if self._vectors is None else F @ self._vectors.T

    def __repr__(self) -> str:
        shown = f"Correlated(alpha={self.alpha}, {self.n_columns} columns)"
        return shown + ".with_unit_rows()" * self._unit_rows


def _diagonalized(covariance: Array) -> tuple[Array, Array]:
    """The eigenvalues, with rounding set to 0, and the eigenvectors."""
    if covariance.ndim != 2 or len(covariance) != covariance.shape[1]:
        shape = covariance.shape
        raise ValueError(f"covariance must be a square matrix or a list, got shape {shape}")
    # A column in large units would drown the others, so rounding is then judged without units.
    variances = np.abs(covariance.diagonal())
    is_mixed = has_mixed_units(variances)
    units = np.sqrt(np.where(is_mixed & (variances > 0), variances, variances.max() or 1))
    correlation = covariance / units / units[:, None]
    if np.abs(correlation - correlation.T).max() > _TYPING_ERROR:
        raise ValueError("covariance must be symmetric")
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < -_TYPING_ERROR * values[-1]:
        raise ValueError("covariance has a negative eigenvalue")
    is_real = values > max(EPS * len(values) * values[-1], -2 * values[0])
    if not is_mixed:
        return np.where(is_real, values * variances.max(), 0.0), vectors
    root = (vectors[:, is_real] * np.sqrt(values[is_real])).T * units
    _, singular, right = leading_svd(root, len(root))
    unseen = np.linalg.qr(right, "complete").Q[:, len(singular) :]
    return np.append(np.zeros(unseen.shape[1]), singular[::-1] ** 2), np.c_[unseen, right[:, ::-1]]
