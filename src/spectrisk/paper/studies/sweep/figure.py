"""From solved draws and the formula to the numbers behind a figure, and its claims."""

import numpy as np
import pandas as pd

from spectrisk.arrays import Values
from spectrisk.paper.claims import Agreement, Claim
from spectrisk.paper.studies.sweep import Experiment, Peak, Settings
from spectrisk.paper.studies.sweep.plot import draw as draw
from spectrisk.specs.parts import make_prior
from spectrisk.specs.plan import ERRORS

SLIDES_TOLERANCE = 1e-6


def summarize(settings: Settings, measured: pd.DataFrame) -> pd.DataFrame:
    """A row for each simulated point, indexed by its experiment."""
    draws, formula = (t.groupby("experiment").get_group for t in (measured, settings.formula))
    return pd.concat(
        {
            name: _panel(experiment, draws(name), formula(name), settings.agreement)
            for name, experiment in settings.experiments.items()
        }
    )


def claims(settings: Settings, table: pd.DataFrame) -> list[Claim]:
    found, checks = [], settings.cross_check
    for name, experiment in settings.experiments.items():
        own = _panel_claims(experiment, table.loc[name], settings.agreement)
        if settings.sample and len(checked := checks[checks.experiment == name]):
            own.append(Claim.solvers_agree(checked.disagreement, settings.sample.tolerance))
        found += [claim._replace(claim=f"{experiment.panel}: {claim.claim}") for claim in own]
    return found


def _panel(
    experiment: Experiment, draws: pd.DataFrame, formula: pd.DataFrame, agreement: Agreement
) -> pd.DataFrame:
    rows = []
    for point in experiment.points:
        model, (n_samples, n_features) = point.model, point.model.shape()
        rows.append(
            {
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
                "l1": model.penalty.parameters.get("l1", 0.0),
                "l2": model.penalty.parameters.get("l2", 0.0),
                "quantity": experiment.quantity,
                "solver": experiment.solver,
                "exempt": experiment.is_exempt(point),
            }
        )
    table = pd.DataFrame(rows)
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
    return table.assign(
        allowed=agreement.allowed(table) + _resolution(experiment, table, agreement),
        check_gap=by_point.gap.max(),
        check_slides=at_points.slides_residual,
    )


def _resolution(experiment: Experiment, table: pd.DataFrame, agreement: Agreement) -> Values:
    """The least difference that these draws could show, where a standard error says nothing."""
    if experiment.quantity in ERRORS:
        # At exact recovery, the solver's rounding is all that is left.
        signals = [make_prior(point.model.prior).second_moment for point in experiment.points]
        return 1e-14 * np.array(signals) + np.finfo(float).tiny
    # A rare event may occur in no draw at all.
    return agreement.standard_errors**2 / (table.n_features * table.draws) * (table.stderr == 0)


def _panel_claims(experiment: Experiment, table: pd.DataFrame, agreement: Agreement) -> list[Claim]:
    judged = table[~table.exempt]
    found = [
        Claim.at_most(
            f"simulation agrees with the replica formula at {len(judged)} of {len(table)} points "
            "(largest |mean − theory| over what the agreement rule allows)",
            abs(judged["mean"] - judged.theory) / judged.allowed,
            1,
        ),
        Claim.at_most(
            "the formula solves the slides' R-transform equation (largest relative residual)",
            table.check_slides,
            SLIDES_TOLERANCE,
        ),
    ]
    if experiment.control:
        found.append(
            Claim.at_least(
                f"control: the {experiment.control.kind} formula is rejected on the other draws "
                "(smallest |mean − theory| over what the agreement rule allows)",
                agreement.excess(table.assign(theory=table.control)[table.control.notna()]),
                1,
            )
        )
    if experiment.peak:
        found += _peak_claims(experiment.peak, table)
    return found


def _peak_claims(peak: Peak, table: pd.DataFrame) -> list[Claim]:
    found = []
    for series, rows in table.groupby("series", sort=False):
        median = rows.set_index("x").sort_index()["median"]
        height = median.loc[slice(*peak.between)].max() / median.iloc[[0, -1]].max()
        judge, verb = (
            (Claim.at_least, "has a") if series in peak.labels() else (Claim.at_most, "has no")
        )
        statement = f"series {series} {verb} double-descent peak (its median over that at the ends)"
        found.append(judge(statement, height, peak.height))
    return found
