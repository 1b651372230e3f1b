"""A declared series: against dense generalized least squares, and against simulated futures."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import spectrisk as sr
from spectrisk.inference.whitening import NoiseModel, Sequences
from spectrisk.structure.rows import Structure


@given(st.integers(0, 999), st.floats(0.01, 1), st.floats(0.01, 10))
def test_whitening_is_that_of_the_dense_covariance(seed, rho, nugget):
    rng, rows = np.random.default_rng(seed), np.arange(15)
    groups, times = rng.integers(3, size=15), rng.integers(12, size=15) * 7.0
    sequences, values = (
        Sequences.of(Structure(rows, rows, groups, times, ())),
        rng.normal(size=(15, 2)),
    )
    model = NoiseModel(rho, nugget)
    white, sizes = model.whiten(values, sequences), sequences.sizes
    variances = model.innovations(sequences.split(values)[0], sequences)[1]
    C = rho ** (abs(times[:, None] - times) / sequences.step) * (groups[:, None] == groups)
    C += nugget * np.eye(15)
    assert_allclose(white.T @ white, values.T @ np.linalg.solve(C, values), 1e-8, 1e-10)
    assert np.log(variances * sizes * nugget ** (sizes - 1)).sum() == pytest.approx(
        np.linalg.slogdet(C)[1]
    )


@pytest.mark.parametrize(("rows", "drift", "labels"), [(24, 0, 0), (100, 0.5, 0), (150, 0, 1)])
def test_unrelated_random_walks_are_seldom_significant(rows, drift, labels):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(20):
        y, *X = rng.normal(drift, 1, (5, rows)).cumsum(axis=1) + labels * rng.normal(size=(5, rows))
        model = sr.ReplicaClassifier() if labels else sr.ReplicaRegressor()
        model.fit(np.transpose(X), y > np.median(y) if labels else y, time=np.arange(rows))
        p_values.extend(model.pvalues_)
    assert np.mean(np.less(p_values, 0.05)) < 0.11 and np.mean(np.less(p_values, 0.5)) > 0.3


def test_a_trend_beside_months_is_covered_and_found():
    rng, ends, t = np.random.default_rng(0), [], np.arange(240)
    dates = pd.date_range("1990", periods=240, freq="MS")
    X = np.c_[t, t[:, None] % 12 == np.arange(1, 12)]
    for _ in range(25):
        y = 0.1 * t + 3 * np.sin(t * np.pi / 6) + lfilter([1], [1, -0.88], rng.normal(size=240))
        ends.append(sr.ReplicaRegressor().fit(X, y, time=dates).conf_int()[0])
    low, high = np.transpose(ends)
    assert np.mean((low < 0.1) & (high > 0.1)) > 0.85 and np.median(low) > 0.07


@pytest.mark.parametrize("estimator", [sr.ReplicaRegressor, sr.LepskiiRegressor])
@pytest.mark.parametrize("rho", [0, 1])
def test_ranges_widen_with_the_horizon_as_the_noise_demands(estimator, rho):
    rng, found, t = np.random.default_rng(0), [], np.arange(150.0)
    for _ in range(60 if rho else 25):  # one walk's coverage has a standard deviation of 0.15
        X, y = np.c_[t, rng.normal(size=150)], lfilter([1], [1, -rho], rng.normal(size=150))
        model = estimator().fit(X[:100], y[:100], time=t[:100])
        low, high = model.predict_interval(X[100:]).T
        covered = (low < y[100:]) & (y[100:] < high)
        found.append([covered.mean(), (high - low)[-1] / (high - low)[0]])
    coverage, growth = np.mean(found, axis=0)
    assert 0.9 < coverage < 0.999 and (1.3 < growth < 6 if rho else growth < 1.15)


def test_new_rows_need_their_times_unless_a_column_holds_them():
    rng, t = np.random.default_rng(0), np.arange(60)
    X, y = rng.normal(size=(60, 2)), rng.normal(size=60).cumsum()
    model = sr.ReplicaRegressor().fit(X, y, time=t)
    with pytest.raises(ValueError, match="pass the new rows' time"):
        model.predict_interval(X)
    widths = np.diff(model.predict_interval(X[:3], time=[30, 200, 10**5])).ravel()
    assert (np.diff(widths) > 0).all() and widths[0] >= 2 * model.margin()
    with pytest.raises(ValueError, match="given none"):
        sr.ReplicaRegressor().fit(X, y).predict_interval(X, time=t)


def test_a_shock_to_all_groups_is_not_taken_for_an_effect():
    rng, (time, groups), p_values = (
        np.random.default_rng(0),
        np.indices((15, 20)).reshape(2, -1),
        [],
    )
    for _ in range(20):
        X, y = rng.normal(size=(15, 2))[time], rng.normal(size=15)[time] + rng.normal(size=300)
        p_values.extend(sr.ReplicaRegressor().fit(X, y, groups=groups, time=time).pvalues_)
    assert np.mean(np.less(p_values, 0.05)) <= 0.1 and np.mean(np.less(p_values, 0.6)) > 0.3


def test_times_of_any_type_give_one_result_and_new_ones_must_be_of_its_kind():
    rng, days = np.random.default_rng(0), np.arange(50)
    X, y, dates = (
        rng.normal(size=(50, 2)),
        rng.normal(size=50).cumsum(),
        pd.date_range("2020", periods=50),
    )
    numbers = sr.ReplicaRegressor().fit(X, y, time=days)
    spans = (dates - dates[0]).to_pytimedelta()
    for time in (
        days.astype(object),
        dates,
        dates.tz_localize("UTC"),
        dates.date,
        dates.astype(str),
        spans,
    ):
        model = sr.ReplicaRegressor().fit(X, y, time=time)
        assert_allclose(
            model.predict_interval(X, time=time), numbers.predict_interval(X, time=days), 1e-6
        )
    assert "net of a linear trend" in str(numbers.notes_)
    with pytest.raises(ValueError, match="must hold numbers"):
        numbers.predict_interval(X, time=dates)


def test_the_trend_of_a_random_walk_has_the_error_of_its_mean_step():
    rng, t, ratios = np.random.default_rng(0), np.arange(300.0), []
    for _ in range(5):
        steps = rng.normal(0.1 + t / 5000, 0.1)  # the trend bends, as that of CO₂ does
        model = sr.ReplicaRegressor().fit(t[:, None], steps.cumsum(), time=t)
        ratios.append(model.debiased_std_[0] / (steps.std() / 300**0.5))
    assert 0.7 < np.median(ratios) < 2
