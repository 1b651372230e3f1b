"""From solved draws and the formula to the numbers behind a figure, and its claims."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spectrisk.arrays import Array, Values
from spectrisk.averaging import estimate
from spectrisk.paper.claims import Agreement, Claim
from spectrisk.paper.studies.sweep import Experiment, Settings
from spectrisk.paper.studies.sweep.plot import draw as draw
from spectrisk.simulation.variance import VARIATE
from spectrisk.specs.model import SQUARED
from spectrisk.specs.parts import make_prior
from spectrisk.specs.plan import RATES, Point, value_label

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
    table = table.assign(theory=at_points.theory).join(_statistics(experiment, draws))
    table["stderr"] = np.hypot(table.stderr, at_points.theory_stderr)
    table["control"] = at_points.get("control", np.nan)
    table["allowed"] = _allowed(experiment, table, agreement)
    gaps = draws.groupby("point").gap.max()
    table = table.assign(check_gap=gaps, check_slides=at_points.slides_residual)
    models = [point.model for point in experiment.points]
    if any(model.channel or model.loss != SQUARED for model in models):
        table["loss"] = [value_label(model.loss) for model in models]
        table["channel"] = [value_label(model.channel or "gaussian_noise") for model in models]
    if experiment.published:
        values_at = dict(experiment.published.points)
        table["published"] = [values_at.get(point.x, np.nan) for point in experiment.points]
    return table


def _statistics(experiment: Experiment, draws: pd.DataFrame) -> pd.DataFrame:
    """The mean at each point, adjusted by control variates, and the spread of the draws."""
    order, count = np.lexsort((draws.draw, draws.point)), len(experiment.points)
    inflation = experiment.quantity == "inflation"
    values = draws["overlap" if inflation else experiment.quantity].to_numpy()[order]
    values = values.reshape(count, -1).T / (_signals(experiment) if inflation else 1)
    variates, rows = draws.filter(like=VARIATE).to_numpy(), order.reshape(count, -1)
    mean, stderr = np.empty((2, count))
    for *_, points in experiment.groups:
        mean[points], stderr[points] = estimate(values[:, points], variates[rows[points[0]]])
    spread = zip(("q10", "median", "q90"), np.quantile(values, [0.1, 0.5, 0.9], 0), strict=True)
    return pd.DataFrame({"mean": mean, "stderr": stderr, "draws": len(values), **dict(spread)})


def _signals(experiment: Experiment) -> Array:
    """𝔼x₀² at each point."""
    return np.array([make_prior(point.model.prior).second_moment for point in experiment.points])


def _allowed(experiment: Experiment, table: pd.DataFrame, rule: Agreement) -> Values:
    """The agreement rule's tolerance, plus a floor for points whose draws do not vary."""
    bias = rule.finite_size * experiment.finite_size_factor
    rule = rule.model_copy(update={"finite_size": bias})
    if experiment.quantity in RATES:  # a rare event may occur in no draw at all
        unseen = rule.standard_errors**2 / (table.n_features * table.draws) * (table.stderr == 0)
        return rule.allowed(table) + unseen
    # At exact recovery, the solver's rounding is all that is left.
    return rule.allowed(table) + 1e-14 * _signals(experiment) + np.finfo(float).tiny


def _panel_claims(experiment: Experiment, table: pd.DataFrame, rule: Agreement) -> Iterator[Claim]:
    judged = table[~table.exempt]
    text = f"simulation agrees with the replica formula at {len(judged)} points"
    if exempt := len(table) - len(judged):
        text += f", and {exempt} more are exempt"
    yield Claim.agrees("agrees", text, judged["mean"], judged.theory, judged.allowed)
    if len(residuals := table.check_slides.dropna()):  # they cover least squares alone
        text = "the formula solves the slides' R-transform equation (largest relative residual)"
        yield Claim.at_most("equation", text, residuals, SLIDES_TOLERANCE)
    if control := experiment.control:
        wrong = table.assign(theory=table.control)
        excess = (abs(table["mean"] - table.control) / _allowed(experiment, wrong, rule)).dropna()
        text = f"control: the formula with {control.parameter} {value_label(control.value)} is"
        text += f" rejected at {len(excess)} other points"
        text += " (smallest gap over what the agreement rule allows)"
        yield Claim.at_least("control", text, excess, 1, sampled=True)
    if published := experiment.published:
        known = table[table.published.notna()]
        text = f"the formula gives the {len(known)} values of {published.source}"
        miss = abs(known.theory / known.published - 1)
        yield Claim.at_most(
            "published", f"{text} (largest relative gap)", miss, published.tolerance
        )
    if peak := experiment.peak:
        for series, rows in table.groupby("series", sort=False):
            median = rows.set_index("x").sort_index()["median"]
            height = median.loc[slice(*peak.between)].max() / median.iloc[[0, -1]].max()
            judge, a = (Claim.at_least, "a") if series in peak.labels() else (Claim.at_most, "no")
            text = f"series {series} has {a} double-descent peak (its median over that at the ends)"
            yield judge(f"peak.{series}", text, height, peak.height, ideal=None, sampled=True)
