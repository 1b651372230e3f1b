"""A design matrix with its spectral decomposition, computed once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import brentq

from spectrisk.arrays import Array, Values
from spectrisk.eigenvalues import Spectrum
from spectrisk.ensembles import Empirical
from spectrisk.theory.linear import LinearStep

# Below this share of the largest eigenvalue, a Gram matrix holds only rounding.
NEGLIGIBLE = 1e-12
# From so many rows on, a wide design is decomposed in single precision, in half the time, if its
# smallest eigenvalue keeps three digits. The vectors only ever act on residuals, so their rounding
# puts no floor under the noise.
_LARGE, _NEGLIGIBLE_IN_SINGLE = 600, 5e-4


class Design:
    """F, with the nonzero eigenvalues of FᵀF in ascending order and their eigenvectors.

    `centred` says that the columns' means were removed, which spends one row. `names` are the
    columns' names, for messages.
    """

    def __init__(self, F: Array, centred: bool = False, names: Sequence[str] | None = None) -> None:
        self.F, self.centred, self._names = F, centred, names
        self.M, self.N = len(F) - centred, F.shape[1]

    def name(self, column: int) -> str:
        return f"column {column if self._names is None else repr(self._names[column])}"

    @cached_property
    def _decomposition(self) -> tuple[Array, Array]:
        F = self.F
        if _LARGE <= len(F) <= self.N / 1.1:  # square designs are never well conditioned
            values, basis = _decompose(F.astype(np.float32), self.M, _NEGLIGIBLE_IN_SINGLE)
            if len(values) == self.M:
                return values, basis
        return _decompose(F, self.M, NEGLIGIBLE)

    @property
    def eigenvalues(self) -> Array:
        return self._decomposition[0]

    @property
    def basis(self) -> Array:
        """The right singular vectors, N × rank."""
        return self._decomposition[1]

    @property
    def rank(self) -> int:
        return len(self.eigenvalues)

    @cached_property
    def directions(self) -> tuple[Array, Array]:
        """The eigenvalues of FFᵀ and their multiplicities. The first entry stands for μ = 0."""
        return np.append(0, self.eigenvalues), np.append(self.M - self.rank, np.ones(self.rank))

    @cached_property
    def row_lengths(self) -> Array:
        """Squared."""
        return np.vecdot(self.F, self.F)

    def coordinates(self, y: Array) -> Array:
        """Of an M-vector, along the left singular vectors."""
        return (self.F.T @ y).astype(self.basis.dtype) @ self.basis / np.sqrt(self.eigenvalues)

    def right(self, coordinates: Array) -> Array:
        """The N-vector with these coordinates along the right singular vectors."""
        return (self.basis @ coordinates.astype(self.basis.dtype)).astype(float)

    def left(self, coordinates: Array) -> Array:
        """The M-vector with these coordinates along the left singular vectors."""
        return self.F @ self.right(coordinates / np.sqrt(self.eigenvalues))

    @cached_property
    def spectrum(self) -> Spectrum:
        singular = np.pad(np.sqrt(self.eigenvalues), (0, min(self.M, self.N) - self.rank))
        return Empirical(self.M / self.N, singular).spectrum()

    def linear_step(self, active: float, l2: float = 0.0) -> LinearStep:
        """The linear step of an elastic net that has `active` nonzero coefficients."""
        # With nothing active, or with as many as the rank allows, the root is at an end.
        active = np.clip(active, 0.5, (self.N if l2 else self.rank) - 0.5)

        def surplus(log_A2: float) -> float:
            step = LinearStep(self.spectrum, np.exp(log_A2))
            return step.a1 + l2 * step.V - active / self.N

        lowest = l2 or self.eigenvalues[0] / (4 * self.N)
        highest = 4 * (self.eigenvalues.sum() + self.N * l2)
        return LinearStep(self.spectrum, np.exp(brentq(surplus, *np.log([lowest, highest]))))


def _decompose(F: Values, most: int, negligible: float) -> tuple[Array, Array]:
    """Through the smaller Gram matrix, which is several times faster than an SVD."""
    wide = len(F) < F.shape[1]
    gram = F @ F.T if wide else F.T @ F
    values, vectors = eigh(gram.T, driver="evd", overwrite_a=True, check_finite=False)
    first = max(np.searchsorted(values, negligible * values[-1]), len(values) - most)
    values, vectors = values[first:], vectors[:, first:]
    return values.astype(float), F.T @ (vectors / np.sqrt(values)) if wide else vectors
