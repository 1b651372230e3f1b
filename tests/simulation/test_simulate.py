import numpy as np
import pytest

import spectrisk as sr
from spectrisk import channels, ensembles, losses, penalties, priors
from spectrisk.averaging import estimate
from spectrisk.simulation import measurement
from spectrisk.simulation.curves import NAMES
from spectrisk.simulation.draws import Source, reducible
from spectrisk.simulation.variance import variates

SPARSE, LASSO = priors.GaussBernoulli(0.3), penalties.Lasso(0.3)
OUTLIERS = channels.NoiseMixture([0.9, 0.1], [0.1, 25])
RNG = np.random.default_rng(0)
SCALES = np.geomspace(0.1, 2, 12)
MATRIX, SIGNAL = RNG.normal(size=(20, 12)) * SCALES + 0.5, RNG.normal(size=12)


@pytest.mark.parametrize(
    ("design", "penalty", "model"),
    [
        (ensembles.Gaussian(2), LASSO, {"noise_variance": 0.1}),
        (ensembles.UniformSingular(0.7), LASSO, {"noise_variance": 0.1}),
        (ensembles.Orthogonal(2).with_unit_rows(), LASSO, {"channel": OUTLIERS}),
        (ensembles.Geometric(2, 5), LASSO, {"channel": OUTLIERS, "loss": losses.Huber()}),
        (
            ensembles.Gaussian(3).with_unit_rows(),
            penalties.ElasticNet(0.3, 0.5),
            {"channel": channels.Sign(0.1), "loss": losses.Logistic()},
        ),
    ],
)
def test_every_quantity_is_the_predicted_one(design, penalty, model):
    s = sr.simulate(design, SPARSE, penalty, **model, n_features=60, draws=60, rng=0)
    p = sr.predict(design.realized(60), SPARSE, penalty, **model)
    for name in NAMES:
        allowed = 4 * getattr(s.stderr, name) + getattr(p, name) / 20
        assert abs(getattr(s, name) - getattr(p, name)) < allowed, name
        assert getattr(s.stderr, name) <= getattr(p, name) / 10, name


def test_a_fixed_matrix_and_signal_give_ridges_exact_error():
    model = ensembles.Fixed(MATRIX), priors.Fixed(SIGNAL), penalties.Ridge(2)
    s, inverse = sr.simulate(*model, 0.5, rng=0), np.linalg.inv(MATRIX.T @ MATRIX + 2 * np.eye(12))
    exact = (np.sum((2 * inverse @ SIGNAL) ** 2) + 0.5 * np.sum((inverse @ MATRIX.T) ** 2)) / 12
    assert abs(s.mse - exact) < 4 * s.stderr.mse < 0.2 * exact


@pytest.mark.parametrize("channel", [channels.Sign(0.1), channels.Logistic(), OUTLIERS])
def test_the_test_error_is_that_of_fresh_correlated_rows(channel):
    design, rng = ensembles.Correlated(2, np.cov(MATRIX.T)), np.random.default_rng(1)
    source = Source(design, SPARSE, channel, 12, reduced=False)
    problems, x = source.draw([rng]).problems(), rng.normal(size=12)
    problems.x0[0] = SIGNAL + x
    found = measurement._gaussian_errors(source, losses.Huber(), x[None, None], problems)[0]
    rows = rng.multivariate_normal(np.zeros(12), np.cov(MATRIX.T) / 24, 200_000)
    y = channel.sample(rows @ problems.x0[0], rng)
    errors = y * (rows @ x) < 0 if channel.binary else (y - rows @ x) ** 2
    assert abs(found - errors.mean()) < 4 * errors.std() / np.sqrt(len(y))


def test_only_least_squares_with_gaussian_noise_is_reduced():
    noise = channels.GaussianNoise(1)
    assert reducible(losses.Squared(), noise) and not reducible(losses.Huber(), noise)
    assert not any(reducible(losses.Squared(), other) for other in (OUTLIERS, channels.Sign()))


def test_all_parts_broadcast_to_a_grid():
    design = ensembles.Orthogonal(np.array([1, 4])[:, None, None]).with_unit_rows()
    prior, noise = priors.Rademacher(np.array([[0.2], [0.6], [1]])), np.array([[0.1], [1], [0]])
    ridge = penalties.Ridge(np.array([0.5, 2]) * design.alpha)
    s = sr.simulate(design, prior, ridge, noise, n_features=30, draws=50, rng=0)
    exact = (ridge.l2**2 * prior.rho + noise * design.alpha) / (design.alpha + ridge.l2) ** 2
    assert s.mse.shape == (2, 3, 2) and (abs(s.mse - exact) < 5 * s.stderr.mse + 1e-9).all()
    assert (s.stderr.mse < 0.02 * exact).all()


@pytest.mark.parametrize(
    ("design", "prior", "channel"),
    [
        (ensembles.UniformSingular(1.5), priors.BernoulliLaplace(0.4), channels.GaussianNoise(2)),
        (ensembles.Gaussian(2), priors.Discrete([0, 1, 3]), channels.GaussianNoise(0.1)),
        (ensembles.Fixed(MATRIX), priors.Discrete([0, 1, 3]), channels.Logistic()),
        (ensembles.Correlated(0.5, SCALES), priors.Fixed(SIGNAL), channels.Sign(0.2)),
        (ensembles.Geometric(2, 30), SPARSE, OUTLIERS),
    ],
)
def test_the_control_variates_have_mean_zero(design, prior, channel):
    source = Source(design, prior, channel, 12, reducible(losses.Squared(), channel))
    draws = source.draw([np.random.default_rng(0)] * 3000)
    found = np.hstack([variates(source, draws, robust) for robust in (False, True)])
    assert (abs(found.mean(0)) <= 4 * found.std(0) / np.sqrt(3000) + 1e-12).all()
    assert (found.std(0) > 1e-6).sum() >= 10


@pytest.mark.parametrize("draws", [10, 50, 100])
def test_corrected_means_are_unbiased_and_their_errors_honest(draws):
    def one(rng):
        controls = rng.normal(size=(draws, 25))
        values = 2 * controls[:, :1] + 0.3 * controls[:, 1:2] ** 2 + rng.normal(size=(draws, 1))
        return np.ravel(estimate(values, controls))

    means, errors = np.transpose([one(rng) for rng in np.random.default_rng(0).spawn(300)])
    assert abs(means.mean() - 0.3) < 4 * means.std() / np.sqrt(300)
    assert 0.85 < means.std() / np.sqrt(np.mean(errors**2)) < 1.2
    assert draws < 100 or means.std() < 0.7 * np.sqrt(5.18 / draws)  # the plain mean's


def test_variates_do_not_hide_a_prior_that_breaks_its_own_law():
    class Louder(priors.GaussBernoulli):
        def __init__(self):
            super().__init__(1)

        def sample(self, size, rng):
            return 2 * super().sample(size, rng)

    s = sr.simulate(ensembles.Fixed(np.eye(50)), Louder(), penalties.Ridge(1), 0, rng=0)
    assert s.mse == pytest.approx(1, rel=0.1)


def test_a_draw_without_a_signal_has_no_true_positive_rate():
    s = sr.simulate(ensembles.Gaussian(2), SPARSE, penalties.Ridge(1), 0.1, n_features=3, rng=0)
    assert s.true_positive_rate == 1


def test_a_seed_repeats_and_both_solvers_agree():
    model, size = (ensembles.Gaussian(2), SPARSE, LASSO, 0.1), {"n_features": 20, "draws": 3}
    first = sr.simulate(*model, **size, rng=5)
    assert first == sr.simulate(*model, **size, rng=np.random.default_rng(5))
    assert sr.simulate(*model, **size, rng=5, solver="cvxpy").mse == pytest.approx(first.mse)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_features": None}, ValueError, "n_features is missing"),
        ({"n_features": 2.5}, ValueError, "whole number"),
        ({"draws": 1}, ValueError, "at least 2"),
        ({"channel": OUTLIERS}, ValueError, "either noise_variance or"),
        ({"loss": "hinge"}, TypeError, "loss must be an object"),
        ({"n_features": 10**7}, MemoryError, "Lower n_features"),
    ],
)
def test_bad_input_names_its_cause(options, error, message):
    with pytest.raises(error, match=message):
        sr.simulate(ensembles.Gaussian(2), SPARSE, LASSO, 0.1, **{"n_features": 10} | options)


@pytest.mark.parametrize("rows", [30, 400])
@pytest.mark.parametrize("channel", [channels.GaussianNoise(0.1), channels.Sign(0.05)])
def test_a_matrix_is_tested_on_rows_like_its_own(rows, channel):
    """The truth is the error on further rows of the same population, which is far from round."""
    rng, prior, ridge = np.random.default_rng(0), priors.GaussBernoulli(1), penalties.Ridge(0.3)
    population = rng.normal(size=(rows + 2000, 60)) * np.geomspace(1, 0.01, 60)
    F, new, errors = population[:rows], population[rows:], []
    for x0 in rng.normal(size=(300, 60)):
        x = np.linalg.solve(F.T @ F + 0.3 * np.eye(60), F.T @ channel.sample(F @ x0, rng))
        y = channel.sample(new @ x0, rng)
        errors.append(np.mean(y * (new @ x) < 0 if channel.binary else (y - new @ x) ** 2))
    s = sr.simulate(ensembles.Fixed(F), prior, ridge, channel=channel, draws=400, rng=1)
    assert s.test_error == pytest.approx(np.mean(errors), rel=0.25 if rows == 30 else 0.05)


def test_a_matrix_that_cannot_spare_a_row_has_no_test_error():
    class Alternating(channels.Sign):
        def sample(self, z, rng):
            return np.array([1.0, -1.0])

    model = priors.Rademacher(), penalties.Ridge(0)
    s = sr.simulate(ensembles.Fixed([[1]]), *model, 0, rng=0)
    assert s.mse == pytest.approx(0) and np.isnan(s.test_error)
    labels = {"loss": losses.Logistic(), "channel": Alternating()}  # one of which is separable
    s = sr.simulate(ensembles.Fixed([[1], [1]]), *model, **labels, rng=0)
    assert s.mse == pytest.approx(1) and np.isnan(s.test_error)
