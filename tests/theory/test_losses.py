"""The formula for the other losses, against reference values, closed forms and solved problems."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import spectrisk as sr
from spectrisk import channels, ensembles, losses, penalties, priors

SPARSE = priors.GaussBernoulli(0.3, variance=4)
OUTLIERS = channels.NoiseMixture([0.9, 0.1], [0.1, 25])
LOGISTIC = {"loss": losses.Logistic(), "channel": channels.Logistic()}
REFERENCE = pd.read_csv(Path(__file__).parents[1] / "data/general_losses.csv")
ANSWERS = "mse", "overlap", "self_overlap", "test_error", "prediction_error", "training_residual"


def answers(p):
    return np.array([getattr(p, name) for name in ANSWERS])


@pytest.mark.parametrize(("names", "rows"), [*REFERENCE.groupby(["loss", "channel", "ensemble"])])
def test_the_reference_solutions(names, rows):
    loss, channel, ensemble = names
    designs = ensembles.Gaussian, ensembles.Orthogonal, ensembles.UniformSingular
    p = sr.predict(
        {design.kind: design for design in designs}[ensemble](rows.alpha),
        priors.GaussBernoulli(rows.rho, rows.variance),
        penalties.ElasticNet(rows.l1, rows.l2),
        loss=getattr(losses, loss.title())(),
        channel={"sign": channels.Sign(), "logistic": channels.Logistic()}.get(channel, OUTLIERS),
    )
    for name in "overlap", "self_overlap", "mse":
        np.testing.assert_allclose(getattr(p, name), rows[name], rtol=1e-6)


def test_the_bias_and_spread_of_logistic_regression_are_sur_and_candes():
    alpha = np.array([10, 5])
    prior = priors.GaussBernoulli(1, 5 * alpha)
    p = sr.predict(ensembles.Gaussian(alpha), prior, penalties.Ridge(0), **LOGISTIC)
    bias = p.overlap / prior.second_moment
    np.testing.assert_allclose(bias, [1.16778, 1.49935], atol=1e-5)
    spread = np.sqrt(p.self_overlap - bias * p.overlap)
    np.testing.assert_allclose(spread, [3.34656, 4.74355], atol=1e-5)


@pytest.mark.parametrize("loss", [losses.Logistic(), losses.Hinge()], ids=str)
def test_random_labels_are_separable_up_to_covers_two_rows_a_column(loss):
    def unpenalized(alpha, flip=0.5):
        model = ensembles.Gaussian(alpha), SPARSE, penalties.Ridge(0)
        return sr.predict(*model, loss=loss, channel=channels.Sign(flip))

    for arguments in [(0.5,), (1.9999,), (2,), (30, 0)]:
        with pytest.raises(sr.IllPosedError, match="separable"):
            unpenalized(*arguments)
    p = unpenalized(2.0001)
    assert p.test_error == 0.5 and p.self_overlap > 1e4


def test_with_many_rows_robust_regression_has_the_classical_variance():
    alpha, model = 1e4, (priors.Rademacher(), penalties.Ridge(0))
    p = sr.predict(ensembles.Gaussian(alpha), *model, loss=losses.Absolute(), channel=OUTLIERS)
    density = OUTLIERS.weights @ stats.norm.pdf(0, scale=np.sqrt(OUTLIERS.variances))
    assert p.mse == pytest.approx(1 / (2 * density) ** 2, rel=1e-3)


def test_the_absolute_loss_corrects_a_few_gross_errors_exactly():
    channel = channels.NoiseMixture([[0.95, 0.05], [0.5, 0.5]], [0, 100])
    model = ensembles.Gaussian(3), SPARSE, penalties.Ridge(0)
    few, many = sr.predict(*model, loss=losses.Absolute(), channel=channel).mse
    assert few < 1e-12 and many > 1


@pytest.mark.parametrize(
    ("design", "penalty", "loss", "channel"),
    [
        (ensembles.Geometric(2, 10), penalties.ElasticNet(0.1, 0.1), *LOGISTIC.values()),
        (ensembles.Orthogonal(1.4), penalties.Huber(0.5, 1), losses.Hinge(), channels.Sign(0.1)),
        (ensembles.GaussianProduct(2), penalties.Power(0.2, 1.6), losses.Huber(0.5), OUTLIERS),
        (ensembles.Gaussian(1.5), penalties.Lasso(0.3), losses.Squared(), channels.Sign()),
        (ensembles.Gaussian(1.5), penalties.Lasso(0.3), losses.Squared(), OUTLIERS),
    ],
    ids=lambda part: part.kind,
)
def test_every_answer_agrees_with_solved_problems(design, penalty, loss, channel):
    prior, n, rows = priors.GaussianMixture([0.6, 0.4], [0, 1], [0, 3]), 100, []
    rng = np.random.default_rng(0)
    for _ in range(30):
        F, x0 = design.sample(n, rng), prior.sample(n, rng)
        y = channel.sample(F @ x0, rng)
        x = sr.solve(F, y, penalty, loss=loss).x
        fresh = rng.normal(0, np.sqrt(np.mean(F**2)), (1000, n))
        truth, guess = channel.sample(fresh @ x0, rng), fresh @ x
        wrong = truth != np.sign(guess) if channel.binary else (truth - guess) ** 2
        sums = (x - x0) @ (x - x0), x @ x0, x @ x, n * wrong.mean(), np.sum((F @ (x - x0)) ** 2)
        rows.append([*np.divide(sums, n), np.mean((y - F @ x) ** 2), np.mean(x <= 0.2)])
    p = sr.predict(design.realized(n), prior, penalty, loss=loss, channel=channel)
    theory = np.append(answers(p), p.cdf(0.2))
    allowed = 4 * stats.sem(rows) + 3 / n * theory
    np.testing.assert_array_less(np.abs(np.mean(rows, axis=0) - theory), allowed)


@pytest.mark.parametrize(
    ("built_in", "channel"),
    [
        (losses.Squared(), OUTLIERS),
        (losses.Huber(0.7), OUTLIERS),
        (losses.Absolute(), channels.GaussianNoise(0.3)),
        (losses.Hinge(), channels.Sign(0.1)),
    ],
    ids=lambda part: part.kind,
)
def test_a_value_and_a_derivative_are_enough(built_in, channel):
    class Own(losses.Loss):
        binary = built_in.binary

        def value(self, y, z):
            return built_in.value(y, z)

        def derivative(self, y, z):
            return built_in.derivative(y, z)

    model = ensembles.UniformSingular(1.5), SPARSE, penalties.ElasticNet(0.2, 0.05)
    own, expected = (sr.predict(*model, loss=loss, channel=channel) for loss in (Own(), built_in))
    np.testing.assert_allclose(answers(own), answers(expected), rtol=1e-7)


def test_a_loss_that_weighs_the_labels_unequally_gives_the_same_error_either_way():
    class Weighted(losses.Loss):
        binary = True

        def __init__(self, favoured):
            self.favoured = favoured

        def value(self, y, z):
            return (2 + self.favoured * y) * np.logaddexp(0, -y * z)

        def derivative(self, y, z):
            return -(2 + self.favoured * y) * y * special.expit(-y * z)

    model, loss = (ensembles.Gaussian(2), SPARSE), Weighted(np.array([-1, 0, 1]))
    left, even, right = sr.predict(
        *model, penalties.Ridge(1), loss=loss, channel=channels.Sign()
    ).mse
    plain = sr.predict(
        *model, penalties.Ridge(0.5), loss=losses.Logistic(), channel=channels.Sign()
    )
    assert left == pytest.approx(right) and even == pytest.approx(plain.mse) and left > 1.01 * even


def decades(low, high):
    return st.floats(low, high).map(lambda decade: 10.0**decade)


@settings(max_examples=60)
@given(
    st.sampled_from([ensembles.Gaussian, ensembles.Orthogonal, ensembles.UniformSingular]),
    decades(-1, 1.5),
    decades(-4, 1),
    st.just(0.0) | decades(-4, 1),
    st.sampled_from([losses.Logistic(), losses.Hinge(), losses.Huber(), losses.Absolute()]),
    st.floats(0, 0.5),
)
def test_every_penalized_setting_is_solved(family, alpha, l1, l2, loss, share):
    noise = channels.NoiseMixture([1 - share, share], [0.01, 25])
    channel = channels.Sign(share) if loss.binary else noise
    p = sr.predict(family(alpha), SPARSE, penalties.ElasticNet(l1, l2), loss=loss, channel=channel)
    assert p.overlap**2 <= p.self_overlap * SPARSE.second_moment
    if loss.binary:  # no rule beats the flips, and none that learns does worse than a coin
        assert share - 1e-9 <= p.test_error <= 0.5 + 1e-9
    else:  # where the error is found apart from the overlaps
        assert p.mse == pytest.approx(p.self_overlap - 2 * p.overlap + SPARSE.second_moment)
    assert p.active_fraction == pytest.approx(p.V * (p.A1 + l2), rel=1e-6, abs=1e-12)


@pytest.mark.parametrize("unit", [1e-30, 1e20])
def test_the_answers_follow_a_change_of_units(unit):
    def robust(s):
        channel = channels.NoiseMixture([0.9, 0.1], [0.1 * s**2, 25 * s**2])
        model = ensembles.Gaussian(2), priors.GaussBernoulli(0.3, s**2), penalties.Lasso(0.3 * s)
        return answers(sr.predict(*model, loss=losses.Huber(s), channel=channel)) / s**2

    def labels(s):
        model = ensembles.Empirical(2, [1 / s, 2 / s]), priors.GaussBernoulli(0.3, s**2)
        p = sr.predict(*model, penalties.Lasso(0.3 / s), **LOGISTIC)
        return p.mse / s**2, p.test_error

    for scaled in robust, labels:
        np.testing.assert_allclose(scaled(unit), scaled(1), rtol=1e-7)


def test_logistic_noise_gives_the_logistic_function():
    z, (weights, variances) = np.linspace(-30, 30, 601), channels.Logistic().noise()
    mixed = special.ndtr(z[:, None] / np.sqrt(variances)) @ weights
    np.testing.assert_allclose(mixed, special.expit(z), atol=1e-9)


def test_a_model_outside_the_theory_is_refused_by_its_cause():
    class Cauchy(losses.Loss):
        def value(self, y, z):
            return np.log1p((y - z) ** 2)

        def derivative(self, y, z):
            return 2 * (z - y) / (1 + (y - z) ** 2)

    design, ridge = ensembles.Gaussian(2), penalties.Ridge(1)
    for prior, options, cause in [
        (SPARSE, {"noise_variance": 1, "loss": losses.Hinge()}, "needs labels"),
        (SPARSE, {"noise_variance": 1, "loss": losses.Poisson()}, "needs y of at least 0"),
        (SPARSE, {"noise_variance": 1, "loss": Cauchy()}, "not convex"),
        (SPARSE, {"noise_variance": 1, "channel": OUTLIERS}, "either noise_variance or"),
        (SPARSE, {}, "either noise_variance or"),
        (priors.GaussBernoulli(0), {"channel": channels.Sign()}, "has no sign"),
    ]:
        with pytest.raises(ValueError, match=cause):
            sr.predict(design, prior, ridge, **options)
    with pytest.raises(TypeError, match=r"channel must be an object from spectrisk\.channels"):
        sr.predict(design, SPARSE, ridge, channel=losses.Logistic())
    with pytest.raises(ValueError, match="use simulate"):
        sr.predict(ensembles.Fixed(np.eye(3)), SPARSE, ridge, 1)


@pytest.mark.parametrize(
    ("design", "loss", "l1"),
    [
        (ensembles.Gaussian(0.5), losses.Hinge(), np.linspace(14.5, 14.8, 31)),
        (ensembles.Orthogonal(0.5), losses.Hinge(), np.linspace(9.3, 10, 36)),
        (ensembles.Gaussian(3), losses.Absolute(), np.linspace(26.5, 28, 46)),
    ],
)
def test_a_loss_with_a_kink_where_the_lasso_keeps_almost_nothing(design, loss, l1):
    """The loss's prox then has a piece so short that it is a jump to the quadrature."""
    model = design, priors.GaussBernoulli(0.3), penalties.Lasso(l1)
    p = sr.predict(*model, loss=loss, channel=channels.Sign())
    assert (np.diff(p.active_fraction) < 0).all() and p.active_fraction.max() < 1e-20
    np.testing.assert_allclose(p.test_error, 0.5, rtol=1e-6)


def test_a_channel_in_place_of_its_namesake_loss_is_told_apart():
    swapped = {"loss": channels.Logistic(), "channel": losses.Logistic()}
    with pytest.raises(
        TypeError, match=r"spectrisk.losses, got Logistic.. from spectrisk.channels"
    ):
        sr.predict(ensembles.Gaussian(2), SPARSE, penalties.Ridge(1), **swapped)


def test_the_hinge_in_a_box_that_pins_almost_every_coefficient():
    svm = {"loss": losses.Hinge(), "channel": channels.Sign()}
    box = penalties.Box(np.float64(-0.14765387289933563), np.float64(0.3437746486493718))
    p = sr.predict(
        ensembles.Gaussian(3.3250789170178376), priors.Rademacher(0.24564653053827168), box, **svm
    )
    assert box.low**2 < p.self_overlap < box.high**2
