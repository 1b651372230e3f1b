"""What cells of text stand for: numbers as people write them, Booleans, dates, or just text."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from spectrisk.arrays import Array, Flags

Kind = Literal["number", "percentage", "boolean", "date", "text"]
Record = tuple[int, list[str]]  # a line's number in the file, and its cells

_NUMBER = {
    mark: f"[+−-]?[$€£]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} \u00a0\u202f'’][0-9]{{3}})+)"
    f"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+−-]?[0-9]+)?(?:[ \u00a0\u202f]?[%$€£])?"
    for mark, group in (".,", ",.")
}
_ANY_NUMBER = "|".join(_NUMBER.values())
_GAPS = ["", "NA", "N/A", "#N/A", "n/a", "NaN", "nan", "NULL", "null"]
_NO_NUMBER = [*_GAPS, "na", "None", "none", "?", ".", "-", "–"]  # among words, these are words
_ERROR = r"-?inf|#[a-z/0]+[!?]"
_QUANTITY = r"[(<>~]?[+−-]?[0-9][0-9.,]* ?[^0-9]{0,8}"  # as in "3.2 kg"
_DAY_AND_MONTH = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.](?:[0-9]{2}){1,2}\b"
_DATE = (
    r"(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{4}-[01][0-9]"
    r"|[0-9]{1,2}(?:[-/][0-9]{1,2}[-/](?:[0-9]{2})?|\.[0-9]{1,2}\.[0-9]{2})[0-9]{2}"
    r"|(?:[0-9]{1,2}[ -]MONTH|MONTH [0-9]{1,2},)[ -][0-9]{2,4}|MONTH[ -][0-9]{4})(?:[T ].*)?"
).replace("MONTH", "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
_IN_DOUBT = "could have decimals or thousands; say which mark is --decimal"
_YEARS_AHEAD, _CENTURY = 15, pd.DateOffset(years=100)
_SAMPLE = 2000  # cells that decide a column's kind
_FEW_QUANTITIES = 10  # up to so many different ones, like doses of "5 mg", are levels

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


def interpret(text: pd.Series, mark: str, day_first: bool | None) -> tuple[Kind, Array, Flags, str]:
    """The kind of most of the cells, their values, which cells are at fault, and how."""
    filled = ~text.isin(_NO_NUMBER).to_numpy(bool)
    kind = _kind(text[filled].iloc[:: 1 + len(text) // _SAMPLE])
    if kind == "text":
        return kind, np.zeros(len(text)), filled & False, ""
    codes, distinct = text.factorize()
    distinct, problem = pd.Series(distinct), f"is not a {kind}"
    if kind == "date":
        values, problem = _to_days(distinct, day_first)
    elif kind == "boolean":
        values = distinct.str.lower().map({"true": 1, "false": 0}).to_numpy(float)
    else:
        values = to_numbers(distinct, mark) / (100 if kind == "percentage" else 1)
        values[(_matching(distinct, ".*%") != (kind == "percentage")) & (values != 0)] = np.nan
        problem += " with a decimal comma" * (mark == ",")
        signs = [sign for sign in "$€£" if _matching(distinct, f".*[{sign}].*").any()]
        if signs[1:]:  # the amounts cannot be compared
            values[_matching(distinct, f".*[{''.join(signs[1:])}].*")] = np.nan
            problem += f" in {signs[0]}, like others in its column"
    return kind, values[codes], filled & np.isnan(values[codes]), problem


def _kind(cells: pd.Series) -> Kind:
    if cells.empty:
        return "number"
    if _matching(cells, "true|false").all():
        return "boolean"
    if _matching(cells, _DATE).mean() > 0.5:
        return "date"
    quantities = _matching(cells.drop_duplicates(), _QUANTITY)
    numeric = _matching(cells, f"{_ANY_NUMBER}|{_ERROR}").mean() >= 0.5
    if numeric or (len(quantities) > _FEW_QUANTITIES and quantities.mean() > 0.5):
        percent = 2 * _matching(cells, ".*%").sum() > (cells != "0").sum()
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


def is_day_first(text: pd.Series) -> bool | None:
    """The order of day and month in dates like 13/02/2024, if some cell shows it."""
    first, second = text.drop_duplicates().str.extract(_DAY_AND_MONTH).astype(float).max()
    return True if first > 12 else False if second > 12 else None


def _to_days(text: pd.Series, day_first: bool | None) -> tuple[Array, str]:
    """Days since 1970, and what is wrong where they are NaN. Times without a zone are UTC."""
    text = text.where(_matching(text, _DATE))
    times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    others = text[times.isna()].dropna()
    parts = others.str.extract(_DAY_AND_MONTH).astype(float)
    order = is_day_first(others) if day_first is None else day_first
    others = others[~(parts[int(bool(order))] > 12)]  # or else the parser would swap them
    times = times.combine_first(
        pd.to_datetime(others, format="mixed", dayfirst=bool(order), errors="coerce", utc=True)
    )
    # With a year of two digits, a date that would be far ahead is one of the last century.
    late = times.dt.year > pd.Timestamp.now().year + _YEARS_AHEAD
    times = times.mask(late & ~_matching(text.fillna(""), ".*[0-9]{4}.*"), times - _CENTURY)
    days = (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    if order is None and (doubts := (parts[0] - parts[1]).abs() > 0).any():
        days[doubts.idxmax()] = np.nan
        return days.to_numpy(float), "could be day or month first; use --day-first or --month-first"
    first = {True: " with the day first", False: " with the month first", None: ""}[order]
    return days.to_numpy(float), f"is not a date{first}"


def _matching(text: pd.Series, pattern: str) -> Flags:
    return text.str.fullmatch(f"(?:{pattern})", case=False).to_numpy(bool)
