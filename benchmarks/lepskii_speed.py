"""LepskiiRegressor's speed and memory beside scikit-learn's tuned ridge regressions."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from timing import best_time, print_table

import spectrisk as sr

SHAPES = [
    (100, 10), (500, 50), (1_000, 100), (10_000, 100), (10_000, 1_000), (1_000_000, 100),
    (120, 100), (1_000, 1_000), (20, 50), (60, 400), (50, 20_000), (200, 20_000),
    (1_000, 5_000), (20, 100_000),
]  # fmt: skip


def linear_data(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    X /= np.arange(1, p + 1) ** 0.5
    return X, X @ rng.standard_normal(p) + rng.standard_normal(n)


def kernel_data(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.standard_normal(n)


def peak_megabytes(model, X, y) -> float:
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def race(ours, peer, X, y) -> list[float]:
    """Our time without the assessment and with it, the peer's, and the first's speed-up."""
    models = ours(assess=False), ours(assess=True), peer
    quick, full, theirs = (best_time(partial(model.fit, X, y), 2, 200) for model in models)
    return [1e3 * quick, 1e3 * full, 1e3 * theirs, theirs / quick]


def linear_rows() -> Iterator[list[object]]:
    for n, p in SHAPES:
        X, y = linear_data(n, p)
        models = sr.LepskiiRegressor(assess=False), RidgeCV()
        memory = [peak_megabytes(model, X, y) for model in models]
        yield [f"{n:,} × {p:,}", *race(sr.LepskiiRegressor, RidgeCV(), X, y), *memory]


def kernel_rows() -> Iterator[list[object]]:
    search = GridSearchCV(KernelRidge(kernel="rbf"), {"alpha": np.geomspace(1e-5, 10, 30)}, cv=5)
    for n in (200, 2_000):
        ours = partial(sr.LepskiiRegressor, "rbf")
        yield [f"RBF, n = {n:,}", *race(ours, search, *kernel_data(n, 10))]
    features = Nystroem(n_components=300, random_state=0)

    def pipeline(assess: bool):
        return make_pipeline(features, sr.LepskiiRegressor(assess=assess))

    peer = make_pipeline(features, RidgeCV())
    yield ["Nystroem(300), n = 100,000", *race(pipeline, peer, *kernel_data(100_000, 10))]


if __name__ == "__main__":
    times = ["Lepskii, ms", "Assessed, ms", "Peer, ms", "Speed-up"]
    print_table(["n × p", *times, "Lepskii, MB", "RidgeCV, MB"], linear_rows())
    print_table(["Kernel", *times], kernel_rows())
