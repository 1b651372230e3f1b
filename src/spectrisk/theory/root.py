"""Solve many systems of n equations at once: Newton's method, and bracketing where that stalls.

Arrays have a row for each unknown or equation, and a column for each system, or "point".
"""

from collections.abc import Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize.elementwise import find_root

from spectrisk.arrays import Array

_NEWTON_STEPS = 50  # a point that needs more is left to bracketing
_DIFFERENCE = 1e-5  # the step of the Jacobian, long enough to rise above a quadrature's error
# The trust radius starts at a factor of about 4 in an unknown that is a logarithm. It doubles
# after a good step and is quartered after a bad one, until the point has stalled.
_FIRST_RADIUS, _STALLED_RADIUS = 1.5, 1e-12
_BRACKET_WIDTH = {"xatol": 1e-11, "xrtol": 1e-15}  # Newton's method then adds the last digits


class System(Protocol):
    """Equations at a list of points, in unknowns for which a change of 1 is a moderate one."""

    @property
    def bounds(self) -> Array:
        """The least and the greatest value of each unknown, as two rows."""

    def __len__(self) -> int: ...

    def __getitem__(self, points: Any) -> Self: ...

    def residuals(self, unknowns: Array) -> tuple[Array, Array]:
        """The equations' values, and for each point the error that must meet the tolerance."""


def solve(system: System, start: Array, tolerance: float, aim: float) -> tuple[Array, Array]:
    """The unknowns and their errors, which the caller must check against `tolerance`.

    Newton's method goes on towards an error of `aim` for as long as it makes progress.
    """
    with np.errstate(all="ignore"):  # trial points may overflow, and are then rejected
        unknowns, error = newton(system, start, aim)
        stalled = np.flatnonzero(~(error <= tolerance))
        if len(stalled):
            rest = system[stalled]
            bracketed = bracket(rest)
            polished, error[stalled] = newton(rest, bracketed, aim)
            # Where there is no root, the bracket's end says in which direction it was lost.
            unknowns[:, stalled] = np.where(error[stalled] <= tolerance, polished, bracketed)
    return unknowns, error


def newton(system: System, start: Array, aim: float) -> tuple[Array, Array]:
    """Newton's method with a trust radius at each point. Returns the best iterates and errors."""
    count, (low, high) = len(system), system.bounds[..., None]
    best, best_size, best_error = start.copy(), np.full(count, np.inf), np.full(count, np.inf)
    direction, radius = np.zeros_like(start), np.full(count, _FIRST_RADIUS)
    live, trial = np.arange(count), start
    for _ in range(_NEWTON_STEPS):
        values, error = (system[live] if len(live) < count else system).residuals(trial)
        size = np.hypot.reduce(values)
        better = (size < best_size[live]) | (error <= aim)
        moved = live[better]
        best[:, moved] = trial[:, better]
        best_size[moved], best_error[moved] = size[better], error[better]
        tried = np.minimum(radius[live], np.abs(direction[:, live]).max(axis=0))
        radius[live] = np.where(better, 2 * radius[live], tried / 4)
        turning = better & (error > aim)
        if turning.any():
            at = live[turning]
            direction[:, at] = _direction(system, at, best[:, at], values[:, turning])
        live = live[(best_error[live] > aim) & (radius[live] > _STALLED_RADIUS)]
        if not len(live):
            break
        step = direction[:, live]
        step = step * np.minimum(1, radius[live] / np.abs(step).max(axis=0))
        trial = np.clip(best[:, live] + np.where(np.isfinite(step), step, 0), low, high)
    return best, best_error


def _direction(system: System, points: NDArray[np.intp], unknowns: Array, values: Array) -> Array:
    """Newton's step, from one evaluation that nudges each unknown in turn."""
    n = len(unknowns)
    nudged = (unknowns[:, None] + _DIFFERENCE * np.eye(n)[..., None]).reshape(n, -1)
    moved = system[np.tile(points, n)].residuals(nudged)[0].reshape(n, n, -1)
    jacobians = ((moved - values[:, None]) / _DIFFERENCE).transpose(2, 0, 1)
    try:
        steps = np.linalg.solve(jacobians, -values.T[..., None])
    except np.linalg.LinAlgError:  # a point with a singular Jacobian gets no step, and stalls
        jacobians[np.linalg.slogdet(jacobians).sign == 0] = np.diag(np.full(n, np.inf))
        steps = np.linalg.solve(jacobians, -values.T[..., None])
    return np.asarray(steps[..., 0].T, dtype=float)


def bracket(system: System, outer: Sequence[Array] = ()) -> Array:
    """Bracket equation k in unknown k, solving all earlier ones anew at each trial.

    `outer` holds the last unknowns fixed. Each equation must rise with its unknown, and one that
    keeps its sign ends at a bound. Each further unknown multiplies the work by ten or more.
    """
    k = system.bounds.shape[1] - len(outer) - 1
    if k < 0:
        return np.stack(outer)

    def equation(unknown: Array, points: Array) -> Array:
        at = points.astype(int)
        part = system[at]
        return part.residuals(bracket(part, [unknown, *(fixed[at] for fixed in outer)]))[0][k]

    low, high = system.bounds[:, k]
    every = np.arange(len(system))
    root = find_root(equation, (low, high), args=(every,), tolerances=_BRACKET_WIDTH)
    end = np.where(root.f_bracket[1] < 0, high, low)
    return bracket(system, [np.where(root.success, root.x, end), *outer])
