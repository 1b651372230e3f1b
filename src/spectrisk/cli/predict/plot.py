"""A curve for one sweep, and a heat map for two."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from spectrisk.cli.plots import save_plot
from spectrisk.cli.predict.answers import Answer
from spectrisk.cli.predict.options import Grid
from spectrisk.specs.notation import label

_LIMITS = {"vamp_": ("Bayes-VAMP", "--"), "bayes_": ("Bayes-optimal", ":")}
_DEPTH = 1e-8  # of the largest error: exact recovery would stretch a log scale without end


def write_plot(grid: Grid, found: Answer, path: Path) -> None:
    figure = Figure(figsize=(5.5, 4), layout="constrained")
    ax = figure.subplots()
    (_heat_map if grid.compare else _curve)(ax, grid, found)
    ax.set(xlabel=label(grid.sweep.parameter), xscale="log" if grid.sweep.log else "linear")
    ax.set_title("rows keep their size" if grid.unit_rows else "the design's own scale", size=9)
    save_plot(figure, path)


def _curve(ax: Axes, grid: Grid, found: Answer) -> None:
    table, best, (name,), quantity = found.table, found.best, found.axes, grid.quantity
    errors = table.get(f"{quantity}_stderr")
    method = "formula" if errors is None else "simulation"
    ax.errorbar(table[name], table[quantity], errors, marker=".", label=method)
    if best and name in best.penalty.strengths and name not in best.limits:
        ax.plot(
            getattr(best.penalty, name), getattr(best.prediction, quantity), "o", label="optimum"
        )
    for prefix, (text, dashes) in _LIMITS.items():
        if (column := prefix + quantity) in table:
            ax.plot(table[name], table[column], dashes, color="0.2", label=text)
    ax.set(ylabel=label(quantity), yscale="log")
    ax.set_ylim(bottom=max(ax.get_ylim()[0], _DEPTH * table[quantity].max()))
    ax.legend()


def _heat_map(ax: Axes, grid: Grid, found: Answer) -> None:
    """With the Bayes limits, a line shows where each error crosses the middle of the colours."""
    assert grid.compare
    shape = len(grid.compare.values), -1
    x, y, error = (found.table[n].to_numpy().reshape(shape) for n in (*found.axes, grid.quantity))
    floor = _DEPTH * error.max() or 1.0
    norm = LogNorm(max(error.min(), floor), max(error.max(), floor))
    mesh = ax.pcolormesh(x, y, np.maximum(error, floor), norm=norm, rasterized=True)
    ax.figure.colorbar(mesh, label=label(grid.quantity))
    ax.set(ylabel=label(grid.compare.parameter), yscale="log" if grid.compare.log else "linear")
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    if "bayes_mse" in found.table:
        level = float(norm.inverse(0.5))
        for prefix, (text, dashes) in {"": ("this estimate", "-"), **_LIMITS}.items():
            column = prefix + grid.quantity
            values = np.log(np.maximum(found.table[column].to_numpy().reshape(shape), floor))
            ax.contour(x, y, values, [np.log(level)], colors="C3", linestyles=dashes)
            ax.plot([], [], dashes, color="C3", label=text)
        ax.figure.legend(
            title=f"where {grid.quantity} = {level:.2g}", loc="outside lower center", ncols=3
        )
