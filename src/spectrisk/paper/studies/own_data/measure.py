from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.model_selection import KFold

from spectrisk.arrays import Array
from spectrisk.estimators.replica import ReplicaRegressor
from spectrisk.inference.crossval import cross_validate
from spectrisk.inference.design import Design
from spectrisk.inference.learning import learn
from spectrisk.inference.observation import Data, Observation
from spectrisk.paper.simulation import disagreement
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.own_data import Case, Settings
from spectrisk.penalties import ElasticNet, Lasso
from spectrisk.solvers import solve
from spectrisk.specs.parts import make_ensemble, make_prior


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    """One fit for each design and ratio of signal to noise."""
    rows = []
    for name, case in settings.designs.items():
        F = _design(case, settings.n_features, streams(name))
        for ratio in settings.signal_to_noise:
            rng = streams(name, ratio)
            x0 = make_prior(settings.prior).sample(settings.n_features, rng)
            if case.sorted_signal:
                x0.sort()
            y = F @ x0 + rng.normal(scale=np.sqrt(np.mean((F @ x0) ** 2) / ratio), size=len(F))
            found = _fit(settings, F, y, x0, check=streams.draw == 0)
            rows.append({"design": name, "signal_to_noise": ratio, **found})
    return pd.DataFrame(rows)


def _design(case: Case, n_features: int, rng: np.random.Generator) -> Array:
    """Neighbours along an axis are correlated by a first-order autoregression."""
    F = make_ensemble(case.ensemble, case.alpha).sample(n_features, rng)
    for axis, correlation in enumerate([case.row_correlation, case.column_correlation]):
        if correlation:
            F = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], F, axis=axis)
    return F


def _fit(settings: Settings, F: Array, y: Array, x0: Array, check: bool) -> dict[str, Any]:
    def error(x: Array) -> Array:
        return np.mean((x - x0) ** 2, axis=-1)

    model = ReplicaRegressor(fit_intercept=False, cv=settings.folds).fit(F, y)
    data, accepted = Data(Design(F), y), model.selection_ == "replica"
    if accepted:
        estimate, validated = model.mse_, cross_validate(data, [*KFold(settings.folds).split(F)]).x
    else:  # the number that the checks withheld
        estimate = learn(data, Observation(data, np.zeros(len(x0)))).error(model.coef_)[0]
        validated = model.coef_
    path = solve(F, y, Lasso(model.l1_ * np.geomspace(30, 1 / 30, 61))).x
    found = {"accepted": int(accepted), "estimate": estimate, "error": error(model.coef_)}
    found |= {"validation": error(validated), "oracle": error(path).min()}
    if check:
        checked = solve(F, y, ElasticNet(model.l1_, model.l2_), solver="cvxpy").x
        found["solvers"] = disagreement(model.coef_, checked, x0)
    for level in settings.levels:
        found[f"coverage_{level:g}"] = _covered(model.conf_int(level), x0) if accepted else np.nan
    return found


def _covered(intervals: Array, x0: Array) -> float:
    return float(np.mean((intervals[:, 0] <= x0) & (x0 <= intervals[:, 1])))
