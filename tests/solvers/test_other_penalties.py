"""Penalties known by their prox, against scipy and the elastic-net solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear, nnls

from spectrisk.ensembles import Gaussian, Geometric
from spectrisk.penalties import (
    Box,
    ElasticNet,
    Huber,
    Lasso,
    NonNegativeElasticNet,
    Penalty,
    Power,
    Ridge,
)
from spectrisk.solvers import solve

DESIGNS = [Gaussian(2), Gaussian(0.5), Geometric(1, 1e3)]


class OwnLasso(Penalty):
    """What a user would write: no slope, no cvxpy expression."""

    def __init__(self, strength):
        self.strength = strength

    def value(self, x):
        return self.strength * np.abs(x)

    def prox(self, v, step):
        return np.sign(v) * np.maximum(np.abs(v) - step * self.strength, 0)


@pytest.mark.parametrize("design", DESIGNS)
def test_non_negative_matches_nnls(solver, draw, design):
    F, y = draw(design, 40)
    l1, root = 0.01, 0.01
    expected = nnls(np.vstack([F, root * np.eye(40)]), np.append(y, np.full(40, -l1 / root)))[0]
    x = solve(F, y, NonNegativeElasticNet(l1, root**2), solver).x
    assert_allclose(x, expected, rtol=1e-6)


@pytest.mark.parametrize("design", [Gaussian(2), Geometric(1, 1e3), Geometric(2, 1e5)])
@pytest.mark.parametrize(("low", "high"), [(-0.5, 1.0), (0.2, np.inf)])
def test_box_matches_bounded_least_squares(solver, draw, design, low, high):
    F, y = draw(design, 40)
    x = solve(F, y, Box(low, high), solver).x
    assert low == x.min() and x.max() <= high
    assert_allclose(x, lsq_linear(F, y, (low, high), "bvls", 1e-15, max_iter=10**4).x, atol=1e-6)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    ("penalty", "derivative"),
    [
        (Huber(0.1, 0.3), lambda x: 0.1 * np.clip(x, -0.3, 0.3)),
        (Power(0.05, 1.5), lambda x: 0.075 * np.sign(x) * np.abs(x) ** 0.5),
        (Power(0.05, 3), lambda x: 0.15 * x * np.abs(x)),
    ],
)
def test_smooth_penalties_have_no_gradient(solver, draw, design, penalty, derivative):
    F, y = draw(design, 40)
    solution = solve(F, y, penalty, solver)
    assert solution.gap <= 1e-10
    assert_allclose((y - F @ solution.x) @ F, derivative(solution.x), atol=1e-9)


def test_a_path_of_exponents_runs_from_lasso_to_ridge(solver, draw):
    F, y = draw(Gaussian(0.5), 40)
    x = solve(F, y, Power(0.05, [1, 2]), solver).x
    assert_allclose(x, [solve(F, y, Lasso(0.05)).x, solve(F, y, Ridge(0.1)).x], rtol=1e-7)


@pytest.mark.parametrize("design", [*DESIGNS, Geometric(0.5, 1e5)])
def test_a_users_penalty_needs_only_value_and_prox(draw, design):
    F, y = draw(design, 200)
    l1 = np.array([[1e-4, 0.1], [0.01, 1e3]])
    assert_allclose(solve(F, y, OwnLasso(l1)).x, solve(F, y, Lasso(l1)).x, rtol=1e-6)


def test_a_users_penalty_on_collinear_spectra(tecator):
    F, y = (array - array.mean(axis=0) for array in tecator)
    assert_allclose(solve(F, y, OwnLasso(0.01)).x, solve(F, y, Lasso(0.01)).x, rtol=1e-5)


def test_cvxpy_says_that_it_needs_an_expression(draw):
    with pytest.raises(ValueError, match="no cvxpy expression"):
        solve(*draw(Gaussian(2), 5), OwnLasso(0.1), "cvxpy")


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_solution_scales_with_the_data(solver, draw, scale):
    F, y = draw(Gaussian(0.5), 40)
    x = solve(F, y, NonNegativeElasticNet(0.02), solver).x
    scaled = solve(F, scale * y, NonNegativeElasticNet(0.02 * scale), solver).x
    assert_allclose(scaled, scale * x, rtol=1e-7)


def test_zero_columns_and_responses(solver, draw):
    F, y = draw(Gaussian(2), 10)
    F[:, 0] = 0
    assert 1 <= solve(F, y, Box(1, 2), solver).x[0] <= 2
    assert not solve(F, 0 * y, NonNegativeElasticNet(0.1), solver).x.any()
    assert_allclose(solve(F, 0 * y, Huber(0.1), solver).x, 0, atol=1e-12)


class Positive(ElasticNet):
    def value(self, x):
        return np.where(x >= 0, super().value(x), np.inf)

    def segments(self):
        return super().segments()[1:]

    def expression(self, cp, x):
        return super().expression(cp, x)[0], [x >= 0]


def test_a_subclass_of_the_elastic_net_gets_its_own_minimizer(solver, draw):
    F, y = draw(Gaussian(2), 40)
    expected = nnls(np.vstack([F, 0.1 * np.eye(40)]), np.append(y, np.full(40, -0.1)))[0]
    assert solve(F, y, ElasticNet(0.01, 0.01)).x.min() < 0
    assert_allclose(solve(F, y, Positive(0.01, 0.01), solver).x, expected, rtol=1e-6)


class HardThreshold(OwnLasso):
    def value(self, x):
        return self.strength * (x != 0)

    def prox(self, v, step):
        return v * (v**2 > 2 * step * self.strength)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_a_penalty_that_is_not_convex_is_refused(solver, draw, scale):
    F, y = draw(Gaussian(2), 10)
    with pytest.raises(ValueError, match="HardThreshold is not convex"):
        solve(F, scale * y, HardThreshold(0.1 * scale**2), solver)
