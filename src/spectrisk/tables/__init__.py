"""Tables in files: one reader for text, workbooks, Parquet and NumPy's formats, and one writer."""

from spectrisk.tables.reading import load_table, read_matrix, read_table
from spectrisk.tables.source import Format, find_column
from spectrisk.tables.table import Table
from spectrisk.tables.writing import as_csv, write_table

__all__ = [
    "Format",
    "Table",
    "as_csv",
    "find_column",
    "load_table",
    "read_matrix",
    "read_table",
    "write_table",
]
