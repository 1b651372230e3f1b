"""Cross-validation: the residuals of held-out rows, and their mean square."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Dataset, Indices
from spectrisk.selection.folds import Folds


class HeldOut(NamedTuple):
    """Residuals, each from a fit that did not see its row. Leading axes are candidate fits."""

    rows: Indices  # a splitter may hold a row out twice, or never
    residuals: Array
    weights: Array

    @classmethod
    def of(cls, data: Dataset, folds: Folds, predictions: Iterable[Array]) -> Self:
        """From each fold's predictions of one target, which have the held-out rows last."""
        rows = np.concatenate([test for _, test in folds])
        residuals = data.target[rows] - np.concatenate(list(predictions), axis=-1)
        return cls(rows, residuals, data.weights[rows])

    @property
    def error(self) -> Array:
        """The mean squared residual."""
        return self.residuals**2 @ self.weights / self.weights.sum()

    def error_std(self, units: Indices) -> Array:
        """The standard error of `error`, if the rows' `units` are independent."""
        return self.standard_error(self.residuals**2, units)

    def standard_error(self, values: Array, units: Indices) -> Array:
        """That of the mean of any `values`, which are laid out like the residuals."""
        shares = self.weights / self.weights.sum()
        terms = (values - (values @ shares)[..., None]) * shares
        count = np.count_nonzero(np.bincount(labels := units[self.rows]))
        if count < len(labels):
            terms = np.apply_along_axis(lambda row: np.bincount(labels, row), -1, terms)
        if count < 2:
            return np.full(values.shape[:-1], np.inf)
        return np.sqrt(np.vecdot(terms, terms) * count / (count - 1))
