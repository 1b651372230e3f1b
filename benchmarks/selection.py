"""Choosing the penalty by cross-validation, against glmnet and scikit-learn.

    python benchmarks/selection.py speed [DATA ...]      CPU time, against glmnet's five folds
    python benchmarks/selection.py error [DATA ...]      test error over random splits
    python benchmarks/selection.py oracle                the coefficients' error on planted signals
    python benchmarks/selection.py scale                 time and memory on two large designs

glmnet takes minutes on the larger sets, so --cache DIR keeps the peers' results.
"""

import argparse
import tracemalloc
import warnings
from functools import partial
from statistics import geometric_mean
from time import process_time
from zlib import crc32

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

import spectrisk as sr
from spectrisk.linalg.dataset import Dataset
from spectrisk.selection.elastic_net import choose_elastic_net
from spectrisk.selection.folds import dealt, independent_units

PEERS = {
    "glmnet": lambda: glmnet.ElasticNet(n_splits=5, cut_point=0, random_state=0),
    "LassoCV": lambda: make_pipeline(StandardScaler(), LassoCV()),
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
    if name == "glmnet" and np.mean(X != 0) < 0.01:  # it is three times quicker so
        X = sparse.csr_matrix(X)
    return np.mean((PEERS[name]().fit(X, y).predict(X_test) - y_test) ** 2)


def own_error(tune_l2, X, X_test, y, y_test):
    coefficients, intercept = fit(X, y, tune_l2)
    return np.mean((X_test @ coefficients + intercept - y_test) ** 2)


def splits(X, y, count):
    """A quarter as many for a large set, where each takes long and varies little."""
    count = count if X.size < 300_000 else max(count // 4, 1)
    return (train_test_split(X, y, test_size=0.25, random_state=seed) for seed in range(count))
