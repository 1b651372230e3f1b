import numpy as np
import pytest

from spectrisk import spectral
from spectrisk.spectral.testbeds import RandomSigns


def residual(X, y):
    return spectral.residual_noise(spectral.decompose(X, y, fit_intercept=True).projection)


def samples(n, p, noise_std, r=0.5, draws=60):
    rng = np.random.default_rng(0)
    return [
        RandomSigns(r=r, s=0.5, n_features=p).sample(n, noise_std, rng)[:2] for _ in range(draws)
    ]


def test_a_tall_design_gives_the_classical_estimate():
    X, y = samples(50, 10, 0.1, draws=1)[0]
    rss = np.linalg.lstsq(np.column_stack([X, np.ones(50)]), y)[1][0]
    assert residual(X, y) == pytest.approx(rss / 39)


@pytest.mark.parametrize("p", [10, 90, 100, 300])
def test_both_estimates_are_nearly_unbiased(p):
    rng, data = np.random.default_rng(1), samples(100, p, 0.1)
    split = [spectral.split_noise(spectral.decompose(X, y + 3, True), rng) for X, y in data]
    assert np.mean([residual(X, y) for X, y in data]) == pytest.approx(0.01, rel=0.1)
    assert np.mean(split) == pytest.approx(0.01, rel=0.2)


def test_little_signal_is_taken_for_noise_near_interpolation():
    plain, mended = [], []
    for X, y in samples(100, 400, 1e-4, r=0.25):
        projection = spectral.decompose(X, y, fit_intercept=True).projection
        plain.append(np.mean(projection.scores[50:] ** 2))
        mended.append(spectral.residual_noise(projection))
    assert np.median(plain) > 20e-8
    assert 0.5e-8 < np.median(mended) < 4e-8


@pytest.mark.parametrize(("n", "p"), [(10, 8), (20, 17), (30, 28)])
def test_a_few_residual_degrees_of_freedom_outweigh_a_strong_signal(n, p):
    rng = np.random.default_rng(0)
    designs = rng.standard_normal((200, n, p))
    estimates = [residual(X, X @ rng.normal(size=p) + rng.normal(0, 0.1, n)) for X in designs]
    assert 0.5 < np.median(estimates) / 0.01 < 2


@pytest.mark.parametrize("jitter", [0, 1e-7])
def test_several_copies_of_every_sample_weigh_as_one(jitter):
    X, y = samples(40, 200, 0.1, draws=1)[0]
    copies = np.repeat(X, 4, axis=0) * np.random.default_rng(0).normal(1, jitter, (160, 200))
    assert residual(copies, np.repeat(y, 4)) == pytest.approx(4 * residual(X, y), rel=0.02)


def test_replicates_with_their_own_noise_show_its_level():
    rng, X = np.random.default_rng(0), samples(40, 10, 0.1, draws=1)[0][0].repeat(4, axis=0)
    found = [residual(X, X[:, 0] + rng.normal(0, 0.1, 160)) for _ in range(40)]
    assert np.mean(found) == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("jitter", [0, 1e-7])
@pytest.mark.parametrize("kernel", [False, True])
def test_copied_samples_do_not_pass_for_an_absence_of_noise(kernel, jitter):
    X, y = samples(60, 200, 0.1, draws=1)[0]
    rows = np.r_[:60, :20, :5]
    copies = X[rows] * np.random.default_rng(0).normal(1, jitter, (85, 200))
    copies = copies @ copies.T if kernel else copies
    decompose = spectral.decompose_kernel if kernel else spectral.decompose
    projection = decompose(copies, y[rows], fit_intercept=True).projection
    assert projection.repeats == 25
    assert 0.7 < spectral.residual_noise(projection) / residual(X, y) < 2


def test_too_few_samples_are_refused():
    with pytest.raises(ValueError, match="one sample"):
        residual([[1.0]], [1.0])
    with pytest.raises(ValueError, match="four samples"):
        spectral.split_noise(spectral.decompose(np.eye(3), [1, 2, 3]), np.random.default_rng(0))
