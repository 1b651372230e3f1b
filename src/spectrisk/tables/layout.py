"""Where the header and the data are among the first lines of a text file."""

from collections import Counter
from collections.abc import Collection
from statistics import median_high

import numpy as np
import pandas as pd

from spectrisk.arrays import Array
from spectrisk.tables.cells import Record, is_number, is_value, to_numbers
from spectrisk.tables.source import folded, numbered

_PROBED = 100  # only a line's first so many cells, and its last, are examined
_RUN = 5  # fewer numbers than this may well be in order by chance


def find_layout(
    head: list[Record], expected: Collection[str], has_header: bool | None
) -> tuple[list[str], int, list[str]]:
    """The column names, the first line of data, and notes on the lines that were set aside."""
    rows = [_trimmed(cells) for _, cells in head]
    plain = [i for i, row in enumerate(rows) if not _is_comment(row)]
    if not plain:
        raise ValueError("it has no rows of numbers")
    # The table's width is the length of line that accounts for the most cells.
    lengths = Counter(len(head[i][1]) for i in plain)
    length = max(lengths, key=lambda length: length * lengths[length])
    width = max(len(rows[i]) for i in plain if len(head[i][1]) == length)
    values = {i: sum(map(bool, map(is_value, _ends(rows[i])))) for i in plain}
    usual = median_high([count for count in values.values() if count] or [0])
    first = next((i for i in plain if 2 * values[i] > usual), len(rows))

    header = _named_line(
        [cells for _, cells in head], width, set(map(folded, expected)).difference(numbered(width))
    )
    if header is None:
        header = _line_above(head[:first], width)
    if header is None:
        # A line of which half the cells are numbers is data, and never a title.
        first = min([first, *(i for i in plain if 2 * values[i] >= min(len(rows[i]), width))])
        if has_header or (has_header is None and _is_numeric_header(head[first:], width, expected)):
            header = first
    if has_header is False:
        full = (i for i in plain if len(head[i][1]) == length and not _is_title(rows, i, width))
        first, header = min(first, next(full, first)), None
    start = first if header is None else header + 1
    if start >= len(rows):
        raise ValueError("it has no rows of numbers")

    above = head[: start if header is None else header]
    notes = [f"skipped line {line}, above the table: {_quote(cells)}" for line, cells in above]
    if header is None:
        return numbered(width), head[start][0], notes
    if any(map(is_number, _ends(rows[header]))) and not has_header:
        notes.append(f"took line {head[header][0]} for column names: {_quote(rows[header])}")
    return _names(head[header], width, rows[start:]), head[start][0], notes


def _is_title(rows: list[list[str]], i: int, width: int) -> bool:
    """Whether a line has text in its first cell alone, and no later line starts with that text."""
    first, *others = rows[i]
    repeated = any(row[0] == first for row in rows[i + 1 :])
    return width > 1 and not (others or is_value(first) or repeated)


def _named_line(rows: list[list[str]], width: int, expected: set[str]) -> int | None:
    """The line that holds the most of the expected names, and is most like a header."""
    found = [len(expected.intersection(map(folded, _uncommented(row)))) for row in rows if expected]
    if not any(found):
        return None
    # R's header is one cell short. A title is shorter still, or padded to the table's width.
    short = [len(_trimmed(row)) < width - bool(row[-1].strip()) for row in rows]
    return min(range(len(rows)), key=lambda i: (-found[i], short[i]))


def _line_above(above: list[Record], width: int) -> int | None:
    """Of the lines above the numbers, the fullest one in the last block that spans the table."""
    filled = [sum(map(bool, _uncommented(cells))) for _, cells in above]
    spanning = [i for i, count in enumerate(filled) if 2 * count >= width]
    plain = [i for i in spanning if not _is_comment(above[i][1])]
    if not plain:
        return next((i for i in reversed(spanning) if filled[i] == width), None)
    block = [i for i in plain if above[plain[-1]][0] - above[i][0] == plain[-1] - i]
    best = min(block, key=lambda i: abs(filled[i] - width))
    return None if all(map(is_value, filter(None, above[best][1]))) else best


def _is_numeric_header(records: list[Record], width: int, expected: Collection[str]) -> bool:
    """Whether the first line names the columns with numbers: 0, 1, 2, wavelengths or gene ids."""
    if len(records) < 2:
        return False
    rows = [_ends(_trimmed(cells)) for _, cells in records[:_RUN]]
    top, *below = (_numbers(row) for row in rows)
    data = np.concatenate(below)
    named = any(
        not is_value(name) and (is_number(cell) or not name)
        for name, cell in zip(rows[0], rows[1], strict=False)
    )
    whole = len(set(top)) == len(top) and not (top % 1).any() and (data % 1).any()
    ordered = len(top) >= _RUN and abs(np.sign(np.diff(top)).sum()) == len(top) - 1
    far = ordered and len(data) > 0 and top.min() > data.max() + np.ptp(data)
    names = [cell for cell in _trimmed(records[0][1]) if cell.isdecimal()]
    positions = names == numbered(len(names)) and len(names) >= max(width - 1, 1)
    positions |= len(expected) > 1 and len(set(names)) == width and set(expected) <= set(names)
    if sum([named, whole, ordered, far, positions]) >= 2:
        return True
    if (positions and len(top) > 2) or (
        ordered and _is_even(top[:-1]) and not _is_even(below[0][:-1])
    ):
        raise ValueError(
            f"line {records[0][0]}, {_quote(rows[0])}, could be names or data; "
            "say which with --header or --no-header"
        )
    return False


def _names(header: Record, width: int, rows: list[list[str]]) -> list[str]:
    line, names = header[0], _uncommented(_trimmed(header[1]))
    if len(names) >= width:
        return names
    # R leaves out the name of its column of row names, which are words or whole numbers.
    labels = [row[0] for row in rows]
    measured = any(is_number(label) and not label.isdecimal() for label in labels)
    one_short = len(names) == width - 1 and header[1][-1].strip()
    if one_short and len(set(labels)) == len(labels) and not measured:
        return ["", *names]
    if 2 * sum(len(row) <= len(names) for row in rows) > len(rows):
        return names  # the few longer lines are at fault
    raise ValueError(
        f"line {line} names {len(names)} of the {width} columns below it: {_quote(names)}"
    )


def _numbers(cells: list[str]) -> Array:
    values = to_numbers(pd.Series(cells), "," if "," in "".join(cells) else ".")
    return values[np.isfinite(values)]


def _is_even(values: Array) -> bool:
    steps = np.diff(values)
    return len(steps) > 0 and np.allclose(steps, np.median(steps), rtol=0.01, atol=0)


def _ends(cells: list[str]) -> list[str]:
    return [*cells[:_PROBED], cells[-1]] if len(cells) > _PROBED else cells


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while not cells[-1]:
        cells.pop()
    return cells


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("# ", "#\t")) or _trimmed(cells) == ["#"]


def _uncommented(cells: list[str]) -> list[str]:
    """The cells without the "# " that numpy.savetxt puts before a header."""
    return [cells[0][1:].strip(), *cells[1:]] if _is_comment(cells) else cells


def _quote(cells: list[str]) -> str:
    text = " ".join(filter(None, cells))
    return repr(text if len(text) <= 60 else text[:57] + "...")
