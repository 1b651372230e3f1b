"""The classifier's contract: its objective, its folds, its errors and its input."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import spectrisk as sr
from spectrisk.linalg.dataset import Dataset
from spectrisk.selection import training
from spectrisk.selection.elastic_net import _SHARE_POWER
from spectrisk.selection.folds import make_folds
from spectrisk.structure.rows import Structure


def planted(M, N, seed=0, offset=-0.5):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((M, N))
    return X, rng.random(M) < expit(offset + X[:, :3] @ [2, -1, 1])


def fit(X, y, groups=None, sample_weight=None, **options):
    return sr.ReplicaClassifier(**options).fit(X, y, groups=groups, sample_weight=sample_weight)


@parametrize_with_checks([sr.ReplicaClassifier()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(150, 8), (50, 70)])
@pytest.mark.parametrize("options", [{}, {"tune_l2": True}, {"standardize": False}])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_fit_is_stationary_for_the_stated_objective(shape, options, fit_intercept):
    X, y = planted(*shape)
    X, w = X * np.linspace(1, 4, shape[1]) + 0.3, 1.0 + np.arange(len(y)) % 3
    model = fit(X, y, sample_weight=w, fit_intercept=fit_intercept, assess=False, cv=3, **options)
    centred = X - fit_intercept * np.average(X, 0, w)
    s = np.sqrt(np.average(centred**2, 0, w)) if model.standardize else 1
    residuals = w * (y - model.predict_proba(X)[:, 1])
    pull, used = residuals @ X / s - model.l2_ * s * model.coef_, model.coef_ != 0
    assert used.any() and abs(pull[~used]).max(initial=0) <= model.l1_ * 1.001
    assert_allclose(pull[used], model.l1_ * np.sign(model.coef_[used]), atol=1e-3)
    assert abs(residuals.sum()) < 1e-3 if fit_intercept else model.intercept_ == 0


def test_ridge_on_a_wide_table_is_scikit_learns():
    rng = np.random.default_rng(0)
    y, w = np.arange(40) % 2, rng.uniform(1, 2, 40)
    X = rng.normal(size=(40, 120)) + 0.5 * y[:, None]
    model = fit(X, y, sample_weight=w, tune_l2=True, standardize=False, assess=False, cv=3)
    peer = LogisticRegression(C=1 / model.l2_, tol=1e-12, solver="newton-cholesky").fit(X, y, w)
    assert model.l1_ == 0
    assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-2)


@pytest.mark.parametrize("most_kept", [0, 1e9])
def test_held_out_errors_are_those_of_refits(monkeypatch, most_kept):
    monkeypatch.setattr(training, "_MOST_KEPT", most_kept)
    (X, y), found = planted(120, 6), []
    model = fit(X, y, cv=KFold(3))
    for train, test in KFold(3).split(X):
        Z, l1 = X / X[train].std(axis=0), model.l1_ * (2 / 3) ** _SHARE_POWER
        peer = LogisticRegression(C=1 / l1, l1_ratio=1, solver="saga", tol=1e-8, max_iter=10**4)
        found.extend(peer.fit(Z[train], y[train]).predict_proba(Z[test])[:, 1])
    assert model.test_log_loss_ == pytest.approx(log_loss(y, found), abs=1e-3)
    assert model.test_error_ == pytest.approx(np.mean(np.round(found) != y))
    plain = log_loss(y, np.full(len(y), y.mean()))
    assert model.test_r2_ == pytest.approx(1 - model.test_log_loss_ / plain)


def test_standard_errors_match_the_misses_on_fresh_rows():
    scores, fresh = [], planted(20_000, 110, seed=99)
    for seed in range(20):
        model = fit(*planted(200, 110, seed), cv=KFold(5))
        loss, wrong = log_loss(fresh[1], model.predict_proba(fresh[0])), 1 - model.score(*fresh)
        misses = model.test_log_loss_ - loss, model.test_error_ - wrong
        scores.append(np.divide(misses, (model.test_log_loss_std_, model.test_error_std_)))
    assert_allclose(np.sqrt(np.mean(np.square(scores), axis=0)), 1, atol=0.4)


def test_order_storage_and_labels_change_nothing(monkeypatch):
    (X, y), order = planted(150, 8), np.random.default_rng(1).permutation(150)
    X[abs(X) < 0.5] = 0
    model, sorted_rows = fit(X, y), np.argsort(y)
    others = [fit(X[order], y[order]), fit(X[sorted_rows], y[sorted_rows]), fit(X, y + 0.5)]
    others.append(named := fit(X, pd.Series(np.where(y, "yes", "no"), dtype="category")))
    monkeypatch.setattr(training, "MOST_DENSIFIED", 0)
    for other in *others, fit(sparse.csr_array(X), y):
        assert_allclose(other.predict_proba(X), model.predict_proba(X), atol=1e-4)
        assert_allclose(other.conf_int(), model.conf_int(), atol=1e-5)
        assert other.test_log_loss_ == pytest.approx(model.test_log_loss_, abs=1e-3)
    assert ((named.predict(X) == "yes") == model.predict(X)).all()


def test_each_deal_is_stratified_and_new():
    X, y = planted(200, 4, offset=-4)
    data = Dataset(X, 2.0 * y - 1)
    folds = make_folds(data, Structure.of(data), 5, deals=3)
    assert np.ptp([y[test].sum() for _, test in folds[:5]]) <= 1
    assert np.ptp([y[test].sum() for _, test in folds]) <= 2
    assert len({tuple(test) for _, test in folds}) == 15
    assert (np.bincount(np.concatenate([test for _, test in folds])) == 3).all()


def test_groups_are_held_out_whole():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(30), 5)
    X = rng.normal(size=(30, 40))[groups] + 0.1 * rng.normal(size=(150, 40))
    y, order = (rng.random(30) < 0.5)[groups], rng.permutation(150)
    assert fit(X[order], y[order]).test_error_ < 0.1 < 0.3 < fit(X, y, groups).test_error_
    assert "near copies" in str(fit(X, y).notes_)


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_rare_class_is_fitted_and_pointed_out(count):
    X, y = planted(60, 3)[0], np.isin(np.arange(60), [7, 20, 33, 51][:count])
    model = fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(count / 60, rel=1e-3)
    assert np.isfinite([model.test_log_loss_, model.test_log_loss_std_]).all()
    assert f"only {count} of the rows" in " ".join(model.notes_)


def test_useless_columns_give_the_shares():
    X, y = planted(200, 5)
    assert_allclose(fit(0 * X + 3, y).predict_proba(X)[:, 1], y.mean())
    assert "no better than the classes' shares" in fit(X[:, 3:], y).notes_[0]


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (np.arange(12) % 3, None, "3 classes.*OneVsRestClassifier"),
        (["a"] * 12, None, "one class, 'a'"),
        (np.array(["a", 1] * 6, object), None, "mixes types"),
        (np.arange(12) % 2, np.arange(12) % 2, "zero for a whole class"),
    ],
)
def test_bad_labels_are_refused(y, weights, message):
    with pytest.raises(ValueError, match=message):
        fit(planted(12, 3)[0], y, sample_weight=weights)


def test_one_against_the_rest_fits_more_classes():
    X, y = load_iris(return_X_y=True)
    assert OneVsRestClassifier(sr.ReplicaClassifier(assess=False)).fit(X, y).score(X, y) > 0.9


def test_plots_speak_of_log_odds_and_assessing_changes_no_fit():
    X, y = planted(150, 5)
    model, bare = fit(X, y), fit(X, y, assess=False)
    assert (bare.coef_ == model.coef_).all() and bare.test_error_ is bare.pvalues_ is None
    curve, coefficients = model.plot(), model.plot_coefficients()
    assert "log-loss" in curve.axes[0].get_ylabel()
    assert "log-odds" in coefficients.axes[0].get_xlabel()
    curve.savefig(io.BytesIO())


def admissions():
    """Berkeley's in 1973 (Bickel, Hammel and O'Connell), by department, sex and outcome."""
    counts = [512, 313, 89, 19, 353, 207, 17, 8, 120, 205, 202, 391, 138, 279, 131, 244]
    department, sex, y = np.indices((4, 2, 2)).reshape(3, -1)
    return np.c_[department[:, None] == [1, 2, 3], sex], y, np.array(counts)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_table_sorted_by_features_and_then_by_class_is_no_series(container):
    X, y, counts = admissions()
    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    order = np.random.default_rng(0).permutation(len(y))
    kept, mixed = (sr.ReplicaClassifier().fit(container(X[o]), y[o]) for o in (slice(None), order))
    assert not kept.is_series_ and kept.test_error_ == pytest.approx(mixed.test_error_, abs=0.005)
    assert_allclose(kept.debiased_std_, mixed.debiased_std_, rtol=1e-6)


def test_a_table_of_counts_gets_the_textbooks_intervals():
    X, y, counts = admissions()
    model = sr.ReplicaClassifier().fit(X, y, frequency=counts)
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), freq_weights=counts).fit()
    assert_allclose(model.conf_int(), peer.conf_int()[1:], atol=0.01)
    assert model.test_error_ < 0.4 and not model.notes_


def test_counts_as_weights_are_not_predicted_from_each_rows_opposite():
    X, y, counts = admissions()
    model = sr.ReplicaClassifier().fit(X, y, sample_weight=counts)
    shares = counts[1::2] / (counts[::2] + counts[1::2])
    assert np.average(abs(model.predict_proba(X[::2])[:, 1] - shares), weights=counts[::2]) < 0.05
    assert model.test_error_ < 0.4


def test_weights_that_balance_the_classes_make_no_series():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = rng.random(500) < expit(X[:, 0] - 2.5)
    assert not sr.ReplicaClassifier().fit(X, y, sample_weight=np.where(y, 8, 1)).is_series_
    assert not sr.ReplicaClassifier(fit_intercept=False).fit(X, y).is_series_
