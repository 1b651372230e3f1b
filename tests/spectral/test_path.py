import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import LinAlgWarning
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

from spectrisk import spectral

each_shape = pytest.mark.parametrize("shape", [(40, 7), (12, 30), (9, 9)])


def data(n, p, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(2, 1, (n, p)), rng.normal(5, 1, n)


@given(st.integers(2, 25), st.integers(1, 25), st.booleans(), st.floats(1e-4, 100))
def test_tikhonov_is_ridge_by_every_route(n, p, intercept, lam):
    X, y = data(n, p)
    ridge = Ridge(n * lam, fit_intercept=intercept, solver="svd").fit(X, y)
    linear = spectral.Path(spectral.decompose(X, y, intercept), "tikhonov", lam)
    kernel = spectral.Path(spectral.decompose_kernel(X @ X.T, y, intercept), "tikhonov", lam)
    for coef, path in [(linear.coefs[0], linear), (kernel.coefs[0] @ X, kernel)]:
        np.testing.assert_allclose(coef, ridge.coef_, atol=1e-7)
        assert path.intercepts[0] == pytest.approx(ridge.intercept_, abs=1e-6)
        assert path.rss[0] == pytest.approx(np.sum((y - ridge.predict(X)) ** 2), abs=1e-7)


def test_tikhonov_with_a_kernel_is_kernel_ridge():
    X, y = data(90, 2)
    K = rbf_kernel(X)
    path = spectral.Path(spectral.decompose_kernel(K, y), "tikhonov", 1e-3)
    expected = KernelRidge(alpha=0.09, kernel="rbf").fit(X, y).predict(X + 0.1)
    np.testing.assert_allclose(path.predict(rbf_kernel(X + 0.1, X))[0], expected, atol=1e-4)
    np.testing.assert_array_equal(K, rbf_kernel(X))


@each_shape
@pytest.mark.parametrize("ratio", [0.3, 1, 7.5, 200])
def test_landweber_is_gradient_descent(shape, ratio):
    X, y = data(*shape)
    decomposition = spectral.decompose(X, y)
    lam, steps = decomposition.projection.t_max / ratio * (1 + 1e-9), int(np.ceil(ratio))
    coef = np.zeros(shape[1])
    for _ in range(steps):
        coef += X.T @ (y - X @ coef) / (len(y) * steps * lam)
    np.testing.assert_allclose(spectral.Path(decomposition, "landweber", lam).coefs[0], coef)


@each_shape
def test_iterated_tikhonov_refits_the_residuals(shape):
    X, y = data(*shape)
    coef = np.zeros(shape[1])
    for _ in range(4):
        coef += Ridge(len(y) * 0.7, fit_intercept=False).fit(X, y - X @ coef).coef_
    path = spectral.Path(spectral.decompose(X, y), spectral.IteratedTikhonov(4), 0.7)
    np.testing.assert_allclose(path.coefs[0], coef)


@each_shape
def test_cutoff_is_principal_component_regression(shape):
    X, y = data(*shape)
    decomposition = spectral.decompose(X, y, fit_intercept=True)
    path = spectral.Path(decomposition, "cutoff", decomposition.projection.eigenvalues[2])
    expected = make_pipeline(PCA(3), LinearRegression()).fit(X, y).predict(X + 1)
    np.testing.assert_allclose(path.predict(X + 1)[0], expected)
    assert path.degrees_of_freedom[0] == 3


@each_shape
@pytest.mark.parametrize("filter", spectral.FILTERS)
def test_the_grid_runs_from_nothing_to_least_squares(shape, filter):
    X, y = data(*shape)
    path = spectral.Path(spectral.decompose(X, y), filter)
    assert path.gains[0].max() < 0.025
    np.testing.assert_allclose(path.coefs[-1], np.linalg.lstsq(X, y)[0], atol=1e-5)


def test_blocks_of_single_precision_rows_add_up_in_double_precision():
    X, y = data(20_000, 20)
    X = (X + 1000).astype(np.float32)
    path = spectral.Path(spectral.decompose(X, y, fit_intercept=True))
    np.testing.assert_allclose(path.coefs[-1], LinearRegression().fit(X.astype(float), y).coef_)


@pytest.mark.parametrize("shape", [(60, 8), (15, 30)])
@pytest.mark.parametrize("unit", [1e6, 1e10, 1e17])
def test_a_column_in_huge_units_hides_no_other(shape, unit):
    X, y = data(*shape)
    X[:, 3] *= unit
    X[:, 5] = X[:, 6]
    path = spectral.Path(spectral.decompose(X, y, fit_intercept=True))
    scaled = X / X.std(axis=0)
    expected = LinearRegression().fit(scaled, y).predict(scaled)
    np.testing.assert_allclose(path.predict(X)[-1], expected, atol=1e-4)
    assert path.coefs[-1, 5] == pytest.approx(path.coefs[-1, 6], rel=1e-4)


def test_a_tiny_residual_keeps_its_digits():
    X, noise = data(200, 5)
    small = spectral.decompose(X, X.sum(axis=1) + 1e-9 * noise).projection.residual
    assert small / 1e-18 == pytest.approx(np.linalg.lstsq(X, noise)[1][0], rel=1e-4)


def test_the_effective_dimension_is_a_trace():
    X, y = data(12, 30)
    covariance = X.T @ X / 12
    path = spectral.Path(spectral.decompose(X, y), lambdas=[0.1, 3])
    traces = [
        np.linalg.solve(covariance + lam * np.eye(30), covariance).trace() for lam in (3, 0.1)
    ]
    np.testing.assert_allclose(path.effective_dimension, traces)


def test_an_indefinite_kernel_warns():
    with pytest.warns(LinAlgWarning, match="positive part"):
        projection = spectral.decompose_kernel(np.diag([3.0, -2, 0.3]), [1, 2, 3]).projection
    np.testing.assert_allclose(projection.eigenvalues, [1, 0.1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: spectral.decompose(X, y[1:]), "5 rows"),
        (lambda X, y: spectral.decompose(X * np.nan, y), "X contains NaN"),
        (lambda X, y: spectral.decompose(X * 1e200, y), "X is too large"),
        (lambda X, y: spectral.decompose(X * 1e-200, y), "too small"),
        (lambda X, y: spectral.decompose(X, y * 1e-200), "y is too large or too small"),
        (lambda X, y: spectral.decompose(X.astype(str), y), "real numbers"),
        (lambda X, y: spectral.decompose_kernel(X, y), "symmetric"),
        (lambda X, y: spectral.decompose_kernel(X[:, :4], y), "square"),
        (lambda X, y: spectral.Path(spectral.decompose(X, y), "ridge"), "one of landweber"),
        (lambda X, y: spectral.Path(spectral.decompose(X, y), lambdas=[1, 0]), "greater than 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(*data(6, 6))
