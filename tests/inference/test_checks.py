import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.preprocessing import scale

import spectrisk as sr
from spectrisk import ensembles, priors
from spectrisk.inference import check_design, data_checks

N = 300
TECATOR = Path(__file__).parents[1] / "data/tecator.csv"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def F(rng):
    return ensembles.Gaussian(0.8).sample(N, rng)


@pytest.fixture
def x0(rng):
    return priors.GaussBernoulli(0.15).sample(N, rng)


def noisy(signal, rng):
    return signal + 0.1 * rng.standard_normal(len(signal))


def assert_declines(words, F, y, **options):
    model = sr.ReplicaRegressor(**options).fit(F, y)
    assert model.selection_ == "cv"
    assert words in model.reason_
    assert model.mse_ is model.mse_std_ is model.debiased_coef_ is None
    assert np.isfinite([*model.coef_, model.intercept_, model.noise_variance_]).all()
    with pytest.raises(ValueError, match=words):
        model.conf_int()
    return model


@pytest.mark.parametrize(
    "ensemble",
    [
        ensembles.Gaussian(0.4),
        ensembles.Gaussian(1),
        ensembles.Gaussian(5),
        ensembles.Orthogonal(0.5),
        ensembles.Orthogonal(2),
        ensembles.Geometric(1, 1000),
        ensembles.GaussianProduct(1, inner=0.6),
    ],
    ids=repr,
)
def test_invariant_designs_pass_at_any_scale(ensemble, rng):
    F = ensemble.sample(N, rng)
    assert [check_design(F * unit) for unit in (1e-200, 1, 1e200)] == [None] * 3


@pytest.mark.parametrize("alpha", [0.5, 3])
@pytest.mark.parametrize("blur", [0, 0.3])
def test_one_duplicate_among_many_columns_is_named(alpha, blur, rng):
    F = ensembles.Gaussian(alpha).sample(600, rng)
    F[:, 580] = F[:, 520] + blur * F[:, 580]
    reason = check_design(F)
    assert "column 520" in reason or "column 580" in reason


@pytest.mark.parametrize("factor", [0.1, 10])
def test_one_badly_scaled_column_is_named(F, factor):
    F[:, 7] *= factor
    assert "column 7 has" in check_design(F)


def test_correlated_columns_fail_though_all_are_alike(F):
    assert "too correlated" in check_design(F + np.roll(F, 1, axis=1) / 2)


def test_the_check_runs_at_the_given_strengths(rng):
    # Only a weak penalty leaves the estimate exposed to a loose relation among several columns.
    F = ensembles.Gaussian(4).sample(N, rng)
    F[:, :8] -= 0.6 * F[:, :8].mean(axis=1, keepdims=True)
    assert check_design(F, 1.0) is None
    assert check_design(1000 * F, 1e6) is None
    assert check_design(F, 1e-3) is not None
    assert check_design(F, [1.0, 0.1, 1e-3]) is not None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(([1.0, 2.0],), "2-dimensional"), (([[np.nan]],), "NaN"), ((np.eye(60), 0), "A2 must be")],
)
def test_bad_input_to_the_design_check(arguments, message):
    with pytest.raises(ValueError, match=message):
        check_design(*arguments)


def test_the_design_check_loads_nothing_heavy():
    code = "import sys, spectrisk.inference; print({'sklearn', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_unspoilt_problem_is_accepted(F, x0, rng):
    assert sr.ReplicaRegressor().fit(F, noisy(F @ x0, rng)).reason_ is None


def test_small(F, rng):
    assert_declines("too small", F[:, :20], noisy(F[:, 0], rng))


def test_real_spectra():
    table = np.loadtxt(TECATOR, delimiter=",", skiprows=1)
    model = assert_declines("collinear", table[:, 1:], table[:, 0])
    assert model.score(table[:, 1:], table[:, 0]) > 0.9
    assert check_design(table[:, 1:]) is not None


@pytest.mark.parametrize("value", [0, 0.1])
def test_a_constant_column_is_named_and_gets_no_weight(F, x0, rng, value):
    F[:, 3] = value
    table = pd.DataFrame(F).add_prefix("gene ")
    assert assert_declines("'gene 3' is constant", table, noisy(F @ x0, rng)).coef_[3] == 0


@pytest.mark.parametrize("value", [0, 0.1])
def test_constant_response(F, value):
    model = assert_declines("response is constant", F, np.full(len(F), value))
    assert not model.coef_.any()
    assert (model.intercept_, model.boundary_) == (value, "largest")


def test_pure_noise(F, rng):
    assert_declines("pure noise", F, rng.standard_normal(len(F)))


@pytest.mark.parametrize("count", [1, 20, 80])
def test_signal_along_the_top_singular_vectors(F, rng, count):
    x0 = np.linalg.svd(F)[2][:count].sum(axis=0) * 6 / np.sqrt(count)
    assert_declines("singular directions", F, noisy(F @ x0, rng))


def test_neighbours_of_opposite_sign_on_mildly_correlated_columns(F, rng):
    F = lfilter([1], [1, -0.4], F)
    assert_declines("too correlated", F, noisy(F[:, :30] @ (-1.0) ** np.arange(30), rng))


def test_orthogonal_rows_need_the_noise_variance(x0, rng):
    F = ensembles.Orthogonal(0.7).sample(N, rng)
    y = noisy(F @ x0, rng)
    assert_declines("give the noise variance", F, y)
    model = sr.ReplicaRegressor(noise_variance=0.01).fit(F, y)
    assert model.noise_variance_ == 0.01
    assert model.mse_ == pytest.approx(np.mean((model.coef_ - x0) ** 2), rel=0.4)


def test_few_rows_and_a_dense_signal_mostly_hide_the_noise(rng):
    reasons = []
    for _ in range(8):
        F = ensembles.Gaussian(0.2).sample(400, rng)
        y = F @ rng.standard_normal(400) + 2 * rng.standard_normal(80)
        reasons.append(sr.ReplicaRegressor(cv=2).fit(F, y).reason_ or "")
    assert sum("cannot be told" in reason for reason in reasons) >= 6


@pytest.mark.parametrize("wrong", [0, 0.001, 0.1])
def test_a_wrong_noise_variance(F, x0, rng, wrong):
    assert_declines("given noise variance", F, noisy(F @ x0, rng), noise_variance=wrong)


def test_noise_that_grows_with_the_row(rng):
    sizes = rng.uniform(0.3, 2, 500)
    F = sizes[:, None] * ensembles.Gaussian(5).sample(100, rng)
    assert_declines("size of a row", F, F[:, :20].sum(1) + 0.1 * sizes * rng.standard_normal(500))


def test_resampled_rows(rng):
    F = ensembles.Gaussian(5).sample(100, rng)
    rows = rng.integers(500, size=500)
    assert_declines("repeat another", F[rows], noisy(F[:, :20].sum(axis=1), rng)[rows])


def repeated(draw, times, blur):
    return np.repeat(draw(), times, axis=0) + blur * np.vstack([draw() for _ in range(times)])


# Each makes dependent rows from a function that draws independent ones.
DEPENDENT = {
    "time series": lambda draw: lfilter([1], [1, -0.8], np.vstack([draw(), draw()]), axis=0),
    "subjects": lambda draw: repeated(draw, 5, 0.5),
    "near duplicates": lambda draw: repeated(draw, 2, 1e-3),
}


@pytest.mark.parametrize("name", DEPENDENT)
@pytest.mark.parametrize("shuffled", [False, True])
def test_dependent_rows_are_declined_only_if_they_share_noise(name, shuffled, rng):
    accepted = np.zeros(2)
    for _ in range(10):
        rows = DEPENDENT[name](lambda: rng.standard_normal((200, 81)))
        rows = rng.permutation(rows) if shuffled else rows
        F, noises = rows[:, 1:], [rows[:, 0], rng.standard_normal(len(rows))]
        fits = [sr.ReplicaRegressor(cv=2).fit(F, F[:, :20].sum(axis=1) + w) for w in noises]
        accepted += [fit.selection_ == "replica" for fit in fits]
    assert accepted[0] == 0
    assert accepted[1] >= 9


def test_correlated_noise_on_independent_rows_does_no_harm(rng):
    F, x0 = rng.standard_normal((1000, 200)), np.arange(200) < 40
    noise = lfilter([1], [1, -0.8], rng.standard_normal(1000))
    low, high = sr.ReplicaRegressor().fit(F, F @ x0 + noise).conf_int().T
    assert np.mean((low < x0) & (x0 < high)) > 0.9


@pytest.mark.parametrize("shape", [(600, 100), (100, 100), (150, 300)])
@pytest.mark.parametrize("standardized", [False, True])
def test_mixtures(shape, standardized, rng):
    F = rng.dirichlet(rng.uniform(3, 12 if standardized else 3, shape[1]), shape[0])
    y = noisy(10 * F @ (10 + rng.standard_normal(shape[1])), rng)
    assert_declines("constant sum", scale(F) if standardized else F, y, cv=2)


def test_full_one_hot_coding(rng):
    F = np.eye(80)[rng.integers(80, size=2000)]
    assert_declines("one-hot", F, noisy(F @ rng.exponential(size=80), rng), cv=2)


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("blur", [0, 1e-4])
def test_a_tall_design_that_lacks_a_few_ranks(count, blur, rng):
    F, Q = rng.standard_normal((600, 200)), ensembles.haar(200, count, rng)
    assert f"miss {count} of the 200" in check_design(F - (1 - blur) * F @ Q @ Q.T)


@pytest.mark.parametrize("rows", [99, 100, 101, 103])
def test_the_chance_gaps_of_square_designs_pass(rows, rng):
    reasons = [check_design(rng.standard_normal((rows, 100))) or "" for _ in range(30)]
    assert not any("one-hot" in reason for reason in reasons)


@pytest.mark.parametrize("rows", [150, 900])
def test_a_signal_of_nonzero_mean_is_sound_unless_the_columns_have_one_too(rows, rng):
    F, x0 = rng.standard_normal((rows, N)), 10 + rng.standard_normal(N)
    y = F @ x0 + 40 * rng.standard_normal(rows)
    model = sr.ReplicaRegressor().fit(F, y)
    assert model.mse_ == pytest.approx(np.mean((model.coef_ - x0) ** 2), rel=0.4)
    assert_declines("singular directions", F + 1, y + x0.sum(), fit_intercept=False, cv=2)


def test_covariates_projected_out_of_a_wide_problem(F, x0, rng):
    Q = ensembles.haar(len(F), 3, rng)
    y = noisy(F @ x0, rng)
    assert_declines("combinations of rows", F - Q @ Q.T @ F, y - Q @ Q.T @ y, fit_intercept=False)


def test_the_last_checks_have_two_sides():
    assert data_checks.check_precision(1.0, 0.3) is None
    assert "factor of 2" in data_checks.check_precision(1.0, 0.9)
    assert "factor of 2" in data_checks.check_precision(np.nan, np.nan)
    assert data_checks.check_agreement(1.0, 1.2) is None
    assert "factor of 3" in data_checks.check_agreement(1.0, 3.0)
    assert "factor of 3" in data_checks.check_agreement(3.0, 1.0)
