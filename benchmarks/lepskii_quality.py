"""The errors of the Lepskii rule beside the oracle's and cross-validation's.

None of these test beds served to calibrate the rule. More real data sets may be named on the
command line, as CSV files with a header and the response in the first column.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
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
ALPHAS = np.geomspace(1e-10, 1e4, 57)
RULES = [
    ("landweber", "lepskii"),
    ("landweber", "leave-one-out"),
    ("landweber", "gcv"),
    ("tikhonov", "lepskii"),
    ("tikhonov", "leave-one-out"),
]


def decaying(rng: np.random.Generator) -> Iterator[Problem]:
    for r, n, noise in product([0.2, 0.4, 0.8], [300, 1_000, 3_000], [0.02, 0.06]):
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


def bed_rows(problems: Iterator[Problem], rng: np.random.Generator) -> Iterator[list[str]]:
    errors, oracles = defaultdict(list), defaultdict(list)
    for problem in problems:
        decomposition = spectral.decompose(problem.X, problem.y)
        noise = spectral.residual_noise(decomposition.projection)
        for filter, rule in RULES:
            path = spectral.Path(decomposition, filter)
            curves = np.array(problem.errors(path.coefs))
            index = spectral.choose(rule, path, decomposition, noise, rng)
            errors[f"{filter}, {rule}"].append(curves[:, index])
            oracles[f"{filter}, {rule}"].append(curves.min(axis=1))
        ridge = RidgeCV(ALPHAS, fit_intercept=False).fit(problem.X, problem.y)
        errors["RidgeCV"].append(problem.errors(ridge.coef_))
    for name in oracles:
        over_oracle = np.quantile(np.divide(errors[name], oracles[name]), [0.5, 0.9, 0.99], axis=0)
        over_ridge = np.divide(errors[name], errors["RidgeCV"])
        typical = np.array([np.median(over_ridge, axis=0), np.exp(np.log(over_ridge).mean(axis=0))])
        yield [name, *(" / ".join(f"{x:.2f}" for x in q) for q in (*over_oracle.T, *typical.T))]


def real_rows(files: list[Path]) -> Iterator[list[object]]:
    tables = {file.stem: np.loadtxt(file, delimiter=",", skiprows=1) for file in files}
    data = {name: (table[:, 1:], table[:, 0]) for name, table in tables.items()}
    splits = ShuffleSplit(SPLITS, test_size=0.25, random_state=0)
    for name, (X, y) in {"diabetes": load_diabetes(return_X_y=True), **data}.items():
        ours, ridge, default = (
            -np.median(cross_val_score(model, X, y, cv=splits, scoring="neg_mean_squared_error"))
            for model in (sr.LepskiiRegressor(), RidgeCV(ALPHAS), RidgeCV())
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
    print_table(["Decaying spectra", *columns], bed_rows(decaying(rng), rng))
    print_table(["Flat spectra", *columns], bed_rows(flat(rng), rng))
    files = [Path(__file__).parents[1] / "tests/data/tecator.csv", *map(Path, sys.argv[1:])]
    header = ["Data", "n × p", "Median test error", "/ RidgeCV, 57 values", "/ RidgeCV, default"]
    print_table(header, real_rows(files))
