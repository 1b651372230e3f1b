"""The test error and the prediction intervals, against rows that the fit never saw."""

import numpy as np
import pytest
from scipy.signal import lfilter

import spectrisk as sr


def independent(rng, M):
    X = rng.standard_normal((M, 80))
    return X, X[:, :6].sum(axis=1) + rng.lognormal(0, 0.6, M), None


def series(rng, M):
    values = lfilter([0.44], [1, -0.9], rng.standard_normal((M, 201)), axis=0)
    return values[:, 1:], values[:, 1:4].sum(axis=1) + 2 * values[:, 0], None


def grouped(rng, M):
    groups = rng.permutation(M) // 4
    values = rng.standard_normal((M // 4, 101))[groups] + 0.3 * rng.standard_normal((M, 101))
    return values[:, 1:], values[:, 1:4].sum(axis=1) + values[:, 0], groups


@pytest.mark.parametrize("draw", [independent, series, grouped])
def test_the_estimate_its_standard_error_and_the_intervals(draw):
    rng, rows = np.random.default_rng(0), []
    for _ in range(12):
        model, (X, y, _) = sr.ReplicaRegressor().fit(*draw(rng, 240)), draw(rng, 4000)
        low, high = model.predict_interval(X, 0.9).T
        error, said = np.mean((model.predict(X) - y) ** 2), "time series" in str(model.notes_)
        z = (model.test_error_ - error) / model.test_error_std_
        rows.append([model.test_error_, error, z * z, np.mean((low < y) & (y < high)), said])
    estimate, error, squared_z, coverage, said = np.mean(rows, axis=0)
    assert 0.8 < estimate / error < 1.25 and 0.2 < squared_z < 4 and 0.85 < coverage < 0.94
    assert said == (draw is series)


@pytest.mark.parametrize("key", ["a feature", "the target in parts", "the rounded target"])
def test_sorted_rows_are_no_series(key):
    X, y, _ = independent(np.random.default_rng(0), 300)
    keys = {"a feature": [X[:, 0]], "the target in parts": [y, np.arange(300) % 3]}
    order = np.lexsort(keys.get(key, [y.round()]))
    base, moved = sr.ReplicaRegressor().fit(X, y), sr.ReplicaRegressor().fit(X[order], y[order])
    assert moved.test_error_ == pytest.approx(base.test_error_) and not moved.notes_


def test_a_target_that_seldom_changes_in_time_is_a_series():
    X = series(np.random.default_rng(0), 400)[0]
    model = sr.ReplicaRegressor().fit(X, np.arange(400) // 40 % 2)
    assert "time series" in str(model.notes_) and model.test_r2_ < 0.2


def test_pure_noise_is_said_to_predict_no_better_than_the_mean():
    rng = np.random.default_rng(0)
    for _ in range(5):
        model = sr.ReplicaRegressor().fit(rng.standard_normal((60, 100)), rng.standard_normal(60))
        assert "no better than the mean" in model.notes_[0]
        assert model.mse_interval_[0] <= np.mean(model.coef_**2) <= model.mse_interval_[1]


def test_two_groups_or_one_heavy_row_leave_the_error_vague():
    X, y, _ = independent(np.random.default_rng(0), 200)
    for given in {"groups": np.arange(200) % 2}, {"sample_weight": np.append(1e9, np.ones(199))}:
        model = sr.ReplicaRegressor().fit(X[:, :8], y, **given)
        assert model.test_error_std_ > 0.4 * model.test_error_


def test_too_few_rows_for_a_level_give_an_infinite_interval():
    X, y, _ = independent(np.random.default_rng(0), 18)
    model = sr.ReplicaRegressor().fit(X, y)
    assert model.margin(0.9) < model.margin(0.95) == np.inf
