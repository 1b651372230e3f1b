"""Every answer follows a change of units, however large."""

import numpy as np
import pytest

import spectrisk as sr
from spectrisk import ensembles, penalties, priors

SPARSE = priors.GaussBernoulli(0.3)
# x is multiplied by s and F by g, so that the noise is multiplied by sg and the objective by (sg)².
UNITS = [(1e-50, 1), (1e25, 1), (1, 1e-50), (1, 1e25), (1e-50, 1e-50), (1e25, 1e25), (1e25, 1e-50)]
PENALTIES = {
    "net": lambda s, g: penalties.ElasticNet(0.05 * s * g**2, 0.02 * g**2),
    "box": lambda s, g: penalties.Box(-0.4 * s, 0.6 * s),
    "huber": lambda s, g: penalties.Huber(0.5 * g**2, 0.1 * s),
    "power": lambda s, g: penalties.Power(0.1 * s**0.5 * g**2, 1.5),
}
in_any_units = pytest.mark.parametrize(("s", "g"), UNITS)
with_any_penalty = pytest.mark.parametrize("kind", PENALTIES)


def model(kind, s, g, noise=0.01):
    design = ensembles.UniformSingular(0.8, 0.5 * g, 1.5 * g)
    return design, priors.GaussBernoulli(0.3, s**2), PENALTIES[kind](s, g), noise * (s * g) ** 2


@in_any_units
@with_any_penalty
@pytest.mark.parametrize("noise", [0, 0.01])
def test_predictions_scale(kind, s, g, noise):
    def answers(s, g):
        p = sr.predict(*model(kind, s, g, noise))
        rates = p.active_fraction, p.true_positive_rate, p.false_discovery_rate, p.cdf(0.2 * s)
        of_x = np.array([p.mse, p.tau1, p.tau2]) / s**2
        of_y = np.array([p.prediction_error, p.training_residual]) / (s * g) ** 2
        drawn = p.sample(9, np.random.default_rng(0))[1] / s
        return [*rates, *of_x, *of_y, p.A1 / g**2, p.A2 / g**2, p.V * g**2, *drawn]

    np.testing.assert_allclose(answers(s, g), answers(1, 1), rtol=1e-8)


@in_any_units
@with_any_penalty
def test_state_evolution_scales(kind, s, g):
    found, plain = (sr.vamp.state_evolution(*model(kind, *units), 6) for units in [(s, g), (1, 1)])
    np.testing.assert_allclose([found.mse / s**2, found.A2 / g**2], [plain.mse, plain.A2], 1e-8)


@in_any_units
@with_any_penalty
def test_vamp_scales(kind, s, g):
    rng = np.random.default_rng(0)
    F = ensembles.Gaussian(1.5).sample(40, rng)
    y = F @ SPARSE.sample(40, rng) + rng.normal(0, 0.1, 60)
    plain = sr.vamp.run(F, y, PENALTIES[kind](1, 1))
    found = sr.vamp.run(g * F, s * g * y, PENALTIES[kind](s, g))
    assert found.iterations == plain.iterations
    np.testing.assert_allclose(found.x / s, plain.x, atol=1e-10)


@pytest.mark.parametrize(("s", "g"), [UNITS[0], UNITS[3]])
@pytest.mark.parametrize("kind", ["net", "power"])
def test_the_optimum_scales(kind, s, g):
    found, plain = sr.optimize(*model(kind, s, g)), sr.optimize(*model(kind, 1, 1))
    name = plain.penalty.strengths[0]
    unit = getattr(PENALTIES[kind](s, g), name) / getattr(PENALTIES[kind](1, 1), name)
    assert getattr(found.penalty, name) / unit == pytest.approx(getattr(plain.penalty, name), 1e-3)
    assert found.prediction.mse / s**2 == pytest.approx(plain.prediction.mse, rel=1e-7)


@pytest.mark.parametrize("factor", [1e-50, 1e25])
@pytest.mark.parametrize("scaled", ["signal", "noise", "penalty", "design"])
@pytest.mark.parametrize("alpha", [0.5, 2])
def test_ridge_keeps_its_closed_form_when_one_thing_is_scaled(alpha, scaled, factor):
    unit = dict.fromkeys(["signal", "noise", "penalty", "design"], 1.0) | {scaled: factor}
    singular, power = np.array([0.5, 1, 2]) * unit["design"], 0.3 * unit["signal"] ** 2
    l2, noise, rank = 0.1 * unit["penalty"], 0.01 * unit["noise"] ** 2, min(alpha, 1)
    seen = np.mean((l2**2 * power + noise * singular**2) / (singular**2 + l2) ** 2)
    design, prior = ensembles.Empirical(alpha, singular), priors.GaussBernoulli(1, power)
    found = sr.predict(design, prior, penalties.Ridge(l2), noise).mse
    np.testing.assert_allclose(found, rank * seen + (1 - rank) * power, rtol=1e-8)


def test_least_squares_follows_a_vanishing_noise():
    found = sr.predict(ensembles.Gaussian(3), SPARSE, penalties.Ridge(0), 1e-102).mse
    np.testing.assert_allclose(found, 1.5e-102, rtol=1e-8)


@pytest.mark.parametrize("make", [penalties.Lasso, lambda l1: penalties.Power(l1, 1)])
def test_a_vanishing_lasso_is_basis_pursuit(make):
    tiny, small = sr.predict(ensembles.Gaussian(0.5), SPARSE, make([1e-50, 1e-10]), 0.01).mse
    assert tiny == pytest.approx(small, rel=1e-6)


def test_a_box_far_from_the_signal_sets_the_error():
    found = sr.predict(ensembles.Gaussian(2), SPARSE, penalties.Box(1e25, 2e25), 0.01).mse
    without = sr.predict(ensembles.Gaussian(2), priors.Discrete([0]), penalties.Box(1, 2), 0).mse
    assert found == pytest.approx(1e50 * without, rel=1e-8)


def test_a_scale_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="power of the signal and the noise must lie between"):
        sr.predict(ensembles.Gaussian(2), SPARSE, penalties.Lasso(1), 1e200)
    with pytest.raises(ValueError, match="mean eigenvalue of FᵀF must lie between"):
        sr.vamp.run(1e-90 * np.eye(2), [1, 2], penalties.Lasso(1))
