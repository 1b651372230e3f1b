"""`spectrisk fit`: the options, and the steps from a file to a report."""

import json
import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import Event, Thread
from time import monotonic
from typing import TYPE_CHECKING, Any

import spectrisk as sr
from spectrisk.cli.plots import plot_path, save_plot
from spectrisk.outputs import refuse_overwrite

if TYPE_CHECKING:
    from pandas import DataFrame

    from spectrisk.cli.fit_model import Fit

_PROGRESS_SECONDS = 3.0


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a CSV, TSV, .parquet, .npy or .npz table")
    add("--target", required=True, metavar="COLUMN", help="the column to explain")
    add(
        "--method",
        choices=("replica", "lepskii"),
        default="replica",
        help="replica (the default): a sparse fit, with its error and intervals where the theory "
        "applies; lepskii: a dense fit, for collinear features",
    )
    for flag, summary in {
        "--exclude": "columns to leave out; they may hold text or gaps",
        "--keep": "columns to use although they look like an index",
    }.items():
        add(flag, nargs="+", action="extend", default=[], metavar="COLUMN", help=summary)
    add(
        "--noise-variance",
        type=_variance,
        metavar="VALUE",
        help="the noise variance, in the target's units squared (default: estimated)",
    )
    add("--tune-l2", action="store_true", help="with replica: tune an elastic net, not the LASSO")
    add("--no-standardize", action="store_true", help="penalize the features in their own units")
    add("--no-intercept", action="store_true", help="fit through the origin")
    add("--json", action="store_true", help="print JSON in place of the summary")
    add("--coefficients", type=Path, metavar="CSV", help="write every coefficient, by column name")
    add("--plot", type=plot_path, metavar="IMAGE", help="write the diagnostic plot: PDF, PNG, SVG")
    parser.set_defaults(refuse=parser.error)


def run(args: Namespace) -> int:
    if args.tune_l2 and args.method != "replica":
        args.refuse("--tune-l2 goes with --method replica")
    outputs = [path for path in (args.coefficients, args.plot) if path]
    refuse_overwrite(outputs, [args.file])
    for path in outputs:
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: it is not a file in an existing folder")

    from spectrisk.cli.fit_model import fit
    from spectrisk.cli.fit_report import as_record, summary
    from spectrisk.tables import find_column, write_table

    table = _read(args)
    target = find_column(list(table.columns), args.target)
    estimator = _estimator(args)
    activity = f"fitting {len(table):,} rows of {table.shape[1] - 1:,} features"
    with nullcontext() if getattr(estimator, "verbose", False) else _progress(activity):
        result = fit(table, target, estimator, standardize=not args.no_standardize)
    try:
        if args.coefficients:
            write_table(result.coefficients, args.coefficients)
        if args.plot:
            _write_plot(result, args.plot)
    finally:  # a full disk must not cost the user the result
        report = json.dumps(as_record(result), allow_nan=False) if args.json else summary(result)
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(f"{report}\n".encode(encoding, "backslashreplace").decode(encoding))
    return 0


def _read(args: Namespace) -> "DataFrame":
    from spectrisk.tables import CellError, read_table

    try:
        with _progress(f"reading {args.file}"):
            return read_table(args.file, exclude=args.exclude, keep=[args.target, *args.keep])
    except ValueError as error:
        if isinstance(error.__cause__, CellError):
            raise ValueError(f"{error}; correct the file, or --exclude the column") from error
        raise


def _estimator(args: Namespace) -> Any:
    shared = {"fit_intercept": not args.no_intercept, "noise_variance": args.noise_variance}
    if args.method == "lepskii":
        return sr.LepskiiRegressor(**shared)
    return sr.ReplicaRegressor(**shared, tune_l2=args.tune_l2, verbose=sys.stderr.isatty())


def _write_plot(result: "Fit", path: Path) -> None:
    figure = result.estimator.plot()
    scale = " (standardized features)" if result.standardized else ""
    figure.suptitle(f"{result.target}{scale}", parse_math=False, usetex=False)
    save_plot(figure, path)


@contextmanager
def _progress(activity: str) -> Iterator[None]:
    """Say on stderr what has been going on for how long, at growing intervals."""
    done, start = Event(), monotonic()

    def report() -> None:
        while not done.wait(max(_PROGRESS_SECONDS, (monotonic() - start) / 2)):
            print(f"{activity}: {monotonic() - start:.0f} s so far", file=sys.stderr)

    reporter = Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        done.set()
        reporter.join()


def _variance(text: str) -> float:
    try:
        if 0 <= (value := float(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise ArgumentTypeError(f"must be a number of at least 0, got {text!r}")
