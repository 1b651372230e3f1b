"""An exact active-set method for the elastic net, whose speed does not depend on conditioning.

With the support and its signs fixed the objective is quadratic, and one Cholesky factor gives its
minimizer. Each round admits the coordinates that violate the KKT conditions, then descends to
that minimizer, dropping coordinates that reach zero. The factor is updated throughout a path.
"""

from math import copysign, inf

import numpy as np

from spectrisk.arrays import EPS, Array
from spectrisk.linalg.dataset import Dataset
from spectrisk.solvers.native.hooks import helper, kernel
from spectrisk.solvers.native.steps import descend
from spectrisk.solvers.native.support import (
    ActiveSet,
    allocate,
    extend,
    restart,
    update_correlation,
)
from spectrisk.solvers.nets import Nets

# How closely the conditions of optimality are met, relative to λ₁, if rounding allows.
TOLERANCE = 1e-10
# If M < WIDE · N, wrongly admitted columns would fill the active set. λ₁ is then lowered in stages:
# each round solves for CONTINUATION times the largest correlation.
WIDE, CONTINUATION = 0.8, 0.3
# The kernel returns after reading about this many entries of F, so that Ctrl-C can stop it.
WORK = 10**7

# Where to resume the kernel: the penalty's index, the rounds spent on it, the active set's size (−1
# if it is full), the current stage's λ₁, and the last round's KKT error.
Place = tuple[int, int, int, float, float]


def active_set(data: Dataset, nets: Nets, start: Array, room: int) -> Array:
    """Solutions for the leading penalties of a path: all, unless the support outgrows `room`."""
    return follow(allocate(data, nets.weights, start, room), nets)


def follow(s: ActiveSet, nets: Nets) -> Array:
    """As `active_set`, from a fresh state."""
    path = np.empty((len(nets), len(s.x)))
    place: Place = (0, 0, 0, inf, inf)
    while place[0] < len(nets) and place[2] >= 0:
        place = _follow(s, nets.l1, nets.l2, path, place, 1 + WORK // s.rows.size)
    return path[: place[0]]


@kernel
def _follow(s: ActiveSet, l1: Array, l2: Array, path: Array, place: Place, allowance: int) -> Place:
    """Run up to `allowance` rounds, and write each solution to `path`."""
    p, rounds, size, level, last_error = place
    while p < len(l1) and allowance:
        if rounds == 0:
            if p == 0 or l2[p] != l2[p - 1]:
                size = restart(s, l2[p])
                update_correlation(s, size)
            extrapolate(s, l1, l2, p)
            level, last_error = inf if s.rows.shape[1] < WIDE * len(s.x) else l1[p], inf
        noise = EPS * s.misfit  # noise · norm is a correlation's rounding error
        for j in range(len(s.x)):
            noise += EPS * s.norms[j] * abs(s.shift[j])
        level = next_l1(s, level, l1[p], l2[p])
        old, size = (
            size,
            admit(s, s.correlation if rounds else s.extrapolated, size, level, l2[p], noise),
        )
        if size < 0:
            break
        error = measure_slack(s, size, level, l2[p], noise)
        settled, stalled = size == old and level == l1[p], not error < 0.999 * last_error
        if (settled and (error <= 1 or stalled)) or rounds > 200 + 20 * len(s.members):
            for j in range(len(s.x)):
                path[p, j] = s.x[j]
            p, rounds = p + 1, 0
        else:
            size, last_error = descend(s, old, size, level), error if settled else inf
            update_correlation(s, size)
            rounds, allowance = rounds + 1, allowance - 1
    return p, rounds, size, level, last_error


@helper
def next_l1(s: ActiveSet, level: float, l1: float, l2: float) -> float:
    """The λ₁ of the next continuation stage, between the current `level` and the target `l1`."""
    largest = 0.0
    for j in range(len(s.x) if level > l1 else 0):
        if s.weights[j] > 0:
            largest = max(largest, abs(s.correlation[j] / s.weights[j] - l2 * s.x[j]))
    return max(l1, min(level, CONTINUATION * largest))


@helper
def extrapolate(s: ActiveSet, l1: Array, l2: Array, p: int) -> None:
    """Predict the correlations at penalty p from the last two, as they are piecewise linear."""
    reach = 0.0
    if p >= 2 and l1[p - 2] > l1[p - 1] > l1[p]:
        reach = min((l1[p] - l1[p - 1]) / (l1[p - 1] - l1[p - 2]), 1.0)
    for j in range(len(s.x)):
        s.extrapolated[j] = s.correlation[j] + reach * (s.correlation[j] - s.last_correlation[j])
        s.last_correlation[j] = s.correlation[j]


@helper
def measure_slack(s: ActiveSet, size: int, l1: float, l2: float, noise: float) -> float:
    """Store the active columns' KKT violations. Returns the largest, over its tolerance."""
    error = 0.0
    for i in range(size):
        j = s.members[i]
        s.slack[i] = s.correlation[j] - s.weights[j] * (l2 * s.x[j] + l1 * s.signs[i])
        error = max(error, abs(s.slack[i]) / (TOLERANCE * l1 * s.weights[j] + noise * s.norms[j]))
    return error


@helper
def admit(s: ActiveSet, correlation: Array, size: int, l1: float, l2: float, noise: float) -> int:
    """Add the worst violators of |correlation| ≤ λ₁. Returns the new size, or −1 if it is full."""
    count = 0
    for j in range(len(s.x)):
        excess = abs(correlation[j]) - l1 * s.weights[j] * (1 + TOLERANCE)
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
        s.members[i], s.signs[i] = j, copysign(1.0, correlation[j])
    return extend(s, size, end, l2)
