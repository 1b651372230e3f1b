"""Panels of theory against simulation, each over a strip of their difference."""

from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from spectrisk.paper.studies.sweep import Experiment, Settings
from spectrisk.paper.style import PAGE_WIDTH, line, points
from spectrisk.specs.notation import label, plain


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    panels, curves = settings.experiments, settings.formula[settings.formula.point.isna()]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = -(-len(panels) // columns)
    width = PAGE_WIDTH if columns > 1 else 0.62 * PAGE_WIDTH
    figure = Figure(figsize=(width, rows * (2.8 if columns == 3 else 3.6)))
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[3, 1] * rows)
    for index, (name, experiment) in enumerate(panels.items()):
        row, column = divmod(index, columns)
        main = figure.add_subplot(grid[2 * row, column])
        strip = figure.add_subplot(grid[2 * row + 1, column], sharex=main)
        _draw_panel(main, strip, experiment, table.loc[name], curves[curves.experiment == name])
        letter = f"({ascii_lowercase[index % 26]}) " if len(panels) > 1 else ""
        main.set_title(letter + experiment.title, parse_math=False)
    figure.align_ylabels()
    return figure


def _draw_panel(
    main: Axes, strip: Axes, experiment: Experiment, table: pd.DataFrame, curve: pd.DataFrame
) -> None:
    handles = []
    for index, series in enumerate(experiment.series()):
        theory, rows = curve[curve.series == index], table[table.series == series].sort_values("x")
        main.plot(theory.x, theory.theory, **line(index))
        _draw_series(main, strip, rows, points(index) | {"markersize": 1.5 + 36 / (len(rows) + 10)})
        name = _name(experiment, series)
        handles.append(Line2D([], [], label=name, **points(index) | line(index)))
    if table.exempt.any():
        handles.append(Line2D([], [], marker="o", c="0.3", mfc="w", ls="", label="median, 10–90%"))
    if published := experiment.published:
        cross: dict[str, Any] = {"marker": "x", "color": "k", "markersize": 8, "linestyle": "none"}
        handles += main.plot(
            *zip(*published.points, strict=True), label=plain(published.source), **cross
        )
    main.legend(handles=handles, handlelength=1.6, handletextpad=0.4, borderaxespad=0.1)
    # Exact recovery has no place on a log scale.
    if 12 * table.theory.min() < table.theory.max() < 1e30 * table.theory.min():
        main.set_yscale("log")
    main.set(ylabel=label(experiment.quantity), xscale="log" if experiment.sweep.log else "linear")
    main.tick_params(labelbottom=False, which="both")
    xs = table.x
    if experiment.sweep.log and xs.max() < 30 * xs.min():  # too short for powers of ten
        strip.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
        strip.tick_params(which="minor", labelbottom=False)
    strip.axhline(0, color="0.4", linewidth=0.5)
    sweep = experiment.sweep
    strip.set(xlabel=plain(sweep.label) or label(sweep.parameter), ylabel="gap, %")


def _draw_series(main: Axes, strip: Axes, rows: pd.DataFrame, style: dict[str, Any]) -> None:
    """Means with their standard errors, but the spread where the error is heavy-tailed."""
    judged, exempt = rows[~rows.exempt], rows[rows.exempt]
    hollow: dict[str, Any] = style | {"markerfacecolor": "white"}
    main.errorbar(judged.x, judged["mean"], judged.stderr, elinewidth=0.7, **style)
    spread = np.abs(exempt[["q10", "q90"]].to_numpy().T - exempt["median"].to_numpy())
    main.errorbar(exempt.x, exempt["median"], spread, elinewidth=0.7, **hollow)
    # An exact zero has no relative gap.
    percent = 100 / rows.theory.where(~rows.exempt & (rows.theory > 1e-3 * rows.allowed))
    band = percent * rows.allowed
    strip.fill_between(rows.x, -band, band, color=style["color"], alpha=0.12, linewidth=0)
    strip.plot(rows.x, percent * (rows["mean"] - rows.theory), **style)


def _name(experiment: Experiment, series: str) -> str:
    if not experiment.compare:
        return "theory and simulation"
    if isinstance(experiment.compare.values[0], float):
        return f"{label(experiment.compare.parameter)} = {series}"
    return plain(
        series.replace("gaussian", "Gaussian").replace("dct", "DCT").replace("huber", "Huber")
    )
