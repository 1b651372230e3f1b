"""Means with less variance, by control variates: statistics of a draw whose means are exactly 0.

They say how a draw's signal, noise and spectrum differ from typical ones. They use neither the
solution nor the replica formula, so they cannot pull a mean towards it.
"""

import numpy as np
from scipy.special import erf

from spectrisk.arrays import TINY, Array
from spectrisk.priors import Fixed, GaussianMixture
from spectrisk.simulation.draws import Draws, Problems, Source

VARIATE = "variate "  # in a table of draws, it starts the name of each such column
_RIDGES = np.array([1e-3, 0.03, 1.0, 30.0])[:, None]  # in units of ⟨λ⟩: from least squares to Fᵀy
_WIDTHS = np.array([0.1, 0.3, 1.0])  # of bumps around x₀ = 0, in units of its root mean square
_COUNT = 5 * len(_RIDGES) + len(_WIDTHS) + 4  # of the variates. A constant one is not used
_ROUNDING = 1e-9  # a relative variance of y that stands for none


def variates(source: Source, draws: Draws, robust: bool = False) -> Array:
    """The control variates, with a row for each draw. `robust` suits a loss of bounded slope."""
    if not source.has_known_law or source.design.has_teacher:
        return np.zeros((len(draws.y), _COUNT))
    realized = source.design.realized(source.n_features)
    unit, size = float(realized.mean_eigenvalue) or 1.0, float(source.prior.second_moment) or 1.0
    prior = source.prior.scaled(np.asarray(size**-0.5))
    ridges = np.vstack([_of_ridge(source, p, prior, unit, size, robust) for p in draws.in_turn()])
    spectral = np.zeros((len(ridges), len(_RIDGES)))
    if source.is_diagonalized:  # ridge's variance, given the singular values
        spectrum, drawn = realized.spectrum(), draws.scales[:, None] ** 2 / unit
        limit = spectrum.values / unit
        mean = spectrum.average(limit / (limit + _RIDGES) ** 2)
        spectral = (drawn / (drawn + _RIDGES) ** 2).sum(-1) / source.n_features - mean
    return np.hstack([ridges, spectral, _of_signal(prior, draws.x0 / np.sqrt(size))])


def _of_signal(prior: GaussianMixture, x0: Array) -> Array:
    """The share of zeros, the mean square, and the mass near 0 on three scales."""
    zeros = prior.weights @ ((prior.means == 0) & (prior.variances == 0))
    width = _WIDTHS[:, None] ** 2
    blurred = width + prior.variances
    near = (np.sqrt(width / blurred) * np.exp(-(prior.means**2) / (2 * blurred))) @ prior.weights
    bumps = np.exp(-(x0[:, None] ** 2) / (2 * width)).mean(-1) - near
    moments = (x0 == 0).mean(-1) - zeros, (x0**2).mean(-1) - prior.second_moment
    return np.column_stack([*moments, bumps])


def _of_ridge(
    source: Source,
    problems: Problems,
    prior: GaussianMixture,
    unit: float,
    size: float,
    robust: bool,
) -> Array:
    """The terms of the error of Fᵀ diag(gain) y, which is ridge's if F's rows are orthogonal."""
    F, N, x0 = problems.F, source.n_features, problems.x0[:, None] / np.sqrt(size)
    z, shift = np.moveaxis(F @ np.stack([problems.x0, np.ones_like(problems.x0)], -1), -1, 0)
    noise, variance = (part[:, None] for part in _noise(source, z, problems.y, robust))
    lengths, z = np.vecdot(F, F)[:, None] / unit, z[:, None] / np.sqrt(unit * size)
    gain = 1 / (lengths + _RIDGES)
    passed, kept = (gain * noise) @ F / np.sqrt(unit), (gain * z) @ F / np.sqrt(unit)
    mean, independent = prior.weights @ prior.means, not isinstance(source.prior, Fixed)
    expected = (prior.second_moment - mean**2) * lengths + (mean * shift[:, None]) ** 2 / unit
    terms = [
        np.vecdot(passed, passed) - np.vecdot(gain**2 * lengths, variance),
        np.vecdot(passed, x0 - kept),
        np.vecdot(passed, np.sign(x0)),
        np.vecdot(gain, z**2 - expected) * independent,
        lengths.sum(-1) - N,
        (noise**2 - variance).sum(-1),
    ]
    return np.hstack(terms) / N


def _noise(source: Source, z: Array, y: Array, robust: bool) -> tuple[Array, Array]:
    """y less its mean given z, in a unit of order 1, and the variance of that."""
    if not source.channel.has_noise:  # in units of the deviation that each row's own law has
        weights, means, variances = source.channel.components(z)
        mean = np.vecdot(weights, means)
        variance = np.vecdot(weights, (means - mean[..., None]) ** 2 + variances)
        is_random = variance > _ROUNDING * mean**2
        return (y - mean) / np.sqrt(np.where(is_random, variance, np.inf)), 1.0 * is_random
    weights, variances = source.channel.noise()
    if source.channel.binary:
        mean = erf(z[..., None] / np.sqrt(2 * variances + TINY)) @ weights
        return y - mean, 1 - mean**2
    power = weights @ variances
    if robust and power:  # a smooth clip of the noise, at half its mean deviation
        clip = (weights @ np.sqrt(variances) / 2) ** 2
        square = weights @ np.arcsin(variances / (variances + clip)) * 2 / np.pi
        return erf((y - z) / np.sqrt(2 * clip)), np.full_like(z, square)
    return (y - z) / np.sqrt(power or np.inf), np.full_like(z, power > 0)
