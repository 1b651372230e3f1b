"""What `fit` and `apply` share: the options that describe a table's file, and safe output."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from threading import Event, Thread
from time import monotonic
from typing import TYPE_CHECKING

from spectrisk.outputs import check_csv_name, refuse_overwrite

if TYPE_CHECKING:
    from spectrisk.tables import Format

_PROGRESS_SECONDS = 3.0


def add_file(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a table: text, a workbook, .parquet, .npy or .npz"
    )
    group = parser.add_argument_group("reading the file", "Most files need none of these.")
    add = group.add_argument
    add("--missing", choices=("fill", "error"), default="fill", help="what to do about gaps")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--header", action=BooleanOptionalAction, help="whether a line names the columns")
    add("--sep", type=_separator, metavar="CHARACTER", help=r"between cells; \t is a tab")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    add("--encoding", metavar="NAME", help="such as shift_jis or cp1251")
    add = group.add_mutually_exclusive_group().add_argument
    add("--day-first", action="store_const", const=True, help="1/2/2024 is in February")
    add("--month-first", dest="day_first", action="store_const", const=False, help="or in January")


def file_format(args: Namespace) -> "Format":
    from spectrisk.tables import Format

    return Format(**{field.name: getattr(args, field.name) for field in fields(Format)})


def csv_path(text: str) -> Path:
    try:
        check_csv_name(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    return Path(text)


def check_outputs(outputs: list[Path | None], inputs: list[Path]) -> None:
    """Refuse before the work what could not be written after it."""
    refuse_overwrite(outputs, inputs)
    for path in filter(None, outputs):
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: it is not a file in an existing folder")


def show(text: str) -> None:
    """Print, even what the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


@contextmanager
def progress(activity: str) -> Iterator[None]:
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


def _separator(text: str) -> str:
    text = text.replace(r"\t", "\t")
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise ArgumentTypeError(f"must be one ASCII character other than a quote, got {text!r}")
    return text
