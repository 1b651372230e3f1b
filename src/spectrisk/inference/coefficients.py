"""How wrong a fit's coefficients are, and an interval for each true one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array, Indices
from spectrisk.inference import posterior
from spectrisk.inference.gibbs import NOISE, SHARES, SpikeSlabModel
from spectrisk.inference.intervals import Estimates, LinearEstimator, debias
from spectrisk.inference.posterior import MAX_SPARSE_ORDER, PosteriorDraws
from spectrisk.inference.series import likeliest_noise, series_estimates, with_trend
from spectrisk.inference.shifts import find_shifts
from spectrisk.inference.whitening import precision_weighted, whitened, within_groups
from spectrisk.linalg.dataset import Dataset
from spectrisk.memory import require_memory
from spectrisk.priors import GaussianMixture
from spectrisk.selection.training import stored_by_content
from spectrisk.structure.rows import Structure, labelled

# Rows a column. From the first, least squares needs no help from a prior. A series takes it from
# the second, as only it allows for the doubt in the autocorrelation.
_TALL, _ENOUGH = 5, 2
# The posterior has fitted the noise a little, which would bias the intervals towards 0. Every
# prior variance is therefore raised by this share of the mean posterior variance.
_VARIANCE_FLOOR = 0.5
_NOTABLE = 1.3  # a ratio of the robust variance to the classical one that the posterior must heed
_NOISELESS = 1e-6  # a share of y's variance that rounding in the data could explain
_SURPRISE = 4  # standard deviations
_FAR_APART = 2.0  # chains with this gap have found different explanations


class Withheld(Exception):
    """There is no assessment. The message says why."""


class Assessment(NamedTuple):
    """The posterior's draws, and the estimates in the units of F."""

    draws: PosteriorDraws
    estimates: Estimates
    assumption: str  # what the estimates rest on
    is_bounded: bool  # false if the data are silent on a direction that x₀ may well take
    notes: list[str]

    def error_interval(self) -> tuple[float, float]:
        """A 90% interval for the error in X's units. Chains that are apart both get theirs."""
        draws = self.draws
        errors = draws.error if draws.gap > _FAR_APART else draws.error.reshape(1, -1)
        low, high = np.quantile(errors, [0.05, 0.95], axis=1, method="weibull")
        return float(low.min()), float(high.max()) if self.is_bounded else np.inf

    def prior(self, scale: float) -> GaussianMixture:
        """The fitted law of the coefficients, if one of F's is `scale`."""
        wide, narrow = self.draws.wide.mean(), self.draws.narrow.mean()
        power = np.median(self.draws.slab * (self.draws.wide + SHARES[2] * self.draws.narrow))
        slab = power / (wide + SHARES[2] * narrow or 1.0) * scale**2
        return GaussianMixture([max(1 - wide - narrow, 0), wide, narrow], 0 * SHARES, slab * SHARES)


def assess_coefficients(
    data: Dataset,
    structure: Structure,
    fit: Array,
    residuals: Array,
    runs: Indices | None,
    noise: float,
    is_noise_known: bool,
    advance: Callable[[], object],
) -> Assessment:
    """For any `fit`, with each row's held-out residual, and the `runs` of alike neighbours if any.

    `noise` is a guess at the variance of the noise in a row of the mean weight, unless it is known.
    """
    require_assessable(data)
    (M, N), given, is_series = data.shape, data, structure.times is not None
    scatter = structure.scatter(data) / data.weights.sum()
    residuals = structure.means(data, residuals)
    runs = runs if runs is None else labelled(structure.means(data, runs.astype(float)).round())
    data, structure = structure.merged(stored_by_content(data))
    require_assessable(data)
    if structure.times is not None:
        data = with_trend(data, structure.times)
        fit = np.pad(fit, (0, data.shape[1] - N))
    width = np.count_nonzero(data.norms)
    is_tall = data.shape[0] >= _ENOUGH * width and (is_series or _TALL * width <= M)

    # First, the rows are made independent and equally noisy.
    white, averaged, model = precision_weighted(data, residuals), None, None
    if is_series and is_tall:
        averaged, model = series_estimates(white, structure)
    elif is_series:
        model = likeliest_noise(data.target - data.target_mean, structure)
    elif structure.groups is not None:
        model = within_groups(structure.groups, residuals)
    white = whitened(white, structure, model, residuals) if model else white

    # Then the posterior is sampled. Without least squares, it gives the prior of the estimates.
    plain = LinearEstimator.least_squares(white if is_series else data) if is_tall else None
    rotation = plain.decomposition if plain and plain.data is white else None
    shifts = find_shifts(data, structure.factors)
    problem = posterior.pose(white, fit, shifts.directions, rotation)
    mean_weight = data.weights.mean()  # turns a row's noise variance into that of y

    def estimated(problem: SpikeSlabModel) -> tuple[PosteriorDraws, Estimates, float]:
        draws, (means, variances), amounts = posterior.sample(
            problem, white, fit, shifts.directions, noise * mean_weight, N, advance
        )
        floor = _VARIANCE_FLOOR * variances[data.norms > 0].mean()
        estimator = plain or LinearEstimator.best_linear(
            white, means**2 + variances + floor, float(np.median(draws.noise))
        )
        shifted = None if plain else (shifts.directions, amounts[0], amounts[1])
        estimates, excess = debias(estimator, structure.units, advance, shifted)
        if runs is not None:
            estimates = estimates.widened(debias(estimator, runs, advance, shifted)[0])
        return draws, estimates, excess

    draws, estimates, excess = estimated(problem)
    if is_noise_known:
        _require_consistent(
            draws.noise / mean_weight + scatter, noise, problem.scales[NOISE] / mean_weight
        )
    # Unequal noise tempers the likelihood. A robust variance below the model's counts only with
    # least squares, as a wide fit shrinks its own residuals.
    is_tempered = white is data and (excess > _NOTABLE or (is_tall and excess < 1 / _NOTABLE))
    is_fixed = is_noise_known and not (model or scatter)
    if is_tempered or is_fixed:
        redundancy = float(np.clip(excess, 0.01, problem.degrees)) if is_tempered else 1.0
        draws, estimates, _ = estimated(
            problem._replace(redundancy=redundancy, is_noise_known=is_fixed)
        )

    estimates = averaged.widened(estimates) if averaged else estimates
    estimates.stds[:, shifts.unidentified] = np.inf
    estimates = estimates.of_first(N)
    notes = estimates.notes(given)
    is_bounded = not (notes or shifts.has_flat_sum)
    if shifts.has_flat_sum and not notes:
        notes.append(
            "Some columns have a nearly constant sum, so the data hardly show a shift that their "
            "coefficients share, and the error has no upper bound."
        )
    if draws.gap > _FAR_APART:
        notes.append(
            "A sparse and a dense signal both explain the data, so the error's interval has both."
        )
    method = "the best linear predictor, by least squares with robust standard errors"
    if not is_tall:
        method = "a linear model whose standardized coefficients are a priori exchangeable"
    draws = draws._replace(noise=draws.noise / mean_weight + scatter)
    return Assessment(draws, estimates, assumption(method, structure), is_bounded, notes)


def assumption(method: str, structure: Structure) -> str:
    """What some intervals are for, and what they assume of the rows."""
    if structure.times is None:
        return f"{method}; independent {'rows' if structure.groups is None else 'groups'}"
    within = " in each of the independent groups" * (structure.groups is not None)
    return f"{method}; a linear trend, and AR(1) plus white noise{within}"


def require_assessable(data: Dataset) -> None:
    if not data.y.any():
        raise Withheld("the target is constant, so there is nothing to estimate")
    if not data.norms.any():
        raise Withheld("every column is constant, so there is nothing to estimate")
    order = min(data.shape)
    if data.is_sparse and order > MAX_SPARSE_ORDER:
        raise Withheld(
            f"the intervals need a dense {order:,} × {order:,} matrix, and the limit for a sparse "
            f"X is {MAX_SPARSE_ORDER:,} rows or {MAX_SPARSE_ORDER:,} columns"
        )
    copy = 0 if data.is_sparse else data.X.size
    require_memory(8 * (copy + 3 * order**2), "Assessing the fit", "Pass assess=False")


def _require_consistent(draws: Array, given: float, total: float) -> None:
    """A given noise variance must be within a factor of 2 of the data's own, or within chance."""
    ratio, sizes = np.median(draws) / max(given, _NOISELESS * total), np.sqrt(draws)
    is_far = ratio > 2 or (ratio < 0.5 and given > _NOISELESS * total)
    if is_far and abs(sizes.mean() - np.sqrt(given)) > _SURPRISE * sizes.std():
        raise Withheld(
            "the given noise variance contradicts the data, whose noise is far "
            + ("larger" if ratio > 1 else "smaller")
        )
