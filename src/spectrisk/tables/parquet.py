"""Parquet files."""

from functools import partial
from pathlib import Path
from typing import NoReturn

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from spectrisk.arrays import Array
from spectrisk.tables.labels import refuse_summary
from spectrisk.tables.numbers import is_number
from spectrisk.tables.source import CellError, Source, are_row_names, check_shape

_NUMERIC = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
_TEXT = (pa.string(), pa.large_string())


def open_parquet(path: Path) -> Source:
    with ParquetFile(path) as file:
        schema = file.schema_arrow
        check_shape(file.metadata.num_rows, len(schema))
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        row_names = [i for i, name in enumerate(schema.names) if name in index]
        if schema.types[0] in _TEXT:
            first = next(file.iter_batches(100, columns=schema.names[:1]))
            row_names += [0] if are_row_names(first[0].to_pylist()) else []
    return Source([name.strip() for name in schema.names], partial(_load, path), row_names)


def _refuse(file: ParquetFile, field: pa.Field) -> NoReturn:
    """Name the cell that kept a column from being stored as numbers."""
    batches = file.iter_batches(1000, columns=[field.name])
    for row, cell in enumerate((cell for batch in batches for cell in batch[0].to_pylist()), 1):
        if not is_number(str(cell)):
            raise CellError(f"row {row}", field.name, cell)
    raise ValueError(f"column {field.name!r} is stored as {field.type}, not as numbers")


def _load(path: Path, columns: list[int]) -> Array:
    with ParquetFile(path) as file:
        schema = file.schema_arrow
        fields = [schema.field(i) for i in columns]
        for field in fields:
            if not any(test(field.type) for test in _NUMERIC):
                _refuse(file, field)
        for name in (field.name for field in schema if field.type in _TEXT):
            labels = [(cell or "").strip() for cell in file.read([name])[0].to_pylist()]
            refuse_summary(name, labels, lambda row: f"row {row + 1}")
        table = file.read([field.name for field in fields])
    values = np.empty(table.shape, order="F")
    for i, (field, column) in enumerate(zip(fields, table.columns, strict=True)):
        values[:, i] = column.cast(pa.float64(), safe=False).to_numpy()
        for row in np.flatnonzero(~np.isfinite(values[:, i]))[:1]:
            raise CellError(f"row {row + 1}", field.name, column[row].as_py())
    return values
