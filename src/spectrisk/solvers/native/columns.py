"""The logistic solver's working columns, and their products with vectors.

The columns are held dense, for the Cholesky factor. If X is mostly zeros, products use a compressed
copy, which makes a path 1.4 to 2 times as fast at 2% to 10% nonzero entries.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import FAR_MEAN, Dataset
from spectrisk.solvers.native.hooks import TRANSPOSED, daxpy, dgemv, helper, kernel

# Below this share of nonzero entries, products with the compressed copy are the faster ones.
SPARSE_SHARE = 0.15


class WorkingColumns(NamedTuple):
    """Some columns of (X − centre)/scale, one in each row, then ones if there is an intercept."""

    dense: Array
    norms: Array
    # The compressed copy: column j is levels[j] plus `values` at `places`. Or `starts` is empty.
    levels: Array
    starts: NDArray[np.uintp]
    places: NDArray[np.uint32]
    values: Array


def is_mostly_zero(data: Dataset) -> bool:
    """Whether X is mostly zeros, as judged from a sample of its rows."""
    sample = data.X if data.is_sparse else data.X[:: len(data.X) // 16 + 1]
    count = sample.nnz if data.is_sparse else np.count_nonzero(sample)
    return bool(count < SPARSE_SHARE * sample.shape[0] * sample.shape[1])


def gather(data: Dataset, chosen: Indices, compressed: bool) -> WorkingColumns:
    """The chosen columns, in rising order."""
    count, gain = len(chosen), 1 / data.scale[chosen]
    part, centre = data.X if count == data.shape[1] else data.X[:, chosen], data.centre[chosen]
    dense = np.empty((count + data.centred, data.shape[0]))
    dense[:count], dense[count:] = (part.toarray() if data.is_sparse else part).T, 1
    if data.centred or (gain != 1).any():
        dense[:count] -= centre[:, None]
        dense[:count] *= gain[:, None]
    norms = np.sqrt(np.vecdot(dense, dense) * data.weights.mean())
    levels, room = np.append(-centre * gain, [1.0] * data.centred), compressed * (dense.size + 1)
    levels *= np.abs(levels) * np.sqrt(data.weights.sum()) < FAR_MEAN * norms
    starts, places = np.zeros(compressed * (len(dense) + 1), np.uintp), np.empty(room, np.uint32)
    columns = WorkingColumns(
        dense, np.where(norms > 0, norms, 1.0), levels, starts, places, np.empty(room)
    )
    if compressed:
        _compress(columns)
    return columns


@kernel
def _compress(c: WorkingColumns) -> None:
    count = 0
    for j in range(len(c.dense)):
        column, level = c.dense[j], c.levels[j]
        for i in range(len(column)):
            c.places[count], c.values[count] = i, column[i] - level
            count += column[i] != level
        c.starts[j + 1] = count


@helper
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper
def project(c: WorkingColumns, which: Indices, count: int, r: Array, out: Array) -> None:
    """The products of r with the first `count` columns of `which`, or with all if that is N."""
    (N, M), whole = c.dense.shape, 0.0
    if count == N and not len(c.starts):
        dgemv((TRANSPOSED, M, N, 1.0, c.dense, M, r, 1, 0.0, out, 1))
        return
    for i in range(M if len(c.starts) else 0):
        whole += r[i]
    for i in range(count):
        j = i if count == N else which[i]
        if len(c.starts):
            total = c.levels[j] * whole
            for e in range(c.starts[j], c.starts[j + 1]):
                total += c.values[e] * r[c.places[e]]
            out[j] = total
        else:
            out[j] = dot(c.dense[j], r)


@helper
def combine(c: WorkingColumns, x: Array, used: Indices, out: Array) -> bool:
    """The sum of the columns times x. `used` is scratch. Returns whether any x is nonzero."""
    count, level = 0, 0.0
    for j in range(len(x)):
        used[count], level = j, level + x[j] * c.levels[j]
        count += x[j] != 0
    for m in range(len(out)):
        out[m] = level if len(c.starts) else 0.0
    if len(c.starts):
        for i in range(count):
            j, factor = used[i], x[used[i]]
            for e in range(c.starts[j], c.starts[j + 1]):
                out[c.places[e]] += factor * c.values[e]
        return count > 0
    for first in range(0, count - 3, 4):  # Four at a time spare most of the stores.
        i, j, k, n = used[first], used[first + 1], used[first + 2], used[first + 3]
        a, b, d, f = c.dense[i], c.dense[j], c.dense[k], c.dense[n]
        p, q, u, v = x[i], x[j], x[k], x[n]
        for m in range(len(out)):
            out[m] += p * a[m] + q * b[m] + u * d[m] + v * f[m]
    for i in range(count - count % 4, count):
        daxpy((len(out), x[used[i]], c.dense[used[i]], 1, out, 1))
    return count > 0
