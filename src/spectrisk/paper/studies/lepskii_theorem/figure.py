"""The rates at low noise and under the published rule, and that rule's oracle inequalities."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spectrisk.paper.claims import Claim
from spectrisk.paper.studies.lepskii_rates.figure import CHOICES, NORMS, exponent, fitted_slope
from spectrisk.paper.studies.lepskii_theorem import Bed, Settings
from spectrisk.paper.style import PAGE_WIDTH, points

CURVE = ["part", "choice", "r", "norm"]
_INEQUALITIES = {
    "joint": "‖√(Σ + λ*) (f̂ − f)‖ ≤ 6C √λ* S(λ*)",
    "prediction": "‖√Σ (f̂ − f)‖ ≤ 6C Cₛ min √λ (A + S)",
    "reconstruction": "‖f̂ − f‖ ≤ 6C Cₛ min (A + S)",
}


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    """A curve of errors has a `slope`, and an `early_slope` over the sizes that this leaves out."""
    values = measured.groupby([*CURVE, "n_samples"], as_index=False).value
    table = values.agg(mean="mean", stderr="sem", largest="max")
    errors = table[table.choice.isin([*CHOICES, "published rule"])]
    for _, curve in errors.groupby(CURVE):
        first = curve.iloc[0]
        bed = settings.rule if first.part == "rule" else settings.low_noise
        late = curve.n_samples >= bed.fitted_from
        table.loc[curve.index, ["slope", "early_slope", "theory"]] = [
            fitted_slope(curve[late]),
            fitted_slope(curve[~late]) if sum(~late) > 1 else np.nan,
            exponent(first.norm, first.r, bed.s),
        ]
    point = ["part", "r", "norm", "n_samples"]
    oracle = errors[errors.choice == "oracle"].set_index(point)["mean"].rename("oracle")
    return table.assign(over_oracle=errors["mean"] / errors.join(oracle, point).oracle)


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    limits, curves = settings.tolerances, table.drop_duplicates(CURVE)

    def rates(bed: Bed, rows: pd.DataFrame) -> Iterator[Claim]:
        for row in rows.itertuples():
            name = f"{row.part}.r{row.r:g}.{row.choice}.{row.norm}".replace(" ", "_")
            text = f"σ = {bed.noise_std:g}, r = {row.r:g}, {row.choice}: the {row.norm} slope from"
            text += f" n = {bed.fitted_from:,} on is the theorem's {row.theory:.2f} (gap)"
            yield Claim.at_most(name, text, abs(row.slope - row.theory), limits.slope, sampled=True)

    yield from rates(settings.low_noise, curves[curves.part == "low noise"])
    yield from rates(settings.rule, curves[curves.choice == "published rule"])
    largest = table.groupby(["choice", "norm"]).largest.max()
    text = "slide 18's assumption holds at every λ and n with one constant (largest C of any draw)"
    needed = largest["assumption"]
    yield Claim.at_most("bound.assumption", text, needed, limits.constant, ideal=None, sampled=True)
    for norm, inequality in _INEQUALITIES.items():
        text = f"{inequality} on every draw (largest ratio of the two sides)"
        yield Claim.at_most(f"bound.{norm}", text, largest["balancing", norm], 1, ideal=None)
    text = "control: the grid's largest λ and its smallest each break one of these inequalities"
    text += " (the lesser of their largest ratios)"
    ends = [largest[end].max() for end in ("largest", "smallest")]
    yield Claim.at_least("bound.control", text, ends, 1, sampled=True)


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 5.0))
    low_noise, rule, bounds = figure.subplots(2, 3, sharex="col").T
    for row, (norm, label) in enumerate(NORMS.items()):
        errors = table[table.norm == norm].set_index("n_samples")
        _draw_low_noise(low_noise[row], settings.low_noise, errors[errors.part == "low noise"])
        _draw_rule(rule[row], settings.rule, errors[errors.part == "rule"])
        low_noise[row].set_ylabel(f"{norm} error over the rate")
        rule[row].set_ylabel(label)
    largest = table.groupby(["choice", "norm", "n_samples"]).largest.max()
    for series, norm in enumerate(_INEQUALITIES):
        bounds[0].plot(largest["balancing", norm], label=norm, **points(series))
    bounds[0].axhline(1, color="k", linewidth=0.7)
    bounds[0].set(ylabel="error over its bound, worst draw", ylim=(0, 1.4))
    bounds[0].legend(loc="upper left", labelspacing=0.1, borderaxespad=0)
    bounds[1].plot(largest["assumption", "joint"], **points(0))
    bounds[1].axhline(settings.tolerances.constant, color="k", linewidth=0.7)
    bounds[1].set(ylabel="least constant $C$, worst draw", ylim=0)
    low_noise[0].set_title(rf"(a) The rates at $\sigma$ = {settings.low_noise.noise_std:g}")
    rule[0].set_title("(b) The published rule")
    bounds[0].set_title("(c) Slide 20's inequalities")
    for axes in low_noise[1], rule[1], bounds[1]:
        axes.set(xscale="log", xlabel="sample size $n$")
    return figure


def _draw_low_noise(axes: Axes, bed: Bed, rows: pd.DataFrame) -> None:
    """Each error over n to the theorem's power, as a multiple of its mean at the fitted sizes."""
    for series, (r, choice) in enumerate(product(bed.r, ["oracle", "a priori"])):
        curve = rows[(rows.r == r) & (rows.choice == choice)]
        rate = curve.index.to_numpy() ** curve.theory
        rate *= (curve["mean"] / rate)[curve.index >= bed.fitted_from].mean()
        label = f"{CHOICES[choice]}, $r = {r:g}$"
        axes.errorbar(
            curve.index, curve["mean"] / rate, curve.stderr / rate, label=label, **points(series)
        )
    axes.axhline(1, color="0.5", linewidth=0.7, zorder=0)
    axes.axvline(bed.fitted_from, ymax=0.8, color="0.5", linewidth=0.7, linestyle=":")
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, 0.8), max(high, 1.6))
    axes.legend(loc="upper right", handletextpad=0, borderaxespad=0)


def _draw_rule(axes: Axes, bed: Bed, rows: pd.DataFrame) -> None:
    for series, r in enumerate(bed.r):
        curves = dict(list(rows[rows.r == r].groupby("choice")))
        rule = curves["published rule"]
        slope, theory = rule.slope.iloc[0], rule.theory.iloc[0]
        label = f"$r = {r:g}$: ${slope:.2f}$ (${theory:.2f}$)"
        axes.errorbar(rule.index, rule["mean"], rule.stderr, label=label, **points(series))
        rate = rule["mean"].iloc[-1] * (rule.index / rule.index[-1]) ** theory
        axes.plot(rule.index, rate, color="0.5", linewidth=0.7, zorder=1)
        axes.plot(curves["oracle"]["mean"], "--", color=f"C{series}")
    axes.plot([], "--", color="0.3", label="oracle")
    axes.axvline(bed.fitted_from, ymin=0.28, color="0.5", linewidth=0.7, linestyle=":")
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.set_ylim(low * (low / high) ** 0.2, high)  # room for the legend
    axes.legend(loc="lower left", handletextpad=0.3, borderaxespad=0)
