"""The distribution of each rule's error over the oracle's."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from spectrisk.paper.claims import Claim
from spectrisk.paper.studies.lepskii_rules import Settings
from spectrisk.paper.style import PAGE_WIDTH

KEYS = ["samples", "norm", "rule"]
QUANTILES = {"q10": 0.1, "median": 0.5, "q90": 0.9, "q99": 0.99}
NORMS = ("prediction", "reconstruction")
VALIDATION = ["gcv", "leave-one-out", "k-fold", "hold-out"]
LABELS = {
    "lepskii": "practical rule, both norms",
    "lepskii-prediction": "the same, prediction norm",
    "lepskii-reconstruction": "the same, reconstruction norm",
    "discrepancy": "discrepancy principle",
    "gcv": "GCV",
    "leave-one-out": "leave-one-out",
    "k-fold": "5-fold",
    "hold-out": "hold-out",
    "literal": "published rule",
}


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    ratios = measured.groupby(KEYS)["ratio"]
    quantiles = {name: ratios.quantile(level) for name, level in QUANTILES.items()}
    return pd.DataFrame({**quantiles, "mean": ratios.mean(), "fits": ratios.size()}).reset_index()


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    ratios, limits = table.set_index(KEYS).to_dict(), settings.tolerances
    for norm in NORMS:
        for column, name in {"median": "median", "q90": "90th percentile"}.items():
            text = f"our rule is near the oracle in {norm} ({name} of the errors' ratio)"
            limit = getattr(getattr(limits, norm), column)
            ratio = ratios[column]["small", norm, "lepskii"]
            yield Claim.at_most(
                f"oracle.{norm}.{column}", text, ratio, limit, ideal=1, sampled=True
            )
    ours, *theirs = (ratios["q90"]["small", "reconstruction", r] for r in ["lepskii", *VALIDATION])
    text = "our rule reconstructs more reliably than these four kinds of cross-validation"
    text += " (the best one's 90th percentile over the rule's)"
    gain = np.array(theirs) / ours
    yield Claim.at_least("validation", text, gain, limits.gain_over_validation, sampled=True)


def _draw_rules(axes: Axes, rows: pd.DataFrame) -> None:
    rules = [rule for rule in LABELS if rule in rows.index]
    rows, height = rows.loc[rules], -np.arange(len(rules))
    colors = ["C1" if rule == "lepskii" else "C0" for rule in rules]
    axes.hlines(height, rows["q10"], rows["q90"], colors, linewidth=3.5, label="10% to 90%")
    axes.hlines(height, rows["q90"], rows["q99"], colors, linewidth=0.8, label="up to 99%")
    axes.plot(rows["median"], height, "o", color="k", markerfacecolor="w", label="median")
    axes.axvline(1, color="0.6", linewidth=0.6, zorder=0)
    axes.set_yticks(height, [LABELS[rule] for rule in rules])
    axes.set(xscale="log", ylim=(height[-1] - 0.6, 0.6))
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_formatter=NullFormatter())
    if rows["q99"].max() < 300:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 3.8))
    grid = figure.subplots(2, 2, sharey="row", height_ratios=[8, 2])
    sizes = {"small": settings.n_samples, "large": [settings.literal.n_samples]}
    ratios = dict(list(table.set_index("rule").groupby(["samples", "norm"])))
    for row, (samples, ns) in zip(grid, sizes.items(), strict=True):
        for axes, norm in zip(row, NORMS, strict=True):
            _draw_rules(axes, ratios[samples, norm])
            axes.set_title(f"{norm.capitalize()}, $n$ = " + " and ".join(f"{n:,}" for n in ns))
    for axes in grid[1]:
        axes.set_xlabel("squared error over the oracle's")
    grid[0, 1].legend(loc="upper right")
    return figure
