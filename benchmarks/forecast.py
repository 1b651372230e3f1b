"""`forecast` on real data: its miss in error(4n)/error(n), beside a power law's, and its time.

python benchmarks/forecast.py [more.csv more.npz ...]
"""

import sys
import warnings

import numpy as np
from datasets import CALIBRATION, load
from scipy.optimize import nnls
from sklearn import datasets
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import learning_curve
from threadpoolctl import threadpool_limits
from timing import best_time, print_table

import spectrisk as sr

BUNDLED = "diabetes", "breast_cancer", "digits"
GROWTH, MOST_ROWS = 4, 200  # n is a fifth of a set, and at most this
SUBSAMPLES, TRUTH_WORK, MOST_DRAWS = 24, 800_000, 1000  # the truth takes TRUTH_WORK/n² draws
LAMBDAS = np.geomspace(1e-7, 1e4, 45)  # for rows of mean squared length 1


def held_out_errors(K: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray):
    """Ridge's at each λ, with an intercept."""
    own, means = K[np.ix_(train, train)], K[np.ix_(train, train)].mean(axis=0)
    values, U = np.linalg.eigh(own - means - means[:, None] + means.mean())
    weights = ((y[train] - y[train].mean()) @ U / (values + LAMBDAS[:, None])) @ U.T
    weights -= weights.mean(axis=1, keepdims=True)
    predicted = weights @ (K[np.ix_(train, test)] - means[:, None]) + y[train].mean()
    return np.mean((predicted - y[test]) ** 2, axis=1)


def true_ratio(K: np.ndarray, y: np.ndarray, n: int, rng: np.random.Generator) -> float:
    """Of the mean errors, each at the λ that is best for its size."""
    few = many = 0
    for _ in range(min(TRUTH_WORK // n**2, MOST_DRAWS)):
        train, test = np.split(rng.permutation(len(y)), [GROWTH * n])
        many += held_out_errors(K, y, train, test)
        few += np.mean([held_out_errors(K, y, part, test) for part in np.split(train, GROWTH)], 0)
    return np.min(many) / np.min(few)


def power_laws(X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The ratio by a·n⁻ᵇ and by a·n⁻ᵇ + c, fitted to `learning_curve` with its defaults."""
    ridge = RidgeCV(LAMBDAS[::2])
    sizes, _, scores = learning_curve(ridge, X, y, scoring="neg_mean_squared_error")
    is_known = np.isfinite(scores).all(axis=1)
    sizes, errors = sizes[is_known] / len(y), -scores[is_known].mean(axis=1)
    slope = min(np.polyfit(np.log(sizes), np.log(errors), 1)[0], 0)
    powers = np.linspace(0.05, 2, 40)
    fits = [nnls(np.c_[sizes**-b / errors, 1 / errors], np.ones(len(sizes))) for b in powers]
    ((a, c), _), b = min(zip(fits, powers, strict=True), key=lambda fit: fit[0][1])
    return GROWTH**slope, (a * GROWTH**-b + c) / (a + c)


def measure(X: np.ndarray, y: np.ndarray, kernel: str) -> list[float]:
    """n, the truth, the misses of the mean forecasts and of a single one, coverage and speed."""
    X = X[:, X.std(axis=0) > 0]
    X = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(X.shape[1])
    n, rng = min(len(y) // (GROWTH + 1), MOST_ROWS), np.random.default_rng(0)
    K = X @ X.T
    if kernel == "rbf":
        K = np.exp(K - (K.diagonal() + K.diagonal()[:, None]) / 2)
    truth, found = true_ratio(K, y, n, rng), []
    options = {"kernel": kernel, "gamma": 0.5} if kernel == "rbf" else {}
    for _ in range(SUBSAMPLES):
        rows = rng.choice(len(y), n, replace=False)
        ours, features = sr.forecast(X[rows], y[rows], GROWTH * n, **options), X[rows]
        if kernel == "rbf":  # features with this kernel, so that RidgeCV can tune itself
            values, U = np.linalg.eigh(K[np.ix_(rows, rows)])
            features = U * np.sqrt(values.clip(0))
        found.append([ours.ratio, *power_laws(features, y[rows]), ours.ratio_std])
    ratios, std = np.array(found)[:, :-1], np.array(found)[:, -1]
    misses = 100 * (ratios / truth - 1)
    covered = np.abs(np.log(ratios[:, 0] / truth)) <= 2 * std / ratios[:, 0]
    theirs = best_time(lambda: power_laws(features, y[rows]), repeats=2)
    speed = theirs / best_time(lambda: sr.forecast(X[rows], y[rows], GROWTH * n, **options), 0.05)
    return [n, truth, *misses.mean(0), *np.median(np.abs(misses), 0), 100 * covered.mean(), speed]


if __name__ == "__main__":
    threadpool_limits(1)
    warnings.simplefilter("ignore")  # `learning_curve` cannot fit its smallest size on a tiny set
    sets = load(sys.argv[1:])
    sets |= {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in BUNDLED}
    methods = "forecast", "power law", "with a floor"
    misses = [f"{kind}: {method}, %" for kind in ("Mean", "Single") for method in methods]
    for kernel in "linear", "rbf":
        found = {name: measure(*data, kernel) for name, data in sets.items()}
        others = [name for name in sets if name not in CALIBRATION]
        parts = {"all": [*sets], "calibration": sets.keys() - others, "others": others}
        summaries = {
            f"{average.__name__}, {part}": average(np.abs([found[name] for name in names]), axis=0)
            for part, names in parts.items()
            for average in (np.median, np.mean)
        }
        print_table(
            [f"Set, {kernel}", "n", "Truth", *misses, "Within 2 s.e., %", "Times faster"],
            ([name, *row] for name, row in (found | summaries).items()),
        )
