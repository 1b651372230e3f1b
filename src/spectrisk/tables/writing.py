"""Result tables as CSV."""

import re

import pandas as pd

from spectrisk.outputs import PathLike, atomic, check_csv_name

_DIGITS = "%.10g"
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def write_table(frame: pd.DataFrame, path: PathLike, exact: bool = False) -> None:
    """Write `as_csv(frame)` as UTF-8, whole or not at all."""
    check_csv_name(path)
    with atomic(path) as temporary:
        temporary.write_bytes(as_csv(frame, exact).encode())


def as_csv(frame: pd.DataFrame, exact: bool = False) -> str:
    """CSV without an index, with ten significant digits unless `exact`.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    safe = frame.apply(
        lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_as_text)
    ).rename(columns=_as_text)
    return safe.to_csv(index=False, float_format=None if exact else _DIGITS, lineterminator="\n")


def _as_text(cell: object) -> object:
    if isinstance(cell, float) and pd.notna(cell):  # a number in a column that also holds text
        return _DIGITS % cell
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
