"""The two solvers against each other, on awkward problems."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from spectrisk.penalties import Box, ElasticNet, Huber, NonNegativeElasticNet
from spectrisk.solvers import solve


@st.composite
def problems(draw, decades):
    M, N = draw(st.integers(1, 25)), draw(st.integers(1, 25))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    F, y = rng.standard_normal((M, N)), rng.standard_normal(M)
    match draw(st.sampled_from(["plain", "ties", "booleans", "duplicates", "low rank", "uneven"])):
        case "ties":
            return F.round().astype(int), y.round().astype(np.int8)
        case "booleans":
            return F > 0, y > 0
        case "duplicates":
            F = F[:, rng.integers(N, size=N)]
        case "low rank":
            F = rng.integers(-3, 4, (M, 2)) @ rng.integers(-3, 4, (2, N))
        case "uneven":
            F *= 10 ** rng.uniform(-2, 2, N)
    scales = st.integers(-decades, decades).map(lambda power: 10.0**power)
    dtype, order = draw(st.sampled_from(["f4", "f8", ">f8"])), draw(st.sampled_from("CF"))
    return (F * draw(scales)).astype(dtype, order=order), (y * draw(scales)).astype(dtype)


def assert_solvers_agree(F, y, penalty):
    """The minimizer may not be unique, but the minimum and the fit are."""
    x = np.array([solve(F, y, penalty, solver).x for solver in ("native", "cvxpy")])
    F, y = F.astype(float), y.astype(float)
    fit = x @ F.T
    values = penalty.map(lambda parameter: parameter[:, None]).value(x)
    objective = ((y - fit) ** 2).sum(-1) / 2 + values.sum(-1)
    assert_allclose(*objective, rtol=1e-7, atol=1e-14 * (y @ y))
    assert_allclose(*fit, atol=1e-6 * np.linalg.norm(y))


@settings(max_examples=300)
@given(
    problems(decades=8),
    st.lists(st.sampled_from([0, 1e-6, 1e-3, 0.1, 0.5, 1, 2]), min_size=1, max_size=5),
    st.sampled_from([0, 0, 1e-6, 0.01, 10]),
)
def test_elastic_nets(problem, shares, curvature):
    F, y = (array.astype(float) for array in problem)
    l1 = np.abs(y @ F).max() * np.array(shares)
    assert_solvers_agree(*problem, ElasticNet(l1, curvature * (F**2).mean()))


@given(problems(decades=2), st.sampled_from([0, 1e-6, 1]), st.integers(0, 2**32))
def test_elastic_nets_with_weights(problem, curvature, seed):
    F, y = (array.astype(float) for array in problem)
    weights = np.random.default_rng(seed).choice([0, 0.01, 1, 30], F.shape[1])
    l1 = np.abs(y @ F).max() * np.array([0, 1e-3, 0.5])
    assert_solvers_agree(*problem, ElasticNet(l1, curvature * (F**2).mean(), weights))


@given(
    problems(decades=1),
    st.sampled_from([NonNegativeElasticNet([0.1, 0.01]), Box(-0.5, 1), Huber(0.3, 0.5)]),
)
def test_other_penalties(problem, penalty):
    assert_solvers_agree(*problem, penalty)
