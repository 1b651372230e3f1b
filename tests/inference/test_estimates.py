import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import spectrisk as sr
from spectrisk import ensembles, priors
from spectrisk.inference.design import Design
from spectrisk.inference.learning import learn
from spectrisk.inference.observation import Data, Observation
from spectrisk.inference.prior import Posterior, fit_prior
from spectrisk.inference.variances import fit_variances, noise_resolution
from spectrisk.penalties import ElasticNet


def planted(design, noise_variance, seed=0, N=400):
    rng = np.random.default_rng(seed)
    F, x0 = design.sample(N, rng), priors.GaussBernoulli(0.15).sample(N, rng)
    return F, F @ x0 + rng.normal(scale=noise_variance**0.5, size=len(F)), x0


@given(st.integers(2, 30), st.integers(2, 30), st.booleans(), st.integers(0, 99))
def test_decomposition_agrees_with_the_svd(M, N, centred, seed):
    rng = np.random.default_rng(seed)
    F, y = rng.standard_normal((M, N)), rng.standard_normal(M)
    F, y = F - centred * F.mean(axis=0), y - centred * y.mean()
    design = Design(F, centred)
    singular = np.linalg.svdvals(F)[: min(M - centred, N)]
    np.testing.assert_allclose(design.eigenvalues[::-1], singular**2, rtol=1e-7)
    coordinates, outside = design.coordinates(y), Data(design, y).outside
    np.testing.assert_allclose(outside, y - F @ np.linalg.lstsq(F, y, 1e-10)[0], atol=1e-7)
    assert coordinates @ coordinates + outside @ outside == pytest.approx(y @ y)
    assert design.directions[1].sum() == M - centred


@pytest.mark.parametrize(("condition", "dtype"), [(10, np.float32), (1000, np.float64)])
def test_single_precision_is_used_only_where_it_costs_no_accuracy(condition, dtype):
    ensemble = ensembles.Geometric(0.8, condition)
    F, y, _ = planted(ensemble, 1e-17, N=750)
    data = Data(Design(F), y)
    assert data.design.basis.dtype == dtype
    singular = ensemble.draw_singular_values(600, None)
    np.testing.assert_allclose(data.design.eigenvalues[::-1], singular**2, rtol=1e-4)
    seen = learn(data, Observation(data, np.zeros(750))).observation
    assert 0.7e-17 < seen.noise_variance < 1.4e-17


@pytest.mark.parametrize("l2", [0, 0.3])
def test_a_fit_reveals_the_fixed_point_of_the_theory(l2):
    ensemble, penalty = ensembles.Gaussian(0.8), ElasticNet(0.1, l2)
    theory = sr.predict(ensemble, priors.GaussBernoulli(0.15), penalty, 0.02)
    F, y, x0 = planted(ensemble, 0.02, N=1000)
    x = sr.solve(F, y, penalty).x
    seen = Observation.of_fit(Data(Design(F), y), x, l2)
    assert pytest.approx(theory.A2, rel=0.15) == seen.step.A2
    np.testing.assert_allclose(penalty.prox(seen.r1, 1 / seen.step.A1), x, atol=1e-4)
    assert stats.kstest((seen.r1 - x0) / seen.tau1**0.5, "norm").pvalue > 1e-3


@given(st.integers(0, 40), st.sampled_from([0, 1e-3, 10]))
def test_every_count_of_active_coefficients_has_a_step(active, l2):
    design = Design(np.random.default_rng(0).standard_normal((20, 40)))
    step = design.linear_step(active, l2)
    expected = np.clip(active, 0.5, 39.5 if l2 else 19.5) / 40
    assert step.V * (step.A1 + l2) == pytest.approx(expected)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize(("alpha", "noise"), [(0.6, 0.5), (2, 1e-12), (1, 1.0)])
def test_variances_come_with_honest_standard_errors(alpha, noise, known):
    rng = np.random.default_rng(1)
    design = Design(ensembles.Gaussian(alpha).sample(300, rng))
    eigenvalues, counts = design.directions
    z = []
    for _ in range(100):
        squares = (noise + 2 * eigenvalues) * 2 * rng.gamma(counts / 2)
        fit = fit_variances(design, squares, noise if known else None)
        z.append((fit.mean(fit.tau2) - 2) / fit.std(fit.tau2))
        assert abs(fit.mean(fit.noise) - noise) <= 1e-9 * noise + 8 * fit.std(fit.noise)
    assert abs(np.mean(z)) < 0.4
    assert 0.75 < np.std(z) < 1.3


def test_a_flat_spectrum_has_no_resolution():
    rng = np.random.default_rng(0)
    assert noise_resolution(Design(ensembles.Orthogonal(0.5).sample(100, rng))) < 1e-6
    # Two equal halves, one of pure noise: the shares of signal are 0 and nearly 1.
    tall = Design(ensembles.Orthogonal(2).sample(100, rng))
    assert noise_resolution(tall) == pytest.approx(np.sqrt(200) / 2, rel=0.1)


@pytest.mark.parametrize(
    "prior", [priors.GaussBernoulli(0.2), priors.Rademacher(0.3), priors.Discrete([0, 2, 50])]
)
def test_the_fitted_prior_predicts_the_error_of_thresholding(prior):
    rng = np.random.default_rng(2)
    x0 = prior.sample(20000, rng)
    noisy = x0 + rng.normal(scale=0.3, size=len(x0))
    fitted = fit_prior(noisy, 0.09)
    x = ElasticNet(0.4).prox(noisy, 1.0)
    loss = Posterior(fitted, noisy, 0.09).loss(x)[0]
    assert loss == pytest.approx(np.mean((x - x0) ** 2), rel=0.1)


@pytest.mark.parametrize("dust", [0, 0.6])
def test_a_frugal_prior_finds_small_coefficients_only_where_there_are_some(dust):
    rng, losses = np.random.default_rng(0), []
    for _ in range(200):
        x0 = 20 * (np.arange(800) < 8) + dust * rng.standard_normal(800)
        noisy = x0 + rng.standard_normal(800)
        x = ElasticNet(2).prox(noisy, 1.0)
        posterior = Posterior(fit_prior(noisy, 1.0, frugal=True), noisy, 1.0)
        losses.append((posterior.loss(x)[0], np.mean((x - x0) ** 2)))
    estimate, true = np.mean(losses, axis=0)
    assert estimate == pytest.approx(true, rel=0.12)


def test_the_posterior_of_a_gaussian_prior_is_the_closed_form():
    noisy = np.array([-2.0, 0.0, 1.0])
    posterior = Posterior(priors.GaussBernoulli(1, variance=3), noisy, 1.0)
    np.testing.assert_allclose(posterior.mean, 0.75 * noisy)
    assert posterior.variance == pytest.approx(0.75)
    squares = stats.ncx2(1, (0.75 * noisy) ** 2 / 0.75, scale=0.75)
    expected = squares.mean().mean(), squares.var().sum() ** 0.5 / 3
    assert posterior.loss(np.zeros(3)) == pytest.approx(expected)


def test_learning_sharpens_the_observation_and_keeps_it_honest():
    F, y, x0 = planted(ensembles.Gaussian(0.6), 1e-4)
    data = Data(Design(F), y)
    start = Observation(data, np.zeros(400))
    seen = learn(data, start).observation
    assert seen.tau1 < start.tau1 / 100
    assert seen.tau1 == pytest.approx(np.mean((seen.r1 - x0) ** 2), rel=0.3)
    assert seen.noise_variance == pytest.approx(1e-4, rel=0.4)
