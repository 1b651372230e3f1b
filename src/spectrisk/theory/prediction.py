"""`predict`, and what follows from the fixed point."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from spectrisk.arrays import TINY, Array, Flags, Values, real, whole
from spectrisk.channels import Channel, GaussianNoise
from spectrisk.eigenvalues import Spectrum
from spectrisk.ensembles import Ensemble, Fixed
from spectrisk.ensembles.covariance import Covariates
from spectrisk.losses import Loss, Squared
from spectrisk.parameters import require_known_law
from spectrisk.penalties import Penalty
from spectrisk.priors import GaussianMixture
from spectrisk.theory.correlated import DRAWS, predict_correlated
from spectrisk.theory.equations import Equations
from spectrisk.theory.general import GeneralEquations
from spectrisk.theory.points import Points
from spectrisk.theory.responses import flattened
from spectrisk.theory.scalar import active_chances, checked_prox, preimage, scalar_message

# Points × components of the prior that are solved together, which bounds memory: (with
# quadrature, in closed form).
_CHUNK = 4096, 20_000
_GRID, _MOST = 1000, 0.9  # past this many points, this share of them is solved apart from the rest
# A sample's pools are checked against slightly more of them, whose edges fall elsewhere. If the
# equations move by more than the last number, the work is done again on several times as many.
_RIVAL, _FINER, _POOLING_ERROR = 1.15, 4, 1e-4


@dataclass(frozen=True)
class Prediction:
    """The limit of the estimate x̂. Each attribute is a number, or an array along a curve.

    Attributes
    ----------
    mse, overlap, self_overlap
        ‖x̂ − x₀‖²/N, x̂ · x₀/N and ‖x̂‖²/N.
    test_error
        On a fresh isotropic row of the design's size: the squared error, noise included, or the
        share of wrong labels. With the Poisson loss, a squared error is that of exp z.
    prediction_error, training_residual
        On the training rows: ‖F(x̂ − x₀)‖²/N and ‖y − Fx̂‖²/M.
    training_error
        What `test_error` measures, but on the training rows.
    training_loss, test_loss
        The mean of g(y, z) over the training rows, and on a fresh row.
    active_fraction, true_positive_rate, false_discovery_rate
        P(x̂ ≠ 0), P(x̂ ≠ 0 | x₀ ≠ 0) and P(x₀ = 0 | x̂ ≠ 0).
    V, A1, A2, mu, tau1, tau2
        The fixed point: x̂ behaves like the prox of f/A₁ at μx₀ + N(0, τ₁).
        Under added noise, μ = 1.
    residual
        The relative residual of the replica equations.

    Examples
    --------
    >>> design, prior = sr.ensembles.Gaussian(2), sr.priors.GaussBernoulli(0.3)
    >>> p = sr.predict(design, prior, sr.penalties.Lasso(0.2), 0.01)
    >>> print(f"{p.active_fraction:.3f} {p.cdf(0):.3f}")
    0.307 0.846
    """

    mse: Values
    test_error: Values
    prediction_error: Values
    training_residual: Values
    training_error: Values
    training_loss: Values
    test_loss: Values
    V: Values
    A1: Values
    A2: Values
    mu: Values
    tau1: Values
    tau2: Values
    residual: Values
    prior: GaussianMixture = field(repr=False)
    penalty: Penalty = field(repr=False)

    @property
    def overlap(self) -> Values:
        """𝔼 x̂x₀."""
        return self._overlaps[0]

    @property
    def self_overlap(self) -> Values:
        """𝔼 x̂²."""
        return self._overlaps[1]

    @property
    def active_fraction(self) -> Values:
        """P(x̂ ≠ 0)."""
        return np.vecdot(self._active, self.prior.weights)

    @property
    def true_positive_rate(self) -> Values:
        """P(x̂ ≠ 0 | x₀ ≠ 0), and 0 if x₀ is always 0."""
        weights = self.prior.weights * ~self._is_null
        return np.vecdot(self._active, weights) / np.maximum(weights.sum(-1), TINY)

    @property
    def false_discovery_rate(self) -> Values:
        """P(x₀ = 0 | x̂ ≠ 0), and 0 if x̂ is always 0."""
        false = np.vecdot(self._active, self.prior.weights * self._is_null)
        return false / np.maximum(self.active_fraction, TINY)

    def cdf(self, x: Values) -> Values:
        """P(x̂ ≤ x) for a coordinate of the estimate. `x` broadcasts against the curve."""
        x = real("x", x)
        if np.isnan(x).any():
            raise ValueError("x contains NaN")
        return np.vecdot(
            ndtr(preimage(self._signal, self.penalty, self.A1, self.tau1, x)), self.prior.weights
        )

    def sample(self, size: int, rng: Generator) -> tuple[Array, Array]:
        """`size` pairs (x₀, x̂) from the limiting law. x̂ has a row for each point of a curve."""
        x0, z = self.prior.sample(size, rng), rng.standard_normal(size)
        mu, tau1, A1 = (np.expand_dims(values, -1) for values in (self.mu, self.tau1, self.A1))
        penalty = self.penalty.map(lambda values: values[..., None])
        return x0, checked_prox(penalty, mu * x0 + np.sqrt(tau1) * z, 1 / A1)

    @cached_property
    def _overlaps(self) -> list[Values]:
        shape = np.shape(self.mse)
        prior = self.prior.map(lambda values: flattened(values, shape, 1))
        penalty = self.penalty.map(lambda values: flattened(values, shape))
        A1, tau1, mu = map(np.ravel, (self.A1, self.tau1, self.mu))
        found = scalar_message(prior, penalty, A1, tau1, mu).overlaps(prior.second_moment, mu, tau1)
        return [_shaped(values, shape) for values in found]

    @cached_property
    def _signal(self) -> GaussianMixture:
        """The law of μx₀."""
        return self.prior.scaled(np.asarray(self.mu))

    @property
    def _is_null(self) -> Flags:
        return (self.prior.means == 0) & (self.prior.variances == 0)

    @cached_property
    def _active(self) -> Array:
        """P(x̂ ≠ 0) within each component of the prior."""
        return active_chances(self._signal, self.penalty, self.A1, self.tau1)


def predict(
    design: Ensemble,
    prior: GaussianMixture,
    penalty: Penalty,
    noise_variance: Values | None = None,
    *,
    loss: Loss | None = None,
    channel: Channel | None = None,
    draws: int = DRAWS,
) -> Prediction:
    """The replica formula for x̂ = argmin Σg(yᵢ, (Fx)ᵢ) + Σf(xⱼ), where y arises from Fx₀.

    Array parameters of all the parts broadcast to a curve or a grid.

    Parameters
    ----------
    design : Ensemble
        The law of F, from `ensembles`.
    prior : GaussianMixture
        The law of a coordinate of x₀, from `priors`.
    penalty : Penalty
        A convex f. Only a design that is given by its covariance takes `weights`.
    noise_variance : float or array, at least 0
        Short for `channel=GaussianNoise(noise_variance)`.
    loss : Loss, optional
        A convex g, from `losses`. By default, (y − z)²/2.
    channel : Channel
        The law of y given Fx₀, from `channels`.
    draws : int, at least 2
        The number of samples, where a covariance makes the formula sample the signal's side.

    Returns
    -------
    Prediction
        Under a covariance, a `CorrelatedPrediction`, which has the same errors and `stderr`.

    Raises
    ------
    IllPosedError
        If the estimate has no unique, finite limit.
    ConvergenceError
        If the equations are not solved to their tolerance.

    Examples
    --------
    >>> design, prior = sr.ensembles.Gaussian(2), sr.priors.GaussBernoulli(0.3)
    >>> sr.predict(design, prior, sr.penalties.Lasso([0.05, 0.5]), 0.01).mse.round(4)
    array([0.0087, 0.068 ])
    >>> svm = {"loss": sr.losses.Hinge(), "channel": sr.channels.Sign(flip=0.05)}
    >>> round(sr.predict(design, prior, sr.penalties.Ridge(0.5), **svm).test_error, 3)
    0.253
    """
    _require_kind("design", design, Ensemble)
    loss, channel = checked_model(prior, penalty, noise_variance, loss, channel)
    if isinstance(design, Covariates):
        draws = whole("draws", draws, 2)
        return cast(Prediction, predict_correlated(design, prior, penalty, loss, channel, draws))
    return predict_on(spectrum_of(design), prior, penalty, loss=loss, channel=channel)


def predict_on(
    spectrum: Spectrum,
    prior: GaussianMixture,
    penalty: Penalty,
    noise_variance: Values | None = None,
    *,
    loss: Loss | None = None,
    channel: Channel | None = None,
) -> Prediction:
    """`predict` for a spectrum at hand."""
    loss, channel = checked_model(prior, penalty, noise_variance, loss, channel)
    points, shape = Points.of(spectrum, prior, penalty, loss, channel)
    fields = {name: _shaped(values, shape) for name, values in answers(points).items()}
    return Prediction(**fields, prior=prior, penalty=penalty)


def spectrum_of(design: Ensemble) -> Spectrum:
    """The spectrum of a design on which the formula holds."""
    _require_kind("design", design, Ensemble)
    if isinstance(design, Fixed):
        raise ValueError(
            "the formula needs a rotationally invariant design, and can be far off on a given "
            "matrix: use simulate for the error on it, or Empirical.from_matrix for its spectrum"
        )
    require_known_law(design)
    return design.spectrum()


def checked_model(
    prior: GaussianMixture,
    penalty: Penalty,
    noise_variance: Values | None,
    loss: Loss | None,
    channel: Channel | None,
) -> tuple[Loss, Channel]:
    """The loss and the channel that `predict`'s arguments stand for."""
    _require_kind("prior", prior, GaussianMixture)
    _require_kind("penalty", penalty, Penalty)
    if (noise_variance is None) == (channel is None):
        raise ValueError("give either noise_variance or a channel")
    loss = Squared() if loss is None else loss
    channel = channel if noise_variance is None else GaussianNoise(noise_variance)
    return _require_kind("loss", loss, Loss), _require_kind("channel", channel, Channel)


def _require_kind(name: str, given: Any, base: type) -> Any:
    if not isinstance(given, base):
        home = ".".join(base.__module__.split(".")[:2])
        # A loss may have the name of a channel or a penalty.
        origin = type(given).__module__.split(".")[:2]
        wrong = f" from {'.'.join(origin)}" * (origin[0] == "spectrisk")
        raise TypeError(f"{name} must be an object from {home}, got {given!r:.60}{wrong}")
    return given


def equations_at(points: Points) -> Equations | GeneralEquations:
    """The squared loss sees only the variance of additive noise, and needs two equations."""
    is_plain = points.loss.is_squared and points.responses.is_additive
    return Equations(points) if is_plain else GeneralEquations(points)


def answers(points: Points, aim: float = np.inf) -> dict[str, Array]:
    """A prediction's fields at each point, aiming if asked at a residual below the tolerance."""
    rival, chunks, batches = points.prior.refined(_RIVAL), [], _batches(points)
    for batch in batches:
        part = points[batch]
        part = replace(part, spectrum=part.spectrum.trimmed())
        equations = equations_at(part)
        roots, residual = equations.solve(aim)
        # A pooled sample is fine enough if its roots also solve the equations of other pools.
        if rival:
            moved = equations_at(replace(part, prior=rival)).residuals(roots)[1]
            if moved.max() > _POOLING_ERROR:
                return answers(replace(points, prior=rival.refined(_FINER) or rival), aim)
        chunks.append(equations.answers(roots) | {"residual": residual})
    order = np.argsort(np.concatenate(batches))
    return {name: np.concatenate([chunk[name] for chunk in chunks])[order] for name in chunks[0]}


def _batches(points: Points) -> list[Any]:
    """The points to solve together. On a grid, few need the many nodes of α near 1."""
    size = max(1, _CHUNK[equations_at(points).is_exact] // points.prior.weights.shape[-1])
    order = np.arange(len(points))
    groups, sizes = [order], points.spectrum.sizes
    if len(points) > _GRID and np.ndim(sizes):
        order = np.argsort(points.spectrum.alpha, kind="stable")
        few = sizes[order] <= np.quantile(sizes, _MOST)
        groups = [order[few], order[~few]]
    return [part for g in groups if len(g) for part in np.array_split(g, -(-len(g) // size))]


def _shaped(values: Array, shape: tuple[int, ...]) -> Values:
    return values.reshape(shape) if shape else values.item()
