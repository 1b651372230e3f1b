"""The replica curves, the simulation, and where the rule lands."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from spectrisk import penalties, priors
from spectrisk.arrays import Array, Values
from spectrisk.paper.claims import Claim
from spectrisk.paper.studies.lepskii_replica import Settings
from spectrisk.paper.studies.lepskii_replica.measure import designs
from spectrisk.paper.style import PAGE_WIDTH, line, points
from spectrisk.theory import predict

_MEANS = {"theory": ("theory", "mean"), "mean": ("error", "mean"), "stderr": ("error", "sem")}
NORMS = {
    "prediction": r"prediction, $\|F(\hat x - x_0)\|^2/N$",
    "reconstruction": r"reconstruction, $\|\hat x - x_0\|^2/N$",
}


def _theory(settings: Settings, ensemble: str, norm: str, l2: Array) -> Values:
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
        fixed, chosen = rows[rows["kind"] == "fixed"], rows[rows["kind"] == "lepskii"]
        low, median, high = chosen["l2"].quantile([0.1, 0.5, 0.9])
        chosen = chosen.groupby("kind", as_index=False).agg(**_MEANS)
        parts = [fixed.groupby(["kind", "l2"], as_index=False).agg(**_MEANS)]
        parts.append(chosen.assign(l2=median, l2_q10=low, l2_q90=high))
        for kind, l2 in {"curve": grid, "optimum": optimum}.items():
            theory = _theory(settings, ensemble, norm, l2)
            parts.append(pd.DataFrame({"kind": kind, "l2": l2, "theory": theory}))
        tables.append(pd.concat(parts).assign(ensemble=ensemble, norm=norm))
    return pd.concat(tables).set_index(["ensemble", "norm"]).reset_index()


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    limits = settings.tolerances
    for (ensemble, norm), rows in table.groupby(["ensemble", "norm"]):
        kinds = dict(list(rows.groupby("kind")))
        fixed = kinds["fixed"].assign(n_features=settings.n_features)
        regret = kinds["lepskii"]["theory"].item() / kinds["optimum"]["theory"].item()
        text = "our rule lands near the optimum (the formula at its λ₂, over the least)"
        for claim in (
            limits.agreement.claim("agrees", "ridge's path agrees with the formula", fixed),
            Claim.at_most("regret", text, regret, limits.regret, ideal=1, sampled=True),
        ):
            yield claim.within(f"{ensemble}.{norm}", f"{ensemble}, {norm}")


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 3.1))
    labels = ["Gaussian", f"condition number {settings.condition_number:g}"]
    for axes, (norm, ylabel) in zip(figure.subplots(1, 2), NORMS.items(), strict=True):
        for series, (_, rows) in enumerate(table[table["norm"] == norm].groupby("ensemble")):
            kinds = dict(list(rows.groupby("kind")))
            curve, fixed, rule = kinds["curve"], kinds["fixed"], kinds["lepskii"]
            axes.plot(curve["l2"], curve["theory"], label=labels[series], **line(series))
            axes.errorbar(fixed["l2"], fixed["mean"], fixed["stderr"], **points(series))
            axes.hlines(rule["mean"], rule["l2_q10"], rule["l2_q90"], "k", linewidth=0.9)
            label = "practical Lepskii rule" if series else ""
            axes.plot(rule["l2"], rule["mean"], "k*", ms=9, mfc="w", label=label)
        optimum = kinds["optimum"]["l2"].item()
        axes.axvline(optimum, color="0.5", linestyle=":", label=r"optimum $\Delta/\rho$")
        axes.set(xscale="log", xlabel=r"ridge penalty $\lambda_2$", ylabel=ylabel)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure
