import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.signal import lfilter
from sklearn import linear_model
from sklearn.model_selection import GroupKFold, TimeSeriesSplit
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import spectrisk as sr
from spectrisk import ensembles, priors
from spectrisk.penalties import ElasticNet, Lasso

DESIGNS = {
    "gaussian": lambda rng: ensembles.Gaussian(0.75).sample(400, rng),
    "tall": lambda rng: ensembles.Gaussian(10).sample(200, rng),
    "ill-conditioned": lambda rng: ensembles.Geometric(1, 100).sample(400, rng),
    "correlated rows": lambda rng: lfilter([1], [1, -0.8], DESIGNS["gaussian"](rng), axis=0),
    "heavy rows": lambda rng: DESIGNS["gaussian"](rng) / np.sqrt(rng.chisquare(3, (300, 1))),
}


def planted(seed=0, M=150, N=200, rho=0.15, noise=0.1):
    rng = np.random.default_rng(seed)
    F, x0 = ensembles.Gaussian(M / N).sample(N, rng), priors.GaussBernoulli(rho).sample(N, rng)
    return F, F @ x0 + noise * rng.standard_normal(M), x0


def error(x, x0):
    return np.mean((x - x0) ** 2, axis=-1)


@parametrize_with_checks([sr.ReplicaRegressor(), sr.ReplicaRegressor(False, 0.1, tune_l2=True)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", DESIGNS)
def test_quality_against_the_planted_signal(name):
    rng, fits = np.random.default_rng(0), []
    F = DESIGNS[name](rng)
    for _ in range(12):
        x0 = priors.GaussBernoulli(0.2).sample(F.shape[1], rng)
        y = F @ x0 + 0.1 * rng.standard_normal(len(F))
        model = sr.ReplicaRegressor(fit_intercept=False).fit(F, y)
        if model.selection_ == "replica":
            true, (low, high) = error(model.coef_, x0), model.conf_int().T
            best = error(sr.solve(F, y, Lasso(model.l1_ * np.geomspace(5, 0.2, 15))).x, x0).min()
            z, covered = (model.mse_ - true) / model.mse_std_, np.mean((low < x0) & (x0 < high))
            fits.append((true / best, model.mse_ / true, z, covered, model.noise_variance_))
    over_oracle, ratio, z, coverage, noise = np.transpose(fits)
    assert len(fits) >= 11
    assert over_oracle.mean() < 1.05
    assert np.median(abs(ratio - 1)) < 0.2
    assert 0.3 < np.sqrt(np.mean(z**2)) < 1.5
    assert 0.93 < coverage.mean() < 0.97
    assert np.median(noise) == pytest.approx(0.01, rel=0.25)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda signal, F, rng: signal + 0.1 * rng.standard_t(3, len(F)),
        lambda signal, F, rng: signal + 3 * F[:, 0] * rng.standard_normal(len(F)),
        lambda signal, F, rng: signal + 0.2 * signal**2,
    ],
    ids=["heavy tails", "heteroscedastic", "nonlinear"],
)
def test_other_noise_leaves_the_estimates_sound(spoil):
    F, signal, x0 = planted(M=400, N=400, noise=0)
    model = sr.ReplicaRegressor().fit(F, spoil(signal, F, np.random.default_rng(1)))
    low, high = model.conf_int().T
    assert 0.5 < model.mse_ / error(model.coef_, x0) < 2
    assert np.mean((low < x0) & (x0 < high)) > 0.9


@pytest.mark.parametrize("M", [150, 40])
@pytest.mark.parametrize("tune_l2", [False, True])
def test_coefficients_minimize_the_stated_objective(M, tune_l2):
    F, y, _ = planted(M=M, N=100, rho=0.8, noise=0.5)
    F, y = 7 * F + 3, 20 * y - 5
    model = sr.ReplicaRegressor(tune_l2=tune_l2).fit(F, y)
    assert model.selection_ == ("replica" if M == 150 else "cv")
    total = model.l1_ + model.l2_
    peer = linear_model.ElasticNet(total / M, l1_ratio=model.l1_ / total, tol=1e-12, max_iter=10**5)
    np.testing.assert_allclose(model.coef_, peer.fit(F, y).coef_, atol=1e-4)
    np.testing.assert_allclose(model.predict(F), peer.predict(F), atol=1e-3)


def test_tuning_l2_helps_on_a_dense_signal():
    F, y, x0 = planted(M=300, N=300, rho=1, noise=0.5)
    lasso, net = (sr.ReplicaRegressor(tune_l2=both).fit(F, y) for both in (False, True))
    assert lasso.l2_ == 0 < net.l2_
    assert error(net.coef_, x0) < 0.95 * error(lasso.coef_, x0)
    assert net.mse_ == pytest.approx(error(net.coef_, x0), rel=0.3)


@settings(max_examples=12)
@given(st.sampled_from([150, 40]), st.integers(-30, 30), st.integers(-30, 30), st.booleans())
def test_units_and_offsets_change_nothing(M, X_decades, y_decades, known):
    F, y, _ = planted(M=M)
    a, b = 10.0**X_decades, 10.0**y_decades
    base = sr.ReplicaRegressor(noise_variance=0.01 if known else None).fit(F, y)
    moved = sr.ReplicaRegressor(noise_variance=0.01 * b * b if known else None)
    moved.fit(a * (F + 50), b * (y + 1000))
    assert moved.selection_ == base.selection_ == ("replica" if M == 150 else "cv")
    assert moved.l1_ / (a * b) == pytest.approx(base.l1_)
    assert moved.noise_variance_ / b**2 == pytest.approx(base.noise_variance_, rel=1e-4)
    np.testing.assert_allclose(moved.coef_ * a / b, base.coef_, atol=1e-6)
    if M == 150:
        assert moved.mse_ * (a / b) ** 2 == pytest.approx(base.mse_, rel=1e-4)
        np.testing.assert_allclose(moved.conf_int() * a / b, base.conf_int(), atol=1e-5)


def test_the_curve_is_the_formula_at_the_fitted_prior_and_noise():
    F, y, _ = planted()
    F, y = 3 * F, 50 * y
    model = sr.ReplicaRegressor(fit_intercept=False).fit(F, y)
    design, path = ensembles.Empirical.from_matrix(F), ElasticNet(model.curve_.l1, model.l2_)
    theory = sr.predict(design, model.prior_, path, model.noise_variance_).mse
    np.testing.assert_allclose(model.curve_.error, theory, rtol=1e-6)
    assert theory[model.curve_.l1 == model.l1_] < 1.01 * theory.min()
    assert model.boundary_ is None


@pytest.mark.parametrize(("M", "N"), [(150, 200), (50, 100), (30, 100)])
def test_a_noiseless_signal_is_recovered_and_the_grids_end_is_reported(M, N):
    F = planted(M=M, N=N)[0]
    x0 = np.arange(N) < 3
    model = sr.ReplicaRegressor().fit(F, F @ x0)
    np.testing.assert_allclose(model.coef_, x0, atol=1e-4)
    assert model.boundary_ == "smallest"


@pytest.mark.parametrize("cv", [5, 3, TimeSeriesSplit(3)])
def test_the_fallback_is_lassocv(cv):
    F, y, _ = planted(M=90, N=30, rho=0.3)
    model = sr.ReplicaRegressor(cv=cv).fit(F, y)
    peer = linear_model.LassoCV(cv=cv, tol=1e-10, max_iter=10**5).fit(F, y)
    np.testing.assert_allclose(model.curve_.error[:100], peer.mse_path_.mean(axis=1), rtol=1e-3)
    assert model.l1_ == pytest.approx(90 * peer.alpha_)
    assert model.noise_variance_ == pytest.approx(0.01, rel=0.5)


def test_twin_columns_share_their_weight():
    table = np.loadtxt(Path(__file__).parents[1] / "data/tecator.csv", delimiter=",", skiprows=1)
    F, rng, ratios = scale(table[:, 1:]), np.random.default_rng(0), []
    for _ in range(5):
        x0 = priors.GaussBernoulli(0.1).sample(100, rng)
        y = F @ x0 + 0.1 * rng.standard_normal(len(F))
        model = sr.ReplicaRegressor().fit(F, y)
        lasso = sr.solve(F, y - y.mean(), Lasso(model.l1_)).x
        assert model.l2_ > 0
        ratios.append(error(model.coef_, x0) / error(lasso, x0))
    assert np.mean(ratios) < 0.85


@pytest.mark.parametrize("offset", [0, 1000])
def test_exact_copies_share_their_weight_equally(offset):
    F, y, x0 = planted()
    j = np.abs(x0).argmax()
    model = sr.ReplicaRegressor().fit(np.c_[F, F[:, j] + 3, -F[:, j]], y + offset)
    alone = sr.solve(F - F.mean(axis=0), y - y.mean(), Lasso(model.l1_)).x
    np.testing.assert_allclose(model.coef_[[j, -2, -1]], alone[j] / [3, 3, -3], rtol=1e-4)


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_decline_the_theory_and_stay_whole_in_the_folds(cv):
    F, y, _ = planted(M=300, N=60)
    groups = np.array(list("abcdef"))[np.arange(300) % 6]
    model = sr.ReplicaRegressor(cv=cv).fit(F, y, groups=groups)
    assert "groups" in model.reason_
    peer = linear_model.LassoCV(cv=list(GroupKFold(3).split(F, y, groups)), tol=1e-10).fit(F, y)
    np.testing.assert_allclose(model.curve_.error[:100], peer.mse_path_.mean(axis=1), rtol=1e-3)
    assert model.fit(F, y, groups=np.arange(300)).selection_ == "replica"


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [(GroupKFold(), None, "groups"), (5, [1, 2], "inconsistent"), (5, [1] * 150, "groups: 1")],
)
def test_unusable_folds_fail_even_where_the_theory_applies(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        sr.ReplicaRegressor(cv=cv).fit(*planted()[:2], groups=groups)


def test_intervals_widen_with_the_level():
    model = sr.ReplicaRegressor().fit(*planted()[:2])
    narrow, wide = model.conf_int(0.6827), model.conf_int(0.9545)
    np.testing.assert_allclose(narrow.mean(axis=1), model.debiased_coef_)
    np.testing.assert_allclose(np.diff(wide), 2 * np.diff(narrow), rtol=1e-3)
    for level in 0, 1, 95, np.nan:
        with pytest.raises(ValueError, match="level must"):
            model.conf_int(level)


def test_a_refit_forgets_the_last_one_and_leaves_its_input_alone():
    F, y, _ = planted()
    copies = F.copy(), y.copy()
    model = sr.ReplicaRegressor().fit(F, y).fit(F[:30], y[:30])
    assert (model.selection_, model.mse_, model.prior_) == ("cv", None, None)
    assert model.fit(F, y).reason_ is None
    assert np.array_equal(F, copies[0])
    assert np.array_equal(y, copies[1])


@pytest.mark.parametrize(
    ("options", "factor", "message"),
    [({"noise_variance": -1}, 1, "noise_variance"), ({"cv": 1}, 1, "cv"), ({}, 1e200, "rescale")],
)
def test_bad_input(options, factor, message):
    F, y, _ = planted()
    with pytest.raises(ValueError, match=message):
        sr.ReplicaRegressor(**options).fit(F, factor * y)


def test_progress_is_shown_on_request(capsys):
    F, y, _ = planted(M=40)
    sr.ReplicaRegressor().fit(F, y)
    assert capsys.readouterr() == ("", "")
    sr.ReplicaRegressor(verbose=True).fit(F, y)
    assert "cross-validation" in capsys.readouterr().err


def test_the_plot_shows_the_curve_on_the_callers_axes():
    model, ax = sr.ReplicaRegressor().fit(*planted()[:2]), Figure().add_subplot()
    assert model.plot(ax) is ax.figure
    shown = ax.lines[0].get_ydata()
    np.testing.assert_array_equal(shown, model.curve_.error[: len(shown)])


@pytest.mark.parametrize("factor", [1, 0])
def test_the_plot_of_a_declined_fit_keeps_names_as_text(factor):
    F, y, _ = planted()
    table = pd.DataFrame(F).add_prefix("x").assign(**{"$^^$": 1.0})
    figure = sr.ReplicaRegressor().fit(table, factor * y).plot()
    figure.savefig(io.BytesIO(), dpi=20)
    assert "$^^$" in figure.axes[0].get_title()
    assert "held-out" in figure.axes[0].get_ylabel()


def test_data_centred_by_the_caller_are_not_taken_for_noiseless():
    F, y, _ = planted()
    centred = sr.ReplicaRegressor(fit_intercept=False).fit(F - F.mean(axis=0), y - y.mean())
    base = sr.ReplicaRegressor().fit(F, y)
    assert centred.noise_variance_ == pytest.approx(base.noise_variance_)
    assert centred.mse_ == pytest.approx(base.mse_)
