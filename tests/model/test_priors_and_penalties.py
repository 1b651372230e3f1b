import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from spectrisk import penalties, priors

strength = st.floats(1e-3, 10)
any_penalty = st.one_of(
    st.builds(penalties.ElasticNet, st.just(0) | strength, st.just(0) | strength),
    st.builds(penalties.NonNegativeElasticNet, strength, strength),
    st.builds(penalties.Box, st.floats(-2, 0.5), st.floats(0.6, 3) | st.just(np.inf)),
    st.builds(penalties.Huber, strength, strength),
    st.builds(penalties.Power, strength, st.just(1) | st.floats(1, 8)),
)


@given(any_penalty, st.floats(-5, 5), strength)
def test_prox_beats_every_point_of_a_grid(penalty, v, step):
    def objective(x):
        return penalty.value(x) + (x - v) ** 2 / (2 * step)

    x = penalty.prox(np.array([v]), step)
    rivals = np.concatenate([np.linspace(-6, 6, 2001), x + 1e-5, x - 1e-5])
    assert objective(x) <= objective(rivals).min() * (1 + 1e-13)


@given(any_penalty, strength)
def test_prox_slope_integrates_to_the_prox(penalty, step):
    v = np.linspace(-5, 5, 20_001)
    slope, x = penalty.prox_slope(v, step), penalty.prox(v, step)
    assert np.trapezoid(slope, v) == pytest.approx(x[-1] - x[0], abs=2e-3)
    assert slope.max() <= 1 / (1 + step * penalty.strong_convexity) + 1e-6


def test_a_path_yields_its_penalties():
    path = penalties.ElasticNet(l1=[1, 2, 3], l2=0.5)
    assert path.shape == (3,)
    assert (path.at(1).l1, path.at(1).l2, path.at(1).shape) == (2, 0.5, ())


def test_the_laplace_mixture_is_laplace():
    prior = priors.BernoulliLaplace(rho=0.4, scale=2)
    frequency = np.geomspace(1e-2, 1e2, 30)[:, None]
    characteristic = np.exp(-(frequency**2) * prior.variances / 2) @ prior.weights
    np.testing.assert_allclose(
        characteristic, 0.6 + 0.4 / (1 + 4 * frequency[:, 0] ** 2), atol=1e-7
    )


@pytest.mark.parametrize(
    "prior",
    [
        priors.GaussBernoulli(0.3, variance=2),
        priors.Rademacher(0.5),
        priors.BernoulliLaplace(0.3),
        priors.GaussianMixture([0.2, 0.8], [-1, 2], [0, 0.5]),
        priors.Empirical(np.random.default_rng(0).exponential(size=5000)),
    ],
)
def test_samples_have_the_second_moment(prior):
    squares = prior.sample(100_000, np.random.default_rng(1)) ** 2
    assert abs(squares.mean() - prior.second_moment) < 4 * stats.sem(squares)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: priors.GaussBernoulli(1.5), "rho must be at least 0 and at most 1"),
        (lambda: priors.GaussianMixture([0.5, 0.4], [0, 1], [1, 1]), "sum to 1"),
        (lambda: priors.GaussianMixture([1], [0, 1], [1]), "same length"),
        (lambda: penalties.ElasticNet(l1=[0.1, -1]), "l1 must be at least 0, got -1"),
        (lambda: penalties.ElasticNet(l2="much"), "l2 must hold real numbers"),
        (lambda: penalties.Power(1, 0.5), "p must be at least 1"),
        (lambda: penalties.Box(1, 0), "low must be less than high"),
    ],
)
def test_impossible_parameters_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
