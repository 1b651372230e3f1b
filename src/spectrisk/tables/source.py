"""What the file formats share: their options, their result, the size limits and column names."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import IO
from zipfile import ZipFile

import pandas as pd

MAX_BYTES = 500_000_000
MAX_CELLS = 50_000_000
MAX_COLUMNS = 200_000


@dataclass(frozen=True)
class Format:
    """What settles an ambiguous file. None leaves the matter to the reader."""

    sheet: str | None = None
    header: bool | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    day_first: bool | None = None


@dataclass(frozen=True)
class Source:
    """A file's cells, before their meaning is looked at."""

    cells: pd.DataFrame
    index: Collection[str] = ()  # the columns that the format marks as an index
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    decimal: str = "."
    notes: Sequence[str] = ()
    faults: Sequence[str] = ()
    categorical: Collection[str] = ()  # the columns that the format marks as factors
    may_have_thousands: Collection[str] = ()  # those whose first cells with a point are like 45.000


def open_member(archive: ZipFile, name: str) -> IO[bytes]:
    if archive.getinfo(name).flag_bits & 1:
        raise ValueError("it is encrypted; unpack it with its password first")
    try:
        return archive.open(name)
    except NotImplementedError as error:
        raise ValueError("its compression method is not supported; unpack it first") from error


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it holds more than the limit of {MAX_BYTES / 1e6:g} MB")


def check_shape(rows: int, columns: int) -> None:
    if rows == 0 or columns == 0:
        raise ValueError("it has no rows of numbers")
    if columns > MAX_COLUMNS:
        raise ValueError(f"its {columns:,} columns are more than the limit of {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        size = f"{rows:,} rows of {columns:,} columns"
        raise ValueError(f"its {size} are more than the limit of {MAX_CELLS:,} cells")


def numbered(count: int) -> list[str]:
    """Names for columns that have none."""
    return [str(position) for position in range(count)]


def folded(name: str) -> str:
    """A name without its letter case and line breaks."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_column(names: Collection[str], wanted: str, noun: str = "column") -> str:
    """The name that is `wanted`, or else the only one that differs from it just in letter case."""
    if wanted in names:
        return wanted
    matches = [name for name in names if folded(name) == folded(wanted)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"{noun} {wanted!r} could be any of {listed(matches)}")
    close = get_close_matches(wanted, names)
    hint = f"did you mean {close[0]!r}?" if close else f"the {noun}s are {listed(list(names))}"
    raise ValueError(f"there is no {noun} {wanted!r}; {hint}")


def listed(names: Sequence[str]) -> str:
    """Names in quotes, without the middle of a long list."""
    shown = [repr(name) for name in names]
    return ", ".join(shown if len(shown) <= 8 else [*shown[:6], "...", shown[-1]])
