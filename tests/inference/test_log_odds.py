"""The classifier's intervals: against the textbook, the formula, planted labels and an LP."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog, minimize
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

import spectrisk as sr
from spectrisk.inference import logistic
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import orthonormalize
from spectrisk.solvers.likelihood import LogisticFit, maximum_likelihood
from spectrisk.structure.rows import Structure


def estimates(X, y, groups=None, weights=None):
    data = Dataset(X, 2.0 * y - 1, weights, centred=True)
    return logistic.assess_log_odds(data, Structure.of(data, groups), None, lambda: None).estimates


def textbook(X, y):
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(X, y)
    rows, p = np.c_[X, np.ones(len(y))], fit.predict_proba(X)
    return fit.coef_[0], np.sqrt(np.linalg.inv(rows.T * p.prod(axis=1) @ rows).diagonal()[:-1])


def test_many_rows_give_the_textbooks_intervals():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(50, 10, 5000), rng.random(5000) < 0.2, rng.exponential(size=5000)]
    y = rng.random(5000) < expit(X @ [0.05, 1, 0] - 4)
    model, (centre, std) = sr.ReplicaClassifier().fit(X, y), textbook(X, y)
    assert_allclose(model.debiased_coef_, centre, rtol=3e-3)
    assert_allclose(np.diff(model.conf_int()).ravel(), 2 * 1.96 * std, rtol=3e-3)


def test_the_inflation_is_sur_and_candess():
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(2500, 250)), np.full(250, (5 / 250) ** 0.5)
    y = rng.random(2500) < expit(X @ truth)
    assert_allclose(textbook(X, y)[0] / estimates(X, y).centre, 1.168, atol=0.02)


@pytest.mark.parametrize(("alpha", "signal"), [(2.5, 1), (5, 0.1), (5, 2.2), (5, 4.3), (300, 25)])
def test_the_signal_is_found_again_up_to_separation(alpha, signal):
    prior = sr.priors.GaussBernoulli(1, alpha * signal**2)
    labels = {"loss": sr.losses.Logistic(), "channel": sr.channels.Logistic()}
    exact = sr.predict(sr.ensembles.Gaussian(alpha), prior, sr.penalties.Ridge(0), **labels)
    gain = exact.overlap / prior.second_moment
    widening = (exact.self_overlap - gain * exact.overlap) / exact.V
    assert logistic._correction(alpha, exact.V / alpha, gain)[0] == pytest.approx(widening, 0.01)


@pytest.mark.parametrize(("correlation", "mean"), [(0.7, 0), (0, -1.5)])
def test_intervals_cover_at_five_rows_a_column(correlation, mean):
    rng, covered, plain = np.random.default_rng(0), [], []
    for _ in range(30):
        X = lfilter([1], [1, -correlation], rng.normal(size=(400, 80)))
        truth = (np.arange(80) % 10 == 0) * rng.choice([-1, 1], 80)
        truth = truth * np.sqrt((4 + mean) / np.var(X @ truth))
        y = rng.random(400) < expit(mean + X @ truth)
        (low, high), (centre, std) = estimates(X, y).intervals(0.95).T, textbook(X, y)
        covered.append((low < truth) & (truth < high))
        plain.append(abs(centre - truth) < 1.96 * std)
    assert 0.93 < np.mean(covered) < 0.97
    assert np.array(plain)[:, ::10].mean() < 0.85 < 0.91 < np.array(covered)[:, ::10].mean()


def test_groups_and_weights_widen_the_intervals_as_they_should():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    y = rng.random(1500) < expit(X[:, 0])
    alone, groups = estimates(X, y), np.repeat(np.arange(1500), 3)
    repeated = X[groups] + 0.01 * rng.normal(size=(4500, 3))
    assert_allclose(estimates(repeated, y[groups], groups).std, alone.std, rtol=0.07)
    half = estimates(X, y, weights=np.where(np.arange(1500) < 750, 50, 1e-6))
    assert_allclose(half.std, estimates(X[:750], y[:750]).std, rtol=0.1)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 5), st.booleans(), st.booleans())
def test_separation_is_that_of_a_linear_program(seed, N, is_discrete, centred):
    rng = np.random.default_rng(seed)
    M = 4 * N + 4
    X = rng.integers(-1, 2, (M, N)) * 1.0 if is_discrete else rng.standard_cauchy((M, N))
    y = np.append([-1, 1], np.sign(X[2:, 0] + rng.logistic(size=M - 2)))
    data, signed = Dataset(X, y, centred=centred), np.c_[X, np.full(M, centred)] * y[:, None]
    # Nothing separates the classes exactly if positive weights balance the signed rows.
    exists = linprog(np.zeros(M), A_eq=signed.T, b_eq=np.zeros(N + 1), bounds=(1, None)).success
    found = maximum_likelihood(data, orthonormalize(data)[0])
    assert isinstance(found, LogisticFit) == exists
    # No weights that balance the rows put any on a separated one.
    if not exists and found is not None:
        most = linprog(-1.0 * found.rows, A_eq=signed.T, b_eq=np.zeros(N + 1), bounds=(0, 1))
        assert found.rows.any() and most.fun > -1e-6


def test_one_wild_value_is_no_separation():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = rng.random(300) < expit(X[:, 0])
    X[0, 0], y[0] = 9_999_999, True
    assert_allclose(estimates(X, y).std, estimates(X[1:], y[1:]).std, rtol=1e-3)


def firth(X, y):
    """By a general minimizer of the penalized likelihood."""
    rows = np.c_[X, np.ones(len(y))]

    def objective(x):
        z = rows @ x
        information = rows.T * (expit(z) * expit(-z)) @ rows
        return np.logaddexp(0, np.where(y, -z, z)).sum() - np.linalg.slogdet(information)[1] / 2

    return minimize(objective, np.zeros(rows.shape[1]), tol=1e-9).x[:-1]


@pytest.mark.parametrize(("treated", "cured", "others"), [(40, 20, 60), (70, 10, 30), (40, 0, 60)])
def test_a_drug_that_cures_everyone_is_discovered(treated, cured, others):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"drug": np.arange(treated + others) < treated})
    X["age"], y = rng.normal(50, 15, len(X)), np.arange(len(X)) < treated + cured
    model = sr.ReplicaClassifier().fit(X, y)
    drug, age = model.summary().itertuples()
    assert drug.q_value < 0.01 < age.q_value and 0 < drug.low < drug.debiased < drug.high == np.inf
    assert_allclose(model.debiased_coef_, firth(X.to_numpy(float), y), atol=1e-3)
    assert "'drug'" in model.notes_[-1] and "Firth" in model.assumption_


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_level_of_one_class_opens_only_its_own_interval(container):
    rng = np.random.default_rng(0)
    level, dose = rng.choice(3, 300, p=[0.03, 0.47, 0.5]), rng.normal(size=300)
    X, y = np.c_[level[:, None] == [0, 1, 2], dose], rng.random(300) < expit(dose)
    y[level == 0] = True
    rest = estimates(X[level > 0][:, [1, 3]], y[level > 0])

    model = sr.ReplicaClassifier().fit(container(X[:, [0, 1, 3]] * [-2, 1, 1] + [5, 0, 0]), y)
    assert np.isinf(model.conf_int()).tolist() == [[True, False], [False, False], [False, False]]
    assert_allclose(model.conf_int()[1:], rest.intervals(0.95), atol=0.02)
    assert f"in {np.sum(level == 0)} of the rows" in model.notes_[0] and "'x0' m" in model.notes_[0]

    # As the reference, it leaves no level's effect bounded, and no column shows it by itself.
    model = sr.ReplicaClassifier().fit(container(X[:, 1:]), y)
    assert np.isinf(model.conf_int()).any(axis=1).tolist() == [True, True, False]
    assert "effect of 'x1', 'x0' may" in model.notes_[0]


def test_an_interval_is_open_where_the_likelihood_rises():
    X, y = (np.arange(205) < 5)[:, None], np.arange(205) >= 195
    model = sr.ReplicaClassifier().fit(X, y)
    assert model.debiased_coef_[0] > 0 and np.isinf(model.conf_int()).tolist() == [[True, False]]
    assert model.plot_coefficients().axes[0].texts[0].xyann[0] == 0


def test_duplicated_dummies_are_not_blamed_on_separation():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((300, 3)) < [0.03, 0.3, 0.5])
    y = (rng.random(300) < 0.5) | (X[:, 0] == 1)
    notes = sr.ReplicaClassifier().fit(X[:, [0, 1, 1, 2]], y).notes_
    assert "2 columns are combinations" in notes[-2] and "effect of 'x0' may" in notes[-1]


def test_intervals_cover_under_complete_separation():
    rng, covered, is_separated = np.random.default_rng(0), [], []
    X = scale(load_breast_cancer().data[:, :12])
    for _ in range(15):
        truth = 8.0 * (rng.permutation(12) < 3)
        rows = X[rng.choice(len(X), 80, replace=False)]
        found = estimates(rows, rng.random(80) < expit(rows @ truth))
        low, high = found.intervals(0.95).T
        covered.append((low < truth) & (truth < high))
        is_separated.append(np.all(found.open_side))
    assert np.mean(is_separated) > 0.7 and np.mean(covered) > 0.95


def test_intervals_cover_beside_many_separated_levels():
    rng, covered, separated = np.random.default_rng(0), [], []
    for _ in range(25):
        level, truth = rng.integers(40, size=400), np.repeat([0.4, 0], 15)
        X = np.c_[rng.normal(size=(400, 30)), level[:, None] == np.arange(1, 40)]
        found = estimates(
            X, rng.random(400) < expit(X[:, :30] @ truth + rng.normal(-1, 1, 40)[level])
        )
        low, high = found.intervals(0.95)[:30].T
        covered.append((low < truth) & (truth < high))
        separated.append(np.any(found.open_side))
    assert np.mean(separated) > 0.9 and 0.93 < np.mean(covered) < 0.97


def test_dependent_and_constant_columns_alone_lose_their_intervals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = rng.random(300) < expit(X[:, 0] + X[:, 2])
    model = sr.ReplicaClassifier().fit(np.c_[X, -2 * X[:, 2], np.ones(300)], y)
    assert_allclose(model.debiased_std_, [*estimates(X, y).std[:2], *[np.inf] * 3], rtol=1e-5)
    assert (
        np.isnan([model.pvalues_[2:], model.debiased_coef_[2:]]).all()
        and "2 columns" in model.notes_[0]
    )
    assert model.coef_[2] == pytest.approx(-2 * model.coef_[3])
