"""Dates as days since 1970, and durations and times of day as hours."""

import re

import numpy as np
import pandas as pd

from spectrisk.arrays import Array, Flags

_DAY_AND_MONTH = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.](?:[0-9]{2}){1,2}\b"
_SHORT_DATE = r"^([0-9]{2})[-/](0[1-9]|1[0-2])[-/]([0-9]{2})\b"
_QUARTER = r"([0-9]{4})[ -]?Q([1-4])"
_MONTH = r"(?:0?[1-9]|1[0-2])/[12][0-9]{3}"
DATE = (
    r"(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{4}-[01][0-9]"
    r"|[0-9]{1,2}(?:[-/][0-9]{1,2}[-/](?:[0-9]{2})?|\.[0-9]{1,2}\.[0-9]{2})[0-9]{2}"
    r"|(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:[0-9]{1,2}[ -]MONTH|MONTH [0-9]{1,2},)[ -][0-9]{2,4}"
    r"|(?:[0-9]{1,2}MONTH|MONTH[ -])[0-9]{4})(?:[T ].*)?"
    r"|[0-9]{4}[ -]MONTH"
    f"|{_QUARTER}|{_MONTH}"
).replace("MONTH", "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
DAYS = r"(?P<days>-?[0-9]+) days?"
CLOCK = (
    r"(?P<sign>[+-]?)(?P<first>[0-9]+):(?P<second>[0-5][0-9])(?::(?P<third>[0-5][0-9]))?"
    r"(?P<fraction>[.,][0-9]+)?(?: ?(?P<half>[ap])\.?m\.?)?"
)
_YEARS = (1000, 2500)  # any other is a slip, or stands for "no date" as 9999 does
_YEARS_AHEAD = 15  # of a year with two digits
_EPOCH = np.datetime64("1970-01-01")

Problems = dict[str, Flags]  # what is wrong, and with which cells


def matching(text: pd.Series, pattern: str) -> Flags:
    return text.str.fullmatch(f"(?:{pattern})", case=False).to_numpy(bool)


def is_day_first(text: pd.Series) -> bool | None:
    """The order of day and month in dates like 13/02/2024, if some cell shows it."""
    first, second = _day_and_month(text.drop_duplicates()).max()
    return True if first > 12 else False if second > 12 else None


def has_two_readings(text: pd.Series) -> Flags:
    """Which cells, like 01/02/2024, are another date if day and month change places."""
    parts = _day_and_month(text)
    return ((parts.max(axis=1) <= 12) & (parts[0] != parts[1])).to_numpy(bool)


def to_days(text: pd.Series, day_first: bool | None) -> tuple[Array, Problems]:
    """The values of distinct cells. Times without a zone are UTC."""
    text = text.where(matching(text, DATE), "")
    if (quarters := matching(text, _QUARTER)).any():
        text = text.mask(quarters, text[quarters].map(lambda x: f"{x[:4]}-{3 * int(x[-1]) - 2:02}"))
    iso = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    parts, order = _day_and_month(text), is_day_first(text) if day_first is None else day_first
    # The parser would rearrange a date whose month or day is too large, until it fits.
    others = text[iso.isna() & ~(parts[int(bool(order))] > 12) & ~(parts.max(axis=1) > 31)]
    times = pd.to_datetime(others, format="mixed", dayfirst=bool(order), errors="coerce", utc=True)
    is_short = ~matching(others, ".*[0-9]{4}.*")
    late = is_short & (times.dt.year > pd.Timestamp.now().year + _YEARS_AHEAD)
    times[late] = times[late] - pd.DateOffset(years=100)
    days, doubtful = _days(iso), has_two_readings(text)
    days[others.index] = _days(times)
    earliest, latest = (np.datetime64(str(year)) - _EPOCH for year in _YEARS)

    # A spreadsheet that expects the other order converts the dates that it can, wrongly, and
    # leaves the rest as text.
    half_converted = (parts[0] > 0).any() and not doubtful.any() and iso.dt.day.max() <= 12
    short = _may_have_year_first(text)
    first = {True: " with the day first", False: " with the month first", None: ""}[order]
    return days, {
        f"is not between the years {_YEARS[0]} and {_YEARS[1]}; if it stands for no date, empty "
        "the cell": (days < earliest.astype(float)) | (days > latest.astype(float)),
        f"is not a date{first}": np.isnan(days),
        "may have its year first; write the years with four digits, or else use --day-first": (
            short & (short.cumsum() == 1) & (day_first is None)
        ),
        "could be day or month first; use --day-first or --month-first": (
            doubtful & (doubtful.cumsum() == 1) & (order is None)
        ),
        "may have its day and month swapped: a spreadsheet converted only the dates with a day up "
        "to 12, and left the others as text. Import the column again, as text": (
            half_converted & (abs(iso.dt.day - iso.dt.month) > 0).to_numpy(bool)
        ),
    }


def to_hours(text: pd.Series) -> tuple[Array, Problems]:
    """The values of cells like 20:24, 8:24 PM, 3:45.2 (minutes) and 2 days 03:00:00."""
    parts = text.astype(object).str.extract(f"^(?:{DAYS},? ?)?(?:{CLOCK})?$", flags=re.I)
    parts["fraction"] = parts["fraction"].fillna("0").str.replace(",", ".")
    days, first, second, third, fraction = (
        parts[name].astype(float).to_numpy()
        for name in ("days", "first", "second", "third", "fraction")
    )
    half = parts["half"].fillna("").str.lower().to_numpy(str)
    is_wrong = (half != "") & (first > 12)
    first = np.where(half == "", first, first % 12 + 12 * (half == "p"))
    is_short = np.isnan(third) & ~np.isnan(first)
    in_minutes = is_short & (parts["fraction"] != "0").to_numpy(bool)
    hours = np.where(
        in_minutes,
        (first + (second + fraction) / 60) / 60,
        first + (second + (np.nan_to_num(third) + fraction) / 60) / 60,
    )
    hours = np.where(parts["sign"] == "-", -hours, hours)
    hours = np.where(np.isnan(days), hours, 24 * days + np.nan_to_num(hours))
    has_seconds = (in_minutes | (third > 0)).any()  # beside 1:02:10, 59:30 may lack its hours
    return hours, {
        "is not a time or a duration": np.isnan(hours) | is_wrong,
        "could be hours and minutes, or minutes and seconds; write it as h:mm:ss": (
            has_seconds & is_short & ~in_minutes & (half == "") & np.isnan(days)
        ),
    }


def _may_have_year_first(text: pd.Series) -> Flags:
    """The cells like 24-01-05, if all are dates read backwards too, and span fewer years so."""
    short = matching(text, f"{_SHORT_DATE}.*")
    first, _, last = text[short].str.extract(_SHORT_DATE).to_numpy(float).T
    are_all = short.any() and (short == (text != "")).all() and last.max() <= 31
    return short & (are_all and np.ptp(first) < np.ptp(last))


def _day_and_month(text: pd.Series) -> pd.DataFrame:
    numeric = text[matching(text, f"{_DAY_AND_MONTH}.*")]  # matching is much faster than extracting
    return numeric.str.extract(_DAY_AND_MONTH).astype(float).reindex(text.index)


def _days(times: pd.Series) -> Array:
    return (times.dt.tz_localize(None).to_numpy() - _EPOCH) / np.timedelta64(1, "D")
