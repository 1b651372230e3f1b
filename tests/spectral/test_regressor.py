import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import kernel_metrics, rbf_kernel
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from spectrisk import LepskiiRegressor, spectral
from spectrisk.spectral.testbeds import RandomSigns


def data(n=80, p=6, noise=0.3):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) / np.arange(1, p + 1)
    return X, X.sum(axis=1) + noise * rng.standard_normal(n)


@parametrize_with_checks([LepskiiRegressor(kernel) for kernel in ("linear", "rbf", "precomputed")])
@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("kernel", "p"), [("linear", 6), ("linear", 120), ("rbf", 6)])
@given(scale=st.sampled_from([1e-6, -1, 1e6]), shift=st.sampled_from([0, 1000]))
def test_the_units_and_origin_of_y_change_nothing(kernel, p, scale, shift):
    X, y = data(p=p)
    base, moved = (LepskiiRegressor(kernel).fit(X, t) for t in (y, scale * (y + shift)))
    assert moved.lambda_ == base.lambda_
    assert moved.noise_variance_ / scale**2 == pytest.approx(base.noise_variance_)
    np.testing.assert_allclose(moved.predict(X) / scale - shift, base.predict(X), atol=1e-8)


@pytest.mark.parametrize("p", [6, 120])
@pytest.mark.parametrize("scale", [1e-50, 1e50])
def test_the_units_and_origin_of_x_change_nothing(p, scale):
    X, y = data(p=p)
    base, moved = (LepskiiRegressor().fit(Z, y) for Z in (X, scale * (X + 1e4)))
    np.testing.assert_allclose(moved.coef_ * scale, base.coef_, atol=1e-8)


@pytest.mark.parametrize("p", [6, 120])
def test_zero_constant_and_duplicate_columns(p):
    X, y = data(p=p)
    X[:, 1], X[:, 2], X[:, 4] = 0, 1e9 / 7, X[:, 3]
    model = LepskiiRegressor().fit(X, y)
    np.testing.assert_allclose(model.coef_[1:3], 0, atol=1e-12)
    assert model.coef_[3] == pytest.approx(model.coef_[4])
    assert model.score(X, y) > 0.6


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("rule", spectral.RULES)
@pytest.mark.filterwarnings("error")
def test_nothing_to_learn_gives_the_mean(kernel, rule):
    X, y = data(20, 30)
    for Z, t in [(X, 0 * y), (X, 0 * y + 0.1), (0 * X + 0.1, y)]:
        model = LepskiiRegressor(kernel, rule=rule).fit(Z, t)
        np.testing.assert_allclose(model.predict(X), t.mean())
        assert model.boundary_ == "largest"


def test_a_choice_at_an_end_of_the_grid_is_reported():
    X, y = data(noise=0)
    exact = LepskiiRegressor().fit(X, y)
    np.testing.assert_allclose(exact.coef_, 1, atol=1e-7)
    assert exact.boundary_ == "smallest"
    drowned = LepskiiRegressor(noise_variance=1e3).fit(X, y)
    assert np.abs(drowned.coef_).max() < 0.02
    assert (drowned.boundary_, drowned.noise_variance_) == ("largest", 1e3)
    assert LepskiiRegressor().fit(*data()).boundary_ is None


@pytest.mark.parametrize("p", [79, 80, 400])
@pytest.mark.parametrize("rule", ["lepskii", "gcv", "leave-one-out"])
def test_centred_wide_designs_do_not_interpolate(p, rule):
    X, y = data(p=p, noise=1)
    model = LepskiiRegressor(rule=rule).fit(X + 5, y)
    assert np.mean((model.predict(X + 5) - y) ** 2) > 0.4


@pytest.mark.parametrize("kernel", kernel_metrics())
@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_every_scikit_learn_kernel_learns(kernel):
    X, y = data(200, noise=0.1)
    X = X / 8 + ("chi2" in kernel)  # those kernels need positive features
    assert LepskiiRegressor(kernel).fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.7


def test_named_callable_and_precomputed_kernels_agree():
    X, y = data(30)
    named = LepskiiRegressor("rbf", gamma=0.4).fit(X, y)
    function = LepskiiRegressor(
        lambda a, b, g: np.exp(-g * np.sum((a - b) ** 2)), kernel_params={"g": 0.4}
    )
    matrix = LepskiiRegressor("precomputed").fit(rbf_kernel(X, gamma=0.4), y)
    expected = named.predict(X / 2)
    np.testing.assert_allclose(function.fit(X, y).predict(X / 2), expected)
    np.testing.assert_allclose(matrix.predict(rbf_kernel(X / 2, X, gamma=0.4)), expected)
    assert not hasattr(named, "coef_")


@pytest.mark.parametrize("rule", spectral.RULES)
def test_every_rule_learns_from_a_data_frame(rule):
    X, y = data(200)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = LepskiiRegressor(rule=rule, noise_estimate="split").fit(frame, pd.Series(y))
    assert model.score(frame, X.sum(axis=1)) > 0.95
    assert list(model.feature_names_in_) == list("abcdef")
    assert model.noise_variance_ != LepskiiRegressor().fit(X, y).noise_variance_


@pytest.mark.parametrize("name", ["diabetes", "tecator"])
def test_real_data_is_predicted_about_as_well_as_by_ridge_cv(name):
    table = np.loadtxt(Path(__file__).parents[1] / "data/tecator.csv", delimiter=",", skiprows=1)
    X, y = load_diabetes(return_X_y=True) if name == "diabetes" else (table[:, 1:], table[:, 0])
    splits = ShuffleSplit(100, test_size=0.25, random_state=0)
    ours, ridge = (
        np.median(cross_val_score(model, X, y, cv=splits, scoring="neg_mean_squared_error"))
        for model in (LepskiiRegressor(), RidgeCV(np.geomspace(1e-8, 10, 19)))
    )
    assert ours / ridge <= 1.15


def test_a_smooth_signal_is_reconstructed_far_better_than_by_ridge_cv():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(40):
        sample = RandomSigns(r=0.9, s=0.45, n_features=60).sample(500, 0.03, rng)
        models = LepskiiRegressor(), RidgeCV(np.geomspace(1e-4, 100, 19))
        ratios.append(np.divide(*(sample.errors(m.fit(sample.X, sample.y).coef_) for m in models)))
    assert (np.median(ratios, axis=0) <= [1, 0.25]).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("assess", [False, True])
def test_a_tall_fit_does_not_copy_x(dtype, assess):
    X, y = data(100_000, 60)
    X = X.astype(dtype)
    tracemalloc.start()
    LepskiiRegressor(assess=assess).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4 + assess * 10 * y.nbytes


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(10, 5000), (200, 2000)])
def test_a_wide_path_is_small_and_outlives_x(shape, intercept):
    X, y = data(*shape)
    model = LepskiiRegressor(fit_intercept=intercept).fit(X, y)
    original, X[:] = X.copy(), 0
    saved = pickle.dumps(model)
    assert len(saved) < 0.7 * max(X.nbytes, 8 * shape[1] * len(model.path_))
    path = pickle.loads(saved).path_
    np.testing.assert_allclose(path.predict(original)[model.index_], model.predict(original))
    np.testing.assert_allclose(path.predict(original)[-1], y, atol=1e-5)


def test_a_huge_kernel_is_refused_in_favour_of_nystroem():
    X, noise = data(100_000, 2, noise=0.3)
    truth = np.sin(2 * X[:, 0])
    y = truth + noise - X.sum(axis=1)
    with pytest.raises(MemoryError, match="Nystroem"):
        LepskiiRegressor("rbf").fit(X, y)
    model = make_pipeline(Nystroem(n_components=100, random_state=0), LepskiiRegressor()).fit(X, y)
    assert model.score(X[:2000], truth[:2000]) > 0.999
    assert model[-1].noise_variance_ == pytest.approx(0.09, rel=0.03)


@pytest.mark.parametrize(
    "params",
    [
        {"filter": "ridge"},
        {"kernel": "gauss"},
        {"noise_variance": -1},
        {"kappa": 0},
        {"rule": "cv"},
        {"kernel_params": {"gamma": 50}, "kernel": "rbf"},
        {"kernel_params": {"start": 1}, "kernel": spectral.Integration()},
    ],
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        LepskiiRegressor(**params).fit(*data())


@pytest.mark.parametrize("scale", [1, 0])
def test_the_plot_marks_the_choice(scale, tmp_path):
    X, y = data()
    model = LepskiiRegressor().fit(X, scale * y)
    figure = model.plot()
    figure.savefig(tmp_path / "plot.png", dpi=40)
    assert [axes.lines[-1].get_xdata()[0] for axes in figure.axes] == [model.lambda_] * 2
    own = Figure()
    assert model.plot(own.subplots(2)) is own
