"""The classifier: the elastic net under the logistic loss."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from spectrisk.arrays import Array, Indices
from spectrisk.errors import ConvergenceError
from spectrisk.estimators.base import sample
from spectrisk.estimators.replica.base import ReplicaEstimator
from spectrisk.inference.coefficients import Withheld
from spectrisk.inference.logistic import Separated, assess_log_odds
from spectrisk.inference.prediction import PredictionError, assess_prediction
from spectrisk.linalg.dataset import Dataset, Matrix
from spectrisk.selection.elastic_net import choose_elastic_net, validate_elastic_net
from spectrisk.selection.folds import paired_rows

_TESTED = "test_log_loss_ test_log_loss_std_ test_error_ test_error_std_ test_r2_ test_r2_std_"
_PAIRED = (
    "Rows come in pairs with equal features and both classes, as in a table of counts. A weight is "
    "not a number of observations, so each pair is held out together and counts as one. If the "
    "weights are counts, repeat each row that often for sharper results."
)
_MOST_DEALS = 3  # of the folds: in a small table, one unlucky row can decide the log-loss
_RARE = 10  # rows of a class
_NAMED = 3  # features in a message
# A column is wild if its standard deviation is so many times the range of its central 80%, as a
# sample of about so many rows shows it. For a normal law the ratio is 0.4.
_WILD, _ROWS_SEEN = 3, 200


class ReplicaClassifier(ClassifierMixin, ReplicaEstimator):
    """A sparse logistic regression for two classes that tunes itself, and says how wrong it is.

    It minimizes Σᵢ wᵢ log(1 + exp(−yᵢ(b + Xᵢβ))) + λ₁ Σⱼ sⱼ|βⱼ| + ½ λ₂ Σⱼ (sⱼβⱼ)², where yᵢ is 1
    for `classes_[1]` and otherwise −1, and sⱼ is column j's standard deviation. Cross-validation
    of the log-loss chooses the penalty.

    Parameters
    ----------
    fit_intercept : bool
        Whether to fit the unpenalized constant b.
    tune_l2 : bool
        Whether to choose λ₂ too, which pays when many coefficients matter.
    cv : int, splitter or list of (train, test) rows
        A number of folds, which are stratified and do not depend on the order of the rows, or
        folds of your own.
    verbose : bool
        Whether to show progress.
    standardize : bool
        If false, each sⱼ is 1. Results are in the units of X either way.
    assess : bool
        If false, the fit is the same, and the errors and intervals below are None.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    coef_, intercept_, l1_, l2_ : ndarray of shape (n_features,), float
        The fit, in log-odds of `classes_[1]`, and its penalty.
    curve_ : Curve
        The held-out log-loss `error`, its `error_std` and the number `nonzero` at each `l1`.
    boundary_ : {"largest", "smallest", None}
        Whether `l1_` is at an end of its range.
    test_error_, test_error_std_ : float
        The share of wrong labels on new rows, and its standard error.
    test_log_loss_, test_log_loss_std_, test_r2_, test_r2_std_ : float
        The log-loss on new rows, and the share of it that the features remove, likewise.
    debiased_coef_, debiased_std_, pvalues_ : ndarray
        Each β from the unpenalized fit as the replica formula corrects it, its standard error,
        and the p-value of βⱼ = 0.
    is_series_ : bool
        Whether neighbouring rows were found to depend on each other, and so held out in blocks.
    notes_ : list of str
        What a reader of these results should know.
    reason_ : str or None
        Why the intervals are withheld, if they are: mostly, as the classes can be separated.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = sr.ReplicaClassifier().fit(X.iloc[:, :10], y)
    >>> round(model.test_error_, 1), list(model.summary().query("q_value < 0.001").index)
    (0.1, ['mean texture'])
    """

    _ERROR, _RESPONSE = "log-loss", "the log-odds"

    def __init__(
        self,
        fit_intercept: bool = True,
        *,
        tune_l2: bool = False,
        cv: Any = 5,
        verbose: bool = False,
        standardize: bool = True,
        assess: bool = True,
    ) -> None:
        self.fit_intercept = fit_intercept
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
            Two labels of any type.
        groups : array of shape (rows,), optional
            Labels of rows that depend on each other, such as one subject's. Folds keep each
            group whole, and the errors and intervals allow for it.
        sample_weight : array of shape (rows,), optional
            The wᵢ. They say how much a row counts, and not how many observations it stands for.

        Returns
        -------
        self
        """
        X, labels = self._validated(X, y)
        self.classes_ = _two_classes(labels)
        signs = np.where(labels == self.classes_[1], 1.0, -1.0)
        given = sample(X, signs, groups, sample_weight, self.cv, self.fit_intercept)
        if not np.ptp(given.data.target):
            raise ValueError("sample_weight is zero for a whole class, which leaves one class")
        cells = paired_rows(given.data) if groups is None else None
        given = given if cells is None else given._replace(groups=cells)
        data, x_unit, units, folds = self._split(given, _MOST_DEALS)

        with self._progress() as bar:
            choice = choose_elastic_net(
                data, folds, units, self.tune_l2, bar.update, is_logistic=True
            )
            self._record_choice(data, choice, x_unit)
            self.__dict__.update(dict.fromkeys(_TESTED.split()))
            self.is_series_, notes = False, []
            if self.assess:
                bar.set_description("assessment")
                validate = partial(validate_elastic_net, data, choice=choice)
                nonzero = float(np.count_nonzero(choice.x))
                tested = assess_prediction(data, choice.held, units, nonzero, validate)
                notes = self._assess(data, tested, bar.update)
        self.notes_ = notes + [_PAIRED] * (cells is not None)
        return self

    def decision_function(self, X: Matrix) -> Array:
        """The log-odds of `classes_[1]` for each row of X.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, n_features)

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._linear(X)

    def predict_proba(self, X: Matrix) -> Array:
        """The probability of each class for each row of X.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, n_features)

        Returns
        -------
        ndarray of shape (rows, 2)
            In the order of `classes_`.
        """
        return expit(np.outer(self._linear(X), [-1, 1]))

    def predict_log_proba(self, X: Matrix) -> Array:
        """The logarithm of `predict_proba(X)`, which stays finite where that rounds to 0."""
        return log_expit(np.outer(self._linear(X), [-1, 1]))

    def predict(self, X: Matrix) -> np.ndarray:
        """The likelier class for each row of X.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, n_features)

        Returns
        -------
        ndarray of shape (rows,)
        """
        is_second = self._linear(X) > 0
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _assess(
        self, data: Dataset, tested: PredictionError, advance: Callable[[], object]
    ) -> list[str]:
        """Set what the assessment gives, and return its notes."""
        self.test_log_loss_, self.test_log_loss_std_ = tested.error, tested.error_std
        self.test_error_, self.test_error_std_ = tested.wrong_labels or (np.nan, np.nan)
        self.test_r2_, self.test_r2_std_ = tested.r2, tested.r2_std
        self.is_series_ = tested.is_series
        notes, counts = tested.notes(), np.bincount(data.target > 0)
        if counts.min() < _RARE:
            notes.append(
                f"One class has only {counts.min()} of the rows, so the errors on new rows are "
                "rough, and so are their standard errors."
            )
        if len(wild := _wild_columns(data)):
            notes.append(
                f"A few values of {self._listed(wild)} lie far from the rest, and can hide or "
                "decide the effect. Correct them if they are errors or stand for gaps, or else "
                "consider logarithms."
            )
        try:
            found, separated = assess_log_odds(data, tested, advance)
        except (Withheld, ConvergenceError) as withheld:
            self.reason_ = str(withheld)
            if isinstance(withheld, Separated) and len(columns := withheld.columns):
                each = "each of " * (len(columns) > 1)
                self.reason_ += f" ({each}{self._listed(columns)} does by itself)"
            return [*notes, f"The coefficients' intervals are withheld: {self.reason_}."]
        self._record_estimates(data, found)
        if not separated:
            return notes + found.notes(data)
        if len(unbounded := np.flatnonzero(np.isinf(found.std) & (data.norms > 0))):
            notes.append(
                f"The features separate the classes in {separated:,} of the rows, as when a level "
                f"has one class. So the effect of {self._listed(unbounded)} may be of any size, "
                "and is not tested. The other intervals come from the other rows."
            )
        return notes

    def _listed(self, columns: Indices) -> str:
        names = self._names()
        more = f" and {len(columns) - _NAMED:,} more" * (len(columns) > _NAMED)
        return ", ".join(repr(names[j]) for j in columns[:_NAMED]) + more


def _wild_columns(data: Dataset) -> Indices:
    if data.is_sparse:
        return np.arange(0)
    rows = np.random.default_rng(0).permutation(data.shape[0])[:_ROWS_SEEN]
    bulk = np.ptp(np.quantile(data.X[rows], [0.1, 0.9], axis=0, method="nearest"), axis=0)
    return np.flatnonzero(data.centred & (bulk > 0) & (data.spread > _WILD * bulk))


def _two_classes(labels: np.ndarray) -> np.ndarray:
    try:
        classes = np.unique(labels)
    except TypeError:
        raise ValueError("y mixes types of label, such as text and numbers or None") from None
    if len(classes) > 2:
        check_classification_targets(labels)  # which names a continuous target
        raise ValueError(
            f"Only binary classification is supported. y has {len(classes):,} classes: use "
            "sklearn.multiclass.OneVsRestClassifier(ReplicaClassifier())"
        )
    if len(classes) < 2:
        raise ValueError(f"y has one class, {classes.tolist()[0]!r}, and a classifier needs two")
    return classes
