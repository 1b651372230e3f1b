"""An interval for each true coefficient of a logistic model, from its unpenalized fit.

Unless rows far outnumber columns, that fit is too large, and noisier than the textbook says. The
replica formula gives both effects from the rows a column and the signal's strength (Sur and
Candès). The textbook's standard errors supply each column's variance given the others.

Rows that the features separate, like those of a level with one class, are fitted exactly in the
limit, whatever the coefficients that the other rows identify. So those other rows are used alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, stdtr

from spectrisk import channels, losses
from spectrisk.arrays import TINY, Array, Flags, Indices
from spectrisk.ensembles import Gaussian
from spectrisk.inference.coefficients import Withheld, require_assessable, without_copies
from spectrisk.inference.intervals import Estimates, Smoother, debias, whitening
from spectrisk.inference.prediction import PredictionError
from spectrisk.linalg.dataset import Dataset
from spectrisk.penalties import Ridge
from spectrisk.priors import GaussBernoulli
from spectrisk.selection.training import stored_by_content
from spectrisk.theory import predict

_COVER = 2  # with at most so many rows a coefficient, even random labels can be separated
_STEPS = 60  # of Newton's method. Each adds about 1 to the log-odds of a row that can be separated
_SETTLED = 1e-6  # in log-odds
_CERTAIN, _FLAT = 1e-100, 1e-12  # a row's least residual, and its least curvature over that
# As shares of a step's longest move: it separates if no row moves back by more than the first, and
# then the rows that move on by more than the second.
_ONE_SIDED, _ONWARD = 1e-9, 1e-3
_LEAST_LEFT = 0.5  # the share of the rows that must not be separated
# Signals are standard deviations of the true log-odds. The formula is solved at a faint one and
# around a guess, and then between the two that bracket the data, until their reaches are close.
_FAINT, _GUESSES, _AROUND = 0.05, (0.5, 100), np.geomspace(0.8, 1.25, 5)
_STRONG = 25  # as an α, or as the inverse of the rows' mean curvature
_ZOOMS, _CLOSE = 8, 1.3
_RIDGE = 1e-3  # relative to the curvature along the signal. It gives an answer past separation


class Separated(Withheld):
    """Too few rows are in doubt. `columns` are those that separate single-handed, if any."""

    def __init__(self, columns: Indices) -> None:
        super().__init__(
            "the features separate the classes, wholly or in many rows, so the data do not bound "
            "their effects"
        )
        self.columns = columns


class _Fit(NamedTuple):
    """The unpenalized fit, and the least-squares problem that is its last Newton step."""

    x: Array
    log_odds: Array
    local: Dataset  # its weights are the rows' weights times their curvatures
    root: Array  # times its transpose, the inverse of the Hessian


class _Correction(NamedTuple):
    """What the formula says of the fit at one strength of signal."""

    widening: float  # the fit's variance over the textbook's
    damping: float  # d log(signal) / d log(the fit's length)


def assess_log_odds(
    data: Dataset, tested: PredictionError, advance: Callable[[], object]
) -> tuple[Estimates, int]:
    """The estimates in the units of F, for labels ±1, and how many rows were separated.

    Of `tested`, only the units matter.
    """
    data, tested = without_copies(stored_by_content(data), tested)
    units, rows, (columns, separated) = tested.units, data.shape[0], _separated_by_columns(data)
    while True:
        if separated.any():
            left = np.flatnonzero(~separated)
            if len(left) < _LEAST_LEFT * rows or not np.ptp(data.target[left]):
                raise Separated(columns)
            data, units = data.subset(left), np.unique(units[left], return_inverse=True)[1]
            separated = _separated_by_columns(data)[1]
            continue
        if data.shape[0] < rows and not data.norms.any():
            raise Separated(columns)
        require_assessable(data)
        basis, is_seen, _ = whitening(data)
        if data.shape[0] <= _COVER * (basis.shape[1] + data.centred):
            raise Withheld(
                "with no more than two rows a feature, the features can separate almost any classes"
            )
        if isinstance(fit := _unpenalized(data, basis, advance), _Fit):
            found = _corrected(data, fit, is_seen, units, advance)
            return found, rows - data.shape[0]
        separated = fit


def _corrected(
    data: Dataset, fit: _Fit, is_seen: Flags, units: Indices, advance: Callable[[], object]
) -> Estimates:
    M, N = data.shape[0], fit.root.shape[1] + data.centred
    weights = fit.local.weights
    leverage = np.concatenate([_squares(rows @ fit.root) for _, rows in fit.local.row_blocks()])
    leverage = np.minimum(leverage + data.centred * weights / weights.sum(), 1 - _FLAT)
    # A row's fitted log-odds exceed those from the other rows by its residual times `reach`.
    kept = weights * (1 - leverage)
    reach = data.weights.mean() * N / kept.sum()
    excess = reach * _slope(fit.log_odds, kept, data.centred)
    correction = _correction(M / N, reach, 1 + excess)
    variance = correction.widening * data.weights.mean() * _squares(fit.root)
    degrees, redundancy = np.full(len(variance), np.inf), 1.0
    if data.is_weighted or units.max() + 1 < M:
        std, degrees = _jackknife(fit, units, advance)
        # The jackknife counts the noise from the other coefficients twice.
        measured = std**2 * (1 - leverage @ leverage / leverage.sum())
        if (is_known := is_seen & np.isfinite(measured)).any():
            redundancy = float(np.median(measured[is_known] / variance[is_known]))
        variance = measured

    inflation = 1 + redundancy * excess
    # A fit that is too long by chance is taken for a stronger signal and shrunk more, which
    # cancels a part of the noise along the signal.
    length = np.sum(fit.local.times(fit.x) ** 2)
    along = fit.x**2 / np.maximum(length * _squares(fit.root), TINY)
    variance = variance * (1 - (1 - correction.damping**2) * along)
    centre = np.where(is_seen, fit.x / inflation, 0.0)
    std = np.where(is_seen, np.sqrt(variance) / inflation, np.inf)
    return Estimates(centre, std, degrees, 2 * stdtr(degrees, -np.abs(centre) / std))


def _separated_by_columns(data: Dataset) -> tuple[Indices, Flags]:
    """The columns whose ranges in the two classes at most touch, and the rows off that point.

    Without an intercept the point must be 0. This spares Newton's method the commonest case.
    """
    sides = (data.X[data.target == label] for label in (-1, 1))
    ends = [end for side in sides for end in (side.min(axis=0), side.max(axis=0))]
    low, high, other_low, other_high = (e.toarray().ravel() if data.is_sparse else e for e in ends)
    below, above = high <= other_low, other_high <= low
    if not data.centred:
        below, above = (high <= 0) & (other_low >= 0), (other_high <= 0) & (low >= 0)
    columns = np.flatnonzero((below | above) & (data.norms > 0))
    points = np.where(below, high + other_low, low + other_high)[columns] / 2 * data.centred
    part = data.X[:, columns]
    if data.is_sparse:
        part = part - sparse.csr_array(np.ones((part.shape[0], 1))) @ sparse.csr_array([points])
        points = 0
    return columns, (part != points).sum(axis=1) > 0


def _unpenalized(data: Dataset, basis: Array, advance: Callable[[], object]) -> _Fit | Flags:
    """The fit, or else rows that are separated. A step of Newton's method settles which.

    One that moves no row's log-odds by 1 yields positive weights under which the classes have equal
    means, so nothing separates them. One that moves no row the wrong way is a separation.
    """
    y, x, z = data.target, np.zeros(data.shape[1]), np.zeros(data.shape[0])

    def loss(z: Array) -> float:
        return float(data.weights @ losses.Logistic().value(y, z))

    for _ in range(_STEPS):
        misses = np.maximum(expit(-y * z), _CERTAIN)
        residuals, curvature = y * misses, misses * np.maximum(expit(y * z), _FLAT)
        weights = data.weights * curvature
        local = Dataset(data.X, residuals / curvature, weights, centred=data.centred)
        local = local.scaled(data.scale)
        try:
            factor = linalg.cholesky(basis.T @ local.gram() @ basis, lower=True)
        except linalg.LinAlgError:  # some direction has lost all its rows' curvature
            break
        shift = data.centred * (data.weights @ residuals) / weights.sum()
        pull = data.transpose_times(data.roots * (residuals - shift * curvature))
        step = basis @ linalg.cho_solve((factor, True), pull @ basis)
        moves = data.times(step) / data.roots
        moves += shift - data.centred * np.average(moves, weights=weights)
        if (np.abs(moves) < _SETTLED * (1 + np.abs(z))).all():
            root = linalg.solve_triangular(factor, basis.T, lower=True).T
            return _Fit(x + step, z + moves, local, root)
        longest = np.abs(moves).max()
        if (y * z).min() > 0:
            break
        if (y * moves).min() >= -_ONE_SIDED * longest:
            return np.asarray(y * moves > _ONWARD * longest)
        share, before = 1.0, loss(z)
        while share * longest > 1 and loss(z + share * moves) > before:  # a move under 1 gains
            share /= 2
        x, z = x + share * step, z + share * moves
        advance()
    return np.ones(len(y), bool)


def _correction(alpha: float, reach: float, inflation: float) -> _Correction:
    """At the signal for which the formula has the data's `reach`.

    The variance of the leave-one-out log-odds would tell the signal too, but a few outlying rows
    can decide it, and it ignores the intercept. The reach comes from the rows that are in doubt.
    """
    # A strong signal counts only by its ratio to α, and the formula is quicker if both are small.
    alpha = min(alpha, max(_STRONG * inflation**2 / reach, _STRONG))
    # Uninflated, the rows' mean curvature is about 1/√(16 + 2π signal²).
    guess = np.sqrt(max((reach * alpha / inflation**2) ** 2 - 16, 0) / (2 * np.pi))
    signals = np.append(_FAINT, np.clip(guess, *_GUESSES) * _AROUND)
    design, ridge = Gaussian(alpha), Ridge(_RIDGE / (reach * alpha) ** 3)
    for _ in range(_ZOOMS):
        prior = GaussBernoulli(1.0, alpha * signals**2)
        found = predict(design, prior, ridge, loss=losses.Logistic(), channel=channels.Logistic())
        reaches = np.asarray(found.V) / alpha
        at = int(np.clip(np.searchsorted(reaches, reach), 1, len(signals) - 1))
        gain = found.overlap / prior.second_moment
        widening = (found.self_overlap - gain * found.overlap) / found.V
        damping = 1 / np.maximum(np.gradient(np.log(gain * signals), np.log(signals)), 1)
        if reach > reaches[-1] and signals[-1] < _GUESSES[1]:
            signals = np.geomspace(signals[-1], 2 * signals[-1], len(signals))
        elif reaches[0] < reach < reaches[-1] and reaches[at] > _CLOSE * reaches[at - 1]:
            signals = np.linspace(signals[at - 1], signals[at], len(signals))
        else:
            break
    return _Correction(*(float(np.interp(reach, reaches, curve)) for curve in (widening, damping)))


def _slope(log_odds: Array, weights: Array, centred: bool) -> float:
    """That of the fitted probabilities against the log-odds.

    One plus this times the reach is the formula's inflation, to within 2%. Unlike the formula, it
    knows of the intercept: where one class is rare, the slope is small and so is the inflation.
    """
    apart = log_odds - centred * np.average(log_odds, weights=weights)
    return float((weights * apart) @ np.tanh(log_odds / 2) / 2 / (weights @ apart**2 or 1.0))


def _jackknife(fit: _Fit, units: Indices, advance: Callable[[], object]) -> tuple[Array, Array]:
    """Standard errors and their degrees of freedom, from one Newton step without each unit."""
    no_shifts = np.zeros((0, len(fit.x))), np.zeros((2, 0))
    found, _ = debias(Smoother.least_squares(fit.local, 1.0), units, *no_shifts, advance)
    return found.std, found.degrees


def _squares(rows: Array) -> Array:
    return np.vecdot(rows, rows)
