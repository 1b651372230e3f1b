"""`spectrisk predict`: the error along one or two sweeps, and its optimum."""

from argparse import Namespace

import pandas as pd

from spectrisk.cli.predict.answers import Answer, answer
from spectrisk.cli.predict.options import configure, read_grid
from spectrisk.outputs import refuse_overwrite
from spectrisk.tables import write_table
from spectrisk.theory import Optimum

__all__ = ["configure", "run"]


def run(args: Namespace) -> int:
    grid = read_grid(args)
    model = grid.points[0].model
    refuse_overwrite([args.csv, args.plot], [model.ensemble.file, model.prior.file])
    found = answer(grid, args)
    print(_shown(found, grid.quantity, model.responses().binary), end="\n\n")
    print(found.method, found.scale, sep="\n")
    if found.best:
        print(_describe(found.best, grid.quantity))
    elif len(found.table) > 1:
        print(_describe_best_row(found, grid.quantity))
    if args.csv:
        write_table(found.table.assign(unit_rows=int(grid.unit_rows)), args.csv)
    if args.plot:
        from spectrisk.cli.predict.plot import write_plot  # slow to import

        write_plot(grid, found, args.plot)
    return 0


def _shown(found: Answer, quantity: str, binary: bool) -> str:
    """What fits a terminal: the columns that suit the responses, and a grid's ends."""
    hidden: tuple[str, ...]
    hidden = ("prediction_error", "training_residual") if binary else ("overlap", "self_overlap")
    hidden += tuple({"training_error", "training_loss", "test_loss"} - {quantity})
    names = [name for name in found.table if not name.endswith((*hidden, "_stderr"))]
    names += [name for name in found.table if name == f"{quantity}_stderr"]
    rows = 20 if len(found.axes) > 1 else None
    return found.table[names].to_string(index=False, float_format="{:.5g}".format, max_rows=rows)


def _describe(best: Optimum, quantity: str) -> str:
    values = (
        f"{name} -> {best.limits[name]}" if name in best.limits else f"{name} = {value:.4g}"
        for name, value in vars(best.penalty).items()
        if name in best.penalty.path_parameters
    )
    return f"optimum: {quantity} = {getattr(best.prediction, quantity):.5g} at {', '.join(values)}"


def _describe_best_row(found: Answer, quantity: str) -> str:
    swept: pd.DataFrame = found.table[found.axes]
    best = found.table[quantity].argmin()
    where = ", ".join(f"{name} = {value:.4g}" for name, value in swept.iloc[best].items())
    edge = (
        ", the end of the sweep" if (swept.iloc[[0, -1]] == swept.iloc[best]).any(axis=None) else ""
    )
    return f"least in the table: {quantity} = {found.table[quantity][best]:.5g} at {where}{edge}"
