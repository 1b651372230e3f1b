"""Laws of a response y, given its noiseless value z = (Fx₀)ᵢ.

To the theory each is a mixture of Gaussians and atoms, which may depend on z in any way. A
parameter may be an array, which makes a curve.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.linalg import eigh_tridiagonal
from scipy.special import gammaln, ndtr

from spectrisk.arrays import TINY, Array, Values, along_last, bounded, finite, probabilities
from spectrisk.parameters import is_stale

Law = Sequence[tuple[Values, Values, Values]]  # the probability, mean and variance of components

_LOGISTIC_COMPONENTS = 12  # give the logistic distribution function to 1e-9
_COUNTS, _COUNT_REACH = 48, 7  # atoms of a Poisson law, and the deviations that they span each way


class Channel:
    """How responses arise from Fx₀, independently in each row. A subclass needs `law` or `noise`.

    One that redefines `sample` alone can only be simulated.

    Attributes
    ----------
    binary : bool
        Whether y is a label, −1 or 1.

    Examples
    --------
    >>> class Saturating(sr.channels.Channel):
    ...     def law(self, z):
    ...         return [(1, np.tanh(z), 0.01)]
    >>> Saturating().sample(np.array([-9.0, 9.0]), np.random.default_rng(0)).round()
    array([-1.,  1.])
    """

    kind: ClassVar[str]
    binary: ClassVar[bool] = False

    def law(self, z: Array) -> Law:
        """The law of y at each z: the (probability, mean, variance) of each Gaussian component.

        A variance of 0 makes an atom.
        """
        weights, variances = (np.moveaxis(values, -1, 0) for values in self.noise())
        if not self.binary:
            return [(w, z, v) for w, v in zip(weights, variances, strict=True)]
        positive = sum(w * ndtr(z / np.sqrt(v + TINY)) for w, v in zip(weights, variances))  # noqa: B905
        return [(positive, 1.0, 0.0), (np.maximum(1 - positive, 0), -1.0, 0.0)]

    def noise(self) -> tuple[Array, Array]:
        """In place of `law`, and quicker, if y is z + noise or, for labels, the sign of that.

        These are the weights and the variances of the noise's centred Gaussian components, along
        the last axis.
        """
        raise TypeError(f"{type(self).__name__} must define law(z) or noise()")

    @property
    def has_noise(self) -> bool:
        """Whether `noise` describes the channel, and not a `law` of its own."""
        return type(self).law is Channel.law

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the curve: () for a single channel."""
        if self.has_noise:
            return np.broadcast(*self.noise()).shape[:-1]
        return self.components(np.zeros(())).shape[1:-1]

    @property
    def has_known_law(self) -> bool:
        """Whether `law` describes what `sample` draws."""
        return not is_stale(type(self), "law", ["sample"])

    def components(self, z: Array) -> Array:
        """`law`, checked, with axes (probability or mean or variance, …, component)."""
        name, law = type(self).__name__, self.law(z)
        try:
            rows = [along_last(z, *entries)[..., 1:] for entries in zip(*law, strict=True)]
            weights, means, variances = np.broadcast_arrays(*rows)
        except (TypeError, ValueError):
            wanted = "a list of (probability, mean, variance), each a number or shaped like z"
            raise ValueError(f"the law of {name} must be {wanted}") from None
        try:
            checked = (
                probabilities(weights),
                finite("a mean", means),
                bounded("a variance", variances),
            )
        except ValueError as error:
            raise ValueError(f"in the law of {name}, {error}") from None
        if self.binary and ((np.abs(means) != 1) | (variances != 0)).any():
            raise ValueError(f"{name} is binary, so its law must be atoms at −1 and 1")
        return np.array(checked)

    def sample(self, z: Array, rng: Generator) -> Array:
        """A response for each entry of z."""
        if self.shape:
            raise ValueError("a sample needs one channel, not an array of them")
        if not self.has_noise:
            law = self.components(np.asarray(z, dtype=float))
            passed = law[0, ..., :-1].cumsum(-1) <= rng.random(np.shape(z))[..., None]
            _, mean, variance = np.take_along_axis(law, passed.sum(-1)[None, ..., None], -1)[..., 0]
            return rng.normal(mean, np.sqrt(variance))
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


@dataclass(frozen=True)
class Poisson(Channel):
    """y is a Poisson count with the mean exp(z).

    Examples
    --------
    >>> y = sr.channels.Poisson().sample(np.ones(10_000), np.random.default_rng(0))
    >>> print(f"{y.mean():.1f}")
    2.7
    """

    kind = "poisson"

    def law(self, z: Array) -> Law:
        """Every count up to a mean of about 10, and then evenly spaced ones about the mean."""
        rate = _rate(z)[..., None]
        reach = _COUNT_REACH * np.sqrt(rate)
        first = np.floor(np.maximum(rate - reach, 0))
        stride = np.ceil((rate + reach + 2 * _COUNT_REACH - first) / _COUNTS)
        counts = first + stride * np.arange(_COUNTS)
        logs = counts * z[..., None] - gammaln(counts + 1)
        mass = np.exp(logs - logs.max(-1, keepdims=True))
        mass /= mass.sum(-1, keepdims=True)
        return [(mass[..., k], counts[..., k], 0.0) for k in range(_COUNTS)]

    def sample(self, z: Array, rng: Generator) -> Array:
        return np.asarray(rng.poisson(_rate(z)), dtype=float)


def _rate(z: Array) -> Array:
    if np.max(z, initial=0) > 40:
        raise ValueError(f"a Poisson mean of exp({np.max(z):.3g}) is too large: weaken the signal")
    return np.exp(z)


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
