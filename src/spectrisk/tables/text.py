"""Delimited text: chardet finds the encoding, CleverCSV the delimiter, and Arrow parses."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
from clevercsv import Detector
from pyarrow import csv as arrow

from spectrisk.arrays import Array
from spectrisk.tables import source
from spectrisk.tables.labels import find_summary, refuse_summary
from spectrisk.tables.layout import Layout, find_layout
from spectrisk.tables.numbers import Record, decimal_mark, is_number, to_number, to_numbers
from spectrisk.tables.source import CellError, Source, check_bytes, check_shape, numbered

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_HEAD_LINES = 100
_HEAD_CHARACTERS = 2_000_000
_SAMPLE_CHARACTERS = 20_000
_BLOCK_BYTES = 2**26
_BLOCK_CELLS = 20_000
_NUMBER_WITH_COMMA = re.compile(r"-?\d+(,\d+(e[+-]?\d+)?)?", re.I)


class _Text:
    """A file's records, which can be gone through more than once."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        encoding = chardet.detect(data, include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise ValueError("it is not a text file; use CSV, TSV, .parquet, .npy or .npz")
        self.encoding = "utf-8" if encoding == "ascii" else encoding  # it saw only the start
        head = _first(filter(str.strip, self.lines()), _HEAD_CHARACTERS)
        self.head_length = len(head)
        # The later lines are the ones that are surely data, whatever stands above the table.
        sample = _first(reversed(head[len(head) // 2 :]), _SAMPLE_CHARACTERS)
        joined = "".join(line.rstrip("\n") + "\n" for line in sample)
        # Spaces come last, as they also part the words within a cell.
        delimiters = [mark for mark in ",;\t|" if mark in joined] or [" "]
        dialect = Detector().detect(joined, delimiters=delimiters)
        if dialect is None:
            raise ValueError("its first lines do not show which character separates the cells")
        self.delimiter = dialect.delimiter or "\t"

    def lines(self) -> io.TextIOWrapper:
        # A byte that cannot be decoded is harmless in a name, and an error in a number.
        return io.TextIOWrapper(io.BytesIO(self.data), self.encoding, errors="replace")

    def records(self, start: int = 1) -> Iterator[Record]:
        """The records that are not blank, from line `start` on."""
        reader = csv.reader(
            self.lines(), delimiter=self.delimiter, skipinitialspace=True, strict=True
        )
        line = 0  # the last one of the previous record
        try:
            for cells in reader:
                if line + 1 >= start and any(map(str.strip, cells)):
                    yield line + 1, cells
                line = reader.line_num
        except csv.Error as error:
            raise ValueError(f"line {line + 1} has a quote out of place ({error})") from None


def _first(lines: Iterable[str], characters: int) -> list[str]:
    """The first lines, up to about this many characters."""
    taken = []
    for line in islice(lines, _HEAD_LINES):
        taken.append(line)
        characters -= len(line)
        if characters < 0 and len(taken) >= 3:
            break
    return taken


def open_text(path: Path, expected: Collection[str] = ()) -> Source:
    with path.open("rb") as file:
        data = file.read(source.MAX_BYTES + 1)  # a pipe does not tell its size beforehand
    check_bytes(len(data))
    if not data or data.isspace():
        raise ValueError("it is empty")
    text = _Text(data)
    head = list(islice(text.records(), text.head_length))
    if text.delimiter == ",":
        _refuse_split_numbers(head)
    layout = find_layout(head, expected)
    check_shape(max(data.count(b"\n"), data.count(b"\r"), 1), len(layout.names))
    return Source(layout.names, partial(_load, text, layout), layout.row_names, layout.skipped)


def _refuse_split_numbers(head: list[Record]) -> None:
    """One column with decimal commas looks like two of whole numbers, unless they have names."""
    lines = [(line, ",".join(cells)) for line, cells in head]
    above = list(takewhile(lambda line: not _NUMBER_WITH_COMMA.fullmatch(line[1]), lines))
    below = lines[len(above) :]
    named = above and "," in above[-1][1]
    if not named and all(_NUMBER_WITH_COMMA.fullmatch(text) for _, text in below):
        for line, text in below:
            if "," in text:
                raise ValueError(
                    f"line {line}: {text!r} could be one number or two; "
                    "use decimal points, or give each column a name"
                )


def _load(text: _Text, layout: Layout, columns: list[int]) -> Array:
    width = len(layout.names)
    unread = sorted(set(range(width)).difference(columns))

    def selected(positions: list[int]) -> Iterator[Record]:
        for line, cells in text.records(layout.start):
            if len(cells) != width:
                _check_width(line, cells, layout.names)
            yield line, cells[:width] if len(positions) == width else [cells[i] for i in positions]

    unquoted_commas = text.delimiter == "," and b'"' not in text.data
    mark = "." if unquoted_commas else decimal_mark(selected(columns), text.delimiter)
    plain = _load_plain(text, layout, columns, unread, mark)
    if plain is not None:
        return plain
    records = list(selected(unread)) if unread else []
    for i, column in enumerate(unread):
        labels = [cells[i].strip() for _, cells in records]
        refuse_summary(layout.names[column], labels, lambda row: f"line {records[row][0]}")
    return _load_cells(selected(columns), layout, columns, mark)


def _load_plain(
    text: _Text, layout: Layout, columns: list[int], unread: list[int], mark: str
) -> Array | None:
    """Arrow's strict and fast reading, or None if some line needs a closer look."""
    above = re.match(rb"(?:[^\r\n]*+(?:\r\n?+|\n)){%d}" % (layout.start - 1), text.data)
    names = numbered(len(layout.names))
    numeric = [names[i] for i in columns]
    types = dict.fromkeys(names, pa.binary()) | dict.fromkeys(numeric, pa.float64())
    try:
        table = arrow.read_csv(
            pa.py_buffer(text.data)[above.end() if above else 0 :],
            arrow.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            arrow.ParseOptions(delimiter=text.delimiter, quote_char=False),
            arrow.ConvertOptions(column_types=types, decimal_point=mark),
        )
    except pa.ArrowInvalid:
        return None
    for column in unread:
        labels = [cell.decode("latin-1").strip(' \t"') for cell in table[column].to_pylist()]
        if find_summary(labels) is not None:
            return None
    values = np.array([table[name].to_numpy() for name in numeric]).T
    return values if np.isfinite(values).all() else None


def _load_cells(records: Iterator[Record], layout: Layout, columns: list[int], mark: str) -> Array:
    """Any spelling of a number, and the place of the first cell that is not one."""
    blocks = []
    while block := list(islice(records, 1 + _BLOCK_CELLS // len(columns))):
        values = to_numbers([cell for _, cells in block for cell in cells], mark)
        values = values.reshape(len(block), len(columns))
        for row, column in np.argwhere(~np.isfinite(values))[:1]:
            line, cells = block[row]
            name, cell = layout.names[columns[column]], cells[column].strip()
            raise CellError(f"line {line}", name, cell, _why(cell, cells, mark))
        blocks.append(values)
    return np.concatenate(blocks)


def _why(cell: str, row: list[str], mark: str) -> str:
    if is_number(cell) and np.isnan(to_number(cell, mark)):
        return f", since earlier numbers have {mark!r} as decimal mark"
    if len(row) > 1 and not any(map(is_number, row)):
        return " (the line has no number: does it hold units, a note or a second header?)"
    return ""


def _check_width(line: int, cells: list[str], names: list[str]) -> None:
    if len(cells) < len(names):
        detail = f" (the line has {len(cells)} of {len(names)} cells, from {cells[0]!r:.40})"
        raise CellError(f"line {line}", names[len(cells)], None, detail)
    if any(map(str.strip, cells[len(names) :])):
        raise ValueError(f"line {line} has {len(cells)} cells, but the table has {len(names)}")
