"""Both solvers against closed forms, scikit-learn and the conditions of optimality."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

from spectrisk.ensembles import Gaussian, Orthogonal, UniformSingular
from spectrisk.penalties import ElasticNet, Lasso, Ridge
from spectrisk.solvers import solve


def test_orthogonal_design_gives_soft_thresholding(solver, draw):
    F, y = draw(Orthogonal(2), 60)
    l1, l2 = np.linspace(0.01, 0.5, 4)[:, None], np.array([0.3, 0.0, 1.0])
    expected = np.sign(y @ F) * np.maximum(np.abs(y @ F) - l1[..., None], 0) / (1 + l2[:, None])
    solution = solve(F, y, ElasticNet(l1, l2), solver)
    assert solution.gap.shape == (4, 3)
    assert_allclose(solution.x, expected, rtol=1e-8)


@pytest.mark.parametrize("alpha", [0.5, 2])
@pytest.mark.parametrize(("l1", "l2"), [(0.05, 0.0), (0.05, 0.2), (0.001, 1.0)])
def test_matches_scikit_learn(solver, draw, alpha, l1, l2):
    F, y = draw(Gaussian(alpha), 80)
    reference = linear_model.ElasticNet(
        (l1 + l2) / len(F), l1_ratio=l1 / (l1 + l2), fit_intercept=False, tol=1e-14, max_iter=10**5
    ).fit(F, y)
    x = solve(F, y, ElasticNet(l1, l2), solver).x
    assert_allclose(x, reference.coef_, atol=1e-6)
    assert np.array_equal(x == 0, reference.coef_ == 0)


@pytest.mark.parametrize("alpha", [0.5, 0.9, 1.0, 1.01, 3.0])
def test_right_panel_of_figure_1(solver, draw, assert_optimal, alpha):
    F, y = draw(UniformSingular(alpha), 250, noise_variance=0.05)
    solution = solve(F, y, Lasso([1e-4, 0.1]), solver)
    assert (solution.gap <= 1e-7).all()
    assert_optimal(F, y, solution.x, [1e-4, 0.1])


@pytest.mark.parametrize("alpha", [0.5, 2])
@pytest.mark.parametrize("l2", [[0.3], np.geomspace(1e-3, 10, 20), [1e-9, 1.0]])
def test_ridge_has_its_closed_form(solver, draw, alpha, l2):
    F, y = draw(Gaussian(alpha), 40)
    stacked = [np.vstack([F, np.sqrt(value) * np.eye(40)]) for value in l2]
    expected = [np.linalg.lstsq(A, np.pad(y, (0, 40)))[0] for A in stacked]
    assert_allclose(solve(F, y, Ridge(l2), solver).x, expected, atol=1e-8)


@pytest.mark.parametrize("alpha", [0.5, 1, 2])
def test_no_penalty_gives_least_squares_of_least_norm(solver, draw, assert_optimal, alpha):
    F, y = draw(Gaussian(alpha), 40)
    F[:, 1] = F[:, 0]
    x = solve(F, y, Lasso([0.0, 0.1]), solver).x
    assert_allclose(x[0], np.linalg.pinv(F, 1e-12) @ y, atol=1e-9)
    assert_optimal(F, y, x[1], 0.1)


@pytest.mark.parametrize("l1", [1e-6, 1e-10])
def test_recovers_a_noiseless_signal(solver, draw, l1):
    F, _ = draw(Gaussian(0.5), 100)
    signal = np.zeros(100)
    signal[::20] = [1, -2, 0.5, 3, -1]
    assert_allclose(solve(F, F @ signal, Lasso(l1), solver).x, signal, atol=10 * l1)


def test_all_zeros_from_the_largest_useful_penalty_on(solver, draw):
    F, y = draw(Gaussian(0.5), 40)
    x = solve(F, y, Lasso(np.abs(y @ F).max() * np.array([1, 2, 1e9, 0.999])), solver).x
    assert np.count_nonzero(x, axis=1).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("scale", [1e-60, 1e-6, 1e6, 1e60])
def test_solution_scales_with_the_data(solver, draw, scale):
    F, y = draw(Gaussian(0.7), 60)
    x = solve(F, y, Lasso(0.02), solver).x
    assert_allclose(solve(F, scale * y, Lasso(0.02 * scale), solver).x, scale * x, rtol=1e-7)
    assert_allclose(solve(scale * F, y, Lasso(0.02 * scale), solver).x, x / scale, rtol=1e-7)


@pytest.mark.parametrize("alpha", [0.5, 2])
@pytest.mark.parametrize("l2", [0.0, 0.1])
def test_zero_constant_and_duplicate_columns(solver, draw, assert_optimal, alpha, l2):
    F, y = draw(Gaussian(alpha), 60)
    F[:, 0], F[:, 1], F[:, 2:12], F[:, 12:22] = 0, 1, F[:, 22:32], -F[:, 22:32]
    l1 = np.geomspace(1e-4, 1, 5)
    x = solve(F, y, ElasticNet(l1, l2), solver).x
    assert not x[:, 0].any()
    assert_optimal(F, y, x, l1, l2)


@pytest.mark.parametrize("penalty", [Lasso(0.1), Ridge(0.1), ElasticNet(0.1, 0.1), Lasso(0)])
def test_zero_response_or_design(solver, draw, penalty):
    F, y = draw(Gaussian(0.5), 20)
    for solution in solve(F, 0 * y, penalty, solver), solve(0 * F, y, penalty, solver):
        assert not solution.x.any()
        assert solution.gap == 0


def test_a_path_keeps_the_order_given(solver, draw):
    F, y = draw(Gaussian(0.8), 50)
    l1, l2 = [0.05, 0.3, 0.0, 0.05, 0.001, 0.3], [0.0, 0.1, 0.2, 0.0, 0.1, 0.0]
    singles = [solve(F, y, ElasticNet(a, b), solver) for a, b in zip(l1, l2, strict=True)]
    assert np.ndim(singles[0].gap) == 0
    assert_allclose(solve(F, y, ElasticNet(l1, l2), solver).x, [s.x for s in singles], atol=1e-8)


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize(("solver", "smallest"), [("native", 1e-14), ("cvxpy", 1e-7)])
def test_collinear_spectra_down_to_least_squares(solver, smallest, tecator, centred):
    F, y = (array - centred * array.mean(axis=0) for array in tecator)
    l1 = np.abs(y @ F).max() * np.geomspace(1, smallest, 12)
    x = solve(F, y, Lasso(l1), solver).x
    losses = ((y - x @ F.T) ** 2).sum(axis=1)
    assert (np.diff(losses) < 1e-7 * losses[-1]).all()
    # Least squares fits best, but its objective cannot be the lower one.
    fit, (least,), *_ = np.linalg.lstsq(F, y)
    assert least <= losses[-1] * (1 + 1e-9)
    objective = losses[-1] / 2 + l1[-1] * np.abs(x[-1]).sum()
    assert objective <= (least / 2 + l1[-1] * np.abs(fit).sum()) * (1 + 1e-7)


def test_least_squares_beside_a_column_of_unix_times():
    rng = np.random.default_rng(0)
    F, y = rng.standard_normal((30, 10)), rng.standard_normal(30)
    sizes = np.r_[1.7e18, np.ones(9)]  # in nanoseconds
    assert_allclose(solve(F * sizes, y, Lasso(0)).x * sizes, np.linalg.lstsq(F, y)[0], rtol=1e-6)
