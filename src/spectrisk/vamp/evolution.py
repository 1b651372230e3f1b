"""State evolution: what each iteration of undamped VAMP does as N → ∞."""

from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array, number
from spectrisk.channels import Channel
from spectrisk.ensembles import Ensemble
from spectrisk.errors import ConvergenceError
from spectrisk.losses import Loss
from spectrisk.penalties import Penalty
from spectrisk.priors import GaussianMixture
from spectrisk.theory.equations import TAU_FLOOR
from spectrisk.theory.general import LEAST_SQUARE, typical_curvature
from spectrisk.theory.linear import LinearStep
from spectrisk.theory.points import Points
from spectrisk.theory.prediction import checked_model, spectrum_of
from spectrisk.theory.rows import label_gain, labelled_rows, noisy_rows
from spectrisk.theory.scalar import scalar_message, scalar_step
from spectrisk.vamp.algorithm import next_A2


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
    penalty: Penalty,
    noise_variance: float | None = None,
    iterations: int = 20,
    *,
    loss: Loss | None = None,
    channel: Channel | None = None,
) -> Evolution:
    """What the first iterations of `run` do as N → ∞. They may cycle, which `predict` does not.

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
    """
    loss, channel = checked_model(prior, penalty, noise_variance, loss, channel)
    point, shape = Points.of(spectrum_of(design), prior, penalty, loss, channel)
    if shape:
        raise ValueError("state evolution takes one setting: use single numbers, not arrays")
    power, one, history = prior.second_moment, np.ones(1), []
    signal = power * point.row_length
    # The linear step first takes the responses as they are: μz₀ + N(0, noise), with a weight.
    mu = np.sqrt(2 / np.pi) * label_gain(point) if point.binary else one
    noise = 1 - mu**2 * signal if point.binary else point.noise_variance
    weight = typical_curvature(loss, np.sqrt(mu**2 * signal + noise))
    A2, tau2, square, overlap = weight * point.units[0], mu**2 * power, 0 * one, 0 * one
    with np.errstate(all="ignore"):
        for iteration in range(int(number("iterations", iterations, 1))):
            linear = LinearStep(point.spectrum, A2 / weight)
            A1, tau1 = weight * linear.A1, linear.tau1(tau2, noise) + TAU_FLOOR * point.units[1]
            scalar = scalar_step(prior, penalty, A1, tau1)
            mse, slope, step = scalar.mse(tau1), scalar.slope, linear.row_step() / weight
            if point.binary:
                second, cross = linear.cavity_moments(square, overlap, power, mu, noise)
                rows = labelled_rows(point, step, second + LEAST_SQUARE, cross)
                lean = np.divide(cross, signal, out=0 * one, where=signal > 0)
                cavity = second - lean * cross
                message = scalar_message(prior, penalty, A1, tau1, mu)
                (m, q), slope = message.overlaps(power, mu, tau1), message.slope
                mse = q - 2 * m + power
            elif not loss.is_squared:
                lean, cavity = one, linear.cavity_variance(tau2, noise) + TAU_FLOOR * signal
                rows = noisy_rows(point, step, cavity)
            history.append(np.concatenate([mse, tau1, tau2, A1, A2, mu]))
            if not np.isfinite(history[-1]).all():
                raise ConvergenceError(f"state evolution overflowed at iteration {iteration + 1}")
            # A mean slope at its margin leaves a `surplus` of the old message in the new one.
            A2 = np.asarray(next_A2(A1, slope))
            kept, surplus = A2 / (A1 + A2), slope - A1 / (A1 + A2)
            tau2 = (scalar.excess + surplus**2 * tau1) / kept**2
            if point.binary:
                overlap = (message.drift + surplus * mu * power) / kept
                square = mu * (message.drift + kept * overlap) + surplus * tau1
                square = (message.spread + surplus * square) / kept**2
            if point.binary or not loss.is_squared:
                weight = np.asarray(next_A2(1 / step, rows.slope))
                kept = weight * step / (1 + weight * step)
                surplus = kept - rows.shrinkage
                mu = (rows.mu + surplus * lean) / kept
                noise = (rows.excess + surplus**2 * cavity) / kept**2
            if point.binary:
                tau2 = square - 2 * mu * overlap + mu**2 * power
    return Evolution(*np.transpose(history))
