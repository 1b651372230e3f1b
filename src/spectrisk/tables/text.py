"""Delimited text: chardet finds the encoding, CleverCSV the delimiter."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import chardet
import numpy as np
from clevercsv import Detector

from spectrisk.arrays import Array
from spectrisk.tables import source
from spectrisk.tables.layout import Layout, find_layout
from spectrisk.tables.numbers import Record, decimal_mark, is_value, to_numbers
from spectrisk.tables.source import CellError, Source, check_bytes, check_shape

_HEAD_LINES = 100
_SAMPLE_CHARACTERS = 50_000
_BLOCK_CELLS = 20_000
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.I)


class _Text:
    """A file's records, which can be gone through more than once."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        encoding = chardet.detect(data, prefer_superset=True)["encoding"]
        if encoding is None:
            raise ValueError("it is not a text file; use CSV, TSV, .parquet, .npy or .npz")
        self.encoding = encoding
        lines = self.lines()
        sample = "".join([*islice(lines, 2), *lines.readlines(_SAMPLE_CHARACTERS)][:_HEAD_LINES])
        dialect = Detector().detect(sample, delimiters=list(",;\t| "))
        if dialect is None:
            raise ValueError("its first lines do not show which character separates the cells")
        self.delimiter = dialect.delimiter or "\t"

    def lines(self) -> io.TextIOWrapper:
        # A byte that cannot be decoded is harmless in a name, and an error in a number.
        return io.TextIOWrapper(io.BytesIO(self.data), self.encoding, errors="replace")

    def records(self, start: int = 1) -> Iterator[Record]:
        """The records that are not blank, from line `start` on."""
        reader = csv.reader(self.lines(), delimiter=self.delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                if reader.line_num >= start and any(map(str.strip, cells)):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise ValueError(f"line {reader.line_num}: {error}; is a quote left open?") from None


def open_text(path: Path) -> Source:
    with path.open("rb") as file:
        data = file.read(source.MAX_BYTES + 1)  # a pipe does not tell its size beforehand
    check_bytes(len(data))
    if not data.strip():
        raise ValueError("it is empty")
    text = _Text(data)
    head = list(islice(text.records(), _HEAD_LINES))
    layout = find_layout(head)
    check_shape(max(data.count(b"\n"), data.count(b"\r"), 1), len(layout.names))
    if text.delimiter == "," and layout.names[0] in ("", "0") and len(layout.names) == 2:
        _refuse_split_decimals([record for record in head if record[0] >= layout.start])
    return Source(layout.names, partial(_load, text, layout), layout.row_names, layout.skipped)


def _refuse_split_decimals(rows: list[Record]) -> None:
    if all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(cells)) for _, cells in rows):
        line, cells = next(row for row in rows if len(row[1]) == 2)
        raise ValueError(
            f"line {line}: {','.join(cells)!r} could be one number or two; "
            "use decimal points, or give each column a name"
        )


def _load(text: _Text, layout: Layout, columns: list[int]) -> Array:
    def selected() -> Iterator[Record]:
        width = len(layout.names)
        for line, cells in text.records(layout.start):
            if len(cells) != width:
                _check_width(line, cells, layout.names)
            if columns[0] > 0 and _SUMMARY.fullmatch(cells[0].strip()):
                raise ValueError(f"line {line} is a summary, {cells[0]!r}, not data; remove it")
            yield line, cells[:width] if len(columns) == width else [cells[i] for i in columns]

    mark = decimal_mark(selected(), text.delimiter)
    records, blocks = selected(), []
    while block := list(islice(records, 1 + _BLOCK_CELLS // len(columns))):
        values = to_numbers([cell for _, cells in block for cell in cells], mark)
        values = values.reshape(len(block), len(columns))
        for row, column in np.argwhere(~np.isfinite(values))[:1]:
            line, cells = block[row]
            cell = cells[column].strip()
            other_mark = is_value(cell) and re.search(r"\d[.,]\d", cell)
            detail = f", since earlier numbers have {mark!r} as decimal mark" if other_mark else ""
            raise CellError(f"line {line}", layout.names[columns[column]], cell, detail)
        blocks.append(values)
    return np.concatenate(blocks)


def _check_width(line: int, cells: list[str], names: list[str]) -> None:
    if len(cells) < len(names):
        detail = f" (the line has {len(cells)} of {len(names)} cells, from {cells[0]!r:.40})"
        raise CellError(f"line {line}", names[len(cells)], None, detail)
    if any(map(str.strip, cells[len(names) :])):
        raise ValueError(f"line {line} has {len(cells)} cells, but the table has {len(names)}")
