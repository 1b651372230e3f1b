"""How well a fit will predict new rows, from held-out ones."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri, stdtrit

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.selection.holdout import HeldOut
from spectrisk.structure.rows import Structure, labelled

_STRETCHES = 10  # of a series' tested times, whose mean losses count as independent
_SLIGHT = 0.05  # an R² that is no gain to speak of


class PredictionError(NamedTuple):
    """The error on new rows, and the sizes of residual that bound a prediction."""

    error: float  # the family's mean loss
    error_std: float
    r2: float  # 1 − error / that of the model without features
    r2_std: float
    beats_baseline: bool
    sizes: Array  # the absolute residuals, ascending
    levels: Array  # the least chance that a new residual is within each size
    degrees: float  # of freedom of those sizes, if groups or times make them depend on each other

    def times(self, scale: float) -> Self:
        """The same for a target that is `scale` times as large."""
        error, error_std = self.error * scale**2, self.error_std * scale**2
        return self._replace(error=error, error_std=error_std, sizes=self.sizes * scale)

    def margin(self, level: float) -> float:
        """The half-width of a prediction interval: infinite if the rows are too few."""
        size = np.append(self.sizes, np.inf)[np.searchsorted(self.levels, level - 1e-12)]
        return float(size * stdtrit(self.degrees, (1 + level) / 2) / ndtri((1 + level) / 2))

    def notes(self, baseline: str, has_discoveries: bool) -> list[str]:
        if self.beats_baseline:
            return []
        if self.r2 > _SLIGHT:
            return [f"The test error is too uncertain to show that the model beats {baseline}."]
        if has_discoveries:
            return ["Some features have an effect, but they do little to predict a new row."]
        return [f"The model predicts no better than {baseline}, as far as these data show."]


def assess_prediction(
    data: Dataset, structure: Structure, held: HeldOut, fitted_degrees: float
) -> PredictionError:
    """From one fit's held-out predictions."""
    units = _tested_units(structure, held)
    mean = np.full(len(held.rows), held.family.link(data.target_mean))
    baseline = held._replace(predicted=mean).losses
    losses, shares = held.losses, held.weights / held.weights.sum()
    error, variance = float(losses @ shares), float(baseline @ shares) or np.inf
    error_std = standard_error(losses, structure, held, fitted_degrees, error)
    r2 = 1 - error / variance if variance < np.inf else 0.0
    influence = (losses - error / variance * baseline) / variance
    r2_std = standard_error(influence, structure, held, fitted_degrees, error / variance)
    del losses, baseline, influence  # these count on a tall table

    residuals, degrees = held.residuals, np.inf
    if structure.is_declared and residuals.any():
        # Kish's effective number of residuals. Rows that are held out twice count once.
        totals = np.bincount(units[held.rows], residuals * shares)
        effective = (residuals**2 @ shares) / (totals @ totals or np.inf)
        degrees = float(np.max([effective, np.count_nonzero(totals), 2])) - 1
    order = np.argsort(np.abs(residuals))
    return PredictionError(
        error,
        error_std,
        r2,
        r2_std,
        # Choosing among fits to pure noise gains an R² of up to about 1/√M, however steadily.
        beats_baseline=r2 > max(2 * r2_std, data.shape[0] ** -0.5),
        sizes=np.abs(residuals[order]),
        # The new row counts as one more, of the mean weight, as in conformal prediction.
        levels=np.cumsum(shares[order]) / (1 + shares.mean()),
        degrees=degrees,
    )


def standard_error(
    values: Array, structure: Structure, held: HeldOut, fitted_degrees: float, size: float
) -> float:
    """That of the mean of the held-out rows' `values`, as an estimate for the final fit.

    Very few units may agree by chance, so it is at least `size` over their effective number.
    """
    units = _tested_units(structure, held)
    # The folds share their training rows, and the true error varies with those rows too. For least
    # squares that adds about four times the degrees of freedom per unit, and at most doubles.
    widening = np.sqrt(1 + min(4 * fitted_degrees / (units.max() + 1), 1))
    masses = np.bincount(units[held.rows], held.weights / held.weights.sum())
    return max(float(widening * held.standard_error(values, units)), size * float(masses @ masses))


def _tested_units(structure: Structure, held: HeldOut) -> Indices:
    if structure.times is None:
        return structure.units
    units, rank = np.zeros(len(structure.times), np.intp), labelled(structure.times[held.rows])
    units[held.rows] = rank * _STRETCHES // (rank.max() + 1)
    return units
