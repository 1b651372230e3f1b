"""The numbers: by a formula where one holds, and otherwise by simulation."""

import sys
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from spectrisk.cli.predict.options import Grid
from spectrisk.ensembles import Fixed
from spectrisk.ensembles.covariance import Covariates
from spectrisk.parameters import unknown_law
from spectrisk.quantities import NAMES
from spectrisk.simulation.curves import simulate
from spectrisk.specs.model import Curve, curves
from spectrisk.specs.notation import short
from spectrisk.specs.parts import make_penalty, make_prior
from spectrisk.theory import Optimum, optimize, predict


class Answer(NamedTuple):
    table: pd.DataFrame  # a row for each point, with the first sweep running fastest
    axes: list[str]  # its columns of swept values
    best: Optimum | None  # along the swept strength, which may lie outside the table
    method: str
    scale: str


def answer(grid: Grid, args: Namespace) -> Answer:
    models = [point.model for point in grid.points]
    parts, table = list(curves(models, rows=len(grid.series()))), _swept(grid)
    axes, (along, each) = list(table), _optimized(grid, args.optimize)
    limits = _bayes(parts, grid.quantity) if args.bayes else None
    reason = "--simulate asks for it" if args.simulate else _no_formula(parts)
    best, method = None, f"method: {_formula(parts[0])}"
    if reason:
        if args.optimize:
            raise ValueError(f"--optimize needs a formula, but {reason}. Sweep the strength")
        found = _simulated(grid, args)
        method = f"method: simulation of {args.draws} draws a point, since {reason}"
    else:
        samples = {"draws": args.draws} if "draws" in args.given else {}
        is_covariance = isinstance(parts[0].design, Covariates)
        if unused := args.given & {"seed", "n_features", *["draws"] * (not is_covariance)}:
            note = f"--{min(unused).replace('_', '-')} is unused without --simulate"
            print(f"spectrisk predict: {note}", file=sys.stderr)
        found = pd.concat(_predicted(curve, each, grid.quantity, **samples) for curve in parts)
        method += ", by Monte Carlo" * (f"{grid.quantity}_stderr" in found)
        if along:
            (first,) = curves(models[:1])
            best = optimize(**first.arguments(), over=along, objective=grid.quantity, **samples)
        if isinstance(parts[0].design, Fixed):
            method += "\nnote: test_error is for an isotropic row; --simulate holds out real ones"
    table = pd.concat([table, found.sort_index(), limits], axis=1)
    return Answer(table, axes, best, method, _scale(grid, parts))


def _swept(grid: Grid) -> pd.DataFrame:
    swept = grid.sweep.points()
    columns: dict[str, list[Any]] = {grid.sweep.parameter: [point.x for point in grid.points]}
    if second := grid.compare:
        columns[second.parameter] = [value for value in second.values for _ in swept]
    names = [short(name) for name in columns]
    return pd.DataFrame(columns).set_axis(
        names if len(set(names)) == len(names) else [*columns], axis=1
    )


def _optimized(grid: Grid, named: list[str] | None) -> tuple[list[str], list[str]]:
    """The strengths of the one optimum, and those that are optimized anew in each row."""
    strengths, named = make_penalty([grid.points[0].model.penalty]).strengths, named or []
    swept = [axis.parameter.removeprefix("penalty.") for axis in (grid.sweep, grid.compare) if axis]
    if not grid.compare and swept[0] in strengths:
        return list(dict.fromkeys([*swept, *named])), []
    if len(grid.points) == 1:
        return named or list(strengths[:1]), []
    if both := set(named) & set(swept):
        raise ValueError(f"{both.pop()} is both swept and optimized")
    return [], named


def _no_formula(parts: list[Curve]) -> str | None:
    """Why no formula holds, if so."""
    for curve in parts:
        if reason := unknown_law(curve.design, curve.prior, curve.channel):
            return reason
        if isinstance(curve.design, Fixed):
            from spectrisk.inference import check_design  # slow to import

            if not curve.is_least_squares:
                return "on a given matrix the formula is checked only for least squares"
            F = curve.design.matrix
            if reason := check_design(F) or check_design(
                F, curve.flat(predict(**curve.arguments()).A2)
            ):
                return f"the formula does not apply to this matrix: {reason}"
    return None


def _formula(curve: Curve) -> str:
    if isinstance(curve.design, Covariates):
        return "the replica formula under a covariance"
    checked = ", as the matrix passes the design check" * isinstance(curve.design, Fixed)
    return f"the replica formula{checked}"


def _predicted(curve: Curve, over: list[str], objective: str, **samples: Any) -> pd.DataFrame:
    if over:
        best = optimize(**curve.arguments(), over=over, objective=objective, **samples)
        p, columns = best.prediction, {name: getattr(best.penalty, name) for name in over}
    else:
        p, columns = predict(**curve.arguments(), **samples), {}
    columns |= _columns(p, errors=hasattr(p, "stderr") and np.any(p.stderr.test_error))
    return pd.DataFrame(
        {name: curve.flat(values) for name, values in columns.items()}, curve.points
    )


def _columns(found: Any, errors: Any) -> dict[str, Any]:
    """The quantities that the model has, and if asked their standard errors."""
    columns = {name: getattr(found, name) for name in NAMES if hasattr(found, name)}
    return columns | {f"{name}_stderr": getattr(found.stderr, name) for name in columns if errors}


def _simulated(grid: Grid, args: Namespace) -> pd.DataFrame:
    tables, rng = [], np.random.default_rng(args.seed)
    for group in tqdm(grid.groups, "simulating", leave=False, delay=1, disable=None):
        problem, (penalty, loss) = group.problem, group.objective()
        model = problem.design(), make_prior(problem.prior), penalty
        size = {"n_features": problem.shape()[1], "draws": args.draws}
        s = simulate(*model, loss=loss, channel=problem.responses(), rng=rng, **size)
        tables.append(pd.DataFrame(_columns(s, errors=True), index=group.points))
    return pd.concat(tables)


def _bayes(parts: list[Curve], quantity: str) -> pd.DataFrame:
    from spectrisk.theory.bayes import bayes_optimal  # slow to import

    tables = []
    for curve in parts:
        if isinstance(curve.design, Fixed | Covariates):
            raise ValueError(
                "--bayes needs an invariant design, such as --ensemble empirical file=…"
            )
        limit, columns = bayes_optimal(curve.design, curve.prior, channel=curve.channel), {}
        for name in dict.fromkeys(["mse", quantity]):
            columns[f"bayes_{name}"] = curve.flat(getattr(limit, name))
            columns[f"vamp_{name}"] = curve.flat(getattr(limit, f"vamp_{name}"))
        tables.append(pd.DataFrame(columns, curve.points))
    return pd.concat(tables).sort_index()


def _scale(grid: Grid, parts: list[Curve]) -> str:
    """Which convention is in use, since it decides what more rows are worth."""
    if grid.unit_rows:
        return "scale: rows keep their size, with a mean squared length of 1"
    lengths = np.hstack([c.flat(c.design.mean_eigenvalue / c.design.alpha) for c in parts])
    span = " to ".join(dict.fromkeys(f"{length:.3g}" for length in (lengths.min(), lengths.max())))
    return f"scale: the design's own; a row's mean squared length is {span} (see --unit-rows)"
