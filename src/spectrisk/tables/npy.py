"""NumPy's .npy and .npz files. Their headers are checked first, and nothing is unpickled."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from spectrisk.arrays import Array
from spectrisk.tables.source import CellError, Source, check_shape, numbered


def open_numpy(path: Path, one_array: bool = False) -> Source:
    """The arrays side by side. Among several, a vector y is column y and a matrix X is X0, X1, …"""
    shapes = {name: _shape(name, file) for name, file in _members(path)}
    listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
    if one_array and len(shapes) > 1:
        raise ValueError(f"it holds several arrays, {listing}; save the matrix alone")
    if len({shape[0] for shape in shapes.values()}) > 1:
        raise ValueError(f"its arrays differ in their numbers of rows: {listing}")
    widths = [shape[1] if len(shape) == 2 else 1 for shape in shapes.values()]
    check_shape(max((shape[0] for shape in shapes.values()), default=0), sum(widths))
    if len(shapes) == 1:
        names = numbered(widths[0])
    else:
        names = [
            name + number
            for name, shape in shapes.items()
            for number in (numbered(shape[1]) if len(shape) == 2 else [""])
        ]
    return Source(names, partial(_load, path, names))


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


def _load(path: Path, names: list[str], columns: list[int]) -> Array:
    arrays = [npy.read_array(file, allow_pickle=False) for _, file in _members(path)]
    values = np.column_stack(arrays).take(columns, axis=1).astype(np.float64, copy=False)
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise CellError(f"row {row + 1}", names[columns[column]], float(values[row, column]))
    return values
