"""Delimited text: chardet finds the encoding, CleverCSV the delimiter, and Arrow parses."""

import bz2
import csv
import gzip
import io
import lzma
import mmap
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice, takewhile, zip_longest
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from spectrisk.tables import source
from spectrisk.tables.cells import (
    ZERO_PADDED,
    Record,
    as_text,
    decimal_mark,
    is_number,
    may_have_thousands,
)
from spectrisk.tables.layout import find_layout
from spectrisk.tables.source import Format, Source, check_bytes, check_shape, folded, open_member

Bytes = bytes | mmap.mmap

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_HEAD_LINES = 100
_HEAD_CHARACTERS = 200_000
_SAMPLE_CHARACTERS = 5_000
_QUOTED = re.compile(r'(?<![^,;\t| \n])"[^"]*"')
_NUMBER_WITH_COMMA = re.compile(r"-?\d+(,\d+(e[+-]?\d+)?)?", re.I)
# What Arrow can take for a number without loss, unlike the identifier 007.
_PLAIN = re.compile(r"(?!0\d|\d{16})[-+]?\d*[.,]?\d*([eE][-+]?\d+)? *|NA|nan|NaN")
_GAPS = ["", "NA", "nan", "NaN"]
_LEADING_ZERO = re.compile(rb"0(?<![0-9.:/+-]0)[0-9]")
# A zip file's folders, hidden files, and what macOS and Windows add to it.
_NO_TABLE = re.compile(r"^__MACOSX/|(^|/)(\.[^/]*|Thumbs\.db|desktop\.ini|)$")
_BLOCK_BYTES = 2**22  # parsed at a time, and a further 4 kB for each column


def read_bytes(path: Path, encoding: str | None) -> Bytes:
    """The file's text, unpacked, as UTF-8."""
    openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _unzip}
    with openers.get(path.suffix.lower(), open)(path, "rb") as file:
        if isinstance(file, io.BufferedReader) and path.is_file() and path.stat().st_size:
            data: Bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)  # saves a copy
        else:
            data = file.read(source.MAX_BYTES + 1)  # pipes and archives do not tell their size
    check_bytes(len(data))
    if encoding:
        try:
            return str(data, encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {encoding} does not fit: {error}") from None
    is_ascii = np.frombuffer(data, np.uint8).max(initial=0) < 128
    if is_ascii and b"\0" not in data[:_SAMPLE_CHARACTERS]:  # zeros could be UTF-16's
        return data
    import chardet

    # Only the bytes beyond ASCII tell the encodings apart, and the first may come late.
    beyond = re.search(rb"[\0\x80-\xff]", data)
    start = max(beyond.start() // 2 * 2 - 100, 0) if beyond else 0
    sample = data[start : start + _HEAD_CHARACTERS]
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise ValueError("it is not a text file; if it is, name its --encoding")
    # A byte that cannot be decoded is harmless in a name, and an error in a number.
    return str(data, encoding, errors="replace").encode()


def _unzip(path: Path, _mode: str) -> Any:
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not _NO_TABLE.search(name)]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files; unpack the one with the table")
        return open_member(archive, names[0])


def open_text(
    data: Bytes, given: Format, expected: Collection[str], verbatim: Collection[str]
) -> Source:
    """The table in UTF-8 `data`. The columns in `verbatim` are not taken for numbers."""
    lines = _first(_lines(data), _HEAD_CHARACTERS)
    if not lines:
        raise ValueError("it is empty")
    sep = given.sep or _delimiter(lines, given.decimal, expected)
    head = list(islice(_records(data, sep), len(lines)))
    if sep == "," and not (given.sep or given.decimal):
        _refuse_split_numbers(head)
    names, start, notes = find_layout(head, expected, given.header)
    check_shape(max((_count(data, "\n") or _count(data, "\r")) - start + 1, 1), len(names))
    head = [(line, cells) for line, cells in head if line >= start]
    records = partial(_records, data, sep, start)
    verbatim = set(map(folded, verbatim))
    texts = {i for i, name in enumerate(names) if verbatim and folded(name) in verbatim}

    def without_texts(records: Iterable[Record]) -> Iterator[Record]:
        return ((line, [c for i, c in enumerate(row) if i not in texts]) for line, row in records)

    mark, doubt = (given.decimal, None) if given.decimal else decimal_mark(without_texts(head), sep)
    unsure = {",": [], ";": [b",", b"."]}.get(sep, [b","])  # marks that later lines could have
    if doubt or (not mark and any(data.find(other, 0) >= 0 for other in unsure)):
        mark, doubt = decimal_mark(without_texts(records()), sep)
    if doubt:
        raise ValueError(doubt)
    texts |= {i for _, row in head for i, cell in enumerate(row) if not _PLAIN.fullmatch(cell)}
    cells, faults = _parse(data, sep, mark or ".", start, len(names), texts)
    pointed = {i for _, row in head for i, cell in enumerate(row) if (mark or ".") in cell}
    whole = set(range(len(names))) - texts - pointed
    if whole and _LEADING_ZERO.search(data):  # the first code like 02139 may come late
        spelled, _ = _parse(data, sep, mark or ".", start, len(names), texts | whole)
        for i in whole:
            if spelled.iloc[:, i].str.fullmatch(ZERO_PADDED).any():
                cells.isetitem(i, spelled.iloc[:, i])
    cells.columns = pd.Index(names)
    empty = [i for i, name in enumerate(names) if not name and not any(as_text(cells.iloc[:, i]))]
    for i, name in enumerate(names):
        if not (name or i in empty or "" in verbatim) and any(names[:i]):
            faults.append(f"the column after {names[i - 1]!r} has no name")
    cells = cells.iloc[:, [i for i in range(len(names)) if i not in empty]] if empty else cells
    numbers = cache(partial(_line_numbers, data, sep, start, len(cells)))
    columns = zip(names, zip_longest(*(row for _, row in head)), strict=False)
    return Source(
        cells,
        place=lambda row: f"line {numbers()[row]}",
        decimal=mark or ".",
        notes=notes,
        faults=faults,
        may_have_thousands={name for name, column in columns if may_have_thousands(column)},
    )


def _line_numbers(data: Bytes, sep: str, start: int, rows: int) -> Sequence[int]:
    """Each row's first line. The text is parsed again only if rows and lines may differ."""
    ends = _count(data, "\n")
    if ends + (data[-1:] != b"\n") == start - 1 + rows and _count(data, "\r") in (0, ends):
        return range(start, start + rows)
    return [line for line, _ in _records(data, sep, start)]


def _parse(
    data: Bytes, sep: str, mark: str, start: int, width: int, texts: set[int]
) -> tuple[pd.DataFrame, list[str]]:
    """The cells from line `start` on, and the lines that have too many or too few of them."""
    types, quoted = {str(i): pa.string() for i in texts}, data.find(b'"', 0) >= 0
    options = ConvertOptions(
        column_types=types, null_values=_GAPS, decimal_point=mark, true_values=[], false_values=[]
    )

    def parse(data: Bytes, sep: str, skipped: int, quoted: bool) -> pa.Table:
        names, size = source.numbered(width), _BLOCK_BYTES + 4096 * width
        layout = ReadOptions(
            column_names=names, skip_rows=skipped, block_size=size, use_threads=False
        )
        dialect = ParseOptions(delimiter=sep, newlines_in_values=quoted)
        return read_csv(pa.BufferReader(data), layout, dialect, options)

    # Arrow misreads an unclosed quote, and a quote after a space: those take the slow way below.
    padded = f'{sep} "'.encode() in data[:_HEAD_CHARACTERS]
    if not quoted or (_count(data, '"') % 2 == 0 and not padded):
        with suppress(pa.ArrowInvalid):
            if not _has_blank_row(cells := parse(data, sep, start - 1, quoted)):
                return cells.to_pandas(), []
    # Give Arrow the same cells again, without blank rows and in lines of one length.
    faults, tidy = [], io.StringIO()
    writer = csv.writer(tidy, delimiter=";")
    for line, row in _records(data, sep, start):
        if len(row) < width or any(map(str.strip, row[width:])):
            faults.append(f"line {line} has {len(row)} cells, but the table has {width}")
        writer.writerow([*row[:width], *[""] * (width - len(row))])
    return parse(tidy.getvalue().encode(), ";", 0, quoted=True).to_pandas(), faults


def _has_blank_row(cells: pa.Table) -> bool:
    for i in range(cells.num_columns):
        is_text = cells[i].type == pa.string()
        blank = pc.match_substring_regex(cells[i], r"^[\s\pZ]*$") if is_text else cells[i].is_null()
        if not (cells := cells.filter(blank)):
            return False
    return True


def _count(data: Bytes, character: str) -> int:
    """As `bytes.count`, in a third of its time."""
    blocks = np.array_split(np.frombuffer(data, np.uint8), 1 + len(data) // 2**18)
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _lines(data: Bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.BufferReader(data), "utf-8")


def _records(data: Bytes, sep: str, start: int = 1) -> Iterator[Record]:
    """The records that are not blank, from line `start` on."""
    lines = (line.strip() for line in _lines(data)) if sep == " " else _lines(data)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True)
    line = 0  # the last one of the previous record
    try:
        for cells in reader:
            if sep == " " and cells[:1] == ["#"]:  # a comment's sign, and no cell
                cells[:2] = [" ".join(cells[:2])]
            if line + 1 >= start and any(map(str.strip, cells)):
                yield line + 1, cells
            line = reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {line + 1} has a quote out of place ({error})") from None


def _first(lines: Iterable[str], characters: int) -> list[str]:
    """The first lines that are not blank: about this many characters, but two long lines."""
    taken, long = [], 0
    for line in islice(filter(str.strip, lines), _HEAD_LINES):
        taken.append(line)
        characters -= len(line)
        long += characters < 0
        if long == 2:
            break
    return taken


def _delimiter(head: list[str], decimal: str | None, expected: Collection[str]) -> str:
    """The delimiter beside an expected name, or else the one that the lines agree on."""
    text = "\n" + "".join(head)[:_HEAD_CHARACTERS].casefold().replace('"', "") + "\n"
    words = [re.escape(name.casefold()) for name in islice(expected, 3) if not is_number(name)]
    beside = re.findall(f"([,;\t|\n])(?:{'|'.join(words)})(?=([,;\t|\n]))", text) if words else []
    named = {mark for pair in beside for mark in pair} - {"\n"}
    if len(named) == 1:
        return named.pop()
    lines = _QUOTED.sub("text", "".join(head)).splitlines()
    # The later lines are the ones that are surely data, whatever stands above the table.
    sample = "\n".join(_first(reversed(lines[len(lines) // 2 :]), _SAMPLE_CHARACTERS)) + "\n"
    marks = [mark for mark in ",;\t|" if mark in sample and mark != decimal]
    if len(marks) == 1 and all(marks[0] in line for line in sample.splitlines()):
        return marks[0]
    if beside and not marks:  # one column, whose cells may hold spaces
        return "\t"
    from clevercsv import Detector  # slow to import, and most files leave no doubt

    # Spaces are tried last, as they also separate the words within a cell.
    dialect = Detector().detect(sample, delimiters=marks or [" "])
    if dialect is None:
        raise ValueError("its first lines do not show what separates the cells; name it with --sep")
    return dialect.delimiter or "\t"


def _refuse_split_numbers(head: list[Record]) -> None:
    """One column with decimal commas looks like two of whole numbers, unless they have names."""
    lines = [(line, ",".join(cells)) for line, cells in head]
    above = list(takewhile(lambda line: not _NUMBER_WITH_COMMA.fullmatch(line[1]), lines))
    below = lines[len(above) :]
    named = above and "," in above[-1][1]
    if not named and all(_NUMBER_WITH_COMMA.fullmatch(text) for _, text in below):
        for line, text in filter(lambda line: "," in line[1], below):
            raise ValueError(
                f"line {line}: {text!r} could be one number or two; "
                "name the columns, or say which with --decimal , or --sep ,"
            )
