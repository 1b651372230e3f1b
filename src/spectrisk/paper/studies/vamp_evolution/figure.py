from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import norm

from spectrisk.paper.claims import Claim
from spectrisk.paper.means import mean_errors
from spectrisk.paper.studies.vamp_evolution import Settings
from spectrisk.paper.studies.vamp_evolution.measure import EDGES
from spectrisk.paper.style import PAGE_WIDTH, line, points
from spectrisk.specs.notation import label, plain
from spectrisk.theory import predict
from spectrisk.vamp import state_evolution

_SETTLED = 300  # iterations of state evolution that stand for its limit
_DISTANCE = "(largest distance between distribution functions)"
_MESSAGES = {
    "r1": r"$B_1/A_1 - x_0$",
    "rotated r2": r"$B_2/A_2 - x_0$, rotated",
    "r2": r"$B_2/A_2 - x_0$",
}


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    """Rows of three kinds: `error`, `distance` from the normal law, and `density`."""
    errors = []
    for name, model in settings.models.items():
        parts = *model.parts(), model.noise()
        evolution = state_evolution(*parts, _SETTLED + settings.iterations).mse
        rows = measured[(measured.model == name) & (measured.message == "r1")]
        error = mean_errors(rows, ["model", "iteration"]).drop(columns="draws").reset_index()
        replica = predict(*parts).mse
        error = error.assign(theory=evolution[: len(error)], n_features=model.shape()[1])
        errors.append(error.assign(replica=replica, check_limit=abs(evolution[-1] / replica - 1)))
    first = measured[measured.problem == 0]
    below = first.set_index(["model", "iteration", "message"]).filter(like="below")
    distance = abs(below.groupby(level=[0, 1, 2]).mean() - norm.cdf(EDGES)).max(axis="columns")
    shown = below.xs(settings.shown_iteration, level="iteration")
    bins = pd.DataFrame(np.diff(shown) / np.diff(EDGES), shown.index, (EDGES[1:] + EDGES[:-1]) / 2)
    density = bins.rename_axis(columns="z").stack().groupby(["message", "z"]).agg(["mean", "sem"])
    kinds = {
        "error": pd.concat(errors),
        "distance": distance.rename("mean").reset_index(),
        "density": density.rename(columns={"sem": "stderr"}).reset_index(),
    }
    return pd.concat(kinds, names=["kind"]).reset_index("kind").reset_index(drop=True)


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    error, limits = table[table.kind == "error"], settings.tolerances
    text = "VAMP's error follows state evolution at every iteration"
    yield limits.agreement.claim("agrees", text, error)
    text = "state evolution's fixed point is the replica formula (largest relative difference)"
    yield Claim.at_most("fixed_point", text, error.check_limit, limits.fixed_point)
    distances = table[table.kind == "distance"].set_index(["message", "iteration", "model"])
    largest = distances["mean"].unstack().max(axis="columns", skipna=False)  # over the models
    for judge, name, message, text in [
        (Claim.at_most, "first", "r1", "B₁/A₁ − x₀ is Gaussian"),
        (Claim.at_most, "second", "rotated r2", "B₂/A₂ − x₀ is Gaussian once rotated"),
        (
            Claim.at_least,
            "control",
            "r2",
            "control: before the design's rotation it is no Gaussian",
        ),
    ]:
        text += f", at every iteration {_DISTANCE}"
        yield judge(f"gaussian.{name}", text, largest[message], limits.gaussianity, sampled=True)


def draw(settings: Settings, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(PAGE_WIDTH, 2.7))
    error, density, distance = figure.subplots(1, 3)
    for index, name in enumerate(settings.models):
        rows, text = table[(table.kind == "error") & (table.model == name)], plain(name)
        error.semilogy(rows.iteration, rows.theory, **line(index))
        error.errorbar(rows.iteration, rows["mean"], rows.stderr, label=text, **points(index))
    error.set(title="(a) VAMP and state evolution", xlabel="iteration $k$", ylabel=label("mse"))
    error.legend(loc="upper right")

    z = np.linspace(EDGES[0], EDGES[-1], 200)
    density.semilogy(z, norm.pdf(z), color="0.5", label=r"$\mathcal{N}(0, 1)$")
    for index, (message, text) in enumerate(_MESSAGES.items(), start=3):
        rows = table[(table.kind == "density") & (table.message == message)]
        density.errorbar(rows.z, rows["mean"], rows.stderr, elinewidth=0.7, **points(index))
        rows = table[(table.kind == "distance") & (table.message == message)]
        worst = rows.groupby("iteration")["mean"].max()
        distance.semilogy(worst, label=text, **points(index) | line(index))
    density.set(title=f"(b) Messages at $k$ = {settings.shown_iteration}", ylabel="density")
    density.set_xlabel("standardized error")
    density.legend(loc="lower center")
    distance.set(title="(c) Distance from the normal law", xlabel="iteration $k$")
    distance.set_ylabel("largest gap between CDFs")
    distance.legend(loc="center right")
    for ax in (error, distance):
        ax.locator_params(axis="x", integer=True)
    return figure
