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
    assert p.residual <= 1e-9
    assert 0 < p.mse < np.inf
    # The active fraction is found by bisection on the prox, apart from the equations.
    assert p.active_fraction == pytest.approx(p.V * (p.A1 + l2), rel=1e-8, abs=1e-12)


def test_bracketing_alone_finds_newtons_root(monkeypatch):
    arguments = ensembles.Gaussian(0.05), priors.GaussBernoulli(0.01), penalties.Lasso(1e-3), 1e-4
    expected = sr.predict(*arguments).mse
    monkeypatch.setattr(root, "_NEWTON_STEPS", 1)
    assert sr.predict(*arguments).mse == pytest.approx(expected, rel=1e-8)


def test_a_missed_root_is_an_error(monkeypatch):
    monkeypatch.setattr(root, "_NEWTON_STEPS", 1)
    monkeypatch.setattr(root, "_bracket", root._first_guess)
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
