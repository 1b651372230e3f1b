"""Laws of a response y, given its noiseless value z = (Fx₀)ᵢ."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from numpy.random import Generator

from spectrisk.arrays import Array, Values, bounded, number


class Channel(ABC):
    """How responses arise from Fx₀, independently in each row."""

    @abstractmethod
    def sample(self, z: Array, rng: Generator) -> Array:
        """A response for each entry of z."""


@dataclass(eq=False)
class GaussianNoise(Channel):
    """y = z + N(0, variance).

    Parameters
    ----------
    variance : float or array, at least 0
        Δ. An array makes a curve for the theory.

    Examples
    --------
    >>> from spectrisk.channels import GaussianNoise
    >>> y = GaussianNoise(4).sample(np.ones(10_000), np.random.default_rng(0))
    >>> print(f"{y.mean():.1f} {y.std():.1f}")
    1.0 2.0
    """

    variance: Values

    def __post_init__(self) -> None:
        self.variance = bounded("noise_variance", self.variance)

    def sample(self, z: Array, rng: Generator) -> Array:
        return rng.normal(z, number("noise_variance", self.variance) ** 0.5)
