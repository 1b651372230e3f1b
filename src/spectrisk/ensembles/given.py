"""A design that is one given matrix."""

from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from spectrisk.arrays import Array, finite
from spectrisk.eigenvalues import Spectrum
from spectrisk.ensembles.base import Ensemble
from spectrisk.ensembles.catalogue import Empirical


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
