import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft, ndimage, sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import spectrisk as sr
from spectrisk import ensembles, losses, penalties, spectral, vamp
from spectrisk.spectral import projection
from spectrisk.transforms import Convolution, Mask, Transform, cosine_basis


def matrix(F):
    return F @ np.eye(F.shape[1])


def examples(rng):
    U, s, Vt = np.linalg.svd(rng.normal(size=(70, 48)) / 8, full_matrices=False)
    return {
        "wide DCT": ensembles.SubsampledDCT(0.6).operator(48, rng),
        "tall DCT": ensembles.SubsampledDCT(1.5).operator(48, rng),
        "blur with zeros": Convolution([[0.5, 0.5]], (6, 8)),
        "mask": Mask(rng.random((6, 8)) < 0.7).in_basis(cosine_basis((6, 8))),
        "own": Transform(U, s, Vt.T).in_basis(np.linalg.qr(rng.normal(size=(48, 48)))[0]),
    }


@pytest.fixture(params=examples(np.random.default_rng(0)))
def problem(request):
    rng = np.random.default_rng(0)
    F = examples(rng)[request.param]
    return F, rng.normal(F @ sr.priors.GaussBernoulli(0.3).sample(48, rng), 0.1)


def test_a_transform_is_its_singular_value_decomposition(problem):
    F, _ = problem
    np.testing.assert_allclose(matrix(F.T), matrix(F).T, atol=1e-13)
    np.testing.assert_allclose(np.sort(F.s)[::-1], np.linalg.svd(matrix(F))[1], atol=1e-13)


def test_a_transform_acts_on_complex_vectors_as_its_matrix_does(problem):
    F, y = problem
    x, y = np.exp(1j * np.arange(48)), np.exp(1j * y)
    np.testing.assert_allclose(F @ x, matrix(F) @ x, atol=1e-13)
    np.testing.assert_allclose(F.T @ y, matrix(F).T @ y, atol=1e-13)


@pytest.mark.parametrize("alpha", [0.3, 1, 2.5])
def test_the_dct_operator_is_the_matrix_that_sample_draws(alpha):
    design = ensembles.SubsampledDCT(alpha)
    F, drawn = (draw(30, np.random.default_rng(1)) for draw in (design.operator, design.sample))
    np.testing.assert_allclose(matrix(F), drawn, atol=1e-13)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 4)), min_size=1, max_size=3))
def test_convolution_is_scipys_in_any_dimension(sizes):
    rng, shape = np.random.default_rng(0), tuple(map(sum, sizes))
    kernel, x = rng.normal(size=[size for size, _ in sizes]), rng.normal(size=shape)
    expected = ndimage.convolve(x, kernel, mode="wrap").ravel()
    np.testing.assert_allclose(Convolution(kernel, shape) @ x.ravel(), expected, atol=1e-12)


def test_a_tiled_cosine_basis_transforms_each_tile():
    x = np.random.default_rng(0).normal(size=(4, 6))
    coefficients = (cosine_basis((4, 6), block=2).T @ x.ravel()).reshape(4, 6)
    np.testing.assert_allclose(coefficients[2:, 4:], fft.dctn(x[2:, 4:], norm="ortho"))


@pytest.mark.parametrize("loss", [losses.Squared(), losses.Huber(0.1)], ids=repr)
def test_vamp_finds_the_minimizer_on_a_transform(problem, loss):
    (F, y), penalty = problem, penalties.ElasticNet(0.05, 0.1)
    exact = sr.solve(matrix(F), y, penalty, loss=loss, solver="cvxpy").x
    np.testing.assert_allclose(vamp.run(F, y, penalty, loss=loss).x, exact, atol=1e-4)
    if loss.is_squared:
        np.testing.assert_allclose(vamp.oracle(F, y, penalty, 1, 1).x, exact, atol=1e-4)


def test_a_transform_has_its_matrixs_path_and_choices(problem):
    F, y = problem
    found = []
    for X in F, matrix(F):
        path = spectral.Path(spectral.decompose(X, y), "tikhonov", np.geomspace(1, 1e-6, 20))
        noise = spectral.residual_noise(path.projection)
        choices = spectral.lepskii(path, 0.01), spectral.discrepancy(path, 0.01)
        found.append([*path.coefs.ravel(), *path.estimate(3)[0], *path.rss, noise, *choices])
    np.testing.assert_allclose(*found, rtol=1e-6, atol=1e-9)


def test_an_image_is_deblurred_in_bands_as_it_is_without_them(monkeypatch):
    rng, shape = np.random.default_rng(0), (136, 136)
    sharp = ndimage.gaussian_filter(1.0 * (rng.random(shape) < 0.02), 1, mode="wrap").ravel()
    F = Convolution(np.outer(*2 * [np.hanning(9) / 4]), shape)
    decomposition = spectral.decompose(F, rng.normal(F @ sharp, 0.002))
    answers = []
    for alone in projection._MOST_ALONE, 10**6:
        monkeypatch.setattr(projection, "_MOST_ALONE", alone // 2)
        path = spectral.Path(decomposition)
        noise = spectral.residual_noise(path.projection)
        answers.append([noise, spectral.lepskii(path, noise), *path.degrees_of_freedom])
        assert (len(path.bands.counts) < 3000) == (alone < 10**6)
    np.testing.assert_allclose(*answers, rtol=2e-3)
    errors = np.mean((path.coefs - sharp) ** 2, axis=1)
    assert errors[answers[0][1]] < 1.2 * errors.min()
    assert noise == pytest.approx(0.002**2, rel=0.1)


def test_no_matrix_is_formed():
    rng, n = np.random.default_rng(0), 2**17
    F = ensembles.SubsampledDCT(0.5).operator(n, rng)
    y = rng.normal(F @ sr.priors.GaussBernoulli(0.05).sample(n, rng), 0.1)
    tracemalloc.start()
    vamp.bayes(F, y), vamp.run(F, y, penalties.Lasso(0.1), max_iterations=3)
    spectral.Path(spectral.decompose(F, y)).estimate(5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25 * 8 * n


EYE, BLUR = np.eye(3), Convolution([1, 2], 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Transform(2 * EYE, 1, EYE), "columns of U are not orthonormal"),
        (lambda: Transform(EYE, 1, sparse.csr_array(EYE[:2])), "columns of V are not orthonormal"),
        (lambda: Transform(LinearOperator((3, 3), np.copy), 1, EYE), "needs an rmatvec"),
        (lambda: Transform(EYE, [1, 2], EYE), "a column for each singular value"),
        (lambda: Transform(EYE, [1, -1, 1], EYE), "s must be at least 0"),
        (lambda: Transform(1j * EYE, 1, EYE), "real numbers"),
        (lambda: Convolution(np.ones((2, 2)), 9), "does not fit"),
        (lambda: Convolution([0, 0], 9), "all zeros"),
        (lambda: Convolution([1], 2.5), "positive integers"),
        (lambda: Mask([0, 2]), "True or False"),
        (lambda: cosine_basis((6, 8), 4), "divides"),
        (lambda: BLUR.in_basis(np.eye(4)), r"shape \(3, 3\)"),
        (lambda: vamp.bayes(aslinearoperator(EYE), [1, 2, 3]), "singular vectors"),
        (lambda: vamp.run(BLUR, [1, 2], penalties.Lasso(1)), "3 rows but y has 2"),
        (lambda: spectral.decompose(BLUR, [1, 2, 3], fit_intercept=True), "no intercept"),
        (lambda: spectral.decompose(aslinearoperator(EYE), [1, 2, 3]), "singular vectors"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("rule", ["leave-one-out", "k-fold", "hold-out"])
def test_rules_that_hold_rows_out_refuse_a_transform(rule):
    decomposition = spectral.decompose(Convolution([1, 2], 9), np.arange(9))
    with pytest.raises(ValueError, match="cannot be held out"):
        spectral.choose(rule, spectral.Path(decomposition), decomposition, 1.0, 0)
