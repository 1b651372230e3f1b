import subprocess
import sys

import numpy as np
import pytest
from sklearn.preprocessing import scale

from spectrisk import ensembles
from spectrisk.inference import check_design

N = 300


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def F(rng):
    return ensembles.Gaussian(0.8).sample(N, rng)


@pytest.mark.parametrize(
    "ensemble",
    [
        ensembles.Gaussian(0.4),
        ensembles.Gaussian(1),
        ensembles.Gaussian(5),
        ensembles.Orthogonal(0.5),
        ensembles.Orthogonal(2),
        ensembles.Geometric(1, 1000),
        ensembles.GaussianProduct(1, inner=0.6),
    ],
    ids=repr,
)
def test_invariant_designs_pass_at_any_scale(ensemble, rng):
    F = ensemble.sample(N, rng)
    assert [check_design(F * unit) for unit in (1e-200, 1, 1e200)] == [None] * 3


@pytest.mark.parametrize("alpha", [0.5, 3])
@pytest.mark.parametrize("blur", [0, 0.3])
def test_one_duplicate_among_many_columns_is_named(alpha, blur, rng):
    F = ensembles.Gaussian(alpha).sample(600, rng)
    F[:, 580] = F[:, 520] + blur * F[:, 580]
    reason = check_design(F)
    assert "column 520" in reason or "column 580" in reason


@pytest.mark.parametrize("factor", [0.1, 10])
def test_one_badly_scaled_column_is_named(F, factor):
    F[:, 7] *= factor
    assert "column 7 has" in check_design(F)


def test_correlated_columns_fail_though_all_are_alike(F):
    assert "too correlated" in check_design(F + np.roll(F, 1, axis=1) / 2)


def test_the_check_runs_at_the_given_strengths(rng):
    # Only a weak penalty leaves the estimate exposed to a loose relation among several columns.
    F = ensembles.Gaussian(4).sample(N, rng)
    F[:, :8] -= 0.6 * F[:, :8].mean(axis=1, keepdims=True)
    assert check_design(F, 1.0) is None
    assert check_design(1000 * F, 1e6) is None
    assert check_design(F, 1e-3) is not None
    assert check_design(F, [1.0, 0.1, 1e-3]) is not None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(([1.0, 2.0],), "2-dimensional"), (([[np.nan]],), "NaN"), ((np.eye(60), 0), "A2 must be")],
)
def test_bad_input_to_the_design_check(arguments, message):
    with pytest.raises(ValueError, match=message):
        check_design(*arguments)


def test_the_design_check_loads_nothing_heavy():
    code = "import sys, spectrisk.inference; print({'sklearn', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("shape", [(600, 100), (100, 100), (150, 300)])
@pytest.mark.parametrize("standardized", [False, True])
def test_mixtures(shape, standardized, rng):
    F = rng.dirichlet(rng.uniform(3, 12 if standardized else 3, shape[1]), shape[0])
    assert "constant sum" in check_design(scale(F, with_std=standardized))


def test_small_designs_and_blank_columns(F):
    F[:, 9] = 0
    assert "too small" in check_design(F[:40]) and "column 9 is zero" in check_design(F)


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("blur", [0, 1e-4])
def test_a_tall_design_that_lacks_a_few_ranks(count, blur, rng):
    F, Q = rng.standard_normal((600, 200)), ensembles.haar(200, count, rng)
    assert f": {count} of the 200" in check_design(F - (1 - blur) * F @ Q @ Q.T)


@pytest.mark.parametrize("rows", [99, 100, 101, 103])
def test_the_chance_gaps_of_square_designs_pass(rows, rng):
    reasons = [check_design(rng.standard_normal((rows, 100))) or "" for _ in range(30)]
    assert not any("one-hot" in reason for reason in reasons)
