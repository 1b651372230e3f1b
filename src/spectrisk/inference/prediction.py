"""How well a fit will predict new rows, from the residuals of held-out ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.selection.folds import Folds, contiguous, dealt
from spectrisk.selection.holdout import HeldOut

_LAGS = 3  # a fit that interpolates the noise can hide its correlation at one lag, not at three
_FALSE_ALARM = 1e-3  # the chance that independent rows are taken for a series
_BLOCKS = 10
_FEW_REVERSALS = 0.1  # the share of steps against the order, in a table that is sorted by parts
_INSIDE = 0.25  # of the changes of class, if sorted within keys: half, but for pure cells
_PROBES, _ALIKE = 16, 0.3  # random combinations of columns, and a high correlation of neighbours
_CLEAR_RISE = 2.5  # in standard errors, from holding out single rows to holding out runs


class PredictionError(NamedTuple):
    """The error on new rows, and the sizes of residual that bound a prediction."""

    error: float  # the mean squared error, or for labels the log-loss
    error_std: float
    r2: float  # 1 − error / that of predicting the mean
    r2_std: float
    sizes: Array  # the absolute residuals, ascending
    levels: Array  # the least chance that a new residual is within each size
    residuals: Array  # by row
    units: Indices  # the rows' independent units: in a series, runs of neighbours
    is_series: bool
    wrong_labels: tuple[float, float] | None  # their share, and its standard error

    def times(self, unit: float) -> "PredictionError":
        """The same for a target that is `unit` times as large."""
        error, error_std = self.error * unit**2, self.error_std * unit**2
        sizes, residuals = self.sizes * unit, self.residuals * unit
        return self._replace(error=error, error_std=error_std, sizes=sizes, residuals=residuals)

    def margin(self, level: float) -> float:
        """The half-width of a prediction interval: infinite if the rows are too few."""
        return float(np.append(self.sizes, np.inf)[np.searchsorted(self.levels, level - 1e-12)])

    @property
    def beats_the_mean(self) -> bool:
        """Choosing among fits to pure noise gains an R² of up to about 1/√M, however steadily."""
        return self.r2 > max(2 * self.r2_std, len(self.units) ** -0.5)

    def notes(self) -> list[str]:
        notes = []
        if not self.beats_the_mean:
            mean = "the classes' shares" if self.wrong_labels else "the mean"
            notes.append(f"The model predicts no better than {mean}, as far as these data show.")
        if self.is_series:
            notes.append(
                "Neighbouring rows share their noise, as in a time series, so the test error "
                "comes from holding out whole blocks of rows. Folds in time order may choose a "
                "better penalty."
            )
        return notes


def assess_prediction(
    data: Dataset,
    held: HeldOut,
    units: Indices,
    fitted_degrees: float,
    validate: Callable[[Folds], HeldOut],
) -> PredictionError:
    """From one fit's held-out residuals. `validate` gives those of other folds, for a series."""
    rows = data.shape[0]
    if is_series := _is_series(data, held, units, validate):
        held = max(held, validate(contiguous(rows, _BLOCKS)), key=lambda h: float(h.error))
        units = _runs(units)

    baseline = held.of_the_mean(data)
    error, variance = float(held.error), float(baseline.error) or np.inf
    influence = (held.losses - error / variance * baseline.losses) / variance
    del baseline  # its vectors count on a tall table
    # The folds share their training rows, and the true error varies with those rows too. For least
    # squares that adds about four times the degrees of freedom per unit, and at most doubles.
    widening = np.sqrt(1 + min(4 * fitted_degrees / (units.max() + 1), 1))
    # Very few units may agree by chance, so the relative error is at least one over their number.
    masses = np.bincount(units[held.rows], held.weights / held.weights.sum())
    least, wrong_labels = error * float(masses @ masses), None
    if held.margins is not None:
        wrong = (1 - np.sign(held.margins)) / 2
        std = max(widening * held.standard_error(wrong, units), masses @ masses)
        wrong_labels = float(np.average(wrong, weights=held.weights)), float(std)
    order = np.argsort(np.abs(held.residuals))
    return PredictionError(
        error=error,
        error_std=max(float(widening * held.error_std(units)), least),
        r2=1 - error / variance if variance < np.inf else 0.0,
        r2_std=max(float(widening * held.standard_error(influence, units)), least / variance),
        sizes=np.abs(held.residuals[order]),
        # The new row counts as one more, of the mean weight, as in conformal prediction.
        levels=np.cumsum(held.weights[order]) / (held.weights.sum() + held.weights.mean()),
        residuals=_by_row(data, held.rows, held.residuals),
        units=units,
        is_series=is_series,
        wrong_labels=wrong_labels,
    )


def _is_series(
    data: Dataset, held: HeldOut, units: Indices, validate: Callable[[Folds], HeldOut]
) -> bool:
    """Whether neighbouring rows have alike residuals, or have helped to predict each other.

    The second shows when a flexible fit has followed the shared noise and left none behind.
    """
    if _is_sorted_by_target(data):
        return False
    is_alone = np.bincount(units)[units] == 1
    if _is_autocorrelated(_by_row(data, held.rows, held.residuals) * is_alone):
        return True
    if not _is_autocorrelated((data.target - data.target.mean()) * is_alone):
        return False
    runs = _runs(units)
    apart = validate(dealt(runs, _BLOCKS))
    rise = _by_row(data, apart.rows, apart.losses) - _by_row(data, held.rows, held.losses)
    std = held.standard_error(rise[held.rows], runs)
    return bool(np.average(rise[held.rows], weights=held.weights) > _CLEAR_RISE * std)


def _is_sorted_by_target(data: Dataset) -> bool:
    """Wholly, roughly or in stretches. If time has put it in order, the features are alike too."""
    if _is_sorted_by_class(data):
        return True
    runs = np.arange(data.shape[0]) // round(data.shape[0] ** 0.5)
    means = np.bincount(runs, data.target) / np.bincount(runs)
    steps = map(np.diff, (data.target, means))
    if min(min(np.mean(s < 0), np.mean(s > 0)) for s in steps if len(s)) > _FEW_REVERSALS:
        return False
    sketch = data.times(np.random.default_rng(0).standard_normal((_PROBES, data.shape[1])))
    sketch -= np.outer(sketch @ data.y, data.y / (data.y @ data.y or 1.0))
    return bool(np.vdot(sketch[:, 1:], sketch[:, :-1]) <= _ALIKE * np.vdot(sketch, sketch))


def _is_sorted_by_class(data: Dataset) -> bool:
    """Whether one class precedes the other, in the whole table or wherever some columns agree.

    Those are the outer keys of the sorting, which change less often than the class does.
    """
    steps = np.diff(data.target)
    changes = np.count_nonzero(steps)
    if len(np.unique(data.target)) != 2:
        return False
    differs = data.X[1:] != data.X[:-1]
    keys = np.flatnonzero(differs.sum(axis=0) < changes)
    inside = steps[(steps != 0) & (differs[:, keys].sum(axis=1) == 0)]
    return bool(len(inside) >= _INSIDE * changes and not np.ptp(inside))


def _is_autocorrelated(values: Array) -> bool:
    """Zeros stand for absent rows. Weights, or the lack of an intercept, leave the rest a mean."""
    values, surprise = values / (np.abs(values).max() or 1.0), 0.0
    values -= (values != 0) * values.sum() / max(np.count_nonzero(values), 1)
    for lag in range(1, _LAGS + 1):
        products = values[lag:] * values[:-lag]
        surprise += products.sum() ** 2 / float(products @ products or 1.0)
    return bool(surprise > chdtri(_LAGS, _FALSE_ALARM))


def _runs(units: Indices) -> Indices:
    """Labels of about √M runs of neighbouring rows. A unit stays whole, in its first row's run."""
    first_rows = np.unique(units, return_index=True)[1]
    return np.unique(first_rows[units] // round(len(units) ** 0.5), return_inverse=True)[1]


def _by_row(data: Dataset, rows: Indices, values: Array) -> Array:
    """A value for each row, or 0 if it was never held out."""
    placed = np.zeros(data.shape[0])
    placed[rows] = values
    return placed
