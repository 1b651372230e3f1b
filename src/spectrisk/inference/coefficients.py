"""How wrong a fit's coefficients are, and an interval for each true one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array, Indices
from spectrisk.inference import posterior
from spectrisk.inference.gibbs import NOISE, SHARES, SpikeSlabModel
from spectrisk.inference.intervals import Estimates, LinearEstimator, debias
from spectrisk.inference.posterior import MAX_SPARSE_ORDER, PosteriorDraws
from spectrisk.inference.series import NO_TREND, likeliest_noise, series_estimates, with_trend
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

_LEAST_SQUARES = "the best linear predictor, by least squares with robust standard errors"
_EXCHANGEABLE = "a linear model whose standardized coefficients are a priori exchangeable"
_NEARLY_CONSTANT = (
    "Some columns have a nearly constant sum, so the data hardly show a shift that their "
    "coefficients share, and the error has no upper bound."
)
_TWO_MODES = "A sparse and a dense signal both explain the data, so the error's interval has both."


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
    (M, N), is_series = data.shape, structure.times is not None

    # Copies become one row, and a series gets a trend.
    scatter = structure.scatter(data) / data.weights.sum()
    residuals = structure.means(data, residuals)
    runs = runs if runs is None else labelled(structure.means(data, runs.astype(float)).round())
    data, structure = structure.merged(stored_by_content(data))
    require_assessable(data)
    data = data if structure.times is None else with_trend(data, structure.times)
    fit, width = np.pad(fit, (0, data.shape[1] - N)), np.count_nonzero(data.norms)
    is_tall = bool(data.shape[0] >= _ENOUGH * width and (is_series or _TALL * width <= M))

    # The posterior wants independent rows of equal noise. Least squares takes them as they are.
    white, is_whitened, by_gls = _whitened(data, structure, residuals, is_tall)
    least_squares = LinearEstimator.least_squares(white if is_series else data) if is_tall else None
    svd = least_squares.decomposition if least_squares and least_squares.data is white else None
    shifts, mean_weight = find_shifts(data, structure.factors), data.weights.mean()
    model = posterior.pose(white, fit, shifts.directions, svd)

    def sampled(model: SpikeSlabModel) -> posterior.Posterior:
        start = noise * mean_weight  # the variance of the noise in y
        return posterior.sample(model, white, fit, shifts.directions, start, N, advance)

    def estimated(found: posterior.Posterior) -> tuple[Estimates, float]:
        if least_squares:
            return debias(least_squares, structure, runs, advance)
        (means, variances), (amounts, doubts) = found.own, found.shifts
        prior = means**2 + variances + _VARIANCE_FLOOR * variances[data.norms > 0].mean()
        estimator = LinearEstimator.best_linear(white, prior, float(np.median(found.draws.noise)))
        return debias(estimator, structure, runs, advance, (shifts.directions, amounts, doubts))

    estimates, excess = estimated(found := sampled(model))
    if is_noise_known:
        total = model.scales[NOISE] / mean_weight
        _require_consistent(found.draws.noise / mean_weight + scatter, noise, total)
    # Unequal noise tempers the likelihood. A robust variance below the model's counts only with
    # least squares, as a wide fit shrinks its own residuals.
    is_tempered = white is data and (excess > _NOTABLE or (is_tall and excess < 1 / _NOTABLE))
    is_fixed = is_noise_known and not (is_whitened or scatter)
    if is_tempered or is_fixed:
        redundancy = float(np.clip(excess, 0.01, model.degrees)) if is_tempered else 1.0
        found = sampled(model._replace(redundancy=redundancy, is_noise_known=is_fixed))
        estimates = estimates if is_tall else estimated(found)[0]

    estimates = by_gls.widened(estimates) if by_gls else estimates
    estimates.stds[:, shifts.unidentified] = np.inf
    notes = estimates.notes(data) or [_NEARLY_CONSTANT] * shifts.has_flat_sum
    is_bounded = not notes
    notes += [NO_TREND] * (data.shape[1] > N) + [_TWO_MODES] * (found.draws.gap > _FAR_APART)
    draws = found.draws._replace(noise=found.draws.noise / mean_weight + scatter)
    assumed = assumption(_LEAST_SQUARES if is_tall else _EXCHANGEABLE, structure)
    return Assessment(draws, estimates.of_first(N), assumed, is_bounded, notes)


def _whitened(
    data: Dataset, structure: Structure, residuals: Array, is_tall: bool
) -> tuple[Dataset, bool, Estimates | None]:
    """The rows with independent, equal noise, whether that mixed them, and a tall series' GLS."""
    data, estimates, model = precision_weighted(data, residuals), None, None
    if structure.times is not None and is_tall:
        estimates, model = series_estimates(data, structure)
    elif structure.times is not None:
        model = likeliest_noise(data.target - data.target_mean, structure)
    elif structure.groups is not None:
        model = within_groups(structure.groups, residuals)
    return whitened(data, structure, model, residuals) if model else data, bool(model), estimates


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
