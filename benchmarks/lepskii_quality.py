"""The errors of the Lepskii rule beside the oracle's and cross-validation's.

The rule was calibrated on other smoothnesses, sizes and noise levels. More real data sets may be
named on the command line, as in datasets.py.
"""

import sys
from collections.abc import Iterator
from itertools import chain, product

import numpy as np
from datasets import load
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import ShuffleSplit, cross_val_score
from threadpoolctl import threadpool_limits
from timing import print_table

import spectrisk as sr
from spectrisk import spectral
from spectrisk.spectral.testbeds import Differentiation, PeriodicSobolev, Problem, RandomSigns

DRAWS = 25
SPLITS = 200
ALPHAS = np.geomspace(1e-8, 1e4, 37)
RULES = [
    ("landweber", "lepskii"),
    ("landweber", "leave-one-out"),
    ("tikhonov", "lepskii"),
    ("tikhonov", "leave-one-out"),
]


def decaying(r: float, rng: np.random.Generator, sizes=(300, 1_000, 3_000)) -> Iterator[Problem]:
    for n, noise in product(sizes, [0.02, 0.06]):
        beds = [
            RandomSigns(r=r, s=0.6, n_features=150),
            RandomSigns(r=r, s=0.33, n_features=150),
            PeriodicSobolev(r=r, s=0.4, n_features=150),
            Differentiation(r=r, n_features=150),
        ]
        yield from (bed.sample(n, noise, rng) for bed in beds for _ in range(DRAWS))


def flat(rng: np.random.Generator) -> Iterator[Problem]:
    for (n, p), snr, _ in product([(300, 30), (150, 75), (80, 160)], [0.3, 1, 5, 30], range(DRAWS)):
        X, truth = rng.standard_normal((n, p)), rng.normal(0, np.sqrt(snr / p), p)
        yield Problem(X, X @ truth + rng.standard_normal(n), truth, np.ones(p))


def ratios(problem: Problem, rng: np.random.Generator) -> list[np.ndarray]:
    """For each rule: both errors over the oracle's, then both over RidgeCV's."""
    decomposition = spectral.decompose(problem.X, problem.y)
    noise = spectral.residual_noise(decomposition.projection)
    ridge = problem.errors(RidgeCV(ALPHAS, fit_intercept=False).fit(problem.X, problem.y).coef_)
    rows = []
    for filter, rule in RULES:
        path = spectral.Path(decomposition, filter)
        curves = np.array(problem.errors(path.coefs))
        errors = curves[:, spectral.choose(rule, path, decomposition, noise, rng)]
        rows.append(np.concatenate([errors / curves.min(axis=1), errors / ridge]))
    return rows


def cells(values: np.ndarray) -> list[str]:
    over_oracle = np.quantile(values[:, :2], [0.5, 0.9, 0.99], axis=0)
    over_ridge = np.array([np.median(values[:, 2:], 0), np.exp(np.log(values[:, 2:]).mean(0))])
    return [" / ".join(f"{x:.2f}" for x in cell) for cell in (*over_oracle.T, *over_ridge.T)]


def bed_rows(rng: np.random.Generator) -> Iterator[list[str]]:
    by_r = {r: np.array([ratios(p, rng) for p in decaying(r, rng)]) for r in (0.2, 0.4, 0.8)}
    pooled = {
        "decaying": np.concatenate(list(by_r.values())),
        "flat": np.array([ratios(problem, rng) for problem in flat(rng)]),
    }
    for (spectrum, values), (index, rule) in product(pooled.items(), enumerate(RULES)):
        yield [spectrum, ", ".join(rule), *cells(values[:, index])]
    for r, values in by_r.items():
        yield [f"decaying, r = {r}", ", ".join(RULES[0]), *cells(values[:, 0])]


def bound_rows(rng: np.random.Generator) -> Iterator[list[object]]:
    """What the estimator's held-out bound does to the rule's errors over the oracle's."""
    beds = {"decaying, r = 0.4": decaying(0.4, rng), "flat": flat(rng)}
    for n in 15, 30, 60:
        beds[f"decaying, n = {n}"] = chain(*(decaying(r, rng, [n] * 2) for r in (0.2, 0.4, 0.8)))
    for spectrum, problems in beds.items():
        found = []
        for problem in problems:
            model = sr.LepskiiRegressor(fit_intercept=False, assess=False).fit(*problem[:2])
            curves = np.array(problem.errors(model.path_.coefs))
            chosen = [spectral.lepskii(model.path_, model.noise_variance_), model.index_]
            found.append(np.ravel(curves[:, chosen] / curves.min(axis=1, keepdims=True)))
        yield [spectrum, *np.exp(np.log(found).mean(axis=0)), *np.mean(found, axis=0)[2:]]


def noise_rows(rng: np.random.Generator) -> Iterator[list[object]]:
    """Wide designs, ever nearer to noiseless interpolation."""
    beds = [bed(r=0.2, s=0.5, n_features=400) for bed in (RandomSigns, PeriodicSobolev)]
    for bed, noise in product(beds, [1e-2, 1e-3, 1e-4]):
        estimates = []
        for _ in range(4 * DRAWS):
            decomposition = spectral.decompose(*bed.sample(120, noise, rng)[:2], fit_intercept=True)
            projection = decomposition.projection
            plain = np.mean(projection.scores[60:] ** 2)
            estimates.append(
                [
                    spectral.residual_noise(projection),
                    spectral.split_noise(decomposition, rng),
                    plain,
                ]
            )
        yield [type(bed).__name__, f"{noise:g}", *np.median(estimates, axis=0) / noise**2]


def square_rows(rng: np.random.Generator) -> Iterator[list[object]]:
    """Small Gaussian designs with a strong signal, which leave the noise few degrees of freedom."""
    for n, p in [(10, 8), (20, 17), (30, 28), (30, 30)]:
        draws = []
        for _ in range(8 * DRAWS):
            X, truth = rng.standard_normal((n, p)), rng.standard_normal(p)
            y = X @ truth + 0.1 * rng.standard_normal(n)
            models = sr.LepskiiRegressor().fit(X, y), RidgeCV(ALPHAS).fit(X, y)
            ours, ridge = (np.sum((model.coef_ - truth) ** 2) for model in models)
            is_vague = any("noise level" in note for note in models[0].notes_)
            draws.append([models[0].noise_variance_ / 0.01, ours / ridge, is_vague])
        yield [
            f"{n} × {p}",
            *np.median(draws, axis=0)[:2],
            np.quantile(draws, 0.9, axis=0)[1],
            np.mean(draws, axis=0)[2],
        ]


def real_rows(files: list[str]) -> Iterator[list[object]]:
    data = load(files)
    splits = ShuffleSplit(SPLITS, test_size=0.25, random_state=0)
    for name, (X, y) in {"diabetes": load_diabetes(return_X_y=True), **data}.items():
        ours, ridge, default = (
            -np.median(cross_val_score(model, X, y, cv=splits, scoring="neg_mean_squared_error"))
            for model in (sr.LepskiiRegressor(assess=False), RidgeCV(ALPHAS), RidgeCV())
        )
        yield [
            name,
            "{} × {}".format(*X.shape),
            ours,
            f"{ours / ridge:.2f}",
            f"{ours / default:.2f}",
        ]


if __name__ == "__main__":
    threadpool_limits(1)
    rng = np.random.default_rng(1)
    columns = ["Prediction / oracle", "Reconstruction / oracle"]
    columns += ["Prediction / RidgeCV", "Reconstruction / RidgeCV"]
    print("Over the oracle: median / 90th / 99th percentile.")
    print("Over RidgeCV: median / geometric mean.\n")
    print_table(["Spectrum", "Filter, rule", *columns], bed_rows(rng))
    print("Median of the estimated noise variance over the true one.\n")
    print_table(["Design", "σ", "Residual", "Split", "Residual of 60 components"], noise_rows(rng))
    header = ["Spectrum", "Prediction", "with the bound", "Reconstruction", "with the bound"]
    header += ["Its arithmetic mean", "with the bound"]
    print_table(header, bound_rows(np.random.default_rng(2)))
    header = [
        "n × p",
        "σ̂²/σ², median",
        "Error / RidgeCV, median",
        "90th percentile",
        "Undetermined",
    ]
    print_table(header, square_rows(np.random.default_rng(3)))
    header = ["Data", "n × p", "Median test error", "/ RidgeCV, 37 values", "/ RidgeCV, default"]
    print_table(header, real_rows(sys.argv[1:]))
