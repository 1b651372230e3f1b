"""Sample weights, weights for the coefficients and sparse designs, against other libraries."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize, nnls
from sklearn import linear_model

from spectrisk.ensembles import Gaussian
from spectrisk.penalties import Box, ElasticNet, Huber, Lasso, NonNegativeElasticNet, Ridge
from spectrisk.solvers import design, newton, solve
from spectrisk.solvers.native import elastic_net


def sparse_problem(M, N, density):
    rng = np.random.default_rng(0)
    F = sparse.random_array((M, N), density=density, rng=rng, data_sampler=rng.standard_normal)
    return F, F @ (rng.standard_normal(N) * (rng.random(N) < 0.1)) + 0.1 * rng.standard_normal(M)


def objective(F, y, penalty, x):
    return np.sum((y - F @ x) ** 2) / 2 + penalty.value(x).sum()


@pytest.mark.parametrize("penalty", [Lasso(0.05), Ridge(0.1), Lasso(0), Huber(0.1), Box(0, 1)])
@pytest.mark.parametrize("storage", [np.array, sparse.coo_matrix])
def test_whole_weights_repeat_rows(solver, draw, penalty, storage):
    F, y = draw(Gaussian(2), 30)
    counts = np.arange(60) % 4
    expected = solve(F.repeat(counts, axis=0), y.repeat(counts), penalty).x
    assert_allclose(
        solve(storage(F), y, penalty, solver, sample_weight=counts).x, expected, 0, 1e-8
    )


@pytest.mark.parametrize("alpha", [0.5, 2])
@pytest.mark.parametrize(("l1", "l2"), [(0.05, 0), (0.02, 0.3), (0, 0.3), (1e3, 0)])
def test_coefficient_weights_match_a_smooth_reformulation(solver, draw, alpha, l1, l2):
    F, y = draw(Gaussian(alpha), 30)
    w = np.arange(30) % 10 / 4

    def split(parts):  # x = positive part − negative part
        x = parts[:30] - parts[30:]
        r, both = y - F @ x, np.tile(l1 * w, 2)
        slope = l2 * w * x - r @ F
        return (r @ r + l2 * w @ x**2) / 2 + both @ parts, np.r_[slope, -slope] + both

    options = {"ftol": 0, "gtol": 1e-12}
    parts = minimize(split, np.zeros(60), jac=True, bounds=[(0, None)] * 60, options=options).x
    x = solve(F, y, ElasticNet(l1, l2, w), solver).x
    assert_allclose(x, parts[:30] - parts[30:], atol=1e-5)


@pytest.mark.parametrize("free", [20, 40])
def test_unpenalized_coefficients_may_fit_y_exactly(solver, draw, free):
    F, y = draw(Gaussian(0.4), 40)
    x = solve(F, y, Lasso(0.1, np.arange(40) >= free), solver).x
    assert_allclose(F @ x, y, atol=1e-8)
    assert not x[free:].any()


@pytest.mark.parametrize(("alpha", "N"), [(3, 400), (0.5, 700), (0.05, 3000)])
@pytest.mark.parametrize("shares", [[0.1], np.geomspace(0.5, 0.05, 8)])
def test_coefficient_weights_on_a_large_design(draw, monkeypatch, alpha, N, shares):
    monkeypatch.setattr(elastic_net, "_by_proximal", None)
    F, y = draw(Gaussian(alpha), N, rho=0.05)
    w = np.r_[0, 0, np.random.default_rng(1).uniform(0.3, 3, N - 2)]
    l1 = np.abs(y @ F).max() * np.array(shares)
    x = solve(F, y, Lasso(l1, w)).x[-1]
    # The free columns are projected out, and the others are divided by their weights.
    rest = np.c_[F[:, 2:] / w[2:], y]
    rest -= F[:, :2] @ np.linalg.lstsq(F[:, :2], rest)[0]
    peer = linear_model.Lasso(l1[-1] / len(F), fit_intercept=False, tol=1e-12, max_iter=10**5)
    assert_allclose(x[2:], peer.fit(rest[:, :-1], rest[:, -1]).coef_ / w[2:], atol=1e-5)


@pytest.mark.parametrize("shape", [(150, 60), (60, 150)])
@pytest.mark.parametrize("largest_gram", [3000, 10])
@pytest.mark.parametrize(
    "penalty",
    [
        Lasso([0.5, 1e-2]),
        ElasticNet(0.1, 1),
        Ridge(0.5),
        Lasso(0),
        Huber(0.5),
        Box(-0.1, 0.1),
        None,
    ],
    ids=str,
)
def test_sparse_methods_reach_the_dense_minimum(solver, monkeypatch, shape, largest_gram, penalty):
    F, y = sparse_problem(*shape, 0.1)
    penalty = penalty or ElasticNet(0.3, 0.1, np.arange(shape[1]) % 7)
    weights = np.linspace(0.5, 2, len(y))
    expected = solve(F.toarray(), y, penalty, sample_weight=weights).x
    monkeypatch.setattr(design, "MOST_DENSIFIED", 0)
    monkeypatch.setattr(newton, "LARGEST_GRAM", largest_gram)
    if largest_gram == 10:
        monkeypatch.setattr(elastic_net, "_is_small", lambda _: False)
    assert_allclose(solve(F, y, penalty, solver, sample_weight=weights).x, expected, atol=2e-3)


@pytest.mark.parametrize("l2", [0, 0.5])
def test_a_large_sparse_design_is_never_made_dense(l2):
    F, y = sparse_problem(5000, 8000, 0.002)
    solve(F, y, Lasso(10.0))  # Loads the compiled code.
    tracemalloc.start()
    x = solve(F, y, ElasticNet(1.0, l2)).x
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * F.data.nbytes
    peer = linear_model.ElasticNet((1 + l2) / 5000, l1_ratio=1 / (1 + l2), fit_intercept=False)
    best = peer.set_params(tol=1e-12).fit(F, y).coef_
    values = (objective(F, y, ElasticNet(1.0, l2), each) for each in (x, best))
    assert_allclose(*values, rtol=1e-7)


def test_non_negative_with_weights_matches_nnls(solver, draw):
    F, y = draw(Gaussian(2), 20)
    w = np.arange(20) % 3
    expected = nnls(np.vstack([F, np.diag(np.sqrt(w))]), np.pad(y, (0, 20)))[0]
    assert_allclose(solve(F, y, NonNegativeElasticNet(0, 1, w), solver).x, expected, atol=1e-8)


def test_repeated_entries_of_a_sparse_matrix_add_up_and_stay():
    F = sparse.csc_array(([1, 1, 3], [0, 0, 1], [0, 2, 3]))
    assert_allclose(solve(F, [2, 3], Lasso(0)).x, 1)
    assert F.nnz == 3


@pytest.mark.parametrize(
    ("F", "weights", "message"),
    [
        (np.eye(2), [1, -1], "sample_weight must be at least 0"),
        (np.eye(2), [1, np.nan], "sample_weight contains NaN"),
        (np.eye(2), [1], "must have 2 entries"),
        (np.eye(2), [0, 0], "not all of them 0"),
        (sparse.eye_array(2) * np.inf, None, "F contains NaN or infinity"),
        (sparse.eye_array(2) * 1j, None, "F must hold real numbers"),
        (sparse.eye_array(2) * 1e-170, None, "rescale F"),
        (sparse.csr_array((2, 0)), None, "not empty"),
    ],
)
def test_bad_input_is_named(F, weights, message):
    with pytest.raises(ValueError, match=message):
        solve(F, [1, 2], Lasso(0.1), sample_weight=weights)


def test_the_number_of_coefficient_weights_is_checked():
    with pytest.raises(ValueError, match="3 weights, but there are 2"):
        solve(np.eye(2), [1, 2], Lasso(0.1, [1, 1, 1]))
