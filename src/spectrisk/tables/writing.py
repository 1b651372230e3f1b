"""Result tables as CSV."""

import re

import pandas as pd

from spectrisk.outputs import PathLike, atomic

_DIGITS = "%.10g"
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write `frame` as UTF-8 CSV, whole or not at all, with ten significant digits and no index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    safe = frame.apply(
        lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_as_text)
    ).rename(columns=_as_text)
    with atomic(path) as temporary:
        safe.to_csv(
            temporary, index=False, float_format=_DIGITS, lineterminator="\n", compression=None
        )


def _as_text(cell: object) -> object:
    if isinstance(cell, float) and pd.notna(cell):  # a number in a column that also holds text
        return _DIGITS % cell
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
