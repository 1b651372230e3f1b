"""Where the header and the data are among the first lines of a text file."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

from spectrisk.tables.numbers import Record, is_number, is_value, to_number
from spectrisk.tables.source import are_row_names, folded, numbered

_PROBED = 200  # cells of a line that are enough to tell names from numbers


@dataclass(frozen=True)
class Layout:
    names: list[str]
    start: int  # the line of the first row of data
    row_names: list[int]
    skipped: list[str]


def find_layout(head: list[Record], expected: Collection[str] = ()) -> Layout:
    """The layout of a file that starts with these non-blank records, and may name `expected`."""
    untrimmed, head = head, [(line, _trimmed(cells)) for line, cells in head]
    counts = [0 if _is_comment(cells) else _count_values(cells) for _, cells in head]
    if not any(counts):
        raise ValueError("it has no rows of numbers")
    usual = median_high(count for count in counts if count)
    first = next(i for i, count in enumerate(counts) if 2 * count > usual)
    width = median_high(len(cells) for _, cells in head[first:])

    header = _find_header(head[:first], width, set(map(folded, expected)))
    if header is None:
        first = _first_with_values(head, first, width)
        if _is_numeric_header([cells for _, cells in head[first:]]):
            header = first
    start = first if header is None else header + 1
    if start == len(head):
        raise ValueError("it has no rows of numbers")

    above = head[: start if header is None else header]
    skipped = [f"skipped line {line}, above the table: {_quote(cells)}" for line, cells in above]
    if header is not None and any(map(is_number, head[header][1])):
        skipped.append(f"took line {head[header][0]} for column names: {_quote(head[header][1])}")
    labels = [cells[0] for _, cells in head[start:]]
    labelled = are_row_names(labels) and not any(map(is_value, labels))
    if header is None:
        names, labelled = numbered(width), labelled or not any(labels)
    else:
        names = _names(untrimmed[header], width, labels)
    return Layout(names, head[start][0], [0] if labelled else [], skipped)


def _find_header(above: list[Record], width: int, expected: set[str]) -> int | None:
    """Of the lines above the numbers, the fullest one in the last block that spans the table.

    A line that holds the expected names goes first, as a title can be as wide as the header.
    """
    filled = [sum(map(bool, _uncommented(cells))) for _, cells in above]
    spanning = [i for i, count in enumerate(filled) if 2 * count >= width]
    plain = [i for i in spanning if not _is_comment(above[i][1])]
    if not plain:
        return next((i for i in reversed(spanning) if filled[i] == width), None)
    block = [i for i in plain if above[plain[-1]][0] - above[i][0] == plain[-1] - i]
    missing = {i: len(expected.difference(map(folded, above[i][1]))) for i in block}
    best = min(block, key=lambda i: (missing[i], abs(len(above[i][1]) - width), -filled[i]))
    return best if _count_values(above[best][1]) < filled[best] else None


def _first_with_values(head: list[Record], first: int, width: int) -> int:
    """Without a header, a line that is half numbers is data, however damaged it is."""
    damaged = (
        i
        for i, (_, cells) in enumerate(head[:first])
        if not _is_comment(cells) and 2 * _count_values(cells) >= min(len(cells), width)
    )
    return next(damaged, first)


def _is_numeric_header(rows: list[list[str]]) -> bool:
    """Whether the first row names the columns with numbers: 0, 1, 2, wavelengths or gene ids."""
    if len(rows) < 2:
        return False
    top, below = rows[0][:_PROBED], rows[1][:_PROBED]
    numbers = [cell for cell in top if is_number(cell)]
    whole = all(cell.isdecimal() for cell in numbers)
    unlike_data = whole and not any(row[-1].lstrip("-").isdecimal() for row in rows[1:])
    positions = numbers == numbered(len(numbers)) and len(numbers) >= max(1, len(top) - 1)
    if positions and (unlike_data or len(numbers) >= 5):
        return True
    values = [to_number(cell, "," if "," in cell else ".") for cell in numbers]
    ordered = len({a < b for a, b in pairwise(values)}) == 1 and len(set(values)) == len(values)
    has_name = any(
        not is_value(name) and (is_number(cell) or not name)
        for name, cell in zip(top, below, strict=False)
    )
    signs = [has_name, unlike_data, ordered and len(values) >= 5]
    return sum(signs) >= 2


def _names(header: Record, width: int, labels: list[str]) -> list[str]:
    line, names = header[0], _uncommented(_trimmed(header[1]))
    if len(names) >= width:
        return names
    # R leaves out the name of its column of row names, which are words or whole numbers.
    measured = any(is_number(label) and not label.isdecimal() for label in labels)
    one_short = len(names) == width - 1 and header[1][-1].strip()
    if one_short and len(set(labels)) == len(labels) and not measured:
        return ["", *names]
    raise ValueError(
        f"line {line} names {len(names)} of the {width} columns below it: {_quote(names)}"
    )


def _count_values(cells: list[str]) -> int:
    return sum(map(is_value, cells[:_PROBED]))


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while not cells[-1]:
        cells.pop()
    return cells


def _is_comment(cells: list[str]) -> bool:
    return bool(re.match(r"#(\s|$)", cells[0]))


def _uncommented(cells: list[str]) -> list[str]:
    """The cells without the "# " that numpy.savetxt puts before a header."""
    if not _is_comment(cells):
        return cells
    return cells[1:] if cells[0] == "#" else [cells[0][1:].strip(), *cells[1:]]


def _quote(cells: list[str]) -> str:
    text = " ".join(filter(None, cells))
    return repr(text if len(text) <= 60 else text[:57] + "...")
