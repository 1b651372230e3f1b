from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from spectrisk.paper.claims import Claim
from spectrisk.paper.studies.own_data import Settings
from spectrisk.paper.studies.own_data.measure import PREDICTION_LEVEL
from spectrisk.paper.style import PAGE_WIDTH, points
from spectrisk.specs.notation import plain

ALL, INVARIANT = "all designs", "all invariant"  # no design can have these names
_DRAWN: dict[str, Any] = {"color": "0.65", "marker": ".", "linestyle": "none"}


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    """Statistics by design and pooled, then the single fits of the first draws."""
    invariant = [name for name, case in settings.designs.items() if case.invariant]
    pools = {name: [name] for name in settings.designs} | {ALL: list(settings.designs)}
    rows = [
        {"row": "summary", "design": name, **_statistics(measured[measured.design.isin(pool)])}
        for name, pool in (pools | {INVARIANT: invariant}).items()
        if pool
    ]
    shown = measured.loc[measured.draw < settings.shown_draws, ["design", "error", "estimate"]]
    return pd.concat([pd.DataFrame(rows), shown.assign(row="fit")], ignore_index=True)


def _statistics(fits: pd.DataFrame) -> dict[str, float]:
    ratio = fits.estimate / fits.error
    means = fits.filter(regex="accepted|interval|coverage|false_|test_").mean()
    found = {"fits": len(fits), "median_ratio": ratio.median()}
    found |= {"median_miss": (ratio - 1).abs().median(), "within_two": ratio.between(0.5, 2).mean()}
    return found | dict(means) | {"check_solvers": fits.solvers.max()}


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    limits, summary = settings.tolerances, table[table.row == "summary"].set_index("design")
    pooled, each = summary.loc[ALL], summary.loc[list(settings.designs)]
    least, most = partial(Claim.at_least, sampled=True), partial(Claim.at_most, sampled=True)
    text = "fits get an error estimate (share)"
    yield least("accepted", text, pooled.accepted, limits.accepted, ideal=1)
    text = "mse_ is within a factor of 2 (share of fits)"
    yield least("within_two", text, pooled.within_two, limits.within_two)
    text = "95% intervals cover the nonzero coefficients (share, on the worst design)"
    yield least("nonzero", text, each.nonzero_coverage, limits.nonzero_coverage, ideal=0.95)
    text = "mse_'s interval holds in 90% of fits (gap)"
    yield most("interval", text, abs(pooled.interval - 0.9), limits.interval)
    shortfalls = [level - pooled[f"coverage_{level:g}"] for level in settings.levels]
    text = "intervals cover at least their level (largest shortfall)"
    yield most("coverage", text, shortfalls, limits.coverage)
    text = "false discoveries at a nominal 10% (share, on the worst design)"
    yield most("discoveries", text, each.false_discoveries, limits.false_discoveries, ideal=None)
    if INVARIANT in summary.index:
        row, start = summary.loc[INVARIANT], "on invariant designs, mse_ is"
        text = f"{start} near the true error (median miss)"
        yield most("estimate", text, row.median_miss, limits.estimate)
        text = f"{start} unbiased (|median ratio − 1|)"
        yield most("bias", text, abs(row.median_ratio - 1), limits.bias)
    if real := [name for name, case in settings.designs.items() if case.data]:
        rows, start = summary.loc[real], "on real responses,"
        ratios, gaps = rows.test_estimate / rows.test_error, rows.test_covered - PREDICTION_LEVEL
        text = f"{start} test_error_ is near the true one (largest factor between their means)"
        yield most("test_error", text, np.maximum(ratios, 1 / ratios), limits.test_error, ideal=1)
        text = f"{start} 90% prediction intervals cover 90% (largest gap)"
        yield most("prediction", text, gaps.abs(), limits.prediction_interval)
    yield Claim.solvers_agree(pooled.check_solvers, limits.solvers)


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 2.9))
    estimate, coverage, test = figure.subplots(1, 3)
    summary, fits = table[table.row == "summary"].set_index("design"), table[table.row == "fit"]
    real, levels = [name for name, case in settings.designs.items() if case.data], settings.levels
    handles = {}
    for name in sorted(settings.designs, key=real.__contains__):
        style, own = points(real.index(name)) if name in real else _DRAWN, fits[fits.design == name]
        row, label = summary.loc[name], plain(name) if name in real else "drawn designs"
        (handles[label],) = estimate.loglog(own.error, own.estimate, markersize=2.8, **style)
        shares = [row[f"coverage_{level:g}"] for level in levels]
        coverage.plot(levels, shares, **style | {"linestyle": "-", "linewidth": 0.6})
        if name in real:
            test.plot(row.test_estimate / row.test_error, row.test_covered, **style)

    ends = np.array([fits.error.min() / 2, fits.error.max() * 2])
    estimate.fill_between(ends, ends / 2, ends * 2, color="0.92", lw=0, label="within a factor 2")
    estimate.set(title="(a) The error, from the data alone", xlim=ends, ylabel="estimate")
    estimate.set_xlabel(r"true $\|\hat{x} - x_0\|^2 / N$")
    estimate.legend(loc="upper left", handletextpad=0.3)
    coverage.axline((1, 1), slope=1, color="0.4", linewidth=0.6)
    coverage.set(title="(b) Confidence intervals", xlabel="level", ylabel="coverage")
    test.axhline(PREDICTION_LEVEL, color="0.4", linewidth=0.6)
    test.axvline(1, color="0.4", linewidth=0.6)
    test.plot([0.7, 1.3], [0.86, 0.94], alpha=0)  # the least range, so that small gaps look small
    test.set(title="(c) New rows of a real response", xlabel="estimated / true test error")
    test.set_ylabel("coverage of 90% intervals")
    for axis in coverage.xaxis, coverage.yaxis, test.yaxis:
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=4, handletextpad=0)
    return figure
