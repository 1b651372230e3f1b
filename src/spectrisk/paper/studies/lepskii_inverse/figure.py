"""The data, the derivative, the noise estimates and the effective dimension."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spectrisk.paper.claims import Claim
from spectrisk.paper.studies.lepskii_inverse import Settings
from spectrisk.paper.style import PAGE_WIDTH, points

NOISE_ESTIMATES = {"residual noise": "residual", "split noise": "split-sample"}


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    """Statistics over the draws. Of the data, only the first draw is kept."""
    kept = measured[(measured["quantity"] != "data") | (measured["draw"] == measured["draw"].min())]
    groups = kept.groupby(["quantity", "n_samples", "position"])
    values = groups["value"]
    table = groups.agg(truth=("truth", "first"), mean=("value", "mean"))
    table["stderr"] = values.sem().fillna(0)
    return table.assign(q10=values.quantile(0.1), q90=values.quantile(0.9)).reset_index()


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    limits, n = settings.tolerances, max(settings.n_samples)
    largest = dict(list(table[table["n_samples"] == n].groupby("quantity")))
    largest["dimension"] = largest["dimension"].query(f"position >= 1 / {n}")

    def unbiased(name: str, text: str, quantity: str, tolerance: float) -> Claim:
        """A claim on the point nearest its limit. The limits include the standard errors."""
        rows = largest[quantity]
        bias = (rows["mean"] / rows["truth"] - 1).abs()
        limit = tolerance + limits.standard_errors * rows["stderr"] / rows["truth"]
        worst = np.argmax((bias / limit).to_numpy())
        text = f"n = {n}: {text} (relative bias; the limit adds "
        text += f"{limits.standard_errors:g} standard errors to {tolerance:g})"
        return Claim.at_most(name, text, bias.iloc[worst], limit.iloc[worst], sampled=True)

    text, error = f"n = {n}: the derivative is recovered", largest["relative error"]["mean"]
    yield Claim.at_most(
        "recovery", f"{text} (relative squared error)", error, limits.reconstruction, sampled=True
    )
    for quantity, name in NOISE_ESTIMATES.items():
        text = f"the {name} estimate is near the noise variance"
        yield unbiased(f"noise.{quantity.split()[0]}", text, quantity, limits.noise_bias)
    text = "the empirical effective dimension is near the true one for λ ≥ 1/n"
    yield unbiased("dimension", text, "dimension", limits.dimension)
    rows = table.query("quantity == 'dimension' and position >= 1 / n_samples")
    ratios = rows[["q10", "q90"]].clip(lower=1).div(rows.truth.clip(lower=1), axis="index")
    text = "at each n and λ ≥ 1/n, N̂ ∨ 1 is near N ∨ 1 in 80% of the draws (largest factor)"
    factors, limit = np.maximum(ratios, 1 / ratios), limits.dimension_factor
    yield Claim.at_most("dimension.factor", text, factors, limit, ideal=1, sampled=True)


def _spread(axes: Axes, x: pd.Series, rows: pd.DataFrame, series: int, label: str) -> None:
    axes.vlines(x, rows["q10"], rows["q90"], color=f"C{series}", linewidth=0.9)
    axes.plot(x, rows["mean"], label=label, **points(series))


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 4.8))
    data, derivative, noise, dimension = figure.subplots(2, 2).flat
    rows = dict(list(table.groupby("quantity")))
    sizes = sorted(set(settings.n_samples))

    sample = rows["data"]
    data.plot(sample["position"], sample["mean"], ".", markersize=2.5, label="one sample")
    data.plot(sample["position"], sample["truth"], "k", label=r"$(Af_\circ)(x) = \int_0^x f_\circ$")
    data.set(title=f"(a) Observations, $n$ = {sizes[-1]}", xlabel="$x$", ylabel="$Y$")

    f = rows["reconstruction"]
    derivative.fill_between(f.position, f.q10, f.q90, alpha=0.3, lw=0, label="10% to 90%")
    derivative.plot(f["position"], f["mean"], "--", label=r"mean of $\hat f$")
    derivative.plot(f["position"], f["truth"], "k", label=r"$f_\circ$")
    derivative.set(
        title="(b) The derivative, by the practical Lepskii rule", xlabel="$u$", ylabel="$f(u)$"
    )

    for series, (quantity, label) in enumerate(NOISE_ESTIMATES.items()):
        ratios = rows[quantity][["mean", "q10", "q90"]] / settings.noise_std**2
        _spread(noise, rows[quantity]["n_samples"] * (0.96 + 0.08 * series), ratios, series, label)
    noise.axhline(1, color="k", zorder=0)
    noise.set(title="(c) Noise estimates", xlabel="sample size $n$", xscale="log")
    noise.set(ylabel=r"$\hat\sigma^2 / \sigma^2$", xticks=sizes, xticklabels=sizes)
    noise.set_yscale("log", base=2)
    noise.yaxis.set_major_formatter("{x:g}")
    noise.set_xticks([], minor=True)

    curves = rows["dimension"].groupby("n_samples")
    for series, n in enumerate(sorted({sizes[0], sizes[-1]})):
        curve, label = curves.get_group(n), rf"$\widehat{{\mathcal{{N}}}}(\lambda)$, $n$ = {n}"
        _spread(dimension, curve["position"], curve, series, label)
    dimension.plot(curve.position, curve.truth, "k", label=r"$\mathcal{N}(\lambda)$", zorder=0)
    dimension.set(title="(d) Effective dimension", xscale="log", yscale="log")
    dimension.set(xlabel=r"$\lambda$", ylabel=r"$\mathrm{Tr}\,\Sigma(\Sigma + \lambda)^{-1}$")

    for axes in figure.axes:
        axes.legend()
    return figure
