"""The scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import false_discovery_control
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm.auto import tqdm

from spectrisk.arrays import Array, number
from spectrisk.estimators.base import Regressor, require_level, sample
from spectrisk.inference.coefficients import Assessment, Withheld, assess_coefficients
from spectrisk.inference.intervals import Estimates
from spectrisk.inference.posterior import rough_mean, suits_refinement
from spectrisk.inference.prediction import PredictionError, assess_prediction
from spectrisk.linalg.dataset import Dataset, Matrix
from spectrisk.selection.elastic_net import (
    Choice,
    choose_elastic_net,
    validate_elastic_net,
)
from spectrisk.selection.training import stored_by_content

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

_EXTREME = 1e75  # squares of ratios of the data's sizes must stay finite
_ASSESSED = (
    "mse_ mse_std_ mse_interval_ standardized_mse_ standardized_mse_std_ noise_variance_std_ "
    "debiased_coef_ debiased_std_ pvalues_ prior_"
)


class ReplicaRegressor(Regressor):
    """A LASSO or elastic net that tunes itself, and says how wrong it is on any design.

    It minimizes ½ Σᵢ wᵢ(yᵢ − b − Xᵢβ)² + λ₁ Σⱼ sⱼ|βⱼ| + ½ λ₂ Σⱼ (sⱼβⱼ)², where sⱼ is column j's
    standard deviation. Cross-validation chooses the penalty.

    Parameters
    ----------
    fit_intercept : bool
        Whether to fit the unpenalized constant b.
    noise_variance : float, optional
        The variance of the noise in y, if it is known.
    tune_l2 : bool
        Whether to choose λ₂ too, which pays when many coefficients matter.
    cv : int, splitter or list of (train, test) rows
        A number of folds, which do not depend on the order of the rows, or folds of your own.
    verbose : bool
        Whether to show progress.
    standardize : bool
        If false, each sⱼ is 1. Results are in the units of X and y either way.
    assess : bool
        If false, the fit is the same, and the errors and intervals below are None.

    Attributes
    ----------
    coef_, intercept_, l1_, l2_ : ndarray, float
        The fit and its penalty.
    curve_ : Curve
        The held-out `error`, its `error_std` and the number `nonzero` at each `l1`.
    boundary_ : {"largest", "smallest", None}
        Whether `l1_` is at an end of its range.
    test_error_, test_error_std_, test_r2_, test_r2_std_ : float
        The mean squared error and R² on new rows, with their standard errors.
    mse_, mse_std_, mse_interval_ : float, float, (float, float)
        The mean of (`coef_` − β)² over the columns that vary, its standard error, and a 90%
        interval for it.
    standardized_mse_, standardized_mse_std_ : float
        The same with each term times sⱼ².
    debiased_coef_, debiased_std_, pvalues_ : ndarray
        Each β without shrinkage, its standard error, and the p-value of βⱼ = 0.
    noise_variance_, noise_variance_std_ : float
        The noise variance and its standard error.
    prior_ : GaussianMixture
        The fitted law of sⱼβⱼ, for `spectrisk.predict`.
    notes_ : list of str
        What a reader of these results should know.
    reason_ : str or None
        Why `mse_` and the intervals are withheld, if they are.
    selection_ : str
        "cv", or "replica" if the coefficients' estimated error refined that choice, as it does
        on uncorrelated columns.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = sr.ReplicaRegressor().fit(X, y)
    >>> round(model.test_r2_, 1), list(model.summary().query("q_value < 0.001").index)
    (0.5, ['sex', 'bmi', 'bp', 's5'])
    """

    def __init__(
        self,
        fit_intercept: bool = True,
        noise_variance: float | None = None,
        *,
        tune_l2: bool = False,
        cv: Any = 5,
        verbose: bool = False,
        standardize: bool = True,
        assess: bool = True,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.noise_variance = noise_variance
        self.tune_l2 = tune_l2
        self.cv = cv
        self.verbose = verbose
        self.standardize = standardize
        self.assess = assess

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Choose the penalty, fit there, and assess the fit.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, n_features)
        y : array of shape (rows,)
        groups : array of shape (rows,), optional
            Labels of rows that may share their noise, such as one subject's. Folds keep each
            group whole, and the errors and intervals allow for it.
        sample_weight : array of shape (rows,), optional
            The wᵢ. They say how much a row counts, and not how many observations it stands for.

        Returns
        -------
        self
        """
        self._forget()
        for name in "fit_intercept", "tune_l2", "standardize", "assess":
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        if self.noise_variance is not None:
            number("noise_variance", self.noise_variance)
        options = {"accept_sparse": "csr", "y_numeric": True, "ensure_min_samples": 2}
        X, target = validate_data(self, X, y, dtype=np.float64, **options)
        given = sample(X, target, groups, sample_weight, self.cv, self.fit_intercept)
        data, x_unit, y_unit = _in_own_units(given.data, self.standardize)
        units = given._replace(data=data).units()
        folds = given.folds(units, int(self.cv) if isinstance(self.cv, Integral) else 5)

        with tqdm(
            desc="cross-validation", unit=" steps", disable=not self.verbose, leave=False
        ) as bar:

            def guess(choice: Choice) -> Array:
                noise, is_known = self._noise(data, choice, y_unit), self.noise_variance is not None
                return rough_mean(stored_by_content(data), choice.x, noise, is_known, bar.update)

            refines = not given.given_folds and suits_refinement(data, units)
            choice = choose_elastic_net(
                data, folds, units, self.tune_l2, bar.update, guess if refines else None
            )
            self.selection_ = "replica" if refines and not choice.l2 else "cv"
            self._record_choice(data, choice, x_unit, y_unit)
            tested, notes = [], []
            if self.assess:
                bar.set_description("assessment")
                validate = partial(validate_elastic_net, data, choice=choice)
                nonzero = float(np.count_nonzero(choice.x))
                found = assess_prediction(data, choice.held, units, nonzero, validate)
                tested = [found.times(y_unit)]
                notes = self._assess(data, choice.x, found, x_unit, y_unit, bar.update)
        self._record_test_errors(tested)
        self.notes_ += notes
        return self

    def predict(self, X: Matrix) -> Array:
        """The predicted y for each row of X.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, n_features)

        Returns
        -------
        ndarray of shape (rows,)
        """
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        return X @ self.coef_ + self.intercept_

    def conf_int(self, level: float = 0.95) -> Array:
        """An interval for each true coefficient.

        Parameters
        ----------
        level : float
            The share of the intervals that hold their coefficient. They are not simultaneous.

        Returns
        -------
        ndarray of shape (n_features, 2)
            The low and high ends, which are infinite where the data say nothing.
        """
        check_is_fitted(self)
        require_level(level)
        if self._estimates is None:
            raise ValueError(f"no confidence intervals: {self.reason_}")
        return self._estimates.intervals(level)

    def summary(self, level: float = 0.95) -> "DataFrame":
        """The coefficients with their uncertainty.

        Parameters
        ----------
        level : float
            That of the intervals.

        Returns
        -------
        DataFrame
            By feature: `coefficient`, `per_sd` (times the column's standard deviation),
            `debiased`, `std`, `low`, `high`, `p_value` and `q_value`. Among the features with a
            `q_value` of at most q, the expected share of false discoveries is at most q.
        """
        from pandas import DataFrame

        low, high = self.conf_int(level).T
        tested, q_values = np.isfinite(self.debiased_std_), np.ones(len(low))
        if tested.any():
            q_values[tested] = false_discovery_control(self.pvalues_[tested])
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(len(low))])
        columns = {"coefficient": self.coef_, "per_sd": self.coef_ * self._spread}
        columns |= {"debiased": self.debiased_coef_, "std": self.debiased_std_}
        columns |= {"low": low, "high": high, "p_value": self.pvalues_, "q_value": q_values}
        return DataFrame(columns, index=names).rename_axis("feature")

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the held-out error against λ₁, with the choice and the number of coefficients.

        Parameters
        ----------
        ax : Axes, optional
            By default, those of a new figure.

        Returns
        -------
        Figure
        """
        from spectrisk.estimators.replica.plot import draw_curve

        check_is_fitted(self)
        nonzero = int(np.sum(self.coef_ != 0))
        return draw_curve(self.curve_, self.l1_, self.l2_, nonzero, self._held_error, ax)

    def plot_coefficients(
        self, ax: "Axes | None" = None, *, count: int = 15, level: float = 0.95
    ) -> "Figure":
        """Draw the best established coefficients with their intervals, per standard deviation.

        Parameters
        ----------
        ax : Axes, optional
            By default, those of a new figure.
        count : int
            How many to show.
        level : float
            That of the intervals.

        Returns
        -------
        Figure
        """
        from spectrisk.estimators.replica.plot import draw_coefficients

        check_scalar(count, "count", Integral, min_val=1)
        return draw_coefficients(self.summary(level), self._spread, count, level, ax)

    def _noise(self, data: Dataset, choice: Choice, y_unit: float) -> float:
        """The given noise variance, or else the residual's per degree of freedom, in data.y."""
        if self.noise_variance is not None:
            return self.noise_variance / y_unit**2
        spare = data.shape[0] - data.centred - np.count_nonzero(choice.x)
        misfit = np.sum((data.y - data.times(choice.x)) ** 2) / data.weights.mean()
        return float(min(misfit / spare if spare > 0 else np.inf, choice.held.error))

    def _record_choice(self, data: Dataset, choice: Choice, x_unit: float, y_unit: float) -> None:
        coefficients, intercept = data.in_original_units(choice.x)
        self.coef_, self.intercept_ = coefficients * y_unit, float(intercept * y_unit)
        self.l1_, self.l2_ = choice.l1 * x_unit * y_unit, choice.l2 * x_unit**2
        curve = choice.curve
        self.curve_ = replace(
            curve,
            l1=curve.l1 * x_unit * y_unit,
            error=curve.error * y_unit**2,
            error_std=curve.error_std * y_unit**2,
        )
        self.boundary_, self._spread = choice.boundary, data.spread
        self._held_error = float(choice.held.error) * y_unit**2
        self.noise_variance_ = self._noise(data, choice, y_unit) * y_unit**2
        if self.noise_variance is not None:
            self.noise_variance_ = float(self.noise_variance)
        self.reason_: str | None = "assess is False"
        self._estimates: Estimates | None = None
        self.__dict__.update(dict.fromkeys(_ASSESSED.split()))

    def _assess(
        self,
        data: Dataset,
        x: Array,
        tested: PredictionError,
        x_unit: float,
        y_unit: float,
        advance: Callable[[], object],
    ) -> list[str]:
        """Set what the assessment gives, in the caller's units, and return its notes."""
        is_known, noise_unit = self.noise_variance is not None, y_unit**2 / data.weights.mean()
        try:
            found: Assessment = assess_coefficients(
                data, x, tested, self.noise_variance_ / noise_unit, is_known, advance
            )
        except Withheld as withheld:
            self.reason_ = str(withheld)
            return [f"The coefficients' error and intervals are withheld: {withheld}."]

        def median_and_std(draws: Array, unit: float) -> tuple[float, float]:
            return float(np.median(draws) * unit), float(np.std(draws) * unit)

        self.reason_, draws, unit = None, found.draws, y_unit / x_unit
        self.mse_, self.mse_std_ = median_and_std(draws.error, y_unit**2)
        low, high = (end * y_unit**2 for end in found.error_interval())
        if not tested.beats_the_mean:  # there may be no signal, which the prior all but rules out
            low = min(low, float(np.mean(self.coef_[data.spread > 0] ** 2)))
        self.mse_interval_ = low, high
        self.standardized_mse_, self.standardized_mse_std_ = median_and_std(
            draws.scaled_error, unit**2
        )
        self.noise_variance_std_ = 0.0
        if not is_known:
            self.noise_variance_, self.noise_variance_std_ = median_and_std(draws.noise, noise_unit)
        self.prior_ = found.prior(unit)
        centre, std, degrees, self.pvalues_ = found.estimates
        to_caller = y_unit / np.where(np.isfinite(data.scale), data.scale, 1.0)
        self.debiased_coef_, self.debiased_std_ = centre * to_caller, std * to_caller
        self._estimates = Estimates(self.debiased_coef_, self.debiased_std_, degrees, self.pvalues_)
        return found.notes


def _in_own_units(data: Dataset, standardize: bool) -> tuple[Dataset, float, float]:
    """The data with y and the columns of size 1, the columns' common unit if any, and y's unit."""
    weights = data.weights if data.is_weighted else None
    (y_unit,) = _spread(
        "y", Dataset(data.target[:, None], data.target, weights, centred=data.centred)
    )
    target = data.target / y_unit if y_unit else np.full(data.shape[0], data.target_mean)
    data = Dataset(data.X, target, weights, centred=data.centred)
    spread = _spread("X", data)
    x_unit = 1.0 if standardize else float(spread.max()) or 1.0
    scale = np.where(spread > 0, spread if standardize else x_unit, np.inf)
    return data.scaled(scale), x_unit, float(y_unit) or 1.0


def _spread(name: str, data: Dataset) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        spread = data.spread
    still = data.X[:, spread == 0]  # these may vary by so little that their squares vanish
    sizes = np.append(spread, abs(still).max() if still.size else 0.0)
    if ((sizes > 0) & (sizes < 1 / _EXTREME)).any() or not (spread < _EXTREME).all():
        raise ValueError(f"{name} varies by less than 1e-75 or more than 1e75: rescale it")
    return spread
