"""An exact active-set method for the elastic net, whose speed does not depend on conditioning.

With the support and its signs fixed the objective is quadratic, and one Cholesky factor gives its
minimizer. Each round admits the coordinates that violate optimality, then descends to that
minimizer, dropping coordinates that reach zero on the way. The factor is updated throughout a path.
"""

from math import copysign, inf, isqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectrisk.arrays import Array
from spectrisk.solvers.certificates import EPS, residuals
from spectrisk.solvers.native import cholesky
from spectrisk.solvers.native.compiled import (
    LOWER,
    PLAIN,
    TRANSPOSED,
    daxpy,
    dgemm,
    dgemv,
    dsymv,
    helper,
    kernel,
)

# Added to the diagonal, relative to it. A dependent column then gives a long step along the null
# space, which ends where a coordinate vanishes. Later rounds remove the bias.
DAMPING = 1e-13
# How closely the conditions of optimality are met, relative to λ₁, if rounding allows.
TOLERANCE = 1e-10
EASING = 0.3


class State(NamedTuple):
    """The problem and the kernel's memory."""

    # By coordinate. With r = y − F start, `rows` and `target` are FᵀF and Fᵀr, or Fᵀ and r if F
    # is wide. Pulls come from `shift` = x − start, so a second call refines the first one's answer.
    rows: Array
    target: Array
    norms: Array
    x: Array
    start: Array
    shift: Array
    pull: Array  # Fᵀ(y − Fx)
    last_pull: Array  # At the previous penalty.
    forecast: Array  # The pull that decides who is admitted.
    # By position in the factor.
    members: NDArray[np.intp]
    signs: Array
    factor: Array
    slack: Array  # Minus the gradient of the quadratic,
    half: Array  # after the forward solve,
    direction: Array  # and after the backward solve.
    # Scratch.
    candidates: NDArray[np.intp]
    score: Array
    spare: Array
    gathered: Array  # The members' columns, if F is wide.
    status: NDArray[np.int32]


def capacity(M: int, N: int) -> int:
    """The largest support whose factor takes no more memory than an M × N design."""
    return min(max(isqrt(M * N), M + 1), 2 * M + 1, N)


def active_set(F: Array, y: Array, l1: Array, l2: Array, start: Array, room: int) -> Array:
    """Solutions for the leading penalties of a path: all, unless the support outgrows `room`."""
    M, N = F.shape
    room, residual = min(room, N), residuals(F, y, start) if start.any() else y.copy()
    if M >= N:
        rows, target = F.T @ F, residual @ F
        norms = np.sqrt(rows.diagonal())
    else:
        rows, target = np.array(F.T, order="C"), residual
        norms = np.sqrt(np.vecdot(rows, rows))
    state = State(
        rows=rows,
        target=target,
        norms=norms,
        x=start.copy(),
        start=start.copy(),
        shift=np.zeros(N),
        pull=np.empty(N),
        last_pull=np.zeros(N),
        forecast=np.empty(N),
        members=np.empty(room, np.intp),
        signs=np.empty(room),
        factor=np.empty((room, room)),
        slack=np.empty(room),
        half=np.empty(room),
        direction=np.empty(room),
        candidates=np.empty(N, np.intp),
        score=np.empty(N),
        spare=np.empty(N),
        gathered=np.empty((room if M < N else 0, M)),
        status=np.empty(1, np.int32),
    )
    path = np.empty((len(l1), N))
    return path[: _follow(state, l1, l2, np.sqrt(residual @ residual), path)]


@kernel
def _follow(s: State, l1: Array, l2: Array, misfit: float, path: Array) -> int:
    size = 0
    for p in range(len(l1)):
        if p == 0 or l2[p] != l2[p - 1]:
            size = _restart(s, l2[p])
            _update_pull(s, size)
        # Pulls are piecewise linear in λ₁, so the last two tell who will enter at this one.
        reach = 0.0
        if p >= 2 and l2[p] == l2[p - 2] and l1[p - 1] != l1[p - 2]:
            reach = min((l1[p] - l1[p - 1]) / (l1[p - 1] - l1[p - 2]), 1.0)
        for j in range(len(s.x)):
            s.forecast[j] = s.pull[j] + reach * (s.pull[j] - s.last_pull[j])
            s.last_pull[j] = s.pull[j]
        pull = s.forecast
        # If many columns must stay out, λ₁ is eased down, or wrong guesses would fill the support.
        level = inf if s.rows.shape[1] < 0.8 * len(s.x) else l1[p]
        last_error = inf
        for _ in range(200 + 20 * len(s.members)):
            largest, noise = 0.0, EPS * misfit
            for j in range(len(s.x)):
                largest = max(largest, abs(s.pull[j] - l2[p] * s.x[j]))
                noise += EPS * s.norms[j] * abs(s.shift[j])
            level = max(l1[p], min(level, EASING * largest))
            old, size = size, _admit(s, pull, size, level, l2[p], noise)
            if size < 0:
                return p
            error = 0.0
            for i in range(size):
                j = s.members[i]
                s.slack[i] = s.pull[j] - l2[p] * s.x[j] - level * s.signs[i]
                error = max(error, abs(s.slack[i]) / (TOLERANCE * level + noise * s.norms[j]))
            settled = size == old and level == l1[p]
            if settled and not 1 < error < 0.999 * last_error:
                break
            last_error = error if settled else inf
            size = _descend(s, old, size, level)
            _update_pull(s, size)
            pull = s.pull
        for j in range(len(s.x)):
            path[p, j] = s.x[j]
    return len(l1)


@helper
def _restart(s: State, l2: float) -> int:
    """Factor the support of x, or as much of it as fits."""
    count = np.intp(0)
    for j in range(len(s.x)):
        if s.x[j] != 0 and count < len(s.members):
            s.members[count], s.signs[count] = j, copysign(1.0, s.x[j])
            count += 1
    size = _extend(s, np.intp(0), count, l2)
    for j in range(s.members[size - 1] + 1 if size else 0, len(s.x)):
        s.x[j], s.shift[j] = 0.0, -s.start[j]
    return size


@helper
def _update_pull(s: State, size: int) -> None:
    N, width = s.rows.shape
    rest = s.pull if width == N else s.spare
    for j in range(width):
        rest[j] = s.target[j]
    if width == N and 2 * size > N:
        dsymv((LOWER, N, -1.0, s.rows, N, s.shift, 1, 1.0, rest, 1))
        return
    for j in range(N):
        if s.shift[j] != 0:
            daxpy((width, -s.shift[j], s.rows[j], 1, rest, 1))
    if width < N:
        dgemv((TRANSPOSED, width, N, 1.0, s.rows, width, rest, 1, 0.0, s.pull, 1))


@helper
def _admit(s: State, pull: Array, size: int, l1: float, l2: float, noise: float) -> int:
    """Append the worst violators of |pull| ≤ λ₁. Returns the size, or −1 if there is no room."""
    count = 0
    for j in range(len(s.x)):
        excess = abs(pull[j]) - l1 * (1 + TOLERANCE)
        if s.x[j] == 0 and excess > noise * s.norms[j]:
            s.candidates[count], s.score[count] = j, excess / s.norms[j]
            count += 1
    if count and size == len(s.members):
        return -1
    # Few at a time as the support nears the rank, where each one displaces another.
    quota = 8 + abs(s.rows.shape[1] - size) // 7
    end = min(size + min(count, quota), len(s.members))
    for i in range(size, end):
        best = 0
        for c in range(count):
            if s.score[c] > s.score[best]:
                best = c
        j, s.score[best] = s.candidates[best], 0.0
        s.members[i], s.signs[i] = j, copysign(1.0, pull[j])
    return _extend(s, size, end, l2)


@helper
def _extend(s: State, old: int, size: int, l2: float) -> int:
    """Bring members old:size into the factor."""
    if size == old:
        return size
    U, width = s.factor, s.rows.shape[1]
    for i in range(size):
        row = s.rows[s.members[i]]
        if len(s.gathered):
            for j in range(width):
                s.gathered[i, j] = row[j]
        else:
            for j in range(max(i, old), size):
                U[i, j] = row[s.members[j]]
    if len(s.gathered):
        new, border = s.gathered[old], U[0, old:]
        dgemm(
            (
                TRANSPOSED,
                PLAIN,
                size - old,
                size,
                width,
                1.0,
                new,
                width,
                s.gathered,
                width,
                0.0,
                border,
                len(U),
            )
        )
    for i in range(old, size):
        U[i, i] += DAMPING * U[i, i] + l2
    return cholesky.extend(U, old, size, s.status)


@helper
def _descend(s: State, old: int, size: int, l1: float) -> int:
    """Move x to the minimizer on its support, dropping members on the way. Returns the size."""
    for i in range(size):
        s.half[i] = s.slack[i]
    cholesky.forward(s.factor, size, s.half)
    # A newcomer whose slack the members before it remove, such as a duplicate, only takes up room.
    for i in range(size - 1, old - 1, -1):
        if abs(s.half[i]) * s.factor[i, i] < 1e-5 * abs(s.slack[i]):
            size = _drop(s, size, i)
    # Newcomers that set off with the wrong sign leave at once, unless that sign costs little.
    while size > old:
        cholesky.backward(s.factor, old, size, s.half, s.direction)
        gain = cost = 0.0
        for i in range(old, size):
            gain += s.half[i] * s.half[i]
            cost -= 2 * l1 * min(s.signs[i] * s.direction[i], 0.0)
        if cost <= 0.5 * gain:
            break
        for i in range(size - 1, old - 1, -1):
            if s.signs[i] * s.direction[i] < 0:
                size = _drop(s, size, i)
    for _ in range(20 + 2 * size):
        if size == 0:
            break
        cholesky.backward(s.factor, np.intp(0), size, s.half, s.direction)
        t, blocker = _line_search(s, size, l1)
        flipped = False
        for i in range(size):
            j = s.members[i]
            s.shift[j] = -s.start[j] if i == blocker else s.shift[j] + t * s.direction[i]
            s.x[j] = s.start[j] + s.shift[j]
            s.slack[i] *= 1 - t
            s.half[i] *= 1 - t
            if s.signs[i] * s.x[j] < 0:
                s.slack[i] += 2 * l1 * s.signs[i]
                s.signs[i], flipped = -s.signs[i], True
        if flipped:
            for i in range(size):
                s.half[i] = s.slack[i]
            cholesky.forward(s.factor, size, s.half)
        if blocker >= 0:
            size = _drop(s, size, blocker)
        elif not flipped:
            break
    for i in range(size - 1, -1, -1):
        if s.x[s.members[i]] == 0:
            size = _drop(s, size, i)
    return size


@helper
def _line_search(s: State, size: int, l1: float) -> tuple[float, int]:
    """The best step along the direction, and the member that it leaves at zero, or −1.

    The objective's slope is curvature · (t − 1), plus a jump wherever a member changes sign.
    """
    curvature, count = 0.0, 0
    for i in range(size):
        curvature += s.half[i] * s.half[i]
        x, d = s.x[s.members[i]], s.direction[i]
        if s.signs[i] * (x + d) < 0:
            s.candidates[count], s.score[count] = i, -x / d
            count += 1
    t = 1.0
    for _ in range(count):
        first = 0
        for c in range(count):
            if s.score[c] < s.score[first]:
                first = c
        kink, i = s.score[first], s.candidates[first]
        if t < kink:
            break
        t -= 2 * l1 * abs(s.direction[i]) / curvature
        if t <= kink:
            return kink, i
        s.score[first] = inf
    return t, -1


@helper
def _drop(s: State, size: int, position: int) -> int:
    cholesky.remove(s.factor, size, position, s.half, s.spare)
    for i in range(position, size - 1):
        s.members[i], s.signs[i], s.slack[i] = s.members[i + 1], s.signs[i + 1], s.slack[i + 1]
    return size - 1
