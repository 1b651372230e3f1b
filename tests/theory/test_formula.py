"""The formula against references that share none of its code."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import spectrisk as sr
from spectrisk import ensembles, penalties, priors

ROWS = list(
    csv.DictReader((Path(__file__).parents[1] / "data/fixed_points.csv").read_text().splitlines())
)
DESIGNS = {d.kind: d for d in (ensembles.Gaussian, ensembles.Orthogonal, ensembles.UniformSingular)}
SPARSE = priors.GaussBernoulli(0.3)


class Opaque(penalties.Penalty):
    """Hides a penalty's closed form, which sends it down the generic path."""

    def __init__(self, inner):
        self.value, self.prox = inner.value, inner.prox

    value = prox = None


@pytest.mark.parametrize(("wrap", "tolerance"), [(lambda penalty: penalty, 1e-7), (Opaque, 1e-6)])
def test_reference_fixed_points(wrap, tolerance):
    assert len(ROWS) == 56
    for text in ROWS:
        row = {name: float(value) for name, value in text.items() if name != "ensemble"}
        p = sr.predict(
            DESIGNS[text["ensemble"]](row["alpha"]),
            priors.GaussBernoulli(row["rho"]),
            wrap(penalties.ElasticNet(row["l1"], row["l2"])),
            row["noise_variance"],
        )
        for name in ("mse", "V", "A1", "A2", "tau1", "active_fraction"):
            assert getattr(p, name) == pytest.approx(row[name], rel=tolerance), (name, text)


@pytest.mark.parametrize(
    "penalty",
    [penalties.Box(-0.5, 1), penalties.Huber(0.3, 0.2), penalties.NonNegativeElasticNet(0.1)],
)
@pytest.mark.parametrize("prior", [priors.Rademacher(0.5), priors.BernoulliLaplace(0.3)])
def test_quadrature_agrees_with_every_closed_form(penalty, prior):
    exact, generic = (
        sr.predict(ensembles.Gaussian(1.2), prior, p, 0.05) for p in (penalty, Opaque(penalty))
    )
    assert (generic.mse, generic.V) == pytest.approx((exact.mse, exact.V), rel=1e-6)


@pytest.mark.parametrize(
    ("power", "twin"), [(1, penalties.Lasso([0.01, 0.3])), (2, penalties.Ridge([0.02, 0.6]))]
)
def test_powers_one_and_two(power, twin):
    design = ensembles.Gaussian(0.7)
    p = sr.predict(design, SPARSE, penalties.Power([0.01, 0.3], power), 0.01)
    np.testing.assert_allclose(p.mse, sr.predict(design, SPARSE, twin, 0.01).mse, rtol=1e-6)


@pytest.mark.parametrize("alpha", [0.3, 1, 2])
def test_the_slides_r_transform_equations(alpha):
    noise, l1, l2 = 0.05, 0.08, 0.02
    p = sr.predict(ensembles.Gaussian(alpha), SPARSE, penalties.ElasticNet(l1, l2), noise)
    R, slope = alpha / (alpha + p.V), alpha / (alpha + p.V) ** 2
    tau = ((p.mse - noise * p.V) * slope + noise * R) / R**2
    V = E = 0
    for weight, variance in [(0.7, 0), (0.3, 1)]:
        law, gain = stats.norm(scale=np.sqrt(variance + tau)), variance / (variance + tau)

        def squared_error(r, law=law, gain=gain):
            return ((max(R * r - l1, 0) / (R + l2) - gain * r) ** 2 + gain * tau) * law.pdf(r)

        V += weight * 2 * law.sf(l1 / R) / (R + l2)
        E += weight * 2 * integrate.quad(squared_error, 0, 12 * law.std(), points=[l1 / R])[0]
    assert (p.V, p.mse) == pytest.approx((V, E), rel=1e-8)


@pytest.mark.parametrize("shape", [(30, 50), (50, 30)])
def test_ridge_closed_form(shape):
    F, l2 = np.random.default_rng(0).normal(size=shape), np.array([1e-3, 0.1, 10])
    eigenvalues = np.clip(np.linalg.eigvalsh(F.T @ F), 0, None)[:, None]
    exact = np.mean((l2**2 * 0.3 + 0.1 * eigenvalues) / (eigenvalues + l2) ** 2, axis=0)
    p = sr.predict(ensembles.Empirical.from_matrix(F), SPARSE, penalties.ElasticNet(0, l2), 0.1)
    np.testing.assert_allclose([p.mse, p.A2], [exact, l2], rtol=1e-8)


def test_least_squares_closed_form():
    p = sr.predict(ensembles.Gaussian(3), SPARSE, penalties.ElasticNet(), 0.1)
    expected = 0.1 * 3 / 2, 0.1, 0.1 * 2 / 3, 1
    found = p.mse, p.prediction_error, p.training_residual, p.active_fraction
    assert found == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("rho", [0.05, 0.3, 0.6])
@pytest.mark.parametrize("design", [ensembles.Gaussian, ensembles.Orthogonal])
def test_noiseless_recovery_starts_at_the_donoho_tanner_line(rho, design):
    def dimension(t):  # of the ℓ₁ descent cone, over N
        tail = (1 + t**2) * stats.norm.sf(t) - t * stats.norm.pdf(t)
        return rho * (1 + t**2) + 2 * (1 - rho) * tail

    critical = optimize.minimize_scalar(dimension, bounds=(0, 5)).fun
    alpha = critical * np.array([0.995, 1.005])
    below, above = sr.predict(
        design(alpha), priors.GaussBernoulli(rho), penalties.Lasso(1e-9), 0
    ).mse
    assert below > 1e-6 and above < 1e-12


@pytest.mark.parametrize(("noise", "tolerance"), [(0.01, 1e-5), (1e-8, 2e-4)])
@pytest.mark.parametrize("penalty", [penalties.Lasso(0.001), penalties.Box()])
def test_a_pooled_sample_predicts_like_its_atoms(penalty, noise, tolerance):
    values = priors.BernoulliLaplace(0.5).sample(6000, np.random.default_rng(0)).clip(-1, 1)
    pooled, exact = (
        sr.predict(ensembles.Gaussian(0.95), prior, penalty, noise)
        for prior in (priors.Empirical(values), priors.Discrete(values))
    )
    assert len(pooled.prior.weights) < 600 or noise < 0.01
    assert pooled.mse == pytest.approx(exact.mse, rel=tolerance)
    assert pooled.active_fraction == pytest.approx(exact.active_fraction, rel=tolerance)


def test_least_squares_needs_only_a_finite_inverse_moment():
    design = ensembles.SingularLaw(2, stats.beta(5, 2))
    assert sr.predict(design, SPARSE, penalties.Ridge(0), 0.1).mse == pytest.approx(0.25)
    with pytest.raises(sr.IllPosedError):
        sr.predict(ensembles.SingularLaw(2, stats.beta(2, 2)), SPARSE, penalties.Ridge(0), 0.1)


def test_arguments_in_the_wrong_order_are_named():
    with pytest.raises(TypeError, match=r"design must be an object from spectrisk\.ensembles"):
        sr.predict(SPARSE, ensembles.Gaussian(2), penalties.Lasso(0.1), 0.1)


def test_a_generic_curve_equals_the_closed_form_in_any_order():
    lasso = penalties.Lasso(np.random.default_rng(0).permutation(np.geomspace(1e-4, 3, 60)))
    generic = penalties.Power(lasso.l1, 1)
    found, exact = (sr.predict(ensembles.Gaussian(0.6), SPARSE, p, 0.01) for p in (generic, lasso))
    np.testing.assert_allclose(found.mse, exact.mse, rtol=1e-6)


def test_a_grid_equals_its_points():
    alpha, l1 = np.array([[0.5], [2.0]]), np.array([0.01, 0.1, 1.0])
    grid = sr.predict(ensembles.UniformSingular(alpha), SPARSE, penalties.Lasso(l1), 0.01)
    for i, j in np.ndindex(2, 3):
        p = sr.predict(ensembles.UniformSingular(alpha[i, 0]), SPARSE, penalties.Lasso(l1[j]), 0.01)
        found = grid.mse[i, j], grid.active_fraction[i, j]
        assert found == pytest.approx((p.mse, p.active_fraction), rel=1e-8)


def test_predict_loads_no_heavy_library():
    program = """
import sys, spectrisk as sr
sr.predict(sr.ensembles.Gaussian(2), sr.priors.Rademacher(), sr.penalties.Lasso(0.1), 0.1)
print({"cvxpy", "numba", "pandas", "sklearn", "matplotlib"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
