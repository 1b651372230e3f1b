"""Cross-validation: the residuals of held-out rows, and their mean loss."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.selection.folds import Folds

# The log-odds of a row's own label count as at least this, as in glmnet. Otherwise one wild value
# would outweigh all other rows, and the fit without features would win.
_SUREST = np.log(1e-5)


class HeldOut(NamedTuple):
    """Residuals, each from a fit that did not see its row. Leading axes are candidate fits."""

    rows: Indices  # a splitter may hold a row out twice, or never
    residuals: Array
    weights: Array
    margins: Array | None = None  # for labels ±1, the log-odds that each row's own label was given

    @classmethod
    def of(
        cls, data: Dataset, folds: Folds, predictions: Iterable[Array], is_logistic: bool = False
    ) -> Self:
        """From each fold's predictions of one target, which have the held-out rows last."""
        rows = np.concatenate([test for _, test in folds])
        target, predicted = data.target[rows], np.concatenate(list(predictions), axis=-1)
        if not is_logistic:
            return cls(rows, target - predicted, data.weights[rows])
        margins = np.maximum(target * predicted, _SUREST)
        return cls(rows, target * expit(-margins), data.weights[rows], margins)

    def at(self, index: Any) -> Self:
        """Some of the candidates, or one."""
        margins = None if self.margins is None else self.margins[index]
        return self._replace(residuals=self.residuals[index], margins=margins)

    def of_the_mean(self, data: Dataset) -> "HeldOut":
        """The same rows, predicted without the features."""
        is_logistic = self.margins is not None
        mean = np.full(len(self.rows), data.target_mean)
        mean = 2 * np.arctanh(mean) if is_logistic else mean
        return self.of(data, [(self.rows, self.rows)], [mean], is_logistic)

    @property
    def losses(self) -> Array:
        """Each row's squared residual, or for labels its log-loss."""
        return self.residuals**2 if self.margins is None else np.logaddexp(0, -self.margins)

    @property
    def error(self) -> Array:
        """The mean loss."""
        return self.losses @ self.weights / self.weights.sum()

    def error_std(self, units: Indices) -> Array:
        """The standard error of `error`, if the rows' `units` are independent."""
        return self.standard_error(self.losses, units)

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
