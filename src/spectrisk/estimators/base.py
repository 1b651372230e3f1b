"""What the estimators share: how they take data in, and what they say about new rows."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, column_or_1d

from spectrisk.arrays import Array, Indices, bounded
from spectrisk.inference.prediction import PredictionError
from spectrisk.linalg.dataset import Dataset, Matrix
from spectrisk.selection.folds import Folds, dealt, independent_units


class Sample(NamedTuple):
    """The rows that have weight, as a data set, and what the caller said of their structure."""

    data: Dataset
    kept: Indices  # the rows' positions in the caller's X
    groups: Indices | None
    given_folds: Folds | None

    def units(self) -> Indices:
        return independent_units(self.data, self.groups)

    def folds(self, units: Indices, count: int, deals: int = 1) -> Folds:
        """The caller's folds, or else `count` of our own in each deal."""
        return self.given_folds or dealt(units, count, deals)


def sample(
    X: Matrix, y: Array, groups: Any, sample_weight: Any, cv: Any, fit_intercept: bool
) -> Sample:
    """From an X and y that `validate_data` has passed, and the other arguments as they came."""
    rows = X.shape[0]
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if groups is not None:
        groups = _per_row("groups", column_or_1d(groups), rows)
    given = None
    if isinstance(cv, Integral):
        check_scalar(cv, "cv", Integral, min_val=2)
    elif cv is not None:
        given = list(check_cv(cv).split(X, y, groups))

    weights, kept = None, np.arange(rows)
    if sample_weight is not None:
        given_weights = np.asarray(bounded("sample_weight", sample_weight))
        each = given_weights if given_weights.ndim else np.full(rows, given_weights)
        weights = _per_row("sample_weight", each, rows)
        kept = np.flatnonzero(weights)
        if len(kept) < 2:
            raise ValueError("sample_weight is zero for all rows, or for all but one sample")
        if len(kept) < rows:
            X, y, weights = X[kept], y[kept], weights[kept]
        weights = None if (weights == 1).all() else weights
    if groups is not None:
        groups = np.unique(groups[kept].astype(str), return_inverse=True)[1]
        if not groups.any():
            raise ValueError("groups has one label, so no group can be held out")
    if given is not None:
        place = np.full(rows, -1)
        place[kept] = np.arange(len(kept))
        moved = ((place[train], place[test]) for train, test in given)
        given = [(a[a >= 0], b[b >= 0]) for a, b in moved if (a >= 0).any() and (b >= 0).any()]
        if not given:
            raise ValueError("cv gives no fold with rows both to train on and to test on")
    data = Dataset(X, np.asarray(y, dtype=float), weights, centred=fit_intercept)
    return Sample(data, kept, groups, given)


def _per_row(name: str, values: ArrayLike, rows: int) -> Any:
    if np.shape(values) != (rows,):
        raise ValueError(f"{name} must have one entry for each of {rows} rows: {np.shape(values)}")
    return np.asarray(values)


def require_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, got {level!r}")


class Estimator(BaseEstimator):
    """A subclass's `fit` starts with `_forget`, and sets `notes_` at its end."""

    def _forget(self) -> None:
        """Drop the last fit, so that a refused one leaves nothing to predict with."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "notes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Regressor(RegressorMixin, Estimator):
    """A subclass's `fit` calls `_record_test_errors` at its end."""

    def margin(self, level: float = 0.95) -> float | Array:
        """The half-width of `predict_interval`, from the sizes of the held-out residuals.

        Parameters
        ----------
        level : float
            The share of new targets that lie within the margin of their prediction.

        Returns
        -------
        float, or an array for several targets
            Infinite if there are fewer than level / (1 − level) rows.
        """
        check_is_fitted(self)
        require_level(level)
        if not self._test_errors:
            raise ValueError("prediction intervals need assess=True")
        return self._by_target([found.margin(level) for found in self._test_errors])

    def predict_interval(self, X: ArrayLike, level: float = 0.95) -> Array:
        """An interval for the target of each new row.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, n_features)
        level : float
            The share of the intervals that hold their target, over rows like those of the fit.

        Returns
        -------
        array of shape (rows, 2), or (rows, n_targets, 2)
            The low and high ends.

        Examples
        --------
        >>> X, noise = np.split(np.random.default_rng(0).normal(size=(2000, 4)), [3], axis=1)
        >>> y = X.sum(axis=1) + noise[:, 0]
        >>> low, high = sr.LepskiiRegressor().fit(X[:999], y[:999]).predict_interval(X, 0.9).T
        >>> float(np.mean((low < y) & (y < high)).round(1))
        0.9
        """
        reach = np.multiply.outer(self.margin(level), [-1, 1])
        return self.predict(X)[..., None] + reach

    def _record_test_errors(self, found: list[PredictionError]) -> None:
        """One for each target, or none without `assess`. `intercept_` must be set by now."""
        self._test_errors, self.is_series_ = found, any(each.is_series for each in found)
        self.test_error_, self.test_error_std_, self.test_r2_, self.test_r2_std_ = (
            self._by_target([getattr(each, name) for each in found]) if found else None
            for name in ("error", "error_std", "r2", "r2_std")
        )
        self.notes_ = [
            f"Target {index}: {note}" if len(found) > 1 else note
            for index, each in enumerate(found)
            for note in each.notes()
        ]

    def _by_target(self, values: list[float]) -> float | Array:
        return np.array(values) if np.ndim(self.intercept_) else values[0]
