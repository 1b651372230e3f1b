"""Any model under a covariance, against GCMProject, the invariant formula and solved problems."""

import numpy as np
import pytest
from scipy import linalg

import spectrisk as sr
from spectrisk import channels, ensembles, losses, penalties, priors
from spectrisk.quantities import NAMES

N = 100
INDEX = np.arange(N)
TOEPLITZ, SPIKED = linalg.toeplitz(0.8**INDEX), np.where(INDEX, 1, N / 2)
SPARSE, WAVE = (
    priors.GaussBernoulli(0.3, 3),
    priors.Fixed(np.where(INDEX % 4, 0, 2 * np.cos(INDEX))),
)
WEIGHTS = np.linspace(0, 2, N)
NOISE = {"channel": channels.GaussianNoise(0.1)}
ROBUST = {"loss": losses.Absolute(), "channel": channels.NoiseMixture([0.9, 0.1], [0.1, 4])}
SIGNS = {"loss": losses.Logistic(), "channel": channels.Sign()}
SVM = {"loss": losses.Hinge(), "channel": channels.Logistic()}
HALF_SEEN = ensembles.TeacherStudent(2, TOEPLITZ[::2, ::2], TOEPLITZ[::2], TOEPLITZ)


def rows(alpha, covariance):
    return ensembles.Correlated(alpha, covariance).with_unit_rows()


def answers(found, like):
    return np.array([getattr(found, name) for name in NAMES if hasattr(like, name)])


def excess(p, s, size):
    """The largest gap over what the agreement rule allows."""
    stderr = np.hypot(answers(p.stderr, p), answers(s.stderr, p))
    return np.max(np.abs(answers(s, p) - answers(p, p)) / (4 * stderr + 3 / size * answers(p, p)))


def test_the_values_of_gcmproject():
    index = np.arange(200)
    signal = priors.Fixed(np.where(index % 4, 0, 2 * np.cos(index)))
    design = rows([0.5, 1, 2, 4], linalg.toeplitz(0.7**index))
    p = sr.predict(design, signal, penalties.Ridge(0.1), **SIGNS)
    np.testing.assert_allclose(p.test_error, [0.319219, 0.237580, 0.165996, 0.112753], atol=1e-6)
    assert not p.stderr.test_error.any()


@pytest.mark.parametrize("task", [NOISE, ROBUST, SIGNS, SVM])
@pytest.mark.parametrize(
    "penalty", [penalties.Ridge(0.3), penalties.Lasso([[0.05], [0.3]]), penalties.Power(0.3, 1.5)]
)
def test_a_white_covariance_gives_the_formula_for_gaussian_rows(penalty, task):
    white = sr.predict(ensembles.Correlated([0.5, 1, 3], np.eye(N)), SPARSE, penalty, **task)
    known = sr.predict(ensembles.Gaussian([0.5, 1, 3]), SPARSE, penalty, **task)
    np.testing.assert_allclose(answers(white, white), answers(known, white), rtol=1e-7, atol=1e-12)


def test_sampling_is_repeatable_and_has_the_standard_error_that_it_states():
    scales, lasso = 1 / np.sqrt(1 + INDEX), penalties.Lasso(0.5, WEIGHTS)
    exact = sr.predict(rows(2, scales), WAVE, lasso, **SIGNS)
    model = rows(2, np.diag(scales) + 1e-9 * TOEPLITZ), WAVE, lasso
    few, again, many = (sr.predict(*model, **SIGNS, draws=count) for count in (50, 50, 200))
    assert few.mse == again.mse and exact.stderr.mse == 0
    assert 1.4 < few.stderr.test_error / many.stderr.test_error < 2.8
    assert excess(many, exact, 3 * N) < 1


@pytest.mark.parametrize(
    ("design", "prior", "penalty", "task"),
    [
        (rows(0.6, TOEPLITZ), SPARSE, penalties.Lasso(0.05), NOISE),
        (rows(2, TOEPLITZ), WAVE, penalties.ElasticNet(0.1, 0.1, WEIGHTS), SIGNS),
        (rows(1.5, TOEPLITZ), WAVE, penalties.Huber(0.5, 0.3), ROBUST),
        (rows(1, (1.0 + INDEX) ** -2), SPARSE, penalties.Ridge(0.3), SVM),
        (rows(2, SPIKED * (INDEX % 5 < 4)), SPARSE, penalties.Lasso(0.1, WEIGHTS + 0.1), NOISE),
    ],
)
def test_it_agrees_with_simulation_where_white_rows_do_not(design, prior, penalty, task):
    s = sr.simulate(design, prior, penalty, **task, draws=50, rng=0)
    white = rows(design.alpha, np.ones(N))
    ours, control = (sr.predict(each, prior, penalty, **task, draws=12) for each in (design, white))
    assert excess(ours, s, N) < 1 < excess(control, s, N)


def test_a_drawn_signal_is_sampled_where_its_mean_power_would_mislead():
    model, labels = (SPARSE, penalties.Ridge(0.3)), SIGNS | {"channel": channels.Logistic()}
    assert sr.predict(rows(1, TOEPLITZ + np.eye(N)), *model, **labels).stderr.mse == 0
    design = rows(1, (1.0 + INDEX) ** -2)
    drawn = sr.predict(design, *model, **labels, draws=200)
    mean = sr.predict(design, priors.Fixed(np.full(N, 0.9**0.5)), model[1], **labels)
    assert drawn.test_error - mean.test_error > 4 * drawn.stderr.test_error > 0


@pytest.mark.parametrize(
    ("design", "penalty", "task"),
    [
        (ensembles.RandomFeatures(2, 0.5, "relu"), penalties.Ridge(0.01), SIGNS),
        (ensembles.RandomFeatures(0.7, 2, np.sign), penalties.Ridge(0.1), NOISE),
        (ensembles.RandomFeatures(1.5, 2).with_unit_rows(), penalties.Lasso(0.1), NOISE),
        (HALF_SEEN.with_unit_rows(), penalties.Lasso(0.1), SIGNS),
        (HALF_SEEN, penalties.Ridge(0.1), ROBUST),
    ],
    ids=str,
)
def test_a_design_with_a_teacher_agrees_with_its_true_rows(design, penalty, task):
    size, model = design.n_columns or N, (design, priors.Rademacher(), penalty)
    p = sr.predict(*model, **task, draws=16)
    s = sr.simulate(*model, **task, n_features=size, draws=40, rng=0)
    assert excess(p, s, size) < 1
    for found in p, p.stderr, s, s.stderr:
        with pytest.raises(AttributeError, match=r"has no mse: it has .*test_error"):
            _ = found.mse


def test_simulated_features_are_the_true_ones():
    F = ensembles.RandomFeatures(2, 0.5, "sign").sample(16, np.random.default_rng(0))
    np.testing.assert_allclose(np.abs(F), 1 / 4)


def test_linear_features_and_unseen_columns_have_the_error_of_least_squares():
    model = priors.Rademacher(), penalties.Ridge(0), 0.1
    narrow = sr.predict(ensembles.RandomFeatures(3, 4, np.positive), *model)
    assert narrow.test_error == pytest.approx((0.1 + 3 / 4) * 3 / 2)
    seen = linalg.solve(TOEPLITZ[::2, ::2], TOEPLITZ[::2])
    unseen = np.trace(TOEPLITZ - TOEPLITZ[::2].T @ seen) / N
    assert sr.predict(HALF_SEEN, *model).test_error == pytest.approx((0.1 + unseen) * 2)


@pytest.mark.parametrize(
    ("design", "penalty", "task", "name"),
    [
        (rows([1, 3], TOEPLITZ), penalties.Ridge(1), SVM, "l2"),
        (rows(1, TOEPLITZ), penalties.Lasso(1, WEIGHTS + 0.5), NOISE, "l1"),
        (ensembles.RandomFeatures(1, 0.5), penalties.Ridge(1), NOISE, "l2"),
    ],
)
def test_the_optimum_beats_its_neighbours(design, penalty, task, name):
    rest = task | {"draws": 4}
    best = sr.optimize(design, WAVE, penalty, objective="test_error", **rest)
    others = penalty.replace(**{name: getattr(best.penalty, name) * np.array([[0.6], [1.6]])})
    assert (sr.predict(design, WAVE, others, **rest).test_error > best.prediction.test_error).all()


@pytest.mark.parametrize("seed", range(12))
def test_every_penalized_setting_is_solved(seed):
    rng = np.random.default_rng(seed)
    design = rows(10 ** rng.uniform(-0.7, 1), linalg.toeplitz(rng.uniform(0, 0.95) ** INDEX[:60]))
    penalty = penalties.ElasticNet(10 ** rng.uniform(-4, 1), seed % 2 * 10 ** rng.uniform(-4, 0))
    p = sr.predict(design, SPARSE, penalty, **[NOISE, ROBUST, SIGNS, SVM][seed // 3], draws=4)
    assert p.training_loss <= p.test_loss * (1 + 1e-6) and 0 <= p.active_fraction <= 1


def test_what_has_no_answer_is_refused_by_its_cause():
    features, free = ensembles.RandomFeatures(2, 1), penalties.Ridge(0)
    with pytest.raises(sr.IllPosedError, match="separable"):
        sr.predict(rows(3, TOEPLITZ), WAVE, free, **SIGNS)
    with pytest.raises(sr.IllPosedError, match="does not hold"):
        sr.predict(rows(0.5, TOEPLITZ), WAVE, free, **ROBUST)
    for call, cause in [
        (
            lambda: sr.predict(rows(1, [1, 2]), SPARSE, penalties.Lasso(1, WEIGHTS), 1),
            "100 weights",
        ),
        (lambda: sr.predict(rows(1, [1, 2]), SPARSE, free, 1, draws=1), "at least 2"),
        (lambda: sr.optimize(features, SPARSE, free, 1, objective="mse"), "has no mse"),
        (lambda: ensembles.RandomFeatures(1, 1, "gelu"), "one of erf"),
        (lambda: ensembles.RandomFeatures(1, 1, np.ones_like), "constant"),
        (lambda: ensembles.TeacherStudent(1, [1], [[2]], [[1]]), "blocks of one covariance"),
        (lambda: ensembles.TeacherStudent(1, [1, 1], [[1]], [[1]]), r"shape \(2, d\)"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
