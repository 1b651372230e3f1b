from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.optimize import brentq

from spectrisk.arrays import Values
from spectrisk.paper.claims import Claim
from spectrisk.paper.means import mean_errors
from spectrisk.paper.studies.oracle_vamp import Settings
from spectrisk.paper.studies.oracle_vamp.measure import fixed_point
from spectrisk.paper.style import PAGE_WIDTH, line, points
from spectrisk.specs.notation import label
from spectrisk.vamp import Bounds, lipschitz_bounds

_L2_SEARCH = 1e-8, 1e8
_DIVERGES = 1.01  # a rate of 1 is a bounded cycle
_BOUNDS = {"slides": ("slides' bound", "0.5", "--"), "sharp": ("sharp bound", "k", "-")}


def _edges(alpha: float) -> tuple[float, float]:
    """The extremes of the Marchenko-Pastur law."""
    return max(0, 1 - alpha**-0.5) ** 2, (1 + alpha**-0.5) ** 2


def _bounds(settings: Settings, alpha: float, l2: Values) -> Bounds:
    p = fixed_point(settings, alpha, l2)
    return lipschitz_bounds(_edges(alpha), p.A1, p.A2, l2)


def _certain_from(settings: Settings, alpha: float, bound: str) -> float:
    """The λ₂ beyond which a bound stays below 1, or 0 if it always does."""

    def excess(l2: Values) -> Values:
        return getattr(_bounds(settings, alpha, l2), bound) - 1

    grid = np.geomspace(*_L2_SEARCH, 49)
    above = np.flatnonzero(excess(grid[:-1]) >= 0)
    return brentq(excess, *grid[above[-1] : above[-1] + 2], xtol=1e-14) if len(above) else 0.0


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    """The `sweep` rows cover all draws; the `trace` rows are the steps of the first."""
    keys, runs = ["alpha", "l2", "n_features"], measured[measured.problem == 0]
    iterated = runs.groupby(keys).agg(
        rate=("rate", "median"),
        converged=("converged", "mean"),
        over_sharp=("over_sharp", "max"),
        over_slides=("over_slides", "max"),
        check_limit=("limit", "max"),
        check_solvers=("solvers", "max"),
    )
    sweep, curves = mean_errors(measured, keys).join(iterated).reset_index(), []
    for _, rows in sweep.groupby("alpha"):
        alpha, l2 = rows.alpha.iloc[0], rows.l2.to_numpy()
        p, bounds = fixed_point(settings, alpha, l2), _bounds(settings, alpha, l2)
        certain = {f"certain_{b}": _certain_from(settings, alpha, b) for b in Bounds._fields}
        curves.append(rows.assign(theory=p.mse, A1=p.A1, A2=p.A2, **bounds._asdict(), **certain))
    first = runs[(runs.draw == 0) & runs.l2.isin(settings.l2_traced)]
    trace = pd.wide_to_long(first, "step", ["alpha", "l2"], "iteration", sep=" ").step.dropna()
    parts = {"sweep": pd.concat(curves), "trace": trace.sort_index().reset_index()}
    return pd.concat(parts, names=["panel"]).reset_index("panel").reset_index(drop=True)


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    sweep, limits = table[table.panel == "sweep"], settings.tolerances
    text = "no Oracle-VAMP step outgrows the sharp bound (largest ratio of steps over the bound)"
    yield Claim.at_most("bound.sharp", text, sweep.over_sharp, 1 + 1e-6, ideal=None)
    text = "no step outgrows the slides' bound where A₂ ≥ A₁ (largest ratio over the bound)"
    over = sweep.over_slides[sweep.A2 >= sweep.A1]
    yield Claim.at_most("bound.slides", text, over, 1 + 1e-6, ideal=None)
    low, high = np.transpose([_edges(alpha) for alpha in sweep.alpha])
    text = "λ_min ≤ A₁ ≤ λ_max and λ₂ ≤ A₂ at every fixed point (largest ratio of the two sides)"
    ratios = [low / sweep.A1, sweep.A1 / high, sweep.l2 / sweep.A2]
    yield Claim.at_most("inequalities", text, ratios, 1 + 1e-9, ideal=None)
    text = "a large λ₂ forces convergence (largest rate where the sharp bound is below 1)"
    yield Claim.at_most("converges", text, sweep.rate[sweep.sharp < 1], 1, ideal=None)
    text = "Oracle-VAMP's limit is cvxpy's solution (largest difference in a coordinate)"
    yield Claim.at_most("limit", text, sweep.check_limit.dropna(), limits.limit)
    yield limits.agreement.claim("agrees", "simulation agrees with the formula at every λ₂", sweep)
    yield Claim.solvers_agree(sweep.check_solvers, limits.solvers)
    diverging = sweep[sweep.rate > _DIVERGES]
    text = f"simulation agrees at the {len(diverging)} points where Oracle-VAMP diverges"
    claim = limits.agreement.claim("continuation", text, diverging)
    yield claim if len(diverging) else claim.untested()


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    sweep, trace = table[table.panel == "sweep"], table[table.panel == "trace"]
    alphas = list(sweep.alpha.unique())
    figure = Figure(figsize=(PAGE_WIDTH, 7.0))
    top, middle, bottom = figure.subfigures(3, 1, squeeze=False).flat
    heading: dict[str, Any] = {"x": 0.005, "ha": "left", "fontsize": "medium"}

    top.suptitle("(a) Oracle-VAMP on one draw", **heading)
    axes = top.subplots(1, len(settings.l2_traced), sharey=True, squeeze=False)[0]
    for ax, l2 in zip(axes, settings.l2_traced, strict=True):
        for index, alpha in enumerate(alphas):
            rows = trace[(trace.alpha == alpha) & np.isclose(trace.l2, l2)]
            ax.semilogy(rows.iteration, rows.step, markevery=3, **points(index) | line(index))
        ax.set(xlabel="iteration $k$", title=rf"$\lambda_2$ = {l2:g}")
    axes[0].set_ylabel(r"$\|B_2^{k+1} - B_2^k\| / N$")
    top.legend(axes[0].lines, [rf"$\alpha$ = {a:g}" for a in alphas], loc="outside right center")

    title = "(b) Rate per iteration, and where each bound makes contraction certain"
    middle.suptitle(title, **heading)
    axes = middle.subplots(1, len(alphas), sharey=True, squeeze=False)[0]
    for index, (ax, alpha) in enumerate(zip(axes, alphas, strict=True)):
        _draw_rates(ax, settings, sweep[sweep.alpha == alpha], index)
    axes[0].set_ylabel("rate")
    axes[-1].legend(loc="upper left", handlelength=1.5, borderaxespad=0.1)

    bottom.suptitle(r"(c) The formula holds as $\lambda_2 \to 0$", **heading)
    _draw_continuation(bottom.subplots(), settings, sweep)
    return figure


def _draw_rates(ax: Axes, settings: Settings, rows: pd.DataFrame, index: int) -> None:
    alpha, l2 = rows.alpha.iloc[0], np.geomspace(rows.l2.min(), rows.l2.max(), 150)
    bounds = _bounds(settings, alpha, l2)._asdict()
    for name, (text, color, dash) in _BOUNDS.items():
        ax.loglog(l2, bounds[name], color=color, linestyle=dash, label=text)
        if (certain := rows[f"certain_{name}"].iloc[0]) > l2[0]:
            ax.axvline(certain, color=color, linestyle=dash, linewidth=0.5)
    ax.locator_params(axis="x", numticks=4)
    ax.axhline(1, color="0.7", linewidth=0.5, zorder=0)
    ax.plot(rows.l2, rows.rate, label="observed", **points(index))
    ax.set(xlabel=label("penalty.l2"), title=rf"$\alpha$ = {alpha:g}")


def _draw_continuation(ax: Axes, settings: Settings, sweep: pd.DataFrame) -> None:
    l2 = np.geomspace(sweep.l2.min(), sweep.l2.max(), 250)
    for index, (_, rows) in enumerate(sweep.groupby("alpha")):
        alpha, diverges = rows.alpha.iloc[0], rows.rate > _DIVERGES
        ax.loglog(l2, fixed_point(settings, alpha, l2).mse, **line(index))
        for part, face in [(rows[~diverges], f"C{index}"), (rows[diverges], "white")]:
            style: dict[str, Any] = points(index) | {"lw": 0.7, "ms": 4.5, "mfc": face}
            ax.errorbar(part.l2, part["mean"], part.stderr, **style)
    ax.plot([], [], "-", color="0.3", label="formula")
    ax.plot([], [], "o", color="0.3", label="simulation")
    ax.plot([], [], "o", color="0.3", mfc="white", label="simulation, where Oracle-VAMP diverges")
    ax.legend(loc="lower right")
    ax.set(xlabel=label("penalty.l2"), ylabel=label("mse"))
