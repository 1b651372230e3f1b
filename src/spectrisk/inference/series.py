"""Regression on a series: generalized least squares, averaged over the noise's autocorrelation.

Each `NoiseModel` on a grid is weighted by its restricted likelihood. The grid runs from independent
noise to a random walk, so no test has to choose between them.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax

from spectrisk.arrays import TINY, Array
from spectrisk.inference.gibbs import LEAST_NOISE
from spectrisk.inference.intervals import Estimates
from spectrisk.inference.whitening import NoiseModel, Sequences
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import orthonormalize
from spectrisk.memory import require_memory
from spectrisk.structure.rows import Structure

# Correlation times run from a fifth of a step to ten times the series' length, in this ratio.
_SHORTEST, _LONGEST, _RATIO = 0.2, 10, 2
# The nugget's variance over that of one step of the process. Each is half as likely as the last.
_NUGGETS = np.append(0.01, 4.0 ** np.arange(10) / 2)
_NEGLIGIBLE = 6  # a model this far below the best in log posterior does not count
_SPANNED = 1e-6  # the share of the trend's variance that columns which hold it leave over
_HORIZONS = 40
# A random walk often looks stationary around a line, but its future does not. For the future, it
# therefore has this prior probability.
_RANDOM_WALK = 0.3

NO_TREND = (
    "The effects are net of a linear trend in time, but the fit and its predictions are not, so "
    "the two may disagree. Make time a column of X to give them one."
)


class _Fit(NamedTuple):
    """Generalized least squares under one model."""

    model: NoiseModel
    log_posterior: float
    coefficients: Array
    root: Array  # times its transpose, their covariance
    noise: float  # the variance of the process
    states: Array  # by group and column, the filtered process at the group's last time
    state_variances: Array


class Widening(NamedTuple):
    """The factor by which the errors at a time exceed the tested ones."""

    times: Array  # ascending from the last time of the fit
    factors: Array

    def at(self, times: Array) -> Array:
        """Past the table it grows in proportion to the horizon, as a trend's error does."""
        beyond = (times - self.times[0]) / (self.times[-1] - self.times[0])
        return np.interp(times, self.times, self.factors) * np.maximum(beyond, 1)


def with_trend(data: Dataset, times: Array) -> Dataset:
    """The data with time as a last column, unless their columns hold it already."""
    trend = data.with_columns(times[:, None] - times.min())
    direction = trend.standardized().F[:, 0] / np.sqrt(data.weights.sum())
    products = data.transpose_times(direction)
    if data.shape[0] > 2 * data.shape[1]:
        explained = np.sum((products @ orthonormalize(data)[0]) ** 2)
    else:  # so many columns could combine into anything
        explained = np.max((products / np.where(data.norms > 0, data.norms, np.inf)) ** 2)
    if explained > 1 - _SPANNED:
        return data
    X = sparse.hstack([data.X, trend.X], "csc") if data.is_sparse else np.c_[data.X, trend.X]
    typical = np.median((data.spread / data.scale)[data.norms > 0])
    return data.with_columns(X).scaled(np.append(data.scale, trend.spread / typical))


def series_estimates(data: Dataset, structure: Structure) -> tuple[Estimates, NoiseModel]:
    """The posterior of each coefficient, and the likeliest model of the noise."""
    require_memory(40 * np.prod(data.shape), "Fitting the series' noise", "Pass assess=False")
    basis, is_identified, _ = orthonormalize(data)
    constant = [data.roots / np.linalg.norm(data.roots)] * data.centred
    columns = np.column_stack([*data.times(basis.T), *constant, data.y])
    fits, weights = _posterior(columns, Sequences.of(structure))
    rank = basis.shape[1]
    centres = np.array([basis @ fit.coefficients[:rank] for fit in fits])
    centre = weights @ centres
    variances = (centres - centre) ** 2 + TINY**0.5
    variances += [np.sum((basis @ fit.root[:rank]) ** 2, axis=1) for fit in fits]
    # The Student's t whose precision has the mixture's mean and mean logarithm.
    precision = weights @ (1 / variances)
    gap = np.log(precision) + weights @ np.log(variances)
    degrees = 1 / (gap + 1 / max(len(columns) - columns.shape[1] + 1, 1))
    std = np.where(is_identified, precision**-0.5, np.inf)
    estimates = Estimates(centre * is_identified, std[None], degrees.clip(1)[None])
    return estimates, fits[weights.argmax()].model


def likeliest_noise(values: Array, structure: Structure) -> NoiseModel:
    """The model of a series of `values` around a straight line."""
    fits, weights = _posterior(_beside_line(values, structure), Sequences.of(structure))
    return fits[weights.argmax()].model


def widening(residuals: Array, structure: Structure, tested: float) -> Widening:
    """From the final fit's residuals, whose future the noise's posterior predicts.

    A future error has a mean, from the last residuals and their drift, and a variance. `tested` is
    the held-out mean squared error.
    """
    sequences, times = Sequences.of(structure), structure.times
    assert times is not None
    columns = _beside_line(residuals, structure)
    fits, weights = _posterior(columns, sequences, _RANDOM_WALK)
    horizons = np.append(0, np.geomspace(sequences.step, _LONGEST * np.ptp(times), _HORIZONS))
    lasts = sequences.times[np.roll(sequences.is_first, -1)]
    steps = (times.max() - lasts + horizons[:, None]) / sequences.step  # by horizon and group
    line = np.c_[np.ones(len(horizons)), 1 + horizons / np.ptp(times)][:, None]

    def squared_error(fit: _Fit) -> Array:
        carried = fit.model.rho**steps
        unknown = line - carried[..., None] * fit.states[:, :-1]
        mean = unknown @ fit.coefficients + carried * fit.states[:, -1]
        variance = fit.noise * (fit.model.nugget + 1 - carried**2 * (1 - fit.state_variances))
        return np.mean(mean**2 + variance + np.sum((unknown @ fit.root) ** 2, axis=-1), axis=1)

    ratios = weights @ [squared_error(fit) for fit in fits] / (tested or np.inf)
    return Widening(times.max() + horizons, np.sqrt(np.maximum.accumulate(ratios.clip(1))))


def _beside_line(values: Array, structure: Structure) -> Array:
    times = structure.times
    assert times is not None
    return np.c_[np.ones(len(times)), (times - times.min()) / np.ptp(times), values]


def _posterior(columns: Array, sequences: Sequences, walk: float = 0) -> tuple[list[_Fit], Array]:
    """The fits of the last column to the others that have any weight, and their weights.

    A long series rules out most of the grid, so the search spreads from a few points, best first.
    `walk` is a prior probability that is set aside for a random walk.
    """
    (means, within), length = sequences.split(columns), max(np.sum(sequences.gaps), 1)
    means = np.asfortranarray(means)
    within = np.linalg.qr(within).R if len(means) < len(columns) else within[:0]
    scales = _SHORTEST * _RATIO ** np.arange(np.log(_LONGEST * length / _SHORTEST) / np.log(_RATIO))
    rhos = np.exp(-1 / scales)
    edges = np.arcsin(
        np.r_[0, np.exp(-1 / (scales[:-1] * _RATIO**0.5)), 1]
    )  # a prior flat in these
    prior = (1 - walk) * np.diff(edges) / edges[-1] + walk * (scales == scales[-1])
    log_prior = np.log(prior)[:, None] - np.log(2) * np.arange(len(_NUGGETS))
    fits: dict[tuple[int, ...], _Fit] = {}

    def visit(points: Iterator[tuple[int, ...]]) -> list[tuple[int, ...]]:
        new: list[tuple[int, ...]] = [
            (i, j) for i, j in points if 0 <= i < len(rhos) and 0 <= j < len(_NUGGETS)
        ]
        new = [point for point in new if point not in fits]
        for i, j in new:
            model = NoiseModel(rhos[i], _NUGGETS[j] * (1 - rhos[i] ** 2))
            fits[i, j] = _fit(means, within, sequences, model, log_prior[i, j])
        return new

    def height(point: tuple[int, ...]) -> float:
        return fits[point].log_posterior

    frontier = visit(product([0, len(rhos) // 2, len(rhos) - 1], [0, len(_NUGGETS) // 3]))
    while frontier and height(max(frontier, key=height)) > max(map(height, fits)) - _NEGLIGIBLE:
        frontier.remove(point := max(frontier, key=height))
        frontier += visit(product(*(range(k - 1, k + 2) for k in point)))
    found = [
        fit for fit in fits.values() if fit.log_posterior > max(map(height, fits)) - _NEGLIGIBLE
    ]
    return found, softmax([fit.log_posterior for fit in found])


def _fit(
    means: Array, within: Array, sequences: Sequences, model: NoiseModel, log_prior: float
) -> _Fit:
    """From the occasions' means, and any rows with the Gram matrix of the deviations from them."""
    white, variances = model.innovations(means, sequences)
    rows = np.vstack([white, within / np.sqrt(model.nugget)]) if len(within) else white
    gram, count = rows.T @ rows, len(sequences.occasions)
    factor = linalg.cholesky(gram[:-1, :-1], lower=True)
    root = linalg.lapack.dtrtri(factor, lower=True)[0].T
    coefficients, degrees = root @ (gram[-1, :-1] @ root), max(count - len(root), 1)
    squares = np.sum((rows[:, -1] - rows[:, :-1] @ coefficients) ** 2)
    noise = max(squares, LEAST_NOISE * gram[-1, -1], TINY**0.5) / degrees
    deviance = np.log(variances).sum() + (count - len(means)) * np.log(model.nugget)
    deviance += 2 * np.log(factor.diagonal()).sum() + degrees * np.log(noise)
    # The Kalman filter's estimate of the process is a mean less the nugget's share of its error.
    last = np.roll(sequences.is_first, -1)
    own, variances = model.nugget / sequences.sizes[last], variances[last]
    states = means[last] - white[last] * (own / np.sqrt(variances))[:, None]
    filtered = states, own * (1 - own / variances)
    return _Fit(model, log_prior - deviance / 2, coefficients, root * noise**0.5, noise, *filtered)
