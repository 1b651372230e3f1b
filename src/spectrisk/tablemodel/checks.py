"""Whether a new table's columns are like those of the fit: faults, and notes on what differs."""

import numpy as np

from spectrisk.arrays import Array, Flags
from spectrisk.tablemodel.encoding import RARE, Column, Factor, Numbers
from spectrisk.tables import Format, Table
from spectrisk.tables.source import listed
from spectrisk.tables.times import has_two_readings, is_day_first

_FAR = 0.2  # beyond the fit's range by this share of its width
_DUE = {"date": "a date", "duration": "a time or a duration"}


def check_columns(
    table: Table, columns: dict[str, Column], given: Format, fill: bool, time: str | None
) -> list[str]:
    """Record as faults what the model cannot take, and return notes on what it works around.

    The keys of `columns` are the new table's names. `given` has the user's options. `time` is the
    fit's name for the column by which the intervals widen, so that later values are no surprise.
    """
    notes, far = [], {}
    for name, column in columns.items():
        gaps = table.gaps(name)
        if not fill or column.name == time:
            table.blame(name, gaps)
        if isinstance(column, Factor):
            notes += _new_levels(table, column, name)
        elif table.kinds[name] == "text" or _DUE.get(table.kinds[name]) != _DUE.get(column.kind):
            table.blame(name, ~gaps, f"is not {_DUE.get(column.kind, 'a number')}")
        else:
            notes += _check_numbers(table, column, name, given)
            values = table.numbers[name].to_numpy()
            values = np.fmin(values, column.fill) if column.name == time else values
            if (is_far := _is_far(column, values)).any():
                far[name] = is_far
        if gaps.any():
            notes.append(f"column {name!r}: {counted(int(gaps.sum()), 'gap')} filled")
    if far:
        (rows,) = np.any(list(far.values()), axis=0).nonzero()
        notes.append(
            f"{counted(len(rows), 'row')} far outside the range that the fit saw, in "
            f"{listed(list(far))}; the first is {table.source.place(rows[0])}. Such a prediction "
            "may be much less accurate than stated"
        )
    return notes


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _new_levels(table: Table, column: Factor, name: str) -> list[str]:
    text = table.text(name)
    new = text[column.respelled(text) == RARE]
    stand_in = "a rare level" if column.pooled else f"the commonest, {column.reference!r}"
    return [
        f"column {name!r}: {counted(len(new), 'row')} with a level that the fit has no "
        f"estimate for ({listed(new.unique())}), taken for {stand_in}"
    ] * bool(len(new))


def _check_numbers(table: Table, column: Numbers, name: str, given: Format) -> list[str]:
    kind, known, values = table.kinds[name], ~table.gaps(name), table.numbers[name].to_numpy()
    if not known.any():
        return []
    if column.kind == "boolean":
        table.blame(name, known & ~np.isin(values, (0, 1)), "is not True or False")
    elif column.kind == "date":
        text = table.text(name)
        is_open = given.day_first is None and is_day_first(text) is None
        if is_open and table.day_first is not None and (doubtful := has_two_readings(text)).any():
            first, other = ("day", "month") if table.day_first else ("month", "day")
            return [
                f"column {name!r}: {counted(int(doubtful.sum()), 'date')} like "
                f"{text[doubtful].iloc[0]!r} read with the {first} first, as in the fit; "
                f"--{other}-first says otherwise"
            ]
    elif (kind == "percentage") != (column.kind == "percentage"):
        # Fractions are what a workbook stores for percentages, but 12 for 12% is 100 times off.
        bare = column.fill if kind == "percentage" else abs(values[known]).max()
        differs = "has a % sign here or in the fit, not both; 12% is 0.12"
        table.blame(name, known & (abs(bare) > 1), differs)
        return [f"column {name!r} {differs}"]
    elif not given.decimal and name in table.source.may_have_thousands:
        _check_thousands(table, column, name, values)
    return []


def _check_thousands(table: Table, column: Numbers, name: str, values: Array) -> None:
    """A column of cells like 45.000 is at fault if the fit saw numbers more like 45,000."""
    small = values[(abs(values) >= 1) & (abs(values) < 1000)]
    if not (column.range and len(small)):
        return
    (low, high), typical = column.range, np.median(small)
    is_odd = not low <= typical <= high or abs(typical) * 1000**0.5 < abs(column.fill)
    if is_odd and not _is_far(column, np.array(1000 * typical)):
        fault = (
            f"column {name!r} has numbers like {typical:.3f}, where the fit saw {low:,.10g} to "
            f"{high:,.10g}. Use --decimal , if the point marks thousands, or else --decimal ."
        )
        table.faults.append((name, fault))


def _is_far(column: Numbers, values: Array) -> Flags:
    low, high = column.range or (-np.inf, np.inf)
    return (values < low - _FAR * column.width) | (values > high + _FAR * column.width)
