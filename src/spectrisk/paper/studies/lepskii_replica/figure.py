"""The replica curves, the simulation, and where the rule lands."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from spectrisk import penalties, priors
from spectrisk.arrays import Array
from spectrisk.paper.claims import Claim
from spectrisk.paper.studies.lepskii_replica import Settings
from spectrisk.paper.studies.lepskii_replica.measure import designs
from spectrisk.paper.style import PAGE_WIDTH, line, points
from spectrisk.theory import predict

NORMS = {
    "prediction": r"prediction, $\|F(\hat x - x_0)\|^2/N$",
    "reconstruction": r"reconstruction, $\|\hat x - x_0\|^2/N$",
}


def _theory(settings: Settings, ensemble: str, norm: str, l2: Array) -> Array:
    design = designs(settings)[ensemble].realized(settings.n_features)
    prior = priors.GaussBernoulli(settings.rho)
    prediction = predict(design, prior, penalties.Ridge(l2=l2), settings.noise_variance)
    return prediction.mse if norm == "reconstruction" else prediction.prediction_error


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    """Rows of four kinds: the curve, its optimum, the fixed penalties, and the rule's choice."""
    tables = []
    grid = np.geomspace(min(settings.l2), max(settings.l2), settings.curve_points)
    optimum = np.array([settings.noise_variance / settings.rho])  # ridge's best, in either norm
    for ensemble, norm in product(designs(settings), NORMS):
        rows = measured[(measured["ensemble"] == ensemble) & (measured["norm"] == norm)]
        rows = rows.assign(theory=_theory(settings, ensemble, norm, rows["l2"].to_numpy()))
        statistics = {
            "theory": ("theory", "mean"),
            "mean": ("error", "mean"),
            "stderr": ("error", "sem"),
        }
        chosen = rows[rows["kind"] == "lepskii"]
        low, median, high = chosen["l2"].quantile([0.1, 0.5, 0.9])
        parts = [
            rows[rows["kind"] == "fixed"].groupby(["kind", "l2"], as_index=False).agg(**statistics),
            chosen.groupby("kind", as_index=False)
            .agg(**statistics)
            .assign(l2=median, l2_q10=low, l2_q90=high),
            *(
                pd.DataFrame(
                    {"kind": kind, "l2": l2, "theory": _theory(settings, ensemble, norm, l2)}
                )
                for kind, l2 in {"curve": grid, "optimum": optimum}.items()
            ),
        ]
        tables.append(pd.concat(parts).assign(ensemble=ensemble, norm=norm))
    return pd.concat(tables).set_index(["ensemble", "norm"]).reset_index()


def claims(settings: Settings, table: pd.DataFrame) -> list[Claim]:
    found, limits = [], settings.tolerances
    for (ensemble, norm), rows in table.groupby(["ensemble", "norm"]):
        kinds = dict(list(rows.groupby("kind")))
        fixed, name = kinds["fixed"], f"{ensemble}, {norm}"
        gap = limits.agreement.excess(fixed.assign(n_features=settings.n_features))
        regret = kinds["lepskii"]["theory"].item() / kinds["optimum"]["theory"].item()
        found += [
            Claim.at_most(f"{name}: the path's gap to the formula, over the allowance", gap, 1.0),
            Claim.at_most(
                f"{name}: the formula at the rule's λ₂, over its least", regret, limits.regret
            ),
        ]
    return found


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 3.1))
    labels = {
        "gaussian": "Gaussian",
        "geometric": f"condition number {settings.condition_number:g}",
    }
    for axes, (norm, ylabel) in zip(figure.subplots(1, 2), NORMS.items(), strict=True):
        for series, (ensemble, rows) in enumerate(table[table["norm"] == norm].groupby("ensemble")):
            kinds = dict(list(rows.groupby("kind")))
            curve, fixed, rule = kinds["curve"], kinds["fixed"], kinds["lepskii"]
            axes.plot(curve["l2"], curve["theory"], label=labels[str(ensemble)], **line(series))
            axes.errorbar(fixed["l2"], fixed["mean"], fixed["stderr"], **points(series))
            axes.hlines(rule["mean"], rule["l2_q10"], rule["l2_q90"], "k", linewidth=0.9)
            label = "Lepskii rule" if series else ""
            axes.plot(
                rule["l2"], rule["mean"], "k*", markersize=9, markerfacecolor="w", label=label
            )
        axes.axvline(
            kinds["optimum"]["l2"].item(),
            color="0.5",
            linestyle=":",
            label=r"optimum $\Delta/\rho$",
        )
        axes.set(xscale="log", xlabel=r"ridge penalty $\lambda_2$", ylabel=ylabel)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure
