"""The columns of F in one layout that compiled code can read, whether F is dense or sparse."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from spectrisk.arrays import Array, Indices
from spectrisk.compiled import helper, kernel
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import Decomposition


class ChainColumns(NamedTuple):
    """Column j is values[starts[j]:starts[j + 1]], at `rows` if there are any, less its mean.

    A vector that the columns act on has one more entry than they have rows: its component along
    the constant, which spares a sparse column the work of centring.
    """

    values: Array
    rows: Indices
    starts: Indices
    means: Array  # each column's component along the constant
    y: Array
    rss_offset: float  # the squared length of the part of y that is left out of `y`


def columns_of(
    data: Dataset, kept: Indices, combinations: Array, found: Decomposition | None
) -> ChainColumns:
    """The `kept` columns of F, then F times each row of `combinations`.

    Given the decomposition of its standardized columns, a dense F is rotated down to as many rows
    as its rank, which changes no inner product.
    """
    if data.is_sparse:
        mixing = sparse.vstack([sparse.eye_array(data.shape[1]).tocsr()[kept], combinations])
        mixing = sparse.csr_array(mixing.multiply(1 / data.scale)).T
        matrix, shift = data.implicit
        matrix = sparse.csc_array(sparse.diags_array(data.roots) @ matrix @ mixing)
        rows, starts = matrix.indices.astype(np.intp), matrix.indptr.astype(np.intp)
        means = np.sqrt(data.weights.sum()) * (shift @ mixing)
        return ChainColumns(matrix.data, rows, starts, means, np.append(data.y, 0.0), 0.0)
    if found:
        F = (found.right_vectors() * np.sqrt(found.eigenvalues)).T * (data.spread / data.scale)
        y, rss_offset = found.scores, float(found.residual)
    else:
        F, y, rss_offset = data.F, data.y, 0.0
    table = np.empty((len(kept) + len(combinations), len(F)))
    F.T.take(kept, axis=0, out=table[: len(kept)], mode="clip")  # that mode needs no buffer
    table[len(kept) :] = combinations @ F.T
    starts, means = np.arange(len(table) + 1) * len(F), np.zeros(len(table))
    return ChainColumns(table.ravel(), starts[:0], starts, means, np.append(y, 0.0), rss_offset)


# Unsigned indices cannot wrap around, which lets the compiler vectorize these two loops.
@helper
def dot(columns: ChainColumns, j: int, vector: Array) -> float:
    """The inner product of column j and a vector."""
    first, count = np.uintp(columns.starts[j]), np.uintp(columns.starts[j + 1] - columns.starts[j])
    total = -columns.means[j] * vector[-1]
    if len(columns.rows):
        for i in range(count):
            total += columns.values[first + i] * vector[np.uintp(columns.rows[first + i])]
    else:
        for i in range(count):
            total += columns.values[first + i] * vector[i]
    return total


@helper
def add(columns: ChainColumns, j: int, amount: float, vector: Array) -> None:
    """Add a multiple of column j to a vector."""
    first, count = np.uintp(columns.starts[j]), np.uintp(columns.starts[j + 1] - columns.starts[j])
    vector[-1] += amount * columns.means[j]
    if len(columns.rows):
        for i in range(count):
            vector[np.uintp(columns.rows[first + i])] += amount * columns.values[first + i]
    else:
        for i in range(count):
            vector[i] += amount * columns.values[first + i]


@helper
def rss(columns: ChainColumns, residual: Array) -> float:
    """‖y − Fx‖², from `columns.y` less the columns times x."""
    total = -residual[-1] * residual[-1]
    for i in range(len(residual) - 1):
        total += residual[i] * residual[i]
    return max(total, 0.0) + columns.rss_offset


@kernel
def add_all(columns: ChainColumns, chosen: Indices, amounts: Array, residual: Array) -> float:
    """Add a multiple of each chosen column to a residual, and return its new misfit."""
    for place in range(len(chosen)):
        add(columns, chosen[place], amounts[place], residual)
    return rss(columns, residual)


@kernel
def products(
    columns: ChainColumns,
    chosen: Indices,
    vector: Array,
    gram: Array,
    correlation: Array,
    own: Array,
) -> None:
    """Fill in the chosen columns' products with each other and with a vector. `own` is scratch."""
    for a in range(len(chosen)):
        own[:] = 0.0
        add(columns, chosen[a], 1.0, own)
        correlation[a] = dot(columns, chosen[a], vector)
        for b in range(a + 1):
            gram[a, b] = gram[b, a] = dot(columns, chosen[b], own)
