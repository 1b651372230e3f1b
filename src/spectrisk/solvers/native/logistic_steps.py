"""Proximal Newton steps for the logistic elastic net, each one a round of the active-set method.

Gradients are exact, but the Hessian's Cholesky factor is that of an earlier point and λ₂, so it can
be updated along the path. It acts as a preconditioner for conjugate directions, until factoring
anew is cheaper.
"""

from math import copysign, exp, inf, log, sqrt
from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array
from spectrisk.solvers.certificates import REACH
from spectrisk.solvers.native.active_set import WORK, admit, extrapolate, measure_slack, next_l1
from spectrisk.solvers.native.columns import WorkingColumns, combine, dot, project
from spectrisk.solvers.native.hooks import daxpy, helper, kernel
from spectrisk.solvers.native.steps import descend
from spectrisk.solvers.native.support import ActiveSet, restart, state

# A factor is kept for at least one round per this many active columns, twice what it costs.
MEMBERS_A_ROUND = 12
SPARSE_LIFESPAN = 2.5  # and this many times longer if compressed columns make rounds cheap
# A step is cut back until the slope at its end is under this share of the descent at its start.
OVERSHOOT = 0.5
# The rounds that one penalty may take, beyond one for each column.
ROUNDS = 100
LEAST_CURVATURE = 1e-12
# With λ₂ > 0 the gap is the square of the error in x, so it is made this much smaller than asked.
EXTRA = 30

# Where to resume the kernel: as in `active_set`, with the factor's age in rounds after the size.
Place = tuple[int, int, int, int, float, float]


class Rows(NamedTuple):
    """Arrays with an entry for each row. `ActiveSet.target` has the weighted residuals y − p."""

    columns: WorkingColumns
    y: Array
    weights: Array
    z: Array
    curvature: Array
    move: Array  # of z in this step
    last_move: Array
    last_shift: Array  # By coordinate: the step of x that made `last_move`, or zeros.


def logistic_steps(
    columns: WorkingColumns,
    y: Array,
    weights: Array,
    penalty: tuple[Array, Array, Array],
    start: Array,
    room: int,
    tolerance: float,
) -> Array:
    """Solutions for the leading penalties (λ₁, λ₂, weights): all, unless the method gives up."""
    (l1, l2, factors), (N, M) = penalty, columns.dense.shape
    s = state(columns.dense, np.empty(M), columns.norms, factors, start, room)
    z, curvature, move, last_move = np.zeros((4, M))
    rows = Rows(columns, y, weights, z, curvature, move, last_move, np.zeros(N))
    path = np.empty((len(l1), N))
    place: Place = (0, 0, 0, -1, inf, inf)
    while place[0] < len(l1) and place[2] >= 0:
        place = _follow(s, rows, l1, l2, tolerance, path, place, 1 + WORK // (N * M))
    return path[: place[0]]


@kernel
def _follow(
    s: ActiveSet,
    r: Rows,
    l1: Array,
    l2: Array,
    tolerance: float,
    path: Array,
    place: Place,
    turns: int,
) -> Place:
    """Run up to `turns` rounds, and write each solution to `path`."""
    p, rounds, size, age, level, last_error = place
    N, lifespan = len(s.x), (SPARSE_LIFESPAN if len(r.columns.starts) else 1) / MEMBERS_A_ROUND
    while p < len(l1) and turns:
        if rounds == 0:
            if p == 0:
                combine(r.columns, s.x, s.candidates, r.z)
                _evaluate(s, r)
                _update_correlation(s, r)
            extrapolate(s, l1, l2, p)
            level, last_error = inf if l1[p] else 0.0, inf
        error = _error(s, r, l1[p], l2[p]) / tolerance
        if error <= 1:
            _record(s, r, l1[p] + l2[p], path[p])
            p, rounds = p + 1, 0
            continue
        if rounds > ROUNDS + N or not error < inf:
            return p, rounds, -1, age, level, error
        needed = log(error) / max(log(last_error / error), 0.1)  # rounds, at the present rate
        if age < 0 or (rounds and age > 2 + size * lifespan and needed > 2):
            size, age = _refactor(s, r, l2[p]), 0
        level = next_l1(s, level, l1[p], l2[p])
        old, admitted = (
            size,
            admit(s, s.correlation if rounds else s.extrapolated, size, level, l2[p], 0.0),
        )
        if admitted < 0:
            return p, rounds, -1, age, level, error
        measure_slack(s, admitted, level, l2[p], 0.0)
        for j in range(N):
            s.start[j], s.shift[j] = s.x[j], 0.0
        size = descend(s, old, admitted, level)
        age = age + 1 if _step(s, r, level, l2[p], rounds > 0 and age > 0) else -1
        # While the support does not change, only its own correlations need updating.
        still = rounds > 0 and admitted == old == size and age > 0
        if still and size < N:
            project(r.columns, s.members, size, s.target, s.correlation)
        if not still or size == N or _error(s, r, l1[p], l2[p]) <= tolerance:
            _update_correlation(s, r)
        rounds, turns, last_error = rounds + 1, turns - 1, error
    return p, rounds, size, age, level, last_error


@helper
def _evaluate(s: ActiveSet, r: Rows) -> None:
    """The residuals and curvatures at z."""
    for i in range(len(r.z)):
        s.target[i] = exp(r.y[i] * r.z[i])
    for i in range(len(r.z)):
        miss = 1 / (1 + s.target[i])
        s.target[i] = r.weights[i] * r.y[i] * miss
        r.curvature[i] = r.weights[i] * (miss * (1 - miss) + LEAST_CURVATURE * miss)


@helper
def _update_correlation(s: ActiveSet, r: Rows) -> None:
    project(r.columns, s.members, len(s.x), s.target, s.correlation)


@helper
def _refactor(s: ActiveSet, r: Rows, l2: float) -> int:
    """Factor the support with the present curvatures."""
    N, M = s.rows.shape
    for i in range(M):
        s.roots[i] = sqrt(r.curvature[i])
    for j in range(N):
        s.start[j], s.shift[j] = s.x[j], 0.0
    size = restart(s, l2)
    # Some nonzeros did not fit, and were zeroed.
    if combine(r.columns, s.shift, s.candidates, r.move):
        daxpy((M, 1.0, r.move, 1, r.z, 1))
        _evaluate(s, r)
        _update_correlation(s, r)
    return size


@helper
def _error(s: ActiveSet, r: Rows, l1: float, l2: float) -> float:
    """A cheap estimate of the relative duality gap. Σ|residual| bounds the loss from below."""
    risk = mass = worst = l1_norm = ridge = work = squares = infeasibility = length = 0.0
    for i in range(len(r.z)):
        risk, mass = risk + abs(s.target[i]), mass + r.weights[i]
    free = 0
    for j in range(len(s.x)):
        x, weight = s.x[j], s.weights[j]
        slack = abs(s.correlation[j] - weight * (l2 * x + copysign(l1, x)))
        slack = slack if x else max(abs(s.correlation[j]) - l1 * weight, 0.0)
        l1_norm, ridge = l1_norm + weight * abs(x), ridge + weight * x * x / 2
        work, length = work + slack * abs(x), length + (s.norms[j] * x) ** 2
        if weight * (l1 + l2):
            worst, squares = max(worst, slack / weight), squares + slack**2 / weight
        else:
            infeasibility, free = infeasibility + (slack / s.norms[j]) ** 2, free + 1
    gap = worst * l1_norm + work if l1_norm or not worst else risk * worst / (l1 + worst)
    if l2:
        gap = min(gap, EXTRA * squares / (2 * l2))
    radius = REACH * (sqrt(length) + sqrt(mass))
    # `_record` gives a single unpenalized coefficient a Newton step, which squares its error.
    gap += radius * (sqrt(infeasibility) if free > 1 else infeasibility / sqrt(risk))
    return gap / (risk + l1 * l1_norm + l2 * ridge)


@helper
def _record(s: ActiveSet, r: Rows, strength: float, out: Array) -> None:
    """Copy x. A single unpenalized coefficient, such as an intercept, gets one more Newton step."""
    free = last = 0
    for j in range(len(s.x)):
        out[j] = s.x[j]
        if s.weights[j] * strength == 0:
            free, last = free + 1, j
    if free == 1 and s.correlation[last]:
        column, curvature = s.rows[last], 0.0
        for i in range(len(column)):
            curvature += r.curvature[i] * column[i] * column[i]
        out[last] += s.correlation[last] / curvature


@helper
def _step(s: ActiveSet, r: Rows, l1: float, l2: float, conjugate: bool) -> bool:
    """Backtrack along the proposed shift of x. Returns whether the factor is still usable."""
    combine(r.columns, s.shift, s.candidates, r.move)
    smooth = _accelerate(s, r, l1, l2, conjugate)
    # By convexity, the penalty changes by at most t · chord in a step of length t.
    chord = descent = ridge_curvature = 0.0
    for j in range(len(s.x)):
        old, new, shift = s.start[j], s.x[j], s.shift[j]
        rise = copysign(1.0, old) * shift if old * new > 0 else abs(new) - abs(old)
        chord += s.weights[j] * (l1 * rise + l2 * shift * old)
        descent, ridge_curvature = (
            descent + s.correlation[j] * shift,
            ridge_curvature + l2 * s.weights[j] * shift**2,
        )
        r.last_shift[j] = shift * smooth
    descent, t, reached = descent - chord, 1.0, 0.0
    while True:
        daxpy((len(r.z), t - reached, r.move, 1, r.z, 1))
        _evaluate(s, r)
        slope, reached = chord + t * ridge_curvature - dot(s.target, r.move), t
        if not (slope > OVERSHOOT * descent > 0 and t > 1e-9):
            break
        t *= max(descent / (descent + slope), 0.1)
    for i in range(len(r.z)):
        r.last_move[i] = r.move[i] * smooth
    if t < 1:
        for j in range(len(s.x)):
            s.x[j] = s.start[j] + t * s.shift[j]
    return t == 1 or smooth


@helper
def _accelerate(s: ActiveSet, r: Rows, l1: float, l2: float, conjugate: bool) -> bool:
    """Take the Newton step in the plane of this shift and the last, if it changes no sign."""
    own = cross = last = gain = last_gain = 0.0
    for j in range(len(s.x)):
        x, shift, previous, weight = s.start[j], s.shift[j], r.last_shift[j], s.weights[j]
        if (shift or previous) and not x * s.x[j] > 0:
            return False
        slack = s.correlation[j] - weight * (l2 * x + copysign(l1, x))
        gain, last_gain = gain + slack * shift, last_gain + slack * previous
        own, last = own + l2 * weight * shift**2, last + l2 * weight * previous**2
        cross += l2 * weight * shift * previous
    for i in range(len(r.z)):
        weighted_move = r.curvature[i] * r.move[i]
        own, cross = own + weighted_move * r.move[i], cross + weighted_move * r.last_move[i]
        last += r.curvature[i] * r.last_move[i] ** 2
    a, b, determinant = gain / own, 0.0, own * last - cross**2
    if conjugate and determinant > 1e-6 * own * last:
        a = (gain * last - last_gain * cross) / determinant
        b = (last_gain * own - gain * cross) / determinant
    for j in range(len(s.x)):
        if s.x[j] and not s.x[j] * (s.start[j] + a * s.shift[j] + b * r.last_shift[j]) > 0:
            return False
    for j in range(len(s.x)):
        s.shift[j] = a * s.shift[j] + b * r.last_shift[j]
        s.x[j] = s.start[j] + s.shift[j]
    for i in range(len(r.z)):
        r.move[i] = a * r.move[i] + b * r.last_move[i]
    return own > 0
