"""What the regressor and the classifier share: the choice of penalty, and the coefficients."""

from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm.auto import tqdm

from spectrisk.arrays import Array
from spectrisk.estimators.base import Estimator, coefficient_table, q_values, require_level
from spectrisk.estimators.sample import Sample
from spectrisk.inference.intervals import Estimates
from spectrisk.inference.prediction import PredictionError
from spectrisk.linalg.dataset import Dataset, Matrix
from spectrisk.selection.elastic_net import NetChoice, choose_elastic_net
from spectrisk.selection.folds import make_folds
from spectrisk.selection.holdout import HeldOut
from spectrisk.structure.family import Family

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

_EXTREME = 1e75  # squares of ratios of the data's sizes must stay finite
_ROWS_TESTED = 1000  # further deals of the folds stay within this many held-out rows
_FOLDS = 5  # for a `cv` of None
_DISCOVERY_RATE = 0.05  # at which the notes speak of an effect


class TunedNet(NamedTuple):
    """A choice on data whose columns and target have size 1."""

    data: Dataset
    choice: NetChoice
    x_scale: float  # the columns' common unit, if they are not standardized
    y_scale: float

    def held_out(self) -> list[HeldOut]:
        return [self.choice.held]


class ReplicaEstimator(Estimator):
    """A linear model under a cross-validated elastic net, with an interval for each coefficient."""

    # The plots' words for the held-out error, and for what a coefficient changes.
    _ERROR: ClassVar[str]
    _RESPONSE: ClassVar[str]
    _FAMILY: ClassVar[Family]
    _MOST_DEALS = 1  # of the folds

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
            A feature that the data cannot test has NaN for its estimate, p and q.
        """
        self.conf_int(level)  # which says why, if there are no intervals
        return coefficient_table(self, level)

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
        return draw_curve(
            self.curve_, self.l1_, self.l2_, nonzero, self._held_error, self._ERROR, ax
        )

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
        return draw_coefficients(
            self.summary(level), self.spread_, count, level, self._RESPONSE, ax
        )

    def _predicted(self, X: Matrix) -> Array:
        return X @ self.coef_ + self.intercept_

    def _checked(self, X: Matrix, y: Any, **options: Any) -> tuple[Matrix, Array]:
        for name in "fit_intercept", "tune_l2", "standardize", "assess":
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        options |= {"accept_sparse": "csr", "ensure_min_samples": 2}
        return validate_data(self, X, y, dtype=np.float64, **options)

    def _tune_net(self, given: Sample, y_scale: float = 1.0) -> TunedNet:
        spread = moderate_spread("X", given.data)
        x_scale = 1.0 if self.standardize else float(spread.max()) or 1.0
        data = given.data.scaled(
            np.where(spread > 0, spread if self.standardize else x_scale, np.inf)
        )
        count = int(self.cv) if isinstance(self.cv, Integral) else _FOLDS
        deals = int(np.clip(_ROWS_TESTED // data.shape[0], 1, self._MOST_DEALS))
        folds = given.given_folds or make_folds(data, given.structure, count, deals)
        with self._progress("cross-validation") as bar:
            choice = choose_elastic_net(
                data, self._FAMILY, folds, given.structure.units, self.tune_l2, bar.update
            )
        return TunedNet(data, choice, x_scale, y_scale)

    def _progress(self, activity: str) -> tqdm:
        return tqdm(desc=activity, unit=" steps", disable=not self.verbose, leave=False)

    def _record(self, given: Sample, tuned: TunedNet) -> None:
        data, choice, x_scale, y_scale = tuned
        coefficients = choice.x / data.scale
        self.coef_ = coefficients * y_scale
        self.intercept_ = float((choice.intercept - coefficients @ data.centre) * y_scale)
        self.l1_, self.l2_ = choice.l1 * x_scale * y_scale, choice.l2 * x_scale**2
        curve = choice.curve
        self.curve_ = replace(
            curve,
            l1=curve.l1 * x_scale * y_scale,
            error=curve.error * y_scale**2,
            error_std=curve.error_std * y_scale**2,
        )
        self._held_error = float(choice.held.error) * y_scale**2
        self.boundary_ = choice.boundary
        self.reason_: str | None = "assess is False"
        self.assumption_: str | None = None
        self._estimates: Estimates | None = None
        self.debiased_coef_: Any = None
        self.debiased_std_: Any = None
        self.pvalues_: Any = None

    def _record_estimates(self, tuned: TunedNet, found: Estimates, assumption: str) -> None:
        """From estimates in the units of F."""
        scale = tuned.y_scale / np.where(np.isfinite(tuned.data.scale), tuned.data.scale, 1.0)
        self._estimates = found = found._replace(
            centre=found.centre * scale, stds=found.stds * scale
        )
        self.debiased_coef_ = np.where(np.isfinite(found.std), found.centre, np.nan)
        self.debiased_std_, self.pvalues_ = found.std, found.p_values
        self.assumption_, self.reason_ = assumption, None

    def _note_prediction(self, tested: PredictionError) -> None:
        """Once the estimates are recorded."""
        has_discoveries = not self.reason_ and (q_values(self.pvalues_) <= _DISCOVERY_RATE).any()
        self._notes[:0] = tested.notes(self._FAMILY.baseline, bool(has_discoveries))


def moderate_spread(name: str, data: Dataset) -> Array:
    """The spread of each column, unless it is too extreme to work with."""
    with np.errstate(over="ignore", invalid="ignore"):
        spread = data.spread
    still = data.X[:, spread == 0]  # these may vary by so little that their squares vanish
    sizes = np.append(spread, abs(still).max() if still.size else 0.0)
    if ((sizes > 0) & (sizes < 1 / _EXTREME)).any() or not (spread < _EXTREME).all():
        raise ValueError(f"{name} varies by less than 1e-75 or more than 1e75: rescale it")
    return spread
