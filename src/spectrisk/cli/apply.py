"""`spectrisk apply`: a saved model's predictions for the rows of a new table."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from spectrisk.cli import files


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from `spectrisk fit --save`")
    files.add_file(parser)
    add(
        "--output",
        type=files.csv_path,
        metavar="CSV",
        help="where to write (default: stdout)",
    )
    add("--level", type=float, help="of the intervals: 0.5, 0.8, 0.9, 0.95 (the default) or 0.99")


def run(args: Namespace) -> int:
    files.check_outputs([args.output], [args.model, args.file])

    from spectrisk.tablemodel.checks import counted
    from spectrisk.tablemodel.model import Model
    from spectrisk.tables import as_csv, write_table

    model, level = Model.load(args.model), str(0.95 if args.level is None else args.level)
    if model.classes and args.level is not None:
        raise ValueError("a model of two classes gives probabilities, which have no --level")
    if not model.classes and level not in model.margins:
        raise ValueError(f"the model has intervals at --level {', '.join(model.margins)} only")
    with files.progress(f"predicting {args.file}"):
        table, notes = model.apply(
            args.file, files.file_format(args), level, args.missing == "fill"
        )
    if args.output:
        write_table(table, args.output, exact=True)
        done = f"predicted {model.target!r} for {counted(len(table), 'row')}, in {args.output}"
        files.show("\n".join([done, *notes]))
    else:
        files.show(as_csv(table, exact=True).removesuffix("\n"))
        sys.stderr.writelines(f"{note}\n" for note in notes)
    return 0
