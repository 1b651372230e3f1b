"""LepskiiRegressor on input as it comes: odd units, any order, weights, groups, sparse rows."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from spectrisk import LepskiiRegressor, spectral
from spectrisk.linalg import decomposition

few = settings(max_examples=6, deadline=None)
kernels = pytest.mark.parametrize("kernel", ["linear", "rbf"])


def data(n, p, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) / np.arange(1, p + 1) ** 0.5
    return X, X[:, :5].sum(axis=1) + noise * rng.standard_normal(n)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("share", [1, 0.5])
def test_a_shift_invariant_kernel_ignores_an_offset(kernel, form, share):
    rng = np.random.default_rng(0)
    t, is_late = rng.uniform(0, 10, (200, 1)), np.arange(200)[:, None] < 200 * share
    y = np.sin(t[:, 0]) + rng.normal(0, 0.1, 200)
    near, far = (form(t + offset * is_late) for offset in (100, 1.7e9))
    model = LepskiiRegressor(kernel, gamma=1)
    expected = model.fit(near, y).predict(near)
    np.testing.assert_allclose(model.fit(far, y).predict(far), expected, atol=1e-4)
    assert model.test_r2_ > 0.95


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian", "poly", "cosine"])
def test_a_column_of_unix_times_hides_no_other(kernel):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(500, 12)), 1.7e9 + rng.uniform(0, 3e7, 500)]
    y = X[:, :12].sum(axis=1) + rng.normal(0, 0.6, 500)
    model = LepskiiRegressor(kernel).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > (0.95 if kernel == "linear" else 0.8)


@kernels
def test_standardizing_gives_results_in_the_callers_units(kernel):
    (X, y), units = data(60, 6), np.geomspace(1e-6, 1e6, 6)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = LepskiiRegressor(kernel, standardize=False).fit(Z, y).predict(Z)
    model = LepskiiRegressor(kernel, standardize=True).fit((X + 3) * units, y)
    np.testing.assert_allclose(model.predict((X + 3) * units), expected, atol=1e-7)


def test_outlying_spectra_do_not_wreck_a_kernel_fit():
    table = np.loadtxt(Path(__file__).parents[1] / "data/tecator.csv", delimiter=",", skiprows=1)
    rng, errors = np.random.default_rng(0), []
    for _ in range(100):
        train, test = np.split(rng.permutation(table), [160])
        model = LepskiiRegressor("rbf", assess=False).fit(train[:, 1:], train[:, 0])
        predictions = model.path_.predict(rbf_kernel(test[:, 1:], train[:, 1:]))
        alone = spectral.lepskii(model.path_, model.noise_variance_)
        errors.append(np.mean((predictions[[model.index_, alone]] - test[:, 0]) ** 2, axis=1))
    bounded, alone = np.mean(errors, axis=0)
    assert bounded < 0.85 * alone


def test_standardizing_rare_counts_does_not_flatter_the_test_error():
    rng, found = np.random.default_rng(0), []
    for _ in range(30):
        X = rng.lognormal(0, 1, (1100, 50)) * (rng.random((1100, 50)) < np.geomspace(0.5, 0.02, 50))
        y = np.tanh(X[:, :10]).sum(axis=1) + rng.normal(0, 0.3, 1100)
        model = LepskiiRegressor(standardize=True).fit(X[:100], y[:100])
        found.append([model.test_error_, np.mean((model.predict(X[100:]) - y[100:]) ** 2)])
    assert 0.85 < np.median(np.divide(*np.transpose(found))) < 1.15  # single rows rule the mean


def test_a_local_kernel_cannot_swing_far_off_outside_the_data():
    x, beyond = np.linspace(0, 1, 40)[:, None], np.array([[1.5], [2.0]])
    y = np.sin(12 * x[:, 0])
    model = LepskiiRegressor("rbf", gamma=2).fit(x, y)
    assert abs(model.path_.predict(rbf_kernel(beyond, x, gamma=2))[model.index_]).max() > 10
    assert abs(model.predict(beyond)).max() <= 1.5
    np.testing.assert_allclose(model.predict(x), y, atol=0.01)


def test_heavy_tailed_rows_are_predicted_as_well_as_by_a_searched_kernel_ridge():
    rng, errors = np.random.default_rng(0), np.zeros(2)
    peer = GridSearchCV(KernelRidge(kernel="poly"), {"alpha": np.geomspace(1e-3, 1e3, 7)}, cv=3)
    for _ in range(12):
        X = rng.standard_t(4, (400, 4))
        y = np.tanh(X).sum(axis=1) + rng.normal(0, 0.05, 400)
        for index, model in enumerate([LepskiiRegressor("poly"), peer]):
            errors[index] += np.mean((model.fit(X[:80], y[:80]).predict(X[80:]) - y[80:]) ** 2)
    assert errors[0] < 1.2 * errors[1]


def test_a_chance_dip_of_the_held_out_error_does_not_wreck_a_reconstruction():
    bed = spectral.testbeds.RandomSigns(r=0.8, s=0.6, n_features=60)
    rng, model, ratios = np.random.default_rng(0), LepskiiRegressor(assess=False), []
    for _ in range(400):
        problem = bed.sample(25, 0.05, rng)
        errors = problem.errors(model.fit(*problem[:2]).path_.coefs).reconstruction
        alone = spectral.lepskii(model.path_, model.noise_variance_)
        ratios.append(errors[model.index_] / errors[alone])
    assert np.mean(ratios) < 1.1


@pytest.mark.parametrize("shape", [(200, 20), (80, 200)])
def test_uneven_weights_do_not_pass_for_outlying_rows(shape):
    (n, p), errors = shape, np.zeros(2)
    for seed in range(20):
        X, y = data(n + 300, p, seed)
        weights = np.random.default_rng(seed).lognormal(0, 2, n)
        for index, model in enumerate([LepskiiRegressor(), RidgeCV(np.geomspace(1e-3, 1e5, 17))]):
            model.fit(X[:n], y[:n], sample_weight=weights)
            errors[index] += np.mean((model.predict(X[n:]) - y[n:]) ** 2)
    assert errors[0] < 1.1 * errors[1]


def test_texts_of_unlike_lengths_are_predicted_as_well_as_by_a_searched_kernel_ridge():
    rng, errors = np.random.default_rng(0), np.zeros(2)
    peer = GridSearchCV(KernelRidge(kernel="laplacian"), {"alpha": np.geomspace(1e-3, 10, 5)}, cv=3)
    for _ in range(4):
        y = rng.integers(2, size=400)
        X = rng.poisson(rng.gamma(0.5, 0.1, (2, 300))[y] * rng.lognormal(0, 1.3, (400, 1))) * 1.0
        for index, model in enumerate([LepskiiRegressor("laplacian", standardize=False), peer]):
            errors[index] += np.mean((model.fit(X[:200], y[:200]).predict(X[200:]) - y[200:]) ** 2)
    assert errors[0] < 1.1 * errors[1]


def test_rescaling_does_not_blow_up_rare_values_under_a_polynomial():
    rng, errors = np.random.default_rng(0), []
    for _ in range(8):
        X = rng.lognormal(0, 1, (600, 40)) * (rng.random((600, 40)) < np.geomspace(0.9, 0.01, 40))
        y = np.tanh(X[:, :5]).sum(axis=1) + rng.normal(0, 0.2, 600)
        X[:, -1] = rng.normal(0, 1e3, 600)
        errors.append(1 - LepskiiRegressor("poly").fit(X[:150], y[:150]).score(X[150:], y[150:]))
    assert np.mean(errors) < 1


def test_a_square_design_is_fitted_well_and_its_noise_is_called_undetermined():
    rng, ratios, holds, notes = np.random.default_rng(0), [], [], []
    for _ in range(100):
        X, truth = rng.normal(size=(30, 30)), rng.normal(size=30)
        y = X @ truth + rng.normal(0, 0.1, 30)
        ours, ridge = LepskiiRegressor().fit(X, y), RidgeCV(np.geomspace(1e-8, 1e4, 37)).fit(X, y)
        ratios.append(np.sum((ours.coef_ - truth) ** 2) / np.sum((ridge.coef_ - truth) ** 2))
        holds.append(np.searchsorted(ours.noise_variance_interval_, 0.01) == 1)
        notes.append(any("do not determine the noise" in note for note in ours.notes_))
    assert np.median(ratios) < 1.3 and np.mean(holds) > 0.9 and np.mean(notes) > 0.9
    assert LepskiiRegressor().fit(*data(100, 5)).notes_ == []


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
@pytest.mark.parametrize("rule", ["lepskii", "k-fold", "hold-out", "leave-one-out"])
@few
@given(seed=st.integers(0, 999), p=st.sampled_from([6, 60]), tied=st.booleans())
def test_the_order_of_the_rows_changes_nothing(kernel, rule, seed, p, tied):
    X, y = data(40, p, seed)
    y = y.round() if tied else y
    fits = []
    for order in np.random.default_rng(seed).permutation(40), np.argsort(y):
        rows = rbf_kernel(X, X[order]) if kernel == "precomputed" else X
        model = LepskiiRegressor(kernel, rule=rule, noise_estimate="split", assess=False)
        fits.append([*model.fit(rows[order], y[order]).predict(rows), model.noise_variance_])
    np.testing.assert_allclose(*fits, atol=1e-6)


@few
@given(st.integers(0, 999), st.sampled_from([4, 80]), st.sampled_from(["linear", "rbf"]))
def test_whole_weights_are_repeated_rows(seed, p, kernel):
    (X, y), counts = data(40, p, seed), np.random.default_rng(seed).integers(4, size=40)
    weighted = LepskiiRegressor(kernel, "tikhonov", gamma=0.1).fit(X, y, sample_weight=counts)
    rows = np.repeat(np.arange(40), counts)
    repeated = LepskiiRegressor(kernel, "tikhonov", gamma=0.1).fit(X[rows], y[rows])
    assert weighted.lambda_ == pytest.approx(repeated.lambda_)
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-7)
    if kernel == "linear":
        ridge = Ridge(len(rows) * weighted.lambda_).fit(X[rows], y[rows])
        np.testing.assert_allclose(weighted.coef_, ridge.coef_, atol=1e-7)


def test_a_precomputed_kernel_keeps_the_columns_of_rows_without_weight():
    (X, y), weights = data(40, 4), np.arange(40) % 3
    named = LepskiiRegressor("rbf", standardize=False).fit(X, y, sample_weight=weights)
    given = LepskiiRegressor("precomputed").fit(rbf_kernel(X), y, sample_weight=weights)
    np.testing.assert_allclose(given.predict(rbf_kernel(X)), named.predict(X), atol=1e-7)


@pytest.mark.parametrize("count", [4, 30])
def test_a_noiseless_table_is_fitted_exactly(count):
    X = np.tile(np.eye(20), (count, 1))
    y = X @ np.random.default_rng(0).normal(size=20)
    np.testing.assert_allclose(LepskiiRegressor().fit(X, y).predict(X), y, atol=1e-6)


@kernels
@pytest.mark.parametrize("shape", [(80, 6), (40, 30), (30, 90)])
def test_sparse_rows_give_the_dense_fit(kernel, shape):
    X, y = data(*shape)
    X[np.abs(X) < 0.2], X[:, 1] = 0, 0.3
    dense, thin = (LepskiiRegressor(kernel).fit(Z, y) for Z in (X, sparse.csc_matrix(X)))
    np.testing.assert_allclose(thin.predict(sparse.coo_array(X)), dense.predict(X), atol=1e-7)
    assert thin.test_error_ == pytest.approx(dense.test_error_)


@kernels
@pytest.mark.parametrize("cv", [None, 3])
def test_several_targets_share_decompositions_and_keep_their_own_choices(kernel, cv, monkeypatch):
    X, y = data(50, 8)
    Y, made = np.c_[y, 100 * X[:, 7] + y, np.sin(1e3 * y)], []
    alone = [LepskiiRegressor(kernel, cv=cv).fit(X, column) for column in Y.T]
    real = decomposition.Eigensystem
    monkeypatch.setattr(decomposition, "Eigensystem", lambda A: made.append(1) or real(A))
    together = LepskiiRegressor(kernel, cv=cv).fit(X, Y)
    assert len(made) == 1 + (cv or 0)
    if cv is None:  # our own folds follow the sum of the targets
        expected = np.stack([model.predict_interval(X, 0.9) for model in alone], axis=1)
        np.testing.assert_allclose(together.predict_interval(X, 0.9), expected, atol=1e-6)
        np.testing.assert_allclose(together.lambda_, [model.lambda_ for model in alone])
    assert together.plot(target=2).axes[0].lines[-1].get_xdata()[0] == together.lambda_[2]


@pytest.mark.parametrize(
    ("kernel", "filter", "p"),
    [("linear", "landweber", 5), ("linear", "cutoff", 150), ("rbf", "landweber", 5)],
)
def test_the_test_error_and_the_intervals_hold_on_new_rows(kernel, filter, p):
    found = []
    for seed in range(20):
        X, y = data(600, p, seed)
        model = LepskiiRegressor(kernel, filter).fit(X[:100], y[:100])
        low, high = model.predict_interval(X[100:], 0.9).T
        error = np.mean((model.predict(X[100:]) - y[100:]) ** 2)
        found.append([model.test_error_, error, np.mean((low < y[100:]) & (y[100:] < high))])
    estimate, error, coverage = np.mean(found, axis=0)
    assert 0.85 < estimate / error < 1.2 and 0.87 < coverage < 0.94
    quick = LepskiiRegressor(kernel, filter, assess=False).fit(X[:100], y[:100])
    assert quick.lambda_ == model.lambda_ and quick.test_error_ is None


def test_groups_keep_shared_noise_from_being_fitted():
    rng, groups, found = np.random.default_rng(0), np.arange(2200) // 5, []
    for _ in range(12):
        X = rng.normal(size=(440, 60))[groups] + rng.normal(0, 0.1, (2200, 60))
        y = 0.5 * X[:, 0] + rng.normal(size=440)[groups] + rng.normal(0, 0.1, 2200)
        models = [LepskiiRegressor().fit(X[:200], y[:200], groups=g) for g in (groups[:200], None)]
        errors = [np.mean((model.predict(X[200:]) - y[200:]) ** 2) for model in models]
        found.append([*errors, models[0].test_error_])
    told, untold, estimate = np.mean(found, axis=0)
    assert told < 0.7 * untold and 0.8 < estimate / told < 1.25


def test_a_series_is_assessed_on_later_rows_or_by_the_callers_splitter():
    t, y = np.arange(200.0)[:, None], np.random.default_rng(0).normal(size=200)
    y = np.convolve(y, np.ones(9) / 3, "same")  # of variance 1, and unpredictable from afar
    declared = LepskiiRegressor("rbf", gamma=0.02).fit(t, y, time=t)
    split = LepskiiRegressor("rbf", gamma=0.02, cv=TimeSeriesSplit()).fit(t, y)
    assert min(declared.test_error_, split.test_error_) > 0.7 * y.var()


@pytest.mark.parametrize("was_fitted", [False, True])
def test_a_refused_fit_leaves_nothing_to_predict_with(was_fitted):
    X, y = data(30, 3)
    model = LepskiiRegressor().fit(X, y) if was_fitted else LepskiiRegressor()
    with pytest.raises(ValueError, match="too large"):
        model.fit(X * 1e200, y)
    for call in model.predict, model.predict_interval, lambda _: model.coef_, model.plot:
        with pytest.raises(NotFittedError):
            call(X)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: LepskiiRegressor("poly").fit(X, y).predict(1e200 * X),
        lambda X, y: LepskiiRegressor("poly", degree=2.5, coef0=-9).fit(X, y),
        lambda X, y: LepskiiRegressor(lambda a, b: np.nan).fit(X, y),
        lambda X, y: LepskiiRegressor().fit(X, y * np.nan),
        lambda X, y: LepskiiRegressor(standardize=True).fit(X * [1, 1, np.nan], y),
        lambda X, y: LepskiiRegressor(noise_variance=np.nan).fit(X, y),
        lambda X, y: spectral.Path(spectral.decompose(X, y)).predict(X * np.nan),
        lambda X, y: spectral.effective_dimension([np.nan], 1),
        lambda X, y: spectral.Tikhonov()(0.0, 1.0),
        lambda X, y: spectral.Cutoff().gain(np.nan, 1.0),
        lambda X, y: spectral.Landweber().gain(np.nan, 1.0),
    ],
)
def test_no_call_returns_a_nan(call):
    with pytest.raises(ValueError, match=r"NaN|finite|greater than 0"):
        call(*data(20, 3))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=60, deadline=None)
@given(st.data())
def test_tiny_degenerate_tables_give_numbers(draws):
    def draw(*options):
        return draws.draw(st.sampled_from(options))

    rng, n = np.random.default_rng(draw(*range(50))), draw(2, 3, 4, 7)
    X, y = (rng.integers(draw(1, 2, 99), size=size) + draw(0, 1) for size in [(n, draw(1, 9)), n])
    model = LepskiiRegressor(
        draw("linear", "rbf"),
        draw(*spectral.FILTERS),
        fit_intercept=draw(True, False),
        rule=draw(*spectral.RULES),
        standardize=draw("auto", True),
        cv=draw(None, 3),
    ).fit(X, y, sample_weight=draw(None, rng.uniform(0.1, 9, n)))
    numbers = model.lambda_, model.test_error_, model.test_r2_, *model.noise_variance_interval_
    assert np.isfinite([*numbers, *model.predict(X), model.margin(0.1)]).all()
    assert not np.isnan([model.test_error_std_, model.test_r2_std_]).any()
