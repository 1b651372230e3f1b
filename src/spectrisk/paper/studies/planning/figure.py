"""The table has a row for each part, series, quantity and x, with a formula, a mean or both."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from spectrisk.ensembles import Gaussian
from spectrisk.paper.claims import Claim
from spectrisk.paper.means import mean_errors
from spectrisk.paper.studies.planning import GROWTH, Limit, Phase, Rates, Settings, models
from spectrisk.paper.style import PAGE_WIDTH, line, points
from spectrisk.penalties import Lasso
from spectrisk.priors import GaussBernoulli
from spectrisk.specs.notation import label, plain
from spectrisk.theory import predict
from spectrisk.theory.bayes import bayes_optimal

KEYS = ["part", "series", "quantity", "x"]
_VANISHING, _RECOVERED = 1e-9, 1e-8  # a λ₁ that stands for 0, and an error that does
_SLOPE_SPAN = 10  # a slope is measured over this last factor in n


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    is_real = measured.part == "forecast"
    errors = measured[~is_real].rename(columns={"value": "mse"})
    drawn = mean_errors(errors, KEYS).drop(columns="draws").reset_index()
    formulas = [*_phase(settings.phase), *_limit(settings.limit), *_rates(settings.rates)]
    table = pd.concat(formulas).merge(drawn, "outer", KEYS)
    real = measured[is_real].groupby("series")
    return pd.concat(
        [table, *(_forecast(str(name), rows) for name, rows in real)], ignore_index=True
    )


def _curve(part: str, series: str, quantity: str, x: Any, **columns: Any) -> pd.DataFrame:
    keys = dict(zip(KEYS, (part, series, quantity, np.asarray(x, dtype=float)), strict=True))
    return pd.DataFrame(keys | columns)


def _phase(phase: Phase) -> Iterator[pd.DataFrame]:
    grid = (np.arange(phase.grid_points) + 0.5) / phase.grid_points
    prior = GaussBernoulli(grid)

    def lasso(alpha: Any) -> Any:
        return predict(Gaussian(alpha), prior, Lasso(_VANISHING), 0).mse

    for alpha, errors in zip(grid, lasso(grid[:, None]) / grid, strict=True):
        yield _curve("phase", f"alpha = {alpha:.4f}", "map", grid, theory=errors.round(5))
    lines = {
        "Donoho and Tanner": models.donoho_tanner(grid),
        "LASSO": models.boundary(lambda alpha: lasso(alpha) < _RECOVERED, len(grid)),
        "Bayes-VAMP": models.boundary(
            lambda alpha: np.equal(bayes_optimal(Gaussian(alpha), prior, 0).vamp_mse, 0), len(grid)
        ),
    }
    for name, alpha in lines.items():
        yield _curve("phase", name, "boundary", grid, theory=alpha)


def _limit(limit: Limit) -> Iterator[pd.DataFrame]:
    ends = 0.5 * min(limit.alpha), 1.1 * max(limit.alpha)
    alpha = np.union1d(np.geomspace(*ends, limit.curve_points).round(4), limit.alpha)
    best = bayes_optimal(models.design(alpha), GaussBernoulli(limit.rho), limit.noise_variance)
    errors = {name: models.tuned(limit, name, alpha).prediction.mse for name in models.PENALTIES}
    errors |= {"Bayes-VAMP": best.vamp_mse, "Bayes-optimal": best.mse}
    errors["told the support"] = models.told_the_support(limit, alpha)
    for name, values in errors.items():
        yield _curve("limit", name, "error", alpha, theory=values, n_features=limit.n_features)


def _rates(rates: Rates) -> Iterator[pd.DataFrame]:
    n = np.union1d(np.geomspace(min(rates.n_samples), rates.largest, 25).round(), rates.n_samples)
    last = n >= n[-1] / _SLOPE_SPAN
    for r in rates.r:
        excess = models.best_ridge(rates, r, n).prediction.test_error - rates.noise_variance
        name, excess = f"r = {r:g}", np.ravel(excess)
        # Here it is the number of rows that sets the size of the formula's corrections.
        yield _curve("rates", name, "error", n, theory=excess, n_features=n)
        slope = np.polyfit(np.log(n[last]), np.log(excess[last]), 1)[0]
        yield _curve(
            "rates", name, "slope", n[-1:], theory=_rate(min(r, 0.5), rates.s), slope=slope
        )


def _rate(r: float, s: float) -> float:
    return -(2 * r + 1) / (2 * r + 1 + s)


def _forecast(name: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Compare the mean forecast, as `theory`, with the least mean error at each size."""
    wide = rows.pivot(index=["x", "draw"], columns="quantity", values="value")
    errors = wide.filter(like="ridge").dropna()
    best = errors.groupby("x").mean().idxmin(axis=1)
    chosen = pd.DataFrame({x: errors.loc[x, lam] for x, lam in best.items()})
    truth = chosen.mean() / chosen[1].mean()
    stderr = (chosen - np.outer(chosen[1], truth)).sem() / chosen[1].mean()
    ratio, std = wide.forecast, wide["std"]
    covered = np.log(ratio.div(truth, level="x")).abs() <= 2 * std / ratio
    columns = {"theory": ratio.groupby("x").mean(), "mean": truth, "stderr": stderr}
    columns |= {
        "spread": std.groupby("x").mean(),
        "covered": covered.groupby("x").mean()[[GROWTH[-1]]],
    }
    found = pd.DataFrame(columns)
    return _curve("forecast", name, "ratio", found.index, **found.to_dict("list"))


def _select(table: pd.DataFrame, part: str, quantity: str) -> dict[Any, pd.DataFrame]:
    """Each series' rows, by x."""
    rows = table[(table.part == part) & (table.quantity == quantity)]
    return dict(list(rows.set_index("x").sort_index().groupby("series")))


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    limits = settings.tolerances
    lines = {name: rows.theory for name, rows in _select(table, "phase", "boundary").items()}
    text = "the formula's LASSO recovers x₀ above the line of Donoho and Tanner (largest gap in α)"
    gaps = abs(lines["LASSO"] - lines["Donoho and Tanner"])
    yield Claim.at_most("phase.line", text, gaps, limits.boundary)
    vamp = lines["Bayes-VAMP"]
    text = "by the formulas, Bayes-VAMP needs fewer rows than the LASSO, and more than α = ρ"
    text += " (least margin in α)"
    yield Claim.at_least(
        "phase.order", text, np.minimum(lines["LASSO"] - vamp, vamp - vamp.index), 0
    )
    shares = {side: rows["mean"] for side, rows in _select(table, "phase", "recovered").items()}
    text = f"solved problems are recovered {settings.phase.margin:g} above that line in α, and not"
    text += " as far below it (largest share otherwise)"
    wrong = [*shares["below"], *(1 - shares["above"])]
    yield Claim.at_most("phase.recovery", text, wrong, limits.recovery, sampled=True)

    curves = _select(table, "limit", "error")
    for name in models.PENALTIES:
        text = f"the best {name}'s simulated error agrees with the formula"
        rows = curves[name].dropna(subset="mean")
        yield limits.agreement.claim(f"limit.{name.lower()}", text, rows)
    best, vamp = curves["Bayes-optimal"].theory, curves["Bayes-VAMP"].theory
    text = (
        "by the formulas, Bayes-VAMP's error is below the best LASSO's and ridge's (largest ratio)"
    )
    ratios = [vamp / curves[name].theory for name in models.PENALTIES]
    yield Claim.at_most("limit.vamp", text, ratios, 1, ideal=None)
    text = "by the formulas, the least error is above that of ridge told the support (least ratio)"
    yield Claim.at_least("limit.floor", text, best / curves["told the support"].theory, 1)

    ruled, slopes = _select(table, "rates", "lepskii"), _select(table, "rates", "slope")
    for name, rows in _select(table, "rates", "error").items():
        rows, slope = rows.dropna(subset="mean"), slopes[name].iloc[0]
        rate = f"the formula's slope is Tikhonov's rate, {slope.theory:.3f} (gap)"
        rule = "the practical rule's error over the best λ's (largest)"
        found = [
            limits.agreement.claim("agrees", "simulated ridge agrees with the formula", rows),
            Claim.at_most("slope", rate, abs(slope.slope - slope.theory), limits.slope),
            Claim.at_most(
                "lepskii",
                rule,
                ruled[name]["mean"] / rows.theory,
                limits.lepskii,
                ideal=1,
                sampled=True,
            ),
        ]
        yield from (claim.within(f"rates.{name.replace(' = ', '')}", name) for claim in found)

    last = table[(table.part == "forecast") & (table.x == GROWTH[-1])]
    text = "the mean forecast of error(4n)/error(n) is near the truth (mean miss over the sets)"
    miss = abs(last.theory / last["mean"] - 1).mean()
    yield Claim.at_most("forecast.miss", text, miss, limits.forecast, sampled=True)
    text = "a single forecast is within two standard errors of the truth (share)"
    yield Claim.at_least(
        "forecast.covers", text, last.covered.mean(), limits.coverage, ideal=0.95, sampled=True
    )


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 5.6))
    panels = figure.subplots(2, 2).flat
    for axes, part in zip(
        panels, (_draw_phase, _draw_limit, _draw_rates, _draw_forecast), strict=True
    ):
        part(axes, settings, table)
    return figure


def _draw_phase(axes: Axes, settings: Settings, table: pd.DataFrame) -> None:
    errors = [rows.theory for rows in _select(table, "phase", "map").values()]
    image = axes.imshow(errors, "Oranges", aspect="auto", origin="lower", extent=(0, 1, 0, 1))
    axes.figure.colorbar(image, label=r"the LASSO's $E / \rho$", pad=0.02)
    lines = _select(table, "phase", "boundary")
    for series, name in (0, "Donoho and Tanner"), (2, "Bayes-VAMP"):
        axes.plot(
            [0, *lines[name].index, 1], [0, *lines[name].theory, 1], label=name, **line(series)
        )
    axes.plot([0, 1], [0, 1], label=r"Bayes-optimal, $\alpha = \rho$", color="black", linestyle=":")
    for side, rows in _select(table, "phase", "recovered").items():
        step = settings.phase.margin * (1 if side == "above" else -1)
        for rho, share in rows["mean"].items():
            place = rho, float(models.donoho_tanner(rho)) + step
            axes.plot(*place, **points(0), markerfacecolor="C0" if share > 0.5 else "white")
            axes.text(place[0] - 0.01, place[1] + 0.02, f"{share:.0%}", size=7, ha="center")
    axes.set(
        title="(a) Exact recovery without noise", xlabel=label("prior.rho"), ylabel=label("alpha")
    )
    axes.legend(loc="lower right", frameon=True, framealpha=0.85, edgecolor="none")


def _draw_limit(axes: Axes, settings: Settings, table: pd.DataFrame) -> None:
    curves = _select(table, "limit", "error")
    for series, name in (1, "ridge"), (0, "LASSO"):
        axes.plot(curves[name].theory, label=f"best {name}", **line(series))
        _measurements(axes, curves[name], series)
    axes.plot(curves["Bayes-VAMP"].theory, label="Bayes-VAMP", **line(2))
    axes.plot(curves["Bayes-optimal"].theory, label="Bayes-optimal", color="black", linestyle=":")
    axes.set(title="(b) How far from the best possible", xlabel=label("alpha"), ylabel=label("mse"))
    axes.set(xscale="log", yscale="log")
    axes.set_xticks(settings.limit.alpha, [f"{alpha:g}" for alpha in settings.limit.alpha])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylim(bottom=axes.get_ylim()[0] / 10)  # room for the legend
    axes.legend(loc="lower left", borderaxespad=0.2)


def _draw_rates(axes: Axes, settings: Settings, table: pd.DataFrame) -> None:
    ruled, slopes = _select(table, "rates", "lepskii"), _select(table, "rates", "slope")
    for series, (name, rows) in enumerate(_select(table, "rates", "error").items()):
        slope = slopes[name].iloc[0]
        text = f"${name}$: slope ${slope.slope:.3f}$, rate ${slope.theory:.3f}$"
        axes.plot(rows.theory, label=text, **line(series))
        _measurements(axes, rows, series)
        axes.plot(ruled[name]["mean"], "x", color=f"C{series}")
    axes.plot([], "x", color="0.3", label="practical Lepskii rule")
    axes.set(title="(c) Ridge under source and capacity conditions", xscale="log", yscale="log")
    axes.set(xlabel="sample size $n$", ylabel="test error less the noise")
    axes.legend(loc="upper right", borderaxespad=0, handlelength=1.5)


def _draw_forecast(axes: Axes, settings: Settings, table: pd.DataFrame) -> None:
    for series, (name, rows) in enumerate(_select(table, "forecast", "ratio").items()):
        n = settings.forecast[name]
        rows = rows.set_axis(n * rows.index)
        axes.plot(rows.theory, label=f"{plain(name)}, from {n} rows", **line(series))
        band = rows.theory - rows.spread, rows.theory + rows.spread
        axes.fill_between(rows.index, *band, color=f"C{series}", alpha=0.15, linewidth=0)
        _measurements(axes, rows, series)
    axes.set(title="(d) Forecasts on real data, and what more rows gave", xscale="log")
    axes.set(xlabel="sample size $n$", ylabel="test error over that at the forecast's $n$")
    axes.set_xticks(ticks := [50, 100, 200, 400, 800], list(map(str, ticks)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.legend(loc="upper right", borderaxespad=0)


def _measurements(axes: Axes, rows: pd.DataFrame, series: int) -> None:
    rows = rows.dropna(subset="mean")
    axes.errorbar(rows.index, rows["mean"], rows.stderr, **points(series))
