"""`spectrisk fit`: an estimator on standardized features, with its result in the table's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from spectrisk.arrays import EPS, Array

_FEWEST_ROWS = 5
_ROUNDING = 8 * EPS


@dataclass(frozen=True)
class Fit:
    estimator: Any  # fitted to the features as they were penalized
    target: str
    rows: int
    standardized: bool
    intercept: float
    coefficients: pd.DataFrame  # a row for each feature; NaN where there is no estimate
    constant: list[str]
    left_out: dict[str, str]


def fit(table: pd.DataFrame, target: str, estimator: Any, standardize: bool) -> Fit:
    """Regress `target` on the table's other columns."""
    intercept = estimator.fit_intercept
    features = table.drop(columns=target)
    X, y = features.to_numpy(), table[target].to_numpy()
    if len(y) < _FEWEST_ROWS:
        raise ValueError(f"a fit takes at least {_FEWEST_ROWS} rows, and the table has {len(y)}")
    if not _varies(y, intercept):
        raise ValueError(f"the target {target!r} is constant, so there is nothing to explain")
    used = _varies(X, intercept)
    if not used.any():
        raise ValueError(f"the table has no feature: no column besides {target!r} varies")

    Z = X.compress(used, axis=1)
    centre = Z.mean(axis=0) if intercept else np.zeros(Z.shape[1])
    Z -= centre
    spread = _root_mean_square(Z)
    scale = spread if standardize else np.ones_like(spread)
    Z /= scale
    names = features.columns[used]
    estimator.fit(pd.DataFrame(Z, columns=names, copy=False), y)

    coef = estimator.coef_ / scale
    coefficients = pd.DataFrame({"coefficient": coef, "per_sd": coef * spread}, index=names)
    if getattr(estimator, "debiased_coef_", None) is not None:
        coefficients["debiased"] = estimator.debiased_coef_ / scale
        coefficients[["low", "high"]] = estimator.conf_int() / scale[:, None]
    coefficients = coefficients.reindex(features.columns).fillna({"coefficient": 0, "per_sd": 0})
    return Fit(
        estimator=estimator,
        target=target,
        rows=len(y),
        standardized=standardize,
        intercept=float(estimator.intercept_ - centre @ coef),
        coefficients=(coefficients + 0.0).reset_index(names="column"),  # + 0.0 clears -0.0
        constant=list(features.columns[~used]),
        left_out=table.attrs["left_out"],
    )


def _varies(values: Array, intercept: bool) -> Any:
    """Which columns hold more than the intercept, if there is one, and rounding errors."""
    low, high = values.min(axis=0), values.max(axis=0)
    size = np.maximum(-low, high)
    return high - low > _ROUNDING * size if intercept else size > 0


def _root_mean_square(columns: Array) -> Array:
    """Safe from overflow and underflow, whatever the columns' units."""
    size = np.abs(columns).max(axis=0)
    return size * np.linalg.norm(columns / size, axis=0) / np.sqrt(len(columns))
