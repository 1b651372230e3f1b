"""The regressor: the elastic net under the squared loss."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from spectrisk.arrays import Array, number
from spectrisk.estimators.base import Regressor, sample
from spectrisk.estimators.replica.base import ReplicaEstimator, moderate_spread
from spectrisk.inference.coefficients import Assessment, Withheld, assess_coefficients
from spectrisk.inference.posterior import rough_mean, suits_refinement
from spectrisk.inference.prediction import PredictionError, assess_prediction
from spectrisk.linalg.dataset import Dataset, Matrix
from spectrisk.selection.elastic_net import Choice, choose_elastic_net, validate_elastic_net
from spectrisk.selection.training import stored_by_content

_ASSESSED = (
    "mse_ mse_std_ mse_interval_ standardized_mse_ standardized_mse_std_ noise_variance_std_ prior_"
)


class ReplicaRegressor(Regressor, ReplicaEstimator):
    """A LASSO or elastic net that tunes itself, and says how wrong it is on any design.

    It minimizes ½ Σᵢ wᵢ(yᵢ − b − Xᵢβ)² + λ₁ Σⱼ sⱼ|βⱼ| + ½ λ₂ Σⱼ (sⱼβⱼ)², where sⱼ is column j's
    standard deviation. Cross-validation chooses the penalty.

    Parameters
    ----------
    fit_intercept : bool
        Whether to fit the unpenalized constant b. Without it, sⱼ is the root mean square.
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
        The same with each term times sⱼ². Prefer it if the columns differ in units.
    debiased_coef_, debiased_std_, pvalues_ : ndarray
        Each β without shrinkage, its standard error, and the p-value of βⱼ = 0.
    noise_variance_, noise_variance_std_ : float
        The noise variance and its standard error, which a wide design may leave large.
    prior_ : GaussianMixture
        The fitted law of sⱼβⱼ, for `spectrisk.predict`.
    is_series_ : bool
        Whether neighbouring rows were found to share their noise, and so held out in blocks.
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

    _ERROR, _RESPONSE = "mean squared error", "the target"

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
        X, target = self._validated(X, y, y_numeric=True)
        if self.noise_variance is not None:
            number("noise_variance", self.noise_variance)
        given = sample(X, target, groups, sample_weight, self.cv, self.fit_intercept)
        data, y_unit = _with_unit_target(given.data)
        data, x_unit, units, folds = self._split(given._replace(data=data))

        with self._progress() as bar:

            def guess(choice: Choice) -> Array:
                noise, is_known = self._noise(data, choice, y_unit), self.noise_variance is not None
                return rough_mean(stored_by_content(data), choice.x, noise, is_known, bar.update)

            refines = not given.given_folds and suits_refinement(data, units)
            choice = choose_elastic_net(
                data, folds, units, self.tune_l2, bar.update, guess if refines else None
            )
            self.selection_ = "replica" if refines and not choice.l2 else "cv"
            self._record_choice(data, choice, x_unit, y_unit)
            self.__dict__.update(dict.fromkeys(_ASSESSED.split()))
            self.noise_variance_ = self._noise(data, choice, y_unit) * y_unit**2
            if self.noise_variance is not None:
                self.noise_variance_ = float(self.noise_variance)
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
        return self._linear(X)

    def _noise(self, data: Dataset, choice: Choice, y_unit: float) -> float:
        """The given noise variance, or else the residual's per degree of freedom, in data.y."""
        if self.noise_variance is not None:
            return self.noise_variance / y_unit**2
        spare = data.shape[0] - data.centred - np.count_nonzero(choice.x)
        misfit = np.sum((data.y - data.times(choice.x)) ** 2) / data.weights.mean()
        return float(min(misfit / spare if spare > 0 else np.inf, choice.held.error))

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

        draws, unit = found.draws, y_unit / x_unit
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
        self._record_estimates(data, found.estimates, y_unit)
        return found.notes


def _with_unit_target(data: Dataset) -> tuple[Dataset, float]:
    """The data with a y of size 1, and y's unit."""
    (y_unit,) = moderate_spread("y", data.with_columns(data.target[:, None]))
    target = data.target / y_unit if y_unit else np.full(data.shape[0], data.target_mean)
    return data.with_columns(data.X, target), float(y_unit) or 1.0
