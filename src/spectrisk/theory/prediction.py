"""`predict`, and what follows from the fixed point."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from spectrisk.arrays import Array, Values, bounded, number, real
from spectrisk.eigenvalues import Spectrum
from spectrisk.ensembles import Ensemble
from spectrisk.penalties import Penalty, require_convex
from spectrisk.priors import GaussianMixture
from spectrisk.theory.equations import Equations
from spectrisk.theory.root import solve_equations

_CHUNK = 4096  # points × components of the prior that are solved together, which bounds memory


@dataclass(frozen=True)
class Prediction:
    """The limit of the estimate x̂. Each field is a number, or an array along a curve."""

    mse: Values  # ‖x̂ − x₀‖²/N
    prediction_error: Values  # ‖F(x̂ − x₀)‖²/N
    training_residual: Values  # ‖y − Fx̂‖²/M
    V: Values
    A1: Values
    A2: Values
    tau1: Values
    tau2: Values
    residual: Values  # of the replica equations, relative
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
        return ndtr(self._standardized(self._preimage(real("x", x)))) @ self.prior.weights

    def sample(self, size: int, rng: Generator) -> tuple[Array, Array]:
        """`size` pairs (x₀, x̂) from the limiting law. x̂ has a row for each point of a curve."""
        x0, z = self.prior.sample(size, rng), rng.standard_normal(size)
        tau1, A1 = np.expand_dims(self.tau1, -1), np.expand_dims(self.A1, -1)
        penalty = self.penalty.map(lambda values: values[..., None])
        return x0, penalty.prox(x0 + np.sqrt(tau1) * z, 1 / A1)

    @property
    def _is_null(self) -> Values:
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
        noise = np.sqrt(self.tau1)
        reach = np.abs(self.prior.means).max() + 40 * np.sqrt(
            self.prior.variances.max() + self.tau1
        )
        position, stride = np.zeros(np.broadcast(x, noise).shape), np.arcsinh(reach / noise)
        for _ in range(56):
            stride = stride / 2
            inside = self.penalty.prox(noise * np.sinh(position), 1 / self.A1) <= x
            position = position + np.where(inside, stride, -stride)
        return noise * np.sinh(position)


def predict(
    design: Ensemble, prior: GaussianMixture, penalty: Penalty, noise_variance: Values
) -> Prediction:
    """The replica formula for argmin ½‖y − Fx‖² + f(x), where y = Fx₀ + N(0, noise_variance).

    The design's alpha, the penalty's parameters and `noise_variance` broadcast to a curve.
    Raises `IllPosedError` if the estimate has no finite limit, and `ConvergenceError` if the
    equations are not solved to their tolerance.
    """
    require_model(design, prior, penalty)
    return predict_on(design.spectrum(), prior, penalty, noise_variance)


def require_model(design: Ensemble, prior: GaussianMixture, penalty: Penalty) -> None:
    for name, given, base, home in [
        ("design", design, Ensemble, "ensembles"),
        ("prior", prior, GaussianMixture, "priors"),
        ("penalty", penalty, Penalty, "penalties"),
    ]:
        if not isinstance(given, base):
            raise TypeError(f"{name} must be an object from spectrisk.{home}, got {given!r:.60}")
    if penalty.n_coefficients:
        raise ValueError("the theory needs one penalty for all coefficients: drop the weights")


def require_single(
    design: Ensemble, prior: GaussianMixture, penalty: Penalty, noise_variance: float
) -> None:
    """One setting, not a curve."""
    require_model(design, prior, penalty)
    number("alpha", design.alpha), number("noise_variance", noise_variance)
    if penalty.shape:
        raise ValueError("the penalty's parameters must be single numbers, not arrays")


def predict_on(
    spectrum: Spectrum, prior: GaussianMixture, penalty: Penalty, noise_variance: Values
) -> Prediction:
    """`predict` for a spectrum at hand."""
    noise_variance = bounded("noise_variance", noise_variance)
    step = 1 / float(np.mean(spectrum.mean))
    require_convex(penalty, np.sqrt(prior.second_moment + np.mean(noise_variance) * step), step)
    equations, shape = Equations.flattened(spectrum, prior, penalty, noise_variance)
    size = max(1, _CHUNK // len(prior.weights))
    chunks = [_solve(equations[start : start + size]) for start in range(0, len(equations), size)]
    fields = {name: np.concatenate([c[name] for c in chunks]).reshape(shape) for name in chunks[0]}
    answers = {name: values if shape else float(values) for name, values in fields.items()}
    return Prediction(**answers, prior=prior, penalty=penalty)


def _solve(equations: Equations) -> dict[str, Array]:
    A2, tau1, residual = solve_equations(equations)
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
