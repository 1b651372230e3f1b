"""Columns in one layout that compiled code can read, whether they are dense or sparse."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from spectrisk.arrays import Array, Indices, Values
from spectrisk.compiled import helper
from spectrisk.linalg.dataset import Dataset, Matrix

_inlined = partial(helper, forceinline=True)  # a call would cost as much as a short column does


class PackedColumns(NamedTuple):
    """Column j is values[starts[j]:starts[j + 1]] − means[j] · u, for the unit vector u ∝ √weights.

    Centring would fill a sparse column in, so it is left implicit. A vector that the columns act on
    has one extra entry for that purpose, and stands for vector[:-1] − vector[-1] · u.
    """

    values: Array
    rows: NDArray[np.uint32]  # the row of each value, or empty if the columns are dense
    starts: Indices
    means: Array


def pack_dense(columns: Array) -> PackedColumns:
    """From an array with one centred column in each of its rows."""
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    return PackedColumns(columns.ravel(), np.empty(0, np.uint32), starts, np.zeros(len(columns)))


def pack_sparse(data: Dataset, matrix: Matrix, centre: Array, scale: Values) -> PackedColumns:
    """The columns of (matrix − centre)/scale, with the row weights of `data`."""
    matrix, factor = sparse.csc_array(matrix), np.ones(len(centre)) / scale
    values = matrix.data * np.repeat(factor, np.diff(matrix.indptr))
    if data.is_weighted:
        values *= data.roots[matrix.indices]
    rows, starts = matrix.indices.astype(np.uint32), matrix.indptr.astype(np.intp)
    return PackedColumns(values, rows, starts, centre * factor * np.sqrt(data.weights.sum()))


# Unsigned indices cannot wrap around, which lets the compiler vectorize these two loops.
@_inlined
def dot(columns: PackedColumns, j: int, vector: Array) -> float:
    """The inner product of column j and a vector."""
    first, count = np.uintp(columns.starts[j]), np.uintp(columns.starts[j + 1] - columns.starts[j])
    total = -columns.means[j] * vector[-1]
    if len(columns.rows):
        for i in range(count):
            total += columns.values[first + i] * vector[columns.rows[first + i]]
    else:
        for i in range(count):
            total += columns.values[first + i] * vector[i]
    return total


@_inlined
def add(columns: PackedColumns, j: int, amount: float, vector: Array) -> None:
    """Add a multiple of column j to a vector."""
    first, count = np.uintp(columns.starts[j]), np.uintp(columns.starts[j + 1] - columns.starts[j])
    vector[-1] += amount * columns.means[j]
    if len(columns.rows):
        for i in range(count):
            vector[columns.rows[first + i]] += amount * columns.values[first + i]
    else:
        for i in range(count):
            vector[i] += amount * columns.values[first + i]
