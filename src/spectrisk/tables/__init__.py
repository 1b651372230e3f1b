"""Tables of numbers in files: one reader for text, Parquet and NumPy formats, and one writer."""

from spectrisk.tables.reading import find_column, read_matrix, read_table
from spectrisk.tables.source import CellError
from spectrisk.tables.writing import write_table

__all__ = ["CellError", "find_column", "read_matrix", "read_table", "write_table"]
