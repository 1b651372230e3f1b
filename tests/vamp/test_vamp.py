import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import spectrisk as sr
from spectrisk import channels, ensembles, losses, penalties, priors, vamp

SPARSE = priors.GaussBernoulli(0.3)


def problem(design, n=100, seed=0):
    rng = np.random.default_rng(seed)
    F, x0 = design.sample(n, rng), SPARSE.sample(n, rng)
    return F, F @ x0 + 0.1 * rng.normal(size=len(F)), x0


@pytest.mark.parametrize("damping", [0, 0.3])
@pytest.mark.parametrize(
    "penalty",
    [
        penalties.Lasso(0.05),
        penalties.ElasticNet(0.1, 0.2),
        penalties.NonNegativeElasticNet(0.05),
        penalties.Box(-0.5, 0.5),
        penalties.Huber(0.5, 0.1),
        penalties.Power(0.1, 1.5),
    ],
    ids=lambda penalty: penalty.kind,
)
def test_vamp_reaches_the_minimizer(penalty, damping):
    F, y, _ = problem(ensembles.Gaussian(1.5))
    result = vamp.run(F, y, penalty, damping=damping)
    assert result.converged and "converged in" in result.message and result.history is None
    np.testing.assert_allclose(result.x, sr.solve(F, y, penalty, solver="cvxpy").x, atol=1e-5)


@pytest.mark.parametrize(("alpha", "l2"), [(0.5, 0.1), (2, 1e-6), (2, 0)])
def test_vamp_gives_ridge_in_closed_form(alpha, l2):
    F, y, _ = problem(ensembles.Gaussian(alpha))
    exact = np.linalg.solve(F.T @ F + l2 * np.eye(100), F.T @ y)
    np.testing.assert_allclose(vamp.run(F, y, penalties.ElasticNet(0, l2)).x, exact, atol=1e-8)


def test_nothing_active_converges_to_zero():
    F, y, _ = problem(ensembles.Gaussian(0.5))
    assert not vamp.run(F, y, penalties.Lasso(2 * np.abs(F.T @ y).max())).x.any()


@given(st.sampled_from([0.1, 0.5, 1, 3]), st.floats(-8, 1), st.integers(0, 100))
def test_a_run_is_optimal_or_says_that_it_is_not(alpha, decades, seed):
    F, y, _ = problem(ensembles.Gaussian(alpha), 50, seed)
    l1 = 10.0**decades
    result = vamp.run(F, y, penalties.Lasso(l1), max_iterations=200)
    assert np.isfinite(result.last_iterate).all()
    assert result.converged or alpha <= 1
    if result.converged:
        gradient, active = F.T @ (y - F @ result.x), result.x != 0
        assert np.abs(gradient).max() <= l1 * (1 + 1e-6) + 1e-11
        np.testing.assert_allclose(gradient[active], l1 * np.sign(result.x[active]), 1e-6, 1e-11)
    else:
        with pytest.raises(sr.ConvergenceError, match=r"did not converge|diverged"):
            _ = result.x


@pytest.mark.parametrize("design", [ensembles.Gaussian(0.7), ensembles.Geometric(1.5, 30)])
def test_state_evolution_follows_each_iteration_and_ends_at_the_formula(design):
    penalty, errors = penalties.ElasticNet(0.05, 0.02), []
    for seed in range(15):
        F, y, x0 = problem(design, 300, seed)
        history = vamp.run(F, y, penalty, max_iterations=5, history=True).history
        errors.append(np.mean((history.x - x0) ** 2, axis=1))
    evolution = vamp.state_evolution(design, SPARSE, penalty, 0.01, iterations=200)
    allowed = 4 * stats.sem(errors) + 3 / 300 * evolution.mse[:5]
    np.testing.assert_array_less(abs(np.mean(errors, axis=0) - evolution.mse[:5]), allowed)
    p = sr.predict(design, SPARSE, penalty, 0.01)
    assert [column[-1] for column in evolution] == pytest.approx(
        [p.mse, p.tau1, p.tau2, p.A1, p.A2, 1]
    )


@given(st.sampled_from([0.1, 0.5, 1, 2]), st.floats(0.01, 3), st.integers(0, 100))
def test_no_oracle_step_outgrows_the_sharp_bound(alpha, l2, seed):
    design, penalty = ensembles.Gaussian(alpha), penalties.ElasticNet(0.1, l2)
    (F, y, _), p = problem(design, 60, seed), sr.predict(design, SPARSE, penalty, 0.01)
    result = vamp.oracle(F, y, penalty, p.A1, p.A2, max_iterations=20, history=True)
    steps = np.linalg.norm(np.diff(result.history.r2, axis=0), axis=1)
    bounds = vamp.lipschitz_bounds(np.linalg.eigvalsh(F.T @ F), p.A1, p.A2, l2)
    assert np.all(steps[1:] <= bounds.sharp * steps[:-1] * (1 + 1e-9) + 1e-13)
    assert bounds.sharp <= bounds.slides or p.A2 < p.A1


def test_ridge_attains_the_sharp_bound():
    eigenvalues = np.array([0.5, 2])
    model = np.diag(eigenvalues**0.5), [0, 1], penalties.Ridge(0.5)
    r2 = vamp.oracle(*model, A1=1, A2=3, max_iterations=5, history=True).history.r2
    steps = np.linalg.norm(np.diff(r2, axis=0), axis=1)
    assert steps[-1] / steps[-2] == pytest.approx(
        vamp.lipschitz_bounds(eigenvalues, 1, 3, 0.5).sharp
    )


def test_oracle_vamp_converges_or_diverges_as_the_ridge_term_decides():
    design = ensembles.Gaussian(0.1)
    F, y, _ = problem(design, 300)

    def oracle(l2):
        p = sr.predict(design, SPARSE, penalties.ElasticNet(0.1, l2), 0.01)
        return vamp.oracle(F, y, p.penalty, p.A1, p.A2, start=10)

    exact = sr.solve(F, y, penalties.ElasticNet(0.1, 1), solver="cvxpy").x
    np.testing.assert_allclose(oracle(1).x, exact, atol=1e-7)
    assert "diverged" in oracle(0.05).message


@pytest.mark.parametrize("alpha", [0.7, 2])
def test_singular_values_too_small_to_square_still_count(alpha):
    F, y, _ = problem(ensembles.Geometric(alpha, 1e10))
    U, singular, Vt = np.linalg.svd(F, full_matrices=False)
    exact = (singular / (singular**2 + 1e-4) * (y @ U)) @ Vt
    np.testing.assert_allclose(vamp.run(F, y, penalties.Ridge(1e-4)).x, exact, atol=1e-8)


@pytest.mark.parametrize("l2", [1e-2, 1e-12, 1e-15])
@pytest.mark.parametrize("decades", [0, 3, 6])
@pytest.mark.parametrize("alpha", [0.3, 0.7, 2])
def test_columns_in_very_different_units_give_ridge(alpha, decades, l2):
    F, y, _ = problem(ensembles.Gaussian(alpha))
    F = F * np.logspace(-decades / 2, decades / 2, 100)
    U, singular, Vt = np.linalg.svd(F, full_matrices=False)
    exact = (singular / (singular**2 + l2) * (y @ U)) @ Vt
    np.testing.assert_allclose(vamp.run(F, y, penalties.Ridge(l2)).x, exact, atol=1e-7)


@pytest.mark.parametrize("l2", [1e-15, 1e-18, 1e-21])
def test_an_exact_fit_is_not_taken_for_the_minimizer_of_a_tiny_penalty(l2):
    F, y, _ = problem(ensembles.Gaussian(0.5))
    result = vamp.run(F, y, penalties.Ridge(l2))
    np.testing.assert_allclose(result.x, np.linalg.lstsq(F, y)[0], atol=1e-8)


OTHER_LOSSES = [
    (losses.Logistic(), channels.Logistic()),
    (losses.Hinge(), channels.Sign(0.05)),
    (losses.Huber(0.5), channels.NoiseMixture([0.9, 0.1], [0.1, 25])),
    (losses.Absolute(), channels.GaussianNoise(0.2)),
    (losses.Squared(), channels.Sign()),
]


def labelled(design, channel, n, seed):
    rng = np.random.default_rng(seed)
    F, x0 = design.sample(n, rng), 2 * SPARSE.sample(n, rng)
    return F, channel.sample(F @ x0, rng), x0


@pytest.mark.parametrize(("loss", "channel"), OTHER_LOSSES, ids=lambda part: part.kind)
def test_generalized_vamp_reaches_the_minimizer_and_follows_its_state_evolution(loss, channel):
    design, penalty, errors = ensembles.Geometric(1.5, 10), penalties.ElasticNet(0.1, 0.3), []
    for seed in range(20):
        F, y, x0 = labelled(design, channel, 150, seed)
        history = vamp.run(F, y, penalty, loss=loss, max_iterations=4, history=True).history
        errors.append(np.mean((history.x - x0) ** 2, axis=1))
    exact = sr.solve(F, y, penalty, loss=loss, solver="cvxpy").x
    np.testing.assert_allclose(vamp.run(F, y, penalty, loss=loss).x, exact, atol=1e-3)
    model, options = (
        (design, priors.GaussBernoulli(0.3, 4), penalty),
        {"loss": loss, "channel": channel},
    )
    evolution, p = (
        vamp.state_evolution(*model, iterations=60, **options),
        sr.predict(*model, **options),
    )
    allowed = 4 * stats.sem(errors) + 3 / 150 * evolution.mse[:4]
    np.testing.assert_array_less(abs(np.mean(errors, axis=0) - evolution.mse[:4]), allowed)
    limit = [p.mse, p.tau1, p.tau2, p.A1, p.A2, p.mu]
    assert [column[-1] for column in evolution] == pytest.approx(limit)


def test_generalized_vamp_finds_no_minimizer_of_separable_labels():
    F, y, _ = labelled(ensembles.Gaussian(3), channels.Sign(), 30, 0)
    assert not vamp.run(F, y, penalties.Ridge(0), loss=losses.Logistic()).converged
    with pytest.raises(ValueError, match="needs labels −1 and 1"):
        vamp.run(F, y > 0, penalties.Ridge(1), loss=losses.Hinge())


def test_generalized_vamp_ends_at_an_exact_fit():
    F, y, x0 = labelled(ensembles.Gaussian(2), channels.GaussianNoise(0), 40, 0)
    x = vamp.run(F, y, penalties.Ridge(0), loss=losses.Huber(0.1)).x
    np.testing.assert_allclose(x, x0, atol=1e-9)
