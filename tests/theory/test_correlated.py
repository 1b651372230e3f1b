import numpy as np
import pytest
from scipy import linalg, stats

import spectrisk as sr
from spectrisk import channels, ensembles, losses, penalties, priors
from spectrisk.theory.correlated import predict_correlated

N = 120
TOEPLITZ = linalg.toeplitz(0.8 ** np.arange(N))
SINGULAR = np.where(np.arange(N) % 3, 1 / np.arange(1, N + 1), 0)
FIELDS = "mse", "prediction_error", "training_residual", "overlap", "self_overlap", "test_error"


def predict(design, prior, l2, noise):
    ridge, channel = penalties.Ridge(l2), channels.GaussianNoise(noise)
    return predict_correlated(design, prior, ridge, losses.Squared(), channel)


@pytest.mark.parametrize(
    ("design", "prior", "l2"),
    [
        (ensembles.Correlated(0.5, TOEPLITZ), priors.Fixed(np.sin(np.arange(N) / 2)), 0.1),
        (ensembles.Correlated(0.5, TOEPLITZ), priors.Discrete([1, 3]), 0),
        (ensembles.Correlated(2, TOEPLITZ).with_unit_rows(), priors.Discrete([0, 1]), 1),
        (ensembles.Correlated(1.5, SINGULAR), priors.GaussBernoulli(0.5), 0),
        (ensembles.Correlated(0.4, SINGULAR).with_unit_rows(), priors.Fixed(SINGULAR + 1), 0.05),
    ],
)
def test_every_field_agrees_with_simulation(design, prior, l2):
    rng, noise, draws = np.random.default_rng(0), 0.2, []
    for _ in range(100):
        F, x0 = design.sample(N, rng), prior.sample(N, rng)
        y = rng.normal(F @ x0, noise**0.5)
        x = np.linalg.solve(F.T @ F + (l2 + 1e-9) * np.eye(N), F.T @ y)
        error, fresh = x - x0, design.sample(N, rng)
        in_sample = np.sum((F @ error) ** 2) / N, np.mean((y - F @ x) ** 2)
        test = noise + np.mean((fresh @ error) ** 2)
        draws.append([error @ error / N, *in_sample, x @ x0 / N, x @ x / N, test])
    found = predict(design, prior, l2, noise)
    formula = np.array([getattr(found, name) for name in FIELDS])
    slack = 4 * stats.sem(draws) + 2 / N * formula + 1e-9
    np.testing.assert_array_less(np.abs(np.mean(draws, axis=0) - formula), slack)


def test_a_white_covariance_gives_the_replica_formula_on_a_grid():
    alpha, l2 = np.array([0.01, 0.5, 1, 3, 1e4])[:, None], np.geomspace(1e-8, 1e6, 8)
    prior, white = priors.GaussBernoulli(0.3), ensembles.Correlated(alpha, np.ones(50))
    gaussian = ensembles.Gaussian(alpha)
    for ours, theirs in (white, gaussian), (white.with_unit_rows(), gaussian.with_unit_rows()):
        found, known = (
            predict(ours, prior, l2, 0.1),
            sr.predict(theirs, prior, penalties.Ridge(l2), 0.1),
        )
        for name in FIELDS[:3]:
            np.testing.assert_allclose(getattr(found, name), getattr(known, name), rtol=1e-7)


def test_the_ridgeless_limit_has_its_closed_form_and_its_pole():
    prior, noise = priors.Rademacher([[0.5], [1]]), 0.3
    found = predict(ensembles.Correlated([0.25, 4], np.ones(40)), prior, 0, noise)
    wide, tall = prior.second_moment[:, 0] * 0.75 + noise * 0.25**2 / 0.75, noise * 4 / 3
    np.testing.assert_allclose(found.mse, np.c_[wide, [tall, tall]], rtol=1e-12)
    np.testing.assert_allclose(found.effective_l2[0], [3, 0], rtol=1e-12)
    square = ensembles.Correlated(2 / 3, SINGULAR)
    assert predict(square, priors.Rademacher(), 0, 0).mse == pytest.approx(1 / 3)
    with pytest.raises(sr.IllPosedError, match="infinite"):
        predict(square, prior, 0, noise)


@pytest.mark.parametrize("seed", range(5))
def test_condensing_a_long_spectrum_loses_nothing(seed):
    rng = np.random.default_rng(seed)
    s = np.arange(1, 20_001) ** -rng.uniform(0.5, 4) * 10 ** rng.uniform(-20, 20)
    x0, rows = rng.normal(size=len(s)) * (s / s[0]) ** rng.uniform(0, 1), 10 ** rng.uniform(1, 6)
    l2, noise = s[0] * np.geomspace(1e-12, 10, 7), s[0] / rows
    found = predict(ensembles.Correlated(rows / len(s), s), priors.Fixed(x0), l2, noise)
    kappa = found.effective_l2
    h = s / (s + kappa[:, None])
    np.testing.assert_allclose(kappa * h.sum(1) / rows + l2, kappa, rtol=1e-10)
    test = (noise + kappa**2 * (h**2 @ (x0**2 / s)) / rows) / (1 - (h**2).sum(1) / rows)
    np.testing.assert_allclose(found.test_error, test, rtol=1e-9)


def test_columns_in_very_different_units_keep_their_small_eigenvalues():
    units = np.random.default_rng(0).permutation(np.geomspace(1e-6, 1e6, N))
    design = ensembles.Correlated(2, TOEPLITZ * np.outer(units, units))
    least_squares = 0.2 * np.mean(np.linalg.inv(TOEPLITZ).diagonal() / units**2)
    assert predict(design, priors.Rademacher(), 0, 0.1).mse == pytest.approx(least_squares)


def test_no_penalty_is_the_limit_of_ridge_on_an_invariant_design():
    prior, weak = priors.GaussBernoulli(0.2), penalties.Ridge(1e-9)
    limit = sr.predict(ensembles.Gaussian(0.5), prior, weak, 0.1).mse
    white = ensembles.Correlated(0.5, np.ones(N))
    assert predict(white, prior, 0, 0.1).mse == pytest.approx(limit)
    with pytest.raises(ValueError, match=r"alpha \(2,\), the penalty \(3,\) do not broadcast"):
        predict(ensembles.Correlated([1, 2], np.ones(N)), prior, [1, 2, 3], 0.1)
