"""Errors against n, and their fitted slopes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from spectrisk.paper.claims import Claim
from spectrisk.paper.studies.lepskii_rates import Case, Settings
from spectrisk.paper.style import PAGE_WIDTH, points
from spectrisk.spectral import FILTERS

CURVE = ["filter", "r", "norm", "choice"]
CHOICES = {"oracle": "oracle", "a priori": r"a priori $\lambda_n$", "Lepskii": "practical rule"}
NORMS = {
    "prediction": r"prediction, $\|\Sigma^{1/2}(\hat f - f_\circ)\|^2$",
    "reconstruction": r"reconstruction, $\|\hat f - f_\circ\|^2$",
}


def exponent(norm: str, r: float, s: float, qualification: float = np.inf) -> float:
    """The power of n in the squared error at λₙ, for a bias no smaller than λ^qualification."""
    return -2 * min(r + (norm == "prediction") / 2, qualification) / (2 * r + 1 + s)


def fitted_slope(curve: pd.DataFrame) -> float:
    """The slope of the log mean error against log n."""
    return float(np.polyfit(np.log(curve["n_samples"]), np.log(curve["mean"]), 1)[0])


def _expected(case: Case, norm: str, choice: str, s: float) -> float:
    """The exponent of a curve. It is the theorem's unless the filter saturates."""
    qualification = FILTERS[case.filter].qualification
    if choice == "a priori":
        return exponent(norm, case.r, s, qualification)
    # A λ from the data suits the smoothness that the filter can use in the norm that chooses it.
    # The rule's norm saturates as prediction does.
    lost = 0 if (choice, norm) == ("oracle", "reconstruction") else 0.5
    return exponent(norm, min(case.r, qualification - lost), s)


def _curves(table: pd.DataFrame, case: Case) -> pd.DataFrame:
    return table[(table["filter"] == case.filter) & np.isclose(table["r"], case.r)]


def _saturates(case: Case) -> bool:
    return FILTERS[case.filter].qualification < case.r + 0.5


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    errors = measured.groupby([*CURVE, "n_samples"], as_index=False).error
    table = errors.agg(mean="mean", stderr="sem")
    for _, curve in table.groupby(CURVE):
        first = curve.iloc[0]
        table.loc[curve.index, "slope"] = fitted_slope(curve)
        table.loc[curve.index, "theory"] = exponent(first["norm"], first["r"], settings.s)
    return table


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    limits = settings.tolerances
    for case in settings.cases:
        for row in _curves(table, case).drop_duplicates(CURVE).itertuples():
            expected = _expected(case, row.norm, row.choice, settings.s)
            name = f"{case.filter}{case.r:g}.{row.choice.split()[-1].lower()}.{row.norm}"
            choice = "practical rule" if row.choice == "Lepskii" else row.choice
            start = f"{case.filter}, r = {case.r:g}, {choice}: the {row.norm} slope"
            saturated = not np.isclose(expected, row.theory)
            whose = "saturated" if saturated else "theorem's"
            text, gap = f"{start} is the {whose} {expected:.2f} (gap)", abs(row.slope - expected)
            claim = Claim.at_most(name, text, gap, limits.slope, sampled=True)
            # One slope can be within the tolerance of two exponents that lie this close.
            if saturated and expected - row.theory <= 2 * limits.slope:
                yield claim.untested()
                continue
            yield claim
            if saturated:
                least = max(limits.slope, limits.saturation if row.choice == "a priori" else 0)
                text, gap = f"{start} misses the theorem's (gap)", row.slope - row.theory
                yield Claim.at_least(f"{name}.misses", text, gap, least, sampled=True)


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 4.8))
    grid = figure.subplots(2, len(settings.cases), sharex=True, sharey="row", squeeze=False)
    for column, case in zip(grid.T, settings.cases, strict=True):
        curves = dict(list(_curves(table, case).groupby(["norm", "choice"])))
        for axes, norm in zip(column, NORMS, strict=True):
            for series, (choice, label) in enumerate(CHOICES.items()):
                curve = curves[norm, choice]
                n, mean = curve["n_samples"].to_numpy(), curve["mean"].to_numpy()
                label = f"{label}: ${curve['slope'].iloc[0]:.2f}$"
                axes.errorbar(n, mean, curve["stderr"], label=label, **points(series))
                theory = curve["theory"].iloc[0]
                rate = mean[0] * (n / n[0]) ** theory
                label = f"theorem: ${theory:.2f}$" if series == 0 else ""
                axes.plot(n, rate, color="0.5", linewidth=0.7, label=label, zorder=1)
            axes.set(xscale="log", yscale="log")
            axes.legend(loc="lower left", handletextpad=0.3, labelspacing=0.2, borderaxespad=0.1)
        saturated = " (saturated)" if _saturates(case) else ""
        column[0].set_title(f"{case.filter.capitalize()}, $r = {case.r:g}${saturated}")
        column[1].set_xlabel("sample size $n$")
    for axes, label in zip(grid[:, 0], NORMS.values(), strict=True):
        low, high = axes.get_ylim()
        axes.set(ylabel=label, ylim=(low * (low / high) ** 0.25, high))  # room for the legends
    return figure
