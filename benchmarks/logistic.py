"""The native logistic elastic net against glmnet, skglm and scikit-learn.

    python benchmarks/logistic.py [FILE ...]    Gaussian designs, and data sets with labels 0 and 1

The method is that of solvers.py, on paths of 50 penalties without an intercept. In the first race,
every answer must prove a relative duality gap of 1e-7 at its own residuals. In the second, a peer
only has to come within 1e-7 of the least objective, which it cannot know.
"""

import sys
import warnings
from statistics import geometric_mean
from typing import NamedTuple

import datasets
import numpy as np
import skglm
from glmnet import LogitNet
from scipy import sparse
from scipy.special import entr, expit
from sklearn.linear_model import LogisticRegression
from solvers import race
from threadpoolctl import threadpool_limits
from timing import print_table

import spectrisk as sr


class Problem(NamedTuple):
    F: object
    y: np.ndarray
    l1: np.ndarray  # Descending.
    l2: np.ndarray  # In proportion, as glmnet needs.

    def objective(self, x):
        F, y, l1, l2 = self
        return np.logaddexp(0, -y * (x @ F.T)).sum(1) + l1 * abs(x).sum(1) + l2 * (x**2).sum(1) / 2

    def bound(self, x):
        """The dual objective at the textbook points, in code that the library does not share."""
        F, y, l1, l2 = self
        odd = expit(-y * (x @ F.T))
        correlation = np.abs((y * odd) @ F)
        if l2.any():
            excess = np.maximum(correlation - l1[:, None], 0)
            return (entr(odd) + entr(1 - odd)).sum(1) - (excess**2).sum(1) / (2 * l2)
        odd *= np.minimum(1, l1 / correlation.max(1))[:, None]
        return (entr(odd) + entr(1 - odd)).sum(1)

    def gap(self, x):
        return (1 - self.bound(x) / self.objective(x)).max()


def lenient(problem):
    """The same problem, judged by the excess over the least objective."""
    net = sr.penalties.ElasticNet(problem.l1, problem.l2)
    least = problem.objective(sr.solve(problem.F, problem.y, net, loss=sr.losses.Logistic()).x)

    class Lenient(Problem):
        def gap(self, x):
            return (1 - least / self.objective(x)).max()

    return Lenient(*problem)


def run_glmnet(F, y, l1, l2, tol):
    options = {"standardize": False, "fit_intercept": False, "tol": tol, "max_iter": 10**8}
    model = LogitNet(l1[0] / (l1[0] + l2[0]), lambda_path=(l1 + l2) / len(y), **options)
    model._fit(F, y)  # without its checks and its cross-validation
    x = model.coef_path_[0].T
    return np.pad(x, ((0, len(l1) - len(x)), (0, 0)))


def run_skglm(F, y, l1, l2, tol):
    solver = skglm.solvers.ProxNewton(100, 1000, tol=tol, fit_intercept=False)
    w, fit, x = np.zeros(F.shape[1]), np.zeros(len(y)), []
    for a, b in zip(l1, l2, strict=True):
        penalty = skglm.penalties.L1_plus_L2((a + b) / len(y), a / (a + b))
        solver.solve(F, y, skglm.datafits.Logistic(), penalty, w, fit)
        x.append(w.copy())
    return np.array(x)


def run_scikit_learn(F, y, l1, l2, tol):
    options = {"tol": tol, "max_iter": 10**6, "fit_intercept": False, "warm_start": True}
    model = LogisticRegression(
        solver="saga" if l2.any() else "liblinear", random_state=0, **options
    )
    settings = ({"C": 1 / (a + b), "l1_ratio": a / (a + b)} for a, b in zip(l1, l2, strict=True))
    return np.array([model.set_params(**each).fit(F, y).coef_[0].copy() for each in settings])


PEERS = {"glmnet": run_glmnet, "skglm": run_skglm, "scikit-learn": run_scikit_learn}


def designs(files):
    """Standardized columns. A design that is mostly zeros is not centred, and everyone gets CSC."""
    rng = np.random.default_rng(0)
    for M, N in (400, 200), (5000, 200), (300, 3000), (1000, 1000):
        F, x = rng.standard_normal((M, N)), rng.standard_normal(N) * (np.arange(N) < 20)
        yield f"Gaussian, {M:,} × {N:,}", F, np.sign(F @ x / 2 + rng.logistic(size=M))
    for name, (X, y) in datasets.load(files).items():
        if np.isin(y, (0, 1)).all():
            F = X / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
            yield name, sparse.csc_matrix(F) if np.mean(F != 0) < 0.2 else F - F.mean(0), 2 * y - 1


def cases(files):
    for name, F, y in designs(files):
        end = 1e-3 if F.shape[0] > 2 * F.shape[1] else 1e-2
        l1 = np.abs(y @ F).max() / 2 * np.geomspace(1, end, 50)
        yield f"{name}, LASSO", Problem(F, y, l1, 0 * l1)
        yield f"{name}, λ₂ = λ₁", Problem(F, y, l1, l1)


def rows(files, speedups):
    for name, problem in cases(files):
        row = [name]
        for judged, found in zip([problem, lenient(problem)], speedups, strict=True):
            native, peer, winner = race(judged, PEERS, sr.losses.Logistic())
            found.append(peer / native)
            row += [
                1e3 * native,
                winner or "none finished",
                "≥ " * (not winner) + f"{found[-1]:.1f}",
            ]
        yield row[:4] + row[5:]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    F, y, l1, l2 = next(cases([]))[1]
    for stored in np.asfortranarray(F), sparse.csc_matrix(F):  # Compiled before any timing.
        run_skglm(stored, y, l1[:9], l2[:9], 1e-9)
    speedups = [], []
    header = ["Case", "Native, ms", "Fastest peer", "Speed-up", "Peer without proof", "Speed-up"]
    print_table(header, rows(sys.argv[1:], speedups))
    print("Geometric means:", *(f"{geometric_mean(found):.1f}" for found in speedups))
