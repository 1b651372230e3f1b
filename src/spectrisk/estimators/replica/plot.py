"""The two plots of a fitted ReplicaRegressor or ReplicaClassifier."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from pandas import DataFrame

from spectrisk.arrays import Array
from spectrisk.selection.elastic_net import ErrorCurve

_COUNTS_SHOWN = 9
_LONGEST_NAME = 40


def draw_curve(
    curve: ErrorCurve, l1: float, l2: float, nonzero: int, error: float, loss: str, ax: Axes | None
) -> Figure:
    """The held-out error with its standard errors, under the number of nonzero coefficients."""
    ax = ax or Figure(figsize=(5.5, 4), layout="constrained").add_subplot()
    bars = np.where(np.isfinite(curve.error_std), curve.error_std, 0)
    style: dict[str, Any] = {"fmt": "o-", "markersize": 3, "linewidth": 1, "elinewidth": 0.7}
    ax.errorbar(curve.l1, curve.error, bars, ecolor="0.6", label="± 1 standard error", **style)
    mark, place = (ax.axvline, l1) if l1 else (ax.axhline, error)  # a log axis has no place for 0
    mark(place, color="C1", ls="--", label=rf"chosen: $\lambda_1$ = {l1:.3g}, {nonzero} nonzero")
    if curve.l1.min() > 0:  # otherwise nothing in y depends on X, and the curve is one point
        ax.set_xscale("log")
        if curve.l1.max() < 300 * curve.l1.min():  # powers of ten alone would be too few
            ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
    if 0 < 10 * (curve.error - bars).min() < curve.error.max():
        ax.set_yscale("log")
    ax.set_xlabel(r"$\lambda_1$" + (rf", at $\lambda_2$ = {l2:.3g}" if l2 else ""))
    ax.set_ylabel(f"held-out {loss}")
    shown = np.unique(np.linspace(0, len(curve.l1) - 1, _COUNTS_SHOWN).round().astype(int))
    top = ax.secondary_xaxis("top", xlabel="nonzero coefficients")
    top.set_xticks(curve.l1[shown], [f"{count:.0f}" for count in curve.nonzero[shown]])
    top.minorticks_off()
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2, frameon=False)
    return _figure(ax)


def draw_coefficients(
    table: DataFrame, spread: Array, count: int, level: float, response: str, ax: Axes | None
) -> Figure:
    """The features of least p-value, by the size of their effect. An open end runs off the plot."""
    scaled = table[["coefficient", "debiased", "low", "high"]].mul(spread, axis=0)
    order = np.lexsort((-scaled.coefficient.abs(), table.p_value))[:count]
    shown = scaled.iloc[order[spread[order] > 0]].sort_values("debiased", key=abs)
    ax = ax or Figure(figsize=(5.5, 1.3 + 0.24 * len(shown)), layout="constrained").add_subplot()
    height, known = np.arange(len(shown)), np.isfinite(shown.debiased.to_numpy())
    reach = np.abs(shown[["low", "high"]].sub(shown.debiased, axis=0).to_numpy()[known].T)
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.errorbar(
        shown.debiased[known],
        height[known],
        xerr=np.nan_to_num(reach, posinf=0),
        fmt="o",
        markersize=4,
        label=f"debiased, with its {100 * level:g}% interval",
    )
    for side, row in np.argwhere(np.isinf(reach)):
        start = shown.debiased[known].iloc[row], height[known][row]
        arrow = {"arrowstyle": "<-", "color": "C0"}
        ax.annotate(
            "", start, (side, start[1]), textcoords=ax.get_yaxis_transform(), arrowprops=arrow
        )
    ax.plot(shown.coefficient, height, "|", color="C1", ms=9, mew=1.5, label="fitted")
    names = [str(name)[:_LONGEST_NAME] for name in shown.index]
    ax.set_yticks(height, names, parse_math=False, usetex=False)  # names stay text
    ax.set_xlabel(f"change in {response} per standard deviation of the feature")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return _figure(ax)


def _figure(ax: Axes) -> Figure:
    figure: Any = ax.get_figure(root=True)
    return figure
