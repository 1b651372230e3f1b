"""What cells of text stand for: numbers as people write them, Booleans, times, or just text."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from spectrisk.arrays import Array
from spectrisk.tables.times import CLOCK, DATE, DAYS, Problems, matching, to_days, to_hours

Kind = Literal["number", "percentage", "boolean", "date", "duration", "text"]
Record = tuple[int, list[str]]  # a line's number in the file, and its cells

_NUMBER = {
    mark: f"[+−-]?[$€£]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} \u00a0\u202f'’][0-9]{{3}})+)"
    f"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+−-]?[0-9]+)?(?:[ \u00a0\u202f]?[%$€£])?"
    for mark, group in (".,", ",.")
}
_ANY_NUMBER = "|".join(_NUMBER.values())
_GAPS = ["", "NA", "N/A", "#N/A", "n/a", "NaN", "nan", "NULL", "null"]
_NO_NUMBER = [*_GAPS, "na", "None", "none", "?", ".", "-", "–"]  # gaps, except in text
_ERROR = r"-?inf|#[a-z/0]+[!?]"
_QUANTITY = r"[(<>~]?[+−-]?[0-9][0-9.,]* ?[^0-9]{0,8}"  # as in "3.2 kg"
_IN_DOUBT = "could have decimals or thousands; say which mark is --decimal"
_SAMPLE = 2000  # about so many cells decide a column's kind
_FEW_QUANTITIES = 10  # up to so many different ones, like doses of "5 mg", are levels
_FEW_CODES = 5  # up to so many different cells like "A12" among numbers may be slips
ZERO_PADDED = r"\s*0[0-9]+\s*"

is_number = re.compile(_ANY_NUMBER).fullmatch
_is_error = re.compile(_ERROR, re.I).fullmatch


def is_value(cell: str) -> bool:
    """Whether `cell` is a number or stands in for one, like NA, and so is not a name."""
    return bool(cell and (is_number(cell) or cell in _NO_NUMBER or _is_error(cell)))


def as_text(cells: pd.Series) -> pd.Series:
    """Cells as text that is the same in every format, with "" for a gap."""
    codes, distinct = cells.factorize(use_na_sentinel=False)
    text = pd.Series(distinct).astype("string[pyarrow]").fillna("").str.strip()
    odd = text[text.str.contains(r"[^ -~]|\.0$")].str.normalize("NFC")
    text = text.mask(text.isin(_GAPS), "")
    text.update(odd.str.replace(r"^(-?[0-9]+)\.0$", r"\1", regex=True))
    return pd.Series(text.array.take(codes), cells.index)


def interpret(text: pd.Series, mark: str, day_first: bool | None) -> tuple[Kind, Array, Problems]:
    """The kind of most of the cells, their values, and what is wrong with the others."""
    filled = ~text.isin(_NO_NUMBER).to_numpy(bool)
    kind = _kind(text[filled].iloc[:: 1 + len(text) // _SAMPLE])
    if kind == "text":
        return kind, np.zeros(len(text)), {}
    codes, distinct = text.factorize()
    distinct, problem = pd.Series(distinct), f"is not a {kind}"
    if kind == "date":
        values, problems = to_days(distinct, day_first)
    elif kind == "duration":
        values, problems = to_hours(distinct)
    elif kind == "boolean":
        values = distinct.str.lower().map({"true": 1, "false": 0}).to_numpy(float)
        problems = {problem: np.isnan(values)}
    else:
        values = to_numbers(distinct, mark) / (100 if kind == "percentage" else 1)
        values[(matching(distinct, ".*%") != (kind == "percentage")) & (values != 0)] = np.nan
        problem += " with a decimal comma" * (mark == ",")
        signs = [sign for sign in "$€£" if matching(distinct, f".*[{sign}].*").any()]
        if signs[1:]:  # the amounts cannot be compared
            values[matching(distinct, f".*[{''.join(signs[1:])}].*")] = np.nan
            problem += f" in {signs[0]}, like others in its column"
        problems = {problem: np.isnan(values)}
    return kind, values[codes], {what: wrong[codes] & filled for what, wrong in problems.items()}


def find_code(text: pd.Series) -> str | None:
    """A cell which shows that a column's whole numbers are codes: 02139, or one of many A12."""
    cells = text[~text.isin(_NO_NUMBER)].drop_duplicates()
    digits = matching(cells, "[0-9]+")
    if (matching(cells, _ANY_NUMBER) & ~digits).any():
        return None
    if len(padded := cells[matching(cells, ZERO_PADDED)]):
        return padded.min()
    lettered = cells[matching(cells, "[a-z].*[0-9].*")]
    lettered = lettered[~lettered.str.contains("[a-z]{3}")]  # unlike "about 3"
    return lettered.min() if len(lettered) > _FEW_CODES else None


def _kind(cells: pd.Series) -> Kind:
    if cells.empty:
        return "number"
    if matching(cells, "true|false").all():
        return "boolean"
    if matching(cells, DATE).mean() > 0.5:
        return "date"
    if matching(cells, f"(?:.* days?,? )?{CLOCK}").mean() > 0.5 or matching(cells, DAYS).all():
        return "duration"
    quantities = matching(cells.drop_duplicates(), _QUANTITY)
    numeric = matching(cells, f"{_ANY_NUMBER}|{_ERROR}").mean() >= 0.5
    if numeric or (len(quantities) > _FEW_QUANTITIES and quantities.mean() > 0.5):
        percent = 2 * matching(cells, ".*%").sum() > (cells != "0").sum()
        return "percentage" if percent else "number"
    return "text"


def to_numbers(text: pd.Series, mark: str) -> Array:
    """The values with `mark` as the decimal mark, and NaN for what is no number."""
    plain = text.where(text.str.fullmatch(_NUMBER[mark])).str.replace("−", "-")
    plain = plain.str.replace(f"[^0-9eE+{mark}-]", "", regex=True).str.replace(",", ".")
    return plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan, copy=True)


def decimal_mark(records: Iterable[Record], sep: str) -> tuple[str | None, str | None]:
    """The mark in the first number that can be read in one way only, or else what is in doubt."""
    doubt = None
    for line, cells in records:
        for cell in filter(lambda cell: "." in cell or "," in cell, cells):
            marks = [mark for mark in ".," if re.fullmatch(_NUMBER[mark], cell.strip())]
            if len(marks) == 1:
                return marks[0], None
            # 1.234 is in doubt only between semicolons, which suggest a decimal comma.
            if marks and ("," in cell or sep == ";"):
                doubt = doubt or f"line {line}: {cell!r} {_IN_DOUBT}"
    return None, doubt


def mark_of_texts(rows: Iterable[tuple[int, Iterable[object]]]) -> str:
    """The decimal mark of the numbers that a workbook or Parquet file stores as text."""
    texts = ((number, [cell for cell in row if isinstance(cell, str)]) for number, row in rows)
    mark, doubt = decimal_mark(texts, ",")
    if doubt:
        raise ValueError(doubt.replace("line", "row"))
    return mark or "."


def may_have_thousands(cells: Iterable[object]) -> bool:
    """Whether some cells have a point, and all of those, like 45.000, could mean thousands."""
    pointed = (cell.strip() for cell in cells if isinstance(cell, str) and "." in cell)
    both = (re.fullmatch(_NUMBER[","], cell) for cell in pointed)
    return bool(next(both, None)) and all(both)
