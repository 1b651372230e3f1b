"""An estimator's fit to a design, in the table's own units and names."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import is_classifier

from spectrisk.arrays import Array
from spectrisk.estimators.forecast import Forecast, forecast
from spectrisk.linalg.dataset import Dataset, Matrix, dense
from spectrisk.memory import require_memory
from spectrisk.tablemodel.design import Design
from spectrisk.tablemodel.model import Kernel, Model

LEVELS = ("0.5", "0.8", "0.9", "0.95", "0.99")  # of the prediction intervals that a model keeps
SMALLEST_P = 1e-300  # a smaller p-value is given as this bound, and never as 0
_NAMED = 8  # columns in an error
_EXTREME = 1e50  # numbers beyond this, or its inverse, may overflow once squared twice
# A forecast is made from at most so many rows, and multiplications for its decomposition.
_FORECAST_ROWS, _FORECAST_WORK = 50_000, 1e9


@dataclass(frozen=True)
class Fit:
    design: Design
    estimator: Any
    constant: list[str]
    coefficients: pd.DataFrame  # a row for each feature, or none for a kernel; NaN for no estimate
    model: Model
    forecast: Forecast | None


def fit(design: Design, estimator: Any) -> Fit:
    """Fit the features that vary. The others get a coefficient of 0."""
    intercept, target, weights = estimator.fit_intercept, design.roles["target"], design.weights
    if not Dataset(
        _moderated(design.y[:, None])[0], design.y, weights, centred=intercept
    ).spread.all():
        gaps = ". If its gaps are the other class, fill them" * bool(design.rows_without_target)
        raise ValueError(f"the target {target!r} is constant, so there is nothing to explain{gaps}")
    linear = getattr(estimator, "kernel", "linear") == "linear"
    if not linear:
        cells = len(design.y) * len(design.features)
        require_memory(16 * cells, "A kernel's table of features", "Use --method replica")
    X, unit = design.X if linear else dense(design.X), np.ones(len(design.features))
    if linear and estimator.standardize and design.features:
        X, unit = _moderated(X)
    spread = Dataset(X, design.y, weights, centred=intercept).spread if design.features else unit
    if not (used := spread > 0).any():
        raise ValueError(_no_feature(design))
    names = pd.Index(design.features)[used]
    constant = [name for name, varies in zip(design.features, used, strict=True) if not varies]
    X = X[:, np.flatnonzero(used)] if constant else X
    if design.folds:
        estimator.set_params(cv=design.folds)
    named = X if sparse.issparse(X) else pd.DataFrame(X, columns=names, copy=False)
    classes = design.classes if is_classifier(estimator) else None
    y = design.is_positive if classes else design.y
    estimator.fit(named, y, groups=design.groups, sample_weight=weights)

    found = pd.DataFrame()
    if linear:
        found = _coefficients(estimator, names, unit[used], spread[used]).reindex(design.features)
        found.loc[constant, ["coefficient", "per_sd"]] = 0.0
    margins = {} if classes else {level: float(estimator.margin(float(level))) for level in LEVELS}
    model = Model(
        format="spectrisk model",
        version=2,
        target=target,
        classes=classes,
        labels=design.labels,
        day_first=design.day_first,
        columns=design.columns,
        fillings=tuple(design.fillings),
        intercept=estimator.intercept_,
        coefficients=found["coefficient"].to_dict() if linear else {},
        kernel=None if linear else _kernel(estimator, names),
        margins={level: None if margin == np.inf else margin for level, margin in margins.items()},
    )
    return Fit(design, estimator, constant, found, model, _forecast(design, estimator, X, y))


def _no_feature(design: Design) -> str:
    """Why no column is left to predict the target from."""
    reasons = dict.fromkeys((column.name for column in design.columns), "it is constant")
    reasons |= design.left_out | {name: f"the {role}" for role, name in design.roles.items()}
    found = ", ".join(f"{name!r} ({why})" for name, why in list(reasons.items())[:_NAMED])
    advice = ". Use --keep for a label, and write dates like 2024-02-13" * bool(design.labels)
    return f"the table has no feature, only {found}{', ...' * (len(reasons) > _NAMED)}{advice}"


def _forecast(design: Design, estimator: Any, X: Matrix, y: ArrayLike) -> Forecast | None:
    """None if the rows depend on each other, are too few, or would make the user wait."""
    (M, N), kernel = X.shape, getattr(estimator, "kernel", "linear")
    work = M * N * min(M, N) if kernel == "linear" else M**2 * (M + N)
    is_dependent = design.groups is not None or design.folds or estimator.is_series_
    if is_dependent or M > _FORECAST_ROWS or work > _FORECAST_WORK:
        return None
    options = {"standardize": estimator.standardize, "sample_weight": design.weights}
    options |= {"gamma": estimator.gamma} if getattr(estimator, "gamma", None) else {}
    try:
        return forecast(X, y, kernel=kernel, **options)
    except ValueError:  # too few distinct rows
        return None


def _coefficients(estimator: Any, names: pd.Index, unit: Array, spread: Array) -> pd.DataFrame:
    coef = estimator.coef_
    found = pd.DataFrame({"coefficient": coef / unit, "per_sd": coef * spread}, index=names)
    if getattr(estimator, "debiased_coef_", None) is not None:
        found["debiased"] = estimator.debiased_coef_ / unit
        found[["low", "high"]] = estimator.conf_int(0.95) / unit[:, None]
        found["p_value"] = estimator.pvalues_
        found["q_value"] = estimator.summary()["q_value"].to_numpy()
        found[["p_value", "q_value"]] = found[["p_value", "q_value"]].clip(lower=SMALLEST_P)
    return found + 0.0  # which clears -0.0


def _kernel(estimator: Any, names: pd.Index) -> Kernel:
    return Kernel(
        name=estimator.kernel,
        gamma=estimator.gamma or 1 / len(names),
        degree=estimator.degree,
        coef0=estimator.coef0,
        features=names.tolist(),
        offset=np.broadcast_to(estimator.X_offset_, len(names)).tolist(),
        scale=np.broadcast_to(estimator.X_scale_, len(names)).tolist(),
        rows=estimator.X_fit_.tolist(),
        weights=estimator.dual_coef_.tolist(),
        bounds=None if estimator.bounds_ is None else tuple(estimator.bounds_),
    )


def _moderated(X: Matrix) -> tuple[Matrix, Array]:
    """X with each column of extreme size divided by that size, and the divisors."""
    size = np.maximum(dense(X.max(axis=0)), -dense(X.min(axis=0))).ravel()
    unit = np.where((size > _EXTREME) | ((size < 1 / _EXTREME) & (size > 0)), size, 1.0)
    return (X if (unit == 1).all() else X @ sparse.diags_array(1 / unit)), unit
