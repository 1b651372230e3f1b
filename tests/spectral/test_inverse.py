import numpy as np
import pytest

import spectrisk as sr
from spectrisk import spectral
from spectrisk.spectral.testbeds import Differentiation, PeriodicSobolev, RandomSigns

U = np.linspace(0, 1, 201)


def relative_error(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize("start", [0, -3])
def test_differentiation_returns_the_derivative(start):
    rng = np.random.default_rng(0)
    x = rng.random(400)
    y = 7 + np.sin(1.5 * np.pi * x) + 0.02 * rng.standard_normal(400)
    model = sr.LepskiiRegressor(spectral.Integration(start), fit_intercept=True)
    model.fit(x[:, None] + start, y)
    assert relative_error(model.reconstruct(U + start), 1.5 * np.pi * np.cos(1.5 * np.pi * U)) < 0.2
    assert relative_error(model.predict(U[:, None] + start) - 7, np.sin(1.5 * np.pi * U)) < 0.02


def test_an_operator_has_no_intercept_to_absorb_the_level_of_f():
    def a(x, u):
        return np.exp(-50 * (x - u) ** 2)

    rng, u = np.random.default_rng(0), (np.arange(500) + 0.5) / 500
    x = rng.random((300, 1))
    y = a(x, u) @ (1 + np.sin(2 * np.pi * u)) / 500 + 0.002 * rng.standard_normal(300)
    model = sr.LepskiiRegressor(spectral.IntegralOperator(a)).fit(x, y)
    assert model.intercept_ == 0
    assert relative_error(model.reconstruct(U), 1 + np.sin(2 * np.pi * U)) < 0.04


def test_deconvolution_sharpens_a_blurred_bump():
    def normal(x, variance):
        return np.exp(-(x**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)

    rng = np.random.default_rng(0)
    x = rng.random(300)
    y = normal(x - 0.5, 0.005 + 0.005) + 0.01 * rng.standard_normal(300)
    blur = spectral.IntegralOperator(lambda x, u: normal(x - u, 0.005), nodes=200)
    model = sr.LepskiiRegressor(blur, fit_intercept=False).fit(x[:, None], y)
    truth = normal(U - 0.5, 0.005)
    assert (
        relative_error(model.reconstruct(U), truth)
        < 0.1
        < relative_error(model.predict(U[:, None]), truth)
    )


def test_quadrature_reproduces_the_exact_kernel():
    numerical = spectral.IntegralOperator(lambda x, u: u <= x).kernel(U, U[::3])
    np.testing.assert_allclose(numerical, spectral.Integration().kernel(U, U[::3]), atol=1e-3)


def test_an_operator_refuses_points_outside_its_domain():
    model = sr.LepskiiRegressor(spectral.Integration())
    with pytest.raises(ValueError, match="x must be at least 0"):
        model.fit(U[:, None] - 1, U)
    with pytest.raises(ValueError, match="single column"):
        model.fit(np.column_stack([U, U]), U)
    assert not hasattr(sr.LepskiiRegressor(), "reconstruct")


@pytest.mark.parametrize(
    "bed",
    [
        RandomSigns(r=0.5, s=0.5, n_features=9),
        PeriodicSobolev(r=1, s=0.25, n_features=9),
        Differentiation(r=0.25, n_features=9),
    ],
    ids=lambda bed: type(bed).__name__,
)
def test_a_bed_meets_the_assumptions_and_knows_its_errors(bed):
    sample = bed.sample(40_000, 0.1, np.random.default_rng(0))
    whitened = sample.X / np.sqrt(sample.eigenvalues)
    np.testing.assert_allclose(whitened.T @ whitened / 40_000, np.eye(9), atol=0.03)
    assert np.linalg.norm(sample.X, axis=1).max() <= 1 + 1e-12
    assert np.linalg.norm(sample.truth / sample.eigenvalues**bed.r) == pytest.approx(1)
    errors = sample.errors(sample.truth + 1)
    assert errors.prediction == pytest.approx(np.mean(sample.X.sum(axis=1) ** 2), rel=0.03)
    assert errors.reconstruction == pytest.approx(9)
