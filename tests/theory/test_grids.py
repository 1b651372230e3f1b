"""A grid, or an optimum along a curve, is its points one by one."""

import numpy as np
import pytest
from scipy import optimize, stats

import spectrisk as sr
from spectrisk import channels, ensembles, losses, penalties, priors

ALPHA, VARIED = np.array([0.6, 1, 2.5]), np.array([[0.1], [0.4]])
NET = penalties.ElasticNet(0.1, 0.02)
ANSWERS = "mse", "overlap", "self_overlap", "test_error", "false_discovery_rate"


@pytest.mark.parametrize(
    "model",
    [
        lambda v: {"prior": priors.GaussBernoulli(v, 1 / v), "noise_variance": 0.1},
        lambda v: {"prior": priors.BernoulliLaplace(v, 1 + v), "noise_variance": v},
        lambda v: {"prior": priors.Rademacher(v), "loss": losses.Huber(v), "noise_variance": 0.1},
        lambda v: {
            "prior": priors.Rademacher(v),
            "loss": losses.Hinge(),
            "channel": channels.Sign(v),
        },
    ],
)
def test_every_parameter_broadcasts(model):
    grid = sr.predict(ensembles.Gaussian(ALPHA), penalty=NET, **model(VARIED))
    for i, j in np.ndindex(2, 3):
        point = sr.predict(ensembles.Gaussian(ALPHA[j]), penalty=NET, **model(VARIED[i, 0]))
        for name in ANSWERS:
            assert getattr(grid, name)[i, j] == pytest.approx(getattr(point, name), rel=1e-7)
        assert grid.cdf(0.1)[i, j] == pytest.approx(point.cdf(0.1), rel=1e-7)


def test_the_phase_diagram_has_donoho_and_tanners_line():
    def rows_needed(rho):
        def dimension(t):
            tail = (1 + t**2) * stats.norm.sf(t) - t * stats.norm.pdf(t)
            return rho * (1 + t**2) + 2 * (1 - rho) * tail

        return optimize.minimize_scalar(dimension, bounds=(0, 5)).fun

    rho, alpha = np.linspace(0.02, 0.9, 35), np.linspace(0.03, 1, 35)[:, None]
    p = sr.predict(ensembles.Gaussian(alpha), priors.GaussBernoulli(rho), penalties.Lasso(1e-9), 0)
    np.testing.assert_array_equal(p.mse < 1e-10, alpha > [rows_needed(r) for r in rho])


def test_optimize_along_a_curve_names_the_points_that_end_at_a_limit():
    def best(alpha, rho):
        model = ensembles.Gaussian(alpha), priors.GaussBernoulli(rho), penalties.ElasticNet()
        return sr.optimize(*model, 0.05, over=("l1", "l2"))

    curve, points = best([0.7, 2], [0.2, 1]), [best(0.7, 0.2), best(2, 1)]
    np.testing.assert_allclose(curve.prediction.mse, [p.prediction.mse for p in points], rtol=1e-9)
    assert [p.limits for p in points] == [{"l2": "zero"}, {"l1": "zero"}]
    assert curve.limits["l1"].tolist() == ["", "zero"]
    assert curve.penalty.l2[1] == pytest.approx(0.05, rel=2e-3)
    with pytest.raises(ValueError, match="must not be an array"):
        sr.optimize(ensembles.Gaussian(2), priors.Rademacher(), penalties.Lasso([1, 2]), 0.05)


@pytest.mark.parametrize(
    ("design", "prior", "options", "objective"),
    [
        (
            ensembles.Gaussian(ALPHA[:, None]),
            priors.GaussBernoulli(0.3),
            {"loss": losses.Hinge(), "channel": channels.Sign(0.1)},
            "test_error",
        ),
        (
            ensembles.Correlated(ALPHA[:, None], 1 / np.arange(1, 51)),
            priors.Fixed(1 / np.arange(1, 51)),
            {"noise_variance": 0.01},
            "mse",
        ),
    ],
)
def test_no_nearby_strength_beats_the_optimum(design, prior, options, objective):
    l2 = sr.optimize(design, prior, penalties.Ridge(1), **options).penalty.l2
    around = sr.predict(design, prior, penalties.Ridge(l2 * [0.01, 0.99, 1, 1.01, 100]), **options)
    assert getattr(around, objective).argmin(axis=1).tolist() == [2, 2, 2]
