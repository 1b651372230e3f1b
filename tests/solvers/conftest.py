from pathlib import Path

import numpy as np
import pytest

from spectrisk.priors import GaussBernoulli


@pytest.fixture(params=["native", "cvxpy"])
def solver(request):
    return request.param


@pytest.fixture
def draw():
    """A function from an ensemble and N to a design and its noisy responses."""
    rng = np.random.default_rng(0)

    def draw(design, n_features, rho=0.3, noise_variance=0.01):
        F = design.sample(n_features, rng)
        noise = np.sqrt(noise_variance) * rng.standard_normal(len(F))
        return F, F @ GaussBernoulli(rho).sample(n_features, rng) + noise

    return draw


@pytest.fixture
def assert_optimal():
    """The elastic net's conditions of optimality, which also demand exact zeros."""

    def check(F, y, x, l1, l2=0.0, rtol=1e-5):
        l1, l2 = np.asarray(l1)[..., None], np.asarray(l2)[..., None]
        correlation = ((y - x @ F.T) @ F - l2 * x) / l1
        assert (
            np.where(x == 0, np.abs(correlation) - 1, np.abs(correlation - np.sign(x))).max()
            <= rtol
        )

    return check


@pytest.fixture(scope="session")
def tecator():
    table = np.loadtxt(Path(__file__).parents[1] / "data/tecator.csv", delimiter=",", skiprows=1)
    return table[:, 1:], table[:, 0]
