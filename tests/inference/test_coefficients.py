"""The error and the intervals, against planted truths, exact sums and statsmodels."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter
from scipy.special import gammaln, softmax
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.preprocessing import scale
from sklearn.utils import shuffle

import spectrisk as sr
from spectrisk.inference import gibbs, posterior
from spectrisk.linalg.dataset import Dataset

TECATOR = Path(__file__).parents[1] / "data/tecator.csv"


def signal(rng, N, share=0.1):
    return rng.standard_normal(N) * (rng.permutation(N) < share * N)


def trials(problem, count=6, **options):
    """Means over fits of the coverages, the false discoveries at 5%, and the error's interval.

    Only finite intervals count as covering. `spread` is the root mean square of the estimates'
    misses over their standard errors, which is near 0 if the intervals are needlessly wide.
    """
    rng, rows = np.random.default_rng(0), []
    for _ in range(count):
        X, x0, noise, *declared = problem(rng)
        model = sr.ReplicaRegressor(**options).fit(X, X @ x0 + noise, **dict(*declared))
        table, error = model.summary(), np.mean((model.coef_ - x0) ** 2)
        covered = (table.low <= x0) & (x0 <= table.high) & np.isfinite(table["std"])
        found = table.q_value <= 0.05
        false = np.sum(found & (x0 == 0)) / max(found.sum(), 1)
        holds = model.mse_interval_[0] <= error <= model.mse_interval_[1]
        squares = np.mean((((table.debiased - x0) / table["std"]) ** 2).fillna(0))
        shares = covered[x0 != 0].mean(), false, found[x0 != 0].mean()
        rows.append([np.log(model.mse_ / error), squares, holds, *shares])
    log_ratio, squares, *rest = np.mean(rows, axis=0)
    names = "ratio", "spread", "holds", "coverage", "false", "power"
    return dict(zip(names, [np.exp(log_ratio), squares**0.5, *rest], strict=True))


def test_the_chain_has_the_exact_posterior_of_a_small_problem():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((12, 3)) @ [[1, 0.9, 0], [0, 0.3, 0], [0, 0, 1]]
    data = Dataset(X, X[:, 0] + rng.standard_normal(12)).standardized()
    problem = posterior.pose(data, np.array([1.0, 0, 0]), np.zeros((0, 3)))
    assert len(problem.pairs) == 1

    logs, means = [], []
    grid = np.exp(np.arange(-12, 8, 0.4))
    slab, noise = (part.ravel() for part in np.meshgrid(grid, grid))
    for components in product(range(3), repeat=3):
        v = slab[:, None] * gibbs.SHARES[list(components)]
        C = (data.F * v[:, None]) @ data.F.T + noise[:, None, None] * np.eye(12)
        solved = np.linalg.solve(C, data.y)
        chance = gammaln(problem.pseudo_counts[0] + np.bincount(components, minlength=3)).sum()
        priors = [
            np.log(np.sqrt(x) / (1 + x / s))
            for x, s in zip((slab, noise), problem.scales, strict=True)
        ]
        logs.append(chance + sum(priors) - (np.linalg.slogdet(C)[1] + solved @ data.y) / 2)
        means.append(np.c_[v * (solved @ data.F), np.log(noise)])
    exact = softmax(np.ravel(logs)) @ np.vstack(means)

    state, draws = gibbs.ChainState.at(problem, np.zeros(3), 1.0), []
    for _ in range(8000):
        gibbs.step(problem, state, rng)
        draws.append([*state.x, np.log(state.variances[gibbs.NOISE])])
    np.testing.assert_allclose(np.mean(draws, axis=0), exact, atol=0.03)
    np.testing.assert_allclose(state.moments[0] / 8000, exact[:3], atol=0.03)


DESIGNS = {
    "Gaussian": lambda rng: rng.standard_normal((150, 250)),
    "ill-conditioned": lambda rng: sr.ensembles.Geometric(1, 100).sample(200, rng),
    "duplicates": lambda rng: rng.standard_normal((150, 150))[:, np.arange(200) % 150],
    "digits": lambda rng: load_digits().data[rng.choice(1797, 120, replace=False)],
    "cancer": lambda rng: load_breast_cancer().data[rng.choice(569, 100, replace=False)],
    "tecator": lambda rng: np.loadtxt(TECATOR, delimiter=",", skiprows=1)[:, 1:],
}


@pytest.mark.parametrize("name", DESIGNS)
def test_planted_signals_on_any_design(name):
    def problem(rng):
        X = DESIGNS[name](rng)
        X = scale(X[:, X.std(axis=0) > 0])
        x0 = signal(rng, X.shape[1], 0.2)
        return X, x0, 0.2 * np.std(X @ x0) * rng.standard_normal(len(X))

    found = trials(problem, 10)
    assert 0.6 < found["ratio"] < 1.6 and found["holds"] >= 0.6
    assert found["coverage"] >= 0.85 and found["false"] <= 0.1 and found["spread"] > 0.25


def test_a_factor_whose_levels_all_differ_from_the_first():
    def problem(rng):
        X = np.c_[np.eye(20)[rng.permutation(300) % 20, 1:], rng.standard_normal((300, 480))]
        return X, np.append(rng.normal(5, 0.3, 19), signal(rng, 480, 0.02)), rng.normal(size=300)

    found = trials(problem, 4, factors=[range(19)])
    assert 0.7 < found["ratio"] < 1.4 and found["coverage"] > 0.88 and found["power"] > 0.6


def test_a_factor_is_found_among_other_dummies():
    def problem(rng):
        X = np.c_[np.eye(12)[rng.permutation(240) % 12, 1:], rng.random((240, 289)) < 0.3]
        x0, order = np.append(np.full(11, 5.0), signal(rng, 289, 0.03)), rng.permutation(300)
        return X[:, order], x0[order], 0.5 * rng.standard_normal(240)

    found = trials(problem, 3)
    assert 0.6 < found["ratio"] < 1.6 and found["coverage"] > 0.8


@pytest.mark.parametrize("is_precision", [False, True])
def test_weights_may_mark_importance_or_precision(is_precision):
    weights = 10.0 ** (np.arange(100) % 3) if is_precision else 0.95 ** np.arange(100)

    def problem(rng):
        noise = rng.standard_normal(100) / np.sqrt(weights if is_precision else 1)
        return (
            rng.standard_normal((100, 150)),
            signal(rng, 150, 0.05),
            noise,
            {"sample_weight": weights},
        )

    found = trials(problem, 12)
    assert found["false"] <= 0.1 and found["holds"] >= 0.7 and found["coverage"] > 0.85
    assert found["spread"] > 0.6


@pytest.mark.parametrize("parts", [200, 15])
def test_columns_with_a_constant_sum_are_not_tested_wherever_they_stand(parts):
    rng = np.random.default_rng(0)
    mixture = (parts * rng.dirichlet(np.full(parts, 3), 120)).round(3)
    X, is_part = np.c_[mixture, rng.standard_normal((120, 200 - parts))], np.arange(200) < parts
    y, order = X[:, -5:].sum(axis=1) + rng.normal(0, 0.3, 120), rng.permutation(200)
    units = 10 ** rng.uniform(-2, 2, 200)
    model = sr.ReplicaRegressor().fit(X[:, order] * units, y)
    assert (np.isinf(model.debiased_std_) == is_part[order]).all()
    assert model.mse_interval_[1] == np.inf and f"{parts} columns" in model.notes_[-1]


def test_a_mixture_that_lacks_a_part_gets_true_intervals():
    def problem(rng):
        X = (200 * rng.dirichlet(np.full(201, 3), 120)[:, :200]).round(3)
        return X, signal(rng, 200, 0.03) + 3, rng.normal(0, 0.3, 120)

    found = trials(problem, 3)
    assert found["holds"] == 1 and found["coverage"] > 0.8


@pytest.mark.parametrize("rows", [1000, 600])
@pytest.mark.parametrize(
    "noise",
    [lambda rng, M: rng.lognormal(size=M), lambda rng, M: rng.normal(40 * (np.arange(M) == 7))],
    ids=["lognormal", "outlier"],
)
def test_rare_features_and_wild_noise_give_no_false_discoveries(rows, noise):
    def problem(rng):
        X = 1.0 * (rng.random((rows, 200)) < rng.uniform(0.02, 0.05, 200))
        return X, 3.0 * (np.arange(200) < 10), noise(rng, rows)

    found = trials(problem)
    assert found["false"] <= 0.05 and found["power"] > 0.6
    assert 0.6 < found["ratio"] < 1.6 and found["holds"] >= 0.5


@pytest.mark.parametrize("rows", [1, 2])
def test_rare_levels_are_not_discovered_by_chance(rows):
    def problem(rng):
        X = np.c_[rng.standard_normal((600, 10)), np.eye(600 // rows, 50).repeat(rows, axis=0)]
        return X, 1.0 * (np.arange(60) < 10), rng.standard_t(4, 600)

    found = trials(problem, 12)
    assert found["false"] <= 0.05 and found["power"] == 1


@pytest.mark.parametrize(("M", "N", "size"), [(600, 30, 10), (300, 120, 5), (800, 15, 80)])
@pytest.mark.parametrize("is_series", [False, True])
def test_shared_noise(M, N, size, is_series):
    def problem(rng):
        values, groups = rng.standard_normal((M, N + 1)), np.arange(M) // size
        declared = {"time": np.arange(M)} if is_series else {"groups": groups}
        if is_series:
            values = lfilter([0.6], [1, -0.8], values, axis=0)
        else:
            values = 0.5 * values + rng.standard_normal((M // size, N + 1))[groups]
        return values[:, 1:], signal(rng, N, 0.2), 2 * values[:, 0], declared

    found = trials(problem, 8)
    assert 0.6 < found["ratio"] < 1.6 and found["coverage"] >= 0.85 and found["false"] <= 0.1


def test_noise_that_grows_with_the_row():
    def problem(rng):
        size = np.exp(0.6 * rng.standard_normal(600))
        X = rng.standard_normal((600, 40)) * size[:, None]
        return X, signal(rng, 40, 0.5), size * rng.standard_normal(600)

    found = trials(problem, 10)
    assert 0.65 < found["ratio"] < 1.5 and found["coverage"] >= 0.9 and found["spread"] > 0.8


@pytest.mark.parametrize("weighted", [False, True])
def test_tall_designs_get_the_hc3_intervals_of_statsmodels(weighted):
    X, y = shuffle(*load_breast_cancer(return_X_y=True), random_state=0)
    w = 1 + weighted * (np.arange(len(y)) % 3)
    peer = sm.WLS(y, sm.add_constant(X), w).fit(cov_type="HC3")
    model = sr.ReplicaRegressor().fit(X, y, sample_weight=w if weighted else None)
    np.testing.assert_allclose(model.debiased_coef_, peer.params[1:], rtol=1e-5)
    np.testing.assert_allclose(np.diff(model.conf_int()), np.diff(peer.conf_int()[1:]), rtol=0.1)
    if not weighted:
        np.testing.assert_allclose(model.debiased_std_, peer.bse[1:], rtol=1e-5)


def test_groups_get_the_jackknife_of_least_squares():
    rng = np.random.default_rng(0)
    X, y, groups = rng.normal(size=(90, 4)), rng.normal(size=90), rng.integers(12, size=90)
    X, y = X + 2 * rng.normal(size=(12, 4))[groups], y + 2 * rng.normal(size=12)[groups]
    whole, *rest = (
        np.linalg.lstsq(sm.add_constant(X)[groups != g], y[groups != g])[0][1:]
        for g in range(-1, 12)
    )
    jackknife = np.sqrt(np.sum((rest - whole) ** 2, axis=0))
    np.testing.assert_allclose(
        sr.ReplicaRegressor().fit(X, y, groups=groups).debiased_std_, jackknife
    )


@pytest.mark.parametrize("N", [10, 150])
def test_a_constant_column_gets_an_infinite_interval_and_spoils_nothing(N):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, N))
    y = X[:, 0] + rng.standard_normal(100)
    base, more = (sr.ReplicaRegressor().fit(Z, y) for Z in (X, np.c_[np.full(100, 1e9 / 7), X]))
    assert list(more.conf_int()[0]) == [-np.inf, np.inf] and np.isnan(more.pvalues_[0])
    np.testing.assert_allclose(more.conf_int()[1:], base.conf_int(), atol=1e-5)
    assert more.mse_interval_ == pytest.approx(base.mse_interval_, rel=1e-3) and not more.notes_


@pytest.mark.parametrize("shape", [(150, 250), (100, 10)])
def test_noiseless_data_are_recovered_and_nothing_false_is_said(shape):
    rng = np.random.default_rng(0)
    X, x0 = rng.standard_normal(shape), signal(rng, shape[1])
    model = sr.ReplicaRegressor().fit(X, X @ x0)
    np.testing.assert_allclose(model.coef_, x0, atol=1e-3)
    assert model.reason_ is None and not model.notes_ and model.noise_variance_ < 1e-6
    assert model.mse_ < 1e-6 and (model.pvalues_[x0 == 0] > 0.01).all()


@pytest.mark.parametrize("kind", ["copied", "rounded", "projected", "centred"])
def test_dependent_rows_do_not_pass_for_an_absence_of_noise(kind):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 260))
    table = np.c_[X[:, :5].sum(axis=1) + rng.standard_normal(200), X]
    Q = np.linalg.qr(np.c_[np.ones(200), rng.standard_normal((200, 20 * (kind == "projected")))])[0]
    table = table[rng.integers(200, size=300)] if kind == "copied" else table - Q @ (Q.T @ table)
    if kind == "rounded":
        table = np.vstack([table, np.c_[table[:, 0], table[:, 1:].astype(np.float32)]])
    model = sr.ReplicaRegressor(kind == "copied").fit(table[:, 1:], table[:, 0])
    assert model.noise_variance_ == pytest.approx(1, rel=0.4) and model.test_error_ > 0.8


@pytest.mark.parametrize(("given", "words"), [(0.1, "far larger"), (10, "far smaller"), (1.2, "")])
def test_results_are_withheld_only_if_the_data_contradict_a_given_noise(given, words):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 50))
    model = sr.ReplicaRegressor(noise_variance=given).fit(X, X[:, 0] + rng.standard_normal(200))
    assert words in (model.reason_ or "") and (model.mse_ is None) == bool(words)
    assert model.noise_variance_ == given and model.test_error_ == pytest.approx(1, rel=0.3)
