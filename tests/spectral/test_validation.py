import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import hadamard

from spectrisk import spectral
from spectrisk.linalg.dataset import Dataset
from spectrisk.spectral.validation import even_error, leave_one_out_path

SMOOTH = [name for name, filter in spectral.FILTERS.items() if filter.is_smooth]


@pytest.mark.parametrize("filter", SMOOTH)
@settings(max_examples=15, deadline=None)
@given(st.sampled_from([4, 11, 30]), st.booleans(), st.booleans(), st.integers(0, 99))
def test_leave_one_out_is_what_refits_without_each_row_and_its_copies_give(
    filter, p, weighted, centred, seed
):
    rng, source = np.random.default_rng(seed), np.r_[:12, 0, 0, 5]
    X = (rng.normal(size=(12, p)) / np.arange(1, p + 1))[source]
    y = X.sum(axis=1) + rng.normal(0, 0.3, 15)
    w = rng.uniform(0.5, 2, 15) if weighted else np.ones(15)
    found = spectral.Decomposition.of(Dataset(X, y, w, centred=centred))
    path = spectral.Path(found, filter)
    residuals = leave_one_out_path(found, path)[0].residuals
    for row in 0, 3, 5:
        rest = source != row
        centre, mean = (centred * np.average(each[rest], 0, w[rest]) for each in (X, y))
        roots = np.sqrt(w[rest])
        U, s, Vt = np.linalg.svd(roots[:, None] * (X[rest] - centre), full_matrices=False)
        s = np.where(s > 1e-9, s, 1e-20)
        gains = path.filter.gain(s**2 / w.sum(), path.lambdas[:, None], path.projection.t_max)
        coefs = gains / s * (roots * (y[rest] - mean) @ U) @ Vt
        expected = y[row] - mean - coefs @ (X[row] - centre)
        np.testing.assert_allclose(residuals[:, row], expected, atol=0.01, rtol=0.01)


@pytest.mark.parametrize("filter", SMOOTH)
@pytest.mark.parametrize("p", [5, 16])
def test_with_equal_leverages_the_spectrum_gives_the_leave_one_out_error(filter, p):
    X, y = hadamard(16)[:, :p] / np.arange(1, p + 1), np.random.default_rng(0).normal(size=16)
    path = spectral.Path(found := spectral.decompose(X, y), filter)
    np.testing.assert_allclose(even_error(path), leave_one_out_path(found, path)[0].error, 1e-6)


@pytest.mark.parametrize("p", [4, 30])
def test_the_held_out_variances_are_those_of_ridge_fits_to_the_other_rows(p):
    X = np.random.default_rng(0).normal(size=(12, p))
    path = spectral.Path(found := spectral.decompose(X, X[:, 0]), "tikhonov")
    K, ridges = X @ X.T, 12 * path.lambdas[:, None, None] * np.eye(11)
    expected = 1 + np.square(np.linalg.solve(K[1:, 1:] + ridges, K[0, 1:])).sum(axis=1)
    np.testing.assert_allclose(leave_one_out_path(found, path)[1][:25, 0], expected[:25], 1e-6)


@pytest.mark.parametrize("filter", SMOOTH)
def test_leave_one_out_is_the_same_on_any_grid(filter):
    X, y = np.split(np.random.default_rng(0).normal(size=(30, 12)), [11], axis=1)
    found = spectral.decompose(X, y[:, 0])
    whole = spectral.Path(found, filter)
    part = spectral.Path(found, filter, whole.lambdas[[10, 15, 19]] * (1 + 1e-6))
    errors = (leave_one_out_path(found, path)[0].error for path in (part, whole))
    np.testing.assert_allclose(next(errors), next(errors)[[10, 15, 19]], 1e-3)
