"""The classifier: the elastic net under the logistic loss."""

from typing import Any

import numpy as np
from scipy.special import expit, log_expit
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from spectrisk.arrays import Array, Indices
from spectrisk.errors import ConvergenceError
from spectrisk.estimators.replica.base import ReplicaEstimator, TunedNet
from spectrisk.estimators.sample import Sample
from spectrisk.inference.coefficients import Withheld
from spectrisk.inference.logistic import assess_log_odds
from spectrisk.inference.prediction import assess_prediction, standard_error
from spectrisk.linalg.dataset import Matrix
from spectrisk.structure.family import BINOMIAL

_TESTED = "test_log_loss_ test_log_loss_std_ test_error_ test_error_std_ test_r2_ test_r2_std_"
_RARE = 10  # rows of a class
_NAMED = 3  # features in a message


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
        and the p-value of βⱼ = 0. Where the data cannot test it, they are NaN, infinity and NaN.
    assumption_ : str
        What the intervals are for, and what they assume of the rows.
    is_series_ : bool
        Whether `time` was given, or neighbouring rows have alike errors.
    limits_ : list of (column, low, high, fill)
        Where outlying cells were taken for gaps: a value outside [low, high] counts as `fill`.
    notes_ : list of str
        What a reader of these results should know.
    reason_ : str or None
        Why the intervals are withheld, if they are: mostly, for too few rows a feature.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = sr.ReplicaClassifier().fit(X.iloc[:, :10], y)
    >>> round(model.test_error_, 1), list(model.summary().query("q_value < 0.001").index)
    (0.1, ['mean texture'])
    """

    _FAMILY, _ERROR, _RESPONSE = BINOMIAL, "log-loss", "the log-odds"
    _MOST_DEALS = 3  # in a small table, one unlucky row can decide the log-loss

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

    def decision_function(self, X: Matrix) -> Array:
        """The log-odds of `classes_[1]` for each row of X.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, n_features)

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._predicted(self._new_rows(X))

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
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict_log_proba(self, X: Matrix) -> Array:
        """The logarithm of `predict_proba(X)`, which stays finite where that rounds to 0."""
        return log_expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Matrix) -> np.ndarray:
        """The likelier class for each row of X.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, n_features)

        Returns
        -------
        ndarray of shape (rows,)
        """
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _validated(self, X: Matrix, y: Any) -> tuple[Matrix, Array]:
        X, labels = self._checked(X, y)
        self.classes_ = _two_classes(labels)
        return X, np.where(labels == self.classes_[1], 1.0, -1.0)

    def _tune(self, given: Sample) -> TunedNet:
        if not np.ptp(given.data.target):
            raise ValueError(
                "sample_weight or frequency is zero for a whole class, which leaves one class"
            )
        return self._tune_net(given)

    def _record(self, given: Sample, tuned: TunedNet) -> None:
        super()._record(given, tuned)
        self.__dict__.update(dict.fromkeys(_TESTED.split()))

    def _assess(self, given: Sample, tuned: TunedNet) -> None:
        data, structure, held = tuned.data, given.structure, tuned.choice.held
        nonzero = tuned.choice.nonzero
        tested = assess_prediction(data, structure, held, nonzero)
        self.test_log_loss_, self.test_log_loss_std_, self.test_r2_, self.test_r2_std_ = tested[:4]
        wrong = (1 - np.sign(held.target * held.predicted.round(9))) / 2
        self.test_error_ = float(np.average(wrong, weights=held.weights))
        self.test_error_std_ = standard_error(wrong, structure, held, nonzero, 1.0)
        runs = self._diagnose(given, [held])
        if (fewest := np.bincount(data.target > 0).min()) < _RARE:
            self._notes.append(
                f"One class has only {fewest} of the rows, so the errors on new rows are "
                "rough, and so are their standard errors."
            )
        try:
            with self._progress("assessment") as bar:
                found, assumption, separated, notes = assess_log_odds(
                    data, structure, runs, bar.update
                )
        except (Withheld, ConvergenceError) as withheld:
            self.reason_ = str(withheld)
            self._notes.append(f"The coefficients' intervals are withheld: {withheld}.")
        else:
            self._record_estimates(tuned, found, assumption)
            self._notes += notes + found.notes(data)
            if len(unbounded := np.flatnonzero(found.open_side)):
                unbounded = unbounded[np.argsort(found.p_values[unbounded], kind="stable")]
                self._notes.append(
                    f"The features separate the classes in {separated:,} of the rows, as when a "
                    f"level has one class. So the effect of {self._listed(unbounded)} may be "
                    "larger than any bound. The estimates and tests are Firth's."
                )
        self._note_prediction(tested)

    def _listed(self, columns: Indices) -> str:
        names = self._names()
        more = f" and {len(columns) - _NAMED:,} more" * (len(columns) > _NAMED)
        return ", ".join(repr(names[j]) for j in columns[:_NAMED]) + more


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
