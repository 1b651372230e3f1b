import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import spectrisk as sr
from spectrisk import ensembles, penalties, priors


def posterior(prior, r, tau):
    """The mean and variance of x₀ given r, and r's log-density."""
    spread, offset = prior.variances + tau, r[:, None] - prior.means
    logs = np.log(prior.weights) - (offset**2 / spread + np.log(2 * np.pi * spread)) / 2
    shares, means = special.softmax(logs, 1), prior.means + prior.variances / spread * offset
    mean = np.vecdot(shares, means)
    variance = np.vecdot(shares, (means - mean[:, None]) ** 2 + prior.variances * tau / spread)
    return mean, variance, special.logsumexp(logs, 1)


def scalar(prior, tau):
    """The mmse and the information, by the trapezoidal rule."""
    r = np.sqrt(tau) * np.sinh(np.linspace(-1, 1, 4001) * np.arcsinh(12 * np.sqrt(1 + 1 / tau)))
    _, variance, log = posterior(prior, r, tau)
    mmse, entropy = integrate.simpson(np.exp(log) * [variance, -log], r)
    return mmse, entropy - np.log(2 * np.pi * np.e * tau) / 2


def bayes_vamp(design, prior, noise, rng, n=400):
    """The error after 40 iterations on one draw."""
    F, x0 = design.sample_reduced(n, rng), prior.sample(n, rng)
    y, (values, U) = rng.normal(F @ x0, noise**0.5), np.linalg.eigh(F @ F.T)
    r2, tau2, W = np.full(n, prior.weights @ prior.means), x0.var(), U.T @ F
    for _ in range(40):
        gain = tau2 / (noise + tau2 * values)
        fitted = gain @ values / n
        r1, tau1 = r2 + (gain * ((y - F @ r2) @ U)) @ W / fitted, tau2 * (1 / fitted - 1)
        x, variance, _ = posterior(prior, r1, tau1)
        slope = variance.mean() / tau1
        r2, tau2 = (
            (r2 + (x - slope * r1) / (1 - slope)) / 2,
            (tau2 + tau1 * slope / (1 - slope)) / 2,
        )
    return np.mean((x - x0) ** 2)


def test_known_values():
    design, prior = ensembles.Gaussian([2, 0.5]), priors.GaussBernoulli([0.3, 0.2])
    best = sr.bayes_optimal(design, prior, 0.01)
    np.testing.assert_allclose([best.mse, best.vamp_mse], [[0.005703385, 0.0110592]] * 2, rtol=1e-6)


@pytest.mark.parametrize(
    "design",
    [
        ensembles.Gaussian([0.01, 0.7, 1, 30]),
        ensembles.Orthogonal([0.3, 2]).with_unit_rows(),
        ensembles.Geometric(0.8, 1e5),
        ensembles.GaussianProduct(2, inner=0.5),
    ],
)
def test_ridge_is_optimal_for_a_gaussian_prior_in_any_units(design):
    variance = np.array([1e-30, 1, 1e30])[:, None, None]
    ratio = np.array([1e-12, 0.1, 1e9])[:, None]
    ridge = sr.predict(design, priors.GaussBernoulli(1), penalties.Ridge(ratio), ratio).mse
    best = sr.bayes_optimal(design, priors.GaussBernoulli(1, variance), ratio * variance)
    np.testing.assert_allclose([best.mse, best.vamp_mse], [variance * ridge] * 2, rtol=1e-7)


@pytest.mark.parametrize(
    ("design", "prior", "noise", "hard"),
    [
        (ensembles.Geometric(0.8, 10), priors.GaussBernoulli(0.2), 0.01, False),
        (ensembles.Orthogonal(0.6), priors.Discrete([0, 1, 3], [0.6, 0.3, 0.1]), 0.2, False),
        (ensembles.Gaussian(0.3), priors.Rademacher(), 1e-4, True),
    ],
)
def test_runs_of_bayes_vamp_end_where_predicted(design, prior, noise, hard):
    rng = np.random.default_rng(0)
    errors = [bayes_vamp(design, prior, noise, rng) for _ in range(30)]
    best = sr.bayes_optimal(design, prior, noise)
    assert abs(np.mean(errors) - best.vamp_mse) < 3.5 * stats.sem(errors) < 0.25 * best.vamp_mse
    assert best.mse < 1e-9 if hard else best.mse == best.vamp_mse


def test_the_optimum_jumps_where_the_gaussian_potentials_minima_are_level():
    prior, noise, alpha = priors.GaussBernoulli(0.2), 1e-5, np.linspace(0.26, 0.38, 25)
    tau = np.geomspace(noise, 1, 600)
    mmse, information = np.transpose([scalar(prior, t) for t in tau])
    excess = alpha[:, None] * (tau - noise)  # the error that would give this τ₁
    potential = information + alpha[:, None] / 2 * np.log(tau / noise) - excess / (2 * tau)
    best = sr.bayes_optimal(ensembles.Gaussian(alpha), prior, noise)
    np.testing.assert_allclose(best.mse, mmse[potential.argmin(1)], rtol=0.02)
    assert 5 < np.sum(best.vamp_mse > 100 * best.mse) < 20


@pytest.mark.parametrize(
    ("prior", "continuous"), [(priors.GaussBernoulli(0.4), 0.4), (priors.Rademacher(), 0)]
)
def test_noiseless_thresholds_are_sharp(prior, continuous):
    slope = optimize.minimize_scalar(lambda t: -scalar(prior, t)[0] / t, bounds=(0.01, 2))
    alpha = -slope.fun + np.array([-1e-6, 1e-6])
    best = sr.bayes_optimal(ensembles.Gaussian(alpha), prior, 0)
    assert best.vamp_mse[0] > 0.01 and best.vamp_mse[1] == 0 and not best.mse.any()
    if continuous:
        near = sr.bayes_optimal(
            ensembles.Orthogonal(continuous + np.array([-1e-6, 1e-6])), prior, 0
        )
        assert near.mse[0] == near.vamp_mse[0] > 0.1 and near.mse[1] == 0


@pytest.mark.parametrize("seed", range(8))
def test_no_lasso_beats_it_and_more_rows_or_less_noise_never_hurt(seed):
    rng = np.random.default_rng(seed)
    variances = 10 ** rng.uniform(-4, 1, 3) * rng.integers(0, 2, 3)
    prior = priors.GaussianMixture(rng.dirichlet([0.5] * 3), rng.normal(size=3), variances)
    design = ensembles.Gaussian(np.geomspace(0.05, 5, 12)).with_unit_rows()
    noise = np.array([0, 1e-6, 1e-3, 1])[:, None]
    best = sr.bayes_optimal(design, prior, noise)
    lasso = sr.predict(design, prior, penalties.Lasso(0.05), noise).mse
    assert np.all(best.mse <= best.vamp_mse) and np.all(best.vamp_mse <= lasso)
    # An oracle that is told a coordinate's component, and all other coordinates, does.
    gain, noise = design.mean_eigenvalue[:, None], noise[..., None] + 1e-300
    oracle = (prior.variances * noise / (noise + gain * prior.variances)) @ prior.weights
    assert np.all(best.mse >= oracle * (1 - 1e-6) - 1e-200)
    for errors in best.mse, best.vamp_mse:
        assert np.diff(errors, axis=0).min() > -1e-12 and np.diff(errors, axis=1).max() < 1e-12


def test_a_large_sample_stands_for_its_law_and_a_constant_is_known():
    sample, design = stats.norm.ppf((np.arange(5000) + 0.5) / 5000), ensembles.Gaussian(2)
    found, law = (
        sr.bayes_optimal(design, p, 0.1)
        for p in (priors.Empirical(sample), priors.GaussBernoulli(1))
    )
    assert found.mse == pytest.approx(law.mse, rel=1e-3)
    assert not sr.bayes_optimal(design, priors.Discrete([3]), [0, 1]).mse.any()


@pytest.mark.parametrize(
    ("design", "noise", "message"),
    [
        (ensembles.Correlated(1, [1, 2]), 1, "not rotationally invariant"),
        (ensembles.Fixed(np.eye(2)), 1, "from_matrix"),
        (ensembles.Gaussian([1, 2]), [1, 2, 3], "do not broadcast"),
        (ensembles.Gaussian(1), 1e-40, "must be 0, or above"),
        (ensembles.Gaussian(1), -1, "at least 0"),
    ],
)
def test_what_is_outside_the_formula_is_refused(design, noise, message):
    with pytest.raises(ValueError, match=message):
        sr.bayes_optimal(design, priors.Rademacher(), noise)
