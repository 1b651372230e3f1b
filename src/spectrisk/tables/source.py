"""What each file format hands to the reader, and the size limits that they share."""

import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass

from spectrisk.arrays import Array

MAX_BYTES = 500_000_000
MAX_CELLS = 50_000_000
MAX_COLUMNS = 200_000


@dataclass(frozen=True)
class Source:
    """A table whose columns are known and whose numbers are not loaded yet."""

    names: list[str]
    load: Callable[[list[int]], Array]  # the finite numbers in the columns at these positions
    row_names: Collection[int] = ()  # positions of the columns that only label the rows
    skipped: Collection[str] = ()  # what was not taken as data, to tell the user


class CellError(ValueError):
    """A cell that is not a finite number."""

    def __init__(self, row: str, column: str, cell: object, detail: str = "") -> None:
        empty = cell is None or cell == ""
        problem = "the value is missing" if empty else f"{cell!r:.60} is not a finite number"
        super().__init__(f"{row}, column {column!r}: {problem}{detail}")


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it holds more than the limit of {MAX_BYTES / 1e6:g} MB")


def check_shape(rows: int, columns: int) -> None:
    if rows == 0 or columns == 0:
        raise ValueError("it has no rows of numbers")
    if columns > MAX_COLUMNS:
        raise ValueError(f"its {columns:,} columns are more than the limit of {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"its {rows:,} rows of {columns:,} columns are more than the limit of "
            f"{MAX_CELLS:,} cells"
        )


def numbered(count: int) -> list[str]:
    """Names for columns that have none."""
    return [str(position) for position in range(count)]


def folded(name: str) -> str:
    """A column's name without its letter case."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def are_row_names(cells: Collection[object]) -> bool:
    """Whether the first cells of a column are all different, and all start with a letter."""
    words = all(isinstance(cell, str) and cell[:1].isalpha() for cell in cells)
    return words and len(set(cells)) == len(cells) > 1
