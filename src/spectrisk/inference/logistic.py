"""An interval for each true coefficient of a logistic model, from its unpenalized fit.

Unless rows far outnumber columns, that fit is too large, and noisier than the textbook says. The
replica formula gives both effects from the rows a column and the signal's strength (Sur and
Candès). The textbook's standard errors supply each column's variance given the others.

If the features separate some rows, like those of a level with one class, that fit does not exist.
Firth's takes its place.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectrisk import channels, losses
from spectrisk.arrays import TINY, Array, Flags, Indices
from spectrisk.ensembles import Gaussian
from spectrisk.inference.coefficients import Withheld, assumption, require_assessable
from spectrisk.inference.intervals import Estimates, LinearEstimator, debias
from spectrisk.inference.series import NO_TREND, series_estimates, with_trend
from spectrisk.inference.whitening import whitened
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import orthonormalize
from spectrisk.penalties import Ridge
from spectrisk.priors import GaussBernoulli
from spectrisk.selection.training import stored_by_content
from spectrisk.solvers.likelihood import LogisticFit, Separation, firth, maximum_likelihood
from spectrisk.structure.rows import Structure, is_shared
from spectrisk.theory import predict

_COVER = 2  # with at most so many rows a coefficient, even random labels can be separated
# Signals are standard deviations of the true log-odds. The formula is solved at a faint one and
# around a guess, and then between the two that bracket the data, until their responses are close.
_FAINT, _GUESSES, _AROUND = 0.05, (0.5, 100), np.geomspace(0.8, 1.25, 5)
_STRONG = 25  # as an α, or as the inverse of the rows' mean curvature
_ZOOMS, _CLOSE = 8, 1.3
_RIDGE = 1e-3  # relative to the curvature along the signal. It gives an answer past separation


class LogOdds(NamedTuple):
    estimates: Estimates  # in the units of F
    assumption: str
    separated: int  # rows
    notes: list[str]


class _Correction(NamedTuple):
    """What the formula says of the fit at one strength of signal."""

    widening: float  # the fit's variance over the textbook's
    damping: float  # d log(signal) / d log(the fit's length)


def assess_log_odds(
    data: Dataset, structure: Structure, runs: Indices | None, advance: Callable[[], object]
) -> LogOdds:
    """For labels ±1, and the `runs` of alike neighbours if there are any."""
    require_assessable(data)
    data, N = stored_by_content(data), data.shape[1]
    data = data if structure.times is None else with_trend(data, structure.times)
    basis, is_identified, _ = orthonormalize(data)
    if structure.copies.max() + 1 <= _COVER * (basis.shape[1] + data.centred):
        raise Withheld(
            "with no more than two rows a feature, the features can separate almost any classes"
        )
    found = maximum_likelihood(data, basis, advance)
    fit = found if isinstance(found, LogisticFit) else firth(data, basis, advance)

    # The textbook's variance, and where the rows are not plain, the robust ones.
    textbook, leverages = data.weights.mean() * np.vecdot(fit.root, fit.root), fit.leverages()
    stds = np.sqrt(np.where(is_identified, textbook, np.inf))[None]
    plain = Estimates(fit.x, stds, np.full(stds.shape, np.inf))
    is_plain = not (structure.is_declared or data.is_weighted or is_shared(structure.copies))
    robust = None if is_plain else _robust(fit, structure, advance)
    kept = np.sqrt(1 - leverages @ leverages / leverages.sum())  # the share of a typical residual
    if isinstance(found, LogisticFit):
        # The jackknife counts the noise from the other coefficients twice.
        robust = robust and robust._replace(stds=robust.stds * kept)
        estimates, separated = _corrected(data, fit, leverages, plain, robust), 0
        method = "a logistic model, by maximum likelihood as the replica formula corrects it"
    else:
        direction, rows = found or Separation(fit.x, np.ones(data.shape[0], bool))
        plain, separated = plain._replace(stds=stds / kept), int(rows.sum())
        # Separated rows have no residuals to speak of, so a robust variance may be far too small.
        estimates = robust.widened(plain) if robust else plain
        is_unbounded = is_identified & ~_identified_without(data, rows)
        estimates = estimates._replace(open_side=np.sign(direction) * is_unbounded)
        method = "a logistic model, by Firth's penalized likelihood"
    if runs is not None:
        estimates = estimates.widened(_robust(fit, structure._replace(groups=runs), advance))
    notes = [NO_TREND] * (data.shape[1] > N)
    return LogOdds(estimates.of_first(N), assumption(method, structure), separated, notes)


def _robust(fit: LogisticFit, structure: Structure, advance: Callable[[], object]) -> Estimates:
    """Those of the last Newton step, as a regression whose noise has the rows' structure."""
    if structure.times is None:
        found = debias(LinearEstimator.least_squares(fit.working), structure, None, advance)[0]
        return found._replace(centre=fit.x)
    averaged, model = series_estimates(fit.working, structure)
    white = whitened(fit.working, structure, model, fit.working.target)
    found = debias(LinearEstimator.least_squares(white), structure, None, advance)[0]
    return averaged.widened(found)._replace(centre=fit.x + averaged.centre)


def _identified_without(data: Dataset, rows: Flags) -> Flags:
    if rows.all():
        return np.zeros(data.shape[1], bool)
    return orthonormalize(data.subset(np.flatnonzero(~rows)))[1]


def _corrected(
    data: Dataset, fit: LogisticFit, leverages: Array, textbook: Estimates, robust: Estimates | None
) -> Estimates:
    """The estimates without the inflation that few rows a column bring."""
    M, N = data.shape[0], fit.root.shape[1] + data.centred
    # A row's fitted log-odds exceed those from the other rows by its residual times `response`.
    weights = fit.working.weights * (1 - leverages)
    response = data.weights.mean() * N / weights.sum()
    excess = response * _slope(fit.log_odds, weights, data.centred)
    correction = _correction(M / N, response, 1 + excess)
    found, design_effect = textbook._replace(stds=textbook.stds * correction.widening**0.5), 1.0
    if robust and (is_known := np.isfinite(robust.std + found.std)).any():
        design_effect = float(np.median(robust.std[is_known] / found.std[is_known]) ** 2)
    found, inflation = robust or found, 1 + design_effect * excess
    # The signal's strength is estimated from this fit. Noise that lengthens the fit thus raises the
    # inflation too, which leaves the share damping² of the variance along the signal.
    length = np.sum(fit.working.times(fit.x) ** 2)
    along = fit.x**2 / np.maximum(length * np.vecdot(fit.root, fit.root), TINY)
    kept = np.sqrt(1 - (1 - correction.damping**2) * along)
    return found._replace(centre=found.centre / inflation, stds=found.stds * kept / inflation)


def _correction(alpha: float, response: float, inflation: float) -> _Correction:
    """At the signal for which the formula has the data's `response`.

    The variance of the leave-one-out log-odds would tell the signal too, but a few outlying rows
    can decide it, and it ignores the intercept. The response comes from the rows that are in doubt.
    """
    # A strong signal counts only by its ratio to α, and the formula is quicker if both are small.
    alpha = min(alpha, max(_STRONG * inflation**2 / response, _STRONG))
    # Uninflated, the rows' mean curvature is about 1/√(16 + 2π signal²).
    guess = np.sqrt(max((response * alpha / inflation**2) ** 2 - 16, 0) / (2 * np.pi))
    signals = np.append(_FAINT, np.clip(guess, *_GUESSES) * _AROUND)
    design, ridge = Gaussian(alpha), Ridge(_RIDGE / (response * alpha) ** 3)
    for _ in range(_ZOOMS):
        prior = GaussBernoulli(1.0, alpha * signals**2)
        found = predict(design, prior, ridge, loss=losses.Logistic(), channel=channels.Logistic())
        responses = np.asarray(found.V) / alpha
        at = int(np.clip(np.searchsorted(responses, response), 1, len(signals) - 1))
        gain = found.overlap / prior.second_moment
        widening = (found.self_overlap - gain * found.overlap) / found.V
        damping = 1 / np.maximum(np.gradient(np.log(gain * signals), np.log(signals)), 1)
        if response > responses[-1] and signals[-1] < _GUESSES[1]:
            signals = np.geomspace(signals[-1], 2 * signals[-1], len(signals))
        elif responses[0] < response < responses[-1] and responses[at] > _CLOSE * responses[at - 1]:
            signals = np.linspace(signals[at - 1], signals[at], len(signals))
        else:
            break
    return _Correction(
        *(float(np.interp(response, responses, curve)) for curve in (widening, damping))
    )


def _slope(log_odds: Array, weights: Array, centred: bool) -> float:
    """That of the fitted probabilities against the log-odds.

    One plus this times the response is the formula's inflation, to within 2%. Unlike the formula,
    it has an intercept: where one class is rare, the slope is small and so is the inflation.
    """
    apart = log_odds - centred * np.average(log_odds, weights=weights)
    return float((weights * apart) @ np.tanh(log_odds / 2) / 2 / (weights @ apart**2 or 1.0))
