"""Cross-validation: the predictions for held-out rows, and their mean loss."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.selection.folds import Folds
from spectrisk.structure.family import GAUSSIAN, Family


class HeldOut(NamedTuple):
    """Predictions, each from a fit that did not see its row. Leading axes are candidate fits."""

    rows: Indices  # a splitter may hold a row out twice, or never
    target: Array
    predicted: Array  # the linear predictor
    weights: Array
    family: Family = GAUSSIAN

    @classmethod
    def of(
        cls, data: Dataset, folds: Folds, predictions: Iterable[Array], family: Family = GAUSSIAN
    ) -> Self:
        """From each fold's predictions of one target, which have the held-out rows last."""
        rows = np.concatenate([test for _, test in folds])
        predicted = np.concatenate(list(predictions), axis=-1)
        return cls(rows, data.target[rows], predicted, data.weights[rows], family)

    def at(self, index: Any) -> Self:
        """Some of the candidates, or one."""
        return self._replace(predicted=self.predicted[index])

    @property
    def residuals(self) -> Array:
        return self.family.residual(self.target, self.predicted)

    @property
    def losses(self) -> Array:
        return self.family.loss(self.target, self.predicted)

    def residuals_by_row(self, count: int) -> Array:
        """The mean residual of each of `count` rows, or 0 if it was never held out."""
        times_held = np.bincount(self.rows, minlength=count)
        return np.bincount(self.rows, self.residuals, count) / np.maximum(times_held, 1)

    @property
    def error(self) -> Array:
        """The mean loss."""
        return self.losses @ self.weights / self.weights.sum()

    def error_std(self, units: Indices) -> Array:
        """The standard error of `error`, if the rows' `units` are independent."""
        return self.standard_error(self.losses, units)

    def standard_error(self, values: Array, units: Indices) -> Array:
        """The cluster-robust standard error of the weighted mean of one value per prediction."""
        shares = self.weights / self.weights.sum()
        terms = (values - (values @ shares)[..., None]) * shares
        count = np.count_nonzero(np.bincount(labels := units[self.rows]))
        if count < len(labels):
            terms = np.apply_along_axis(lambda row: np.bincount(labels, row), -1, terms)
        if count < 2:
            return np.full(values.shape[:-1], np.inf)
        return np.sqrt(np.vecdot(terms, terms) * count / (count - 1))
