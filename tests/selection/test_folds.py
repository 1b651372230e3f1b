import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spectrisk.linalg.dataset import Dataset
from spectrisk.selection.folds import dealt, independent_units


def units_of(X, y, groups=None):
    return independent_units(Dataset(X, y, centred=True), groups)


@given(st.integers(0, 1000), st.booleans())
def test_a_rows_fold_depends_on_neither_order_nor_units(seed, grouped):
    rng = np.random.default_rng(seed)
    X, y, order = rng.normal(size=(40, 3)), rng.integers(3, size=40) * 1.0, rng.permutation(40)
    groups = np.arange(40) // 4 if grouped else None
    moved = units_of(X[order] * [1, 1e6, 1e-3] + 5, y[order], groups[order] if grouped else None)
    np.testing.assert_array_equal(moved, units_of(X, y, groups)[order])


def test_copies_of_a_sample_are_held_out_together():
    rng = np.random.default_rng(0)
    X, y, source = rng.normal(size=(30, 50)), rng.normal(size=30), rng.integers(30, size=60)
    folds = dealt(units_of(X[source], y[source]), 5)
    assert len(folds) == 5 and sum(len(test) for _, test in folds) == 60
    assert all(not set(source[train]) & set(source[test]) for train, test in folds)


def test_equal_rows_of_a_discrete_table_are_no_copies():
    X = np.repeat([[0.0], [1.0]], 20, axis=0)
    noisy = np.tile([0.0, 1.0], 20)
    assert len(set(units_of(X, noisy))) == len(set(units_of(X, X[:, 0]))) == 40


def test_often_repeated_continuous_rows_are_copies_and_no_table():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 30)).repeat(4, axis=0), rng.normal(size=40).repeat(4)
    assert len(set(units_of(X, y))) == 40
