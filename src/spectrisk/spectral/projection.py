"""A regression problem in the eigenbasis of its covariance, and the effective dimension."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectrisk.arrays import Array, bounded, finite
from spectrisk.pooling import pools

_MOST_ALONE = 2**14  # components. More, as an image has, are summed in bands


def effective_dimension(eigenvalues: ArrayLike, lam: ArrayLike) -> Array:
    """N(λ) = tr Σ(Σ + λ)⁻¹ from the eigenvalues of Σ, for one λ or an array of them.

    Parameters
    ----------
    eigenvalues : array
    lam : float or array

    Returns
    -------
    float or array

    Examples
    --------
    >>> float(sr.spectral.effective_dimension([3, 1], 1))
    1.25
    """
    t = np.maximum(finite("eigenvalues", eigenvalues), 0) if np.size(eigenvalues) else np.empty(0)
    return (t / np.add.outer(bounded("lam", lam, strict=True), t)).sum(axis=-1)


class Bands(NamedTuple):
    """Components with nearly one eigenvalue, which a filter treats alike."""

    eigenvalues: Array
    counts: Array
    energy: Array  # the sum of their squared scores

    @classmethod
    def of(cls, eigenvalues: Array, scores: Array) -> "Bands":
        found = pools(eigenvalues, _MOST_ALONE)
        return cls(found.means, found.counts, found.sums(scores**2))


@dataclass(frozen=True)
class Projection:
    """All that the Lepskii rule needs of the data. U holds the eigenvectors of K/n = XXᵀ/n."""

    eigenvalues: Array  # the positive ones, in decreasing order; Σ̂ = XᵀX/n has the same
    scores: Array  # z = Uᵀy
    residual: float  # ‖y − Uz‖², the least-squares RSS
    n_samples: int
    weight: float  # the sum of the sample weights, which takes the place of n in Σ̂
    centred: bool
    repeats: int = 0  # the number of samples that copy another's features, and count as one with it

    @property
    def t_max(self) -> float:
        """The largest eigenvalue, or 1 if there is none."""
        return float(self.eigenvalues[0]) if len(self.eigenvalues) else 1.0

    @property
    def dimension(self) -> int:
        """The degrees of freedom of y. Centring takes one, and a copied sample brings none."""
        return self.n_samples - self.centred - self.repeats

    @property
    def nullity(self) -> int:
        """The degrees of freedom of `residual`."""
        return max(self.dimension - len(self.eigenvalues), 0)

    @property
    def least_squares(self) -> Array:
        """The least-squares fit of least norm, in the eigenbasis of Σ̂."""
        return self.scores / np.sqrt(self.weight * self.eigenvalues)
