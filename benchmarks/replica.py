"""CPU seconds of ReplicaRegressor().fit, checks included, against LassoCV().fit."""

import warnings

import numpy as np
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV
from timing import best_time, print_table

import spectrisk as sr
from spectrisk.priors import GaussBernoulli

# Rows, columns, the share of nonzero coefficients, and the correlation of neighbouring columns.
CASES = [
    (100, 60, 0.2, 0),
    (200, 400, 0.1, 0),
    (1000, 2000, 0.02, 0),
    (1000, 2000, 0.1, 0),
    (1000, 2000, 0.3, 0),
    (2000, 1000, 0.1, 0),
    (20000, 200, 0.2, 0),
    (600, 5000, 0.01, 0),
    (200, 400, 0.1, 0.95),
    (1000, 2000, 0.1, 0.95),
]


def row(M, N, rho, correlation):
    rng = np.random.default_rng(0)
    F = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.standard_normal((M, N)))
    F /= np.sqrt(M)
    y = F @ GaussBernoulli(rho).sample(N, rng) + 0.1 * rng.standard_normal(M)
    model = sr.ReplicaRegressor()
    ours, theirs = best_time(lambda: model.fit(F, y)), best_time(lambda: LassoCV().fit(F, y))
    return f"{M:,} × {N:,}", rho, correlation, model.selection_, ours, theirs, theirs / ours


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)  # LassoCV's, on collinear designs
    row(*CASES[0])  # loads the compiled solver
    header = ["Size", "Nonzero", "Correlation", "selection_", "Ours, s", "LassoCV, s", "Speed-up"]
    print_table(header, (row(*case) for case in CASES))
