"""A design matrix with its spectral decomposition, computed once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import brentq

from spectrisk.arrays import Array
from spectrisk.ensembles import Empirical
from spectrisk.spectrum import Spectrum
from spectrisk.theory.linear import LinearStep

# Below this share of the largest eigenvalue, a Gram matrix holds only rounding.
_NEGLIGIBLE = 1e-12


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
        F, wide = self.F, len(self.F) < self.N
        values, vectors = eigh(F @ F.T if wide else F.T @ F, driver="evd", check_finite=False)
        first = max(np.searchsorted(values, _NEGLIGIBLE * values[-1]), len(values) - self.M)
        values, vectors = values[first:], vectors[:, first:]
        return values, F.T @ (vectors / np.sqrt(values)) if wide else vectors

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

    def split(self, y: Array) -> tuple[Array, Array]:
        """y's coordinates along the left singular vectors, and the part that F cannot reach."""
        coordinates = self.basis.T @ (self.F.T @ y) / np.sqrt(self.eigenvalues)
        return coordinates, (y - self.join(coordinates)) * (self.rank < self.M)

    def join(self, coordinates: Array) -> Array:
        """The M-vector with these coordinates along the left singular vectors."""
        return self.F @ (self.basis @ (coordinates / np.sqrt(self.eigenvalues)))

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
