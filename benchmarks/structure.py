"""Coverage and false discoveries where rows depend on each other, or few rows carry an effect.

    python benchmarks/structure.py [WORD ...] --draws 200

Words select the cases whose names have them. Each case gives X, y, the true coefficients with NaN
for those not to be judged, and what is declared.
"""

import argparse
from functools import partial
from zlib import crc32

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit
from threadpoolctl import threadpool_limits
from timing import print_table

import spectrisk as sr


def ar(rng, rho, *shape):
    return lfilter([1], [1, -rho], rng.normal(size=(shape[0] + 200, *shape[1:])), axis=0)[200:]


def mostly_zero(rng, labels=False):
    X, effects = 1.0 * (rng.random((2000, 10)) < 0.4), np.eye(10)[0]
    if labels:
        return X, rng.random(2000) < expit(X @ effects - 2.5), effects, {}
    y = (rng.random(2000) < 0.05 + 0.05 * X[:, 0]) * rng.exponential(500, 2000)
    return X, y, 25 * effects, {}


def oversampled(rng, columns=10, labels=True):
    rows = np.append(np.arange(20, 200), rng.integers(20, size=180))
    y = rows < 20
    return rng.normal(size=(200, columns))[rows], y if labels else 1.0 * y, np.zeros(columns), {}


def mixture(rng):
    X = np.c_[(15 * rng.dirichlet(np.full(15, 3), 120)).round(3), rng.normal(size=(120, 185))]
    truth = rng.normal(size=200) * (rng.random(200) < 0.03) + 3 * (np.arange(200) < 15)
    order = rng.permutation(200)
    judged = np.where(np.arange(200) < 15, truth, np.nan)
    return X[:, order], X @ truth + rng.normal(0, 0.3, 120), judged[order], {}


def counted(rng):
    X = 1.0 * (rng.random((1000, 3)) < 0.5)
    table, counts = np.unique(
        np.c_[X, rng.poisson(0.6 + 0.5 * X[:, 0])], axis=0, return_counts=True
    )
    return table[:, :3], table[:, 3], np.array([0.5, 0, 0]), {"frequency": counts}


def rare_levels(rng, rows):
    X = np.c_[rng.normal(size=(300, 3)), np.eye(300 // rows, 15).repeat(rows, axis=0)]
    truth = np.r_[1, 1, 1, 2 * (np.arange(15) < 5)]
    return X, X @ truth + rng.normal(size=300), np.append([np.nan] * 3, truth[3:]), {}


def few_groups(rng, count, labels=False):
    groups = np.repeat(np.arange(count), rng.integers(10, 50, count))
    X = rng.normal(size=(count, 4))[groups] + [0, 0, 1, 1] * rng.normal(size=(len(groups), 4))
    shared = rng.normal(size=count)[groups]
    if labels:
        return X, rng.random(len(X)) < expit(shared), np.zeros(4), {"groups": groups}
    truth = np.array([1.0, 0, 1, 0])
    return X, X @ truth + shared + rng.normal(size=len(X)), truth, {"groups": groups}


def monthly(rng, rows, rho):
    t = np.arange(rows)
    X = np.c_[t, t[:, None] % 12 == np.arange(1, 12)]
    y = 0.1 * t + 3 * np.sin(t * np.pi / 6) + ar(rng, rho, rows)
    return X, y, np.append(0.1, [np.nan] * 11), {"time": t}


def walks(rng, rows, columns, drift=0.0, noise=0.0, labels=False):
    values = rng.normal(drift, 1, (rows, columns + 1)).cumsum(axis=0)
    values += rng.normal(0, noise, values.shape)
    y = values[:, 0] > np.median(values[:, 0]) if labels else values[:, 0]
    return values[:, 1:], y, np.zeros(columns), {"time": np.arange(rows)}


def stationary(rng, rows, columns, rho):
    X, truth = ar(rng, rho, rows, columns), 0.3 * (np.arange(columns) % 5 == 0)
    return X, X @ truth + ar(rng, rho, rows), truth, {"time": np.arange(rows)}


def many_a_day(rng):
    day, truth = rng.integers(60, size=600), np.array([0.5, 0, 0.2, 0])
    X = np.c_[ar(rng, 0.9, 60, 2)[day], rng.normal(size=(600, 2))]
    return X, X @ truth + ar(rng, 0.9, 60)[day] + rng.normal(size=600), truth, {"time": day}


def panel(rng):
    values = rng.normal(size=(20, 12, 5)).cumsum(axis=0) + 3 * rng.normal(size=(12, 5))
    (time, groups), values = np.indices((20, 12)).reshape(2, -1), values.reshape(-1, 5)
    truth = np.array([0.5, 0, 0, 0])
    X = values[:, 1:]
    return X, X @ truth + values[:, 0], truth, {"time": time, "groups": groups}


CASES = {
    "Yes/no features, a target that is mostly 0": mostly_zero,
    "Yes/no features, a rare class": partial(mostly_zero, labels=True),
    "Oversampled class, 10 features": oversampled,
    "Oversampled class, 30 features": partial(oversampled, columns=30),
    "Oversampled class, as numbers": partial(oversampled, labels=False),
    "Scattered columns of constant sum, 120 × 200": mixture,
    "Frequency table": counted,
    **{f"Levels of {n} row{'s' * (n > 1)}": partial(rare_levels, rows=n) for n in (1, 2, 5)},
    **{f"{n} groups": partial(few_groups, count=n) for n in (8, 15)},
    "10 groups, two classes": partial(few_groups, count=10, labels=True),
    **{f"Monthly trend, {n} rows": partial(monthly, rows=n, rho=0.88) for n in (36, 240)},
    **{
        f"Random walks, {n} × {p}": partial(walks, rows=n, columns=p)
        for n, p in [(24, 4), (200, 10)]
    },
    "Random walks, 40 × 60": partial(walks, rows=40, columns=60),
    "Random walks with drift": partial(walks, rows=100, columns=5, drift=0.5),
    "Random walks with drift, 24 × 4": partial(walks, rows=24, columns=4, drift=0.5),
    "Random walks with white noise": partial(walks, rows=200, columns=5, noise=2),
    "Random walks, two classes": partial(walks, rows=200, columns=5, noise=1, labels=True),
    "Series of independent rows": partial(stationary, rows=100, columns=10, rho=0),
    "Series of AR(1) rows": partial(stationary, rows=100, columns=10, rho=0.8),
    "Series with ten rows a day": many_a_day,
    "Series in 12 groups": panel,
}


def judged(X, y, truth, declared):
    model = (sr.ReplicaClassifier if y.dtype == bool else sr.ReplicaRegressor)()
    table = model.fit(X, y, **declared).summary()
    covered, found = (table.low <= truth) & (truth <= table.high), table.q_value <= 0.05
    is_real = np.abs(truth) > 0
    false = np.sum(found & (truth == 0)) / max(found.sum(), 1)
    return covered[~np.isnan(truth)].mean(), covered[is_real].mean(), false, found[is_real].mean()


def ranges(rng, rows, rho, drift=0.0, trend=True):
    """The share of the next 50 values, and of the last ten of them, that 95% ranges cover."""
    t = np.arange(rows + 50.0)
    X = np.c_[rng.normal(size=(len(t), 2)), t if trend else 0 * t]
    y = X[:, 0] + ar(rng, rho, len(t)) + drift * t
    model = sr.ReplicaRegressor().fit(X[:rows], y[:rows], time=t[:rows])
    low, high = model.predict_interval(X[rows:], time=t[rows:]).T
    covered = (low <= y[rows:]) & (y[rows:] <= high)
    return covered.mean(), covered[:5].mean(), covered[-5:].mean()


RANGES = {
    **{f"Ranges, random walk of {n}": partial(ranges, rows=n, rho=1) for n in (50, 200)},
    "Ranges, with drift": partial(ranges, rows=100, rho=1, drift=0.5),
    "Ranges, without a trend": partial(ranges, rows=100, rho=1, trend=False),
    **{f"Ranges, AR(1) at {rho}": partial(ranges, rows=200, rho=rho) for rho in (0.8, 0)},
}


def rows_of(cases, measure, args):
    for name, case in cases.items():
        if not args.words or any(word in name for word in args.words):
            rng = np.random.default_rng([args.seed, crc32(name.encode())])
            means = np.mean([measure(case(rng)) for _ in range(args.draws)], axis=0)
            yield [name, *("" if np.isnan(mean) else f"{mean:.1%}" for mean in means)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    threadpool_limits(1)
    header = ["Case", "Coverage", "Of nonzero", "False discoveries", "Power"]
    print_table(header, rows_of(CASES, lambda drawn: judged(*drawn), args))
    print_table(["Case", "Next 50", "First five", "Last five"], rows_of(RANGES, tuple, args))
