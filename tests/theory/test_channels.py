"""The formula for any channel and loss, against closed forms, other routes and solved problems."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.linear_model import PoissonRegressor, QuantileRegressor

import spectrisk as sr
from spectrisk import channels, ensembles, losses, penalties, priors
from spectrisk.quantities import NAMES

PRIOR, NET = priors.GaussBernoulli(0.5, 2), penalties.ElasticNet(0.1, 0.2)


class Saturating(channels.Channel):
    def __init__(self, variance=0.01):
        self.variance = np.asarray(variance)

    def law(self, z):
        return [(1, np.tanh(z), self.variance)]


class Threshold(channels.Channel):
    binary = True

    def law(self, z):
        return [(1, np.where(z > 0.4, 1.0, -1.0), 0)]


def answers(p):
    return np.array([getattr(p, name) for name in NAMES])


@pytest.mark.parametrize(
    ("loss", "channel"),
    [
        (losses.Poisson(), channels.Poisson()),
        (losses.Quantile(0.8), Saturating()),
        (losses.Logistic(), Threshold()),
        (losses.Hinge(), channels.Sign(0.1)),
    ],
    ids=["counts", "tanh", "threshold", "flips"],
)
def test_every_answer_agrees_with_simulation(loss, channel):
    model = ensembles.Geometric(2, 4).realized(80), PRIOR, NET
    p = answers(sr.predict(*model, loss=loss, channel=channel))
    s = sr.simulate(*model, loss=loss, channel=channel, n_features=80, draws=40, rng=0)
    np.testing.assert_array_less(np.abs(answers(s) - p), 4 * answers(s.stderr) + 3 / 80 * p)


@pytest.mark.parametrize(
    ("loss", "channel"),
    [
        (losses.Huber(0.5), channels.NoiseMixture([0.9, 0.1], [0.1, 4])),
        (losses.Squared(), channels.GaussianNoise([0.1, 1])),
        (losses.Hinge(), channels.Logistic()),
    ],
    ids=lambda part: part.kind,
)
def test_a_channel_given_by_its_law_has_the_answers_of_its_closed_form(loss, channel):
    class ByLaw(channels.Channel):
        binary = channel.binary

        def law(self, z):
            return channel.law(z)

    model = ensembles.UniformSingular(1.5), PRIOR, NET
    ours, known = (sr.predict(*model, loss=loss, channel=c) for c in (ByLaw(), channel))
    np.testing.assert_allclose(answers(ours), answers(known), rtol=1e-5)


def test_least_squares_sees_a_channel_as_a_gain_and_a_noise():
    gain = stats.norm.expect(lambda z: z * np.tanh(z))
    noise = stats.norm.expect(lambda z: np.tanh(z) ** 2) - gain**2 + np.array([0.01, 0.5])
    model = ensembles.Gaussian(3).with_unit_rows(), priors.Rademacher(), penalties.Ridge(0)
    channel = Saturating([0.01, 0.5])
    p = sr.predict(*model, channel=channel)
    np.testing.assert_allclose(p.mse, (1 - gain) ** 2 + noise / 2, rtol=1e-6)
    np.testing.assert_allclose(
        [p.training_loss, p.test_loss], np.outer([1 / 3, 3 / 4], noise), 1e-6
    )
    s = sr.simulate(*model, channel=channel, n_features=40, draws=50, rng=0)
    np.testing.assert_allclose(s.test_error, p.test_error, rtol=0.06)


def test_with_many_rows_poisson_regression_has_fishers_variance():
    design, prior = ensembles.Gaussian(2000).with_unit_rows(), priors.GaussBernoulli(1, 0.8)
    counts = {"loss": losses.Poisson(), "channel": channels.Poisson()}
    p = sr.predict(design, prior, penalties.Ridge(0), **counts)
    assert p.mse == pytest.approx(np.exp(-0.4) / 2000, rel=2e-3)
    assert p.test_error == pytest.approx(np.exp(0.4), rel=2e-3)


@pytest.mark.parametrize(
    ("loss", "channel"), [(losses.Poisson(), channels.Poisson()), (losses.Huber(0.2), Saturating())]
)
def test_state_evolution_follows_vamp_to_the_formula(loss, channel):
    design, rng, runs = ensembles.Gaussian(2), np.random.default_rng(0), []
    for _ in range(8):
        F, x0 = design.sample(200, rng), PRIOR.sample(200, rng)
        run = sr.vamp.run(F, channel.sample(F @ x0, rng), NET, loss=loss, damping=0, history=True)
        runs.append(np.mean((run.history.x[:4] - x0) ** 2, axis=1))
    rest = {"loss": loss, "channel": channel}
    errors = sr.vamp.state_evolution(design, PRIOR, NET, iterations=25, **rest).mse
    gaps = np.abs(np.mean(runs, axis=0) - errors[:4])
    np.testing.assert_array_less(gaps, 4 * stats.sem(runs) + 3 / 200 * errors[:4])
    assert errors[-1] == pytest.approx(sr.predict(design, PRIOR, NET, **rest).mse, rel=1e-5)


def test_the_laws_of_counts_and_labels_are_the_textbooks():
    z = np.linspace(-8, 14, 45)
    weights, counts, _ = channels.Poisson().components(z)
    np.testing.assert_allclose(np.vecdot(weights, counts), np.exp(z), rtol=1e-9)
    np.testing.assert_allclose(np.vecdot(weights, (counts.T - np.exp(z)).T ** 2), np.exp(z), 1e-7)
    np.testing.assert_allclose(weights[:20], stats.poisson.pmf(counts.T, np.exp(z)).T[:20], 1e-9)
    np.testing.assert_allclose(channels.Logistic().law(z)[0][0], special.expit(z), atol=1e-9)


@pytest.mark.parametrize("loss", [losses.Poisson(), losses.Quantile(0.2)], ids=str)
def test_the_closed_forms_of_a_loss_follow_from_its_derivative(loss):
    rng = np.random.default_rng(0)
    y, v, step = rng.poisson(3, 300) * 1.0, rng.normal(0, 3, 300), 10 ** rng.uniform(-6, 6, 300)
    slope = loss.envelope_slope(y, v, step)
    np.testing.assert_allclose(slope, losses.Loss.envelope_slope(loss, y, v, step), 1e-8, 1e-12)
    for k in range(5):
        found = optimize.minimize_scalar(
            lambda z, k=k: loss.value(y[k], z) - slope[k] * z, tol=1e-12
        )
        gap = loss.value(y[k], 1.0) - found.fun - slope[k]
        assert loss.fenchel_gap(y[k], 1.0, slope[k]) == pytest.approx(gap, abs=1e-6)


@pytest.mark.parametrize("solver", ["native", "cvxpy"])
def test_the_new_losses_are_solved_as_scikit_learn_solves_them(solver):
    rng = np.random.default_rng(0)
    F = rng.normal(0, 0.5, (60, 5))
    y = channels.Poisson().sample(F.sum(1), rng)
    counts = PoissonRegressor(alpha=2 / 60, fit_intercept=False, tol=1e-10)
    quantile = QuantileRegressor(quantile=0.8, alpha=1 / 60, fit_intercept=False)
    for theirs, penalty, loss in [
        (counts, penalties.Ridge(2), losses.Poisson()),
        (quantile, penalties.Lasso(1), losses.Quantile(0.8)),
    ]:
        ours = sr.solve(F, y, penalty, solver, loss=loss).x
        np.testing.assert_allclose(ours, theirs.fit(F, y).coef_, atol=1e-3)


@pytest.mark.parametrize(
    ("law", "cause"),
    [
        (lambda z: (1, z, 0), "list of .probability, mean, variance."),
        (lambda z: [(0.5, z, 0)], "law of Own, weights must sum to 1"),
        (lambda z: [(1, z, -1)], "variance must be at least 0"),
        (lambda z: [(1, np.exp(4 * z), 0)], "too heavy-tailed"),
    ],
)
def test_a_faulty_law_is_refused_by_its_cause(law, cause):
    own = type("Own", (channels.Channel,), {"law": staticmethod(law)})
    with pytest.raises(ValueError, match=cause):
        sr.predict(ensembles.Gaussian(1), PRIOR, NET, channel=own())


@pytest.mark.parametrize("size", [2, -1])
def test_a_group_penalty_is_refused_as_not_separable(size):
    class Group(penalties.Penalty):
        def value(self, x):
            return np.linalg.norm(x.reshape(-1, size if size > 0 else x.size), axis=1)

        def prox(self, v, step):
            groups = v.reshape(len(self.value(v)), -1)
            return (groups * np.maximum(1 - step / self.value(v), 0)[:, None]).reshape(v.shape)

    for design in ensembles.Gaussian(2), ensembles.Correlated(2, [1, 2, 3, 4]):
        with pytest.raises(ValueError, match="Group is not separable"):
            sr.predict(design, PRIOR, Group(), 0.1)
    with pytest.raises(ValueError, match="Group is not separable"):
        sr.solve(np.eye(4), np.ones(4), Group())
