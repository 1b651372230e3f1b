"""ReplicaClassifier against glmnet, and its intervals on designs with planted labels.

python benchmarks/classifier.py [error] [speed] [intervals] --data FILE ... [--cache DIR]
"""

import argparse
import warnings
from functools import partial
from statistics import geometric_mean

import datasets
import glmnet
import numpy as np
from joblib import Memory
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris, load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from statsmodels.api import Logit, add_constant
from threadpoolctl import threadpool_limits
from timing import best_time, print_table

import spectrisk as sr

CALIBRATION = (*datasets.CALIBRATION, "breast cancer", "wine 1", "digits, odd")
PEER = partial(glmnet.LogitNet, n_splits=5, scoring="log_loss", cut_point=0, random_state=0)


def load(files):
    """The files with two classes, and scikit-learn's sets. A mostly empty X is made sparse."""
    sets = {name: (X, y) for name, (X, y) in datasets.load(files).items() if len(set(y)) == 2}
    wine, iris, digits, diabetes = load_wine(), load_iris(), load_digits(), load_diabetes()
    pair = np.isin(digits.target, (3, 8))
    sets |= {
        "breast cancer": load_breast_cancer(return_X_y=True),
        "wine 1": (wine.data, wine.target == 1),
        "digits, odd": (digits.data, digits.target % 2),
        "digits 3, 8": (digits.data[pair], digits.target[pair] == 8),
        "iris virginica": (iris.data, iris.target == 2),
        "diabetes, top tenth": (diabetes.data, diabetes.target > 265),
    }
    return {
        name: (sparse.csr_matrix(X) if np.mean(X != 0) < 0.1 else X, y.astype(int))
        for name, (X, y) in sets.items()
    }


def peer_loss(X, X_test, y, y_test):
    return log_loss(y_test, PEER().fit(X, y).predict_proba(X_test))


def error(sets, args):
    ratios, peer = [], Memory(args.cache, verbose=0).cache(peer_loss)
    for name, (X, y) in sets.items():
        found = []
        for seed in range(args.splits):
            split = train_test_split(X, y, test_size=0.25, stratify=y, random_state=seed)
            X_fit, X_test, y_fit, y_test = split
            model = sr.ReplicaClassifier().fit(X_fit, y_fit)
            own, wrong = (
                log_loss(y_test, model.predict_proba(X_test)),
                1 - model.score(*split[1::2]),
            )
            found.append([own, peer(*split), model.test_log_loss_, wrong, model.test_error_])
        own, other, claimed, wrong, claimed_wrong = np.mean(found, axis=0)
        std = np.diff(np.array(found)[:, :2]).std(ddof=1) / args.splits**0.5 / other
        ratios.append(own / other)
        part = "calibration" if name in CALIBRATION else "held out"
        yield name, part, own, f"{ratios[-1]:.3f} ± {std:.3f}", claimed, wrong, claimed_wrong
    yield "Geometric mean", "", "", f"{geometric_mean(ratios):.3f}", "", "", ""


def speed(sets, _):
    """glmnet scores by accuracy here, its default, which is quicker than by log-loss."""
    ratios = []
    for name, (X, y) in sets.items():
        models = sr.ReplicaClassifier(assess=False), sr.ReplicaClassifier(), PEER(scoring=None)
        bare, whole, peer = (best_time(partial(model.fit, X, y), 0.7, 5) for model in models)
        ratios.append(peer / bare)
        yield name, "{:,} × {:,}".format(*X.shape), 1e3 * bare, 1e3 * whole, ratios[-1]
    yield "Geometric mean", "", "", "", geometric_mean(ratios)


def designs(sets):
    """By name: a draw of X, the log-odds' variance and mean, and how many features matter."""

    def gaussian(M, N, correlation=0):
        return lambda rng: lfilter([1], [1, -correlation], rng.standard_normal((M, N)))

    def dummies(rng):
        levels = rng.choice(6, (400, 16, 1), p=[0.3, 0.2, 0.15, 0.15, 0.1, 0.1])
        return (levels == np.arange(1, 6)).reshape(400, -1)

    def rows(name, M, N=None):
        return lambda rng: rng.permutation(sets[name][0])[:M, :N]

    found = {
        "Gaussian": (gaussian(400, 80), 5, 0, 10),
        "One large coefficient": (gaussian(400, 80), 5, 0, 1),
        "Neighbours correlated 0.8": (gaussian(400, 80, 0.8), 5, 0, 10),
        "Unbalanced": (gaussian(400, 80), 2, -1.5, 4),
        "A rare class": (gaussian(1000, 40), 1, -3.7, 2),
        "Lognormal": (lambda rng: rng.lognormal(size=(400, 80)), 5, 0, 10),
        "Dummies": (dummies, 4, 0, 10),
        "breast cancer": (rows("breast cancer", 569), 50, -1, 6),
    }
    if "clf_sonar" in sets:
        found["clf_sonar"] = rows("clf_sonar", 208, 41), 3, 0, 6
    if "clf_spam" in sets:
        found["clf_spam"] = rows("clf_spam", 1000), 9, -1, 12
    return found


def textbook_intervals(X, y):
    """statsmodels', or none where separated classes leave it a singular Hessian."""
    try:
        return Logit(y, add_constant(X)).fit(disp=False, maxiter=100).conf_int()[1:]
    except np.linalg.LinAlgError:
        return np.full((X.shape[1], 2), np.nan)


def intervals(sets, args):
    for name, (draw, variance, mean, count) in designs(sets).items():
        rng, found, draws = np.random.default_rng(7), [], args.draws * (1 + 3 // count)
        for _ in range(draws):
            X = scale(draw(rng).astype(float))
            truth = rng.permutation(np.pad(rng.choice([-1, 1], count), (0, X.shape[1] - count)))
            truth = truth * np.sqrt(variance / np.var(X @ truth))
            y, is_large = rng.random(len(X)) < expit(mean + X @ truth), truth != 0
            # The intervals do not depend on the folds, so one is enough.
            model = sr.ReplicaClassifier(cv=[np.array_split(np.arange(len(y)), 2)]).fit(X, y)
            if model.reason_ is None:
                plain = textbook_intervals(X, y)
                own, other = ((a <= truth) & (truth <= b) for a, b in (model.conf_int().T, plain.T))
                shares = own, own[is_large], model.pvalues_[~is_large] < 0.01, other[is_large]
                size = np.nansum(model.debiased_coef_ * truth) / (truth @ truth)
                found.append([y.mean(), *map(np.mean, shares), size])
        *shares, size = np.mean(found, axis=0)
        shape, given = "{:,} × {:,}".format(*X.shape), f"{len(found)} of {draws}"
        yield name, shape, given, *(f"{share:.1%}" for share in shares), f"{size:.2f}"


TABLES = {
    "error": (error, "Set|Part|Log-loss|Over glmnet's|test_log_loss_|Wrong labels|test_error_"),
    "speed": (speed, "Set|Size|Fit, ms|Assessed, ms|glmnet / fit"),
    "intervals": (
        intervals,
        "Design|Size|With intervals|Positive|Coverage|Of nonzero|Nulls at p < 0.01"
        "|statsmodels, of nonzero|Estimate / truth",
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--data", nargs="+", default=[], help="real sets, beside scikit-learn's")
    parser.add_argument("--splits", type=int, default=12)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--cache", help="a folder for glmnet's errors")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers'
    threadpool_limits(1)
    sets = load(args.data)
    sr.ReplicaClassifier().fit(*sets["breast cancer"])  # loads the compiled code
    for rows, header in map(TABLES.get, args.tables):
        print_table(header.split("|"), rows(sets, args))
