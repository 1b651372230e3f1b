import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge, RidgeCV

import spectrisk as sr
from spectrisk import spectral
from spectrisk.spectral.testbeds import PeriodicSobolev, RandomSigns

seeds = st.integers(0, 2**32 - 1)


def problem(n=60, p=15, seed=0):
    return RandomSigns(r=0.3, s=0.5, n_features=p).sample(n, 0.05, np.random.default_rng(seed))


def first_accepted(size, accepts):
    return next(i for i in range(size) if all(accepts(i, j) for j in range(i + 1, size)))


@given(seeds, st.floats(0.1, 2), st.floats(0, 1), st.floats(1.2, 3), st.floats(0.1, 10))
def test_the_abstract_rule_keeps_its_guarantee(seed, r, s, q, C):
    """For any estimates within the assumed bound, however they are placed."""
    rng = np.random.default_rng(seed)
    lam, t = q ** -np.arange(25.0), 10 ** rng.uniform(-8, 0, 3)
    A, S = lam**r, 10 ** rng.uniform(-4, 0) * lam ** (-(1 + s) / 2)
    bound, errors = C * np.sqrt(lam) * (A + S), rng.standard_normal((25, 3))
    errors *= (bound / np.sqrt(((t + lam[:, None]) * errors**2).sum(axis=1)))[:, None]

    index = spectral.balance(lam, rng.standard_normal(3) + errors, t, S, C)
    error, star = errors[index], np.argmax(A <= S)
    assume(A[star] <= S[star])
    assert index <= star
    assert np.sqrt((t + lam[star]) @ error**2) <= 6 * C * np.sqrt(lam[star]) * S[star]
    step = (S[1:] / S[:-1]).max()
    assert np.linalg.norm(error) <= 6 * C * step * (A + S).min()
    assert np.sqrt(t @ error**2) <= 6 * step * bound.min()


def test_the_abstract_threshold_is_four_c_root_lambda_s():
    # At λ′ = 4 and Σ = 5, the distance is 3 |f − f′| and the threshold is 4 · 0.5 · 2 · 3 = 12.
    choices = [spectral.balance([9, 4], [[0], [gap]], [5], [1, 3], 0.5) for gap in (3.99, 4.01)]
    assert choices == [0, 1]


@pytest.mark.parametrize("norm", ["both", "prediction", "reconstruction"])
@given(seed=seeds)
def test_the_practical_rule_follows_its_definition_in_matrices(norm, seed):
    X, y, *_ = problem(20, 6, seed)
    lam = np.geomspace(1, 1e-4, 12)
    covariance, eye = X.T @ X / 20, np.eye(6)
    fits = [np.linalg.solve(covariance + value * eye, X.T) / 20 for value in lam]

    def accepts(i, j):
        metric = {"prediction": covariance, "reconstruction": lam[j] * eye}
        difference = fits[i] - fits[j]
        form = 20 * difference.T @ metric.get(norm, covariance + lam[j] * eye) @ difference
        level = np.linalg.solve(np.eye(20) - X @ (fits[i] + fits[j]) / 2, form).trace()
        return y @ form @ y <= 0.05**2 * (1.3 * level + 2 * np.linalg.norm(form))

    path = spectral.Path(spectral.decompose(X, y), "tikhonov", lam)
    assert spectral.lepskii(path, 0.05**2, 1.3, norm) == first_accepted(12, accepts)


@pytest.mark.parametrize("filter", spectral.FILTERS)
@given(seed=seeds)
def test_more_noise_never_means_a_smaller_lambda(filter, seed):
    path = spectral.Path(spectral.decompose(*problem(seed=seed)[:2]), filter)
    noises = [0, 1e-4, 1e-3, 1e-2, 1e3]
    choices = [spectral.lepskii(path, noise) for noise in noises]
    assert choices == sorted(choices, reverse=True)
    assert choices[-1] == 0
    assert path.gains[choices[0]].min() > 1 - 1e-7
    assert choices == [np.argmax(spectral.disagreement(path, noise) <= 1) for noise in noises]


def test_the_rule_is_near_the_oracle_in_both_norms():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(200):
        sample = PeriodicSobolev(r=0.45, s=0.55, n_features=80).sample(500, 0.04, rng)
        path = spectral.Path(spectral.decompose(sample.X, sample.y))
        curves = np.array(sample.errors(path.coefs))
        index = spectral.lepskii(path, spectral.residual_noise(path.projection))
        ratios.append(curves[:, index] / curves.min(axis=1))
    assert (np.quantile(ratios, [0.5, 0.9], axis=0) <= [[1.2, 1.1], [2.0, 1.6]]).all()


def test_the_a_priori_lambda_balances_bias_and_noise():
    lam = spectral.a_priori(500, 0.04, r=0.7, s=0.4, R=3)
    assert 3 * lam**0.7 == pytest.approx(0.2 * np.sqrt(lam**-0.4 / (500 * lam)))


def test_the_literal_rule_names_the_least_n_that_it_needs():
    projection = spectral.decompose(*problem()[:2]).projection
    with pytest.raises(sr.IllPosedError, match="empty at n = 60") as error:
        spectral.literal(projection, 0.01, 1)
    needed = int(re.findall(r"\d+", str(error.value))[-1])
    assert needed == pytest.approx(19_800, abs=100)
    assert spectral.literal(replace(projection, n_samples=needed), 0.01, 1) == 1
    with pytest.raises(sr.IllPosedError):
        spectral.literal(replace(projection, n_samples=needed - 1), 0.01, 1)


@pytest.mark.parametrize(("c", "expected"), [(1e-3, 1 / 8), (17, 1 / 4), (36, 1 / 2), (100, 1)])
def test_the_literal_rule_follows_its_definition(c, expected):
    n = 200_000
    X, y, *_ = problem(n, 4)
    covariance, eye = X.T @ X / n, np.eye(4)
    L, lam = 2 * np.log(8 * np.log(n) / (0.1 * np.log(2))), 0.5 ** np.arange(4)
    assert lam[-1] / 2 < 100 * L**2 / n < lam[-1]
    f = [np.linalg.solve(covariance + value * eye, X.T @ y / n) for value in lam]

    def accepts(i, j):
        shifted = covariance + lam[j] * eye
        dimension = max(np.linalg.solve(shifted, covariance).trace(), 1)
        S = (0.05 * np.sqrt(2 * dimension) + 0.3 / 5) / np.sqrt(lam[j] * n)
        return np.sqrt((f[i] - f[j]) @ shifted @ (f[i] - f[j])) <= c * L * np.sqrt(lam[j]) * S

    chosen = spectral.literal(spectral.decompose(X, y).projection, 0.05**2, 0.3, "tikhonov", c=c)
    assert chosen == lam[first_accepted(4, accepts)] == expected


def test_the_literal_rule_needs_samples_in_the_unit_ball():
    X, y, *_ = problem()
    with pytest.raises(ValueError, match="‖X‖ ≤ 1"):
        spectral.literal(spectral.decompose(2 * X, y).projection, 0.01, 1)


@pytest.fixture(params=[(15, False), (90, False), (15, True)], ids=["tall", "wide", "kernel"])
def ridge(request):
    p, kernel = request.param
    X, y, *_ = problem(p=p)
    decomposition = (
        spectral.decompose_kernel(X @ X.T, y, True) if kernel else spectral.decompose(X, y, True)
    )
    return X, y, spectral.Path(decomposition, "tikhonov", np.geomspace(1, 1e-5, 25)), decomposition


def held_out_loss(X, y, path, rows):
    rest = np.delete(X, rows, 0), np.delete(y, rows)
    fits = [Ridge(lam * len(rest[1])).fit(*rest) for lam in path.lambdas]
    return np.array([np.sum((fit.predict(X[rows]) - y[rows]) ** 2) for fit in fits])


def test_leave_one_out_is_ridge_cv(ridge):
    X, y, path, decomposition = ridge
    chosen = path.lambdas[spectral.leave_one_out(path, decomposition)]
    assert 60 * chosen == pytest.approx(RidgeCV(60 * path.lambdas).fit(X, y).alpha_)


def test_k_fold_and_hold_out_match_refits(ridge):
    X, y, path, decomposition = ridge
    folds = np.split(np.random.default_rng(1).permutation(60), 4)
    losses = [held_out_loss(X, y, path, rows) for rows in folds]
    assert spectral.k_fold(path, decomposition, np.random.default_rng(1), 4) == sum(losses).argmin()
    assert spectral.hold_out(path, decomposition, np.random.default_rng(1)) == losses[0].argmin()


def test_gcv_and_discrepancy_match_the_hat_matrix(ridge):
    X, y, path, _ = ridge
    X = X - X.mean(axis=0)
    hats = [
        X @ np.linalg.solve(X.T @ X + 60 * lam * np.eye(X.shape[1]), X.T) for lam in path.lambdas
    ]
    rest = np.eye(60) - 1 / 60 - np.array(hats)
    rss = np.square(rest @ y).sum(axis=1)
    assert spectral.gcv(path) == np.argmin(rss / np.trace(rest, axis1=1, axis2=2) ** 2)
    index = spectral.discrepancy(path, 0.003)
    assert rss[index] <= 59 * 0.003 < rss[index - 1]
    assert spectral.discrepancy(path, 0) == len(path) - 1
