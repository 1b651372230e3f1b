"""LepskiiRegressor on real data: its test error beside KernelRidge's, and its estimate of it.

python benchmarks/lepskii_real.py [more.csv more.npz ...]
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
from datasets import CALIBRATION, load
from scipy.linalg import LinAlgWarning
from sklearn.datasets import load_diabetes
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import KFold, RepeatedKFold
from threadpoolctl import threadpool_limits
from timing import print_table

import spectrisk as sr

KERNELS = ["linear", "rbf", "poly", "laplacian", "sigmoid", "cosine"]
ALPHAS = np.geomspace(1e-8, 1e4, 37)
# Four folds are repeated, so that every row is tested equally often. One outlying row can decide a
# split's error, so sets of few entries get many repeats.
REPEATS = {25_000: 25, 600_000: 6, np.inf: 1}


def splits(X: np.ndarray, y: np.ndarray, most: int, repeats: int) -> Iterator[tuple]:
    """Training and test sets of at most so many random rows."""
    rng = np.random.default_rng(0)
    for parts in RepeatedKFold(n_splits=4, n_repeats=repeats, random_state=0).split(X):
        train, test = (rng.permutation(rows)[:most] for rows in parts)
        yield X[train], y[train], X[test], y[test]


def searched_kernel_ridge(K: np.ndarray, y: np.ndarray, K_new: np.ndarray) -> np.ndarray:
    """What GridSearchCV(KernelRidge) predicts after five folds, with one decomposition a fold."""

    def predict(train: np.ndarray, new: np.ndarray) -> np.ndarray:
        values, U = np.linalg.eigh(K[np.ix_(train, train)])
        return (y[train] @ U / (values + ALPHAS[:, None])) @ (new[:, train] @ U).T

    loss = sum(((predict(a, K[b]) - y[b]) ** 2).mean(axis=1) for a, b in KFold(5).split(K))
    return predict(np.arange(len(y)), K_new)[np.nanargmin(loss)]


def over_kernel_ridge(X: np.ndarray, y: np.ndarray, kernel: str, repeats: int) -> float:
    errors = np.zeros(2)
    for rows, target, new, truth in splits(X, y, 300, repeats):
        K, K_new = (pairwise_kernels(each, rows, kernel) for each in (rows, new))
        ours = sr.LepskiiRegressor(kernel, assess=False).fit(rows, target).predict(new)
        errors += np.square([ours - truth, searched_kernel_ridge(K, target, K_new) - truth]).sum(1)
    return errors[0] / errors[1]


def calibration(X: np.ndarray, y: np.ndarray, kernel: str, repeats: int) -> str:
    """The mean `test_error_` over the mean true error, and the coverage of 90% intervals."""
    found = []
    for rows, target, new, truth in splits(X, y, 5000 if kernel == "linear" else 600, repeats):
        model = sr.LepskiiRegressor(kernel).fit(rows, target)
        sizes = np.abs(model.predict(new) - truth)
        found.append([model.test_error_, np.mean(sizes**2), np.mean(sizes <= model.margin(0.9))])
    estimate, error, coverage = np.mean(found, axis=0)
    return f"{estimate / error:.2f}, {coverage:.1%}"


def rows(sets: dict) -> Iterator[list[str]]:
    for name, (X, y) in sets.items():
        repeats = next(count for size, count in REPEATS.items() if X.size < size)
        ratios = [f"{over_kernel_ridge(X, y, kernel, repeats):.2f}" for kernel in KERNELS]
        yield [name, *ratios, *(calibration(X, y, kernel, repeats) for kernel in KERNELS[:2])]


if __name__ == "__main__":
    threadpool_limits(1)
    warnings.simplefilter("ignore", LinAlgWarning)  # the sigmoid kernel is indefinite
    sets = load(sys.argv[1:]) | {"diabetes": load_diabetes(return_X_y=True)}
    header = [*KERNELS, "linear: estimate / truth, coverage", "rbf: the same"]
    for title, is_used in ("Calibration set", True), ("Other set", False):
        part = {name: data for name, data in sets.items() if (name in CALIBRATION) == is_used}
        print_table([title, *header], rows(part))
