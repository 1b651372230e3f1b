import numpy as np
import pytest
from scipy import integrate, stats

from spectrisk import ensembles
from spectrisk.theory.linear import LinearStep

DESIGNS = [
    ensembles.Gaussian(0.5),
    ensembles.Gaussian(2),
    ensembles.Orthogonal(0.5),
    ensembles.SubsampledDCT(0.5),
    ensembles.SubsampledDCT(2),
    ensembles.UniformSingular(1.5),
    ensembles.Geometric(0.7, 100),
    ensembles.GaussianProduct(1),
    ensembles.GaussianProduct(2, inner=0.5),
    ensembles.GaussianProduct(0.5, inner=2),
    ensembles.SingularLaw(2, stats.beta(2, 3)),
    ensembles.SingularLaw(2, stats.binom(3, 0.4)),
    ensembles.Empirical(1.5, [0, 1, 1, 2]),
    ensembles.Gaussian(3).with_unit_rows(),
    ensembles.Geometric(0.7, 100).with_unit_rows(),
]
GIVEN = [
    ensembles.Fixed(np.random.default_rng(0).normal(size=(7, 30))),
    ensembles.Correlated(0.52, np.arange(30)),
    ensembles.Correlated(2, 1 + np.eye(30)),
]


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: type(design).__name__)
@pytest.mark.parametrize("method", ["sample", "sample_reduced"])
def test_the_spectrum_is_that_of_the_matrices(design, method):
    rng = np.random.default_rng(0)
    matrices = [getattr(design, method)(120, rng) for _ in range(20)]
    eigenvalues = np.array([np.linalg.eigvalsh(F.T @ F) for F in matrices])
    spectrum = design.realized(120).spectrum()
    for function in (lambda x: x, lambda x: 1 / (x + 0.1)):
        draws, limit = function(eigenvalues).mean(1), function(spectrum.values)
        limit = spectrum.average(limit, function(0.0))
        assert abs(draws.mean() - limit) < 4 * stats.sem(draws) + 3 / 120 * limit
    assert method == "sample_reduced" or matrices[0].shape == (round(120 * design.alpha), 120)


@pytest.mark.parametrize("design", DESIGNS + GIVEN, ids=lambda design: type(design).__name__)
def test_unit_rows_have_unit_length(design):
    rng, unit = np.random.default_rng(0), design.with_unit_rows()
    for sample in unit.sample, unit.sample_reduced:
        lengths = [np.sum(sample(30, rng) ** 2) / unit.n_samples(30) for _ in range(50)]
        assert abs(np.mean(lengths) - 1) < 4 * np.std(lengths) / 50**0.5 + 1e-9
    assert np.sum(unit.row_coordinates(np.eye(30)) ** 2) == pytest.approx(1)


def test_correlated_rows_have_their_covariance():
    covariance = np.array([[2, 1, 0], [1, 1, -0.5], [0, -0.5, 3]])
    design = ensembles.Correlated(100_000, covariance)
    F, root = design.sample_reduced(3, np.random.default_rng(0)), design.row_coordinates(np.eye(3))
    np.testing.assert_allclose(F.T @ F, covariance, atol=0.03)
    np.testing.assert_allclose(300_000 * root @ root.T, covariance, atol=1e-12)


@pytest.mark.parametrize("alpha", [0.02, 0.5, 1 - 1e-6, 1, 1.01, 50])
def test_gaussian_r_transform_holds_at_every_scale(alpha):
    step = LinearStep(ensembles.Gaussian(alpha).spectrum(), np.geomspace(1e-16, 1e8, 50))
    np.testing.assert_allclose(step.A1, alpha / (alpha + step.V), rtol=1e-9)


@pytest.mark.parametrize(("alpha", "inner"), [(1, 1), (0.3, 1), (2, 2), (2, 0.5), (5, 1.5)])
def test_product_satisfies_its_cubic(alpha, inner):
    A2 = np.geomspace(1e-6, 1e3, 20)
    m = -LinearStep(ensembles.GaussianProduct(alpha, inner).spectrum(), A2).a1
    np.testing.assert_allclose((1 + m) * (1 + m / alpha) * (1 + m / inner), -A2 * m, rtol=1e-6)


def test_uniform_matches_its_closed_form_down_to_zero():
    A2 = np.geomspace(1e-18, 1e4, 40)
    exact = np.arctan(4 / np.sqrt(A2)) / (4 * np.sqrt(A2))
    for design in (ensembles.UniformSingular(1), ensembles.SingularLaw(1, stats.uniform(0, 4))):
        np.testing.assert_allclose(LinearStep(design.spectrum(), A2).V, exact, rtol=1e-9)


@pytest.mark.parametrize(
    "law", [stats.triang(0.3), stats.beta(0.5, 0.5), stats.loguniform(1e-3, 1)]
)
def test_scipy_laws_match_adaptive_quadrature(law):
    exact = integrate.quad(lambda p: 1 / (law.ppf(p) ** 2 + 0.01), 0, 1, epsrel=1e-10)[0]
    spectrum = ensembles.SingularLaw(1, law).spectrum()
    assert pytest.approx(exact, rel=1e-8) == LinearStep(spectrum, 0.01).V


def test_a_long_list_is_condensed_without_loss():
    singular = np.exp(np.random.default_rng(0).uniform(-14, 0, 20_000))
    spectrum, A2 = ensembles.Empirical(1, singular).spectrum(), np.geomspace(1e-14, 100, 30)
    assert len(spectrum.values) < 300
    exact = np.mean(1 / (singular**2 + A2[:, None]), axis=1)
    np.testing.assert_allclose(LinearStep(spectrum, A2).V, exact, rtol=1e-10)


def test_a_discrete_law_keeps_every_atom():
    spectrum = ensembles.SingularLaw(1, stats.randint(1, 10_000)).spectrum()
    exact = np.mean(1 / (np.arange(1, 10_000) ** 2 + 0.1))
    assert exact == pytest.approx(LinearStep(spectrum, 0.1).V)


def test_a_realized_list_is_what_is_drawn():
    design = ensembles.Empirical(2, [1] * 999 + [0.03])
    drawn = np.linalg.svd(design.sample(100, np.random.default_rng(0)), compute_uv=False)
    np.testing.assert_allclose(design.realized(100).singular_values, drawn)


def test_from_matrix_counts_the_null_space():
    F = np.random.default_rng(0).normal(size=(30, 10))
    design = ensembles.Empirical.from_matrix(np.hstack([F, F]))
    assert (design.alpha, design.spectrum().rank) == (1.5, 0.5)


def test_haar_matrices_have_no_sign_bias():
    rng = np.random.default_rng(0)
    assert (
        abs(np.mean([ensembles.haar(4, 4, rng)[0, 0] for _ in range(2000)])) < 4 * 0.5 / 2000**0.5
    )


@pytest.mark.parametrize("columns", [2, 5])
def test_haar_matrices_have_the_law_of_scipys(columns):
    rng = np.random.default_rng(0)
    ours = np.array([ensembles.haar(5, columns, rng) for _ in range(2000)])
    theirs = stats.ortho_group.rvs(5, size=2000, random_state=rng)[..., :columns]
    np.testing.assert_allclose(ours[0].T @ ours[0], np.eye(columns), atol=1e-14)
    for statistic in (lambda q: q[:, -1, -1], lambda q: np.trace(q, axis1=1, axis2=2)):
        assert stats.ks_2samp(statistic(ours), statistic(theirs)).pvalue > 1e-3


def test_the_geometric_limit_is_that_of_long_progressions():
    design, A2 = ensembles.Geometric(0.5, 1e6), np.geomspace(1e-14, 10, 20)
    limit, long = (LinearStep(d.spectrum(), A2).V for d in (design, design.realized(1_000_000)))
    np.testing.assert_allclose(limit, long, rtol=1e-4)


def test_geometric_matrices_have_the_given_condition_number():
    F = ensembles.Geometric(2, 1e4).sample(30, np.random.default_rng(0))
    assert np.linalg.cond(F) == pytest.approx(1e4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ensembles.Gaussian(0), "alpha must be greater than 0"),
        (lambda: ensembles.Gaussian(np.nan), "alpha contains NaN"),
        (lambda: ensembles.UniformSingular(1, 3, 2), "low must be at most high"),
        (lambda: ensembles.Geometric(1, 0.5), "condition_number must be at least 1"),
        (lambda: ensembles.SingularLaw(1, stats.expon()), "bounded"),
        (lambda: ensembles.Empirical(1, [0, 0]), "all zero"),
        (lambda: ensembles.Empirical(1, np.ones((3, 2))), "use from_matrix"),
        (lambda: ensembles.SingularLaw(1, stats.beta), "frozen"),
        (lambda: ensembles.Gaussian(0.01).sample(10, None), "no rows"),
        (lambda: ensembles.Correlated(1, [[1, 2], [2, 1]]), "negative eigenvalue"),
        (lambda: ensembles.Correlated(1, [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: ensembles.Correlated(1, np.ones((3, 2))), "square"),
        (lambda: ensembles.Correlated(1, np.diag([1e9, -1])), "negative eigenvalue"),
        (lambda: ensembles.Correlated(1, np.zeros((2, 2))), "all zero"),
        (lambda: ensembles.Fixed(np.zeros((2, 2))).with_unit_rows(), "all zero"),
        (lambda: ensembles.Correlated(1, [1, -1]), "at least 0"),
        (lambda: ensembles.Correlated(1, [1, 2]).sample(3, None), "2 columns, not 3"),
        (lambda: ensembles.Correlated(1, [1, 2]).spectrum(), "simulate"),
    ],
)
def test_impossible_ensembles_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
