"""State evolution: what each iteration of undamped VAMP does as N → ∞."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array, Values, number, require_moderate
from spectrisk.channels import Channel
from spectrisk.eigenvalues import Spectrum
from spectrisk.ensembles import Ensemble
from spectrisk.errors import ConvergenceError
from spectrisk.losses import Loss
from spectrisk.penalties import Penalty, Ridge
from spectrisk.priors import GaussianMixture
from spectrisk.theory.denoising import Rows, denoise, noise_of
from spectrisk.theory.equations import TAU_FLOOR
from spectrisk.theory.general import LEAST_SQUARE
from spectrisk.theory.linear import LinearStep
from spectrisk.theory.points import Points
from spectrisk.theory.prediction import checked_model, spectrum_of
from spectrisk.theory.responses import typical_curvature
from spectrisk.theory.rows import Cavity, row_step
from spectrisk.theory.scalar import scalar_message, scalar_step
from spectrisk.vamp.iteration import LEAST_NOISE, next_A2


class Evolution(NamedTuple):
    """One entry an iteration, in step with `History`. r₁ − mu · x₀ is N(0, tau1)."""

    mse: Array
    tau1: Array
    tau2: Array
    A1: Array
    A2: Array
    mu: Array


def state_evolution(
    design: Ensemble,
    prior: GaussianMixture,
    penalty: Penalty | None = None,
    noise_variance: float | None = None,
    iterations: int = 20,
    *,
    loss: Loss | None = None,
    channel: Channel | None = None,
) -> Evolution:
    """What the first iterations of `run` do as N → ∞. They may cycle, which `predict` does not.

    Without a penalty, those of `bayes` with the true prior and channel.

    Parameters
    ----------
    design, prior, penalty, noise_variance, loss, channel
        As for `predict`, but one setting and not a curve.
    iterations : int

    Returns
    -------
    Evolution
        `mse`, `tau1`, `tau2`, `A1`, `A2` and `mu`, with one entry an iteration.

    Examples
    --------
    >>> design, prior = sr.ensembles.Gaussian(2), sr.priors.GaussBernoulli(0.3)
    >>> sr.vamp.state_evolution(design, prior, sr.penalties.Lasso(0.05), 0.01, 3).mse.round(3)
    array([0.047, 0.01 , 0.009])
    >>> sr.vamp.state_evolution(design, prior, noise_variance=0.01, iterations=3).mse.round(3)
    array([0.009, 0.006, 0.006])
    """
    if penalty is None and loss is not None:
        raise ValueError("a loss needs a penalty: the posterior mean has neither")
    any_penalty = Ridge(0) if penalty is None else penalty
    loss, channel = checked_model(prior, any_penalty, noise_variance, loss, channel)
    point, shape = Points.of(spectrum_of(design), prior, any_penalty, loss, channel)
    if shape:
        raise ValueError("state evolution takes one setting: use single numbers, not arrays")
    if penalty is None:
        require_moderate("the prior's variance", prior.variance_about_mean)
    evolve = _under_noise if point.responses.is_additive else _under_any_channel
    states = (
        _of_posterior_mean(point.spectrum, prior, channel) if penalty is None else evolve(point)
    )
    with np.errstate(all="ignore"):
        steps = np.hstack([*islice(states, int(number("iterations", iterations, 1)))])
    if not (finite := np.isfinite(steps).all(axis=0)).all():
        raise ConvergenceError(f"state evolution overflowed at iteration {finite.argmin() + 1}")
    return Evolution(*steps)


def _under_noise(point: Points) -> Iterator[Array]:
    """Messages are the truth plus an error, so each has a precision and a variance."""
    (gain, power), tau2, noise = point.units, point.prior.second_moment, point.noise_variance
    weight = typical_curvature(point.loss, np.sqrt(tau2 * point.row_length + noise))
    A2 = weight * gain
    while True:
        linear = LinearStep(point.spectrum, A2 / weight)
        A1, tau1 = weight * linear.A1, linear.tau1(tau2, noise) + TAU_FLOOR * power
        scalar = scalar_step(point.prior, point.penalty, A1, tau1)
        yield np.array(np.broadcast_arrays(scalar.mse(tau1), tau1, tau2, A1, A2, 1.0))
        if not point.loss.is_squared:
            step = linear.row_step() / weight
            variance = linear.cavity_variance(tau2, noise) + TAU_FLOOR * power * point.row_length
            rows = row_step(point.responses, step, Cavity(miss=variance))
            weight, kept, clipped = _passed(1 / step, rows.slope)
            noise = (rows.excess + clipped**2 * variance) / kept**2
        A2, kept, clipped = _passed(A1, scalar.slope)
        tau2 = (scalar.excess + clipped**2 * tau1) / kept**2


def _under_any_channel(point: Points) -> Iterator[Array]:
    """Messages also have an overlap with the truth. The first responses are y itself."""
    power, given = point.prior.second_moment, point.responses
    signal, (mu, y_square) = given.signal, given.moments
    noise, weight = y_square - mu**2 * signal, typical_curvature(point.loss, np.sqrt(y_square))
    A2, (square, overlap) = weight * point.units[0], np.zeros((2, 1))
    while True:
        linear = LinearStep(point.spectrum, A2 / weight)
        tau2 = square - 2 * mu * overlap + mu**2 * power
        A1, tau1 = weight * linear.A1, np.asarray(linear.tau1(tau2, noise))
        scalar = scalar_message(point.prior, point.penalty, A1, tau1, mu)
        m, q = scalar.overlaps(power, mu, tau1)
        yield np.array([q - 2 * m + power, tau1, tau2, A1, A2, mu])
        step = linear.row_step() / weight
        second, cross = linear.cavity_moments(square, overlap, power, mu, noise)
        rows = row_step(given, step, Cavity(second + LEAST_SQUARE * given.size**2, cross))
        A2, kept, clipped = _passed(A1, scalar.slope)
        overlap = (scalar.drift + clipped * mu * power) / kept
        mixed = mu * (scalar.drift + kept * overlap) + clipped * tau1
        square = (scalar.spread + clipped * mixed) / kept**2
        weight, kept, clipped = _passed(1 / step, rows.slope)
        coefficient = cross / signal if power else 0.0  # the cavity field's regression on z₀
        mu = (rows.mu + clipped * coefficient) / kept
        noise = (rows.excess + clipped**2 * (second - coefficient * cross)) / kept**2


def _of_posterior_mean(
    spectrum: Spectrum, prior: GaussianMixture, channel: Channel
) -> Iterator[Array]:
    """Each message's precision is the inverse of its error's variance."""
    mixture = np.array([prior.weights, prior.means, prior.variances])[:, None]
    row_length, (weights, noises) = spectrum.mean / spectrum.alpha, noise_of(channel)
    power = np.reshape(prior.second_moment * row_length, 1)
    least = LEAST_NOISE * (power + (0 if channel.binary else noises.min()))
    rows = Rows(weights[None], np.maximum(noises, least)[None], power, channel.binary)
    tau2 = np.reshape(prior.variance_about_mean, 1)
    noise, _ = rows.equivalent_noise(tau2 * row_length)
    while True:
        linear = LinearStep(spectrum, noise / tau2)
        tau1 = noise / linear.A1
        mse = denoise(mixture, tau1).mmse
        yield np.array(np.broadcast_arrays(mse, tau1, tau2, 1 / tau1, 1 / tau2, 1.0))
        noise, _ = rows.equivalent_noise(linear.row_step() * noise)
        tau2 = 1 / np.asarray(next_A2(1 / tau1, mse / tau1))


def _passed(precision: Values, slope: Array) -> tuple[Array, Array, Array]:
    """The precision that a prox passes on, its share of the total, and slope − clipped slope.

    The last is 0 unless `next_A2` clips. That multiple of the old message then stays in the new.
    """
    passed = np.asarray(next_A2(precision, slope))
    return passed, passed / (precision + passed), slope - precision / (precision + passed)
