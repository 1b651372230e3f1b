"""The estimator's contract: its objective, its invariances, its input and its plots."""

import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import spectrisk as sr
from spectrisk.inference import coefficients


def planted(M=120, N=160, seed=0):
    rng = np.random.default_rng(seed)
    X, x0 = rng.standard_normal((M, N)), (np.arange(N) % 10 == 0) * rng.standard_normal(N)
    return X, X @ x0 + rng.standard_normal(M), x0


def fit(X, y, groups=None, sample_weight=None, **options):
    return sr.ReplicaRegressor(**options).fit(X, y, groups=groups, sample_weight=sample_weight)


@parametrize_with_checks(
    [sr.ReplicaRegressor(), sr.ReplicaRegressor(False, 0.1, tune_l2=True, assess=False)]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("M", [150, 40])
@pytest.mark.parametrize(("tune_l2", "standardize"), [(False, True), (True, True), (True, False)])
def test_coefficients_minimize_the_stated_objective(M, tune_l2, standardize):
    X, y, _ = planted(M, 60)
    X, y, w = X * np.linspace(1, 7, 60) + 3, 20 * y - 5, 1.0 + np.arange(M) % 3
    model = fit(X, y, sample_weight=w, tune_l2=tune_l2, standardize=standardize, assess=False)
    s = np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal()) if standardize else 1
    total = model.l1_ + model.l2_
    peer = linear_model.ElasticNet(total / w.sum(), l1_ratio=model.l1_ / total, tol=1e-12)
    peer.set_params(max_iter=10**5).fit(X / s, y, w)
    np.testing.assert_allclose(model.coef_ * s, peer.coef_, atol=2e-3)
    np.testing.assert_allclose(model.predict(X), peer.predict(X / s), atol=2e-2)


def test_whole_weights_give_the_fit_of_repeated_rows():
    (X, y, _), w = planted(60, 30), np.arange(60) % 4
    weighted = fit(X, y, np.arange(60), w, cv=GroupKFold(3), assess=False)
    rows = np.repeat(np.arange(60), w)
    folds = [
        [np.flatnonzero(np.isin(rows, p)) for p in f] for f in GroupKFold(3).split(X, y, range(60))
    ]
    repeated = fit(X[rows], y[rows], cv=folds, assess=False)
    assert weighted.l1_ == pytest.approx(repeated.l1_)
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-7)


@settings(max_examples=8)
@given(st.sampled_from([20, 160]), st.integers(-30, 30), st.integers(-30, 30), st.booleans())
def test_units_offsets_and_the_order_of_rows_change_nothing(N, X_decades, y_decades, known):
    X, y, _ = planted(N=N)
    a, b, order = 10.0 ** (X_decades + np.arange(N) % 5), 10.0**y_decades, np.argsort(y)
    base = fit(X, y, noise_variance=1 if known else None)
    moved = fit(a * (X[order] + 50), b * (y[order] + 1000), noise_variance=b * b if known else None)
    np.testing.assert_allclose(moved.coef_ * a / b, base.coef_, atol=1e-6)
    np.testing.assert_allclose(moved.conf_int() * a[:, None] / b, base.conf_int(), atol=1e-4)
    assert moved.l1_ / b == pytest.approx(base.l1_)
    for name in "noise_variance_", "standardized_mse_", "test_error_":
        assert getattr(moved, name) / b**2 == pytest.approx(getattr(base, name), rel=1e-3)


def test_a_column_of_unix_times_spoils_nothing():
    rng = np.random.default_rng(0)
    X = np.c_[rng.standard_normal((400, 12)), 1.7e9 + 3e7 * rng.random(400)]
    y = X[:, :12].sum(axis=1) + 0.6 * rng.standard_normal(400)
    for form in np.asarray, sparse.csr_array:
        assert fit(form(X[:300]), y[:300]).score(X[300:], y[300:]) > 0.95


def test_many_rows_of_rare_ones_give_numbers():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((200_000, 10)) < 0.05)
    model = fit(X, X.sum(axis=1) + rng.standard_normal(len(X)))
    np.testing.assert_allclose([model.coef_, model.debiased_coef_], 1, atol=0.05)


@settings(max_examples=60)
@given(st.integers(2, 12), st.integers(1, 14), st.integers(0, 10**6), st.booleans(), st.booleans())
def test_degenerate_tables_never_give_nan(M, N, seed, intercept, is_sparse):
    rng = np.random.default_rng(seed)
    X = rng.integers(rng.integers(1, 4), size=(M, N)) * 1.0
    y = [X[:, 0], rng.integers(2, size=M), rng.normal(size=M)][seed % 3]
    model = fit(sparse.csr_array(X) if is_sparse else X, y, fit_intercept=intercept)
    names = {name for name in vars(model) if name.endswith("_")} - {"debiased_coef_", "pvalues_"}
    found = [getattr(model, name) for name in names]
    numbers = [value for value in found if isinstance(value, float | tuple | np.ndarray)]
    assert not np.isnan(np.hstack([*numbers, model.margin(0.5)])).any()
    if not model.reason_:
        table = model.summary()
        assert table.isna().any(axis=1).equals(np.isinf(table["std"]))


@pytest.mark.parametrize("shape", [(300, 40), (200, 90), (80, 200)])
def test_sparse_input_gives_the_dense_result(shape):
    rng = np.random.default_rng(0)
    X = sparse.random_array(shape, density=0.2, format="csc", rng=rng)
    y, w = X[:, :5].sum(axis=1) + 0.3 * rng.standard_normal(shape[0]), rng.uniform(1, 2, shape[0])
    one, other = (fit(form, y, sample_weight=w) for form in (X, X.toarray()))
    np.testing.assert_allclose(one.coef_, other.coef_, atol=1e-5)
    np.testing.assert_allclose(one.conf_int(), other.conf_int(), atol=0.05)
    assert one.mse_ == pytest.approx(other.mse_, rel=0.2)


def test_a_one_hot_pipeline_fits_and_says_that_its_levels_need_a_reference():
    rng = np.random.default_rng(0)
    levels = rng.integers(6, size=(400, 2))
    y = levels[:, 0] + rng.standard_normal(400)
    full, coded = (
        make_pipeline(OneHotEncoder(drop=drop), sr.ReplicaRegressor()).fit(levels, y)
        for drop in (None, "first")
    )
    assert full.score(levels, y) > 0.7 and "reference" in full[-1].notes_[0]
    assert np.isinf(full[-1].conf_int()).all() and np.isfinite(coded[-1].conf_int()).all()


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_wide_design_takes_little_memory_and_a_sparse_one_stays_sparse(is_sparse):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 5000))
    X = sparse.random_array((800, 16_000), density=0.004, format="csr", rng=rng) if is_sparse else X
    y = X[:, :300].sum(axis=1) + rng.standard_normal(X.shape[0])
    fit(X, y)  # compiling is not counted
    tracemalloc.start()
    model = fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.mse_ > 0 and peak < (0.5 if is_sparse else 5) * 8 * np.prod(X.shape)


def test_past_the_sparse_limit_the_fit_stands_and_the_limit_is_named(monkeypatch):
    monkeypatch.setattr(coefficients, "MAX_SPARSE_ORDER", 50)
    X, y, _ = planted()
    model = fit(sparse.csr_array(X), y)
    assert model.mse_ is None and "limit for a sparse X is 50" in model.reason_
    assert model.test_r2_ > 0.5 and model.reason_ in model.notes_[0]


def test_assessing_changes_no_fit_and_every_run_is_the_same():
    X, y, _ = planted()
    before = X.copy(), y.copy()
    first, bare = fit(X, y), fit(X, y, assess=False)
    second = pickle.loads(pickle.dumps(fit(X, y)))
    assert np.array_equal(first.coef_, bare.coef_) and first.summary().equals(second.summary())
    assert first.mse_interval_ == second.mse_interval_
    assert bare.mse_ is bare.test_error_ is bare.pvalues_ is None
    assert bare.noise_variance_ == pytest.approx(1, rel=0.6)
    for call in bare.conf_int, bare.summary, bare.margin:
        with pytest.raises(ValueError, match="assess"):
            call()
    assert np.array_equal(X, before[0]) and np.array_equal(y, before[1])


def test_the_curve_is_lassocvs_on_the_callers_folds():
    X, y, _ = planted(200, 30)
    model = fit(X, y, cv=TimeSeriesSplit(3), standardize=False, assess=False)
    l1, error = model.curve_
    peer = linear_model.LassoCV(alphas=l1 / 200, cv=TimeSeriesSplit(3), tol=1e-10).fit(X, y)
    assert error.min() == pytest.approx(peer.mse_path_.mean(axis=1).min(), rel=0.02)


def test_the_fitted_prior_predicts_the_error_by_the_formula():
    X, y, x0 = planted(400, 500)
    model = fit(X, y, standardize=False, fit_intercept=False)
    design, penalty = sr.ensembles.Empirical.from_matrix(X), sr.penalties.Lasso(model.l1_)
    theory = sr.predict(design, model.prior_, penalty, model.noise_variance_).mse
    assert theory == pytest.approx(np.mean((model.coef_ - x0) ** 2), rel=0.3)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"noise_variance": -1}, {}, "noise_variance"),
        ({"cv": 1}, {}, "cv"),
        ({"cv": GroupKFold()}, {}, "groups"),
        ({}, {"groups": [1, 2]}, "one entry for each"),
        ({}, {"groups": [1] * 120}, "one label"),
        ({}, {"sample_weight": -np.ones(120)}, "sample_weight"),
        ({}, {"y": 1e200 * np.arange(120)}, "y varies"),
        ({}, {"X": 1e-200 * planted()[0]}, "X varies"),
    ],
)
def test_a_refused_fit_names_the_cause_and_leaves_nothing_fitted(options, arguments, message):
    X, y, _ = planted()
    model = fit(X, y, assess=False).set_params(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": y} | arguments)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_the_summary_has_the_names_and_agrees_with_the_intervals():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    model = fit(X, y)
    table = model.summary(0.9)
    assert list(table.index) == list(X.columns)
    assert ((table.low > 0) | (table.high < 0)).equals(table.p_value < 0.1)
    np.testing.assert_allclose(table.per_sd, model.coef_ * X.std(ddof=0))
    for level in 0, 1, 95, np.nan:
        with pytest.raises(ValueError, match="level must"):
            model.conf_int(level)


def test_progress_is_shown_on_request(capsys):
    X, y, _ = planted(40)
    fit(X, y)
    assert capsys.readouterr() == ("", "")
    fit(X, y, verbose=True)
    assert "assessment" in capsys.readouterr().err


def test_the_plots_show_the_curve_and_the_leaders_with_names_as_text():
    X, y, _ = planted(N=30)
    table = pd.DataFrame(X).add_prefix("x").rename(columns={"x10": "$^^$"}).assign(constant=1.0)
    model, ax = fit(table, y + 5 * X[:, 10]), Figure().add_subplot()
    assert model.plot(ax) is ax.figure
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), model.curve_.error)
    leaders = model.plot_coefficients(count=3)
    assert [label.get_text() for label in leaders.axes[0].get_yticklabels()][2:] == ["$^^$"]
    for figure in leaders, ax.figure, fit(table, 0 * y).plot():
        figure.savefig(io.BytesIO(), dpi=20)
