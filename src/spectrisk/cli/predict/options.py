"""The command's options, and the grid of models that they describe."""

from argparse import ArgumentParser, Namespace
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import Field

from spectrisk.cli.plots import plot_path
from spectrisk.penalties import Box
from spectrisk.specs.model import NUMBERS
from spectrisk.specs.parts import Part, class_of, make
from spectrisk.specs.plan import Compare, Plan, Sweep, Value
from spectrisk.specs.section import validated
from spectrisk.theory.optimum import OBJECTIVES

MAX_POINTS = 100_000  # of a grid, which then takes about half a minute


class SecondSweep(Compare):
    values: Annotated[list[Value], Field(min_length=2)]
    log: bool


class Grid(Plan):
    """A plan that has a series for each value of a second sweep."""

    compare: SecondSweep | None = None


def configure(parser: ArgumentParser) -> None:
    add, design = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    part: dict[str, Any] = {"nargs": "+", "metavar": ("KIND", "NAME=VALUE")}
    design("--ensemble", **part, default=["gaussian"], help="default: gaussian")
    design("--matrix", metavar="FILE", help="your own design: simulated where no formula holds")
    add("--alpha", type=float, help="M/N (default: 2, or that of a file)")
    add("--unit-rows", action="store_true", help="rows keep their size, whatever alpha is")
    add(
        "--prior",
        **part,
        default=["gauss_bernoulli", "rho=0.3"],
        help="default: gauss_bernoulli rho=0.3",
    )
    add("--penalty", **part, default=["elastic_net"], help="default: elastic_net")
    add("--loss", **part, default=["squared"], help="default: squared")
    responses = parser.add_mutually_exclusive_group().add_argument
    responses("--noise-variance", type=float, default=0.01, metavar="VALUE", help="default: 0.01")
    responses("--channel", **part, help="labels or other noise, such as: sign flip=0.1")
    add(
        "--sweep",
        nargs=3,
        action="append",
        metavar=("PARAMETER", "START", "STOP"),
        help="such as l1, alpha or prior.rho; twice for a grid "
        "(default: the penalty's strength from 0.001 to 1)",
    )
    add("--points", type=int, nargs="+", default=[19], metavar="N", help="per sweep (default: 19)")
    add("--linear", nargs="*", metavar="PARAMETER", help="space these sweeps, or all, evenly")
    add("--optimize", nargs="+", metavar="NAME", help="strengths to optimize (default: the swept)")
    add("--objective", choices=OBJECTIVES, help="default: mse, or test_error if that suits")
    add("--bayes", action="store_true", help="add the least error of any estimator, and VAMP's")
    add("--simulate", action="store_true", help="simulate, even where a formula holds")
    add("--n-features", type=int, metavar="N", help="of a simulation, unless a file gives it")
    add("--draws", type=int, default=50, help="at each point (default: 50, or 64 for a formula)")
    add("--seed", type=int, default=0, help="of a simulation (default: 0)")
    add("--csv", type=Path, help="write the table")
    add("--plot", type=plot_path, metavar="IMAGE", help="a curve or heat map: PDF, PNG or SVG")


def read_grid(args: Namespace) -> Grid:
    ensemble = {"kind": "matrix", "file": args.matrix} if args.matrix else _part(args.ensemble)
    has_shape = "file" in ensemble and ensemble["kind"] != "correlated"
    settings: dict[str, Any] = {
        "ensemble": ensemble,
        "alpha": 2 if args.alpha is None and not has_shape else args.alpha,
        "unit_rows": args.unit_rows,
        "n_features": args.n_features,
        "noise_variance": None if args.channel else args.noise_variance,
    }
    for role in ("prior", "penalty", "loss", "channel"):
        settings[role] = getattr(args, role) and _part(getattr(args, role))
    sweeps = _sweeps(args)
    for sweep in sweeps if args.sweep else []:
        role, *inner = sweep.parameter.split(".")
        if role in args.given and (not inner or (inner[0] in settings[role] and not inner[1:])):
            raise ValueError(f"{sweep.parameter} is both given a value and swept")
    accepted = signature(class_of("penalty", validated(Part, settings["penalty"]))).parameters
    for name in set(args.optimize or []) & accepted.keys():
        if accepted[name].default is Parameter.empty:
            settings["penalty"].setdefault(name, 1.0)  # any value will do
    first, *others = sweeps
    for second in others:
        if second.parameter == first.parameter:
            raise ValueError(f"{first.parameter} is swept twice")
        if (size := len(first.points()) * len(second.points())) > MAX_POINTS:
            raise ValueError(f"a grid has at most {MAX_POINTS:,} points, got {size:,}")
        settings["compare"] = second.model_dump(exclude={"label"}) | {"values": second.points()}
    labels = args.channel and class_of("channel", validated(Part, settings["channel"])).binary
    has_teacher = class_of("ensemble", validated(Part, ensemble)).has_teacher
    settings["quantity"] = args.objective or ("test_error" if labels or has_teacher else "mse")
    if args.bayes and args.objective not in (None, "mse", "test_error"):
        raise ValueError("--bayes goes with --objective mse or test_error")
    return validated(Grid, settings | {"sweep": first})


def _sweeps(args: Namespace) -> list[Sweep]:
    """By default the penalty's first parameter, or a single point if that is given."""
    ranges = args.sweep
    if not ranges:
        penalty = validated(Part, _part(args.penalty), "penalty")
        name = next(iter(signature(class_of("penalty", penalty)).parameters), None)
        if name in (None, *penalty.parameters) or penalty.kind == Box.kind:
            if args.given & {"points", "linear"}:
                raise ValueError("--points and --linear need a --sweep: this is a single point")
            return [_single_point(args, penalty, name)]
        ranges = [(name, 1e-3, 1)]
    if len(ranges) > 2 or len(args.points) > len(ranges):
        raise ValueError("give at most two sweeps, and at most one number of --points for each")
    if unknown := set(args.linear or []) - {name for name, *_ in ranges}:
        raise ValueError(f"--linear: {unknown.pop()} is not swept")
    sweeps = []
    for (name, start, stop), count in zip(ranges, 2 * args.points, strict=False):
        if name == "n_features" and not args.simulate:
            raise ValueError("the formula is a limit, so it does not depend on n_features")
        if count == 1 and (start != stop or len(ranges) > 1):
            raise ValueError(f"--points must be at least 2 to reach from {start} to {stop}")
        sweep = {
            "parameter": name if name in NUMBERS or "." in name else f"penalty.{name}",
            "values": {"start": start, "stop": stop, "count": count},
            "log": args.linear is None or name not in (args.linear or [name]),
        }
        sweeps.append(validated(Sweep, sweep, "sweep"))
    return sweeps


def _single_point(args: Namespace, penalty: Part, name: str | None) -> Sweep:
    """A sweep over one value of a number that the model has."""
    if not args.channel:
        return Sweep(parameter="noise_variance", values=[args.noise_variance])
    if name is None:
        return Sweep(parameter="alpha", values=[args.alpha or 2])
    return Sweep(parameter=f"penalty.{name}", values=[getattr(make("penalty", [penalty]), name)])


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
