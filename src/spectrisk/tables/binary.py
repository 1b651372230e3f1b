"""Parquet and NumPy's files. Sizes are checked first, and nothing is unpickled."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from spectrisk.tables.cells import mark_of_texts, may_have_thousands
from spectrisk.tables.source import Source, check_shape, numbered, open_member

_HEAD_ROWS = 1000  # of a Parquet file, in which its text may show a decimal mark


def open_parquet(path: Path, mark: str | None) -> Source:
    from pyarrow.parquet import ParquetFile

    # In nanoseconds, the years of old INT96 timestamps would wrap around outside 1677 to 2262.
    with ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        check_shape(file.metadata.num_rows, len(file.schema_arrow))
        written = file.schema_arrow.pandas_metadata or {}
        cells = file.read().to_pandas(ignore_metadata=True)
    for i, dtype in enumerate(cells.dtypes):
        if pd.api.types.is_object_dtype(dtype):  # decimals, lists, …
            cells.isetitem(i, cells.iloc[:, i].map(str, na_action="ignore"))
        elif isinstance(dtype, pd.DatetimeTZDtype):  # local time may be past the year 9999
            cells.isetitem(i, cells.iloc[:, i].dt.tz_convert("UTC"))
    cells.columns = cells.columns.str.strip()
    categorical = {*cells.select_dtypes("category")} | {
        str(column["name"]).strip()
        for column in written.get("columns", [])
        if column["pandas_type"] == "categorical"
    }
    head = cells.head(_HEAD_ROWS).select_dtypes(exclude="number")
    return Source(
        cells,
        index=[name for name in written.get("index_columns", []) if isinstance(name, str)],
        categorical=categorical,
        decimal=mark or mark_of_texts(enumerate(head.to_numpy(), 1)),
        may_have_thousands={name for name, column in head.items() if may_have_thousands(column)},
    )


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
            with open_member(archive, name) as member:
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
