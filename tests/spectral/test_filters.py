import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectrisk import spectral

T = np.geomspace(1e-9, 1, 1000)
LAMBDAS = np.geomspace(1e-7, 50, 60)[:, None]
each_filter = pytest.mark.parametrize("filter", spectral.FILTERS.values(), ids=spectral.FILTERS)


def bias_constant(filter, nu):
    return (np.exp(filter.log_residual(T, LAMBDAS, 1.0)) * (T / LAMBDAS) ** nu).max()


@each_filter
def test_the_constants_d_and_e_are_sharp_bounds(filter):
    zeta = filter(T, LAMBDAS)
    assert 0.99 * filter.D <= np.abs(T * zeta).max() <= filter.D * (1 + 1e-12)
    assert 0.99 * filter.E <= np.abs(LAMBDAS * zeta).max() <= filter.E * (1 + 1e-12)


@each_filter
@given(share=st.floats(0, 1))
def test_the_residual_is_bounded_up_to_the_qualification(filter, share):
    top = min(filter.qualification, 6)
    for nu in (0, share * top, top):
        assert bias_constant(filter, nu) <= filter.gamma(nu) * (1 + 1e-9) < np.inf


@pytest.mark.parametrize("filter", [spectral.Tikhonov(), spectral.IteratedTikhonov(2)])
def test_no_bound_holds_past_the_qualification(filter):
    nu = filter.qualification + 0.5
    assert bias_constant(filter, nu) > 1000
    assert filter.gamma(nu) == np.inf


@pytest.mark.parametrize("iterations", [0, 1.5, "2"])
def test_iterations_are_a_positive_integer(iterations):
    with pytest.raises(ValueError, match="positive integer"):
        spectral.IteratedTikhonov(iterations)
