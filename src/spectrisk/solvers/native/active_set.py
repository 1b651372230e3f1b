"""An exact active-set method for the elastic net, whose speed does not depend on conditioning.

With the support and its signs fixed the objective is quadratic, and one Cholesky factor gives its
minimizer. Each round admits the coordinates that violate optimality, then descends to that
minimizer, dropping coordinates that reach zero on the way. The factor is updated throughout a path.
"""

from math import copysign, inf

import numpy as np

from spectrisk.arrays import EPS, Array
from spectrisk.compiled import ZERO, helper, kernel
from spectrisk.solvers.native.steps import descend
from spectrisk.solvers.native.support import State, allocate, extend, restart, update_pull

# How closely the conditions of optimality are met, relative to λ₁, if rounding allows.
TOLERANCE = 1e-10
# While λ₁ is eased down, each round aims at this share of the largest pull.
EASING = 0.3


def active_set(F: Array, y: Array, l1: Array, l2: Array, start: Array, room: int) -> Array:
    """Solutions for the leading penalties of a path: all, unless the support outgrows `room`."""
    path = np.empty((len(l1), F.shape[1]))
    return path[: _follow(allocate(F, y, start, room), l1, l2, path)]


@kernel
def _follow(s: State, l1: Array, l2: Array, path: Array) -> int:
    size = ZERO
    for p in range(len(l1)):
        if p == 0 or l2[p] != l2[p - 1]:
            size = restart(s, l2[p])
            update_pull(s, size)
        # Pulls are piecewise linear in λ₁, so the last two tell who will enter at this one.
        reach = 0.0
        if p >= 2 and l2[p] == l2[p - 2] and l1[p - 1] != l1[p - 2]:
            reach = min((l1[p] - l1[p - 1]) / (l1[p - 1] - l1[p - 2]), 1.0)
        for j in range(len(s.x)):
            s.forecast[j] = s.pull[j] + reach * (s.pull[j] - s.last_pull[j])
            s.last_pull[j] = s.pull[j]
        size = _solve(s, size, l1[p], l2[p])
        if size < 0:
            return p
        for j in range(len(s.x)):
            path[p, j] = s.x[j]
    return len(l1)


@helper
def _solve(s: State, size: int, l1: float, l2: float) -> int:
    """Run rounds until x is optimal. Returns the support's size, or −1 if there is no room."""
    # If many columns must stay out, λ₁ is eased down, or wrong guesses would fill the support.
    level = inf if s.rows.shape[1] < 0.8 * len(s.x) else l1
    pull, last_error = s.forecast, inf
    for _ in range(200 + 20 * len(s.members)):
        largest, noise = 0.0, EPS * s.misfit
        for j in range(len(s.x)):
            largest = max(largest, abs(s.pull[j] - l2 * s.x[j]))
            noise += EPS * s.norms[j] * abs(s.shift[j])
        level = max(l1, min(level, EASING * largest))
        old, size = size, _admit(s, pull, size, level, l2, noise)
        if size < 0:
            break
        error = 0.0
        for i in range(size):
            j = s.members[i]
            s.slack[i] = s.pull[j] - l2 * s.x[j] - level * s.signs[i]
            error = max(error, abs(s.slack[i]) / (TOLERANCE * level + noise * s.norms[j]))
        settled = size == old and level == l1
        if settled and not 1 < error < 0.999 * last_error:
            break
        last_error = error if settled else inf
        size = descend(s, old, size, level)
        update_pull(s, size)
        pull = s.pull
    return size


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
    return extend(s, size, end, l2)
