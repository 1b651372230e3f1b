"""VAMP with the posterior mean in place of the prox, which can learn the prior and the noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, softmax

from spectrisk.arrays import TINY, Array, Values, number, require_moderate
from spectrisk.channels import Channel, GaussianNoise
from spectrisk.errors import ConvergenceError, IllPosedError
from spectrisk.parameters import require_known_law
from spectrisk.priors import GaussianMixture
from spectrisk.theory.denoising import noise_of
from spectrisk.transforms import Transform
from spectrisk.vamp.damping import Damper
from spectrisk.vamp.invariance import looks_invariant
from spectrisk.vamp.iteration import (
    LEAST_NOISE,
    SLOPE_MARGIN,
    History,
    Iteration,
    Regression,
    checked_problem,
    next_A2,
)
from spectrisk.vamp.learning import NoiseLearner, PriorFit, PriorLearner, origin_near

_FIRST_NOISE = 0.1  # the share of y's power that is taken for noise at the start
_KNOWN_DOF = 1e12  # τ₁'s degrees of freedom if the noise is given: in effect, infinite
_IDENTIFIED = 30  # the noise is identified if `tau_dof` or `_non_gaussianity` reaches this
# A design that does not look invariant is tested on 10 simulated signals, or on fewer if they have
# 2¹⁶ coefficients in all. Each one's error must be within a factor of 1.5 of its estimate.
_TRIALS, _TRIAL_ENTRIES, _MAX_ERROR_RATIO = 10, 2**16, 1.5
# A mean square of n values may be this many times its expectation, times 1 + _CHANCE · kurtosis/n.
_MAX_EXCESS, _CHANCE = 3.0, 10 / 3
_ROUNDING = 1e-12  # of ‖y‖², in a squared residual
_ADVICE = (
    "For a table with correlated or unevenly scaled columns, use ReplicaRegressor or "
    "ReplicaClassifier. For a blur or a mask, use vamp.run or spectral.lepskii"
)


@dataclass(frozen=True)
class Posterior:
    """The result of `bayes`.

    Attributes
    ----------
    x, variance : array of shape (N,)
        Each coefficient's posterior mean and variance.
    mse : float
        The mean of the variances, which estimates ‖x − x₀‖²/N.
    prior : GaussianMixture
        As given or learned.
    noise_variance : float or None
        As given or learned, if the noise is Gaussian.
    iterations : int
    history : History or None
        `x`, `r1`, `r2`, `A1` and `A2` at each iteration, if they were asked for.
    """

    x: Array
    variance: Array
    mse: float
    prior: GaussianMixture
    noise_variance: float | None
    iterations: int
    history: History | None


def bayes(
    F: ArrayLike | Transform,
    y: ArrayLike,
    prior: GaussianMixture | None = None,
    noise_variance: float | None = None,
    *,
    channel: Channel | None = None,
    max_iterations: int = 1000,
    tolerance: float = 0.01,
    history: bool = False,
) -> Posterior:
    """Bayes-VAMP: the posterior mean of x₀, whose entries are independent draws from a prior.

    Parameters
    ----------
    F : array or Transform of shape (M, N)
    y : array of shape (M,)
    prior : GaussianMixture, optional
        By default it is learned, as a spike at 0 and up to four Gaussians or atoms.
    noise_variance : float, at least 0, optional
        Of Gaussian noise on Fx₀. By default it is learned.
    channel : Channel, optional
        In place of `noise_variance`: labels, or a mixture of noises.
    max_iterations : int
    tolerance : float
        The run has converged when x moves by less than this share of its posterior deviation.
    history : bool
        Whether to keep every iterate.

    Returns
    -------
    Posterior

    Raises
    ------
    ConvergenceError
        If the run does not converge.
    IllPosedError
        If the variances would be wrong, as on a design that is far from rotationally invariant.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> F = sr.ensembles.SubsampledDCT(0.5).operator(2**14, rng)
    >>> x0 = sr.priors.GaussBernoulli(0.1).sample(2**14, rng)
    >>> found = sr.vamp.bayes(F, F @ x0 + rng.normal(0, 0.1, 2**13))
    >>> print(f"{found.mse / np.mean((found.x - x0) ** 2):.0f} {found.noise_variance:.2f}")
    1 0.01
    """
    if noise_variance is not None:
        if channel is not None:
            raise ValueError("give noise_variance or a channel, not both")
        channel = GaussianNoise(number("noise_variance", noise_variance))
    if channel is not None and noise_of(channel)[0].ndim > 1:
        raise ValueError("VAMP takes one channel: its parameters must be single numbers")
    if prior is not None:
        if not isinstance(prior, GaussianMixture):
            raise TypeError(f"prior must be an object from spectrisk.priors, got {prior!r:.60}")
        if prior.shape:
            raise ValueError("VAMP takes one prior: its parameters must be single numbers")
        require_known_law(prior)
        require_moderate("the prior's variance", prior.variance_about_mean)
    limits = int(number("max_iterations", max_iterations, 1)), number("tolerance", tolerance)
    F, y = checked_problem(F, y)
    if not y.any():
        raise ValueError("y is all zeros")
    if channel and channel.binary and (np.abs(y) != 1).any():
        raise ValueError(f"the channel {type(channel).__name__} needs labels −1 and 1")
    solve = partial(_solve, F, prior, channel, *limits)
    found = solve(y, history)
    channel = channel or GaussianNoise(found.noise_variance or 0.0)
    _require_fit(F, y, found, channel)
    if not looks_invariant(F):
        _require_calibration(F, found.prior, channel, solve)
    return found


def _require_fit(F: Transform, y: Array, found: Posterior, channel: Channel) -> None:
    """Raise if the estimate or its residual is far larger than the model expects."""
    prior = found.prior
    deviations = found.x - prior.weights @ prior.means
    _require_typical("the estimate", deviations, prior, 0.0)
    if not channel.binary:
        weights, variances = channel.noise()
        error = float(found.mse * np.sum(F.s**2) + _ROUNDING * (y @ y))
        noise = GaussianMixture(weights, 0 * weights, variances)
        _require_typical("the residual", y - F.matvec(found.x), noise, error / len(y))


def _require_typical(name: str, values: Array, law: GaussianMixture, extra: float) -> None:
    """Compare a mean square with the variance of `law` plus `extra`, allowing for chance."""
    expected = law.variance_about_mean + extra + TINY
    squares = (law.means - law.weights @ law.means) ** 2 / expected
    variances = (law.variances + extra) / expected
    kurtosis = law.weights @ (squares**2 + 6 * squares * variances + 3 * variances**2)
    ratio = np.mean(values**2) / expected
    if ratio > _MAX_EXCESS * (1 + _CHANCE * kurtosis / len(values)):
        raise IllPosedError(
            f"the data contradict the prior or the noise: the mean square of {name} is {ratio:.2g} "
            f"times what they imply. Check their scales, or omit them to learn them. {_ADVICE}"
        )


def _require_calibration(
    F: Transform, prior: GaussianMixture, channel: Channel, solve: Callable[..., Posterior]
) -> None:
    """A parametric bootstrap: raise unless `mse` matches the true error on simulated signals."""
    rng, n = np.random.default_rng(0), F.shape[1]
    for _ in range(min(_TRIALS, -(-_TRIAL_ENTRIES // n))):
        x0 = prior.sample(n, rng)
        try:
            trial = solve(channel.sample(F.matvec(x0), rng), False)
        except (ConvergenceError, ValueError):
            fault = "a run failed"
        else:
            floor = LEAST_NOISE * prior.second_moment
            ratio = (np.mean((trial.x - x0) ** 2) + floor) / (trial.mse + floor)
            if 1 / _MAX_ERROR_RATIO < ratio < _MAX_ERROR_RATIO:
                continue
            fault = f"the error was {ratio:.2g} times its estimate"
        raise IllPosedError(
            "F is too small or too far from rotationally invariant for VAMP's variances: on a "
            f"simulated signal, {fault}. {_ADVICE}"
        )


def _solve(
    F: Transform,
    prior: GaussianMixture | None,
    channel: Channel | None,
    max_iterations: int,
    tolerance: float,
    y: Array,
    keep_history: bool,
) -> Posterior:
    denoiser, damper = _Denoiser(prior), Damper()
    state = _start(F, y, prior, channel, denoiser)
    linear, rows = state.linear, list[tuple[Values, ...]]()
    was_small, last_tau = False, np.inf
    for iteration in range(1, max_iterations + 1):
        # The prior's family is selected anew at iterations 1, 2, 4, … and before stopping.
        denoiser.reselect = was_small or iteration.bit_count() == 1
        if isinstance(linear, NoiseLearner):
            denoiser.tau_dof = linear.tau_dof(state.A2)
        last_x, step_share = state.x, 1 - damper.damping
        if not state.denoising_step():
            raise ConvergenceError(f"VAMP diverged after {iteration} iterations. {_ADVICE}")
        tau, state.A1 = denoiser.tau, 1 / denoiser.tau
        if keep_history:
            rows.append(state.record)
        step = damper.adapt(state.x - last_x)
        is_small = step <= tolerance * np.sqrt(tau * max(state.slope, SLOPE_MARGIN))
        # After exact recovery the posterior variance is 0, and τ₁ need not settle.
        is_small &= abs(tau / last_tau - 1) <= tolerance * step_share or state.slope < LEAST_NOISE
        if is_small and was_small:
            break
        was_small, last_tau = bool(is_small), tau
        # Extrapolation can stall away from a fixed point, so the confirming step omits it.
        state.linear_step(damper.damping, damper.damping, None if is_small else damper.extrapolate)
    else:
        raise ConvergenceError(
            f"VAMP did not converge in {iteration} iterations. A given prior or noise may be "
            f"wrong, or F too far from rotationally invariant. {_ADVICE}"
        )
    if not prior and denoiser.tau_dof < _IDENTIFIED and _non_gaussianity(state) < _IDENTIFIED:
        raise IllPosedError(
            "the noise cannot be told from the signal, since the signal looks Gaussian and F's "
            "singular values are too alike: give noise_variance or the prior. " + _ADVICE
        )
    mse, noise = float(state.slope * tau), None if state.denoise_rows else float(1 / linear.weight)
    return Posterior(
        state.x, denoiser.variance, mse, denoiser.prior, noise, iteration, History.of(rows)
    )


def _non_gaussianity(state: Iteration) -> float:
    """N (J var r₁ − 1), where J is the Fisher information of r₁'s law. It is 0 for a Gaussian."""
    return float(len(state.x) * (state.r1.var() * state.A1 * (1 - state.slope) - 1))


class _Denoiser:
    """The posterior mean, under the given prior or one that is fitted to each message."""

    prior: GaussianMixture

    def __init__(self, given: GaussianMixture | None) -> None:
        self.given, self.tau_dof, self.reselect = given, _KNOWN_DOF, True
        self.fit: PriorFit | None = None

    def __call__(self, r: Array, tau: float) -> tuple[Array, float]:
        if self.given:
            self.prior, self.tau = self.given, tau
        else:
            self.fit = PriorLearner(r, tau, self.tau_dof).best_fit(self.fit, self.reselect)
            self.prior, self.tau = self.fit.prior(len(r)), self.fit.tau
        x, self.variance = self.prior.posterior(r, self.tau)
        return x, float(self.variance.mean() / self.tau)


def _start(
    F: Transform,
    y: Array,
    prior: GaussianMixture | None,
    channel: Channel | None,
    denoiser: _Denoiser,
) -> Iteration:
    """From the prior's mean and variance, or else from moment estimates of them."""
    power, row_length = float(np.mean(y**2)), np.sum(F.s**2) / len(y)
    require_moderate("the power of y", power)
    least = LEAST_NOISE * power
    if prior:
        mean, variance = float(prior.weights @ prior.means), float(prior.variance_about_mean)
    else:
        # A ridge regression of y on the rows' sums, which may all be near 0.
        sums = F.matvec(np.ones(F.shape[1]))
        mean = float(sums @ y / (sums @ sums + row_length))
        mean = origin_near(mean, np.sqrt(np.mean((y - mean * sums) ** 2) / row_length))
        power = max(float(np.mean((y - mean * sums) ** 2)), least)
        variance = power / row_length
    r2 = np.full(F.shape[1], mean)
    linear: Regression
    denoise_rows = None
    if channel is None:
        linear = NoiseLearner(F, y, _FIRST_NOISE * power, least)
    elif not channel.binary and len(noises := channel.noise()[1]) == 1:
        linear = Regression(F, y, 1 / max(noises[0], least))
    else:
        denoise_rows = partial(
            _denoise_labels if channel.binary else _denoise_responses, channel, y
        )
        p, v = F.matvec(r2), variance * row_length
        gradient, slope = denoise_rows(p, v)
        weight = float(next_A2(1 / v, slope))
        linear = Regression(F, p - (v + 1 / weight) * gradient, weight)
    return Iteration(linear, denoiser, denoise_rows, r2, 1 / variance)


def _denoise_responses(channel: Channel, y: Array, p: Array, v: float) -> tuple[Array, float]:
    """A `RowDenoiser` for z₀ ~ N(p, v). As y − p = noise + N(0, v), it denoises the noise."""
    weights, variances = channel.noise()
    noise, variance = GaussianMixture(weights, 0 * weights, variances).posterior(y - p, v)
    return (p - y + noise) / v, float(variance.mean() / v)


def _denoise_labels(channel: Channel, y: Array, p: Array, v: float) -> tuple[Array, float]:
    """A `RowDenoiser` for z₀ ~ N(p, v), from the derivatives of log P(y | p), a probit mixture."""
    weights, variances = (values[:, None] for values in channel.noise())
    inverse_sd = (v + variances) ** -0.5
    t = inverse_sd * (y * p)
    log_probit = log_ndtr(t)
    responsibilities = softmax(log_probit + np.log(weights + TINY), axis=0)
    slopes = responsibilities * inverse_sd * np.exp(-t * t / 2 - log_probit) / np.sqrt(2 * np.pi)
    score = slopes.sum(axis=0)
    curvature = score**2 + (slopes * inverse_sd * t).sum(axis=0)
    return -y * score, float(1 - v * curvature.mean())
