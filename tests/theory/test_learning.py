"""The formula on real rows, against refits and leave-one-out."""

import numpy as np
import pytest
from scipy import stats
from sklearn import datasets
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import scale

import spectrisk as sr
from spectrisk import losses, penalties

CELLS, BENIGN = (part[::2] for part in datasets.load_breast_cancer(return_X_y=True))
PATIENTS, PROGRESS = (part[::2] for part in datasets.load_diabetes(return_X_y=True))
CANCER, DIABETES = (scale(CELLS), 2.0 * BENIGN - 1), (scale(PATIENTS) + 1, PROGRESS)


@pytest.mark.parametrize(
    ("data", "loss", "l2", "intercept"),
    [
        (CANCER, losses.Logistic(), 3, True),
        (CANCER, losses.Hinge(), 10, False),
        (DIABETES, losses.Squared(), 1, False),
        (DIABETES, losses.Quantile(0.8), 0.03, True),
        (DIABETES, losses.Poisson(), 100, True),
    ],
    ids=["logistic", "hinge", "squared", "quantile", "Poisson"],
)
def test_it_follows_refits(data, loss, l2, intercept):
    (X, y), rng, found = data, np.random.default_rng(0), []
    F = np.c_[X, np.full(len(y), 1.0 * intercept)]
    ridge = penalties.Ridge(l2, [1] * X.shape[1] + [1 - intercept])
    for _ in range(60):
        train, test = np.split(rng.permutation(len(y)), [70])
        z = F @ sr.solve(F[train], y[train], ridge, loss=loss).x
        errors = y * z < 0 if loss.binary else (y - loss.inverse_link(z)) ** 2
        found.append([f[rows].mean() for rows in (train, test) for f in (errors, loss.value(y, z))])
    p = sr.learning_curve(X, y, penalties.Ridge(l2), 70, loss=loss, fit_intercept=intercept)
    ours = np.array([p.training_error, p.training_loss, p.test_error, p.test_loss])
    np.testing.assert_array_less(abs(ours - np.mean(found, 0)), 4 * stats.sem(found) + 0.03 * ours)


@pytest.mark.parametrize("rows", [25, 285])
def test_with_all_rows_but_one_it_is_leave_one_out(rows):
    (X, y), l2 = (part[:rows] for part in CANCER), np.array([3.0, 30.0])
    known = RidgeCV(l2, store_cv_results=True).fit(X, y).cv_results_.mean(0)
    curve = sr.learning_curve(X, y, penalties.Ridge(l2), rows - 1, fit_intercept=True)
    np.testing.assert_allclose(curve.test_error, known, rtol=1 / rows)


def test_it_follows_units_and_weights_on_a_grid():
    (X, y), weights, sizes = DIABETES, np.geomspace(0.1, 10, 10), [[40], [150]]
    plain = sr.learning_curve(X, y, penalties.Ridge([1, 5, 20]), sizes, fit_intercept=True)
    ridge = penalties.Ridge(np.array([1, 5, 20]) * 1e12, weights)
    moved = 1e6 * (X + 100) * np.sqrt(weights), 1e-9 * (y + 1e4)
    other = sr.learning_curve(*moved, ridge, sizes, fit_intercept=True)
    np.testing.assert_allclose(other.test_error, 1e-18 * plain.test_error, rtol=1e-3)
    assert plain.test_error.shape == plain.n_samples.shape == (2, 3)


def test_it_refuses_columns_that_a_few_rows_carry_unless_the_penalty_holds_them():
    rng, levels = np.random.default_rng(0), np.eye(60).repeat(2, axis=0)
    y = levels @ rng.normal(size=60) + rng.normal(0, 0.1, 120)
    with pytest.raises(sr.IllPosedError, match=r"n_samples = 70, l2 = 0.01: a few rows"):
        sr.learning_curve(levels, y, penalties.Ridge(0.01), 70)
    # A row's twin is in the fit or it is not.
    twin = y.reshape(-1, 2)[:, ::-1].ravel()
    exact = np.mean(70 / 119 * (y - twin / 6) ** 2 + 49 / 119 * y**2)
    found = sr.learning_curve(levels, y, penalties.Ridge(5), 70).test_error
    assert found == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"penalty": penalties.Lasso(1)}, "needs a Ridge"),
        ({"penalty": penalties.Ridge(0)}, "above 0"),
        ({"n_samples": 285}, "at most 284"),
        ({"y": BENIGN, "loss": losses.Hinge()}, "pass 2 . y - 1"),
        ({"y": BENIGN[1:]}, "285 rows but y has 284"),
        ({"n_samples": 5, "loss": losses.Logistic(), "fit_intercept": True}, "may lack a class"),
        ({"X": 0 * CELLS}, "all zero"),
    ],
)
def test_bad_input_is_refused_by_its_cause(change, cause):
    sound = {"X": CELLS, "y": CANCER[1], "penalty": penalties.Ridge(1), "n_samples": 50}
    with pytest.raises(ValueError, match=cause):
        sr.learning_curve(**sound | change)
