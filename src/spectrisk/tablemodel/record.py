"""A fit as a record for programs, which `--json` prints and the summary reads."""

import math
from typing import Any

import numpy as np
import pandas as pd

from spectrisk.estimators.forecast import Forecast
from spectrisk.tablemodel.design import ROLES
from spectrisk.tablemodel.encoding import Column, Factor
from spectrisk.tablemodel.fitting import Fit

_ATTRIBUTES = {
    "ReplicaRegressor": "reason assumption l1 l2 boundary noise_variance noise_variance_std",
    "ReplicaClassifier": "reason assumption l1 l2 boundary",
    "LepskiiRegressor": "kernel lambda boundary noise_variance",
}
_FORECAST = "n_samples test_error test_error_std ratio ratio_std upper_bound extrapolated"


def as_record(fit: Fit, fdr: float) -> dict[str, Any]:
    """Everything that the fit found, with None where it has no finite estimate."""
    design, estimator, found = fit.design, fit.estimator, fit.coefficients
    estimates = {
        name: getattr(estimator, name if name == "kernel" else f"{name}_")
        for name in _ATTRIBUTES[type(estimator).__name__].split()
    }
    if "noise_variance_std" in estimates:
        estimates["selection"] = "cv"
        estimates["mse"] = estimator.standardized_mse_
        estimates["mse_std"] = estimator.standardized_mse_std_
    notes = [*fit.notes, *(f"{note[0].upper()}{note[1:]}." for note in design.notes)]
    if design.classes and not fit.model.classes:
        first, second = design.classes
        coded = f", as 0 for {first!r} and 1 for {second!r}" * isinstance(first, str)
        notes.append(
            f"The target's two values are fitted by least squares{coded}, so the predictions are "
            "not probabilities. --method replica --loss logistic gives those."
        )
    discoveries = None
    if "q_value" in found:
        chosen = found[found["q_value"] <= fdr]
        discoveries = list(largest_first(chosen).index)
    record = {
        "method": "replica" if "l1" in estimates else "lepskii",
        "loss": "logistic" if fit.model.classes else "squared",
        **{role: design.roles.get(role) for role in ROLES},
        "n_samples": len(design.y),
        "n_features": len(design.features) - len(fit.constant),
        **(_errors_in_classes(fit) if fit.model.classes else _errors_in_numbers(fit)),
        "r2": estimator.test_r2_,
        "r2_std": estimator.test_r2_std_,
        "forecast": fit.forecast and _forecast(fit.forecast),
        "fdr": fdr,
        "discoveries": discoveries,
        "notes": notes,
        "rows_without_target": design.rows_without_target,
        "left_out": design.left_out,
        "constant": fit.constant,
        "filled": design.filled,
        "encoded": {c.name: _encoding(c) for c in design.columns if c.kind != "number"},
        "standardized": estimator.standardize,
        **estimates,
        "intercept": fit.model.intercept,
        "coefficients": {name: _finite(row) for name, row in found.to_dict("index").items()},
    }
    return _finite(record)


def _errors_in_numbers(fit: Fit) -> dict[str, Any]:
    rmse = math.sqrt(fit.estimator.test_error_)
    std = rmse and fit.estimator.test_error_std_ / (2 * rmse)
    return {"rmse": rmse, "rmse_std": std, "margin": fit.model.margins["0.95"]}


def _errors_in_classes(fit: Fit) -> dict[str, Any]:
    design, estimator = fit.design, fit.estimator
    return {
        "classes": design.classes,
        "positive_share": float(np.average(design.is_positive, weights=design.weights)),
        "error_rate": estimator.test_error_,
        "error_rate_std": estimator.test_error_std_,
        "log_loss": estimator.test_log_loss_,
        "log_loss_std": estimator.test_log_loss_std_,
    }


def _forecast(found: Forecast) -> dict[str, Any]:
    fields = {name: np.asarray(getattr(found, name)).tolist() for name in _FORECAST.split()}
    return {"summary": found.summary(), **fields}


def _encoding(column: Column) -> dict[str, Any]:
    if not isinstance(column, Factor):
        return {"kind": column.kind}
    levels = 1 + sum(map(bool, column.levels)) + column.pooled
    pooled = {"pooled": True} if column.pooled else {}
    return {"kind": "factor", "levels": levels, "reference": column.reference, **pooled}


def largest_first(found: pd.DataFrame) -> pd.DataFrame:
    return found.sort_values("per_sd", key=abs, ascending=False, kind="stable")


def _finite(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: None if isinstance(x, float) and not math.isfinite(x) else x
        for name, x in values.items()
    }
