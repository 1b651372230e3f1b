"""The regressor: the elastic net under the squared loss."""

from typing import Any

import numpy as np

from spectrisk.arrays import Array, number
from spectrisk.estimators.base import Regressor
from spectrisk.estimators.replica.base import ReplicaEstimator, TunedNet, moderate_spread
from spectrisk.estimators.sample import Sample
from spectrisk.inference.coefficients import Assessment, Withheld, assess_coefficients
from spectrisk.inference.prediction import assess_prediction
from spectrisk.linalg.dataset import Matrix
from spectrisk.structure.family import GAUSSIAN

_ASSESSED = (
    "mse_ mse_std_ mse_interval_ standardized_mse_ standardized_mse_std_ noise_variance_std_ prior_"
)


class ReplicaRegressor(ReplicaEstimator, Regressor):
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
    factors : list of lists of columns, optional
        For each factor, the positions or names of its dummies. With few rows a column, the
        intervals then allow for a reference level that differs from all the others.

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
        Each β without shrinkage, its standard error, and the p-value of βⱼ = 0. Where
        the data cannot test it, they are NaN, infinity and NaN.
    noise_variance_, noise_variance_std_ : float
        The noise variance and its standard error, which a wide design may leave large.
    prior_ : GaussianMixture
        The fitted law of sⱼβⱼ, for `spectrisk.predict`.
    assumption_ : str
        What the intervals are for, and what they assume of the rows.
    is_series_ : bool
        Whether `time` was given, or neighbouring rows have alike errors.
    limits_ : list of (column, low, high, fill)
        Where outlying cells were taken for gaps: a value outside [low, high] counts as `fill`.
    notes_ : list of str
        What a reader of these results should know.
    reason_ : str or None
        Why `mse_` and the intervals are withheld, if they are.
    selection_ : str
        "cv": cross-validation chose the penalty.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = sr.ReplicaRegressor().fit(X, y)
    >>> round(model.test_r2_, 1), list(model.summary().query("q_value < 0.001").index)
    (0.5, ['sex', 'bmi', 'bp', 's5'])
    """

    _FAMILY, _ERROR, _RESPONSE = GAUSSIAN, "mean squared error", "the target"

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
        factors: Any = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.noise_variance = noise_variance
        self.tune_l2 = tune_l2
        self.cv = cv
        self.verbose = verbose
        self.standardize = standardize
        self.assess = assess
        self.factors = factors

    def _validated(self, X: Matrix, y: Any) -> tuple[Matrix, Array]:
        if self.noise_variance is not None:
            number("noise_variance", self.noise_variance)
        return self._checked(X, y, y_numeric=True)

    def _tune(self, given: Sample) -> TunedNet:
        data = given.data
        (y_scale,) = moderate_spread("y", data.with_columns(data.target[:, None]))
        target = data.target / y_scale if y_scale else np.full(data.shape[0], data.target_mean)
        given = given._replace(data=data.with_columns(data.X, target))
        return self._tune_net(given, float(y_scale) or 1.0)

    def _record(self, given: Sample, tuned: TunedNet) -> None:
        super()._record(given, tuned)
        self._record_test_errors(given, [])
        self.__dict__.update(dict.fromkeys(_ASSESSED.split()))
        self.selection_ = "cv"
        data, choice, _, y_scale = tuned
        if self.noise_variance is not None:
            self.noise_variance_ = float(self.noise_variance)
            return
        spare = data.shape[0] - data.centred - choice.nonzero
        squares = np.sum((data.y - data.times(choice.x)) ** 2) / data.weights.mean()
        noise = min(squares / spare if spare > 0 else np.inf, choice.held.error)
        self.noise_variance_ = float(noise) * y_scale**2

    def _assess(self, given: Sample, tuned: TunedNet) -> None:
        (data, choice, _, y_scale), structure = tuned, given.structure
        tested = assess_prediction(data, structure, choice.held, choice.nonzero)
        self._record_test_errors(given, [tested.times(y_scale)])
        runs = self._diagnose(given, [choice.held])
        residuals = choice.held.residuals_by_row(data.shape[0])
        noise, is_known = self.noise_variance_ / y_scale**2, self.noise_variance is not None
        try:
            with self._progress("assessment") as bar:
                found = assess_coefficients(
                    data, structure, choice.x, residuals, runs, noise, is_known, bar.update
                )
        except Withheld as withheld:
            self.reason_ = str(withheld)
            self._notes.append(f"The coefficients' error and intervals are withheld: {withheld}.")
        else:
            self._record_assessment(tuned, found, tested.beats_baseline)
            self._notes += found.notes
        self._note_prediction(tested)

    def _record_assessment(self, tuned: TunedNet, found: Assessment, has_signal: bool) -> None:
        def median_and_std(draws: Array, scale: float) -> tuple[float, float]:
            return float(np.median(draws) * scale**2), float(np.std(draws) * scale**2)

        draws, y_scale, scale = found.draws, tuned.y_scale, tuned.y_scale / tuned.x_scale
        self.mse_, self.mse_std_ = median_and_std(draws.error, y_scale)
        low, high = (end * y_scale**2 for end in found.error_interval())
        if not has_signal:  # then β may be 0, which the prior all but rules out
            low = min(low, float(np.mean(self.coef_[tuned.data.spread > 0] ** 2)))
        self.mse_interval_ = low, high
        self.standardized_mse_, self.standardized_mse_std_ = median_and_std(
            draws.scaled_error, scale
        )
        self.noise_variance_std_ = 0.0
        if self.noise_variance is None:
            self.noise_variance_, self.noise_variance_std_ = median_and_std(draws.noise, y_scale)
        self.prior_ = found.prior(scale)
        self._record_estimates(tuned, found.estimates, found.assumption)
