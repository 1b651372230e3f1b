import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spectrisk as sr
from spectrisk import ensembles, penalties, priors
from spectrisk.theory import root

SPARSE = priors.GaussBernoulli(0.3)


def log_uniform(low, high):
    return st.floats(np.log(low), np.log(high)).map(np.exp)


alphas, strengths = log_uniform(0.02, 50), st.just(0.0) | log_uniform(1e-6, 10)
designs = st.one_of(
    st.builds(ensembles.Gaussian, alphas),
    st.builds(ensembles.Orthogonal, alphas),
    st.builds(ensembles.UniformSingular, alphas),
    st.builds(ensembles.Geometric, alphas, log_uniform(1, 1e6)),
)
families = st.sampled_from([priors.GaussBernoulli, priors.Rademacher, priors.BernoulliLaplace])


@settings(max_examples=400)
@given(designs, families, log_uniform(0.005, 1), strengths, strengths, log_uniform(1e-8, 10))
def test_every_well_posed_setting_is_solved(design, family, rho, l1, l2, noise):
    arguments = design, family(rho), penalties.ElasticNet(l1, l2), noise
    if l1 == l2 == 0 and design.spectrum().reaches_zero:
        with pytest.raises(sr.IllPosedError, match="not unique or its error is infinite"):
            sr.predict(*arguments)
        return
    p = sr.predict(*arguments)
    assert 0 < p.mse < np.inf
    # The active fraction is found by bisection on the prox, apart from the equations.
    assert p.active_fraction == pytest.approx(p.V * (p.A1 + l2), rel=1e-8, abs=1e-12)


def test_a_penalty_that_leaves_almost_nothing_active_on_a_very_wide_design():
    design, prior = ensembles.Geometric(0.02618, 35_000), priors.Rademacher(0.4421)
    p = sr.predict(design, prior, penalties.ElasticNet(0.5269, 0.8626), 1.7e-6)
    assert p.active_fraction == pytest.approx(p.V * (p.A1 + 0.8626), rel=1e-8)


def test_a_missed_root_is_an_error(monkeypatch):
    monkeypatch.setattr(root, "_NEWTON_STEPS", 1)
    monkeypatch.setattr(root, "follow", lambda family, start, count, end: np.zeros((2, count)))
    with pytest.raises(sr.ConvergenceError, match=r"alpha = 2.*l1 = 0\.1"):
        sr.predict(ensembles.Gaussian(2), SPARSE, penalties.Lasso(0.1), 0.01)


def test_nothing_active_leaves_the_signal_as_the_error():
    p = sr.predict(ensembles.Gaussian(2), SPARSE, penalties.Lasso(1e4), 0.01)
    assert (p.mse, p.active_fraction, p.false_discovery_rate) == pytest.approx((0.3, 0, 0))


def test_a_box_that_leaves_the_estimate_free_is_ill_posed():
    with pytest.raises(sr.IllPosedError):
        sr.predict(ensembles.Gaussian(0.3), SPARSE, penalties.Box(-5, 5), 0.01)


def test_a_box_recovers_signs_from_half_as_many_equations():
    p = sr.predict(ensembles.Gaussian(0.55), priors.Rademacher(), penalties.Box(), 0)
    assert p.mse < 1e-50


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_error_follows_the_units_of_the_signal(scale):
    def mse(unit):
        prior, penalty = priors.GaussBernoulli(0.3, unit**2), penalties.Lasso(0.05 * unit)
        return sr.predict(ensembles.Gaussian(0.8), prior, penalty, 0.01 * unit**2).mse / unit**2

    assert mse(scale) == pytest.approx(mse(1), rel=1e-8)


def test_shapes_that_do_not_broadcast_are_named():
    with pytest.raises(ValueError, match=r"alpha \(2,\), the penalty \(3,\)"):
        sr.predict(ensembles.Gaussian([1, 2]), SPARSE, penalties.Lasso([1, 2, 3]), 0.01)


@pytest.mark.parametrize("penalty", [penalties.Lasso(1e-15), penalties.Box(-4, 2)], ids=repr)
@pytest.mark.parametrize("noise", [1e-8, 1e-3])
def test_a_penalty_that_never_bends_the_estimate_leaves_least_squares(penalty, noise):
    p = sr.predict(ensembles.Gaussian(2), priors.Rademacher(), penalty, noise)
    assert p.mse == pytest.approx(2 * noise, rel=1e-8, abs=0)


def test_a_penalty_that_is_linear_on_the_whole_signal_adds_its_bias():
    # Here x̂ − x₀ = (FᵀF)⁻¹(Fᵀw − 0.002 sign x₀), and FᵀF is the identity.
    p = sr.predict(ensembles.Orthogonal(8), priors.Rademacher(), penalties.Huber(0.004, 0.5), 1e-4)
    assert p.mse == pytest.approx(1e-4 + 0.002**2, rel=1e-8)


def test_quadrature_takes_a_weak_penalty_on_atoms():
    design, signs = ensembles.Orthogonal(0.45), priors.Rademacher()
    found, exact = (
        sr.predict(design, signs, p, 0).mse
        for p in (penalties.Power(1e-14, 1), penalties.Lasso(1e-14))
    )
    assert found == pytest.approx(exact, rel=1e-6)


@pytest.mark.parametrize("noise", [1e-5, 1e-6, 1e-14, 1e20])
def test_ridge_is_best_at_the_ratio_of_noise_to_signal_at_any_noise(noise):
    design, prior = ensembles.Gaussian(0.5), priors.GaussBernoulli(0.2)
    best = sr.optimize(design, prior, penalties.Ridge(1), noise)
    assert (best.penalty.l2 / noise, best.limits) == (pytest.approx(5, rel=1e-3), {})


@pytest.mark.parametrize("noise", [1e-5, 1e-6, 1e8])
@pytest.mark.parametrize(
    ("ridge", "ratio"), [(penalties.Huber(1, delta=1e9), 5), (penalties.Power(1, 2), 2.5)]
)
def test_a_flat_minimum_is_located_for_any_penalty(ridge, ratio, noise):
    best = sr.optimize(ensembles.Gaussian(0.5), priors.GaussBernoulli(0.2), ridge, noise)
    assert (best.penalty.strength / noise, best.limits) == (pytest.approx(ratio, rel=1e-3), {})


@pytest.mark.parametrize("alpha", [0.5, 1, 2])
def test_the_best_elastic_net_for_a_gaussian_signal_is_ridge_at_tiny_noise(alpha):
    model = ensembles.Gaussian(alpha), priors.GaussBernoulli(1), penalties.ElasticNet(), 1e-5
    best = sr.optimize(*model, over=("l1", "l2"))
    assert (best.penalty.l2, best.limits) == (pytest.approx(1e-5, rel=1e-3), {"l1": "zero"})


def test_the_best_lasso_follows_a_vanishing_noise():
    design, lasso = ensembles.Gaussian(2), penalties.Lasso(1)
    small, tiny = (sr.optimize(design, SPARSE, lasso, noise) for noise in (1e-12, 1e-52))
    assert (tiny.penalty.l1 * 1e20 / small.penalty.l1, tiny.limits) == (pytest.approx(1, 1e-3), {})


def test_a_nan_is_an_error_and_never_an_answer():
    class Broken(penalties.Lasso):
        def prox(self, v, step):
            return np.where(abs(v) < self.l1 * 100, super().prox(v, step), np.nan)

    design = ensembles.Gaussian(2)
    with pytest.raises(ValueError, match="x contains NaN"):
        sr.predict(design, SPARSE, penalties.Lasso(0.1), 0.01).cdf([0, np.nan])
    with pytest.raises(ValueError, match="returns NaN"):
        sr.predict(design, SPARSE, Broken(1e-3), 0.01)
    with pytest.raises(sr.ConvergenceError):
        sr.predict(design, SPARSE, Broken(0.02), 0.01)
    with pytest.raises(sr.ConvergenceError, match="returned NaN"):
        sr.predict(design, SPARSE, Broken(0.2), 0.01).cdf(30)
    with pytest.raises(sr.ConvergenceError, match="NaN"):
        sr.vamp.run(np.eye(100), 10.0 * np.eye(100)[0], Broken(0.05))
    with pytest.raises(ValueError, match="A1 contains NaN"):
        sr.vamp.lipschitz_bounds([1, 2], np.nan, 1, 0)
    assert sr.vamp.lipschitz_bounds([1], 0.1, 1e-20, 0).slides == pytest.approx(9e-20, 1e-9, 0)
