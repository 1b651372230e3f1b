import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from spectrisk.channels import GaussianNoise
from spectrisk.losses import Squared

numbers = st.floats(-5, 5)


@given(numbers, numbers, numbers)
def test_the_squared_loss_agrees_with_its_numerical_derivative_and_conjugate(y, z, slope):
    loss = Squared()
    difference = (loss.value(y, z + 1e-4) - loss.value(y, z - 1e-4)) / 2e-4
    conjugate = -optimize.minimize_scalar(lambda t: loss.value(y, t) - slope * t).fun
    assert loss.derivative(y, z) == pytest.approx(difference, abs=1e-8)
    gap = loss.value(y, z) + conjugate - slope * z
    assert loss.fenchel_gap(y, z, slope) == pytest.approx(gap, abs=1e-8)


def test_gaussian_noise_is_normal_about_the_clean_response():
    z = np.linspace(-9, 9, 5000)
    noise = GaussianNoise(4).sample(z, np.random.default_rng(0)) - z
    assert stats.kstest(noise, stats.norm(scale=2).cdf).pvalue > 1e-3
    with pytest.raises(ValueError, match="needs one channel"):
        GaussianNoise([1, 2]).sample(z, np.random.default_rng(0))
