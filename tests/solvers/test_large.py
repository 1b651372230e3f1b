"""The native solver at sizes where it screens columns or uses coordinate descent."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from spectrisk.ensembles import Gaussian, Geometric, Orthogonal, UniformSingular
from spectrisk.linalg.dataset import Dataset
from spectrisk.penalties import ElasticNet, Huber, Lasso, Ridge
from spectrisk.solvers import solve
from spectrisk.solvers.certificates import duality_gap
from spectrisk.solvers.native import elastic_net
from spectrisk.solvers.nets import Nets

DESIGNS = {
    "tall": (Gaussian(2), 400),
    "orthogonal": (Orthogonal(1), 400),
    "tall, ill conditioned": (Geometric(2, 1e3), 400),
    "near square": (UniformSingular(0.95), 400),
    "wide": (Gaussian(0.5), 600),
    "wide, ill conditioned": (Geometric(0.5, 1e3), 600),
    "very wide": (Gaussian(0.03), 3000),
}


def forbid(monkeypatch, method):
    monkeypatch.setattr(elastic_net, method, lambda *_: pytest.fail(f"{method} was called"))


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("shares", [[0.1], [1e-5], [2, 0.3, 0.01], np.geomspace(1e-3, 1, 20)])
def test_lasso_needs_no_last_resort(draw, assert_optimal, monkeypatch, design, shares):
    forbid(monkeypatch, "_by_proximal")
    F, y = draw(*DESIGNS[design], rho=0.05)
    l1 = np.abs(y @ F).max() * np.array(shares)
    assert_optimal(F, y, solve(F, y, Lasso(l1)).x, l1)


def test_duplicates_do_not_crowd_a_wide_support(draw, assert_optimal, monkeypatch):
    forbid(monkeypatch, "_by_proximal")
    F, y = draw(Gaussian(1.5), 200)
    F = np.hstack([F, -F])
    assert_optimal(F, y, solve(F, y, Lasso(1e-4)).x, 1e-4)


@pytest.mark.parametrize("l2", [1e-4, 1.0])
@pytest.mark.parametrize("l1", [[1e-3], np.geomspace(1e-5, 1, 8)])
def test_wide_elastic_net_with_a_support_above_the_rank(draw, l1, l2):
    F, y = draw(Gaussian(0.2), 800)
    x = solve(F, y, ElasticNet(l1, l2)).x
    # Ridge regression on the support, with the signs found, must give the same answer.
    support = x[0] != 0
    A = F[:, support]
    b = y @ A - l1[0] * np.sign(x[0, support])
    assert support.sum() > len(F)
    assert_allclose(x[0, support], np.linalg.solve(A.T @ A + l2 * np.eye(len(b)), b), atol=1e-3)


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, lambda F: F.repeat(2, 1)[:, ::2]])
def test_descent_alone_solves_an_easy_problem(draw, assert_optimal, monkeypatch, layout):
    forbid(monkeypatch, "_by_active_set")
    F, y = draw(Gaussian(3), 400)
    F = layout(F)
    F.flags.writeable = y.flags.writeable = False
    assert_optimal(F, y, solve(F, y, Lasso(0.1)).x, 0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e-60, 1e-21, 1e21, 1e60])
def test_entries_beyond_single_precision(draw, scale):
    F, y = draw(Gaussian(0.5), 600)
    x = solve(F, y, Lasso(0.3)).x
    assert_allclose(scale * solve(scale * F, y, Lasso(0.3 * scale)).x, x, atol=1e-5)


@pytest.mark.parametrize(("alpha", "n_features"), [(0.05, 3000), (0.9, 500), (1, 500), (4, 350)])
@pytest.mark.parametrize(
    "penalty", [Lasso([1e-3, 0.1]), ElasticNet(1e-3, 1e-2), Ridge(0.1), Huber(0.1, 0.3)], ids=str
)
def test_peak_memory_is_within_four_designs(draw, alpha, n_features, penalty):
    F, y = draw(Gaussian(alpha), n_features)
    solve(F, y, penalty)  # Loads the compiled code.
    tracemalloc.start()
    solve(F, y, penalty)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 4 * F.nbytes


@pytest.mark.parametrize("common, scale", [(1, 1), (1e4, 1), (1, 1e30)])
def test_a_tall_correlated_design_survives_single_precision(common, scale, assert_optimal):
    rng = np.random.default_rng(0)
    F = scale * (rng.standard_normal((1700, 310)) + common * rng.standard_normal((1700, 1)))
    y = F[:, :20] @ np.tile([1, -1], 10) / scale + rng.standard_normal(1700)
    assert_optimal(F, y, solve(F, y, Lasso(50 * scale)).x, 50 * scale, rtol=1e-4)


@pytest.mark.parametrize("noise", [1, 1e-7])
def test_the_gap_from_the_gram_matrix_is_no_less_than_that_from_the_data(noise):
    rng = np.random.default_rng(0)
    F = rng.standard_normal((3000, 40))
    y = F[:, :5].sum(axis=1) + noise * rng.standard_normal(3000)
    nets = Nets.of(noise * np.array([300.0, 30]), np.array([0, 1e-9]), None, (2,), 40)
    x, _ = elastic_net.elastic_nets(kept := Dataset(F, y), nets)
    assert kept.kept_gram is not None
    for guess in x, x * (1 + 1e-5 * noise):
        by_gram, direct = (duality_gap(d, guess, nets, np.inf) for d in (kept, Dataset(F, y)))
        assert (by_gram >= direct).all() and (noise < 1 or (by_gram < direct + 1e-11).all())
