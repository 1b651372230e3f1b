"""The logistic elastic net's own method, judged by its conditions of optimality."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from spectrisk.linalg.dataset import Dataset
from spectrisk.solvers.native import LogisticPath, logistic, logistic_steps
from spectrisk.solvers.nets import Nets


def labelled(M, N, density=1.0, correlation=0.0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((M, N)) + correlation * rng.standard_normal((M, 1))
    X *= rng.random((M, N)) < density
    y = np.sign(X[:, :5].sum(axis=1) + 1 + rng.logistic(size=M))
    X[:, -1], X[:, -2] = 3.0, X[:, 0]  # a constant and a copy
    X[:, 1] += 1e5 * (density < 1)
    return X * rng.lognormal(size=N), y, rng.uniform(0.2, 3, M)


def path_of(path, count=12, ratio=0.0, end=0.02):
    l1 = np.abs(path.data.correlation).max() / 2 * np.geomspace(1, end, count)
    return Nets.of(l1, ratio * l1, None, l1.shape, path.data.shape[1])


def check(assert_optimal, X, y, weights, nets, fits):
    X = X - np.average(X, axis=0, weights=weights)
    spread = np.sqrt(np.average(X**2, axis=0, weights=weights))
    A = X / np.where(spread > 1e-9, spread, np.inf)
    assert (fits.gap <= 1e-7).all() and not fits.x[0].any() and fits.x[1].any()
    for x, intercept, l1, l2 in zip(fits.x, fits.intercept, nets.l1, nets.l2, strict=True):
        z = A @ x + intercept
        residual = weights * y * expit(-y * z)
        assert_optimal(A, A @ x + residual, x, l1, l2, rtol=3e-3 if l2 else 1e-5)
        assert abs(residual.sum()) < 1e-6


@pytest.mark.parametrize("ratio", [0, 1])
@pytest.mark.parametrize("shape", [(300, 40), (60, 900), (150, 400, 1, 2), (200, 500, 0.1)])
def test_the_active_set_method_alone_solves_a_path(shape, ratio, assert_optimal, monkeypatch):
    monkeypatch.delattr(LogisticPath, "_by_reweighting")
    X, y, weights = labelled(*shape)
    stored = sparse.csc_array(X) if len(shape) == 3 else X
    path = LogisticPath(Dataset(stored, y, weights, centred=True).standardized())
    nets = path_of(path, ratio=ratio)
    check(assert_optimal, X, y, weights, nets, path.follow(nets))


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_reweighting_takes_what_cannot_be_factored(store, assert_optimal, monkeypatch):
    monkeypatch.setattr(logistic, "LONGEST_FACTOR", -1)
    X, y, weights = labelled(120, 60, 0.2)
    path = LogisticPath(Dataset(store(X), y, weights, centred=True).standardized())
    nets = path_of(path, count=5)
    check(assert_optimal, X, y, weights, nets, path.follow(nets))


@pytest.mark.parametrize("shape", [(100, 10), (20, 200)])
def test_ridge_is_scikit_learns(shape):
    X, y, weights = labelled(*shape)
    path = LogisticPath(Dataset(X, y, weights, centred=True))
    fits = path.follow(Nets.of(0.0, 2.0, None, (1,), shape[1]), 1e-12)
    peer = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(X, y, weights)
    z = (X - path.data.centre) @ fits.x[0] + fits.intercept[0]
    np.testing.assert_allclose(z, peer.decision_function(X), atol=1e-4)


def test_blocks_restarts_and_interruptions_give_the_same_path(monkeypatch):
    X, y, _ = labelled(80, 400)
    data = Dataset(X[:, :-2], y, centred=True)
    nets = path_of(path := LogisticPath(data))
    whole = path.follow(nets)
    monkeypatch.setattr(logistic_steps, "WORK", 0)  # The kernel returns after each round.
    path = LogisticPath(data, whole.x[3], whole.intercept[3])
    pieces = [path.follow(nets[first : first + 4]).x for first in (4, 8)]
    np.testing.assert_allclose(np.vstack(pieces), whole.x[4:], atol=1e-5)
    np.testing.assert_allclose(LogisticPath(data).follow(nets[-1:]).x, whole.x[-1:], atol=1e-5)
