"""Laws of a coordinate of the signal x₀. To the theory each is a mixture of Gaussians and atoms.

A parameter such as `rho` may be an array, which makes a curve for the theory.
"""

from collections.abc import Callable
from copy import copy
from typing import ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from spectrisk.arrays import TINY, Array, Values, along_last, bounded, finite, number, probabilities
from spectrisk.parameters import is_stale

_FIRST_ATOMS = 600  # keeps a curve under a second, and suffices unless the noise is tiny
_CACHED = 2**15  # entries × components in one block of `posterior`, to fit the CPU's cache
LEAST_LOG_ODDS = -300.0  # exp is slow where it underflows
_FINEST_POOL = 1e-4  # of the largest value: bins shrink geometrically towards 0 down to this


class GaussianMixture:
    """Σ weightₖ · N(meanₖ, varianceₖ). A component of variance 0 is an atom.

    Parameters
    ----------
    weights, means, variances : arrays of one length
        The weights sum to 1. Axes before the last broadcast, and make a curve.

    Examples
    --------
    >>> sr.priors.GaussianMixture([0.5, 0.5], [0, 2], [0, 1]).second_moment
    2.5
    """

    kind: ClassVar[str] = "gaussian_mixture"

    def __init__(self, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> None:
        means, variances = finite("means", means), bounded("variances", variances)
        weights = probabilities(weights)
        if not weights.shape[-1:] == means.shape[-1:] == np.shape(variances)[-1:]:
            raise ValueError("weights, means and variances must have the same length")
        used = weights.reshape(-1, weights.shape[-1]).any(axis=0)
        self.weights: Array = weights[..., used]
        self.means: Array = means[..., used]
        self.variances: Array = np.asarray(variances)[..., used]
        self.shape = np.broadcast_shapes(weights.shape, means.shape, np.shape(variances))[:-1]

    @property
    def second_moment(self) -> Values:
        """𝔼x₀²."""
        moment = np.vecdot(self.weights, self.means**2 + self.variances)
        return moment if self.shape else float(moment)

    @property
    def variance_about_mean(self) -> Values:
        """𝔼(x₀ − 𝔼x₀)²."""
        centred = self.means - np.vecdot(self.weights, self.means)[..., None]
        return np.vecdot(self.weights, centred**2 + self.variances)

    @property
    def has_known_law(self) -> bool:
        """Whether the mixture describes `sample`: not if a subclass redefines that alone."""
        return not is_stale(type(self), "__init__", ["sample"])

    def map(self, change: Callable[[Array], Array]) -> "GaussianMixture":
        """The mixture with `change` applied to whichever of its three arrays make a curve."""
        if not self.shape:
            return self
        arrays = self.weights, self.means, self.variances
        return self.unchecked(*(change(values) if values.ndim > 1 else values for values in arrays))

    def scaled(self, factor: Array) -> "GaussianMixture":
        """The law of factor · x₀, as a curve along `factor`."""
        factor = factor[..., None]
        return self.unchecked(self.weights, factor * self.means, factor**2 * self.variances)

    @staticmethod
    def unchecked(weights: Array, means: Array, variances: Array) -> "GaussianMixture":
        """Without checks, which the theory's inner loop cannot afford."""
        law = object.__new__(GaussianMixture)
        law.weights, law.means, law.variances = weights, means, variances
        law.shape = np.broadcast(weights, means, variances).shape[:-1]
        return law

    def sample(self, size: int, rng: Generator) -> Array:
        """`size` independent coordinates."""
        self._require_single()
        component = np.searchsorted(np.cumsum(self.weights)[:-1], rng.random(size), side="right")
        noise = rng.standard_normal(size)
        return self.means[component] + np.sqrt(self.variances[component]) * noise

    def posterior(self, r: ArrayLike, tau: float) -> tuple[Array, Array]:
        """The mean and the variance of x₀ given x₀ + N(0, tau), at each entry of the vector r.

        Examples
        --------
        >>> sr.priors.GaussBernoulli(1).posterior([2, 4], tau=1)
        (array([1., 2.]), array([0.5, 0.5]))
        """
        self._require_single("a posterior")
        r, tau = finite("r", r, ndim=1), number("tau", tau, strict=True)
        means, marginal = self.means[:, None], self.variances[:, None] + tau
        gain, log_weights = (
            self.variances[:, None] / marginal,
            np.log(self.weights[:, None] / marginal**0.5),
        )
        mean, variance = np.empty_like(r), np.empty_like(r)
        size = _CACHED // len(means) + 1
        for start in range(0, len(r), size):
            part = slice(start, start + size)
            fits = r[part] - means
            odds = fits * fits
            odds *= -0.5 / marginal
            odds += log_weights
            odds -= odds.max(axis=0)
            odds = np.exp(np.maximum(odds, LEAST_LOG_ODDS, out=odds), out=odds)
            total = odds.sum(axis=0)
            fits *= gain
            fits += means
            mean[part] = np.einsum("ki,ki->i", odds, fits) / total
            fits -= mean[part]
            fits *= fits
            fits += tau * gain
            variance[part] = np.einsum("ki,ki->i", odds, fits) / total
        return mean, variance

    def _require_single(self, what: str = "a sample") -> None:
        if self.shape:
            raise ValueError(f"{what} needs one prior, not an array of them")

    def refined(self, factor: float) -> Self | None:
        """The law with `factor` times the components, or None if these already give it exactly."""
        return None

    def __repr__(self) -> str:
        name = type(self).__name__
        with np.printoptions(threshold=12, precision=4):
            return f"{name}({self.weights}, {self.means}, {self.variances})"


class GaussBernoulli(GaussianMixture):
    """N(0, variance) with probability rho, otherwise 0.

    Parameters
    ----------
    rho : float or array, in [0, 1]
    variance : float or array, at least 0

    Examples
    --------
    >>> sr.priors.GaussBernoulli(0.25, variance=2).second_moment
    0.5
    """

    kind = "gauss_bernoulli"

    def __init__(self, rho: ArrayLike, variance: ArrayLike = 1.0) -> None:
        self.rho, variance = bounded("rho", rho, 0, 1), bounded("variance", variance)
        super().__init__(along_last(1 - self.rho, self.rho), [0, 0], along_last(0, variance))


class Discrete(GaussianMixture):
    """Atoms at `values`, equally likely unless `weights` are given.

    Parameters
    ----------
    values : array
    weights : array that sums to 1, optional

    Examples
    --------
    >>> sr.priors.Discrete([1, 3]).second_moment
    5.0
    """

    kind = "discrete"

    def __init__(self, values: ArrayLike, weights: ArrayLike | None = None) -> None:
        values = finite("values", values, ndim=1)
        weights = np.full(len(values), 1 / len(values)) if weights is None else weights
        super().__init__(weights, values, np.zeros(len(values)))


class Rademacher(Discrete):
    """±1 with probability rho, otherwise 0.

    Parameters
    ----------
    rho : float or array, in [0, 1]

    Examples
    --------
    >>> np.unique(sr.priors.Rademacher(0.5).sample(100, np.random.default_rng(0)))
    array([-1.,  0.,  1.])
    """

    kind = "rademacher"

    def __init__(self, rho: ArrayLike = 1.0) -> None:
        self.rho = bounded("rho", rho, 0, 1)
        super().__init__([-1, 0, 1], along_last(self.rho / 2, 1 - self.rho, self.rho / 2))


class BernoulliLaplace(GaussianMixture):
    """Density exp(−|x|/scale) / (2 scale) with probability rho, otherwise 0.

    Parameters
    ----------
    rho : float or array, in [0, 1]
    scale : float or array, greater than 0

    Examples
    --------
    >>> round(sr.priors.BernoulliLaplace(0.5, scale=2).second_moment, 6)
    4.0
    """

    kind = "bernoulli_laplace"

    def __init__(self, rho: ArrayLike, scale: ArrayLike = 1.0) -> None:
        self.rho, self.scale = bounded("rho", rho, 0, 1), bounded("scale", scale, strict=True)
        # Laplace's law is a Gaussian whose variance is exponential. The trapezoidal rule in the
        # variance's logarithm, stretched where the mass is below 1e-4, is good to about 1e-8.
        t = np.arange(-13, 3.3, 0.45)
        stretch = np.exp(-t - 10)
        exponential = np.exp(t - stretch)
        mass = exponential * np.exp(-exponential) * (1 + stretch)
        weights = along_last(1 - self.rho, *(self.rho * share for share in mass / mass.sum()))
        variances = np.multiply.outer(2 * self.scale**2, np.append(0, exponential))
        super().__init__(weights, np.zeros(len(t) + 1), variances)

    def sample(self, size: int, rng: Generator) -> Array:
        self._require_single()
        return np.where(rng.random(size) < self.rho, rng.laplace(0, self.scale, size), 0.0)


class Empirical(Discrete):
    """The law of a sample of values.

    Up to 600 distinct values are exact. More are binned, with two atoms for each bin. `predict`
    refines the bins until that changes its equations by under 1e-4, which is slower at tiny noise.
    State evolution keeps the first bins. `Discrete` is exact.

    Parameters
    ----------
    values : array

    Examples
    --------
    >>> sr.priors.Empirical([0, 0, 0, 2]).second_moment
    1.0
    """

    kind = "empirical"

    def __init__(self, values: ArrayLike) -> None:
        self.values = finite("values", values).flatten()
        self._distinct = np.unique(self.values, return_counts=True)
        self._pool(_FIRST_ATOMS)

    def _pool(self, most: int) -> None:
        (atoms, repeats), steps = self._distinct, most // 8
        counts, self._most = repeats.astype(float), most
        if len(atoms) > most:
            kept = (atoms == 0) | (counts > np.sort(counts)[-steps])
            pooled, mass = _pooled(atoms[~kept], counts[~kept], steps)
            atoms, counts = np.append(atoms[kept], pooled), np.append(counts[kept], mass)
        super().__init__(atoms, counts / len(self.values))

    def refined(self, factor: float) -> Self | None:
        if len(self._distinct[0]) <= self._most:
            return None
        other = copy(self)
        other._pool(int(factor * self._most))
        return other

    def sample(self, size: int, rng: Generator) -> Array:
        return rng.choice(self.values, size)


class Fixed(Empirical):
    """One given signal: every draw is x₀ itself. On an invariant design, only its law matters.

    Parameters
    ----------
    values : array of shape (N,)

    Examples
    --------
    >>> sr.priors.Fixed([1, 0, 2]).sample(3, np.random.default_rng(0))
    array([1., 0., 2.])
    """

    kind = "fixed"

    def __init__(self, values: ArrayLike) -> None:
        super().__init__(finite("values", values, ndim=1))

    def sample(self, size: int, rng: Generator) -> Array:
        if size != len(self.values):
            raise ValueError(f"the fixed signal has {len(self.values)} coefficients, not {size}")
        return self.values.copy()


def _pooled(atoms: Array, counts: Array, steps: int) -> tuple[Array, Array]:
    """For each bin of sorted atoms, two within its range that have its first three moments."""
    grid = np.linspace(0, 1, steps)
    by_rank, by_size = np.quantile(atoms, grid), atoms[0] + np.ptp(atoms) * grid
    by_scale = np.geomspace(_FINEST_POOL, 1, steps // 2) * np.abs(atoms).max()  # kinks are at 0
    edges = np.sort(np.concatenate([by_rank, by_size, by_scale, -by_scale, [0]]))
    pool = np.unique(np.searchsorted(edges, atoms), return_inverse=True)[1]
    mass = np.bincount(pool, counts)
    mean = np.bincount(pool, counts * atoms) / mass
    second, third = (np.bincount(pool, counts * (atoms - mean[pool]) ** k) / mass for k in (2, 3))
    # The two-point Gauss rule of each bin: atoms at centre ± radius from its mean.
    centre = third / (2 * second + TINY)
    radius = np.sqrt(centre**2 + second)
    lower = np.clip((1 + centre / (radius + TINY)) / 2, 0, 1) * mass
    return np.append(mean + centre - radius, mean + centre + radius), np.append(lower, mass - lower)
