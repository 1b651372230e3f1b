"""The measures of optimality must reject what is wrong, and a rejection must be an error."""

import numpy as np
import pytest

from spectrisk.ensembles import Gaussian
from spectrisk.errors import ConvergenceError
from spectrisk.linalg.dataset import Dataset
from spectrisk.penalties import ElasticNet, Huber, Lasso
from spectrisk.solvers import convex, solve
from spectrisk.solvers.certificates import duality_gap, fixed_point_residual
from spectrisk.solvers.design import column_norms
from spectrisk.solvers.native import active_set, proximal
from spectrisk.solvers.nets import Nets


@pytest.mark.parametrize("alpha", [0.5, 2])
@pytest.mark.parametrize(("l1", "l2"), [(0.1, 0), (1e-9, 0), (0.1, 0.1), (0, 0.1), (0, 0)])
@pytest.mark.parametrize("keep_zeros", [False, True])
@pytest.mark.parametrize("weights", [None, np.arange(30) % 7 / 3], ids=["plain", "weighted"])
def test_gap_bounds_the_true_excess(draw, alpha, l1, l2, keep_zeros, weights):
    F, y = draw(Gaussian(alpha), 30)
    penalty = ElasticNet(l1, l2, weights)
    best = solve(F, y, penalty).x
    error = np.geomspace(1e-4, 1, 9)[:, None] * np.random.default_rng(1).standard_normal((9, 30))
    x = np.vstack([best, 0 * best, best + error * (best != 0 if keep_zeros else 1)])
    objective = ((y - x @ F.T) ** 2).sum(1) / 2 + penalty.value(x).sum(1)
    gap = duality_gap(Dataset(F, y), x, Nets.of(l1, l2, weights, (11,), 30))
    assert (gap[1:] >= (1 - objective[0] / objective[1:]) * (1 - 1e-6)).all()
    assert gap[0] <= 1e-7 < gap[-1]


def test_residual_grows_with_the_error(draw):
    F, y = draw(Gaussian(2), 30)
    x = solve(F, y, Huber(0.1)).x
    for error in 1e-8, 1e-4:
        data = Dataset(F, y)
        residual = fixed_point_residual(data, x * (1 + error), Huber(0.1), column_norms(data))
        assert error / 10 < residual < 10 * error


def test_cvxpy_retries_on_another_back_end(draw, assert_optimal, monkeypatch):
    monkeypatch.setitem(convex.DAQP, "iter_limit", 2)
    F, y = draw(Gaussian(0.5), 40)
    assert_optimal(F, y, solve(F, y, Lasso([0.1, 1e-3]), "cvxpy").x, [0.1, 1e-3])
    monkeypatch.setattr(convex, "CONIC_BACK_ENDS", {})
    with pytest.raises(ConvergenceError):  # so the first one did fail
        solve(F, y, Lasso([0.1, 1e-3]), "cvxpy")


def test_cvxpy_withholds_a_loose_answer(draw, monkeypatch):
    monkeypatch.setitem(convex.DAQP, "primal_tol", 0.5)  # It still reports "optimal".
    monkeypatch.setattr(convex, "CONIC_BACK_ENDS", {})
    with pytest.raises(ConvergenceError, match=r"cvxpy solver reached a gap of .*0\.1"):
        solve(*draw(Gaussian(0.5), 40), Lasso(0.1), "cvxpy")


@pytest.mark.parametrize("penalty", [Lasso(0.01), Huber(0.1, 0.1)])
def test_native_withholds_an_unfinished_answer(draw, monkeypatch, penalty):
    monkeypatch.setattr(active_set, "_follow", lambda *_: (0, 0, -1))
    monkeypatch.setattr(proximal, "ROUNDS", 1)
    with pytest.raises(ConvergenceError, match="native solver reached a gap"):
        solve(*draw(Gaussian(0.5), 40), penalty)
