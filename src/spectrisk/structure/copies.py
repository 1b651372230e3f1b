"""Rows with equal features, and which of them count as one. The target plays no part."""

import numpy as np
from scipy import sparse

from spectrisk.arrays import Array, Flags, Indices
from spectrisk.linalg.dataset import Dataset, Matrix

_ROUNDING = 1e-6  # values this close are equal, as after a trip through single precision
_BLOCK_ENTRIES = 2**15
_CLUSTERS = 10  # a cluster-robust standard error wants so many for each coefficient
_CHANCE = 0.05
_FALSE_TIES = 0.01  # about the share of distinct rows whose fingerprints are close


def fingerprints(data: Dataset) -> Array:
    """A number for each row, which only equal rows share."""
    probe = np.cos(np.arange(data.shape[1]) ** 2.0) * _inverse_ranges(data)
    # Unlike a product, `einsum` does not copy an X of another type.
    return data.X @ probe if data.is_sparse else np.einsum("ij,j->i", data.X, probe)


def equal_rows(data: Dataset) -> Indices:
    """Labels from 0 that rows share if their features are equal, but for rounding."""
    keys, (M, N) = fingerprints(data), data.shape
    order = np.argsort(keys)
    keys.sort()
    is_tied = np.diff(keys) <= min(10 * _ROUNDING, _FALSE_TIES / M) * np.ptp(keys)
    del keys  # which count on a tall table
    (ties,) = np.nonzero(is_tied)
    width = data.X.nnz // M + 1 if data.is_sparse else N
    for start in range(0, len(ties), step := _BLOCK_ENTRIES // width + 1):
        block = ties[start : start + step]
        is_tied[block] = _agree(data, data.X[order[block]] * 1.0, data.X[order[block + 1]] * 1.0)
    if not is_tied.any():
        return np.arange(M)
    labels = np.empty_like(order)
    labels[order] = np.append(0, np.cumsum(~is_tied))
    return labels


def are_replicates(data: Dataset, cells: Indices) -> Flags:
    """For each cell of equal rows, whether its rows are taken for independent observations.

    Counting a cell as one cluster is valid whether its rows are copies or not, but costs precision
    if the cells are few, or if this one is a large share of the table. It is then split into its
    rows, provided that independent columns would give it too, as in a designed experiment. Two
    weighted rows stay together, as they may be the two classes of a table of counts.
    """
    (M, N), sizes = data.shape, np.bincount(cells)
    is_costly = (len(sizes) < _CLUSTERS * (N + 1)) | (sizes * _CLUSTERS > M)
    is_common = is_costly & (sizes > 1 + data.is_weighted)
    if len(sizes) == 1 or not is_common.any():
        return sizes == M
    distinct = data.X[np.unique(cells, return_index=True)[1]]
    log_count = np.full(len(sizes), np.log(M))  # that which independent columns would give
    for columns in np.array_split(np.arange(N), min(distinct.size // _BLOCK_ENTRIES + 1, N, 100)):
        log_count += _log_shares(distinct[:, columns], sizes)
        is_common &= log_count >= np.log(_CHANCE)
        if not is_common.any():
            break
    return is_common


def _log_shares(distinct: Matrix, sizes: Indices) -> Array:
    """For each distinct row, the sum over columns of the log share of rows that have its value."""
    entries, total = sparse.coo_array(distinct * 1.0), sizes.sum()
    entries.eliminate_zeros()
    rows, columns, width = entries.row, entries.col, entries.shape[1]
    values = np.unique(entries.data, return_inverse=True)[1]
    kinds = np.unique(values * width + columns, return_inverse=True)[1]
    alike = np.bincount(kinds, sizes[rows])[kinds]
    zeros = np.maximum(total - np.bincount(columns, sizes[rows], width), 1)
    stored = np.bincount(rows, np.log(alike / zeros[columns]), len(sizes))
    return np.log(zeros / total).sum() + stored


def _agree(data: Dataset, rows: Matrix, others: Matrix) -> Flags:
    """Relative to each value, and also to each column's range, which an offset does not hide."""
    gaps = abs(rows - others)
    is_near = gaps @ _inverse_ranges(data) <= 10 * _ROUNDING * data.shape[1]
    return is_near & ((gaps > _ROUNDING * abs(rows)).sum(axis=1) == 0)


def _inverse_ranges(data: Dataset) -> Array:
    ranges = np.ptp(data.extremes, axis=0)
    return 1 / np.where(ranges > 0, ranges, np.inf)
