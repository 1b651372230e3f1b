"""`spectrisk fit`: the options, and the steps from a file to a report."""

import json
import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import spectrisk as sr
from spectrisk.cli import files
from spectrisk.cli.plots import plot_path, save_plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from spectrisk.tablemodel.design import Design
    from spectrisk.tablemodel.fitting import Fit

_LEPSKII_SIZE = 8000  # it decomposes a square matrix of this order in 2 GB


def configure(parser: ArgumentParser) -> None:
    columns = parser.add_argument_group("columns")
    add = columns.add_argument
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--positive", metavar="VALUE", help="of two classes, the one whose probability is given")
    for flag, summary in {
        "--exclude": "columns to leave out",
        "--keep": "columns to use as features although they label the rows",
        "--factors": "columns whose numbers are codes for categories",
        "--numbers": "columns of amounts that look like codes, such as 007",
    }.items():
        add(flag, nargs="+", action="extend", default=[], metavar="COLUMN", help=summary)
    add("--groups", metavar="COLUMN", help="marks rows that belong together, like one patient's")
    add("--weights", metavar="COLUMN", help="how much each row counts in the fit")
    add("--frequencies", metavar="COLUMN", help="how many observations each row stands for")
    add = columns.add_mutually_exclusive_group().add_argument
    add("--time", metavar="COLUMN", help="dates or numbers that make the rows a series")
    add("--no-time", action="store_true", help="the rows are no series, though each has its date")

    add = parser.add_argument_group("the model").add_argument
    add(
        "--method",
        choices=("replica", "lepskii"),
        default="replica",
        help="replica (the default): a sparse fit, with intervals for the features' effects; "
        "lepskii: a dense fit, for collinear features or with a kernel",
    )
    add(
        "--loss",
        choices=("squared", "logistic"),
        help="by default, replica takes logistic for a target with two values, and else squared",
    )
    kernels = ("linear", "rbf", "laplacian", "poly")
    add("--kernel", choices=kernels, help="with lepskii: fit a curve (default: linear)")
    positive = _number(lambda x: 0 < x < math.inf, "a positive number")
    add("--gamma", type=positive, help="the kernel's inverse width (default: 1 / features)")
    add("--tune-l2", action="store_true", help="with replica: tune an elastic net, not the LASSO")
    add(
        "--noise-variance",
        type=_number(lambda x: 0 <= x < math.inf, "a number of at least 0"),
        metavar="VALUE",
        help="the noise variance, in the target's units squared (default: estimated)",
    )
    add("--no-standardize", action="store_true", help="penalize the features in their own units")
    add("--no-intercept", action="store_true", help="fit through the origin")

    add = parser.add_argument_group("results").add_argument
    share = _number(lambda x: 0 < x < 1, "between 0 and 1")
    add("--fdr", type=share, metavar="SHARE", help="the false discovery rate (default: 0.05)")
    add("--json", action="store_true", help="print JSON in place of the summary")
    add("--save", type=Path, metavar="JSON", help="write the model, for `spectrisk apply`")
    add(
        "--coefficients",
        type=files.csv_path,
        metavar="CSV",
        help="write every coefficient",
    )
    add(
        "--plot",
        type=plot_path,
        metavar="IMAGE",
        help="draw the penalty and forecast: PDF, PNG, SVG",
    )
    files.add_file(parser)
    parser.set_defaults(refuse=parser.error)


def run(args: Namespace) -> int:
    replica, curved = args.method == "replica", args.kernel not in (None, "linear")
    args.loss = args.loss or ("logistic" if args.positive is not None else None)
    for wrong, rule in (
        (args.loss == "logistic" and not replica, "only --method replica fits two classes"),
        (
            args.positive is not None and args.loss == "squared",
            "--positive goes with --loss logistic",
        ),
        (args.tune_l2 and not replica, "--tune-l2 goes with --method replica"),
        (args.fdr and not replica, "--fdr goes with --method replica"),
        (args.kernel and replica, "--kernel goes with --method lepskii"),
        (args.gamma and not curved, "--gamma goes with a --kernel other than linear"),
        (args.coefficients and curved, "only the linear kernel has --coefficients"),
    ):
        if wrong:
            args.refuse(rule)
    files.check_outputs([args.save, args.coefficients, args.plot], [args.file])

    from spectrisk.tablemodel.design import Roles, read_design
    from spectrisk.tablemodel.fitting import fit
    from spectrisk.tablemodel.record import as_record
    from spectrisk.tablemodel.report import summary
    from spectrisk.tables import write_table

    roles = Roles(**{field.name: getattr(args, field.name) for field in fields(Roles)})
    with files.progress(f"reading {args.file}"):
        design = read_design(args.file, files.file_format(args), roles, args.missing == "fill")
    estimator = _estimator(args, design)
    activity = f"fitting {len(design.y):,} rows of {len(design.features):,} features"
    with nullcontext() if getattr(estimator, "verbose", False) else files.progress(activity):
        result = fit(design, estimator)
    try:
        if args.save:
            result.model.save(args.save)
        if args.coefficients:
            write_table(result.coefficients.reset_index(names="column"), args.coefficients)
        if args.plot:
            save_plot(_figure(result, replica), args.plot)
    finally:  # a full disk must not cost the user the result
        fdr = args.fdr or 0.05
        report = json.dumps(as_record(result, fdr), allow_nan=False) if args.json else None
        files.show(report or summary(result, fdr))
    return 0


def _estimator(args: Namespace, design: "Design") -> Any:
    options = {"fit_intercept": not args.no_intercept, "standardize": not args.no_standardize}
    noise = {"noise_variance": args.noise_variance}
    if args.method == "lepskii":
        _check_size_for_lepskii(design)
        return sr.LepskiiRegressor(args.kernel or "linear", gamma=args.gamma, **options, **noise)
    options |= {"tune_l2": args.tune_l2, "verbose": sys.stderr.isatty()}
    if args.loss == "squared" or not (args.loss or design.classes):
        return sr.ReplicaRegressor(**options, **noise)
    if not design.classes:
        raise ValueError("--loss logistic needs a target with two values")
    if args.noise_variance is not None:
        raise ValueError("two classes have no --noise-variance, unless fitted with --loss squared")
    return sr.ReplicaClassifier(**options)


def _check_size_for_lepskii(design: "Design") -> None:
    """Only a factor can make both sides of a table so long."""
    rows, features = design.X.shape
    if min(rows, features) > _LEPSKII_SIZE:
        widest = max(design.columns, key=lambda column: len(getattr(column, "levels", ())))
        raise ValueError(
            f"--method lepskii takes at most {_LEPSKII_SIZE:,} features or as many rows, and the "
            f"levels of {widest.name!r} make {features:,} features for {rows:,} rows. Use "
            "--method replica, or name that column in --groups or --exclude"
        )


def _figure(result: "Fit", replica: bool) -> "Figure":
    """The choice of penalty, and beside it the forecast if there is one."""
    from matplotlib.figure import Figure

    count = (1 if replica else 2) + bool(result.forecast)
    figure = Figure(figsize=(1 + 4.2 * count, 4), layout="constrained")
    (axes,) = figure.subplots(1, count, squeeze=False)
    result.estimator.plot(axes[0] if replica else axes[:2])
    if result.forecast:
        result.forecast.plot(axes[-1])
    figure.suptitle(result.model.target, parse_math=False, usetex=False)
    return figure


def _number(is_valid: Callable[[float], bool], due: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with suppress(ValueError):
            if is_valid(value := float(text)):
                return value
        raise ArgumentTypeError(f"must be {due}, got {text!r}")

    return parse
