"""From solved draws and the formula to the numbers behind a figure, and its claims."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spectrisk.arrays import Values
from spectrisk.paper.claims import Agreement, Claim
from spectrisk.paper.studies.sweep import Experiment, Settings
from spectrisk.paper.studies.sweep.plot import draw as draw
from spectrisk.specs.parts import make_prior
from spectrisk.specs.plan import ERRORS, Point

SLIDES_TOLERANCE = 1e-6


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    """A row for each simulated point, indexed by its experiment."""
    draws, formula = (t.groupby("experiment").get_group for t in (measured, settings.formula))
    panels, rule = settings.experiments.items(), settings.agreement
    return pd.concat({name: _panel(e, draws(name), formula(name), rule) for name, e in panels})


def claims(settings: Settings, table: pd.DataFrame) -> Iterator[Claim]:
    checks = settings.cross_check
    for name, experiment in settings.experiments.items():
        own = [*_panel_claims(experiment, table.loc[name], settings.agreement)]
        if settings.sample and len(checked := checks[checks.experiment == name]):
            own.append(Claim.solvers_agree(checked.disagreement, settings.sample.tolerance))
        yield from (claim.within(name, experiment.panel) for claim in own)


def _setting(experiment: Experiment, point: Point) -> dict[str, object]:
    model, (n_samples, n_features) = point.model, point.model.shape()
    return {
        "panel": experiment.panel,
        "series": point.series,
        "parameter": experiment.sweep.parameter,
        "x": n_samples / n_features if experiment.sweep.parameter == "alpha" else point.x,
        "ensemble": model.ensemble.kind,
        "alpha": n_samples / n_features,
        "n_features": n_features,
        "prior": model.prior.kind,
        "noise_variance": model.noise_variance,
        "penalty": model.penalty.kind,
        **{name: model.penalty.parameters.get(name, 0.0) for name in ("l1", "l2")},
        "quantity": experiment.quantity,
        "solver": experiment.solver,
        "exempt": experiment.is_exempt(point),
    }


def _panel(
    experiment: Experiment, draws: pd.DataFrame, formula: pd.DataFrame, agreement: Agreement
) -> pd.DataFrame:
    table = pd.DataFrame(_setting(experiment, point) for point in experiment.points)
    at_points = formula[formula.point.notna()].reset_index()
    by_point = draws.sort_values(["point", "draw"]).groupby("point")
    values = by_point[experiment.quantity]
    table = table.assign(
        theory=at_points.theory,
        mean=values.mean(),
        stderr=values.sem(),
        draws=values.size(),
        q10=values.quantile(0.1),
        median=values.median(),
        q90=values.quantile(0.9),
        control=at_points.get("control", np.nan),
    )
    table["allowed"] = agreement.allowed(table) + _resolution(experiment, table, agreement)
    return table.assign(check_gap=by_point.gap.max(), check_slides=at_points.slides_residual)


def _resolution(experiment: Experiment, table: pd.DataFrame, agreement: Agreement) -> Values:
    """The least difference that these draws could show, where a standard error says nothing."""
    if experiment.quantity in ERRORS:
        # At exact recovery, the solver's rounding is all that is left.
        signals = [make_prior(point.model.prior).second_moment for point in experiment.points]
        return 1e-14 * np.array(signals) + np.finfo(float).tiny
    # A rare event may occur in no draw at all.
    return agreement.standard_errors**2 / (table.n_features * table.draws) * (table.stderr == 0)


def _panel_claims(experiment: Experiment, table: pd.DataFrame, rule: Agreement) -> Iterator[Claim]:
    judged, excess = table[~table.exempt], "gap over what the agreement rule allows"
    text = f"simulation agrees with the replica formula at {len(judged)} of {len(table)} points"
    yield Claim.agrees("agrees", text, judged["mean"], judged.theory, judged.allowed)
    text = "the formula solves the slides' R-transform equation (largest relative residual)"
    yield Claim.at_most("equation", text, table.check_slides, SLIDES_TOLERANCE)
    if experiment.control:
        others = table.assign(theory=table.control)[table.control.notna()]
        text = f"control: the {experiment.control.kind} formula is rejected on the other draws"
        yield Claim.at_least("control", f"{text} (smallest {excess})", rule.excess(others), 1)
    if peak := experiment.peak:
        for series, rows in table.groupby("series", sort=False):
            median = rows.set_index("x").sort_index()["median"]
            height = median.loc[slice(*peak.between)].max() / median.iloc[[0, -1]].max()
            judge, a = (Claim.at_least, "a") if series in peak.labels() else (Claim.at_most, "no")
            text = f"series {series} has {a} double-descent peak (its median over that at the ends)"
            yield judge(f"peak.{series}", text, height, peak.height, ideal=None)
