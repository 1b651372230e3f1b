import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from spectrisk.paper.claims import Claim
from spectrisk.paper.studies.own_data import Settings
from spectrisk.paper.style import PAGE_WIDTH, points
from spectrisk.specs.notation import plain

POOLED = "all invariant"  # no design can have this name


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    """Statistics by design, then the single fits of the first draws."""
    invariant = [name for name, case in settings.designs.items() if case.invariant]
    groups = {name: measured[measured.design == name] for name in settings.designs}
    if invariant:
        groups[POOLED] = measured[measured.design.isin(invariant)]
    rows = [{"row": "summary", "design": name, **_statistics(f)} for name, f in groups.items()]
    shown = measured[measured.draw < settings.shown_draws]
    fits = shown[["design", "accepted", "error", "estimate"]].assign(row="fit")
    return pd.concat([pd.DataFrame(rows), fits], ignore_index=True)


def _statistics(fits: pd.DataFrame) -> dict[str, float]:
    ratio = (fits.estimate / fits.error)[fits.accepted == 1]
    found = {"fits": len(fits), "accepted": fits.accepted.mean(), "median_ratio": ratio.median()}
    found["median_miss"] = (ratio - 1).abs().median()
    found["check_solvers"] = fits.solvers.max()
    averaged = fits.filter(like="coverage_").assign(
        over_oracle=fits.error / fits.oracle,
        validation_over_oracle=fits.validation / fits.oracle,
        over_validation=fits.error / fits.validation,
    )
    return found | dict(averaged.mean()) | dict(averaged.sem().add_suffix("_stderr"))


def claims(settings: Settings, table: pd.DataFrame) -> list[Claim]:
    limits, found = settings.tolerances, []
    summary = table[table.row == "summary"].set_index("design")
    if POOLED in summary.index:
        row, start = summary.loc[POOLED], "on invariant designs,"
        off = np.max([abs(row[f"coverage_{level:g}"] - level) for level in settings.levels])
        statement = f"{start} the checks pass (share of fits)"
        found.append(Claim.at_least(statement, row.accepted, limits.accepted))
        found += [
            Claim.at_most(f"{start} {statement}", measured, limit)
            for statement, measured, limit in [
                ("mse_ is near the true error (median miss)", row.median_miss, limits.estimate),
                ("mse_ is unbiased (|median ratio − 1|)", abs(row.median_ratio - 1), limits.bias),
                ("intervals cover at their level (largest gap)", off, limits.coverage),
                ("the error is near the oracle's (ratio)", row.over_oracle, limits.over_oracle),
                ("the error is at most CV's (ratio)", row.over_validation, limits.over_validation),
            ]
        ]
    for name, case in settings.designs.items():
        if not case.invariant:
            statement = f"{name}: the estimator declines (share of fits)"
            found.append(Claim.at_least(statement, 1 - summary.accepted[name], limits.declined))
    return [*found, Claim.solvers_agree(summary.check_solvers.max(), limits.solvers)]


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 2.9))
    estimate, coverage, choice = figure.subplots(1, 3)
    summary = table[table.row == "summary"].set_index("design").loc[list(settings.designs)]
    _draw_estimates(estimate, summary, table[table.row == "fit"])
    _draw_coverage(coverage, summary, np.array(settings.levels))
    _draw_choice(choice, summary)
    handles = [
        choice.plot([], [], label=f"{plain(name)} ({1 - share:.0%} declined)", **points(index))[0]
        for index, (name, share) in enumerate(summary.accepted.items())
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, handletextpad=0, fontsize=7)
    return figure


def _draw_estimates(ax: Axes, summary: pd.DataFrame, fits: pd.DataFrame) -> None:
    for index, name in enumerate(summary.index):
        for accepted, rows in fits[fits.design == name].groupby("accepted"):
            fill = "full" if accepted else "none"
            ax.loglog(rows.error, rows.estimate, fillstyle=fill, markersize=2.8, **points(index))
    ends = np.array([fits.error.min() / 1.5, fits.error.max() * 1.5])
    ax.fill_between(ends, ends / 2, ends * 2, color="0.92", linewidth=0, label="within a factor 2")
    ax.plot(ends, ends, color="0.4", linewidth=0.6, zorder=1)
    ax.plot([], [], "o", color="0.3", fillstyle="none", label="withheld")
    ax.set(title="(a) The error, from the data alone", xlim=ends)
    ax.set(xlabel=r"true $\|\hat{x} - x_0\|^2 / N$", ylabel="estimate")
    ax.legend(loc="upper left", handletextpad=0.3)


def _draw_coverage(ax: Axes, summary: pd.DataFrame, levels: np.ndarray) -> None:
    columns = np.array([f"coverage_{level:g}" for level in levels])
    for index, (_, row) in enumerate(summary.iterrows()):
        place = np.arange(len(levels)) + 0.6 * ((index + 1) / len(summary) - 0.5)
        gap, stderr = row[columns].astype(float) - levels, row[columns + "_stderr"].astype(float)
        ax.errorbar(place, gap, stderr, elinewidth=0.7, **points(index))
    ax.axhline(0, color="0.4", linewidth=0.6)
    reach = max(0.02, *np.abs(ax.get_ylim()))
    ax.set_xticks(range(len(levels)), [f"{100 * level:g}%" for level in levels])
    ax.set(title="(b) Confidence intervals", xlabel="level", ylabel="coverage − level")
    ax.set_ylim(-reach, reach)
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))


def _draw_choice(ax: Axes, summary: pd.DataFrame) -> None:
    for index, (_, row) in enumerate(summary.iterrows()):
        place = np.arange(2) + 0.3 * ((index + 0.5) / len(summary) - 0.5)
        means = [row.over_oracle, row.validation_over_oracle]
        stderr = [row.over_oracle_stderr, row.validation_over_oracle_stderr]
        ax.errorbar(place, means, stderr, elinewidth=0.7, **points(index))
        ax.plot(place, means, ":", color=f"C{index}", linewidth=0.6)
    ax.axhline(1, color="0.4", linewidth=0.6)
    ax.set_xticks([0, 1], ["ReplicaRegressor", "cross-validation"])
    ax.set(title=r"(c) The choice of $\lambda_1$", ylabel="error / oracle's", xlim=(-0.5, 1.5))
