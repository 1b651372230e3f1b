"""`learning_curve` against refits on real data.

Usage: python benchmarks/learning_curve.py [FILE ...]

Files are as in datasets.py. Three of scikit-learn's sets and tecator are always included.
"""

import sys
from itertools import product
from time import process_time

import numpy as np
from datasets import load
from sklearn import datasets
from sklearn.preprocessing import scale
from timing import print_table

import spectrisk as sr
from spectrisk import losses, penalties

# The limit on fragility was set on these. The others are reported apart.
CALIBRATION = "breast_cancer", "digits", "diabetes64", "ames", "clf_spam"
SHARES, STRENGTHS, MOST_ROWS = (0.1, 0.3, 0.7), np.array([30, 1, 0.03]), 1000
PRECISION, FEWEST, MOST = 0.01, 50, 300  # refits go on until their standard error is this share


def real_sets(files):
    """Standardized columns, and labels ±1 or a standardized response."""
    (cancer, malignant), (pixels, digit) = (
        getattr(datasets, f"load_{name}")(return_X_y=True) for name in ("breast_cancer", "digits")
    )
    sets = {"breast_cancer": (cancer, malignant), "digits": (pixels, digit % 2)} | load(files)
    for name, (X, y) in sets.items():
        is_binary = len(np.unique(y)) == 2
        y = np.where(y == y.max(), 1.0, -1.0) if is_binary else scale(y)
        yield name, scale(X), y, losses.Logistic() if is_binary else losses.Squared()


def sizes(n):
    return [max(round(share * min(n, MOST_ROWS)), 30) for share in SHARES]


def refits(X, y, loss, size, rng):
    """The mean test error at each strength, and its standard error."""
    if X.shape[1] > len(X):  # ridge sees only the rows' span
        X = np.linalg.qr(X.T, "r").T
    F, errors = np.c_[X, np.ones(len(y))], []
    path = penalties.Ridge(STRENGTHS, np.append(np.ones(X.shape[1]), 0))
    while True:
        train, test = np.split(rng.permutation(len(y)), [size])
        z = sr.solve(F[train], y[train], path, loss=loss).x @ F[test].T
        errors.append(np.mean(z * y[test] < 0 if loss.binary else (z - y[test]) ** 2, axis=1))
        mean, stderr = np.mean(errors, 0), np.std(errors, 0) / np.sqrt(len(errors))
        if len(errors) == MOST or (len(errors) >= FEWEST and np.all(stderr < PRECISION * mean)):
            return mean, stderr


def formula(X, y, loss, size, l2):
    try:
        ridge = penalties.Ridge(l2)
        return sr.learning_curve(X, y, ridge, size, loss=loss, fit_intercept=True).test_error
    except sr.IllPosedError:
        return np.nan


def compare(name, X, y, loss):
    rng, start = np.random.default_rng(0), process_time()
    found = [formula(X, y, loss, *case) for case in product(sizes(len(y)), STRENGTHS)]
    seconds = (process_time() - start) / len(found)
    mean, stderr = np.hstack([refits(X, y, loss, size, rng) for size in sizes(len(y))])
    return name, X.shape, 100 * np.abs(found / mean - 1), 100 * stderr / mean, seconds


def summary(name, shape, misses, noise, seconds):
    shown = f"{np.isnan(misses).sum()} of {len(misses)}"
    return name, shape, np.nanmedian(misses), np.nanmax(misses), shown, np.median(noise), seconds


def table(sets):
    found = {True: [], False: []}
    for name, *data in sets:
        found[name in CALIBRATION].append(result := compare(name, *data))
        yield summary(*result)
    for label, results in zip(("Calibration", "Held out"), found.values(), strict=True):
        _, _, misses, noise, seconds = zip(*results, strict=True)
        yield summary(label, "", np.hstack(misses), np.hstack(noise), np.median(seconds))


if __name__ == "__main__":
    header = [
        "Set",
        "Shape",
        "Median miss, %",
        "Worst, %",
        "Refused",
        "Refits' noise, %",
        "s a point",
    ]
    print_table(header, table(real_sets(sys.argv[1:])))
