"""The ensembles that the formula describes by their spectrum alone."""

from abc import abstractmethod
from dataclasses import dataclass, field
from math import comb
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.linalg.lapack import dorgqr

from spectrisk import eigenvalues as rules
from spectrisk.arrays import EPS, Array, Indices, Values, bounded, finite, number
from spectrisk.eigenvalues import Spectrum
from spectrisk.ensembles.base import Ensemble

if TYPE_CHECKING:
    from spectrisk.transforms import Transform

_MAX_CONDITION = 1e10  # whose square stays within the rules' RESOLUTION
_MAX_ATOMS = 1e6  # of a discrete law, which are listed one by one
_NEGLIGIBLE = 1e-8  # a share of a sum that the theory's accuracy cannot see
_LAPACK_BLOCK = 64  # columns of workspace, enough for LAPACK's blocked algorithm


def haar(rows: int, columns: int, rng: Generator) -> Array:
    """Orthonormal columns, uniformly distributed.

    This is the Q of a Gaussian matrix, with R's diagonal made positive. The vectors that QR would
    reflect are independent Gaussians (Stewart), so they are drawn and no factorization is needed.
    """
    vectors = np.zeros((columns, rows))
    vectors[~np.tri(columns, rows, -1, dtype=bool)] = rng.standard_normal(
        rows * columns - comb(columns, 2)
    )
    first = vectors.diagonal().copy()
    diagonal = -np.copysign(np.sqrt(np.vecdot(vectors, vectors)), first)
    vectors /= (first - diagonal)[:, None]
    q = dorgqr(vectors.T, 1 - first / diagonal, lwork=_LAPACK_BLOCK * columns, overwrite_a=True)[0]
    q *= np.sign(diagonal)
    return q


class Gaussian(Ensemble):
    """Independent N(0, 1/M) entries.

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.

    Examples
    --------
    >>> print(f"{sr.ensembles.Gaussian(2).spectrum().mean:.6f}")
    1.000000
    """

    kind = "gaussian"

    def spectrum(self) -> Spectrum:
        low, high = (1 - self.alpha**-0.5) ** 2, (1 + self.alpha**-0.5) ** 2
        values, step = rules.between_edges(low, high)
        # The Marchenko-Pastur density is √((λ − low)(high − λ)) / λ, up to a constant.
        area = (values - np.expand_dims(low, -1)) * (np.expand_dims(high, -1) - values)
        return self._spectrum(values, step * np.sqrt(np.abs(area)) / values, low)

    def sample(self, n_features: int, rng: Generator) -> Array:
        rows = self.n_samples(n_features)
        return rng.normal(scale=rows**-0.5, size=(rows, n_features))

    def n_reduced(self, n_features: int) -> int:
        return min(self.n_samples(n_features), n_features)

    def sample_reduced(self, n_features: int, rng: Generator) -> Array:
        """For M > N, the factor R of F = QR, whose entries are independent (Bartlett)."""
        rows = self.n_samples(n_features)
        if rows <= n_features:
            return self.sample(n_features, rng)
        R = np.diag(np.sqrt(rng.chisquare(rows - np.arange(n_features))))
        R[~np.tri(n_features, dtype=bool)] = rng.standard_normal(comb(n_features, 2))
        return R / np.sqrt(rows)


@dataclass(eq=False)
class GaussianProduct(Ensemble):
    """The product of Gaussian M × K and K × N matrices, with K = inner · N.

    Their entries are N(0, 1/M) and N(0, 1/K).

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.
    inner : float, greater than 0
        K/N.

    Examples
    --------
    >>> F = sr.ensembles.GaussianProduct(1, inner=0.5).sample(10, np.random.default_rng(0))
    >>> print(np.linalg.matrix_rank(F))
    5
    """

    kind = "gaussian_product"
    inner: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.inner = number("inner", self.inner, strict=True)

    def spectrum(self) -> Spectrum:
        # m(z) = ⟨λ/(z − λ)⟩ solves αβzm = (m + 1)(m + α)(m + β), with β = inner. In s = m + rank
        # that is αβz(s − rank) = s(s + a)(s + b), whose roots stay accurate as z → 0.
        rank, a, b = np.sort(np.broadcast_arrays(1.0, self.alpha, self.inner), axis=0)
        a, b, gain = a - rank, b - rank, self.alpha * self.inner
        turning = _cubic_roots((a + b - 3 * rank) / 2, -rank * (a + b), -rank * a * b / 2)
        _, inside, outside = np.moveaxis(np.sort(turning.real), -1, 0)
        low, high = (s * (s + a) * (s + b) / (gain * (s - rank)) for s in (inside, outside))
        low = np.where(a > 0, low, 0.0)
        values, step = rules.between_edges(low, high)
        z = np.moveaxis(values, -1, 0) * gain
        density = np.moveaxis(_cubic_roots(a + b, a * b - z, z * rank).imag.max(-1) / z, 0, -1)
        return Spectrum.of(values, step * density, rank, self.alpha, low)

    def sample(self, n_features: int, rng: Generator) -> Array:
        right = Gaussian(self.inner).sample(n_features, rng)
        return Gaussian(self.n_samples(n_features) / len(right)).sample(len(right), rng) @ right

    def n_entries(self, n_features: int) -> int:
        rows, inner = self.n_samples(n_features), Gaussian(self.inner).n_samples(n_features)
        return rows * n_features + inner * (rows + n_features)


def _cubic_roots(a: Values, b: Values, c: Values) -> NDArray[np.inexact]:
    """The roots of s³ + as² + bs + c, along a new last axis."""
    coefficients = np.stack(np.broadcast_arrays(a, b, c), axis=-1)
    companion = np.tile(np.eye(3, k=-1), (*coefficients.shape[:-1], 1, 1))
    companion[..., 0, :] = -coefficients
    return np.linalg.eigvals(companion)


class Rotated(Ensemble):
    """U D Vᵀ with Haar U and V. A subclass gives the singular values D."""

    @abstractmethod
    def draw_singular_values(self, count: int, rng: Generator) -> Array:
        """The diagonal of D."""

    def n_reduced(self, n_features: int) -> int:
        return min(self.n_samples(n_features), n_features)

    def sample_reduced(self, n_features: int, rng: Generator) -> Array:
        count = self.n_reduced(n_features)
        return self.draw_singular_values(count, rng)[:, None] * haar(n_features, count, rng).T

    def sample(self, n_features: int, rng: Generator) -> Array:
        reduced = self.sample_reduced(n_features, rng)
        return haar(self.n_samples(n_features), len(reduced), rng) @ reduced


class Listed(Rotated):
    """A rotated ensemble whose singular values are the same in every draw."""

    @abstractmethod
    def listed(self, count: int) -> Array:
        """The diagonal of D."""

    def draw_singular_values(self, count: int, rng: Generator) -> Array:
        return self.listed(count)

    def realized(self, n_features: int) -> Ensemble:
        """The finite list itself, whose moments can be far from their limits."""
        alpha = self.n_samples(n_features) / n_features
        return Empirical(alpha, self.listed(self.n_reduced(n_features)))


class Orthogonal(Rotated):
    """All singular values are 1.

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.

    Examples
    --------
    >>> F = sr.ensembles.Orthogonal(0.5).sample(10, np.random.default_rng(0))
    >>> np.allclose(F @ F.T, np.eye(5))
    True
    """

    kind = "orthogonal"

    def spectrum(self) -> Spectrum:
        return self._spectrum(np.ones(1), np.ones(1), lowest=1.0)

    def draw_singular_values(self, count: int, rng: Generator) -> Array:
        return np.ones(count)


class SubsampledDCT(Ensemble):
    """Random rows (columns, if M > N) of the orthonormal DCT, with a random sign on each column.

    It has the spectrum of `Orthogonal`, but it is not rotationally invariant.

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.

    Examples
    --------
    >>> F = sr.ensembles.SubsampledDCT(2).sample(5, np.random.default_rng(0))
    >>> np.allclose(F.T @ F, np.eye(5))
    True
    """

    kind = "dct"

    def spectrum(self) -> Spectrum:
        return Orthogonal(self.alpha).spectrum()

    def sample(self, n_features: int, rng: Generator) -> Array:
        frequency, position, signs = self._draw(n_features, rng)
        size = max(len(frequency), n_features)
        waves = np.cos(np.pi / size * np.outer(frequency, position + 0.5))
        norms = np.sqrt(np.where(frequency == 0, 1, 2) / size)
        return norms[:, None] * waves * signs

    def operator(self, n_features: int, rng: Generator) -> "Transform":
        """The matrix that `sample` would draw, as a transform that takes O(N log N) to apply.

        Examples
        --------
        >>> sr.ensembles.SubsampledDCT(0.25).operator(2**16, np.random.default_rng(0)).shape
        (16384, 65536)
        """
        from spectrisk.transforms import partial_dct  # slow to import

        return partial_dct(*self._draw(n_features, rng))

    def _draw(self, n_features: int, rng: Generator) -> tuple[Indices, Indices, Array]:
        shape = self.n_samples(n_features), n_features
        frequency, position = (rng.choice(max(shape), count, replace=False) for count in shape)
        return frequency, position, np.array([-1.0, 1.0])[rng.choice(2, n_features)]


@dataclass(eq=False)
class UniformSingular(Rotated):
    """Singular values uniform on [low, high], by default [(1 − α)², (1 + α)²].

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.
    low, high : float, at least 0, optional

    Examples
    --------
    >>> print(f"{sr.ensembles.UniformSingular(2, 0, 3).spectrum().mean:.6f}")
    3.000000
    """

    kind = "uniform"
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.any(np.greater(*self._edges())):
            raise ValueError("low must be at most high, got {} and {}".format(*self._edges()))

    def _edges(self) -> tuple[Values, Values]:
        low = (1 - self.alpha) ** 2 if self.low is None else number("low", self.low)
        high = (1 + self.alpha) ** 2 if self.high is None else number("high", self.high)
        return bounded("low", low), bounded("high", high, strict=True)

    def spectrum(self) -> Spectrum:
        low, high = np.broadcast_arrays(*self._edges())
        nodes, weights = rules.graded(low / high)
        return self._spectrum((low[..., None] + (high - low)[..., None] * nodes) ** 2, weights, low)

    def draw_singular_values(self, count: int, rng: Generator) -> Array:
        return rng.uniform(*self._edges(), count)


@dataclass(eq=False)
class Geometric(Listed):
    """Singular values in geometric progression, with mean square 1 in the limit.

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.
    condition_number : float in [1, 1e10]
        The ratio of the largest singular value to the smallest.

    Examples
    --------
    >>> F = sr.ensembles.Geometric(2, condition_number=100).sample(10, np.random.default_rng(0))
    >>> round(np.linalg.cond(F))
    100
    """

    kind = "geometric"
    condition_number: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.condition_number = number("condition_number", self.condition_number, 1, _MAX_CONDITION)

    def _singular_values(self, position: Array) -> Array:
        decay = max(2 * np.log(self.condition_number), 1e-300)
        return np.sqrt(decay / -np.expm1(-decay) * np.exp(-decay * position))

    def spectrum(self) -> Spectrum:
        # The nodes are even in log λ, so their number grows with the logarithm of the range.
        nodes, weights = rules.gauss_legendre(12 + int(5 * np.log(self.condition_number)))
        values = self._singular_values(nodes) ** 2
        return self._spectrum(values, weights, values.min())

    def listed(self, count: int) -> Array:
        return self._singular_values(np.linspace(0, 1, count))


@dataclass(eq=False)
class SingularLaw(Rotated):
    """Singular values from a frozen scipy.stats law with bounded, non-negative support.

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.
    law : frozen scipy.stats distribution
        Continuous, or discrete with at most a million atoms.

    Examples
    --------
    >>> from scipy import stats
    >>> print(f"{sr.ensembles.SingularLaw(2, stats.beta(2, 2)).spectrum().mean:.6f}")
    0.300000
    """

    kind = "singular_law"
    law: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            low, high = self.law.support()
        except (AttributeError, TypeError):
            raise ValueError("law must be a frozen scipy.stats law, such as beta(2, 3)") from None
        if not 0 <= low <= high < np.inf or high == 0:
            raise ValueError(f"law must have bounded, non-negative support, got [{low}, {high}]")

    def spectrum(self) -> Spectrum:
        low, high = self.law.support()
        probabilities, weights = rules.quantile_rule()
        singular = self.law.ppf(probabilities)
        if hasattr(self.law, "pmf"):
            singular = np.union1d(singular, low + np.arange(min(high - low + 1, _MAX_ATOMS)))
            weights, low = self.law.pmf(singular), 1.0
            if weights.sum() < 1 - _NEGLIGIBLE / 10:
                raise ValueError("law has too many atoms: the limit is a million")
            kept = (singular > 0) & (weights > 0)
            singular, weights, full = singular[kept], weights[kept], 1 - self.law.pmf(0)
        else:
            singular, full = np.maximum(singular, high * rules.RESOLUTION), 1
            inverse = weights / singular**2
            if inverse[0] < _NEGLIGIBLE * inverse.sum():
                low = singular[0]  # ⟨1/λ⟩ is finite: the law barely touches zero
        return self._spectrum(*rules.condensed(singular**2.0, weights), low, full)

    def draw_singular_values(self, count: int, rng: Generator) -> Array:
        return self.law.rvs(size=count, random_state=rng)


@dataclass(eq=False)
class Empirical(Listed):
    """The law of given singular values. Zeros count: the list stands for all min(M, N) of them.

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.
    singular_values : array, at least 0

    Examples
    --------
    >>> sr.ensembles.Empirical.from_matrix(np.diag([3, 2, 0])).singular_values
    array([3., 2., 0.])
    """

    kind = "empirical"
    singular_values: Array = field(repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.squeeze(self.singular_values).ndim > 1:
            raise ValueError("singular_values must be a list; for a matrix, use from_matrix")
        self.singular_values = np.ravel(bounded("singular_values", self.singular_values))
        if not self.singular_values.any():
            raise ValueError("singular_values are all zero")

    @classmethod
    def from_matrix(cls, F: ArrayLike) -> "Empirical":
        """The rotationally invariant ensemble with F's shape and singular values."""
        F = finite("F", F, ndim=2)
        singular = np.linalg.svd(F, compute_uv=False)
        rounding = EPS * max(F.shape) * singular[0]
        return Empirical(len(F) / F.shape[1], np.where(singular > rounding, singular, 0.0))

    def spectrum(self) -> Spectrum:
        values = self.singular_values[self.singular_values > 0] ** 2
        full = len(values) / len(self.singular_values)
        return self._spectrum(*rules.condensed(values, np.ones(len(values))), values.min(), full)

    def listed(self, count: int) -> Array:
        ranks = (np.arange(count) + 0.5) / count * len(self.singular_values)
        return np.sort(self.singular_values)[::-1][ranks.astype(int)]
