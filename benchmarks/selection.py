"""ReplicaRegressor's test error over random splits, against glmnet's and scikit-learn's.

python benchmarks/selection.py [DATA ...] [--splits 12] [--cache DIR]
"""

import argparse
import warnings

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
from timing import print_table

import spectrisk as sr

OURS = {
    "default": lambda: sr.ReplicaRegressor(assess=False),
    "tune_l2": lambda: sr.ReplicaRegressor(assess=False, tune_l2=True),
}
PEERS = {
    "glmnet": lambda: glmnet.ElasticNet(n_splits=5, cut_point=0, random_state=0),
    "LassoCV": lambda: make_pipeline(StandardScaler(with_mean=False), LassoCV()),
    "RidgeCV": lambda: make_pipeline(StandardScaler(), RidgeCV(np.logspace(-6, 6, 49))),
}


def error(name, X, X_test, y, y_test):
    if name != "RidgeCV" and np.mean(X != 0) < 0.01:  # they are several times quicker so
        X = sparse.csr_matrix(X)
    return np.mean(((OURS | PEERS)[name]().fit(X, y).predict(X_test) - y_test) ** 2)


def rows(sets, count, peer_error):
    for name, (X, y) in sets.items():
        splits = (train_test_split(X, y, test_size=0.25, random_state=k) for k in range(count))
        errors = [
            [*(error(ours, *split) for ours in OURS), *(peer_error(peer, *split) for peer in PEERS)]
            for split in splits
        ]
        own, tuned, peer, lasso, ridge = np.mean(errors, axis=0)
        part = "calibration" if name in datasets.CALIBRATION else "held out"
        yield name, part, own / peer, own / lasso, tuned / min(lasso, ridge)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*")
    parser.add_argument("--splits", type=int, default=12)
    parser.add_argument("--cache", help="a folder for the peers' results, which take minutes")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' warnings
    threadpool_limits(1)
    sets = datasets.load(args.files)
    if "nirsoil" in sets:
        sets["nirsoil, every fifth column"] = sets["nirsoil"][0][:, ::5].copy(), sets["nirsoil"][1]
    header = ["Set", "Part", "Error / glmnet's", "/ LassoCV's", "With tune_l2 / best peer's"]
    print_table(header, rows(sets, args.splits, Memory(args.cache, verbose=0).cache(error)))
