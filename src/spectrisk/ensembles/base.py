"""What every law of designs offers, and the convention in which rows keep their size."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from spectrisk.arrays import Array, Values, bounded
from spectrisk.eigenvalues import Spectrum
from spectrisk.parameters import is_stale


@dataclass(eq=False)
class Ensemble(ABC):
    """A law of designs with `alpha` rows per column.

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.

    Examples
    --------
    >>> design = sr.ensembles.Gaussian(alpha=0.33)
    >>> design.sample(10, np.random.default_rng(0)).shape
    (3, 10)
    >>> design.realized(10)
    Gaussian(alpha=0.3)
    """

    kind: ClassVar[str]
    has_teacher: ClassVar[bool] = False  # whether the responses arise from other columns than F's
    alpha: Values

    def __post_init__(self) -> None:
        self.alpha = bounded("alpha", self.alpha, strict=True)

    @abstractmethod
    def spectrum(self) -> Spectrum:
        """The limiting law of the eigenvalues of FᵀF."""

    @abstractmethod
    def sample(self, n_features: int, rng: Generator) -> Array:
        """One M × N matrix, with M = round(alpha · N)."""

    def sample_reduced(self, n_features: int, rng: Generator) -> Array:
        """A matrix whose FᵀF has the same law. It may have fewer rows and be cheaper to draw."""
        return self.sample(n_features, rng)

    def sample_with_teacher(
        self, n_features: int, rows: int, rng: Generator
    ) -> tuple[Array, Array]:
        """With `has_teacher`: so many rows of F, and of the matrix that multiplies the signal."""
        raise TypeError(f"{type(self).__name__} has no teacher")

    def n_inputs(self, n_features: int) -> int:
        """The length of the signal."""
        return n_features

    @property
    def has_known_law(self) -> bool:
        """Whether `spectrum` describes the draws: not if a subclass redefines those alone."""
        return not is_stale(type(self), "spectrum", ["sample", "draw_singular_values", "listed"])

    @property
    def can_be_reduced(self) -> bool:
        """Whether `sample_reduced` follows `sample`."""
        is_general = type(self).sample_reduced is Ensemble.sample_reduced
        follows = is_general or not is_stale(type(self), "sample_reduced", ["sample"])
        return follows and not self.has_teacher

    def n_samples(self, n_features: int) -> int:
        """M."""
        if np.ndim(self.alpha):
            raise ValueError("a matrix needs one alpha, not an array of them")
        if self.n_columns not in (None, n_features):
            raise ValueError(f"the matrix has {self.n_columns} columns, not {n_features}")
        rows = round(float(self.alpha) * n_features)
        if rows < 1:
            raise ValueError(f"alpha = {self.alpha:g} leaves no rows at n_features = {n_features}")
        return rows

    def n_reduced(self, n_features: int) -> int:
        """The number of rows that `sample_reduced` draws."""
        return self.n_samples(n_features)

    def n_entries(self, n_features: int) -> int:
        """How many numbers a draw holds in memory."""
        return self.n_samples(n_features) * n_features

    def realized(self, n_features: int) -> "Ensemble":
        """This ensemble at the ratio M/N that its matrices really have."""
        return replace(self, alpha=self.n_samples(n_features) / n_features)

    @property
    def n_columns(self) -> int | None:
        """N, if the ensemble itself fixes it."""
        return None

    @property
    def mean_eigenvalue(self) -> Values:
        """⟨λ⟩, which is a column's mean squared length. A row's is ⟨λ⟩/α."""
        return self.spectrum().mean

    def with_unit_rows(self) -> "Ensemble":
        """This ensemble, scaled so that a row's mean squared length is 1 at every `alpha`.

        A larger `alpha` then means more observations of the same kind.

        Examples
        --------
        >>> sr.ensembles.Gaussian([1, 100]).with_unit_rows().mean_eigenvalue.round(6)
        array([  1., 100.])
        """
        return UnitRows(self)

    def row_coordinates(self, x: Array) -> Array:
        """x, along the last axis, in coordinates where u·v is 𝔼(f·u)(f·v) for a fresh row f."""
        realized = self.realized(x.shape[-1])
        return x * np.sqrt(realized.mean_eigenvalue / realized.alpha / x.shape[-1])

    def _spectrum(
        self, values: Array, weights: Array, lowest: Values, full: Values = 1
    ) -> Spectrum:
        """The spectrum when a fraction `full` of the min(M, N) singular values is not zero."""
        return Spectrum.of(values, weights, full * np.minimum(self.alpha, 1), self.alpha, lowest)


class UnitRows(Ensemble):
    """Another ensemble times √(α/⟨λ⟩). `Ensemble.with_unit_rows` makes it."""

    def __init__(self, design: Ensemble) -> None:
        super().__init__(design.alpha)
        self.design = design
        self._factors: dict[int, float] = {}  # by N, since a spectrum can cost more than a draw

    def spectrum(self) -> Spectrum:
        spectrum = self.design.spectrum()
        return replace(
            spectrum, values=spectrum.values * np.expand_dims(self.alpha / spectrum.mean, -1)
        )

    def sample(self, n_features: int, rng: Generator) -> Array:
        return self._factor(n_features) * self.design.sample(n_features, rng)

    def sample_reduced(self, n_features: int, rng: Generator) -> Array:
        return self._factor(n_features) * self.design.sample_reduced(n_features, rng)

    def n_reduced(self, n_features: int) -> int:
        return self.design.n_reduced(n_features)

    @property
    def has_known_law(self) -> bool:
        return self.design.has_known_law

    @property
    def can_be_reduced(self) -> bool:
        return self.design.can_be_reduced

    def n_entries(self, n_features: int) -> int:
        return self.design.n_entries(n_features)

    def realized(self, n_features: int) -> Ensemble:
        return self.design.realized(n_features).with_unit_rows()

    def _factor(self, n_features: int) -> float:
        if n_features not in self._factors:
            realized = self.design.realized(n_features)
            self._factors[n_features] = float(realized.alpha / realized.mean_eigenvalue) ** 0.5
        return self._factors[n_features]

    def __repr__(self) -> str:
        return f"{self.design!r}.with_unit_rows()"
