"""`spectrisk fit`: the result as a record for programs and as a summary for people."""

import math
from textwrap import fill
from typing import Any

from spectrisk.cli.fit_model import Fit

_SHOWN = 10  # coefficients, or names, in the summary
_ATTRIBUTES = {
    "replica": "selection reason l1 l2 boundary noise_variance noise_variance_std mse mse_std",
    "lepskii": "lambda boundary noise_variance",
}


def as_record(fit: Fit) -> dict[str, Any]:
    """Everything that the fit found, with None where it has no estimate."""
    names = _ATTRIBUTES[_method(fit)].split()
    estimates = {name: getattr(fit.estimator, f"{name}_") for name in names}
    rows = fit.coefficients.set_index("column").to_dict("index")
    return {
        "method": _method(fit),
        "target": fit.target,
        "n_samples": fit.rows,
        "n_features": len(rows) - len(fit.constant),
        "standardized": fit.standardized,
        "left_out": fit.left_out,
        "constant": fit.constant,
        **_without_nan(estimates),
        "intercept": fit.intercept,
        "coefficients": {name: _without_nan(row) for name, row in rows.items()},
    }


def summary(fit: Fit) -> str:
    record = as_record(fit)
    target = _printable(fit.target)
    scale = "standardized" if fit.standardized else "in their own units"
    facts = {"Data": f"{fit.rows:,} rows, {record['n_features']:,} features ({scale})"}
    if fit.constant:
        names = ", ".join(map(_printable, fit.constant[:_SHOWN]))
        more = f" and {len(fit.constant) - _SHOWN:,} more" if fit.constant[_SHOWN:] else ""
        facts["Constant"] = f"{names}{more}: not fitted"
    facts |= _replica_facts(fit, record) if _method(fit) == "replica" else _lepskii_facts(record)
    if record["boundary"]:
        facts["Penalty"] += f" (the {record['boundary']} that it considers)"
    if (noise := record["noise_variance"]) is not None:
        origin = "estimated" if fit.estimator.noise_variance is None else "given"
        spread = f" +/- {std:.2g}" if (std := record.get("noise_variance_std")) else ""
        facts["Noise"] = (
            f"variance {noise:.4g}{spread}, standard deviation {noise**0.5:.3g} ({origin})"
        )
    facts["Intercept"] = f"{fit.intercept:.6g}"
    lines = [
        fill(text, 100, initial_indent=f"{label:<11}", subsequent_indent=" " * 11)
        for label, text in {"Target": target, **facts}.items()
    ]
    return "\n".join([*lines, "", *_largest(fit)])


def _method(fit: Fit) -> str:
    return "replica" if hasattr(fit.estimator, "selection_") else "lepskii"


def _replica_facts(fit: Fit, record: dict[str, Any]) -> dict[str, str]:
    penalty = f"l1 = {record['l1']:.4g}, l2 = {record['l2']:.4g}"
    if record["selection"] != "replica":
        return {
            "Penalty": f"{penalty}, chosen by cross-validation",
            "Declined": record["reason"],
            "Error": "no estimate and no intervals, as the theory does not apply",
        }
    unit = "standard deviation" if fit.standardized else "unit"
    clear = (fit.coefficients["low"] > 0) | (fit.coefficients["high"] < 0)
    return {
        "Penalty": f"{penalty}, chosen by the replica formula",
        "Error": f"mse {record['mse']:.3g} +/- {record['mse_std']:.2g}, the mean over all "
        f"coefficients, zeros included. Its root is {record['mse'] ** 0.5:.2g}, in the target's "
        f"units per {unit} of a feature",
        "Intervals": f"{clear.sum():,} exclude zero; if no feature mattered, about "
        f"{0.05 * record['n_features']:,.0f} would by chance",
    }


def _lepskii_facts(record: dict[str, Any]) -> dict[str, str]:
    return {"Penalty": f"lambda = {record['lambda']:.4g}, chosen by the Lepskii rule"}


def _largest(fit: Fit) -> list[str]:
    """The coefficients that move the target most, as an aligned table."""
    nonzero = fit.coefficients.query("coefficient != 0")
    if nonzero.empty:
        return ["Every coefficient is zero."]
    top = nonzero.sort_values("per_sd", key=abs, ascending=False, kind="stable").head(_SHOWN)
    headings = {"per_sd": "per SD", "low": "95% from", "high": "to"}
    rows = [[headings.get(name, name) for name in top.columns]]
    rows += [[_printable(name), *(f"{x:.4g}" for x in numbers)] for name, *numbers in top.values]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        f"Nonzero coefficients: {len(nonzero):,}. The largest per standard deviation (SD):",
        *(
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        ),
    ]


def _without_nan(values: Any) -> dict[str, Any]:
    return {k: None if isinstance(x, float) and math.isnan(x) else x for k, x in values.items()}


def _printable(name: str) -> str:
    """A name that cannot break a line or send a command to the terminal."""
    return name if name.isprintable() else repr(name)
