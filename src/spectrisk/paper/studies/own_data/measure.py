from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn import datasets
from sklearn.preprocessing import PolynomialFeatures, scale

from spectrisk.arrays import Array
from spectrisk.estimators.replica import ReplicaRegressor
from spectrisk.paper.simulation import disagreement
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.own_data import Case, Settings
from spectrisk.penalties import ElasticNet
from spectrisk.solvers import solve
from spectrisk.specs.parts import make_ensemble, make_prior

NOMINAL_DISCOVERY_RATE, PREDICTION_LEVEL = 0.1, 0.9


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    """A planted signal for each design and ratio of signal to noise, beside its real response."""
    rows = []
    for name, case in settings.designs.items():
        rng, tested = streams(name), {}
        if case.data:
            X, y = _shuffled(case, rng)
            F, tested = X[: case.rows], _test(settings, X, y, len(X[: case.rows]))
        else:
            F = _drawn(case, settings.n_features, rng)
        F = scale(F[:, F.std(axis=0) > 0])
        for ratio in settings.signal_to_noise:
            rng, x0 = streams(name, ratio), np.zeros(F.shape[1])
            while not x0.any():
                x0 = make_prior(settings.prior).sample(len(x0), rng)
            x0 = np.sort(x0) if case.sorted_signal else x0
            y = F @ x0 + rng.normal(scale=np.std(F @ x0) / np.sqrt(ratio), size=len(F))
            rows.append({"design": name, **_judge(settings, F, y, x0, streams.draw == 0), **tested})
    return pd.DataFrame(rows)


def _shuffled(case: Case, rng: np.random.Generator) -> tuple[Array, Array]:
    X, y = getattr(datasets, f"load_{case.data}")(return_X_y=True)
    if case.products:
        X = PolynomialFeatures(interaction_only=True, include_bias=False).fit_transform(X)
    order = rng.permutation(len(y))
    return X[order], y[order]


def _drawn(case: Case, n_features: int, rng: np.random.Generator) -> Array:
    """Neighbours along an axis are correlated by a first-order autoregression."""
    assert case.ensemble
    F = make_ensemble(case.ensemble, case.alpha).sample(n_features, rng)
    for axis, correlation in enumerate([case.row_correlation, case.column_correlation]):
        if correlation:
            F = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], F, axis=axis)
    return F


def _test(settings: Settings, X: Array, y: Array, rows: int) -> dict[str, Any]:
    """What a fit to the first rows says of new ones, and what the other rows show."""
    model = ReplicaRegressor(cv=settings.folds).fit(X[:rows], y[:rows])
    misses = np.abs(model.predict(X[rows:]) - y[rows:])
    found = {"test_estimate": model.test_error_, "test_error": np.mean(misses**2)}
    return found | {"test_covered": np.mean(misses <= model.margin(PREDICTION_LEVEL))}


def _judge(settings: Settings, F: Array, y: Array, x0: Array, check: bool) -> dict[str, Any]:
    model = ReplicaRegressor(cv=settings.folds).fit(F, y)
    error = np.mean((model.coef_ - x0) ** 2)
    found = {"accepted": int(model.reason_ is None), "error": error, "estimate": model.mse_}
    if model.reason_:
        return found

    def covered(level: float) -> Array:
        low, high = model.conf_int(level).T
        return (low <= x0) & (x0 <= high)

    discovered = model.summary().q_value.to_numpy() <= NOMINAL_DISCOVERY_RATE
    found["interval"] = int(model.mse_interval_[0] <= error <= model.mse_interval_[1])
    found["nonzero_coverage"] = covered(0.95)[x0 != 0].mean()
    found["false_discoveries"] = np.sum(discovered & (x0 == 0)) / max(discovered.sum(), 1)
    if check:  # by the fitted values, as duplicate columns make the minimizer non-unique
        checked = solve(F, y - y.mean(), ElasticNet(model.l1_, model.l2_), solver="cvxpy").x
        found["solvers"] = disagreement(F @ model.coef_, F @ checked, F @ x0)
    return found | {f"coverage_{level:g}": covered(level).mean() for level in settings.levels}
