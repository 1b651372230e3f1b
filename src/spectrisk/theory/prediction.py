"""`predict`, and what follows from the fixed point."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from spectrisk.arrays import Array, Flags, Values, number, real
from spectrisk.channels import GaussianNoise
from spectrisk.eigenvalues import Spectrum
from spectrisk.ensembles import Ensemble
from spectrisk.errors import ConvergenceError
from spectrisk.penalties import Penalty
from spectrisk.priors import GaussianMixture
from spectrisk.theory.equations import Equations
from spectrisk.theory.scalar import REACH

_CHUNK = 4096  # points × components of the prior that are solved together, which bounds memory
# A sample's pools are checked against slightly more of them, whose edges fall elsewhere. If the
# equations move by more than the last number, the work is done again on several times as many.
_RIVAL, _FINER, _POOLING_ERROR = 1.15, 4, 1e-4
_HALVINGS = 56  # of a bracket, which exhaust a float's 53 bits


@dataclass(frozen=True)
class Prediction:
    """The limit of the estimate x̂. Each attribute is a number, or an array along a curve.

    Attributes
    ----------
    mse, prediction_error, training_residual
        ‖x̂ − x₀‖²/N, ‖F(x̂ − x₀)‖²/N and ‖y − Fx̂‖²/M.
    active_fraction, true_positive_rate, false_discovery_rate
        P(x̂ ≠ 0), P(x̂ ≠ 0 | x₀ ≠ 0) and P(x₀ = 0 | x̂ ≠ 0).
    V, A1, A2, tau1, tau2
        The fixed point: x̂ behaves like the prox of f/A₁ at x₀ + N(0, τ₁).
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
    prediction_error: Values
    training_residual: Values
    V: Values
    A1: Values
    A2: Values
    tau1: Values
    tau2: Values
    residual: Values
    prior: GaussianMixture = field(repr=False)
    penalty: Penalty = field(repr=False)

    @property
    def active_fraction(self) -> Values:
        """P(x̂ ≠ 0)."""
        return self._active @ self.prior.weights

    @property
    def true_positive_rate(self) -> Values:
        """P(x̂ ≠ 0 | x₀ ≠ 0), and 0 if x₀ is always 0."""
        weights = self.prior.weights * ~self._is_null
        return self._active @ weights / (weights.sum() or 1.0)

    @property
    def false_discovery_rate(self) -> Values:
        """P(x₀ = 0 | x̂ ≠ 0), and 0 if x̂ is always 0."""
        false = self._active @ (self.prior.weights * self._is_null)
        return false / np.maximum(self.active_fraction, np.finfo(float).tiny)

    def cdf(self, x: Values) -> Values:
        """P(x̂ ≤ x) for a coordinate of the estimate. `x` broadcasts against the curve."""
        x = real("x", x)
        if np.isnan(x).any():
            raise ValueError("x contains NaN")
        return ndtr(self._standardized(self._preimage(x))) @ self.prior.weights

    def sample(self, size: int, rng: Generator) -> tuple[Array, Array]:
        """`size` pairs (x₀, x̂) from the limiting law. x̂ has a row for each point of a curve."""
        x0, z = self.prior.sample(size, rng), rng.standard_normal(size)
        tau1, A1 = np.expand_dims(self.tau1, -1), np.expand_dims(self.A1, -1)
        penalty = self.penalty.map(lambda values: values[..., None])
        return x0, _prox(penalty, x0 + np.sqrt(tau1) * z, 1 / A1)

    @property
    def _is_null(self) -> Flags:
        return (self.prior.means == 0) & (self.prior.variances == 0)

    @cached_property
    def _active(self) -> Array:
        """P(x̂ ≠ 0) within each component of the prior."""
        below, above = self._preimage(-np.finfo(float).tiny), self._preimage(0.0)
        return ndtr(self._standardized(below)) + ndtr(-self._standardized(above))

    def _standardized(self, r: Array) -> Array:
        spread = np.sqrt(self.prior.variances + np.expand_dims(self.tau1, -1))
        return (r[..., None] - self.prior.means) / spread

    def _preimage(self, x: Values) -> Array:
        """The largest r with prox(r) ≤ x, by bisection on a logarithmic scale."""
        noise, widest = np.sqrt(self.tau1), np.sqrt(self.prior.variances.max() + self.tau1)
        reach = np.abs(self.prior.means).max() + REACH * widest
        position, stride = np.zeros(np.broadcast(x, noise).shape), np.arcsinh(reach / noise)
        for _ in range(_HALVINGS):
            stride = stride / 2
            inside = _prox(self.penalty, noise * np.sinh(position), 1 / self.A1) <= x
            position = position + np.where(inside, stride, -stride)
        return noise * np.sinh(position)


def _prox(penalty: Penalty, v: Array, step: Values) -> Array:
    """The prox, which may be asked here for arguments that the equations never tried."""
    x = penalty.prox(v, step)
    if np.isnan(x).any():
        raise ConvergenceError(f"the prox of {type(penalty).__name__} returned NaN")
    return x


def predict(
    design: Ensemble, prior: GaussianMixture, penalty: Penalty, noise_variance: Values
) -> Prediction:
    """The replica formula for x̂ = argmin ½‖y − Fx‖² + Σf(xᵢ), where y = Fx₀ + noise.

    The design's alpha, the penalty's path and `noise_variance` broadcast to a curve or a grid.

    Parameters
    ----------
    design : Ensemble
        The law of F, from `ensembles`.
    prior : GaussianMixture
        The law of a coordinate of x₀, from `priors`.
    penalty : Penalty
        A convex f, the same for every coefficient.
    noise_variance : float or array, at least 0
        The variance Δ of the Gaussian noise.

    Returns
    -------
    Prediction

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
    """
    _require_kinds(design, prior, penalty)
    return predict_on(design.spectrum(), prior, penalty, noise_variance)


def single_point(
    design: Ensemble, prior: GaussianMixture, penalty: Penalty, noise_variance: float
) -> Equations:
    """The equations of one setting, which must not be a curve."""
    _require_kinds(design, prior, penalty)
    number("alpha", design.alpha)
    if penalty.shape:
        raise ValueError("the penalty's parameters must be single numbers, not arrays")
    channel = GaussianNoise(number("noise_variance", noise_variance))
    return Equations.of(design.spectrum(), prior, penalty, channel)[0]


def _require_kinds(design: Ensemble, prior: GaussianMixture, penalty: Penalty) -> None:
    for name, given, base, home in [
        ("design", design, Ensemble, "ensembles"),
        ("prior", prior, GaussianMixture, "priors"),
        ("penalty", penalty, Penalty, "penalties"),
    ]:
        if not isinstance(given, base):
            raise TypeError(f"{name} must be an object from spectrisk.{home}, got {given!r:.60}")


def predict_on(
    spectrum: Spectrum,
    prior: GaussianMixture,
    penalty: Penalty,
    noise_variance: Values,
    aim: float | None = None,
) -> Prediction:
    """`predict` for a spectrum at hand, aiming if asked at a residual below the tolerance."""
    equations, shape = Equations.of(spectrum, prior, penalty, GaussianNoise(noise_variance))
    size = max(1, _CHUNK // len(prior.weights))
    parts = [slice(start, start + size) for start in range(0, len(equations), size)]
    chunks = [_answers(equations[part], aim) for part in parts]
    fields = {name: np.concatenate([c[name] for c in chunks]).reshape(shape) for name in chunks[0]}
    if rival := prior.refined(_RIVAL):
        # A pooled sample is fine enough if its roots also solve the equations of other pools.
        roots = np.log([fields["A2"].ravel(), fields["tau1"].ravel()] / equations.units)
        other = replace(equations, prior=rival)
        if max(other[part].residuals(roots[:, part])[1].max() for part in parts) > _POOLING_ERROR:
            return predict_on(
                spectrum, rival.refined(_FINER) or rival, penalty, noise_variance, aim
            )
    answers = {name: values if shape else float(values) for name, values in fields.items()}
    return Prediction(**answers, prior=prior, penalty=penalty)


def _answers(equations: Equations, aim: float | None) -> dict[str, Values]:
    A2, tau1, residual = equations.solve(aim)
    linear, scalar = equations.steps(A2, tau1)
    tau2 = scalar.excess / linear.a2**2
    return {
        "mse": scalar.mse(tau1),
        "prediction_error": linear.prediction_error(tau2, equations.noise_variance),
        "training_residual": linear.training_residual(tau2, equations.noise_variance),
        "V": linear.V,
        "A1": linear.A1,
        "A2": A2,
        "tau1": tau1,
        "tau2": tau2,
        "residual": residual,
    }
