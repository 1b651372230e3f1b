"""Every answer of the theory against solved problems."""

import numpy as np
import pytest
from scipy import stats

import spectrisk as sr
from spectrisk import ensembles, penalties, priors

N = 200
SPARSE = priors.GaussBernoulli(0.3)
MIXTURE = priors.GaussianMixture([0.5, 0.3, 0.2], [0, 1, -2], [0, 0.1, 0])


def simulate(design, prior, penalty, noise, draws=40):
    rng = np.random.default_rng(0)
    for _ in range(draws):
        F, x0 = design.sample(N, rng), prior.sample(N, rng)
        y = F @ x0 + rng.normal(scale=noise**0.5, size=len(F))
        yield F, x0, y, sr.solve(F, y, penalty, solver="native").x


@pytest.mark.parametrize(
    "model",
    [
        (ensembles.Gaussian(0.6), SPARSE, penalties.ElasticNet(0.1, 0.05)),
        (ensembles.Geometric(1.5, 30), priors.BernoulliLaplace(0.4), penalties.Lasso(0.05)),
        (ensembles.GaussianProduct(1.5), MIXTURE, penalties.Huber(0.5, 0.3)),
        (ensembles.SubsampledDCT(0.8), priors.Rademacher(), penalties.Box()),
        (ensembles.SingularLaw(2, stats.beta(2, 2)), MIXTURE, penalties.Power(0.05, 1.4)),
        (
            ensembles.Empirical(0.8, [0.5, 1, 1, 2]),
            priors.Empirical([0, 0, 0, 0.5, 2]),
            penalties.NonNegativeElasticNet(0.1, 0.01),
        ),
    ],
    ids=lambda model: "-".join(part.kind for part in model),
)
def test_every_answer_agrees_with_simulation(model):
    p, levels, rows = sr.predict(*model, 0.05), np.array([-0.5, 0, 0.5]), []
    for F, x0, y, x in simulate(*model, 0.05):
        errors = np.mean((x - x0) ** 2), np.sum((F @ (x - x0)) ** 2) / N, np.mean((y - F @ x) ** 2)
        rates = np.mean(x != 0), np.mean(x[x0 != 0] != 0), np.mean(x0[x != 0] == 0)
        rows.append([*errors, *rates, *np.mean(x[:, None] <= levels, axis=0)])
    errors = p.mse, p.prediction_error, p.training_residual
    rates = p.active_fraction, p.true_positive_rate, p.false_discovery_rate
    theory = np.array([*errors, *rates, *p.cdf(levels)])
    allowed = 4 * np.std(rows, axis=0, ddof=1) / len(rows) ** 0.5 + 3 / N * theory + 1e-12
    np.testing.assert_array_less(np.abs(np.mean(rows, axis=0) - theory), allowed)


def test_samples_of_the_limiting_law_have_its_error():
    p = sr.predict(ensembles.Gaussian(1), MIXTURE, penalties.Lasso([0.05, 0.5]), 0.05)
    x0, x = p.sample(100_000, np.random.default_rng(0))
    squares = (x - x0) ** 2
    np.testing.assert_array_less(abs(squares.mean(1) - p.mse), 4 * stats.sem(squares, axis=1))


def test_the_optimal_penalty_is_best_in_simulation():
    design = ensembles.Gaussian(1.5)
    best = sr.optimize(design, SPARSE, penalties.ElasticNet(), 0.05, over="l1").penalty.l1
    path = penalties.Lasso(best * np.array([0.6, 1, 1.6]))
    errors = [np.mean((x - x0) ** 2, 1) for _, x0, _, x in simulate(design, SPARSE, path, 0.05)]
    assert np.mean(errors, axis=0).argmin() == 1


def test_optimal_ridge_is_the_noise_to_signal_ratio():
    best = sr.optimize(ensembles.Geometric(0.7, 50), SPARSE, penalties.ElasticNet(), 0.06, "l2")
    assert (best.penalty.l2, best.limits) == (pytest.approx(0.06 / 0.3, rel=2e-3), {})


def test_the_joint_optimum_beats_a_grid():
    design, axis = ensembles.Gaussian(0.5), np.geomspace(1e-3, 3, 40)
    best = sr.optimize(design, SPARSE, penalties.ElasticNet(), 0.1, over=("l1", "l2"))
    grid = sr.predict(design, SPARSE, penalties.ElasticNet(axis[:, None], axis), 0.1)
    assert 0.99 * grid.mse.min() < best.prediction.mse <= grid.mse.min()


def test_an_optimum_at_the_end_of_the_range_says_so():
    design, dense = ensembles.Gaussian(2), priors.GaussBernoulli(1)
    best = sr.optimize(design, dense, penalties.ElasticNet(), 0.1, over=("l1", "l2"))
    assert best.limits == {"l1": "zero"}
    empty = sr.optimize(design, priors.GaussBernoulli(0), penalties.ElasticNet(), 0.1, "l2")
    assert empty.limits == {"l2": "infinity"}


@pytest.mark.parametrize(
    ("prior", "penalty", "noise"),
    [
        (SPARSE, penalties.Huber(1, delta=1e-6), 0.1),
        (priors.GaussBernoulli(0.3, 1e-6), penalties.Power(1, 4), 1e-6),
        (priors.GaussBernoulli(0.3, 1e12), penalties.Lasso(1), 1e11),
        (priors.GaussBernoulli(0.02), penalties.Lasso(1), 1),
        (SPARSE, penalties.Ridge(1), 1e4),
    ],
)
def test_the_optimum_beats_a_wide_scan_in_any_units(prior, penalty, noise):
    design, (name,) = ensembles.Gaussian(2), penalty.strengths
    best = sr.optimize(design, prior, penalty, noise)
    scan = sr.predict(design, prior, penalty.replace(**{name: np.logspace(-6, 12, 181)}), noise)
    assert type(best.penalty) is type(penalty) and not best.limits
    assert best.prediction.mse <= scan.mse.min() * (1 + 1e-7)


@pytest.mark.parametrize(
    ("penalty", "over"),
    [(penalties.Ridge(1), "l1"), (penalties.Power(1, 2), "p"), (penalties.Box(), None)],
)
def test_only_strengths_are_optimized(penalty, over):
    with pytest.raises(ValueError, match="over must name strengths"):
        sr.optimize(ensembles.Gaussian(2), SPARSE, penalty, 0.1, over)


def test_a_strength_named_twice_is_optimized_once():
    model = ensembles.Gaussian(2), SPARSE, penalties.Lasso(1), 0.01
    assert sr.optimize(*model, over=("l1", "l1")).penalty.l1 == sr.optimize(*model).penalty.l1
