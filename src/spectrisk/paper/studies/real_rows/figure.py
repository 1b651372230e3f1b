"""The table has a row for each part, series and x. `control` is a formula that should miss."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from spectrisk import channels
from spectrisk.ensembles import Correlated
from spectrisk.losses import Logistic
from spectrisk.paper.claims import Claim
from spectrisk.paper.means import mean_errors
from spectrisk.paper.studies.real_rows import Features, Real, Settings, Toeplitz, models
from spectrisk.paper.style import PAGE_WIDTH, line, points
from spectrisk.penalties import Lasso, Ridge
from spectrisk.priors import Fixed, GaussBernoulli
from spectrisk.solvers import solve
from spectrisk.specs.notation import label, plain
from spectrisk.theory import predict
from spectrisk.theory.learning import learning_curve

KEYS = ["part", "series", "x"]
_CURVE_POINTS = 25


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    drawn = mean_errors(measured.rename(columns={"value": "mse"}), KEYS)
    drawn = drawn.drop(columns="draws").reset_index()
    formulas = [*_toeplitz(settings.toeplitz), *_features(settings.features), *_real(settings.real)]
    table = pd.concat(formulas).astype({"x": float}).merge(drawn, "outer", KEYS)
    # A sampled formula has a standard error of its own.
    return table.assign(stderr=np.hypot(table.stderr, table.theory_stderr.fillna(0)))


def _toeplitz(part: Toeplitz) -> Iterator[pd.DataFrame]:
    def formula(correlation: float) -> Any:
        design = models.correlated(part.alpha, part.n_features, correlation)
        return predict(design, GaussBernoulli(part.rho), Lasso(part.l1), part.noise_variance)

    for c in part.correlations:
        p, control = formula(c), formula(0).mse if c else np.nan
        columns = {"theory": p.mse, "theory_stderr": p.stderr.mse, "control": control}
        yield _rows("toeplitz", f"c = {c:g}", part.l1, **columns, n_features=part.n_features)


def _features(part: Features) -> Iterator[pd.DataFrame]:
    """The control leaves out what is not linear in the features."""
    span = np.geomspace(min(part.n_features), max(part.n_features), _CURVE_POINTS).round()
    sizes = np.unique([*span, *part.n_features, part.n_samples])
    for name, loss in models.LOSSES.items():
        rest = {"loss": loss, "channel": channels.Sign()}
        theory, control = (
            pd.Series({n: _test_error(models.features(part, n, sigma), part.l2, rest) for n in ns})
            for sigma, ns in ((np.tanh, sizes), (np.positive, part.n_features))
        )
        least = np.minimum(sizes, min(part.n_inputs, part.n_samples))
        yield _rows("features", name, sizes, theory=theory, control=control, n_features=least)


def _test_error(design: Any, l2: float, rest: dict[str, Any]) -> Any:
    return predict(design, GaussBernoulli(1), Ridge(l2), **rest).test_error


def _real(part: Real) -> Iterator[pd.DataFrame]:
    """The control has Gaussian rows of the same covariance, and the fit to all as its truth."""
    ridge, loss = Ridge(part.l2), Logistic()
    for name, sizes in part.n_samples.items():
        X, y = models.real(name)
        covariance = X.T @ X / len(X)
        length = np.sqrt(covariance.trace())  # of a row, which the design below makes 1
        design = Correlated(np.divide(sizes, len(covariance)), covariance).with_unit_rows()
        truth = Fixed(length * solve(X, y, ridge, loss=loss).x)
        weaker = Ridge(part.l2 / length**2)
        gaussian = predict(design, truth, weaker, loss=loss, channel=channels.Logistic())
        theory = learning_curve(X, y, ridge, sizes, loss=loss).test_error
        yield _rows("real", name, sizes, theory=theory, control=gaussian.test_error)


def _rows(part: str, series: str, x: Any, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame({"part": part, "series": series, "x": x} | columns)


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    limits, drawn = settings.tolerances, table.dropna(subset="mean")
    texts = {
        "toeplitz": ("the LASSO under a Toeplitz covariance", "for uncorrelated columns"),
        "features": ("ridge on the true tanh features", "for linear features"),
    }
    for part, (model, other) in texts.items():
        rows = drawn[drawn.part == part]
        yield limits.agreement.claim(f"{part}.agrees", f"{model} agrees with the formula", rows)
        text = f"and not with the formula {other} (largest gap over what the rule allows)"
        wrong = limits.agreement.excess(rows.assign(theory=rows.control)).max()
        yield Claim.at_least(f"{part}.control", text, wrong, 1, sampled=True)

    means = drawn[(drawn.part == "features") & (drawn.series == "squared loss")].set_index("x")[
        "mean"
    ]
    nearest = np.abs(np.log(means.index / settings.features.n_samples)).argmin()
    text = "with the squared loss, the error rises to a peak at N = M and falls again"
    text += " (the peak over the least error on either side)"
    ratios = means.iloc[nearest] / np.array(
        [means.iloc[: nearest + 1].min(), means.iloc[nearest:].min()]
    )
    yield Claim.at_least("features.peak", text, ratios, limits.peak, sampled=True)

    real = drawn[drawn.part == "real"]
    ours, gaussian = (abs(real[name] / real["mean"] - 1) for name in ("theory", "control"))
    text = "the formula on real rows is near the refits (median relative miss)"
    yield Claim.at_most("real.miss", text, ours.median(), limits.miss, sampled=True)
    text = "the formula for Gaussian rows of the same covariance is not (median relative miss)"
    yield Claim.at_least("real.control", text, gaussian.median(), 2 * limits.miss, sampled=True)


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 2.8))
    panels = dict(zip(("toeplitz", "features", "real"), figure.subplots(1, 3), strict=True))
    for part, axes in panels.items():
        for series, (name, rows) in enumerate(table[table.part == part].groupby("series")):
            axes.plot(
                rows.x, rows.theory, label=plain(str(name)), **line(series) | {"linestyle": "-"}
            )
            axes.errorbar(rows.x, rows["mean"], rows.stderr, **points(series))
            if part == "real":
                axes.plot(rows.x, rows.control, ":", color=f"C{series}")
        axes.set_xscale("log")
    lasso, features, real = panels.values()
    lasso.set(title="(a) Correlated columns", xlabel=label("penalty.l1"), ylabel=label("mse"))
    features.axvline(settings.features.n_samples, color="0.7", linewidth=0.8, zorder=0)
    features.set(title="(b) Random features", xlabel="features $N$")
    real.plot([], ":", color="0.3", label="Gaussian rows")
    real.set(title="(c) Real rows", xlabel="rows $M$")
    for axes in features, real:
        low, high = axes.get_xlim()
        ticks = [tick for tick in 25 * 2 ** np.arange(10) if low <= tick <= high]
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_ylabel("share of wrong labels")
    for axes in panels.values():
        axes.set_ylim(0, 1.35 * axes.get_ylim()[1])  # room for the legend
        axes.legend(loc="upper right", borderaxespad=0.2)
    return figure
