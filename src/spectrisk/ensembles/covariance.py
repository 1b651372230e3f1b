"""Designs whose rows are independent, and which the formula knows by their covariance."""

from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import erf

from spectrisk.arrays import EPS, Array, Values, bounded, finite, number
from spectrisk.eigenvalues import Spectrum
from spectrisk.ensembles.base import Ensemble
from spectrisk.ensembles.catalogue import Gaussian
from spectrisk.linalg.graded import has_mixed_units, leading_svd
from spectrisk.parameters import is_stale

Activation = Callable[[Array], Array]

# In a correlation: what single precision, or a file of six digits, can explain.
_TYPING_ERROR = 1e-5
_ACTIVATIONS: dict[str, Activation] = {
    "erf": erf,
    "relu": lambda z: np.maximum(z, 0),
    "sign": np.sign,
    "tanh": np.tanh,
}


class Covariates(Ensemble):
    """Rows x of covariance gain · Σ/M, and a field z₀ that is linear in the signal.

    The field is βᵀx plus an independent rest. Without a teacher, β is the signal and that is all.
    """

    eigenvalues: Array  # of Σ
    counts: Array  # how many columns each stands for
    effective_rank: float  # of the covariance that the signal meets: (Σs)²/Σs²
    _row_length: float | None = None  # if rows keep their size

    @abstractmethod
    def powers(self, signal: Array) -> tuple[Array, Values]:
        """β² along each eigenvector, and the rest's variance in the units of Σ."""

    @abstractmethod
    def mean_powers(self) -> tuple[Array, Values]:
        """The mean of `powers` over signals N(0, I)."""

    @property
    def gain(self) -> Values:
        """The factor on Σ, which keeps rows at one size if that was asked for."""
        return self.alpha * self._row_length / self.mean_of_eigenvalues if self._row_length else 1.0

    @property
    def mean_eigenvalue(self) -> Values:
        return self.gain * self.mean_of_eigenvalues

    @property
    def has_known_law(self) -> bool:
        return not is_stale(type(self), "powers", ["sample", "sample_with_teacher"])

    def spectrum(self) -> Spectrum:
        raise ValueError(
            f"a {type(self).__name__} design is not rotationally invariant, so no spectrum "
            "describes it: `predict`, `optimize` and `simulate` take it"
        )

    def realized(self, n_features: int) -> Self:
        other = copy(self)
        other.alpha = self.n_samples(n_features) / n_features
        return other

    def with_unit_rows(self) -> Self:
        other = copy(self)
        other._row_length = 1.0
        return other

    @property
    def mean_of_eigenvalues(self) -> float:
        """Those of Σ itself, without the gain."""
        return float(np.average(self.eigenvalues, weights=self.counts))


class Correlated(Covariates):
    """Independent rows N(0, Σ/M).

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.
    covariance : array of shape (N, N) or (N,)
        Σ, or its eigenvalues, which stand for the diagonal matrix.

    Examples
    --------
    >>> design = sr.ensembles.Correlated(2, [[1, 0.5], [0.5, 1]])
    >>> design.eigenvalues, design.sample(2, np.random.default_rng(0)).shape
    (array([0.5, 1.5]), (4, 2))
    """

    kind = "correlated"

    def __init__(self, alpha: Values, covariance: ArrayLike) -> None:
        super().__init__(alpha)
        covariance = finite("covariance", covariance)
        self.vectors: Array | None = None  # Σ's eigenvectors, unless it is diagonal
        if covariance.ndim == 1:
            self.eigenvalues = np.asarray(bounded("covariance", covariance))
        elif _is_diagonal(covariance):
            self.eigenvalues = covariance.diagonal().copy()
        else:
            self.eigenvalues, self.vectors = _diagonalized(covariance)
        if not self.eigenvalues.any():
            raise ValueError("covariance is all zero")
        self.counts = np.ones(len(self.eigenvalues))
        self.effective_rank = float(1 / np.square(self.eigenvalues / self.eigenvalues.sum()).sum())

    @property
    def n_columns(self) -> int:
        return len(self.eigenvalues)

    def components(self, x: Array) -> Array:
        """x, along the last axis, in the basis of Σ's eigenvectors."""
        return x if self.vectors is None else x @ self.vectors

    def best_fit(self, signal: Array) -> Array:
        """β, in the basis of Σ's eigenvectors."""
        return self.components(signal)

    def powers(self, signal: Array) -> tuple[Array, Values]:
        return self.best_fit(signal) ** 2, 0.0

    def mean_powers(self) -> tuple[Array, Values]:
        return self.counts, 0.0

    def sample(self, n_features: int, rng: Generator) -> Array:
        return self._coloured(self._white(n_features).sample(n_features, rng))

    def sample_reduced(self, n_features: int, rng: Generator) -> Array:
        return self._coloured(self._white(n_features).sample_reduced(n_features, rng))

    def n_reduced(self, n_features: int) -> int:
        return self._white(n_features).n_reduced(n_features)

    def row_coordinates(self, x: Array) -> Array:
        return self.components(x) * self._deviations() / np.sqrt(self.n_samples(x.shape[-1]))

    def _white(self, n_features: int) -> Gaussian:
        return Gaussian(self.n_samples(n_features) / n_features)

    def _deviations(self) -> Array:
        return np.sqrt(self.realized(self.n_columns).gain * self.eigenvalues)

    def _coloured(self, white: Array) -> Array:
        F = white * self._deviations()
        return F if self.vectors is None else F @ self.vectors.T

    def __repr__(self) -> str:
        shown = f"{type(self).__name__}(alpha={self.alpha}, {self.n_columns} columns)"
        return shown + ".with_unit_rows()" * bool(self._row_length)


class TeacherStudent(Correlated):
    """The fit sees rows x, but the responses arise from θᵀu, for a teacher's own d covariates u.

    Together they are Gaussian, with the covariances below over M. The prior is that of θ.

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.
    covariance : array of shape (N, N) or (N,)
        That of x, as for `Correlated`.
    cross_covariance : array of shape (N, d)
        That of x with u.
    teacher_covariance : array of shape (d, d)
        That of u.

    Examples
    --------
    A fit to 100 of the 200 columns that matter:

    >>> S = np.eye(200)
    >>> design = sr.ensembles.TeacherStudent(2, S[:100, :100], S[:100], S)
    >>> round(sr.predict(design, sr.priors.Rademacher(), sr.penalties.Ridge(0), 0).test_error, 6)
    1.0
    """

    has_teacher = True

    def __init__(
        self,
        alpha: Values,
        covariance: ArrayLike,
        cross_covariance: ArrayLike,
        teacher_covariance: ArrayLike,
    ) -> None:
        super().__init__(alpha, covariance)
        cross = finite("cross_covariance", cross_covariance, ndim=2)
        teacher = finite("teacher_covariance", teacher_covariance, ndim=2)
        if cross.shape[0] != self.n_columns or teacher.shape != (cross.shape[1],) * 2:
            raise ValueError(
                f"cross_covariance must have the shape ({self.n_columns}, d) and "
                f"teacher_covariance (d, d), got {cross.shape} and {teacher.shape}"
            )
        along, seen = self.components(cross.T), self.eigenvalues > 0
        self._fits = along / np.where(seen, self.eigenvalues, np.inf)  # of each of the teacher's
        rest, size = teacher - self._fits @ along.T, np.abs(teacher).max()
        values, vectors = np.linalg.eigh(rest)
        stray = np.abs(along[:, ~seen]).max(initial=0) ** 2 / self.eigenvalues.max()
        if not size or max(-values[0], stray, np.abs(rest - rest.T).max()) > _TYPING_ERROR * size:
            raise ValueError("the three covariances must be the blocks of one covariance matrix")
        self._rest = vectors * np.sqrt(np.where(values > len(values) * EPS * size, values, 0))
        self.effective_rank = float(teacher.trace() ** 2 / np.square(teacher).sum())

    def n_inputs(self, n_features: int) -> int:
        return len(self._rest)

    def best_fit(self, signal: Array) -> Array:
        return signal @ self._fits

    def powers(self, signal: Array) -> tuple[Array, Values]:
        return self.best_fit(signal) ** 2, np.square(signal @ self._rest).sum(-1)

    def mean_powers(self) -> tuple[Array, Values]:
        return np.square(self._fits).sum(0), float(np.square(self._rest).sum())

    def sample_with_teacher(
        self, n_features: int, rows: int, rng: Generator
    ) -> tuple[Array, Array]:
        scale = self.n_samples(n_features) ** -0.5
        white, own = (rng.normal(0, scale, (rows, size)) for size in self._fits.shape[::-1])
        gain = self.realized(n_features).gain
        teacher = white * self._deviations() @ self._fits.T + np.sqrt(gain) * own @ self._rest.T
        return self._coloured(white), teacher


class RandomFeatures(Covariates):
    """Rows σ(Wz)/√N less their mean, for inputs z ~ N(0, I) of dimension d and unit rows of W.

    The responses arise from θᵀz/√d, and the prior is that of θ. Each draw has its own W. The
    formula takes Gaussian rows of the same covariances, and `simulate` the features themselves.

    Parameters
    ----------
    alpha : float or array, greater than 0
        M/N.
    input_ratio : float, greater than 0
        d/N.
    activation : function or {"tanh", "erf", "relu", "sign"}
        σ, elementwise on arrays.

    Examples
    --------
    >>> design = sr.ensembles.RandomFeatures([0.5, 1, 2], input_ratio=0.25, activation="relu")
    >>> p = sr.predict(design, sr.priors.Rademacher(), sr.penalties.Ridge(1e-4), 0.1)
    >>> p.test_error.round(1)
    array([0.5, 3.6, 0.4])
    """

    kind = "random_features"
    has_teacher = True
    effective_rank = np.inf

    def __init__(
        self, alpha: Values, input_ratio: float, activation: Activation | str = np.tanh
    ) -> None:
        super().__init__(alpha)
        self.input_ratio = number("input_ratio", input_ratio, strict=True)
        function = _ACTIVATIONS.get(activation) if isinstance(activation, str) else activation
        if not callable(function):
            names = ", ".join(_ACTIVATIONS)
            raise ValueError(f"activation must be a function or one of {names}, got {activation!r}")
        self.activation, self._function, self._factor = activation, function, 1.0
        self._centre, self._slope, self._variance = _gaussian_moments(function)
        self._row_length = self._variance

    @property
    def eigenvalues(self) -> Array:  # type: ignore[override]
        return self._factor**2 * (self._slope**2 * self._weights[0] + self._nonlinear)

    @property
    def counts(self) -> Array:  # type: ignore[override]
        """As shares, since N is infinite."""
        return self._weights[1]

    def powers(self, signal: Array) -> tuple[Array, Values]:
        along, rest = self.mean_powers()
        return np.mean(signal**2) * along, np.mean(signal**2) * rest

    def mean_powers(self) -> tuple[Array, Values]:
        linear = (self._factor * self._slope) ** 2 * self._weights[0]
        inverse = np.divide(1, self.eigenvalues, out=np.zeros_like(linear), where=linear > 0)
        along = self.counts * linear * inverse**2 / self.input_ratio
        return along, max(1 - along @ self.eigenvalues, 0.0)

    def n_inputs(self, n_features: int) -> int:
        return max(round(self.input_ratio * n_features), 1)

    def n_entries(self, n_features: int) -> int:
        return (
            3
            * (self.n_samples(n_features) + n_features)
            * max(n_features, self.n_inputs(n_features))
        )

    def sample(self, n_features: int, rng: Generator) -> Array:
        return self.sample_with_teacher(n_features, self.n_samples(n_features), rng)[0]

    def sample_with_teacher(
        self, n_features: int, rows: int, rng: Generator
    ) -> tuple[Array, Array]:
        W = self._directions(n_features, rng)
        inputs = rng.standard_normal((rows, W.shape[1]))
        features = self._factor * (self._function(inputs @ W.T) - self._centre)
        return features / np.sqrt(n_features), inputs / np.sqrt(W.shape[1])

    def equivalent(self, n_features: int, rng: Generator) -> TeacherStudent:
        """The Gaussian design that stands for these features, for one draw of W."""
        W = self._factor * self._slope * self._directions(n_features, rng)
        own, d = self._factor**2 * self._nonlinear * np.eye(n_features), W.shape[1]
        variances = np.full(min(d, n_features), n_features / d)
        if d > n_features:  # N inputs then stand for all those that no feature sees
            W = np.c_[np.linalg.qr(W.T).R.T, np.zeros_like(own)]
            variances = np.append(variances, 1 - variances)
        cross = np.sqrt(n_features / d) * W
        design = TeacherStudent(self.alpha, W @ W.T + own, cross, np.diag(variances))
        design._row_length = self._row_length
        return design

    def realized(self, n_features: int) -> Self:
        other = super().realized(n_features)
        other.input_ratio = self.n_inputs(n_features) / n_features
        vars(other).pop("_weights", None)
        return other

    def with_unit_rows(self) -> Self:
        other = super().with_unit_rows()
        other._factor = self._variance**-0.5
        return other

    @cached_property
    def _weights(self) -> tuple[Array, Array]:
        """The law of WWᵀ's eigenvalues, as nodes and weights."""
        law = Gaussian(self.input_ratio).spectrum()
        return np.append(law.values, 0), np.append(law.rank * law.weights, 1 - law.rank)

    @property
    def _nonlinear(self) -> float:
        """κ*², the variance of σ that its linear part leaves."""
        rest = self._variance - self._slope**2
        return rest if rest > 1e-9 * self._variance else 0.0

    def _directions(self, n_features: int, rng: Generator) -> Array:
        W = rng.standard_normal((n_features, self.n_inputs(n_features)))
        return W / np.linalg.norm(W, axis=1, keepdims=True)

    def __repr__(self) -> str:
        name = getattr(self.activation, "__name__", self.activation)
        shown = f"RandomFeatures(alpha={self.alpha}, input_ratio={self.input_ratio}, {name})"
        return shown + ".with_unit_rows()" * bool(self._factor != 1)


@lru_cache
def _gaussian_moments(activation: Activation) -> tuple[float, float, float]:
    """𝔼σ, 𝔼zσ and σ's variance, for a standard normal z."""
    from scipy.integrate import quad_vec  # slow to import, and few designs need it

    def terms(z: float) -> Array:
        (value,) = finite("the activation's value", activation(np.array([z])), ndim=1)
        return np.array([value, z * value, value**2]) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    mean, slope, square = quad_vec(terms, -12, 12, epsrel=1e-11, points=[0])[0]
    if square - mean**2 <= 1e-9 * square:
        raise ValueError("the activation is constant")
    return mean, slope, square - mean**2


def _is_diagonal(matrix: Array) -> bool:
    is_square = matrix.ndim == 2 and len(matrix) == matrix.shape[1]
    return is_square and np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal() > 0)


def _diagonalized(covariance: Array) -> tuple[Array, Array]:
    """The eigenvalues, with rounding set to 0, and the eigenvectors."""
    if covariance.ndim != 2 or len(covariance) != covariance.shape[1]:
        shape = covariance.shape
        raise ValueError(f"covariance must be a square matrix or a list, got shape {shape}")
    # A column in large units would drown the others, so rounding is then judged without units.
    variances = np.abs(covariance.diagonal())
    is_mixed = has_mixed_units(variances)
    units = np.sqrt(np.where(is_mixed & (variances > 0), variances, variances.max() or 1))
    correlation = covariance / units / units[:, None]
    if np.abs(correlation - correlation.T).max() > _TYPING_ERROR:
        raise ValueError("covariance must be symmetric")
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < -_TYPING_ERROR * values[-1]:
        raise ValueError("covariance has a negative eigenvalue")
    is_real = values > max(EPS * len(values) * values[-1], -2 * values[0])
    if not is_mixed:
        return np.where(is_real, values * variances.max(), 0.0), vectors
    root = (vectors[:, is_real] * np.sqrt(values[is_real])).T * units
    _, singular, right = leading_svd(root, len(root))
    unseen = np.linalg.qr(right, "complete").Q[:, len(singular) :]
    return np.append(np.zeros(unseen.shape[1]), singular[::-1] ** 2), np.c_[unseen, right[:, ::-1]]
