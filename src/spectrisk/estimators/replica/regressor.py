"""The scikit-learn estimator."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GroupKFold, KFold, check_cv
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
from tqdm.auto import tqdm

from spectrisk.arrays import Array, Values
from spectrisk.inference.choice import Choice, Curve
from spectrisk.inference.crossval import L2_GRID, cross_validate
from spectrisk.inference.design import Design
from spectrisk.inference.observation import Data
from spectrisk.inference.tuning import STAGES, Assessment, Declined, tune
from spectrisk.priors import GaussianMixture

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class ReplicaRegressor(RegressorMixin, BaseEstimator):
    """Minimize ½‖y − Xx‖² + λ₁‖x‖₁ + ½λ₂‖x‖², at the penalty of least estimated error in x.

    Each fit checks the theory's assumptions. If one fails, cross-validation chooses the penalty,
    and there is no error estimate. Columns should be on one scale.

    Parameters
    ----------
    fit_intercept : whether to fit an unpenalized constant
    noise_variance : the variance of the noise in y, if it is known
    tune_l2 : whether to choose λ₂ too; otherwise it is 0, unless twin columns need a tie broken
    cv : the folds to fall back on, as in `LassoCV`
    verbose : whether to show progress bars

    Attributes
    ----------
    coef_, intercept_, l1_, l2_, noise_variance_
    selection_ : "replica" or "cv"
    reason_ : why the theory was declined, or None
    boundary_ : "largest" or "smallest" if `l1_` is at that end of its grid, and otherwise None
    curve_ : arrays `l1` and `error`: the predicted ‖x̂ − x₀‖²/N, or the held-out squared error

    These are None when the theory was declined:

    mse_, mse_std_ : the estimate of ‖coef_ − x₀‖²/N, and its standard error
    debiased_coef_, debiased_std_ : x₀ in Gaussian noise, and that noise's standard deviation
    noise_variance_std_ : the standard error of `noise_variance_`
    prior_ : the fitted law of the coefficients, symmetrized, for `spectrisk.predict`
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "fit_intercept": ["boolean"],
        "noise_variance": [None, Interval(Real, 0, None, closed="left")],
        "tune_l2": ["boolean"],
        "cv": ["cv_object"],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        fit_intercept: bool = True,
        noise_variance: float | None = None,
        *,
        tune_l2: bool = False,
        cv: Any = 5,
        verbose: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.noise_variance = noise_variance
        self.tune_l2 = tune_l2
        self.cv = cv
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the penalty, fit there, and estimate the error if the theory applies.

        `groups` labels rows that belong together, such as one subject's. They are taken to share
        noise, so the theory is declined, and a number of folds keeps each group whole.
        """
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        F, X_mean, X_unit = _normalized(np.asarray(X), self.fit_intercept)
        y, y_mean, y_unit = _normalized(np.asarray(y, dtype=float), self.fit_intercept)
        # Centring spends a row, whoever does it.
        centred = self.fit_intercept or max(abs(y.mean()), np.abs(F.mean(axis=0)).max()) < 1e-7
        design = Design(F, bool(centred), getattr(self, "feature_names_in_", None))
        known = self.noise_variance
        units = len(y) if groups is None else len(np.unique(column_or_1d(groups)))
        cv = _splitter(5 if self.cv is None else self.cv, units, groups is not None)
        next(cv.split(F, y, groups), None)  # unusable folds fail now, whatever the checks find
        data = Data(design, y, known and known / y_unit**2, grouped=units < len(y))
        choice, assessment = self._select(data, cv.split(F, y, groups))

        unit = y_unit / X_unit
        self.coef_ = choice.x * unit
        self.intercept_ = float(y_mean - X_mean @ self.coef_)
        self.l1_, self.l2_ = choice.l1 * X_unit * y_unit, choice.l2 * X_unit**2
        self.noise_variance_ = choice.noise_variance * y_unit**2 if known is None else float(known)
        error_unit = y_unit if assessment is None else unit
        self.curve_ = Curve(choice.curve.l1 * X_unit * y_unit, choice.curve.error * error_unit**2)
        ends = {choice.curve.l1[-1]: "smallest", choice.curve.l1[0]: "largest"}
        self.boundary_ = ends.get(choice.l1)
        self._record(assessment, unit, y_unit)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The predicted y for each row of X."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_

    def conf_int(self, level: float = 0.95) -> Array:
        """An interval for each true coefficient, as N rows (low, high).

        The share `level` of them hold their coefficient: they are not simultaneous.
        """
        check_is_fitted(self)
        if not 0 < level < 1:
            raise ValueError(f"level must lie strictly between 0 and 1, got {level!r}")
        if self.debiased_coef_ is None:
            raise ValueError(f"no confidence intervals: {self.reason_}")
        half_width = ndtri((1 + level) / 2) * self.debiased_std_
        return self.debiased_coef_[:, None] + half_width * np.array([-1, 1])

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the curve that the penalty was chosen from, on a new figure or on given axes."""
        from spectrisk.estimators.replica.plot import draw

        check_is_fitted(self)
        return draw(self, ax)

    def _select(
        self, data: Data, splits: Iterable[tuple[Values, Values]]
    ) -> tuple[Choice, Assessment | None]:
        self.reason_: str | None = None
        try:
            with self._progress("replica", STAGES) as bar:
                self.selection_ = "replica"
                return tune(data, self.tune_l2, bar.update)
        except Declined as declined:
            self.selection_, self.reason_ = "cv", str(declined)
        folds = list(splits)
        paths = len(folds) * (len(L2_GRID) if self.tune_l2 else 1)
        with self._progress("cross-validation", paths) as bar:
            return cross_validate(data, folds, self.tune_l2, bar.update), None

    def _progress(self, name: str, steps: int) -> tqdm:
        return tqdm(desc=name, total=steps, disable=not self.verbose, leave=False)

    def _record(self, found: Assessment | None, unit: float, y_unit: float) -> None:
        """Set what only the theory gives, in the caller's units."""
        self.mse_: Any = found and found.mse * unit**2
        self.mse_std_: Any = found and found.mse_std * unit**2
        self.debiased_coef_: Any = found and found.debiased * unit
        self.debiased_std_: Any = found and found.tau1**0.5 * unit
        self.noise_variance_std_: Any = found and found.noise_variance_std * y_unit**2
        self.prior_: Any = found and GaussianMixture(
            found.prior.weights, found.prior.means * unit, found.prior.variances * unit**2
        )


def _splitter(cv: Any, units: int, grouped: bool) -> Any:
    """With fewer rows or groups than folds, one is left out at a time."""
    if not isinstance(cv, Integral):
        return check_cv(cv)
    return (GroupKFold if grouped else KFold)(min(int(cv), max(units, 2)))


def _normalized(values: Array, centre: bool) -> tuple[Array, Array, float]:
    """A copy within [−1, 1], and the columns' offsets and the one unit that give it."""
    low, high = values.min(axis=0), values.max(axis=0)
    # A constant column must become exactly zero, which its rounded mean would not make it.
    offset = np.where(low == high, low, values.mean(axis=0)) * centre
    unit = float(np.max([high - offset, offset - low])) or 1.0
    if not 1e-75 < unit < 1e75:  # squares of ratios of units must stay finite
        raise ValueError(f"the data vary by about {unit:.0e}: rescale them to within 1e±75")
    copy = values - offset
    copy /= unit
    return copy, offset, unit
