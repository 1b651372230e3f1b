"""Workbooks, Parquet and NumPy's files. Sizes are checked first, and nothing is unpickled."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from spectrisk.tables.cells import decimal_mark
from spectrisk.tables.source import (
    Format,
    Source,
    check_bytes,
    check_shape,
    find_column,
    listed,
    numbered,
)

_HEAD_ROWS = 1000  # of a Parquet file, in which its text may show a decimal mark


def sheet_as_csv(path: Path, given: Format) -> tuple[bytes, Format, list[str]]:
    """The named sheet, or else the only one that holds a table, its dialect, and notes."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    name = given.sheet
    if is_zipfile(path):
        with ZipFile(path) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()))
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [find_column(book.sheet_names, name, "sheet")] if name else book.sheet_names
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise ValueError(f"it cannot be read as a workbook: {error}") from error
    tables = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets[:1]
    if len(tables) > 1:
        raise ValueError(f"it has the sheets {listed(names)}; choose one with --sheet")
    check_shape(tables[0].height, tables[0].width)
    top, rows = (tables[0].start or (0, 0))[0], tables[0].to_python(preserve_errors=True)
    mark = given.decimal or _mark_of_texts(enumerate(rows, top + 1))

    def written(cell: object) -> str:
        if type(cell) is float:
            return repr(cell).removesuffix(".0").replace(".", mark)
        return " ".join(str(cell.value if isinstance(cell, CellError) else cell).splitlines())

    text = io.StringIO()
    text.write("\n" * top)  # so that the lines of the text are the rows of the sheet
    for row in rows:
        csv.writer(text).writerow(map(written, row))
        check_bytes(text.tell())  # a workbook stores a text once, however many cells show it
    notes = [f"read the sheet {tables[0].name!r}"] * (len(names) > 1)
    return text.getvalue().encode(), replace(given, sep=",", decimal=mark), notes


def _mark_of_texts(rows: Iterable[tuple[int, Iterable[object]]]) -> str:
    """The decimal mark of the numbers that are stored as text. The others say nothing of it."""
    texts = ((number, [cell for cell in row if isinstance(cell, str)]) for number, row in rows)
    mark, doubt = decimal_mark(texts, ",")
    if doubt:
        raise ValueError(doubt.replace("line", "row"))
    return mark or "."


def open_parquet(path: Path, mark: str | None) -> Source:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        check_shape(file.metadata.num_rows, len(file.schema_arrow))
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        cells = file.read().to_pandas(ignore_metadata=True)
    for i in np.flatnonzero(cells.dtypes.map(pd.api.types.is_object_dtype)):  # decimals, lists, …
        cells.isetitem(i, cells.iloc[:, i].map(str, na_action="ignore"))
    cells.columns = cells.columns.str.strip()
    head = cells.head(_HEAD_ROWS).select_dtypes(exclude="number").to_numpy()
    mark = mark or _mark_of_texts(enumerate(head, 1))
    return Source(cells, [name for name in index if isinstance(name, str)], decimal=mark)


def array_shapes(path: Path, only_one: bool = False) -> dict[str, tuple[int, ...]]:
    """The shapes of a NumPy file's arrays, from their headers, if they make a table."""
    shapes = {name: _shape(name, file) for name, file in _members(path)}
    listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
    if only_one and len(shapes) > 1:
        raise ValueError(f"it holds several arrays, {listing}; save the matrix alone")
    heights = {shape[0] for shape in shapes.values()}
    if len(heights) > 1:
        raise ValueError(f"its arrays differ in their numbers of rows: {listing}")
    check_shape(sum(heights), sum((*shape, 1)[1] for shape in shapes.values()))
    return shapes


def open_numpy(path: Path) -> Source:
    """The arrays side by side. Among several, a vector y is column y and a matrix X is X0, X1, …"""
    shapes = array_shapes(path)
    values = np.column_stack([npy.read_array(f, allow_pickle=False) for _, f in _members(path)])
    names = [
        name + number
        for name, shape in shapes.items()
        for number in (numbered(shape[1]) if len(shape) == 2 else [""])
    ]
    names = names if len(shapes) > 1 else numbered(len(names))
    return Source(pd.DataFrame(values.astype(float, copy=False), columns=names, copy=False))


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            yield "the array", file
        return
    with ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                yield name.removesuffix(".npy"), member


def _shape(name: str, file: IO[bytes]) -> tuple[int, ...]:
    first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError(f"{name} holds pickled objects, which are never loaded; save it as floats")
    if dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {dtype}, not real numbers")
    if len(shape) not in (1, 2):
        raise ValueError(f"{name} has shape {shape}, but a table has one or two dimensions")
    return shape
