"""ReplicaRegressor's CPU time and memory.

python benchmarks/replica.py [real] [drawn] [large] --data FILE ...
"""

import argparse
import tracemalloc
import warnings
from functools import partial
from statistics import geometric_mean
from time import process_time

import glmnet
import numpy as np
from datasets import load
from hidimstat import DesparsifiedLasso
from scipy import sparse
from scipy.signal import lfilter
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits
from timing import best_time, print_table

import spectrisk as sr

PEER_COLUMNS = 500  # past this, DesparsifiedLasso takes minutes
# Rows, columns, the share of nonzero coefficients, and the correlation of neighbouring columns.
DRAWN = [(200, 400, 0.1, 0), (1000, 2000, 0.1, 0), (1000, 2000, 0.1, 0.95), (20000, 200, 0.2, 0)]


def seconds(X, y, **options):
    return best_time(partial(sr.ReplicaRegressor(**options).fit, X, y), 1, 5)


def real(sets):
    """A mostly empty X is given as sparse, which makes glmnet three times quicker."""
    speedups = []
    for name, (X, y) in sets.items():
        X = sparse.csr_matrix(X) if np.mean(X != 0) < 0.01 else X
        bare, whole = seconds(X, y, assess=False), seconds(X, y)
        peer = best_time(partial(glmnet.ElasticNet(n_splits=5, random_state=0).fit, X, y), 1, 3)
        speedups.append([peer / bare, peer / whole])
        rival = ""
        if X.shape[1] <= PEER_COLUMNS:
            Z = scale(X[:, X.std(axis=0) > 0])
            rival = best_time(partial(DesparsifiedLasso().fit_importance, Z, y), 1, 1) / whole
        tuned = seconds(X, y, assess=False, tune_l2=True) / bare
        yield name, 1e3 * bare, 1e3 * whole, *speedups[-1], rival, tuned
    yield "Geometric mean", "", "", *map(geometric_mean, np.transpose(speedups)), "", ""


def drawn(_):
    for M, N, share, correlation in DRAWN:
        rng = np.random.default_rng(0)
        X = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.standard_normal((M, N)))
        y = X @ sr.priors.GaussBernoulli(share).sample(N, rng) + 0.1 * rng.normal(0, M**0.5, M)
        times = seconds(X, y, assess=False), seconds(X, y), best_time(partial(LassoCV().fit, X, y))
        yield f"{M:,} × {N:,}", correlation, *times


def large(_):
    rng = np.random.default_rng(0)
    for draw, shape in [
        (rng.standard_normal, (2000, 2000)),
        (rng.standard_normal, (200_000, 100)),
        (rng.standard_normal, (2000, 20_000)),
        (partial(sparse.random_array, density=1e-3, rng=rng, format="csr"), (100_000, 50_000)),
    ]:
        X = draw(shape)
        signal = X[:, : shape[0] // 50] @ rng.standard_normal(min(shape[0] // 50, shape[1]))
        y = signal + rng.normal(0, signal.std() / 3, len(signal))
        size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
        tracemalloc.start()
        start, model = process_time(), sr.ReplicaRegressor().fit(X, y)
        elapsed, peak = process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield "{:,} × {:,}".format(*shape), elapsed, peak / size, model.reason_ or ""


TABLES = {
    "real": (
        real,
        [
            *["Set", "Fit, ms", "Assessed, ms", "glmnet / fit", "glmnet / assessed"],
            *["hidimstat / assessed", "With tune_l2 / fit"],
        ],
    ),
    "drawn": (drawn, ["Size", "Correlation", "Fit, s", "Assessed, s", "LassoCV, s"]),
    "large": (large, ["Size", "Seconds", "Peak memory / X", "Withheld"]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--data", nargs="+", default=[], help="real data sets, beside tecator")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers', on collinear designs
    threadpool_limits(1)
    sets = load(args.data)
    seconds(*sets["tecator"])  # loads the compiled code
    for rows, header in map(TABLES.get, args.tables):
        print_table(header, rows(sets))
