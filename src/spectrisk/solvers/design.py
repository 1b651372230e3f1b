"""What the solvers compute from a design, whether it is dense or sparse."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from math import prod
from threading import Thread
from typing import TypeVar

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from spectrisk.arrays import EPS, EXTREME, Array, Flags, out_of_range
from spectrisk.linalg.dataset import Dataset

T = TypeVar("T")

SMALL = 100_000  # entries of a matrix so small that saving a pass over it gains nothing
MOST_DENSIFIED = 2**20  # entries of a sparse matrix that may be made dense: 8 MB
LARGEST_GRAM = 3000  # the most rows of a dense Gram matrix made from a sparse design
_GATHER_COST = 25  # copying one column out costs as much as this many columns of a product
_CACHED = 2**16  # entries that stay in the cache between two products
_GRAM_ROWS = 2000  # enough for the full speed of BLAS


def interruptible(call: Callable[[], T], data: Dataset) -> T:
    """Run a library call that ignores Ctrl-C, in a thread if `data` is large enough to be slow."""
    return call() if prod(data.shape) <= 5 * SMALL else in_thread(call)


def in_thread(call: Callable[[], T]) -> T:
    """Run a call in a thread, so that Ctrl-C stops the wait. An abandoned call runs to its end."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=work, daemon=True).start()  # An executor's thread would delay the exit.
    while not outcome.done():
        wait([outcome], timeout=0.1)
    return outcome.result()


def restricted(data: Dataset, columns: Flags) -> Dataset:
    """The problem with only these columns, stored densely if that takes little memory."""
    if not data.is_sparse:
        return Dataset(data.F.compress(columns, axis=1), data.y)
    part = data.with_columns(data.X[:, columns]).scaled(data.scale[columns])
    return (
        Dataset(part.columns(slice(None)), part.y) if prod(part.shape) <= MOST_DENSIFIED else part
    )


def gram(data: Dataset) -> Array:
    """FᵀF."""
    return interruptible(data.gram if data.is_sparse else lambda: data.F.T @ data.F, data)


def rough_gram(F: Array) -> Array:
    """FᵀF from single precision, in half the time. It is not finite if F is out of that range."""
    total = np.zeros((F.shape[1], F.shape[1]))
    with np.errstate(all="ignore"):
        for top in range(0, len(F), _GRAM_ROWS):
            band = F[top : top + _GRAM_ROWS].astype(np.float32)
            total += band.T @ band
    return total


def fit_and_correlation(data: Dataset, x: Array) -> tuple[Array, Array]:
    """Fx and Fᵀ(y − Fx), for x or for each of its rows."""
    if not x.any():
        return np.zeros((*x.shape[:-1], len(data.y))), data.correlation + x
    N = data.shape[1]
    is_one_pass = x.size == N and not data.is_sparse and data.F.size > 5 * SMALL
    if not (is_one_pass and data.F.flags.c_contiguous and _GATHER_COST * np.count_nonzero(x) > N):
        fit = fitted(data, x)
        return fit, data.transpose_times(data.y - fit)
    # Both products from each block of rows while it is in the cache: 1.25 times as fast at 64 MB.
    fit, correlation, step = np.empty(len(data.y)), np.zeros(N), _CACHED // N + 1
    for top in range(0, len(fit), step):
        band, rows = data.F[top : top + step], slice(top, top + step)
        correlation += (data.y[rows] - np.matmul(band, x.ravel(), out=fit[rows])) @ band
    return fit.reshape(*x.shape[:-1], -1), correlation.reshape(x.shape)


def fitted(data: Dataset, x: Array) -> Array:
    """Fx for x or for each of its rows, reading only the columns in use if they are few."""
    if not data.is_sparse and data.F.size > SMALL:
        used = np.flatnonzero(np.atleast_2d(x).any(axis=0))
        if _GATHER_COST * len(used) < data.shape[1]:
            return x[..., used] @ data.F[:, used].T
    return data.times(x)


def column_norms(data: Dataset) -> Array:
    """The length of each column, or 1 for a column of zeros."""
    norms = data.norms if data.is_sparse else np.sqrt(np.einsum("ij,ij->j", data.F, data.F))
    if not data.is_sparse and data.F[:, (norms < 1 / EXTREME) | (norms > EXTREME)].any():
        raise out_of_range("F")
    return np.where(norms > 0, norms, 1.0)


def least_norm(data: Dataset, b: Array, *, transposed: bool = False) -> Array:
    """The shortest least-squares solution of Fx = b, or of Fᵀr = b if `transposed`."""
    norms = column_norms(data) if transposed else np.ones(1)  # equations of equal weight
    if not data.is_sparse:
        matrix = (data.F / norms).T if transposed else data.F
        return np.asarray(interruptible(lambda: np.linalg.lstsq(matrix, b / norms)[0], data))
    F = LinearOperator(
        data.shape, lambda x: data.times(x / norms), lambda r: data.transpose_times(r) / norms
    )
    limits = {"atol": EPS, "btol": EPS, "conlim": 1 / EPS, "iter_lim": 10 * min(data.shape)}
    size = np.abs(b / norms).max() or 1.0
    return size * lsqr(F.T if transposed else F, b / norms / size, **limits)[0]
