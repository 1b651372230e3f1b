"""An estimator's fit to a design, in the table's own units and names."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import is_classifier

from spectrisk.arrays import Array
from spectrisk.estimators.base import coefficient_table
from spectrisk.estimators.forecast import Forecast, forecast
from spectrisk.linalg.dataset import Dataset, Matrix, dense
from spectrisk.memory import require_memory
from spectrisk.structure.outliers import without_outliers
from spectrisk.tablemodel.design import Design
from spectrisk.tablemodel.encoding import Factor, Numbers
from spectrisk.tablemodel.model import Kernel, Limits, Model, Widening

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
    notes: list[str]  # the estimator's, in the command's words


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
    if "factors" in estimator.get_params():
        places = (names.get_indexer(c.features()) for c in design.columns if isinstance(c, Factor))
        estimator.set_params(factors=[at[at >= 0].tolist() for at in places if (at >= 0).any()])
    named = X if sparse.issparse(X) else pd.DataFrame(X, columns=names, copy=False)
    classes = design.classes if is_classifier(estimator) else None
    y = design.is_positive if classes else design.y
    estimator.fit(named, y, groups=design.groups, time=design.times, sample_weight=weights)

    found, unit = pd.DataFrame(), unit[used]
    if linear:
        found = _coefficients(estimator, names, unit).reindex(design.features)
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
        limits=_limits(estimator, names, unit),
        intercept=estimator.intercept_,
        coefficients=found["coefficient"].to_dict() if linear else {},
        kernel=None if linear else _kernel(estimator, names),
        margins={level: None if margin == np.inf else margin for level, margin in margins.items()},
        widening=None if classes or design.times is None else _widening(design, estimator),
    )
    ahead, notes = _forecast(design, estimator, X, y), _notes(design, estimator, names, unit)
    return Fit(design, estimator, constant, found, model, ahead, notes)


def _notes(design: Design, estimator: Any, names: pd.Index, unit: Array) -> list[str]:
    """The estimator's, with the file's lines, the features' names and the command's options."""
    dates = {c.name for c in design.columns if isinstance(c, Numbers) and c.kind == "date"}

    def cell(row: int, column: int, value: float) -> str:
        shown = (
            np.datetime64(int(value), "D")
            if names[column] in dates
            else f"{value * unit[column]:g}"
        )
        return f"{shown} in {design.place(row)}"

    notes = [re.sub("`(time|groups)`", r"--\1", note) for note in estimator.notes(cell)]
    if hasattr(estimator, "feature_names_in_"):
        return notes
    return [re.sub(r"'x(\d+)'", lambda x: repr(names[int(x[1])]), note) for note in notes]


def _limits(estimator: Any, names: pd.Index, unit: Array) -> dict[str, Limits]:
    found = {}
    for column, *ends, fill in estimator.limits_:
        low, high = (end * unit[column] if np.isfinite(end) else None for end in ends)
        found[names[column]] = Limits(low=low, high=high, fill=fill * unit[column])
    return found


def _widening(design: Design, estimator: Any) -> Widening:
    ((times, factors),) = estimator.widenings_
    return Widening(column=design.roles["time"], times=times.tolist(), factors=factors.tolist())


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
    is_dependent = design.groups is not None or design.times is not None
    if is_dependent or M > _FORECAST_ROWS or work > _FORECAST_WORK:
        return None
    options = {"standardize": estimator.standardize, "sample_weight": design.weights}
    options |= {"gamma": estimator.gamma} if getattr(estimator, "gamma", None) else {}
    try:
        return forecast(without_outliers(X, estimator.limits_), y, kernel=kernel, **options)
    except ValueError:  # too few distinct rows
        return None


def _coefficients(estimator: Any, names: pd.Index, unit: Array) -> pd.DataFrame:
    found = coefficient_table(estimator, 0.95).set_axis(names)
    for name in found.columns.drop("per_sd"):
        is_share = name.endswith("_value")
        found[name] = found[name].clip(lower=SMALLEST_P) if is_share else found[name] / unit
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
