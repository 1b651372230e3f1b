"""Solve many systems of n equations at once, by Newton's method.

Where it stalls, a root can be followed from an easier system.

Arrays have a row for each unknown or equation, and a column for each system, or "point".
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from spectrisk.arrays import Array, Indices, Values

_NEWTON_STEPS = 20  # a point that needs more does better from another start
_SECANT_STEPS = 12  # likewise
DIFFERENCE = 1e-5  # the usual step of the Jacobian, long enough to rise above a quadrature's error
# The trust radius starts at a factor of about 4 in an unknown that is a logarithm. It doubles
# after a good step and is quartered after a bad one, until the point has stalled.
_FIRST_RADIUS, _STALLED_RADIUS = 1.5, 1e-12
_PATIENCE = 200  # steps for the easy system of a continuation, which has no other start
_FEW = 50  # points, whose evaluation costs little more if their Jacobians' come with it
_STRIDE = 10  # a long curve is first solved at every tenth point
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

    def difference(self, unknowns: Array) -> Values:
        """The step of the Jacobian, for all points or for each."""

    def residuals(self, unknowns: Array) -> tuple[Array, Array]:
        """The equations' values, and for each point the error that must meet the tolerance."""


Start = Callable[[Any], Array]  # for a system, unknowns from which Newton's method may set out


def solve(
    system: System,
    starts: Sequence[Start],
    tolerance: float,
    aim: float,
    long_curve: float = np.inf,
) -> tuple[Array, Array]:
    """The unknowns and their errors, which the caller must check against `tolerance`.

    A point tries each of `starts` in turn, and on a `long_curve` first its neighbours' roots.
    Newton's method goes on towards an error of `aim` for as long as it makes progress.
    """
    count = len(system)
    unknowns, error = np.zeros((system.bounds.shape[1], count)), np.full(count, np.inf)

    def attempt(start: Callable[[System, Indices], Array], steps: int) -> None:
        if len(lost := np.flatnonzero(~(error <= tolerance))):
            rest = system[lost] if len(lost) < count else system
            first = start(rest, lost)
            found, error[lost] = newton(rest, first, aim, steps)
            # Where there is no root, the last start says in which direction it was lost.
            unknowns[:, lost] = np.where(error[lost] <= tolerance, found, first)

    def between(_: System, lost: Indices) -> Array:
        return np.stack([np.interp(lost, known, row) for row in roots])

    def beside(side: int, _: System, lost: Indices) -> Array:
        """A phase transition between the two neighbours leaves one of them on the right side."""
        return roots[:, np.clip(np.searchsorted(known, lost) + side, 0, len(known) - 1)]

    with np.errstate(all="ignore"):  # trial points may overflow, and are then rejected
        if count >= long_curve:
            known = np.linspace(0, count - 1, count // _STRIDE).astype(int)
            roots, _ = solve(system[known], starts, tolerance, tolerance)
            for guess in between, partial(beside, -1), partial(beside, 0):
                attempt(guess, _CORRECTIONS)
        for start in starts:
            attempt(lambda rest, _, start=start: start(rest), _NEWTON_STEPS)  # type: ignore[misc]
    return unknowns, error


def solve_near(
    system: System, start: Array, starts: Sequence[Start], tolerance: float
) -> tuple[Array, Array]:
    """As `solve`, if all roots lie near the first point's, which is `start`.

    Broyden's method sets out from there with that point's Jacobian, so a step is one evaluation.
    """
    count = len(system)
    unknowns, error = np.tile(start, count), np.full(count, np.inf)
    live, trial, step = np.arange(count), np.tile(start, count), None
    with np.errstate(all="ignore"):
        slopes = np.tile(_linearized(system, live[:1], start)[2], (count, 1, 1))
        for _ in range(_SECANT_STEPS):
            values, found = system[live].residuals(trial)
            better = found < error[live]
            unknowns[:, live[better]], error[live[better]] = trial[:, better], found[better]
            if step is not None:
                move, miss = step
                slopes += ((values - miss) / (move**2).sum(0)).T[..., None] * move.T[:, None]
            if not (going := (found > tolerance) & np.isfinite(found)).any():
                break
            live, trial, values, slopes = (
                live[going],
                trial[:, going],
                values[:, going],
                slopes[going],
            )
            move = _direction(slopes, values)
            share = np.minimum(1, _FIRST_RADIUS / np.abs(move).max(axis=0))
            trial, step = trial + share * move, (share * move, (1 - share) * values)
    for k in np.flatnonzero(~(error <= tolerance)):
        nearest = partial(lambda k, _: unknowns[:, [k]], k)
        unknowns[:, [k]], error[[k]] = solve(system[[k]], [nearest, *starts], tolerance, tolerance)
    return unknowns, error


def iterated(system: Any, steps: int = 2, longest: float = 3) -> Array:
    """A start from the system's `origin`, by half steps of the plain iteration."""
    start = np.tile(system.origin[:, None], len(system))
    for _ in range(steps):
        start -= np.nan_to_num(system.residuals(start)[0]).clip(-longest, longest) / 2
    return start


def follow(
    family: Callable[[Indices, Array], System], start: Start, count: int, end: float
) -> Array:
    """The roots of `family(points, end)`, by continuation from the easy `family(points, 0)`.

    A point that is lost on the way keeps its last root.
    """
    live, position, stride = np.arange(count), np.zeros(count), np.full(count, _FIRST_STRIDE)
    easy = family(live, position)
    roots, _ = newton(easy, start(easy), _ON_THE_WAY, _PATIENCE)
    tangent = np.zeros_like(roots)
    while len(live):
        target = np.minimum(position[live] + stride[live], end)
        step = target - position[live]
        guess = np.clip(roots[:, live] + tangent[:, live] * step, *easy.bounds[..., None])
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
    slopes, stale = np.zeros((count, len(start), len(start))), np.full(count, np.inf)
    for _ in range(steps or _NEWTON_STEPS):
        jacobians = None
        if len(live) <= _FEW:
            values, error, jacobians = _linearized(system, live, trial)
        else:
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
            # A Jacobian from where the values had the size `stale` shrinks them by about that much.
            renewed = turning & ~(size * stale[live] < aim / 10) if jacobians is None else turning
            at = live[renewed]
            if jacobians is not None:
                slopes[at] = jacobians[renewed]
            elif len(at):
                slopes[at] = _linearized(system, at, best[:, at], values[:, renewed])[2]
            stale[at], at = size[renewed], live[turning]
            direction[:, at] = _direction(slopes[at], values[:, turning])
        live = live[(best_error[live] > aim) & (radius[live] > _STALLED_RADIUS)]
        if not len(live):
            break
        step = direction[:, live]
        step = step * np.minimum(1, radius[live] / np.abs(step).max(axis=0))
        trial = np.clip(best[:, live] + np.where(np.isfinite(step), step, 0), low, high)
    return best, best_error


def _linearized(
    system: System, points: Indices, unknowns: Array, values: Array | None = None
) -> tuple[Array, Array, Array]:
    """The values unless given, their errors and the Jacobians, from one evaluation."""
    n, nudge = len(unknowns), system.difference(unknowns)
    steps = np.eye(n, n + (values is None))[..., None]  # each unknown in turn, and then none
    nudged = (unknowns[:, None] + nudge * steps).reshape(n, -1)
    moved, errors = system[np.tile(points, steps.shape[1])].residuals(nudged)
    moved = moved.reshape(n, -1, len(points))
    values = moved[:, -1] if values is None else values
    jacobians = ((moved[:, :n] - values[:, None]) / nudge).transpose(2, 0, 1)
    return values, errors[-len(points) :], jacobians


def _direction(jacobians: Array, values: Array) -> Array:
    """Newton's step."""
    try:
        steps = np.linalg.solve(jacobians, -values.T[..., None])
    except np.linalg.LinAlgError:  # a point with a singular Jacobian gets no step, and stalls
        jacobians[np.linalg.slogdet(jacobians).sign == 0] = np.diag(np.full(len(values), np.inf))
        steps = np.linalg.solve(jacobians, -values.T[..., None])
    return np.asarray(steps[..., 0].T, dtype=float)
