"""Choosing the penalty by cross-validation, against glmnet and scikit-learn.

    python benchmarks/selection.py speed [DATA ...]      CPU time, against glmnet's five folds
    python benchmarks/selection.py error [DATA ...]      test error over random splits
    python benchmarks/selection.py scale                 time and memory on two large designs

glmnet takes minutes on the larger sets, so --cache DIR keeps the peers' results.
"""

import argparse
import tracemalloc
import warnings
from functools import partial
from statistics import geometric_mean
from time import process_time

import datasets
import glmnet
import numpy as np
from joblib import Memory
from scipy import sparse
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import best_time, print_table

from spectrisk.linalg.dataset import Dataset
from spectrisk.selection.elastic_net import choose_elastic_net
from spectrisk.selection.folds import dealt, independent_units

PEERS = {
    "glmnet": lambda: glmnet.ElasticNet(n_splits=5, cut_point=0, random_state=0),
    "LassoCV": lambda: make_pipeline(StandardScaler(with_mean=False), LassoCV()),
    "RidgeCV": lambda: make_pipeline(StandardScaler(), RidgeCV(np.logspace(-6, 6, 49))),
}


def fit(X, y, tune_l2=False, advance=lambda: None):
    """The coefficients and the intercept, with all the preparation that the estimator does."""
    unit = y.std()
    data = Dataset(X, y / unit, centred=True).standardized()
    units = independent_units(data)
    choice = choose_elastic_net(data, dealt(units, 5), units, tune_l2, advance)
    return [unit * part for part in data.in_original_units(choice.x)]


def glmnet_seconds(X, y):
    return best_time(partial(PEERS["glmnet"]().fit, X, y), 1, 3)


def peer_error(name, X, X_test, y, y_test):
    if name != "RidgeCV" and np.mean(X != 0) < 0.01:  # they are several times quicker so
        X = sparse.csr_matrix(X)
    return np.mean((PEERS[name]().fit(X, y).predict(X_test) - y_test) ** 2)


def own_error(tune_l2, X, X_test, y, y_test):
    coefficients, intercept = fit(X, y, tune_l2)
    return np.mean((X_test @ coefficients + intercept - y_test) ** 2)


def splits(X, y, count):
    return (train_test_split(X, y, test_size=0.25, random_state=seed) for seed in range(count))


def speed(sets, cached):
    header = ["Set", "ms", "glmnet, ms", "Speed-up", "tune_l2 / default"]
    speedups = []

    def rows():
        for name, (X, y) in sets.items():
            forms = {name: X}
            if np.mean(X != 0) < 0.01:
                forms[f"{name}, sparse"] = sparse.csr_matrix(X)
            for label, form in forms.items():
                own, tuned = (best_time(partial(fit, form, y, tune)) for tune in (False, True))
                peer = cached(glmnet_seconds)(form, y)
                speedups.append(peer / own)
                yield label, 1e3 * own, 1e3 * peer, peer / own, tuned / own

    print_table(header, rows())
    print(f"Geometric mean of the speed-ups: {geometric_mean(speedups):.1f}\n")


def error(sets, cached, count):
    header = ["Set", "Error / glmnet's", "/ LassoCV's", "tune_l2 / better of LassoCV and RidgeCV"]
    methods = [partial(own_error, False), partial(own_error, True)]
    methods += [partial(cached(peer_error), name) for name in PEERS]
    ratios = []

    def rows():
        for name, (X, y) in sets.items():
            errors = [[method(*split) for method in methods] for split in splits(X, y, count)]
            own, tuned, peer, lasso, ridge = np.mean(errors, axis=0)
            ratios.append([own / peer, own / lasso, tuned / min(lasso, ridge)])
            yield name, *ratios[-1]
        yield "Geometric mean", *map(geometric_mean, np.transpose(ratios))

    print_table(header, rows())


def large(name, X, size, nonzero, rng):
    signal = X[:, :nonzero] @ rng.standard_normal(nonzero)
    y = signal + rng.normal(0, signal.std() / 3, len(signal))
    times = [process_time()]
    tracemalloc.start()
    fit(X, y, advance=lambda: times.append(process_time()))
    times.append(process_time())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return name, times[-1] - times[0], np.diff(times).max(), peak / 1e6, peak / size


def scale():
    def rows(rng):
        X = rng.standard_normal((2000, 20_000))
        yield large("2,000 × 20,000, dense", X, X.nbytes, 100, rng)
        X = sparse.random_array((100_000, 50_000), density=1e-3, rng=rng, format="csr")
        yield large(
            "100,000 × 50,000, 0.1% nonzero", X, X.data.nbytes + X.indices.nbytes, 2000, rng
        )

    header = ["Design", "Seconds", "Longest step", "Peak, MB", "Peak / size of X"]
    print_table(header, rows(np.random.default_rng(0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["speed", "error", "scale"])
    parser.add_argument("files", nargs="*")
    parser.add_argument("--splits", type=int, default=12)
    parser.add_argument("--cache", help="a folder for the peers' results")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' warnings
    sets, cached = datasets.load(args.files), Memory(args.cache, verbose=0).cache
    if "nirsoil" in sets:
        sets["nirsoil, every fifth column"] = sets["nirsoil"][0][:, ::5].copy(), sets["nirsoil"][1]
    fit(*sets["tecator"])  # Loads the compiled code.
    if args.what == "scale":
        scale()
        return
    for title, used in ("Sets that the constants were set on", True), ("Other sets", False):
        if chosen := {name: sets[name] for name in sets if (name in datasets.CALIBRATION) == used}:
            print(title, end="\n\n")
            speed(chosen, cached) if args.what == "speed" else error(chosen, cached, args.splits)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
