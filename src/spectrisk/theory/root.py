"""Solve many systems of n equations at once, by Newton's method.

Where it stalls, two unknowns can be bracketed, and more can be followed from an easier system.
Arrays have a row for each unknown or equation, and a column for each system, or "point".
"""

from collections.abc import Callable, Sequence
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
# Where quadrature makes each step dear, a curve this long is first solved at every tenth point.
_LONG_CURVE, _STRIDE = 50, 10
# On the way from an easier system, a root need only be roughly found, but in few steps. The stride
# doubles after a success and is quartered after a failure.
_ON_THE_WAY, _CORRECTIONS, _FIRST_STRIDE, _STALLED_STRIDE = 1e-4, 8, 2.0, 1e-4


class System(Protocol):
    """Equations at a list of points, in unknowns for which a change of 1 is a moderate one."""

    @property
    def bounds(self) -> Array:
        """The least and the greatest value of each unknown, as two rows."""

    def __len__(self) -> int: ...

    def __getitem__(self, points: Any) -> Self: ...

    def start(self) -> Array:
        """Unknowns from which Newton's method may set out."""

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


def along_curve(system: System, tolerance: float) -> Array:
    """A start for each point, from the roots of a few of them if there are many."""
    count = len(system)
    if count < _LONG_CURVE:
        return system.start()
    known = np.linspace(0, count - 1, count // _STRIDE).astype(int)
    found, _ = newton(system[known], system[known].start(), tolerance)
    return np.stack([np.interp(np.arange(count), known, row) for row in found])


def follow(family: Callable[[NDArray[np.intp], Array], System], count: int, end: float) -> Array:
    """The roots of `family(points, end)`, by continuation from the easy `family(points, 0)`.

    A point that is lost on the way keeps its last root.
    """
    live, position, stride = np.arange(count), np.zeros(count), np.full(count, _FIRST_STRIDE)
    easy = family(live, position)
    roots, _ = newton(easy, easy.start(), _ON_THE_WAY)
    tangent = np.zeros_like(roots)
    while len(live):
        target = np.minimum(position[live] + stride[live], end)
        step = target - position[live]
        guess = roots[:, live] + tangent[:, live] * step
        found, error = newton(family(live, target), guess, _ON_THE_WAY, _CORRECTIONS)
        good = error <= _ON_THE_WAY
        moved = live[good]
        tangent[:, moved] = (found[:, good] - roots[:, moved]) / step[good]
        roots[:, moved], position[moved] = found[:, good], target[good]
        stride[live] = step * np.where(good, 2, 1 / 4)
        live = live[(position[live] < end) & (stride[live] > _STALLED_STRIDE)]
    return roots


def newton(
    system: System, start: Array, aim: float, steps: int | None = None
) -> tuple[Array, Array]:
    """Newton's method with a trust radius at each point. Returns the best iterates and errors."""
    count, (low, high) = len(system), system.bounds[..., None]
    best, best_size, best_error = start.copy(), np.full(count, np.inf), np.full(count, np.inf)
    direction, radius = np.zeros_like(start), np.full(count, _FIRST_RADIUS)
    live, trial = np.arange(count), start
    for _ in range(steps or _NEWTON_STEPS):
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
