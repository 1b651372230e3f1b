"""Laws of a response y, given its noiseless value z = (Fx₀)ᵢ.

To the theory each is z plus a mixture of centred Gaussians, or the sign of that sum. A parameter
may be an array, which makes a curve.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.linalg import eigh_tridiagonal

from spectrisk.arrays import Array, Values, along_last, bounded, probabilities

_LOGISTIC_COMPONENTS = 12  # give the logistic distribution function to 1e-9


class Channel(ABC):
    """How responses arise from Fx₀, independently in each row.

    The formula knows a channel by its `noise`. One that redefines `sample` can only be simulated.

    Attributes
    ----------
    binary : bool
        Whether y is the sign of z + noise, and not that sum itself.

    Examples
    --------
    >>> class Probit(sr.channels.Channel):
    ...     binary = True
    ...     def noise(self):
    ...         return np.ones(1), np.ones(1)
    >>> Probit().sample(np.array([-9.0, 9.0]), np.random.default_rng(0))
    array([-1.,  1.])
    """

    kind: ClassVar[str]
    binary: ClassVar[bool] = False

    @abstractmethod
    def noise(self) -> tuple[Array, Array]:
        """The weights and the variances of the noise's components, along the last axis."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the curve: () for a single channel."""
        return np.broadcast(*self.noise()).shape[:-1]

    @property
    def has_known_law(self) -> bool:
        """Whether `noise` describes what `sample` draws."""
        return type(self).sample is Channel.sample

    def sample(self, z: Array, rng: Generator) -> Array:
        """A response for each entry of z."""
        if self.shape:
            raise ValueError("a sample needs one channel, not an array of them")
        weights, variances = self.noise()
        component = rng.choice(len(weights), np.shape(z), p=weights) if len(weights) > 1 else 0
        y = rng.normal(z, np.sqrt(variances[component]))
        return np.where(y < 0, -1.0, 1.0) if self.binary else y


@dataclass(eq=False)
class GaussianNoise(Channel):
    """y = z + N(0, variance).

    Parameters
    ----------
    variance : float or array, at least 0
        Δ.

    Examples
    --------
    >>> y = sr.channels.GaussianNoise(4).sample(np.ones(10_000), np.random.default_rng(0))
    >>> print(f"{y.mean():.1f} {y.std():.1f}")
    1.0 2.0
    """

    kind = "gaussian_noise"
    variance: Values

    def __post_init__(self) -> None:
        self.variance = bounded("noise_variance", self.variance)

    def noise(self) -> tuple[Array, Array]:
        return np.ones(1), np.asarray(self.variance)[..., None]


class NoiseMixture(Channel):
    """y = z + noise, whose variance is drawn anew in each row: a model of outliers.

    Parameters
    ----------
    weights, variances : arrays of one length
        The weights sum to 1. Axes before the last broadcast, and make a curve.

    Examples
    --------
    >>> outliers = sr.channels.NoiseMixture([0.9, 0.1], [0.1, 25])
    >>> print(f"{outliers.sample(np.zeros(100_000), np.random.default_rng(0)).var():.1f}")
    2.6
    """

    kind = "noise_mixture"

    def __init__(self, weights: ArrayLike, variances: ArrayLike) -> None:
        self.weights = probabilities(weights)
        self.variances = np.asarray(bounded("variances", variances))
        if self.weights.shape[-1:] != self.variances.shape[-1:]:
            raise ValueError("weights and variances must have the same length")

    def noise(self) -> tuple[Array, Array]:
        return self.weights, self.variances

    def __repr__(self) -> str:
        return f"NoiseMixture({self.weights}, {self.variances})"


@dataclass(eq=False)
class Sign(Channel):
    """y is the sign of z, and with probability `flip` its opposite.

    Parameters
    ----------
    flip : float or array, in [0, 0.5]
        At 0.5 the labels are random.

    Examples
    --------
    >>> y = sr.channels.Sign(flip=0.1).sample(np.ones(10_000), np.random.default_rng(0))
    >>> print(f"{np.mean(y < 0):.1f}")
    0.1
    """

    kind = "sign"
    binary = True
    flip: Values = 0.0

    def __post_init__(self) -> None:
        self.flip = bounded("flip", self.flip, 0, 0.5)

    def noise(self) -> tuple[Array, Array]:
        # Infinite noise tosses a coin, which flips half of the labels that it decides.
        return along_last(1 - 2 * self.flip, 2 * self.flip), np.array([0, np.inf])


@dataclass(frozen=True)
class Logistic(Channel):
    """y is 1 with probability 1/(1 + exp(−z)), and otherwise −1.

    Examples
    --------
    >>> y = sr.channels.Logistic().sample(np.ones(10_000), np.random.default_rng(0))
    >>> print(f"{np.mean(y > 0):.1f}")
    0.7
    """

    kind = "logistic"
    binary = True

    def noise(self) -> tuple[Array, Array]:
        return _logistic_noise()


@cache
def _logistic_noise() -> tuple[Array, Array]:
    """Logistic noise is Gaussian with a deviation of twice a Kolmogorov variable.

    This is Gauss's rule for that law, in the logarithm of the deviation.
    """
    deviation, k = np.geomspace(0.3, 12, 200), np.arange(1, 60)[:, None]
    mass = deviation**2 * ((-1.0) ** (k - 1) * k**2 * np.exp(-((k * deviation) ** 2) / 2)).sum(0)
    start, t = np.sqrt(np.abs(mass) / np.abs(mass).sum()), np.log(deviation)
    basis, diagonal, below = [start], [], []
    for _ in range(_LOGISTIC_COMPONENTS):  # Lanczos' method gives the rule's Jacobi matrix
        diagonal.append(basis[-1] @ (t * basis[-1]))
        rest = t * basis[-1] - (basis @ (t * basis[-1])) @ basis
        below.append(np.linalg.norm(rest))
        basis.append(rest / below[-1])
    nodes, vectors = eigh_tridiagonal(diagonal, below[:-1])
    return vectors[0] ** 2, np.exp(2 * nodes)
