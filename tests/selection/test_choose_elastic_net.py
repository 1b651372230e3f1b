"""The cross-validated elastic net against scikit-learn, and what it must not depend on."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import KFold, TimeSeriesSplit

from spectrisk.linalg.dataset import Dataset
from spectrisk.selection import training
from spectrisk.selection.elastic_net import _SHARE_POWER, choose_elastic_net
from spectrisk.selection.folds import make_folds
from spectrisk.structure.family import GAUSSIAN
from spectrisk.structure.rows import Structure

SHAPES = [(150, 12), (60, 45), (40, 90)]


def planted(M, N, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((M, N)) + 2
    return X, X[:, :4] @ [2, -1, 1, 0.5] + 3 + noise * rng.standard_normal(M)


def choose(X, y, weights=None, folds=None, tune_l2=False, standardize=True, centred=True):
    data = Dataset(X, y, weights, centred=centred)
    data = data.standardized() if standardize else data
    structure = Structure.of(data)
    folds = folds or make_folds(data, structure, 5)
    return choose_elastic_net(data, GAUSSIAN, folds, structure.units, tune_l2, lambda: None)


def reference(X, y, weights, l1, l2, centred=True):
    net = linear_model.ElasticNet(
        (l1 + l2) / weights.sum(), l1_ratio=l1 / (l1 + l2), fit_intercept=centred
    )
    return net.set_params(tol=1e-12, max_iter=10**5).fit(X, y, sample_weight=weights)


def bootstraps(X):
    draws = np.random.default_rng(1).integers(len(X), size=(3, len(X)))
    return [(rows, np.setdiff1d(np.arange(len(X)), rows)) for rows in draws]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("split", [KFold(4).split, TimeSeriesSplit(3).split, bootstraps])
def test_curve_and_fit_are_scikit_learns(shape, centred, split):
    X, y = planted(*shape)
    weights, folds = np.random.default_rng(1).uniform(0.5, 2, len(y)), list(split(X))
    choice = choose(X, y, weights, folds, standardize=False, centred=centred)
    l1, error = choice.curve
    assert (np.diff(l1) < 0).all() and choice.l1 == l1[error.argmin()] and choice.l2 == 0
    fit = reference(X, y, weights, choice.l1, 0, centred)
    assert_allclose(choice.x, fit.coef_, atol=1e-6)
    assert choice.curve.nonzero[error.argmin()] == np.count_nonzero(fit.coef_)

    residuals = []
    for train, test in folds:
        share = (weights[train].sum() / weights.sum()) ** _SHARE_POWER
        fit = reference(X[train], y[train], weights[train], share * choice.l1, 0, centred)
        residuals.extend(y[test] - fit.predict(X[test]))
    assert_allclose(choice.held.residuals, residuals, atol=3e-3)
    assert error.min() == pytest.approx(choice.held.error)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
def test_each_fold_is_standardized_by_its_own_rows(monkeypatch, shape, storage):
    monkeypatch.setattr(training, "MOST_DENSIFIED", 0)
    X, y = planted(*shape)
    X[0, 0] += 15  # Its scale would tame the prediction of this row.
    folds, residuals = list(KFold(4).split(X)), []
    choice = choose(storage(X), y, folds=folds)
    for train, test in folds:
        Z, l1 = X / X[train].std(axis=0), choice.l1 * (len(train) / len(y)) ** _SHARE_POWER
        fit = reference(Z[train], y[train], np.ones(len(train)), l1, 0)
        residuals.extend(y[test] - fit.predict(Z[test]))
    assert_allclose(choice.held.residuals, residuals, atol=0.01)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("tune_l2", [False, True])
def test_whole_weights_are_repeated_rows(shape, tune_l2):
    X, y = planted(*shape)
    counts = np.random.default_rng(2).integers(1, 4, len(y))
    source, folds = np.repeat(np.arange(len(y)), counts), list(KFold(3).split(X))
    repeated_folds = [tuple(np.flatnonzero(np.isin(source, part)) for part in f) for f in folds]
    weighted = choose(X, y, counts * 1.0, folds, tune_l2)
    repeated = choose(X[source], y[source], None, repeated_folds, tune_l2)
    assert_allclose(weighted.x, repeated.x, atol=1e-9)
    assert_allclose(weighted.curve.error, repeated.curve.error, rtol=1e-7)


@pytest.mark.parametrize("rows", [40, 300])
@pytest.mark.parametrize("standardize", [False, True])
def test_dummies_that_tie_do_not_depend_on_order_or_storage(rows, standardize):
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(levels)[rng.integers(levels, size=rows)] for levels in (2, 4, 4, 6, 30)])
    y = X @ rng.standard_normal(X.shape[1]) + 0.3 * rng.standard_normal(rows)
    first = choose(X, y, standardize=standardize)
    for order in (rng.permutation(rows) for _ in range(3)):
        other = choose(sparse.csr_array(X[order]), y[order], standardize=standardize)
        assert_allclose(other.x, first.x, atol=1e-6)
        assert_allclose(other.curve.error, first.curve.error, rtol=1e-5)


@pytest.mark.parametrize("tune_l2", [False, True])
def test_sparse_methods_give_the_dense_result(monkeypatch, tune_l2):
    rng = np.random.default_rng(0)
    X = sparse.random_array((120, 900), density=0.02, rng=rng, format="csr")
    y, weights = X[:, :20].sum(axis=1) + 0.1 * rng.standard_normal(120), rng.uniform(1, 2, 120)
    dense = choose(X.toarray(), y, weights, tune_l2=tune_l2)
    monkeypatch.setattr(training, "MOST_DENSIFIED", 0)
    found = choose(X, y, weights, tune_l2=tune_l2)
    assert (found.l1, found.l2) == pytest.approx((dense.l1, dense.l2))
    assert_allclose(found.x, dense.x, atol=1e-5)
    assert found.held.error == pytest.approx(dense.held.error, rel=1e-3)


def peak_memory(X, y):
    choose(X, y)  # Loads the compiled code.
    tracemalloc.start()
    choose(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("shape", [(100, 3000), (400, 400), (950, 300), (20_000, 15)])
def test_memory_is_within_five_designs(shape):
    X, y = planted(*shape)
    assert peak_memory(X, y) <= 5 * X.nbytes


def test_a_large_sparse_design_is_never_made_dense():
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 4000), density=0.002, rng=rng, format="csr")
    y = X[:, :200].sum(axis=1) + 0.3 * rng.standard_normal(3000)
    assert peak_memory(X, y) < 0.2 * 8 * 3000 * 4000


@pytest.mark.parametrize("shape", SHAPES)
def test_exact_copies_get_equal_shares(shape):
    X, y = planted(*shape)
    folds = list(KFold(5).split(X))
    alone, x = (
        choose(X, y, folds=folds).x,
        choose(np.c_[X, X[:, 0] + 3, -X[:, 0]], y, None, folds).x,
    )
    assert_allclose(x[[0, -2, -1]], alone[0] / np.array([3, 3, -3]), rtol=1e-8)


def test_many_rows_of_zeros_and_ones():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((200_000, 10)) < 0.05)
    choice = choose(X, X.sum(axis=1) + rng.standard_normal(len(X)))
    assert_allclose(choice.x / X.std(axis=0), 1, atol=0.04)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_grid_reaches_a_noiseless_signal(shape):
    X, y = planted(*shape, noise=0)
    choice = choose(X, y, standardize=False)
    assert choice.boundary == "smallest"
    assert_allclose(choice.x, np.pad([2, -1, 1, 0.5], (0, shape[1] - 4)), atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_grid_reaches_short_columns_beside_a_long_one(shape):
    X, y = planted(*shape, noise=0.1)
    X[:, -1] *= 1e8
    assert_allclose(choose(X, y, standardize=False).x[:4], [2, -1, 1, 0.5], atol=0.15)


def test_spectra_reach_their_deep_minimum():
    table = np.loadtxt(Path(__file__).parents[1] / "data/tecator.csv", delimiter=",", skiprows=1)
    choice = choose(table[:, 1:], table[:, 0])
    assert choice.l1 < 1e-4 * choice.curve.l1[0] and choice.boundary is None
    assert choice.held.error < 0.05 * table[:, 0].var()


def test_a_dense_signal_gets_ridge():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1100, 20)) @ rng.standard_normal((20, 300))
    X += 4 * rng.standard_normal(X.shape)
    y = X @ rng.standard_normal(300) + 30 * rng.standard_normal(1100)

    def error(x):
        return np.mean((y[100:] - y[:100].mean() - (X[100:] - X[:100].mean(axis=0)) @ x) ** 2)

    lasso, tuned = (choose(X[:100], y[:100], tune_l2=t, standardize=False) for t in (False, True))
    ridge = linear_model.RidgeCV(np.logspace(0, 6, 25)).fit(X[:100], y[:100])
    assert tuned.l2 > 0 and error(tuned.x) < min(1.05 * error(ridge.coef_), error(lasso.x))


@settings(max_examples=40)
@given(
    st.integers(2, 30),
    st.integers(1, 30),
    st.sampled_from(["plain", "booleans", "constant y", "constant X", "low rank", "uneven"]),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
    st.integers(0, 2**32),
)
def test_awkward_data_get_a_minimizer(M, N, kind, options, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((M, N)), rng.standard_normal(M)
    match kind:
        case "booleans":
            X, y = 1.0 * (X > 1), 1.0 * (y > 0)
        case "constant y":
            y[:] = 0.1
        case "constant X":
            X[:] = 0.1
        case "low rank":
            X = X[:, :2] @ rng.integers(-2, 3, (min(N, 2), N))
        case "uneven":
            X *= 10 ** rng.uniform(-3, 3, N)
    tune_l2, standardize, centred = options
    choice = choose(X, y, None, None, tune_l2, standardize, centred)
    assert np.isfinite([choice.l1, choice.l2, choice.held.error, *choice.curve.error]).all()
    data = Dataset(X, y, centred=centred)
    F = (data.standardized() if standardize else data).F
    pull = (data.y - F @ choice.x) @ F - choice.l2 * choice.x
    miss = np.where(choice.x, np.abs(pull - choice.l1 * np.sign(choice.x)), abs(pull) - choice.l1)
    assert miss.max() <= 1e-7 * choice.curve.l1[0] + 1e-12
