from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from spectrisk.paper.claims import Claim
from spectrisk.paper.studies.finite_size import Case, Settings, Tolerances
from spectrisk.paper.style import PAGE_WIDTH, line, points
from spectrisk.specs.notation import plain
from spectrisk.theory import predict


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    groups = measured.groupby(["case", "n_features"])
    return pd.DataFrame(
        _row(name, case, n, groups.get_group((name, n)))
        for name, case in settings.cases.items()
        for n, _ in sorted(case.sizes)
    )


def _row(name: str, case: Case, n: int, found: pd.DataFrame) -> dict[str, object]:
    mse, theory = found.mse, predict(*case.at(n).parts(), case.model.noise()).mse
    row = {"case": name, "n_features": n, "peak": case.peak, "draws": len(mse), "theory": theory}
    row |= {"mean": mse.mean(), "stderr": mse.sem()}
    row |= {"q25": mse.quantile(0.25), "median": mse.median(), "q75": mse.quantile(0.75)}
    # Unlike the standard deviation, the typical gap stays finite under heavy tails.
    typical_gap = np.abs(np.log(mse / theory)).mean()
    return row | {"typical_gap": typical_gap, "check_solvers": found.solvers.max()}


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    limits = settings.tolerances
    for name, rows in table.groupby("case", sort=False):
        yield from (claim.within(name, name) for claim in _case_claims(limits, rows))
    yield Claim.solvers_agree(table.check_solvers.dropna(), limits.solvers)


def _case_claims(limits: Tolerances, rows: pd.DataFrame) -> Iterator[Claim]:
    sizes = f"from N = {rows.n_features.iloc[0]} to {rows.n_features.iloc[-1]}"
    if rows.peak.any():
        text = f"a draw's gap to the formula shrinks {sizes} (its ratio)"
        ratio = rows.typical_gap.iloc[-1] / rows.typical_gap.iloc[0]
        yield Claim.at_most("shrinks", text, ratio, limits.peak_shrinkage, ideal=None, sampled=True)
        return
    yield limits.agreement.claim("agrees", f"simulation agrees with the formula {sizes}", rows)
    logs = np.log(rows.n_features), np.log(rows.typical_gap)
    slope = np.polyfit(*logs, 1, w=np.sqrt(rows.draws))[0]
    text = "a draw's gap to the formula falls as N^(−1/2) (error of the exponent)"
    yield Claim.at_most("exponent", text, abs(slope + 0.5), limits.spread_slope, sampled=True)


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 2.7))
    bias, peak, typical = figure.subplots(1, 3, sharex=True)
    n = np.geomspace(table.n_features.min(), table.n_features.max(), 100)
    bound = settings.tolerances.agreement.finite_size
    bias.fill_between(n, -bound / n, bound / n, color="0.9", lw=0, label=rf"$\pm{bound:g}/N$")
    for index, (name, rows) in enumerate(table.groupby("case", sort=False)):
        gap = rows[["mean", "q25", "median", "q75"]].div(rows.theory, axis="index") - 1
        text, sizes = plain(str(name)), rows.n_features
        ax, what = (peak, "mean") if rows.peak.any() else (bias, text)
        stderr = rows.stderr / rows.theory
        ax.errorbar(sizes, gap["mean"], stderr, label=what, elinewidth=0.7, **points(index))
        if ax is peak:
            ax.plot(sizes, gap["median"], label="median", **line(index))
            ax.fill_between(
                sizes, gap.q25, gap.q75, color=f"C{index}", alpha=0.15, lw=0, label="quartiles"
            )
        typical.loglog(sizes, rows.typical_gap, label=text, **points(index))
    guide = 0.7 * (table.typical_gap * np.sqrt(table.n_features)).min() / np.sqrt(n)
    typical.plot(n, guide, color="0.5", label=r"$\propto N^{-1/2}$")
    typical.set(title="(c) Gap of a single draw", ylabel="mean |log(simulation / theory)|")
    for ax, title in [(bias, "(a) Bias of the mean"), (peak, "(b) At the double-descent peak")]:
        ax.axhline(0, color="0.4", linewidth=0.5)
        ax.set(title=title, ylabel="simulation / theory − 1")
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for ax in (bias, peak, typical):
        ax.set_xlabel("$N$")
        ax.legend(loc="lower left" if ax is typical else "upper right", handletextpad=0.3)
    typical.set_ylim(bottom=guide.min() / 4)
    return figure
