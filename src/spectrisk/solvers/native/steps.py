"""The active-set method's inner loop: Newton steps on the support, with exact line searches."""

from math import inf

from spectrisk.solvers.native import cholesky
from spectrisk.solvers.native.hooks import ZERO, helper
from spectrisk.solvers.native.support import ActiveSet, drop

# A new column is redundant if the earlier ones explain all but this share of its KKT violation.
REDUNDANT = 1e-5


@helper
def descend(s: ActiveSet, old: int, size: int, l1: float) -> int:
    """Minimize on the active set, dropping coefficients that reach 0. Returns the new size."""
    cholesky.forward(s.factor, size, s.slack, s.half)
    size = _prune_new(s, old, size, l1)
    for _ in range(20 + 2 * size):
        if size == 0:
            break
        cholesky.backward(s.factor, ZERO, size, s.half, s.direction)
        t, blocker = _line_search(s, size, l1)
        flipped = False
        for i in range(size):
            j = s.members[i]
            s.shift[j] = -s.start[j] if i == blocker else s.shift[j] + t * s.direction[i]
            s.x[j] = s.start[j] + s.shift[j]
            s.slack[i] *= 1 - t
            s.half[i] *= 1 - t
            if s.signs[i] * s.x[j] < 0:
                s.slack[i] += 2 * l1 * s.weights[j] * s.signs[i]
                s.signs[i], flipped = -s.signs[i], True
        if flipped:
            cholesky.forward(s.factor, size, s.slack, s.half)
        if blocker >= 0:
            size = drop(s, size, blocker)
        elif not flipped:
            break
    for i in range(size - 1, -1, -1):
        if s.x[s.members[i]] == 0:
            size = drop(s, size, i)
    return size


@helper
def _prune_new(s: ActiveSet, old: int, size: int, l1: float) -> int:
    """Drop those of the new columns old:size that would not help. They are still at 0."""
    # A redundant one, such as a duplicate, only takes up room.
    for i in range(size - 1, old - 1, -1):
        if abs(s.half[i]) * s.factor[i, i] < REDUNDANT * abs(s.slack[i]):
            size = drop(s, size, i)
    # Drop those whose Newton step has the wrong sign, unless that costs under half the gain.
    while size > old:
        cholesky.backward(s.factor, old, size, s.half, s.direction)
        gain = cost = 0.0
        for i in range(old, size):
            gain += s.half[i] * s.half[i]
            cost -= 2 * l1 * s.weights[s.members[i]] * min(s.signs[i] * s.direction[i], 0.0)
        if cost <= 0.5 * gain:
            break
        for i in range(size - 1, old - 1, -1):
            if s.signs[i] * s.direction[i] < 0:
                size = drop(s, size, i)
    return size


@helper
def _line_search(s: ActiveSet, size: int, l1: float) -> tuple[float, int]:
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
        t -= 2 * l1 * s.weights[s.members[i]] * abs(s.direction[i]) / curvature
        if t <= kink:
            return kink, i
        s.score[first] = inf
    return t, -1
