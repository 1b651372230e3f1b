"""Solve the replica equations: Newton's method, and nested bracketing where that stalls."""

import numpy as np
from scipy.optimize.elementwise import find_root

from spectrisk.arrays import Array, Values
from spectrisk.eigenvalues import RESOLUTION
from spectrisk.errors import ConvergenceError, IllPosedError
from spectrisk.theory.equations import TINY, Equations
from spectrisk.theory.scalar import has_closed_form

_LOWEST = np.log([[1e-30 * TINY], [0.1 * TINY]])  # of (log A₂, log τ₁)
_HIGHEST = np.log([[1e30 / TINY], [1e40]])
_NEWTON_STEPS = 50
_DIFFERENCE = 1e-5


def solve_equations(equations: Equations) -> tuple[Array, Array, Array]:
    """A₂, τ₁ and the relative residual at every point, or an error that names one that fails."""
    with np.errstate(all="ignore"):  # trial points may overflow; the residual rejects them
        logs, residual = _newton(equations, _warm_start(equations))
        stalled = np.flatnonzero(~(residual <= equations.tolerance))
        if len(stalled):
            rest = equations[stalled]
            bracketed = _bracket(rest)
            _require_well_posed(rest, bracketed)
            logs[:, stalled], residual[stalled] = _newton(rest, bracketed)
    _require_well_posed(equations, logs)
    if not np.all(residual <= equations.tolerance):
        worst = int(residual.argmax())
        raise ConvergenceError(
            f"the replica equations kept a residual of {residual[worst]:.1e} "
            f"at {equations.describe(worst)}"
        )
    A2, tau1 = np.exp(logs)
    return A2, tau1, residual


def _require_well_posed(equations: Equations, logs: Array) -> None:
    """A₂ is the curvature that the penalty adds. If it vanishes, the data alone must fix x̂."""
    spectrum = equations.spectrum
    collapsed = spectrum.reaches_zero & (logs[0] < np.log(RESOLUTION * spectrum.values.max(-1)))
    if collapsed.any():
        raise IllPosedError(
            f"ill-posed at {equations.describe(int(collapsed.argmax()))}: the spectrum of FᵀF "
            "reaches 0 and the penalty does not hold the directions that the data leave free, so "
            "the estimate is not unique or its error is infinite; raise alpha or the penalty"
        )


def _warm_start(equations: Equations) -> Array:
    """Where quadrature makes each step dear, start from the solutions at every tenth point."""
    count = len(equations)
    if has_closed_form(equations.penalty) or count < 50:
        return _first_guess(equations)
    known = np.linspace(0, count - 1, count // 10).astype(int)
    logs, _ = _newton(equations[known], _first_guess(equations[known]))
    return np.stack([np.interp(np.arange(count), known, row) for row in logs])


def _first_guess(equations: Equations) -> Array:
    """One step of state evolution from a moderate A₂ and τ₁."""
    scale = equations.spectrum.mean
    tau1 = equations.noise_variance / scale + 0.1 * equations.prior.second_moment + TINY
    logs = np.log(np.broadcast_arrays(scale, tau1))
    logs[0] -= np.clip(equations.residuals(logs)[0][0], -5, 5)
    return logs


def _newton(equations: Equations, logs: Array) -> tuple[Array, Array]:
    """Newton's method with a trust radius at each point. Returns the best iterates."""
    count = len(equations)
    best, merit, residual = logs.copy(), np.full(count, np.inf), np.full(count, np.inf)
    direction, radius = np.zeros((2, count)), np.full(count, 1.5)
    live, trial = np.arange(count), logs
    for _ in range(_NEWTON_STEPS):
        ratios, error = equations[live].residuals(trial)
        size = np.hypot(*ratios)
        better = (size < merit[live]) | (error <= equations.tolerance)
        moved = live[better]
        best[:, moved], merit[moved], residual[moved] = (
            trial[:, better],
            size[better],
            error[better],
        )
        tried = np.minimum(radius[live], np.abs(direction[:, live]).max(axis=0))
        radius[live] = np.where(better, 2 * radius[live], tried / 4)
        turning = better & (error > equations.tolerance)
        if turning.any():
            at = live[turning]
            direction[:, at] = _direction(equations, at, best[:, at], ratios[:, turning])
        live = live[(residual[live] > equations.tolerance) & (radius[live] > 1e-12)]
        if not len(live):
            break
        step = direction[:, live]
        step = step * np.minimum(1, radius[live] / np.abs(step).max(axis=0))
        trial = np.clip(best[:, live] + np.nan_to_num(step), _LOWEST, _HIGHEST)
    return best, residual


def _direction(equations: Equations, at: Values, logs: Array, ratios: Array) -> Array:
    nudged = np.hstack([logs + _DIFFERENCE * unit[:, None] for unit in np.eye(2)])
    moved = equations[np.tile(at, 2)].residuals(nudged)[0].reshape(2, 2, -1)
    (a, b), (c, d) = (moved - ratios[:, None]) / _DIFFERENCE
    first, second = ratios
    return np.stack([b * second - d * first, c * first - a * second]) / (a * d - b * c)


def _bracket(equations: Equations) -> Array:
    """Bracket the first equation in A₂ inside a bracket of the second in τ₁.

    At fixed τ₁ the elastic net's first equation is monotone in A₂, so the outer function is
    continuous and its change of sign is a root. The opposite nesting can stop on a jump.
    """
    tolerances = {"xatol": 1e-11, "xrtol": 1e-15}

    def ratios(log_A2: Array, log_tau1: Array, at: Values) -> Array:
        return equations[at.astype(int)].residuals(np.stack([log_A2, log_tau1]))[0]

    def log_A2(log_tau1: Array, at: Values) -> Array:
        bracket = _LOWEST[0, 0], _HIGHEST[0, 0]
        root = find_root(
            lambda *args: ratios(*args)[0], bracket, args=(log_tau1, at), tolerances=tolerances
        )
        return np.where(root.success, root.x, bracket[0])

    every = np.arange(len(equations))
    bracket = _LOWEST[1, 0], _HIGHEST[1, 0]
    root = find_root(
        lambda *args: ratios(log_A2(*args), *args)[1], bracket, args=(every,), tolerances=tolerances
    )
    log_tau1 = np.where(root.success, root.x, bracket[1])
    return np.stack([log_A2(log_tau1, every), log_tau1])
