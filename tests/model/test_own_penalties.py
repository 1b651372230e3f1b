"""What a user's class declares, what it inherits, and when it is refused."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import spectrisk as sr
from spectrisk import ensembles, penalties, priors
from spectrisk.penalties import Penalty, Segment, require_convex

DESIGN, SPARSE = ensembles.Gaussian(1.5), priors.GaussBernoulli(0.3)
F = DESIGN.sample(40, np.random.default_rng(0))
Y = F @ SPARSE.sample(40, np.random.default_rng(1)) + np.random.default_rng(2).normal(0, 0.1, 60)


def soft(v, threshold):
    return np.sign(v) * np.maximum(abs(v) - threshold, 0)


@dataclass(frozen=True)
class OwnLasso(Penalty):
    strength: float

    def value(self, x):
        return self.strength * abs(x)

    def prox(self, v, step):
        return soft(v, step * self.strength)


class Hard(OwnLasso):
    def value(self, x):
        return self.strength * (x != 0)

    def prox(self, v, step):
        return np.where(v**2 > 2 * step * self.strength, v, 0.0)


class MCP(OwnLasso):
    def value(self, x):
        inner = np.minimum(abs(x), 3 * self.strength)
        return self.strength * inner - inner**2 / 6

    def prox(self, v, step):
        inner = soft(v, step * self.strength) / (1 - step / 3)
        return np.where(abs(v) <= 3 * self.strength, inner, v)


class SCAD(penalties.PiecewiseQuadratic):
    def __init__(self, strength):
        self.strength = strength

    def value(self, x):
        s, inner = self.strength, np.minimum(abs(x), 3.7 * self.strength)
        return s * inner - np.maximum(inner - s, 0) ** 2 / 5.4

    def segments(self):
        s = self.strength
        right = [(0, s, 0, s), (s, 3.7 * s, -1 / 2.7, 3.7 * s / 2.7), (3.7 * s, np.inf, 0, 0)]
        left = [(-high, -low, curvature, -tilt) for low, high, curvature, tilt in right[::-1]]
        return [Segment(*row) for row in left + right]


class ValueAlone(penalties.ElasticNet):
    def value(self, x):
        return np.where(x >= 0, super().value(x), np.inf)


class ProxAlone(penalties.ElasticNet):
    def prox(self, v, step):
        return np.maximum(super().prox(v, step), 0)


class ByProx(ValueAlone, ProxAlone):
    pass


class BySegments(ValueAlone):
    def segments(self):
        return super().segments()[1:]


class TwiceTheValue(penalties.Ridge):
    def value(self, x):
        return 2 * super().value(x)


class StepForgotten(OwnLasso):
    def prox(self, v, step):
        return soft(v, self.strength)


CALLS = {
    "predict": lambda penalty: sr.predict(DESIGN, SPARSE, penalty, 0.01),
    "optimize": lambda penalty: sr.optimize(DESIGN, SPARSE, penalty, 0.01),
    "evolution": lambda penalty: sr.vamp.state_evolution(DESIGN, SPARSE, penalty, 0.01),
    "vamp": lambda penalty: sr.vamp.run(F, Y, penalty),
    "oracle": lambda penalty: sr.vamp.oracle(F, Y, penalty, 1, 1),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("kind", [Hard, MCP, SCAD])
def test_a_penalty_that_is_not_convex_is_refused(kind, call):
    with pytest.raises(ValueError, match=f"{kind.__name__} is not convex: its prox"):
        CALLS[call](kind(0.1))


@given(st.floats(-4, 2), st.floats(-50, 25), st.floats(-2, 2))
def test_convexity_is_judged_alike_in_any_units(strength, size, step):
    strength, size, step = 10.0 ** np.array([strength + size, size, step])
    require_convex(OwnLasso(strength), size, step)
    require_convex(ByProx(strength, 1.0), size, step)
    with pytest.raises((ValueError, sr.ConvergenceError), match="not convex"):
        require_convex(MCP(strength), size, min(step, 2))


def test_a_noisy_prox_is_not_called_plainly_non_convex():
    class Rounded(OwnLasso):
        def prox(self, v, step):
            return super().prox(v, step).round(6)

    with pytest.raises(sr.ConvergenceError, match="inexact"):
        CALLS["predict"](Rounded(0.1))


@pytest.mark.parametrize("call", ["predict", "vamp"])
@pytest.mark.parametrize("penalty", [ValueAlone(0.1), TwiceTheValue(0.1)], ids=repr)
def test_a_value_and_a_prox_that_disagree_are_refused(penalty, call):
    with pytest.raises(ValueError, match="contradict each other"):
        CALLS[call](penalty)


def test_a_prox_that_forgets_its_step_is_refused():
    with pytest.raises(ValueError, match="contradict each other"):
        CALLS["predict"](StepForgotten(0.1))


@pytest.mark.parametrize("kind", [ProxAlone, ByProx, BySegments])
def test_a_subclass_inherits_nothing_that_it_made_untrue(kind):
    penalty, twin = kind(0.1, 0.2), penalties.NonNegativeElasticNet(0.1, 0.2)
    v = np.array([-1.0, 1.0])
    assert penalty.as_elastic_net() is None
    assert penalty.has_closed_form == (kind is BySegments)
    np.testing.assert_allclose(penalty.prox_slope(v, 1), twin.prox_slope(v, 1))
    assert CALLS["predict"](penalty).mse == pytest.approx(CALLS["predict"](twin).mse, rel=1e-6)
    with pytest.raises(ValueError, match="no cvxpy expression"):
        penalty.expression(cp, cp.Variable(2))


def test_a_subclass_does_not_inherit_strong_convexity():
    class Flat(penalties.Power):
        value, prox = OwnLasso.value, OwnLasso.prox

    assert (penalties.Power(1, 2).strong_convexity, Flat(1, 2).strong_convexity) == (2, 0)


def test_only_an_unchanged_elastic_net_says_that_it_is_one():
    class Renamed(penalties.Lasso):
        pass

    class Constrained(penalties.Lasso):
        def expression(self, cp, x):
            return super().expression(cp, x)[0], [x >= 0]

    assert Renamed(0.1).as_elastic_net() == (0.1, 0, None)
    assert Constrained(0.1).as_elastic_net() is None
    assert penalties.NonNegativeElasticNet(0.1).as_elastic_net() is None
    patched = penalties.Lasso(0.1)
    patched.prox = ProxAlone(0.1).prox
    with pytest.raises(ValueError, match="override it in a subclass"):
        require_convex(patched)


def test_other_arrays_are_no_path_and_follow_the_path():
    class Cached(Penalty):
        def __init__(self, strength):
            self.strength, self.twice, self.table = strength, 2 * strength, np.arange(7.0)

        def value(self, x):
            return self.twice * abs(x)

        def prox(self, v, step):
            return soft(v, step * self.twice)

    path = np.array([0.05, 0.1])
    assert (Cached(0.1).shape, Cached(path).shape, Cached(path).at(1).twice) == ((), (2,), 0.2)
    found, exact = map(CALLS["predict"], (Cached(path), penalties.Lasso(2 * path)))
    np.testing.assert_allclose(found.mse, exact.mse, rtol=1e-6)


def test_weights_are_no_path():
    path = penalties.Lasso([1, 2, 3], weights=[1, 0])
    assert (path.shape, path.n_coefficients, path.strengths) == ((3,), 2, ("l1",))
    assert path.at(2).value(np.ones(2)).tolist() == [3, 0]
    assert path.replace(l1=5).value(np.ones(2)).tolist() == [5, 0]


@pytest.mark.parametrize("kind", [penalties.ElasticNet, penalties.NonNegativeElasticNet])
def test_vamp_and_cvxpy_minimize_the_weighted_objective(kind):
    weights = np.arange(40) % 4
    penalty, variable = kind(0.05, 0.1, weights), cp.Variable(40)
    signs = np.eye(40) if kind is not penalties.ElasticNet else np.hstack([np.eye(40), -np.eye(40)])

    def objective(parts):  # x = signs @ parts with parts ≥ 0, which makes the problem smooth
        x, cost = signs @ parts, 0.05 * weights @ abs(signs)
        value = np.sum((Y - F @ x) ** 2) / 2 + cost @ parts + 0.05 * weights @ x**2
        return value, (F.T @ (F @ x - Y) + 0.1 * weights * x) @ signs + cost

    start, options = np.zeros(signs.shape[1]), {"ftol": 1e-15, "gtol": 1e-10}
    bounds = optimize.Bounds(0, np.inf)
    exact = signs @ optimize.minimize(objective, start, jac=True, bounds=bounds, options=options).x
    np.testing.assert_allclose(sr.vamp.run(F, Y, penalty).x, exact, atol=1e-6)
    value, constraints = penalty.expression(cp, variable)
    cp.Problem(cp.Minimize(cp.sum_squares(Y - F @ variable) / 2 + value), constraints).solve(
        "CLARABEL"
    )
    np.testing.assert_allclose(variable.value, exact, atol=1e-4)


@pytest.mark.parametrize("call", ["predict", "optimize", "evolution"])
def test_the_theory_refuses_weights(call):
    with pytest.raises(ValueError, match="one penalty for all coefficients"):
        CALLS[call](penalties.Lasso(0.1, weights=[1, 2]))


def test_bad_weights_are_named():
    with pytest.raises(ValueError, match="Lasso has 2 weights, but there are 40 coefficients"):
        CALLS["vamp"](penalties.Lasso(0.1, weights=[1, 2]))
    with pytest.raises(ValueError, match="weights must be at least 0"):
        penalties.Ridge(0.1, weights=[1, -2])
