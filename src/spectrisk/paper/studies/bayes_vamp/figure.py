"""The table has a row for each part, series and x, with a formula, a mean or both."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spectrisk import losses
from spectrisk.arrays import Array
from spectrisk.channels import Sign
from spectrisk.ensembles import Gaussian, SubsampledDCT
from spectrisk.paper.claims import Claim
from spectrisk.paper.studies.bayes_vamp import Perceptron, Sensing, Settings
from spectrisk.paper.studies.bayes_vamp.measure import TEACHER
from spectrisk.paper.studies.bayes_vamp.photograph import restored
from spectrisk.paper.style import PAGE_WIDTH, line, points
from spectrisk.penalties import Lasso, Ridge
from spectrisk.priors import GaussBernoulli, Rademacher
from spectrisk.specs.notation import label
from spectrisk.theory import optimize
from spectrisk.theory.bayes import bayes_optimal

KEYS = ["part", "series", "x"]
# The α from which a teacher of ±1 is recovered, by the optimum and by VAMP.
THRESHOLDS = {"mse": 1.245, "vamp_mse": 1.493}
_RECOVERED = 1e-8
_BRACKET, _CUTS, _ROUNDS = (1.0, 2.0), 10, 4  # of the search for a threshold


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    drawn = measured.groupby(KEYS).value.agg(mean="mean", stderr="sem").reset_index()
    count = settings.curve_points
    formulas = [*_sensing(settings.sensing, count), *_perceptron(settings.perceptron, count)]
    errors = restored(settings.photograph).errors
    photograph = pd.DataFrame({"part": "photograph", "series": [*errors], "mean": errors.values()})
    table = pd.concat(formulas).merge(drawn, "outer", KEYS)
    return pd.concat([table, photograph], ignore_index=True)


def _curve(part: str, series: str, x: Any, theory: Any, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame({"part": part, "series": series, "x": x, "theory": theory} | columns)


def _span(simulated: list[float], count: int) -> Array:
    ends = 0.8 * min(simulated), 1.05 * max(simulated)
    return np.union1d(np.linspace(*ends, count).round(4), simulated)


def _sensing(part: Sensing, count: int) -> Iterator[pd.DataFrame]:
    alpha, prior = _span(part.alpha, count), GaussBernoulli(part.rho)
    best = bayes_optimal(SubsampledDCT(alpha), prior, part.noise_variance)
    lasso = optimize(SubsampledDCT(alpha), prior, Lasso(1), part.noise_variance).prediction
    curves = {"Bayes-VAMP": best.vamp_mse, "own estimate": best.vamp_mse}
    for name, errors in (curves | {"Bayes limit": best.mse, "best LASSO": lasso.mse}).items():
        yield _curve("sensing", name, alpha, errors, n_features=part.n_features)


def _perceptron(part: Perceptron, count: int) -> Iterator[pd.DataFrame]:
    alpha = _span(part.alpha, count)
    limit = bayes_optimal(Gaussian(alpha), TEACHER, channel=Sign()).test_error
    yield _curve("perceptron", "Bayes limit", alpha, limit, n_features=part.n_features)
    few = np.array(part.alpha)
    options: dict[str, Any] = {"loss": losses.Logistic(), "channel": Sign()}
    fit = optimize(Gaussian(few), TEACHER, Ridge(1), objective="test_error", **options)
    yield _curve("perceptron", "best logistic fit", few, fit.prediction.test_error)
    binary = bayes_optimal(Gaussian(alpha), Rademacher(), channel=Sign())
    yield _curve("perceptron", "±1, Bayes limit", alpha, np.round(binary.test_error, 12))
    yield _curve("perceptron", "±1, Bayes-VAMP", alpha, np.round(binary.vamp_test_error, 12))
    found = [_threshold(error) for error in THRESHOLDS]
    yield _curve("thresholds", "±1", [*THRESHOLDS.values()], found)


def _threshold(error: str) -> float:
    low, high = _BRACKET
    for _ in range(_ROUNDS):
        alpha = np.linspace(low, high, _CUTS + 1)
        errors = getattr(bayes_optimal(Gaussian(alpha), Rademacher(), channel=Sign()), error)
        low, high = alpha[np.argmax(errors < _RECOVERED) + np.array([-1, 0])]
    return (low + high) / 2


def _rows(table: pd.DataFrame, part: str, series: str) -> pd.DataFrame:
    return table[(table.part == part) & (table.series == series)]


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    limits, drawn = settings.tolerances, table.dropna(subset="stderr")
    for name, part, series, text in [
        ("sensing.agrees", "sensing", "Bayes-VAMP", "told nothing, VAMP has Bayes-VAMP's error"),
        ("sensing.estimate", "sensing", "own estimate", "VAMP's own estimate is that error"),
        ("perceptron.agrees", "perceptron", "Bayes limit", "on labels, VAMP has the least error"),
    ]:
        yield limits.agreement.claim(name, text, _rows(drawn, part, series))

    curves = table[table.part == "perceptron"].pivot(index="x", columns="series", values="theory")
    ratio = (curves["Bayes limit"] / curves["best logistic fit"]).dropna()
    text = "no logistic fit beats the Bayes limit (largest ratio of the limit to the best fit)"
    yield Claim.at_most("perceptron.limit", text, ratio, 1, ideal=None)
    found = table[table.part == "thresholds"]
    text = "a teacher of ±1 can be recovered from α = 1.245, and VAMP does so from 1.493"
    yield Claim.at_most(
        "perceptron.thresholds", text, abs(found.theory - found.x), limits.thresholds
    )

    errors = table[table.part == "photograph"].set_index("series")["mean"]
    text = "on a photograph, VAMP estimates its own error (relative miss)"
    miss = abs(errors["own estimate"] / errors["recovered"] - 1)
    yield Claim.at_most("photograph.estimate", text, miss, limits.estimate)
    text = "the Lepskii rule deblurs it nearly as well as the best λ (ratio of their errors)"
    ratio = errors["deblurred"] / errors["oracle"]
    yield Claim.at_most("photograph.lepskii", text, ratio, limits.lepskii, ideal=1)


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 4.9))
    curves, pictures = np.asarray(figure.subfigures(2, height_ratios=[4, 3]))
    sensing, perceptron = curves.subplots(1, 2)
    _draw_curves(sensing, table, "sensing", ["Bayes-VAMP", "Bayes limit", "best LASSO"])
    rows = _rows(table, "sensing", "own estimate")
    sensing.plot(rows.x, rows["mean"], "x", color="0.1", label="own estimate", zorder=5)
    sensing.set(title="(a) Nothing given, subsampled DCT", ylabel=label("mse"), yscale="log")
    sensing.set_ylim(top=4 * sensing.get_ylim()[1])  # room for the legend
    sensing.legend(loc="upper right")
    _draw_curves(
        perceptron, table, "perceptron", ["Bayes limit", "±1, Bayes limit", "±1, Bayes-VAMP"]
    )
    rows = _rows(table, "perceptron", "best logistic fit")
    perceptron.plot(rows.x, rows.theory, "+", color="0.1", label="best logistic fit", zorder=5)
    perceptron.set(title="(b) The perceptron", ylabel="share of wrong labels")
    perceptron.legend(loc="upper right")

    images, errors = restored(settings.photograph)
    share = f"{settings.photograph.alpha:.0%}"
    titles = "(c) Original", f"(d) From {share}, by VAMP", "(e) Blurred", "(f) The Lepskii rule"
    for ax, title, name in zip(pictures.subplots(1, 4), titles, images, strict=True):
        ax.imshow(images[name], cmap="gray", vmin=0, vmax=1, interpolation="none")
        text = f"error {errors[name]:.2g}" if errors[name] else "danielbuechele, CC BY 2.0"
        ax.set(title=title, xlabel=text, xticks=[], yticks=[])
    return figure


def _draw_curves(ax: Axes, table: pd.DataFrame, part: str, names: list[str]) -> None:
    """The first series has runs too."""
    for index, name in enumerate(names):
        rows = _rows(table, part, name)
        ax.plot(rows.x, rows.theory, label=name, **line(index))
    rows = _rows(table, part, names[0]).dropna(subset="stderr")
    ax.errorbar(rows.x, rows["mean"], rows.stderr, label="runs", **points(0))
    ax.set_xlabel(label("alpha"))
