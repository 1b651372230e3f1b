"""What the estimators share: the steps of a fit, and what they say about new rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from spectrisk.arrays import Array, Indices
from spectrisk.estimators.sample import Sample, as_times, factor_columns, sample
from spectrisk.inference import diagnostics
from spectrisk.inference.prediction import PredictionError
from spectrisk.inference.series import Widening, widening
from spectrisk.linalg.dataset import Matrix, dense
from spectrisk.selection.holdout import HeldOut
from spectrisk.structure.outliers import (
    Limits,
    by_code,
    find_outliers,
    target_notes,
    without_outliers,
)
from spectrisk.structure.rows import Structure

if TYPE_CHECKING:
    from pandas import DataFrame

_ROUNDING = 1e-6  # the relative difference of two held-out errors that is none


class Tuned(Protocol):
    """A fit at its chosen penalty."""

    def held_out(self) -> list[HeldOut]:
        """Its held-out predictions, for each target."""


def log_error(tuned: Tuned) -> float:
    """The mean logarithm of the targets' held-out errors."""
    return float(np.mean([np.log(held.error or 1e-300) for held in tuned.held_out()]))


def require_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, got {level!r}")


def coefficient_table(fitted: Any, level: float) -> "DataFrame":
    """The coefficients of a linear fit by feature, with their uncertainty if that was assessed."""
    from pandas import DataFrame

    columns = {"coefficient": fitted.coef_, "per_sd": fitted.coef_ * fitted.spread_}
    if (p_values := getattr(fitted, "pvalues_", None)) is not None:
        columns |= {"debiased": fitted.debiased_coef_, "std": fitted.debiased_std_}
        columns |= dict(zip(("low", "high"), fitted.conf_int(level).T, strict=True))
        columns |= {"p_value": p_values, "q_value": q_values(p_values)}
    return DataFrame(columns, index=fitted._names()).rename_axis("feature")


def q_values(p_values: Array) -> Array:
    """Benjamini and Hochberg's, among the features that were tested."""
    from scipy.stats import false_discovery_control

    found = p_values.copy()
    if (tested := np.isfinite(found)).any():
        found[tested] = false_discovery_control(found[tested])
    return found


class Estimator(BaseEstimator, ABC):
    """`fit` takes the data in, tunes, records the fit, and assesses it."""

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        frequency: ArrayLike | None = None,
    ) -> Self:
        """Choose the penalty, fit there, and assess the fit.

        The order of the rows changes none of that. Declare what ties them together.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, n_features)
        y : array of shape (rows,)
        groups : array of shape (rows,), optional
            Labels of rows that may share their noise, such as one subject's. Folds keep each
            group whole, and the errors and intervals allow for it.
        time : array of shape (rows,), optional
            Numbers or dates, which make the rows a series. The fit is tested on later rows, and
            the intervals allow for a trend and for autocorrelated noise. With `groups`, each
            group is a series. For predictions that follow a trend, make time a column of X too.
        sample_weight : array of shape (rows,), optional
            How much each row counts in the loss. A row remains one observation.
        frequency : array of shape (rows,), optional
            How many observations each row stands for. The result is that of the repeated rows.

        Returns
        -------
        self
        """
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # a refused fit must leave nothing to predict with
        (X, target), factors = self._validated(X, y), getattr(self, "factors", None)
        given = sample(
            X,
            target,
            fit_intercept=self._has_intercept,
            groups=groups,
            time=time,
            sample_weight=sample_weight,
            frequency=frequency,
            factors=() if factors is None else factor_columns(factors, self._names()),
            cv=self.cv,
        )
        given, tuned = self._tune_with_outliers(given)
        self.is_series_, self._notes = time is not None, list[str]()
        self.spread_: Any = given.data.spread if self._has_features else None
        self._record(given, tuned)
        if self.assess:
            self._assess(given, tuned)
        self.notes_ = self.notes(lambda row, _, value: f"{value:g} in row {row}")
        return self

    def notes(self, describe: Callable[[int, int, float], str]) -> list[str]:
        """`notes_`, with your own words for an outlying cell, such as its line in a file.

        Parameters
        ----------
        describe : callable
            From the cell's row and column in X, and its value, to a text.

        Returns
        -------
        list of str
        """
        names = self._names() if self._outliers else []
        return self._notes + [
            each.note(names[each.limits.column], describe, each.limits in self.limits_)
            for each in self._outliers
        ]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "notes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _validated(self, X: Matrix, y: Any) -> tuple[Matrix, Array]:
        """Check the parameters, and return X and the target as numbers."""

    @abstractmethod
    def _tune(self, given: Sample) -> Tuned:
        """Choose the penalty."""

    @abstractmethod
    def _record(self, given: Sample, tuned: Any) -> None:
        """Set the fit's attributes, and those of the assessment to None."""

    @abstractmethod
    def _assess(self, given: Sample, tuned: Any) -> None:
        """Set the attributes of the assessment, and add to the notes."""

    @property
    def _has_intercept(self) -> bool:
        return bool(self.fit_intercept)

    @property
    def _has_features(self) -> bool:
        """Whether the columns of X are features of the rows."""
        return True

    def _tune_with_outliers(self, given: Sample) -> tuple[Sample, Tuned]:
        """Outlying cells may be true or stand for gaps. Held-out rows judge both readings."""
        found = find_outliers(given.data) if self._has_features else []
        time = given.time_column() if found else None
        found = [each for each in found if each.limits.column != time]
        self._outliers = [each._replace(rows=given.kept[each.rows]) for each in found]
        self.limits_: list[Limits] = []
        best, tuned = given, self._tune(given)
        for limits in by_code(found):
            data = best.data.with_columns(without_outliers(best.data.X, limits))
            filled = best._replace(data=data, structure=Structure.of(data, *given.structure[2:]))
            if log_error(other := self._tune(filled)) < log_error(tuned) - _ROUNDING:
                best, tuned, self.limits_ = filled, other, self.limits_ + limits
        return best, tuned

    def _diagnose(self, given: Sample, held: list[HeldOut]) -> Indices | None:
        """Note undeclared dependence, and return the runs of rows with alike errors, if any."""
        data, structure, runs = given.data, given.structure, None
        if given.given_folds:  # which declare it
            return None
        for each in held:
            runs = diagnostics.alike_neighbours(each, structure) if runs is None else runs
        self.is_series_ |= runs is not None
        self._notes += [diagnostics.NEIGHBOURS] * (runs is not None)
        self._notes += [diagnostics.NEAR_COPIES] * diagnostics.has_near_copies(data, structure)
        return runs

    def _names(self) -> list[str]:
        numbered = (f"x{j}" for j in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _new_rows(self, X: Matrix) -> Matrix:
        check_is_fitted(self)
        return without_outliers(
            validate_data(self, X, accept_sparse="csr", reset=False), self.limits_
        )


class Regressor(RegressorMixin, Estimator):
    """An estimator of numbers, with prediction intervals."""

    def margin(self, level: float = 0.95) -> float | Array:
        """The half-width of `predict_interval`, from the sizes of the held-out residuals.

        Parameters
        ----------
        level : float
            The share of new targets that lie within the margin of their prediction.

        Returns
        -------
        float, or an array for several targets
            Infinite if fewer than level / (1 − level) rows were tested. In a series those are the
            later half, and the margin holds as far ahead as a fold reaches.
        """
        check_is_fitted(self)
        require_level(level)
        if not self._test_errors:
            raise ValueError("prediction intervals need assess=True")
        return self._by_target([found.margin(level) for found in self._test_errors])

    def predict_interval(
        self, X: ArrayLike, level: float = 0.95, *, time: ArrayLike | None = None
    ) -> Array:
        """An interval for the target of each new row.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, n_features)
        level : float
            The share of the intervals that hold their target, over rows like those of the fit.
        time : array of shape (rows,), optional
            For a series, whose intervals widen with the horizon. It is needed unless the fit's
            times were a column of X.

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
        margin, predicted = self.margin(level), self.predict(X)
        if self.widenings_:
            factors = [
                each.at(self._new_times(X, time, len(predicted))) for each in self.widenings_
            ]
            margin = margin * np.transpose(factors).reshape(predicted.shape)
        elif time is not None:
            raise ValueError("time is for a series, and the fit was given none")
        return predicted[..., None] + np.multiply.outer(margin, [-1, 1])

    def _new_times(self, X: Matrix, time: ArrayLike | None, rows: int) -> Array:
        if time is None and self._time_column is None:
            raise ValueError("a series' intervals widen with the horizon: pass the new rows' time")
        if time is None:
            return dense(self._new_rows(X)[:, [self._time_column]]).ravel()
        times, are_dates = as_times(time)
        if are_dates != self._has_dates:
            raise ValueError(
                f"time must hold {'dates' if self._has_dates else 'numbers'}, as in the fit"
            )
        if len(times) != rows:
            raise ValueError(f"time must have one entry for each of {rows} rows: {times.shape}")
        return times

    def _record_test_errors(self, given: Sample, found: list[PredictionError]) -> None:
        """One for each target, or none without `assess`. The fit must be recorded by now."""
        self._test_errors, self.widenings_, self._time_column = found, list[Widening](), None
        self.test_error_, self.test_error_std_, self.test_r2_, self.test_r2_std_ = (
            self._by_target([getattr(each, name) for each in found]) if found else None
            for name in ("error", "error_std", "r2", "r2_std")
        )
        data, structure = given.data, given.structure
        self._notes += target_notes(data) if found else []
        if found and structure.times is not None:
            residuals = (data.target - self._predicted(data.X)).reshape(data.shape[0], -1).T
            self.widenings_ = [
                widening(each, structure, tested.error)
                for each, tested in zip(residuals, found, strict=True)
            ]
            self._time_column, self._has_dates = given.time_column(), given.has_dates

    def predict(self, X: Matrix) -> Array:
        """The predicted y for each row of X.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, n_features)

        Returns
        -------
        ndarray of shape (rows,), or (rows, n_targets)
        """
        return self._predicted(self._new_rows(X))

    @abstractmethod
    def _predicted(self, X: Matrix) -> Array:
        """The predictions for rows that have been checked."""

    def _by_target(self, values: list[float]) -> float | Array:
        return np.array(values) if np.ndim(self.intercept_) else values[0]
