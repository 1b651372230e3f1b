"""The test error and the prediction intervals, against rows that the fit never saw."""

import numpy as np
import pytest
from scipy.signal import lfilter

import spectrisk as sr


def independent(rng, M):
    X = rng.standard_normal((M, 80))
    return X, X[:, :6].sum(axis=1) + rng.lognormal(0, 0.6, M), {}


def series(rng, M):
    values = lfilter([0.44], [1, -0.9], rng.standard_normal((M, 201)), axis=0)
    return values[:, 1:], values[:, 1:4].sum(axis=1) + 2 * values[:, 0], {"time": np.arange(M)}


def grouped(rng, M):
    groups = rng.permutation(M) // 4
    values = rng.standard_normal((M // 4, 101))[groups] + 0.3 * rng.standard_normal((M, 101))
    return values[:, 1:], values[:, 1:4].sum(axis=1) + values[:, 0], {"groups": groups}


@pytest.mark.parametrize("draw", [independent, series, grouped])
def test_the_estimate_its_standard_error_and_the_intervals(draw):
    rng, rows = np.random.default_rng(0), []
    for _ in range(12):
        (X, y, declared), (new_X, new_y, _) = draw(rng, 240), draw(rng, 4000)
        model = sr.ReplicaRegressor().fit(X, y, **declared)
        misses = np.abs(model.predict(new_X) - new_y)
        error, covered = np.mean(misses**2), np.mean(misses < model.margin(0.9))
        z = (model.test_error_ - error) / model.test_error_std_
        rows.append([model.test_error_, error, z * z, covered, model.is_series_])
    estimate, error, squared_z, coverage, said = np.mean(rows, axis=0)
    assert 0.8 < estimate / error < 1.25 and 0.2 < squared_z < 4 and 0.85 < coverage < 0.94
    assert said == (draw is series)


def test_intervals_hold_with_few_groups():
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        X, groups = rng.normal(size=(2000, 3)), np.arange(2000) // 10
        y = X[:, 0] + rng.normal(size=200)[groups] + rng.normal(0, 0.5, 2000)
        model = sr.LepskiiRegressor().fit(X[:80], y[:80], groups=groups[:80])
        covered.append(np.mean(abs(model.predict(X[80:]) - y[80:]) < model.margin(0.9)))
    assert 0.88 < np.mean(covered) < 0.95


def test_pure_noise_is_not_said_to_be_predicted():
    rng, fits = np.random.default_rng(0), []
    for _ in range(6):
        model = sr.ReplicaRegressor().fit(rng.standard_normal((60, 100)), rng.standard_normal(60))
        words = "no better than the mean" if model.test_r2_ < 0.05 else "too uncertain"
        assert words in model.notes_[0]
        fits.append([model.test_error_, 1 + model.coef_ @ model.coef_, model.mse_interval_[1]])
    estimate, error, most = np.mean(fits, axis=0)
    assert estimate == pytest.approx(error, rel=0.2) and most < 0.01


def test_real_effects_are_not_called_no_better_than_the_mean():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20_000, 6))
    model = sr.ReplicaRegressor().fit(X, 0.025 * X.sum(axis=1) + rng.standard_normal(len(X)))
    assert (model.summary().q_value < 0.05).any() and model.test_r2_ < 0.01
    assert model.notes_ == [
        "Some features have an effect, but they do little to predict a new row."
    ]


def test_two_groups_or_one_heavy_row_leave_the_error_vague():
    X, y, _ = independent(np.random.default_rng(0), 200)
    for given in {"groups": np.arange(200) % 2}, {"sample_weight": np.append(1e9, np.ones(199))}:
        model = sr.ReplicaRegressor().fit(X[:, :8], y, **given)
        assert model.test_error_std_ > 0.4 * model.test_error_


def test_too_few_rows_for_a_level_give_an_infinite_interval():
    X, y, _ = independent(np.random.default_rng(0), 18)
    model = sr.ReplicaRegressor().fit(X, y)
    assert model.margin(0.9) < model.margin(0.95) == np.inf
