"""What is declared decides the method. The order of rows and columns, and their units, do not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.model_selection import GridSearchCV, GroupKFold

import spectrisk as sr
from spectrisk.linalg.dataset import Dataset
from spectrisk.structure.rows import Structure

AMES = Path(__file__).parents[2] / "docs/data/ames.csv.gz"
ESTIMATORS = {
    "regressor": sr.ReplicaRegressor,
    "classifier": sr.ReplicaClassifier,
    "linear": lambda: sr.LepskiiRegressor(standardize=True),
    "rbf": lambda: sr.LepskiiRegressor("rbf", standardize=True),
}
estimators = pytest.mark.parametrize("name", ESTIMATORS)


def ames():
    table = pd.read_csv(AMES)[::12]
    X = pd.get_dummies(table[["Gr_Liv_Area", "Year_Built", "Bldg_Type"]], drop_first=True)
    return X.to_numpy(float), table.Sale_Price.to_numpy()


def discrete():
    X, y = load_diabetes(return_X_y=True)
    return 1.0 * (X[:200, :7] > 0), y[:200].round(-2)


def wine():
    X = load_wine().data
    return X[:, 1:7], X[:, 0].round()


TABLES = [ames(), discrete(), wine()]


def fitted(name, X, y, **declared):
    model = ESTIMATORS[name]()
    return model.fit(X, y > np.median(y) if is_classifier(model) else y, **declared)


def results(model, X):
    """All that the order of the rows must leave alone, in units of y."""
    if is_classifier(model):
        return np.r_[model.decision_function(X), model.test_log_loss_, model.test_log_loss_std_]
    errors = np.sqrt([model.test_error_, model.test_error_std_])
    return np.r_[model.predict(X), errors, model.margin(0.9)]


def assert_alike(one, other):
    assert_allclose(one, other, rtol=2e-3, atol=2e-3 * np.nanstd(other[np.isfinite(other)]))


def declarations(kind, rows):
    rng = np.random.default_rng(0)
    time, groups = rng.integers(rows // 2, size=rows), rng.integers(20, size=rows)
    weights = {"sample_weight": rng.uniform(1, 3, rows)}
    return [{}, weights, {"groups": groups}, {"time": time}, {"time": time, "groups": groups}][kind]


@estimators
@settings(max_examples=6, phases=[Phase.generate])
@given(table=st.sampled_from(TABLES), kind=st.integers(0, 4), seed=st.integers(0, 99))
def test_the_order_of_the_rows_changes_no_result(name, table, kind, seed):
    (X, y), rng = table, np.random.default_rng(seed)
    declared, fits = declarations(kind, len(y)), []
    for order in rng.permutation(len(y)), np.lexsort((y, X[:, seed % X.shape[1]] > X.mean())):
        fits.append(fitted(name, X[order], y[order], **{k: v[order] for k, v in declared.items()}))
    shuffled, ordered = fits
    assert_alike(results(ordered, X), results(shuffled, X))
    if hasattr(shuffled, "conf_int"):
        assert_alike(ordered.debiased_coef_, shuffled.debiased_coef_)
        assert (ordered.debiased_std_ > 0.998 * shuffled.debiased_std_).all()
        if ordered.is_series_ == shuffled.is_series_:
            assert_alike(ordered.conf_int(), shuffled.conf_int())


@estimators
@settings(max_examples=6, phases=[Phase.generate])
@given(table=st.sampled_from(TABLES), kind=st.integers(0, 4), seed=st.integers(0, 99))
def test_the_order_and_the_units_of_the_columns_change_no_result(name, table, kind, seed):
    (X, y), rng = table, np.random.default_rng(seed)
    order, units = rng.permutation(X.shape[1]), 10 ** rng.uniform(-4, 4, X.shape[1])
    moved, declared = (
        ((X + rng.normal(size=len(units))) * units)[:, order],
        declarations(kind, len(y)),
    )
    base, other = fitted(name, X, y, **declared), fitted(name, moved, y, **declared)
    assert_alike(results(other, moved), results(base, X))
    if hasattr(base, "conf_int"):
        assert_alike(other.conf_int() * units[order, None], base.conf_int()[order])


def test_on_a_wide_table_the_columns_order_matters_only_through_the_sampler():
    X, rng = load_breast_cancer().data[:70], np.random.default_rng(0)
    y, order = np.log(X[:, 0]) + rng.normal(0, 0.1, 70), rng.permutation(30)
    base, other = (sr.ReplicaRegressor().fit(Z, y) for Z in (X, 7 * X[:, order]))
    assert_alike(results(other, 7 * X[:, order]), results(base, X))
    shift = abs(7 * other.debiased_coef_ - base.debiased_coef_[order]) / base.debiased_std_[order]
    assert shift.max() < 0.5


@estimators
@pytest.mark.parametrize("table", TABLES)
def test_frequencies_give_the_result_of_repeated_rows(name, table):
    (X, y), rng = table, np.random.default_rng(0)
    counts, model = rng.integers(3, size=len(y)), ESTIMATORS[name]
    y, rows = y > np.median(y) if name == "classifier" else y, np.repeat(np.arange(len(y)), counts)
    rows = rng.permutation(rows)
    counted, repeated = model().fit(X, y, frequency=counts), model().fit(X[rows], y[rows])
    assert_alike(results(counted, X), results(repeated, X))
    if hasattr(counted, "conf_int"):
        assert_alike(counted.debiased_coef_, repeated.debiased_coef_)


def test_a_frequency_table_has_the_intervals_of_its_raw_rows():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((5000, 3)) < 0.5)
    y = rng.poisson(0.6 + 0.5 * X[:, 0])
    table, counts = np.unique(np.c_[X, y], axis=0, return_counts=True)
    model = sr.ReplicaRegressor().fit(table[:, :3], table[:, 3], frequency=counts)
    peer = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3")
    assert_allclose(model.conf_int(), peer.conf_int()[1:], atol=1e-4)
    assert model.coef_[0] == pytest.approx(0.5, abs=0.05) and not model.notes_


@pytest.mark.parametrize("columns", [4, 12])
def test_no_row_is_dropped_for_a_target_that_others_share(columns):
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((3000, columns)) < 0.3)
    y = (rng.random(3000) < 0.05 + 0.05 * X[:, 0]) * rng.exponential(500, 3000)
    model, rows = sr.ReplicaRegressor().fit(X, y), sm.add_constant(X)
    peer = sm.OLS(y, rows).fit(cov_type="HC3")
    assert_allclose(model.debiased_coef_, peer.params[1:])
    assert_allclose(model.debiased_std_, peer.bse[1:], rtol=0.3)
    odds = sm.Logit(y > 0, rows).fit(disp=False).params[1:]
    assert_allclose(sr.ReplicaClassifier().fit(X, y > 0).debiased_coef_, odds, atol=0.02)


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_an_oversampled_class_of_pure_noise_gives_few_discoveries(name):
    rng, found = np.random.default_rng(0), []
    for _ in range(12):
        rows = np.append(np.arange(20, 200), rng.integers(20, size=180))
        model = ESTIMATORS[name]().fit(rng.normal(size=(200, 10))[rows], 1.0 * (rows < 20))
        found.append([(model.summary().q_value < 0.05).sum(), model.test_r2_])
    assert (np.mean(found, axis=0) < [0.4, 0.05]).all()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("distinct", "repeats", "are_copies"),
    [
        (np.random.default_rng(0).normal(size=(40, 30)), 4, True),
        (np.random.default_rng(0).normal(size=(50, 3)), 25, True),
        (np.eye(20), 3, False),
        (np.indices((2, 2, 2)).reshape(3, -1).T, 50, False),
        (np.arange(6)[:, None], 10, False),
    ],
    ids=["wide", "tall", "a factor", "a factorial design", "doses"],
)
def test_equal_rows_count_as_one_unless_chance_repeats_them(
    container, distinct, repeats, are_copies
):
    X = container(distinct.repeat(repeats, axis=0) * 1.0)
    copies = Structure.of(Dataset(X, np.zeros(X.shape[0]), centred=True)).copies
    assert len(set(copies)) == len(distinct) * (1 if are_copies else repeats)


def test_a_sorted_panel_has_the_shuffled_fit_and_a_note():
    rng, shop = np.random.default_rng(0), np.arange(300) // 10
    X = np.c_[rng.normal(size=300), rng.normal(size=30)[shop]]
    y, order = X[:, 0] + rng.normal(size=30)[shop] + rng.normal(0, 0.3, 300), rng.permutation(300)
    ordered, shuffled = (
        sr.ReplicaRegressor().fit(X, y),
        sr.ReplicaRegressor().fit(X[order], y[order]),
    )
    assert ordered.is_series_ and "`time`" in ordered.notes_[0] and "`groups`" in ordered.notes_[0]
    assert ordered.test_r2_ == pytest.approx(shuffled.test_r2_) and not shuffled.is_series_
    assert ordered.debiased_std_[1] > 2 * shuffled.debiased_std_[1]


def test_a_curve_in_order_with_correlated_noise_is_tested_between_its_points():
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 300)
    y = np.sin(x) + np.convolve(rng.normal(0, 0.15, 302), np.ones(3), "valid")
    assert 0.8 < sr.LepskiiRegressor("rbf").fit(x[:, None], y).test_r2_ < 0.97


@estimators
def test_repeated_measurements_get_a_note_that_names_groups(name):
    rng, subject = np.random.default_rng(0), np.random.default_rng(1).permutation(240) // 4
    X = rng.normal(size=(60, 10))[subject] + rng.normal(0, 0.1, (240, 10))
    y = rng.normal(size=60)[subject] + rng.normal(0, 0.3, 240)
    assert "`groups`" in fitted(name, X, y).notes_[-1]
    assert "near copies" not in str(fitted(name, X, y, groups=subject).notes_)
    assert not any("near copies" in str(fitted(name, *table).notes_) for table in TABLES)


def test_levels_of_two_rows_and_few_groups_are_covered():
    rng, covered, groups = np.random.default_rng(0), [], np.arange(160) // 20
    for _ in range(15):
        X = np.c_[rng.normal(size=200), np.eye(100, 20).repeat(2, axis=0)]
        levels = sr.ReplicaRegressor().fit(X, X[:, 0] + rng.normal(size=200)).pvalues_[1:]
        X, y = rng.normal(size=(8, 2))[groups], rng.normal(size=8)[groups] + rng.normal(size=160)
        covered.append([levels, sr.ReplicaRegressor().fit(X, y, groups=groups).pvalues_])
    for p_values in map(np.concatenate, zip(*covered, strict=True)):
        assert np.mean(p_values < 0.05) <= 0.1 and np.mean(p_values < 0.6) > 0.3


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["regressor", "classifier", "linear"])
def test_codes_for_gaps_are_named_and_hide_no_effect(name, container):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = X[:, 0] + rng.normal(0, 0.5, 300)
    clean = fitted(name, X, y)
    X[[5, 17, 40], 0] = -999
    model = fitted(name, container(X), y)
    assert model.coef_[0] == pytest.approx(clean.coef_[0], rel=0.15) and not clean.notes_
    assert "'x0'" in model.notes_[-1] and "-999 in row 5, -999 in row 17," in model.notes_[-1]
    assert abs(results(model, container(X))).max() < 2 * abs(results(clean, X[50:])).max()


def test_each_kind_of_outlier_is_judged_by_itself():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(300, 2)), rng.random(300) < 0.05]
    X[:3, 1] = 300, 500, 900
    y = X @ [1, 1, 3] + rng.normal(0, 0.5, 300)
    X[5:8, 0] = X[10:13, 2] = -999
    for container in np.asarray, sparse.csr_array:
        model = sr.ReplicaRegressor().fit(container(X), y)
        assert_allclose(model.debiased_coef_, [1, 1, 3], rtol=0.15)
        assert [limits.column for limits in model.limits_] == [0, 2]
    assert "The target has values far from the rest" in model.notes_[0]


def test_a_tail_that_agrees_with_its_class_is_kept():
    rng = np.random.default_rng(0)
    X = np.append(rng.normal(size=295), [60, 70, 80, 90, 100])[:, None]
    model = sr.ReplicaClassifier().fit(X, rng.random(300) < expit(X[:, 0]))
    assert model.predict_proba([[80]])[0, 1] > 0.99


def test_one_treated_group_is_not_significant_by_its_own_level():
    rng, groups, p_values = np.random.default_rng(0), np.arange(300) // 30, []
    for _ in range(30):
        y = rng.normal(size=10)[groups] + rng.normal(size=300)
        p_values.extend(
            sr.ReplicaRegressor().fit((groups == 0)[:, None], y, groups=groups).pvalues_
        )
    assert np.mean(np.less(p_values, 0.05)) <= 0.1 and np.mean(np.less(p_values, 0.6)) > 0.3


def test_rare_cells_of_a_small_discrete_table_stay_independent():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((2000, 3)) < [0.5, 0.3, 0.02])
    y = rng.random(2000) < expit(X @ [0.5, -1, 1])
    peer = sm.Logit(y, sm.add_constant(X)).fit(disp=False)
    assert_allclose(sr.ReplicaClassifier().fit(X, y).conf_int(), peer.conf_int()[1:], atol=0.01)


def test_far_values_that_follow_the_line_are_kept():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 2))
    X[:2, 0] = 500, 900
    model = sr.ReplicaRegressor().fit(X, y := X[:, 0] + rng.normal(size=100))
    assert not model.limits_ and "are kept" in model.notes_[-1]
    assert abs(model.predict(X) - y).max() < 10


def test_a_search_that_routes_groups_tests_on_new_groups():
    rng, groups = np.random.default_rng(0), np.arange(150) // 5
    X, y = (
        rng.normal(size=(30, 4))[groups] + rng.normal(0, 0.01, (150, 4)),
        rng.normal(size=30)[groups],
    )
    with config_context(enable_metadata_routing=True):
        model = sr.LepskiiRegressor("rbf").set_fit_request(groups=True)
        search = GridSearchCV(model, {"gamma": [0.1, 1]}, cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert search.best_estimator_.test_r2_ < 0.3


@estimators
@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"groups": [1.0, np.nan, 2.0] * 10}, "no label for row 1"),
        ({"groups": ["a", "b", None] * 10}, "no label for row 2"),
        ({"time": [1.0, np.nan, 2.0] * 10}, "time contains NaN"),
        ({"time": pd.to_datetime(["2024-01-01", None] * 15)}, "time contains NaN"),
        ({"time": ["spring", "summer"] * 15}, "numbers or dates"),
        ({"time": np.ones(30)}, "same time"),
        ({"frequency": np.full(30, 1.5)}, "whole number"),
        ({"frequency": np.full(30, 1e9)}, "at most"),
    ],
)
def test_a_bad_declaration_is_refused(name, declared, message):
    X = np.random.default_rng(0).normal(size=(30, 2))
    with pytest.raises(ValueError, match=message):
        fitted(name, X, expit(X[:, 0]), **declared)


@estimators
def test_the_structure_is_declared_by_keyword_only(name):
    with pytest.raises(TypeError, match="positional"):
        ESTIMATORS[name]().fit(np.eye(4), [0, 1, 0, 1], np.ones(4))
