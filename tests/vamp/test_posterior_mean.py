from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

import spectrisk as sr
from spectrisk import channels, ensembles, priors, vamp
from spectrisk.transforms import Convolution, Mask, Transform
from spectrisk.vamp.damping import Damper

SPARSE, GAUSSIAN, SIGN = priors.GaussBernoulli(0.15), priors.GaussBernoulli(1), channels.Sign()


def problem(alpha, condition_number, prior, channel, n=2**13, seed=0):
    """On a transform with geometric singular values, whose ensemble comes first."""
    rng, rows = np.random.default_rng(seed), round(alpha * n)
    s = np.geomspace(1, 1 / condition_number, min(rows, n))
    U, V = (ensembles.SubsampledDCT(size / len(s)).operator(len(s), rng) for size in (rows, n))
    F, x0 = Transform(U, s, V), prior.sample(n, rng)
    return ensembles.Empirical(rows / n, s), F, x0, channel.sample(F @ x0, rng)


def error(found, x0):
    return np.mean((found.x - x0) ** 2)


def test_a_priors_posterior_is_bayes_rule():
    prior, tau, r = priors.GaussianMixture([0.5, 0.3, 0.2], [0, 1, -2], [0, 0.5, 2]), 0.3, -0.7

    def moment(k):
        def density(x):
            slabs = 0.3 * stats.norm.pdf(x, 1, 0.5**0.5) + 0.2 * stats.norm.pdf(x, -2, 2**0.5)
            return x**k * slabs * stats.norm.pdf(r, x, tau**0.5)

        return integrate.quad(density, -9, 9)[0] + (k == 0) * stats.norm.pdf(r, 0, tau**0.5) / 2

    mean, square = np.array([moment(1), moment(2)]) / moment(0)
    found = prior.posterior(np.full(20_000, r), tau)  # several chunks
    np.testing.assert_allclose(found, np.outer([mean, square - mean**2], np.ones(20_000)))


@pytest.mark.parametrize("alpha", [0.5, 2])
def test_a_gaussian_prior_gives_the_exact_posterior(alpha):
    rng = np.random.default_rng(0)
    F = ensembles.Geometric(alpha, 30).sample(150, rng)
    y = rng.normal(F @ rng.normal(3, 2**0.5, 150), 0.1**0.5)
    covariance = np.linalg.inv(F.T @ F / 0.1 + np.eye(150) / 2)
    found = vamp.bayes(F, y, priors.GaussianMixture([1], [3], [2]), 0.1)
    np.testing.assert_allclose(found.x, covariance @ (y @ F / 0.1 + 3 / 2), atol=1e-8)
    assert found.mse == pytest.approx(covariance.diagonal().mean())
    assert found.mse == pytest.approx(found.variance.mean())
    assert found.noise_variance == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("alpha", "condition_number", "prior", "noise"),
    [
        (0.4, 1, SPARSE, 1e-4),
        (0.2, 1, SPARSE, 1e-4),
        (0.7, 1e4, SPARSE, 1e-7),
        (0.7, 10, priors.BernoulliLaplace(0.2), 1e-4),
        (0.9, 1, priors.Rademacher(), 0.2),
        (1, 1, priors.Discrete([1, 2]), 0.08),
        (2, 10, priors.GaussBernoulli(0.5), 0.02),
    ],
    ids=lambda part: getattr(part, "kind", None),
)
def test_told_nothing_it_does_as_well_as_told_everything(alpha, condition_number, prior, noise):
    design, F, x0, y = problem(alpha, condition_number, prior, channels.GaussianNoise(noise))
    learned, told = vamp.bayes(F, y), vamp.bayes(F, y, prior, noise)
    assert error(learned, x0) < 1.05 * error(told, x0)
    assert error(told, x0) == pytest.approx(
        sr.bayes_optimal(design, prior, noise).vamp_mse, rel=0.25
    )
    assert learned.mse == pytest.approx(error(learned, x0), rel=0.2)
    assert learned.prior.second_moment == pytest.approx(np.mean(x0**2), rel=0.1)
    if alpha > 0.2:  # below the threshold, the error hides the noise
        assert learned.noise_variance == pytest.approx(noise, rel=0.2)


@pytest.mark.parametrize("baseline", [1, -30, 1000])
def test_a_signal_on_a_baseline_is_recovered_as_well_as_without_it(baseline):
    _, F, x0, y = problem(0.6, 1, SPARSE, channels.GaussianNoise(1e-4), n=2**12)
    found = vamp.bayes(F, y + F @ np.full(2**12, baseline))
    assert error(found, x0 + baseline) < 1.1 * error(vamp.bayes(F, y), x0)
    assert found.mse == pytest.approx(error(found, x0 + baseline), rel=0.25)


def test_a_model_of_the_wrong_scale_is_refused():
    _, F, _, y = problem(0.5, 1, SPARSE, channels.GaussianNoise(1e-4), n=1024)
    with pytest.raises(sr.IllPosedError, match="mean square of the estimate"):
        vamp.bayes(F, 100 * y, SPARSE, 1e-2)
    _, F, _, y = problem(2, 1, SPARSE, channels.GaussianNoise(0.1), n=1024)
    with pytest.raises(sr.IllPosedError, match="mean square of the residual"):
        vamp.bayes(F, y, channel=channels.NoiseMixture([0.9, 0.1], [1e-3, 1e-2]))


def test_state_evolution_refuses_a_prior_without_variance():
    with pytest.raises(ValueError, match="prior's variance"):
        vamp.state_evolution(ensembles.Gaussian(2), priors.Discrete([1]), channel=SIGN)


def test_units_do_not_matter():
    _, F, _, y = problem(0.5, 10, SPARSE, channels.GaussianNoise(1e-4), n=512)
    found, scaled = vamp.bayes(F, y), vamp.bayes(Transform(F.U, F.s * 2.0**-40, F.V), y * 2.0**60)
    np.testing.assert_allclose(scaled.x * 2.0**-100, found.x, atol=1e-9)


@pytest.mark.parametrize("noise_variance", [0, None])
def test_without_noise_the_signal_is_recovered(noise_variance):
    _, F, x0, y = problem(0.6, 10, SPARSE, channels.GaussianNoise(0), n=1024)
    found = vamp.bayes(F, y, noise_variance=noise_variance)
    assert error(found, x0) < 1e-17 and found.mse < 1e-17


def test_a_learned_atom_is_not_taken_for_exact():
    runs = []
    for seed in range(12):
        _, F, x0, y = problem(
            0.8, 1, priors.Rademacher(0.3), channels.GaussianNoise(1e-4), 512, seed
        )
        runs.append((error(found := vamp.bayes(F, y), x0), found.mse))
    assert 0.4 < np.divide(*np.sum(runs, axis=0)) < 2.5


@pytest.mark.parametrize(
    ("alpha", "prior", "channel"),
    [
        (0.5, SPARSE, channels.GaussianNoise(1e-3)),
        (0.8, SPARSE, channels.NoiseMixture([0.9, 0.1], [1e-3, 1])),
        (2, priors.GaussianMixture([0.8, 0.2], [0, 1], [0, 1]), channels.Sign(0.05)),
        (3, priors.GaussBernoulli(0.3, 100), channels.Logistic()),
    ],
    ids=lambda part: getattr(part, "kind", None),
)
def test_runs_follow_state_evolution_which_ends_at_the_formula(alpha, prior, channel):
    errors = []
    for seed in range(8):
        design, F, x0, y = problem(alpha, 5, prior, channel, 2**12, seed)
        found = vamp.bayes(F, y, prior, channel=channel, history=True)
        errors.append(np.mean((found.history.x[[0, 1, 2, -1]] - x0) ** 2, axis=1))
    evolution = vamp.state_evolution(design, prior, channel=channel, iterations=80).mse
    expected = evolution[[0, 1, 2, -1]]
    np.testing.assert_array_less(abs(np.mean(errors, 0) - expected), 4 * stats.sem(errors))
    limit = sr.bayes_optimal(design, prior, channel=channel)
    assert evolution[-1] == pytest.approx(limit.vamp_mse, rel=1e-6)


def test_a_prior_is_learned_from_labels():
    _, F, x0, y = problem(1, 1, SPARSE, SIGN, n=2**12)
    learned, told = (vamp.bayes(F, y, prior, channel=SIGN) for prior in (None, SPARSE))
    misses = [1 - np.corrcoef(found.x, x0)[0, 1] ** 2 for found in (learned, told)]
    assert misses[0] < 1.05 * misses[1] and learned.noise_variance is None
    assert learned.mse / learned.prior.second_moment == pytest.approx(misses[0], rel=0.25)


def test_a_teacher_of_signs_is_recovered_past_the_threshold():
    _, F, x0, y = problem(1.7, 1, priors.Rademacher(), SIGN, n=2**11)
    assert error(vamp.bayes(F, y, priors.Rademacher(), channel=SIGN), x0) < 1e-12


def test_the_perceptrons_limits_are_the_known_ones():
    limit = sr.bayes_optimal(ensembles.Gaussian([1, 2, 5, 20]), GAUSSIAN, channel=SIGN)
    np.testing.assert_allclose(
        limit.test_error, [0.254373, 0.174534, 0.083935, 0.022009], atol=1e-6
    )
    design = ensembles.Gaussian([0.8, 1.2, 1.244, 1.246, 1.492, 1.494])
    limit = sr.bayes_optimal(design, priors.Rademacher(), channel=SIGN)
    np.testing.assert_allclose(limit.test_error[:2], [0.264401, 0.195239], atol=1e-6)
    assert (limit.mse < 1e-12).argmax() == 3 and (limit.vamp_mse < 1e-12).argmax() == 5


def test_the_limit_under_a_channel_reduces_to_known_cases():
    design = ensembles.Geometric([0.18, 0.22, 0.26, 2], 3)
    mixed = sr.bayes_optimal(design, SPARSE, channel=channels.NoiseMixture([0.3, 0.7], [1e-6] * 2))
    plain = sr.bayes_optimal(design, SPARSE, 1e-6)
    assert (plain.mse < plain.vamp_mse / 10).any()  # so the free energies are compared too
    np.testing.assert_allclose([*vars(mixed).values()], [*vars(plain).values()], rtol=1e-5)
    ridge = sr.predict(design, GAUSSIAN, sr.penalties.Ridge(0.1), 0.1)
    np.testing.assert_allclose(sr.bayes_optimal(design, GAUSSIAN, 0.1).test_error, ridge.test_error)
    coins = sr.bayes_optimal(design, SPARSE, channel=channels.Sign(0.5))
    np.testing.assert_allclose([coins.mse, coins.test_error], [[0.15] * 4, [0.5] * 4], rtol=1e-6)


def test_extrapolation_ends_a_spiral_that_damping_cannot():
    turn, damper, x = np.array([[1.05, -0.3], [0.3, 1.05]]), Damper(), np.ones(2)
    for _ in range(140):
        damped = damper.damping * x + (1 - damper.damping) * (turn @ x)
        x, last = damper.extrapolate(x, damped), x
        damper.adapt(x - last)
    assert np.abs(x).max() < 1e-6


def test_damping_adapts_to_a_run_that_would_cycle():
    damper, x = Damper(), np.ones(1)
    for _ in range(60):
        x, last = (damper.damping - 3 * (1 - damper.damping)) * x, x
        damper.adapt(x - last)
    assert abs(x[0]) < 1e-6


def far_from_invariant():
    rng = np.random.default_rng(0)
    spectra = np.loadtxt(Path(__file__).parents[1] / "data/tecator.csv", delimiter=",", skiprows=1)
    yield stats.zscore(spectra[:, :-1])
    yield rng.normal(size=(100, 200)) * np.geomspace(1, 1e-3, 200)
    yield Mask(rng.random(500) < 0.5)


@pytest.mark.parametrize("F", [*far_from_invariant()], ids=["spectra", "uneven columns", "mask"])
def test_a_design_on_which_the_variances_are_wrong_is_refused(F):
    rng = np.random.default_rng(0)
    y = rng.normal(F @ SPARSE.sample(F.shape[1], rng), 0.05)
    for known in (), (SPARSE, 0.05**2):
        with pytest.raises((sr.IllPosedError, sr.ConvergenceError), match="ReplicaRegressor"):
            vamp.bayes(F, y, *known, max_iterations=200)


def test_a_structured_design_is_answered_if_planted_signals_bear_it_out():
    rng, F = np.random.default_rng(0), Convolution([1, 0.5, 0.2], 2**14)
    x0 = SPARSE.sample(2**14, rng)
    found = vamp.bayes(F, rng.normal(F @ x0, 0.03), SPARSE)
    assert found.mse == pytest.approx(error(found, x0), rel=0.2)


def test_noise_that_cannot_be_told_from_the_signal_is_not_guessed():
    _, F, x0, y = problem(0.7, 1, GAUSSIAN, channels.GaussianNoise(0.5), n=2**12)
    with pytest.raises(sr.IllPosedError, match="give noise_variance"):
        vamp.bayes(F, y)
    for known in {"prior": GAUSSIAN}, {"noise_variance": 0.5}:
        found = vamp.bayes(F, y, **known)
        assert found.mse == pytest.approx(error(found, x0), rel=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_iterations": 2}, "did not converge in 2"),
        ({"channel": SIGN}, "needs labels −1 and 1"),
        ({"channel": SIGN, "noise_variance": 1}, "not both"),
        ({"channel": channels.Poisson()}, r"does not define noise\(\)"),
        ({"channel": channels.Sign([0, 0.1])}, "one channel"),
        ({"channel": channels.NoiseMixture([0.5, 0.5], [0, 1])}, "above 0"),
        ({"prior": priors.GaussBernoulli([0.1, 0.2])}, "one prior"),
        ({"prior": sr.penalties.Lasso(1)}, "spectrisk.priors"),
        ({"prior": priors.Discrete([1])}, "prior's variance"),
        ({"prior": priors.GaussBernoulli(1, 1e-3), "noise_variance": 1e-3}, "contradict"),
        ({"noise_variance": -1}, "at least 0"),
        ({"y": np.zeros(64)}, "all zeros"),
    ],
)
def test_bad_input_is_named(options, message):
    _, F, _, y = problem(0.5, 1, SPARSE, channels.GaussianNoise(1e-3), n=128)
    with pytest.raises((ValueError, TypeError, sr.ConvergenceError), match=message):
        vamp.bayes(F, **{"y": y} | options)
