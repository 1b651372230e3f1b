"""How well a fit will predict new rows, from the residuals of held-out ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Dataset, Indices
from spectrisk.selection.folds import Folds, contiguous
from spectrisk.selection.holdout import HeldOut

_LAGS = 3  # a fit that interpolates the noise can hide its correlation at one lag, not at three
_FALSE_ALARM = 1e-3  # the chance that independent rows are taken for a series
_BLOCKS = 10


class PredictionError(NamedTuple):
    """The error on new rows, and the sizes of residual that bound a prediction."""

    error: float  # the mean squared error
    error_std: float
    r2: float  # 1 − error / that of predicting the mean
    r2_std: float
    sizes: Array  # the absolute residuals, ascending
    levels: Array  # the least chance that a new residual is within each size
    units: Indices  # the rows' independent units: in a series, runs of neighbours
    is_series: bool

    def times(self, unit: float) -> "PredictionError":
        """The same for a target that is `unit` times as large."""
        error, error_std = self.error * unit**2, self.error_std * unit**2
        return self._replace(error=error, error_std=error_std, sizes=self.sizes * unit)

    def margin(self, level: float) -> float:
        """The half-width of a prediction interval: infinite if the rows are too few."""
        return float(np.append(self.sizes, np.inf)[np.searchsorted(self.levels, level - 1e-12)])

    def notes(self) -> list[str]:
        notes = []
        if self.r2 <= 2 * self.r2_std:
            notes.append("The model predicts no better than the mean, as far as these data show.")
        if self.is_series:
            notes.append(
                "Neighbouring rows share their noise, as in a time series, so the test error "
                "comes from holding out whole blocks of rows."
            )
        return notes


def assess_prediction(
    data: Dataset, held: HeldOut, units: Indices, validate: Callable[[Folds], HeldOut]
) -> PredictionError:
    """From one fit's held-out residuals. `validate` gives those of other folds, for a series."""
    rows = data.shape[0]
    if is_series := _neighbours_are_alike(data, held, units):
        held = max(held, validate(contiguous(rows, _BLOCKS)), key=lambda h: float(h.error))
        units = np.arange(rows) // round(rows**0.5)

    # Each target against the mean of all the others.
    total = data.weights.sum()
    baseline = (data.target[held.rows] - data.target_mean) * total / (total - held.weights)
    variance = float(held._replace(residuals=baseline).error) or np.inf
    error = float(held.error)
    influence = (held.residuals**2 - error / variance * baseline**2) / variance
    order = np.argsort(np.abs(held.residuals))
    return PredictionError(
        error=error,
        error_std=float(held.error_std(units)),
        r2=1 - error / variance if variance < np.inf else 0.0,
        r2_std=float(held.standard_error(influence, units)),
        sizes=np.abs(held.residuals[order]),
        # The new row counts as one more, of the mean weight, as in conformal prediction.
        levels=np.cumsum(held.weights[order]) / (held.weights.sum() + held.weights.mean()),
        units=units,
        is_series=is_series,
    )


def _neighbours_are_alike(data: Dataset, held: HeldOut, units: Indices) -> bool:
    """Whether the residuals of nearby rows from different units are correlated."""
    steps = np.diff(data.target)
    if (steps >= 0).all() or (steps <= 0).all():  # the order is the target's own, not time's
        return False
    residuals = np.zeros(data.shape[0])
    residuals[held.rows] = held.residuals / (np.abs(held.residuals).max() or 1.0)
    surprise = 0.0
    for lag in range(1, _LAGS + 1):
        products = residuals[lag:] * residuals[:-lag] * (units[lag:] != units[:-lag])
        surprise += products.sum() ** 2 / (products @ products or 1.0)
    return bool(surprise > chdtri(_LAGS, _FALSE_ALARM))
