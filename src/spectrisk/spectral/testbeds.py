"""Problems whose truth is known, so that both errors of an estimate are exact."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectrisk.arrays import Array, bounded, finite


class Errors(NamedTuple):
    """Squared errors, one for each estimate."""

    prediction: Array  # ‖Σ^½ (f̂ − f)‖²
    reconstruction: Array  # ‖f̂ − f‖²


class Problem(NamedTuple):
    """A sample of y = ⟨f, X⟩ + noise, in the basis in which Σ is diag(`eigenvalues`)."""

    X: Array
    y: Array
    truth: Array
    eigenvalues: Array

    def errors(self, coefs: ArrayLike) -> Errors:
        squares = (finite("coefs", coefs) - self.truth) ** 2
        return Errors(squares @ self.eigenvalues, squares.sum(axis=-1))


@dataclass(frozen=True, kw_only=True)
class Bed(ABC):
    """A law of X with ‖X‖ ≤ 1 in `n_features` dimensions, and f = Σʳh with hᵢ ∝ ±i^(−½), ‖h‖ = 1.

    Such an f has smoothness r and no more, so the rates of the theory are attained.
    """

    r: float
    n_features: int

    def __post_init__(self) -> None:
        bounded("r", self.r)
        bounded("n_features", self.n_features, 1)

    @property
    @abstractmethod
    def eigenvalues(self) -> Array:
        """The eigenvalues μᵢ of Σ, which fall as i^(−1/s)."""

    @abstractmethod
    def whitened(self, n_samples: int, rng: np.random.Generator) -> Array:
        """Samples of Σ^(−½) X."""

    @property
    def _index(self) -> Array:
        return np.arange(1.0, self.n_features + 1)

    def sample(self, n_samples: int, noise_std: float, rng: np.random.Generator) -> Problem:
        """Draw the signs of h, the design and Gaussian noise."""
        source = rng.choice([-1.0, 1.0], self.n_features) / np.sqrt(self._index)
        truth = self.eigenvalues**self.r * source / np.linalg.norm(source)
        X = self.whitened(n_samples, rng) * np.sqrt(self.eigenvalues)
        y = X @ truth + bounded("noise_std", noise_std) * rng.standard_normal(n_samples)
        return Problem(X, y, truth, self.eigenvalues)


@dataclass(frozen=True, kw_only=True)
class RandomSigns(Bed):
    """X = Σ ±√μᵢ eᵢ with independent signs and μᵢ ∝ i^(−1/s).

    Parameters
    ----------
    r, s : float
        The smoothness of f, and the decay of the eigenvalues.
    n_features : int

    Examples
    --------
    >>> bed = sr.spectral.testbeds.RandomSigns(r=0.5, s=0.5, n_features=4)
    >>> bed.sample(10, 0.1, np.random.default_rng(0)).X.shape
    (10, 4)
    """

    s: float

    @cached_property
    def eigenvalues(self) -> Array:
        decay = self._index ** (-1 / bounded("s", self.s, strict=True))
        return decay / decay.sum()

    def whitened(self, n_samples: int, rng: np.random.Generator) -> Array:
        return 2.0 * rng.integers(2, size=(n_samples, self.n_features), dtype=bool) - 1


@dataclass(frozen=True, kw_only=True)
class PeriodicSobolev(Bed):
    """The Fourier features of the periodic Sobolev kernel of order 1/(2s), at uniform points.

    Parameters
    ----------
    r, s : float
        The smoothness of f, and the decay of the eigenvalues.
    n_features : int

    Examples
    --------
    >>> bed = sr.spectral.testbeds.PeriodicSobolev(r=0.5, s=0.5, n_features=4)
    >>> bed.sample(10, 0.1, np.random.default_rng(0)).X.shape
    (10, 4)
    """

    s: float

    @cached_property
    def eigenvalues(self) -> Array:
        decay = np.ceil(self._index / 2) ** (-1 / bounded("s", self.s, strict=True))
        return decay / (2 * decay[::2].sum())

    def whitened(self, n_samples: int, rng: np.random.Generator) -> Array:
        angles = np.outer(2 * np.pi * rng.random(n_samples), np.ceil(self._index / 2))
        return np.sqrt(2) * np.sin(angles + np.pi / 2 * (self._index % 2))


@dataclass(frozen=True, kw_only=True)
class Differentiation(Bed):
    """y = ∫₀ˣ f + noise at uniform x in [0, 1], in the basis √2 cos((i − ½)πu). Here s = ½.

    Parameters
    ----------
    r : float
        The smoothness of f.
    n_features : int

    Examples
    --------
    >>> bed = sr.spectral.testbeds.Differentiation(r=0.5, n_features=4)
    >>> bed.sample(10, 0.1, np.random.default_rng(0)).X.shape
    (10, 4)
    """

    @cached_property
    def eigenvalues(self) -> Array:
        return (np.pi * (self._index - 0.5)) ** -2

    def whitened(self, n_samples: int, rng: np.random.Generator) -> Array:
        return np.sqrt(2) * np.sin(np.outer(rng.random(n_samples), self.eigenvalues**-0.5))
