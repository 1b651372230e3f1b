"""Every loss with every kind of penalty, against answers that share no code with the solvers."""

import _thread
import threading

import cvxpy as cp
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn.svm import SVC

import spectrisk.solvers
from spectrisk import ConvergenceError, IllPosedError, losses, penalties, solve
from spectrisk.linalg.dataset import Dataset
from spectrisk.losses import Absolute, Hinge, Huber, Logistic, Loss, Squared
from spectrisk.penalties import Box, ElasticNet, Lasso, NonNegativeElasticNet, Power, Ridge
from spectrisk.solvers import design, likelihood, multipliers
from spectrisk.solvers.certificates import penalty_gap
from spectrisk.solvers.native import general
from spectrisk.solvers.risk import Risk

LOSSES = [Logistic(), Hinge(), Huber(0.4), Absolute()]
PENALTIES = [
    Lasso(0.3),
    Ridge(0.05),
    ElasticNet(0.2, 0.1, weights=np.r_[0, np.linspace(0.5, 2, 19)]),
    NonNegativeElasticNet(0.1),
    Box(-0.3, 0.5),
    penalties.Huber(0.5, 0.2),
    Power(0.3, 1.5),
]


def problem(loss, M=40, N=20, seed=0):
    rng = np.random.default_rng(seed)
    F = rng.standard_normal((M, N)) / np.sqrt(N)
    y = F @ rng.standard_normal(N) + 0.7 * rng.standard_t(2, M)
    return F, np.sign(y) if loss.binary else y


def objective(F, y, x, penalty, loss, weights=1.0):
    return np.sum(weights * loss.value(y, F @ x)) + penalty.value(x).sum()


def plain_cvxpy(F, y, penalty, loss, weights):
    """The least objective, with the losses written out here."""
    x = cp.Variable(F.shape[1])
    margin, residual = cp.multiply(y, F @ x), y - F @ x
    terms = {
        "logistic": cp.logistic(-margin),
        "hinge": cp.maximum(0, 1 - margin),
        "huber": cp.huber(residual, 0.4) / 2,
        "absolute": cp.abs(residual),
    }
    value, constraints = penalty.expression(cp, x)
    return cp.Problem(cp.Minimize(weights @ terms[loss.kind] + value), constraints).solve(
        "CLARABEL"
    )


def bare(loss):
    """The same function as a user would give it."""

    class Own(Loss):
        binary = loss.binary

        def value(self, y, z):
            return loss.value(y, z)

        def derivative(self, y, z):
            return loss.derivative(y, z)

    return Own()


@pytest.mark.parametrize("penalty", PENALTIES, ids=lambda penalty: penalty.kind)
@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.kind)
def test_both_back_ends_reach_the_least_objective(loss, penalty):
    F, y = problem(loss, M=15 if penalty.kind in ("lasso", "power") else 40)
    weights = np.linspace(0.5, 2, len(y))
    least = plain_cvxpy(F, y, penalty, loss, weights)
    for solver in "native", "cvxpy":
        found = solve(F, y, penalty, solver, loss=loss, sample_weight=weights)
        assert found.gap <= 1e-7
        assert objective(F, y, found.x, penalty, loss, weights) == pytest.approx(least, rel=1e-6)
        assert not (np.abs(found.x[found.x != 0]) < 1e-9).any()


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.kind)
@pytest.mark.parametrize("penalty", [PENALTIES[2], Box(-0.3, 0.5)], ids=["net", "box"])
def test_a_loss_needs_only_its_value_and_derivative(loss, penalty):
    F, y = problem(loss)
    own, known = (solve(F, y, penalty, loss=g).x for g in (bare(loss), loss))
    assert objective(F, y, own, penalty, loss) == pytest.approx(
        objective(F, y, known, penalty, loss), rel=2e-7
    )


class Poisson(Loss):
    def value(self, y, z):
        return np.exp(z) - y * z

    def derivative(self, y, z):
        return np.exp(z) - y


def test_unpenalized_fits_are_those_of_statsmodels():
    F, y = problem(Logistic(), 200, 5)
    logit = sm.Logit(y > 0, F).fit(disp=0).params
    np.testing.assert_allclose(solve(F, y, Ridge(0), loss=Logistic()).x, logit, atol=1e-7)
    counts = np.random.default_rng(0).poisson(np.exp(F @ logit))
    for X, y in (F, counts), (np.c_[F, np.ones(200)], 100_000 * counts):
        glm = sm.GLM(y, X, sm.families.Poisson()).fit().params
        np.testing.assert_allclose(solve(X, y, Ridge(0), loss=Poisson()).x, glm, atol=1e-7)


def test_the_hinge_with_a_free_intercept_is_libsvm():
    F, y = problem(Hinge(), 60, 8)
    machine = SVC(C=2, kernel="linear", tol=1e-8).fit(F, y)
    x = solve(np.c_[F, np.ones(60)], y, Ridge(0.5, weights=[1] * 8 + [0]), loss=Hinge()).x
    np.testing.assert_allclose(x, np.r_[machine.coef_[0], machine.intercept_], atol=1e-4)


def test_median_regression_is_the_linear_programs():
    F, y = problem(Absolute(), 61, 10)
    dual = optimize.linprog(-y, A_eq=F.T, b_eq=np.zeros(10), bounds=(-1, 1))
    x = solve(F, y, Ridge(0), loss=Absolute()).x
    np.testing.assert_allclose(x, -dual.eqlin.marginals, atol=1e-7)


def test_the_loss_and_the_penalty_broadcast(solver):
    F, y = problem(Huber())
    grid = solve(F, y, Lasso([0.1, 1, 0.3]), solver, loss=Huber([[0.2], [1e3]]))
    assert grid.x.shape == (2, 3, 20) and grid.gap.shape == (2, 3)
    np.testing.assert_allclose(grid.x[0, 2], solve(F, y, Lasso(0.3), loss=Huber(0.2)).x, atol=1e-6)
    np.testing.assert_allclose(grid.x[1], solve(F, y, Lasso([0.1, 1, 0.3])).x, atol=1e-6)


def test_the_squared_loss_is_the_default_and_a_changed_one_is_not():
    class Double(Squared):
        def value(self, y, z):
            return (y - z) ** 2

        def derivative(self, y, z):
            return 2 * (z - y)

    F, y = problem(Squared())
    x = solve(F, y, Lasso(0.2)).x
    assert (solve(F, y, Lasso(0.2), loss=Squared()).x == x).all()
    np.testing.assert_allclose(solve(F, y, Lasso(0.4), loss=Double()).x, x, atol=1e-6)
    with pytest.raises(ValueError, match="Double has no cvxpy expression"):
        solve(F, y, Lasso(0.4), "cvxpy", loss=Double())


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.kind)
def test_a_sparse_design_gives_the_dense_answer(loss, solver, monkeypatch):
    F, y = problem(loss)
    F[np.abs(F) < 0.15], weights = 0, np.arange(40) % 3
    rows = np.repeat(np.arange(40), weights)
    dense = solve(F[rows], y[rows], PENALTIES[2], loss=loss).x
    for module in spectrisk.solvers, design:
        monkeypatch.setattr(module, "MOST_DENSIFIED", 0)
    found = solve(sparse.csr_array(F), y, PENALTIES[2], solver, loss=loss, sample_weight=weights)
    np.testing.assert_allclose(found.x, dense, atol=1e-4)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(LOSSES), st.sampled_from(PENALTIES), st.integers(0, 99), st.integers(-7, 0))
def test_no_slopes_make_the_gap_less_than_the_excess(loss, penalty, seed, exponent):
    F, y = problem(loss, seed=seed)
    risk, rng = Risk(Dataset(F, y), loss), np.random.default_rng(seed)
    best = multipliers.minimize(risk, penalty, np.zeros(20), np.zeros(40))
    x = penalty.prox(best.x + 10.0**exponent * rng.standard_normal(20), 1e-12)
    value = objective(F, y, x, penalty, loss)
    excess = 1 - objective(F, y, best.x, penalty, loss) / value
    for slope in best.slope, loss.derivative(y, F @ x), 1.01 * best.slope:
        for same in risk, Risk(risk.data, bare(loss)):
            assert penalty_gap(same, x, slope, penalty) >= excess - 1e-13
    assert penalty_gap(risk, best.x, best.slope, penalty) <= 1e-7  # so it is no idle bound


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.sampled_from([Huber, Absolute]), st.integers(-30, 30), st.integers(-30, 30))
def test_units_change_nothing(kind, of_f, of_y):
    (F, y), a, b = problem(Absolute()), 10.0**of_f, 10.0**of_y
    loss, scaled, power = (Huber(0.4), Huber(0.4 * b), b) if kind is Huber else (kind(), kind(), 1)
    x = solve(a * F, b * y, Lasso(0.3 * a * power), loss=scaled).x
    np.testing.assert_allclose(x * a / b, solve(F, y, Lasso(0.3), loss=loss).x, atol=1e-6)


@pytest.mark.parametrize("loss", [Logistic(), Hinge(), bare(Logistic())], ids=["a", "b", "own"])
def test_separable_data_need_something_to_hold_the_estimate(loss, solver):
    F, y = problem(loss, 80, 4)
    separated, marker = np.sign(F.sum(axis=1)), np.c_[F, (np.arange(80) == np.argmax(y))]
    for data, penalty in [
        ((F, separated), Lasso([1, 0])),
        ((F, separated), NonNegativeElasticNet()),
        ((marker, y), Ridge(1, weights=[1, 1, 1, 0, 0])),  # only one row is separated
        ((marker, y), Ridge(0)),
    ]:
        with pytest.raises(IllPosedError, match="separable"):
            solve(*data, penalty, solver, loss=loss)
    np.testing.assert_allclose(solve(F, separated, Box(-np.inf, 0), loss=loss).x, 0, atol=1e-6)
    assert (np.sign(F @ solve(F, separated, Ridge(1e-6), loss=loss).x) == separated).all()


def test_a_category_with_only_zero_counts_is_separated():
    F = np.c_[np.ones(6), [1, 1, 0, 0, 0, 0]]
    with pytest.raises(IllPosedError):
        solve(F, [0, 0, 1, 0, 2, 5], Ridge(0), loss=Poisson())
    x = solve(F, [0, 2, 1, 0, 2, 5], Ridge(0), loss=Poisson()).x
    np.testing.assert_allclose(x, np.log([2, 1 / 2]), atol=1e-7)


def test_random_labels_are_separable_as_often_as_cover_says():
    rng, refused = np.random.default_rng(0), 0
    for _ in range(100):
        F, y = rng.standard_normal((16, 8)), rng.choice([-1.0, 1.0], 16)
        margins = optimize.linprog(np.zeros(8), -y[:, None] * F, -np.ones(16), bounds=(None, None))
        try:
            solve(F, y, Ridge(0), loss=Logistic())
            assert not margins.success
        except IllPosedError:
            assert margins.success
            refused += 1
    assert 35 <= refused <= 65  # a half at M = 2N, within three standard deviations


def test_a_bad_loss_or_bad_labels_are_refused():
    class Cauchy(Loss):
        def value(self, y, z):
            return np.log1p((y - z) ** 2)

        def derivative(self, y, z):
            return 2 * (z - y) / (1 + (y - z) ** 2)

    class Unhalved(Squared):
        def value(self, y, z):
            return (y - z) ** 2

    F, y = problem(Hinge())
    for loss, labels, error, message in [
        (Logistic(), y > 0, ValueError, r"labels −1 and 1, got 0: pass 2 \* y - 1"),
        (Hinge(), 2 * y, ValueError, "labels −1 and 1"),
        (Cauchy(), y, ValueError, "Cauchy is not convex"),
        (Unhalved(), y, ValueError, "contradict each other"),
        ("hinge", y, TypeError, "must be a Loss"),
        (losses.Hinge, y, TypeError, "must be a Loss"),
    ]:
        with pytest.raises(error, match=message):
            solve(F, labels, Lasso(1), loss=loss)


def test_an_unfinished_solve_is_withheld(monkeypatch):
    monkeypatch.setattr(general, "minimize", lambda *a: multipliers.minimize(*a, rounds=1))
    with pytest.raises(ConvergenceError, match="reached a gap"):
        solve(*problem(Hinge()), Power(0.3, 1.5), loss=Hinge())


def test_ctrl_c_abandons_the_search_for_a_separation(monkeypatch):
    release = threading.Event()

    def endless(*_, **__):
        assert threading.current_thread() is not threading.main_thread(), "C would not hear it"
        _thread.interrupt_main()
        release.wait(60)
        release.set()

    monkeypatch.setattr(likelihood, "STEPS", 0)
    monkeypatch.setattr(optimize, "milp", endless)
    with pytest.raises(KeyboardInterrupt):
        solve(*problem(Hinge()), Ridge(0), loss=Hinge())
    assert not release.is_set()
    release.set()
