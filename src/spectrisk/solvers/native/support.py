"""The active-set method's state: x, its correlation, and the active columns' Cholesky factor."""

from math import copysign, isqrt, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.solvers.design import LARGEST_GRAM, SMALL, fit_and_correlation, fitted, gram
from spectrisk.solvers.native import cholesky
from spectrisk.solvers.native.hooks import (
    LOWER,
    PLAIN,
    TRANSPOSED,
    ZERO,
    daxpy,
    dgemm,
    dgemv,
    dsymv,
    dsyrk,
    helper,
)

# Added to the diagonal, relative to it. A dependent column then gives a long step along the null
# space, which ends where a coordinate vanishes. Later rounds remove the bias.
DAMPING = 1e-13
# BLAS wins from this many new members on. For fewer, it spends its time copying the old ones.
MANY = 24


class ActiveSet(NamedTuple):
    """The problem and the kernel's workspace. `members` are the indices of the active columns."""

    # By coordinate. With r = y − F start, `rows` and `target` are FᵀF and Fᵀr, or Fᵀ and r if F is
    # wide. Correlations are computed from `shift` = x − start, so a second call acts as iterative
    # refinement of the first.
    rows: Array
    target: Array
    norms: Array
    weights: Array  # of the penalty
    roots: Array  # square roots of the rows' weights in the factor
    misfit: float  # ‖r‖
    x: Array
    start: Array
    shift: Array
    correlation: Array  # Fᵀ(y − Fx)
    last_correlation: Array  # At the previous penalty.
    extrapolated: Array  # predicted for the next penalty, to choose the columns that enter
    # By position in the factor.
    members: Indices
    signs: Array
    factor: Array
    slack: Array  # Minus the gradient of the quadratic,
    half: Array  # after the forward solve,
    direction: Array  # and after the backward solve.
    # Scratch.
    candidates: Indices
    score: Array
    spare: Array
    gathered: Array  # The members' columns times `roots`, unless `rows` is FᵀF.
    status: NDArray[np.int32]


def capacity(data: Dataset) -> int:
    """The largest support whose factor takes no more memory than a dense design."""
    M, N = data.shape
    room = min(max(isqrt(M * N), M + 1), 2 * M + 1, N)
    return min(room, LARGEST_GRAM) if data.is_sparse else room


def allocate(data: Dataset, weights: Array, start: Array, room: int) -> ActiveSet:
    """A state at `start`, for a support of up to `room` members. Kernels then `restart` it."""
    M, N = data.shape
    if M >= N:
        rows = np.ascontiguousarray(gram(data)) if data.kept_gram is None else data.kept_gram
        if M >= 2 * N and M * N > SMALL and not data.is_sparse:
            data.kept_gram = rows
        fit, target = fit_and_correlation(data, start)
        norms, residual = np.sqrt(np.abs(rows.diagonal())), data.y - fit
    else:
        rows = np.array(data.columns(slice(None)).T, order="C")
        target = residual = data.y - (fitted(data, start) if start.any() else 0.0)
        norms = np.sqrt(np.vecdot(rows, rows))
    return state(rows, target, norms, weights, start, room, sqrt(residual @ residual), M < N)


def state(
    rows: Array,
    target: Array,
    norms: Array,
    weights: Array,
    start: Array,
    room: int,
    misfit: float = 0.0,
    by_columns: bool = True,
) -> ActiveSet:
    """The memory for `rows` that are F's columns, or else FᵀF."""
    (N, M), room = rows.shape, min(room, len(rows))
    return ActiveSet(
        rows=rows,
        target=target,
        norms=norms,
        weights=weights,
        roots=np.ones(M),
        misfit=misfit,
        x=start.copy(),
        start=start.copy(),
        shift=np.zeros(N),
        correlation=np.empty(N),
        last_correlation=np.zeros(N),
        extrapolated=np.empty(N),
        members=np.empty(room, np.intp),
        signs=np.empty(room),
        factor=np.empty((room, room)),
        slack=np.empty(room),
        half=np.empty(room),
        direction=np.empty(room),
        candidates=np.empty(N, np.intp),
        score=np.empty(N),
        spare=np.empty(N),
        gathered=np.empty((max(room, 4) if by_columns else 0, M)),
        status=np.empty(1, np.int32),
    )


@helper
def restart(s: ActiveSet, l2: float) -> int:
    """Factor the support of x, or as much of it as fits."""
    count = ZERO
    for j in range(len(s.x)):
        if s.x[j] != 0 and count < len(s.members):
            s.members[count], s.signs[count] = j, copysign(1.0, s.x[j])
            count += 1
    size = extend(s, ZERO, count, l2)
    for j in range(s.members[size - 1] + 1 if size else 0, len(s.x)):
        s.x[j], s.shift[j] = 0.0, -s.start[j]
    return size


@helper
def update_correlation(s: ActiveSet, size: int) -> None:
    """Compute Fᵀ(y − Fx) afresh, so that rounding errors do not build up."""
    N, width = s.rows.shape
    rest = s.correlation if width == N else s.spare
    for j in range(width):
        rest[j] = s.target[j]
    if width == N and 2 * size > N:
        dsymv((LOWER, N, -1.0, s.rows, N, s.shift, 1, 1.0, rest, 1))
        return
    for j in range(N):
        if s.shift[j] != 0:
            daxpy((width, -s.shift[j], s.rows[j], 1, rest, 1))
    if width < N:
        dgemv((TRANSPOSED, width, N, 1.0, s.rows, width, rest, 1, 0.0, s.correlation, 1))


@helper
def extend(s: ActiveSet, old: int, size: int, l2: float) -> int:
    """Bring members old:size into the factor."""
    if size == old:
        return size
    U, M = s.factor, s.rows.shape[1]
    if not len(s.gathered):
        for i in range(size):
            row = s.rows[s.members[i]]
            for j in range(max(i, old), size):
                U[i, j] = row[s.members[j]]
    elif size - old < MANY:
        for first in range(old, size, 4):
            _border(s, first, min(first + 4, size))
    else:
        for i in range(size):
            row, copy = s.rows[s.members[i]], s.gathered[i]
            for j in range(M):
                copy[j] = row[j] * s.roots[j]
        new, every, border = s.gathered[old:], s.gathered, U[0, old:]
        dgemm((TRANSPOSED, PLAIN, size - old, old, M, 1.0, new, M, every, M, 0.0, border, len(U)))
        dsyrk((LOWER, TRANSPOSED, size - old, M, 1.0, new, M, 0.0, U[old, old:], len(U)))
    for i in range(old, size):
        U[i, i] += DAMPING * U[i, i] + l2 * s.weights[s.members[i]]
    return cholesky.extend(U, old, size, s.status)


@helper
def _border(s: ActiveSet, first: int, end: int) -> None:
    """The products of up to four members with all before `end`, two of those at a time."""
    for k in range(4):
        row, copy = s.rows[s.members[min(first + k, end - 1)]], s.gathered[k]
        for m in range(len(row)):
            copy[m] = row[m] * s.roots[m] ** 2
    a, b, c, d = s.gathered[0], s.gathered[1], s.gathered[2], s.gathered[3]
    for i in range(0, end, 2):
        other = min(i + 1, end - 1)
        p, q = s.rows[s.members[i]], s.rows[s.members[other]]
        ap = bp = cp = dp = aq = bq = cq = dq = 0.0
        for m in range(len(p)):
            ap, bp, cp, dp = ap + a[m] * p[m], bp + b[m] * p[m], cp + c[m] * p[m], dp + d[m] * p[m]
            aq, bq, cq, dq = aq + a[m] * q[m], bq + b[m] * q[m], cq + c[m] * q[m], dq + d[m] * q[m]
        for k in range(end - first):
            s.factor[i, first + k] = (ap, bp, cp, dp)[k]
            s.factor[other, first + k] = (aq, bq, cq, dq)[k]


@helper
def drop(s: ActiveSet, size: int, position: int) -> int:
    """Remove a member. Returns the new size."""
    cholesky.remove(s.factor, size, position, s.half, s.spare)
    for i in range(position, size - 1):
        s.members[i], s.signs[i], s.slack[i] = s.members[i + 1], s.signs[i + 1], s.slack[i + 1]
    return size - 1
