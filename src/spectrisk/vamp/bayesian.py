"""VAMP with the posterior mean in place of the prox, which learns what it is not told."""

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
from spectrisk.vamp.learning import Fit, LearningRegression, Message

_FIRST_NOISE = 0.1  # the share of y's power that is taken for noise at the start
_KNOWN = 1e12  # draws, as from which τ₁ is known if the noise is
_DECISIVE = 30  # the least `trust`, or `_non_gaussianity`, that tells noise from signal
# On a design that does not look invariant, signals are planted: this many, or this many entries.
_TRIALS, _TRIAL_ENTRIES, _MOST_MISS = 10, 2**16, 1.5
_MOST_MISFIT, _ROUNDING = 3.0, 1e-12
_ADVICE = "For correlated or uneven columns, use ReplicaRegressor or ReplicaClassifier"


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
    _require_fit(F, y, found)
    if not looks_invariant(F):
        _rehearse(F, found.prior, channel or GaussianNoise(found.noise_variance or 0.0), solve)
    return found


def _require_fit(F: Transform, y: Array, found: Posterior) -> None:
    """The residual of a true posterior mean is smaller than the noise and the error together."""
    if found.noise_variance is None:
        return
    allowed = len(y) * found.noise_variance + found.mse * np.sum(F.s**2) + _ROUNDING * (y @ y)
    misfit = np.sum((y - F.matvec(found.x)) ** 2) / allowed
    if misfit > _MOST_MISFIT * (1 + 10 / len(y)):  # few rows may misfit by chance
        raise IllPosedError(
            f"the data contradict the prior or the noise: the residual is {misfit:.2g} times what "
            f"they allow. Leave out those that are not known. {_ADVICE}"
        )


def _rehearse(
    F: Transform, prior: GaussianMixture, channel: Channel, solve: Callable[..., Posterior]
) -> None:
    """Raise unless the same call estimates its error well, on signals whose truth is known."""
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
            if 1 / _MOST_MISS < ratio < _MOST_MISS:
                continue
            fault = f"the error was {ratio:.2g} times its estimate"
        raise IllPosedError(
            "F is too small or too far from rotationally invariant for VAMP's variances: on a "
            f"planted signal, {fault}. {_ADVICE}"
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
    was_calm, last_tau = False, np.inf
    for iteration in range(1, max_iterations + 1):
        # The families of priors compete ever more rarely, and once more before the end.
        denoiser.afresh = was_calm or iteration.bit_count() == 1
        if isinstance(linear, LearningRegression):
            denoiser.trust = linear.trust(state.A2)
        last_x, fresh = state.x, 1 - damper.damping
        if not state.estimate():
            raise ConvergenceError(f"VAMP diverged after {iteration} iterations. {_ADVICE}")
        tau, state.A1 = denoiser.tau, 1 / denoiser.tau
        if keep_history:
            rows.append(state.record)
        step = damper.watch(state.x - last_x)
        is_calm = step <= tolerance * np.sqrt(tau * max(state.slope, SLOPE_MARGIN))
        # Once every coefficient is certain to be on its atom, τ₁ no longer matters.
        is_calm &= abs(tau / last_tau - 1) <= tolerance * fresh or state.slope < LEAST_NOISE
        if is_calm and was_calm:
            break
        was_calm, last_tau = bool(is_calm), tau
        # Only a plain step can confirm a fixed point, as an extrapolation may stall anywhere.
        state.answer(damper.damping, damper.damping, None if is_calm else damper.extrapolate)
    else:
        raise ConvergenceError(f"VAMP did not converge in {iteration} iterations. {_ADVICE}")
    if not prior and denoiser.trust < _DECISIVE and _non_gaussianity(state) < _DECISIVE:
        raise IllPosedError(
            "these data cannot tell the noise from the signal: give noise_variance or the prior. "
            + _ADVICE
        )
    mse, noise = float(state.slope * tau), None if state.denoise_rows else float(1 / linear.weight)
    return Posterior(
        state.x, denoiser.variance, mse, denoiser.prior, noise, iteration, History.of(rows)
    )


def _non_gaussianity(state: Iteration) -> float:
    """N times r₁'s variance times its Fisher information less 1, which is 0 for a Gaussian."""
    return float(len(state.x) * (state.r1.var() * state.A1 * (1 - state.slope) - 1))


class _Denoiser:
    """The posterior mean, under the given prior or one that is fitted to each message."""

    prior: GaussianMixture

    def __init__(self, given: GaussianMixture | None) -> None:
        self.given, self.trust, self.afresh = given, _KNOWN, True
        self.fit: Fit | None = None

    def __call__(self, r: Array, tau: float) -> tuple[Array, float]:
        if self.given:
            self.prior, self.tau = self.given, tau
        else:
            self.fit = Message(r, tau, self.trust).best_fit(self.fit, self.afresh)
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
    """From the prior's mean and variance, or else from a signal that has the power of y."""
    power, row_length = float(np.mean(y**2)), np.sum(F.s**2) / len(y)
    require_moderate("the power of y", power)
    mean = prior.weights @ prior.means if prior else 0.0
    variance = float(prior.variance_about_mean) if prior else power / row_length
    r2, least = np.full(F.shape[1], mean), LEAST_NOISE * power
    linear: Regression
    denoise_rows = None
    if channel is None:
        linear = LearningRegression(F, y, _FIRST_NOISE * power, least)
    elif not channel.binary and len(noises := channel.noise()[1]) == 1:
        linear = Regression(F, y, 1 / max(noises[0], least))
    else:
        denoise_rows = partial(_label_force if channel.binary else _noise_force, channel, y)
        guess, miss = F.matvec(r2), variance * row_length
        force, slope = denoise_rows(guess, miss)
        weight = float(next_A2(1 / miss, slope))
        linear = Regression(F, guess - (miss + 1 / weight) * force, weight)
    return Iteration(linear, denoiser, denoise_rows, r2, 1 / variance)


def _noise_force(channel: Channel, y: Array, guess: Array, miss: float) -> tuple[Array, float]:
    """y − guess is the noise plus N(0, miss), so the noise has a posterior like a coefficient's."""
    weights, variances = channel.noise()
    noise, variance = GaussianMixture(weights, 0 * weights, variances).posterior(y - guess, miss)
    return (guess - y + noise) / miss, float(variance.mean() / miss)


def _label_force(channel: Channel, y: Array, guess: Array, miss: float) -> tuple[Array, float]:
    """From the derivatives of log P(y), which is a mixture of probits in the guess."""
    weights, variances = (values[:, None] for values in channel.noise())
    sharpness = (miss + variances) ** -0.5
    t = sharpness * (y * guess)
    log_chance = log_ndtr(t)
    shares = softmax(log_chance + np.log(weights + TINY), axis=0)
    slopes = shares * sharpness * np.exp(-t * t / 2 - log_chance) / np.sqrt(2 * np.pi)
    score = slopes.sum(axis=0)
    curvature = score**2 + (slopes * sharpness * t).sum(axis=0)
    return -y * score, float(1 - miss * curvature.mean())
