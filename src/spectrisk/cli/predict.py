"""`spectrisk predict`: a curve of the replica formula, and its optimum."""

from argparse import ArgumentParser, Namespace
from inspect import signature
from pathlib import Path
from typing import Any, get_args

import pandas as pd
import yaml

from spectrisk.cli.plots import plot_path, save_plot
from spectrisk.ensembles import Fixed
from spectrisk.inference import check_design
from spectrisk.outputs import refuse_overwrite
from spectrisk.penalties import Box
from spectrisk.specs.model import NUMBERS, Model
from spectrisk.specs.notation import label
from spectrisk.specs.parts import Part, class_of, make_penalty, make_prior
from spectrisk.specs.plan import Plan, Quantity
from spectrisk.specs.section import validated
from spectrisk.tables import write_table
from spectrisk.theory import Optimum, optimize, predict

_QUANTITIES = list(get_args(Quantity))[:6]


def configure(parser: ArgumentParser) -> None:
    add, design = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    part: dict[str, Any] = {"nargs": "+", "metavar": ("KIND", "NAME=VALUE")}
    design("--ensemble", **part, default=["gaussian"], help="default: gaussian")
    design("--matrix", metavar="FILE", help="your own design, which must pass the design check")
    add("--alpha", type=float, help="M/N (default: 2, or that of a file)")
    add(
        "--prior",
        **part,
        default=["gauss_bernoulli", "rho=0.3"],
        help="default: gauss_bernoulli rho=0.3",
    )
    add("--penalty", **part, default=["elastic_net"], help="default: elastic_net")
    add("--noise-variance", type=float, default=0.01, metavar="VALUE", help="default: 0.01")
    add(
        "--sweep",
        nargs=3,
        metavar=("PARAMETER", "START", "STOP"),
        help="such as l1, alpha or prior.rho (default: the penalty's strength from 0.001 to 1)",
    )
    add("--points", type=int, default=19, help="default: 19")
    add("--linear", action="store_true", help="space the points evenly, not on a log scale")
    add("--optimize", nargs="+", metavar="NAME", help="strengths to optimize (default: the swept)")
    add("--csv", type=Path, help="write the table")
    add("--plot", type=plot_path, metavar="IMAGE", help="write the curve: PDF, PNG or SVG")


def run(args: Namespace) -> int:
    plan = _plan(args)
    model = plan.points[0].model
    refuse_overwrite([args.csv, args.plot], [model.ensemble.file, model.prior.file])
    _check(model, None)
    table, best = _curve(plan), _optimum(plan, args.optimize)
    if best and not best.limits:
        _check(model, float(best.prediction.A2))
    print(table.to_string(index=False, float_format="{:.5g}".format), end="\n\n")
    if best or len(table) > 1:
        print(_describe(best) if best else _describe_best_row(table))
    if args.csv:
        write_table(table, args.csv)
    if args.plot:
        _write_plot(plan, table, best, args.plot)
    return 0


def _check(model: Model, A2: float | None) -> None:
    if isinstance(design := model.design(), Fixed) and (reason := check_design(design.matrix, A2)):
        raise ValueError(
            f"the formula does not apply to {model.ensemble.file}: {reason}\n"
            "For a rotationally invariant design with its spectrum, use --ensemble empirical file=…"
        )


def _plan(args: Namespace) -> Plan:
    ensemble = {"kind": "matrix", "file": args.matrix} if args.matrix else _part(args.ensemble)
    settings = {
        "ensemble": ensemble,
        "alpha": 2 if args.alpha is None and "file" not in ensemble else args.alpha,
        "prior": _part(args.prior),
        "penalty": _part(args.penalty),
        "noise_variance": args.noise_variance,
        "sweep": _sweep(args),
    }
    plan = validated(Plan, settings)
    if args.sweep:
        role, _, name = plan.sweep.parameter.partition(".")
        if role in args.given and (not name or name in settings[role]):
            raise ValueError(f"{plan.sweep.parameter} is both given a value and swept")
    return plan


def _sweep(args: Namespace) -> dict[str, Any]:
    """By default the penalty's first parameter, or a single point if that is given."""
    if args.sweep:
        name, start, stop = args.sweep
    else:
        penalty = validated(Part, _part(args.penalty), "penalty")
        name, start, stop = next(iter(signature(class_of("penalty", penalty)).parameters)), 1e-3, 1
        if name in penalty.parameters or penalty.kind == Box.kind:
            if "points" in args.given or args.linear:
                raise ValueError("--points and --linear need a --sweep: this is a single point")
            return {"parameter": "noise_variance", "values": [args.noise_variance]}
    if name == "n_features":
        raise ValueError("the formula is a limit, so it does not depend on n_features")
    if args.points == 1 and start != stop:
        raise ValueError(f"--points must be at least 2 to reach from {start} to {stop}")
    return {
        "parameter": name if name in NUMBERS or "." in name else f"penalty.{name}",
        "values": {"start": start, "stop": stop, "count": args.points},
        "log": not args.linear,
    }


def _part(words: list[str]) -> dict[str, Any]:
    """`KIND NAME=VALUE …` as a config would have it."""
    part = {"kind": words[0]}
    for word in words[1:]:
        name, equals, value = word.partition("=")
        if name in part:
            raise ValueError(f"{name} may be given only once, got {' '.join(words)}")
        try:
            part[name] = yaml.safe_load(value) if value.startswith("[") else value
        except yaml.YAMLError:
            equals = ""
        if not equals:
            raise ValueError(f"expected NAME=VALUE or NAME=[1,2,3], got {word!r}")
    if "file" in part and (listed := part.keys() & {"values", "singular_values"}):
        raise ValueError(f"give either file or {listed.pop()}, got {' '.join(words)}")
    return part


def _curve(plan: Plan) -> pd.DataFrame:
    table = pd.DataFrame({plan.sweep.parameter.rpartition(".")[2]: plan.sweep.points()})
    for problem, _, path, rows in plan.groups:
        prior = make_prior(problem.prior)
        p = predict(problem.design(), prior, make_penalty(path), problem.noise())
        for quantity in _QUANTITIES:
            table.loc[rows, quantity] = getattr(p, quantity)
    return table


def _optimum(plan: Plan, over: list[str] | None) -> Optimum | None:
    """The exact optimum along a strength, which may lie outside the table."""
    model, swept = plan.points[0].model, plan.sweep.parameter.removeprefix("penalty.")
    penalty = make_penalty([model.penalty])
    if swept in penalty.strengths:
        over = list(dict.fromkeys([swept, *(over or [])]))
    elif len(plan.points) > 1 or not (over or penalty.strengths):
        if over:
            raise ValueError(f"--optimize goes with a sweep of a strength, not of {swept}")
        return None
    return optimize(model.design(), make_prior(model.prior), penalty, model.noise(), over)


def _describe(best: Optimum) -> str:
    values = (
        f"{name} -> {best.limits[name]}" if name in best.limits else f"{name} = {value:.4g}"
        for name, value in vars(best.penalty).items()
        if name in best.penalty.path_parameters
    )
    return f"optimum: mse = {best.prediction.mse:.5g} at {', '.join(values)}"


def _describe_best_row(table: pd.DataFrame) -> str:
    best, name = table.mse.argmin(), table.columns[0]
    edge = ", the end of the sweep" if best in (0, len(table) - 1) else ""
    return (
        f"least in the table: mse = {table.mse[best]:.5g} at {name} = {table[name][best]:.4g}{edge}"
    )


def _write_plot(plan: Plan, table: pd.DataFrame, best: Optimum | None, path: Path) -> None:
    from matplotlib.figure import Figure  # slow to import, and only needed here

    figure = Figure(figsize=(5, 3.5), layout="constrained")
    ax, name = figure.subplots(), table.columns[0]
    ax.plot(table[name], table.mse, marker=".", label="replica formula")
    if best and name in best.penalty.strengths and name not in best.limits:
        ax.plot(getattr(best.penalty, name), best.prediction.mse, "o", label="optimum")
    ax.set(xlabel=label(plan.sweep.parameter), ylabel=label("mse"), yscale="log")
    ax.set_xscale("log" if plan.sweep.log else "linear")
    ax.legend()
    save_plot(figure, path)
