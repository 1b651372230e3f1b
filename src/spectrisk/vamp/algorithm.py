"""VAMP and Oracle-VAMP for a convex penalty, which stop at a certified minimizer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import dnrm2 as norm  # unlike NumPy's, it cannot underflow

from spectrisk.arrays import Array, Values, finite, number, require_moderate
from spectrisk.errors import ConvergenceError
from spectrisk.losses import Loss, Squared, require_convex_loss
from spectrisk.penalties import Penalty, require_convex
from spectrisk.theory.responses import typical_curvature
from spectrisk.transforms import Transform
from spectrisk.vamp.iteration import (
    Decomposed,
    History,
    Iteration,
    RefinedRegression,
    Regression,
    checked_problem,
)

# A coordinate on a kink makes the mean slope jump, which can keep a run cycling. A fixed point does
# not depend on A₂ and the weight, so they may adapt ever more slowly after this many iterations.
_SETTLING = 100
_ROUNDING = 1e-13  # of a gradient, relative to Fᵀy


@dataclass(frozen=True)
class Result:
    """How a run ended.

    Attributes
    ----------
    x : array
        The minimizer. A run that did not converge has none, and raises `ConvergenceError`.
    converged : bool
    message : str
    iterations : int
    last_iterate : array
    history : History or None
        `x`, `r1`, `r2`, `A1` and `A2` at each iteration, if they were asked for.
    """

    converged: bool
    message: str
    iterations: int
    last_iterate: Array
    history: History | None

    @property
    def x(self) -> Array:
        if not self.converged:
            raise ConvergenceError(self.message)
        return self.last_iterate


def run(
    F: ArrayLike | Transform,
    y: ArrayLike,
    penalty: Penalty,
    *,
    loss: Loss | None = None,
    damping: float = 0.0,
    max_iterations: int = 1000,
    tolerance: float = 1e-9,
    history: bool = False,
) -> Result:
    """Adaptive VAMP for argmin Σg(yᵢ, (Fx)ᵢ) + f(x), from r₂ = 0 and A₂ = ⟨λ⟩ in the loss's units.

    Parameters
    ----------
    F : array or Transform of shape (M, N)
    y : array of shape (M,)
    penalty : Penalty
        One convex penalty, not a path. It may have a weight for each coefficient.
    loss : Loss, optional
        One convex loss. By default, (y − z)²/2.
    damping : float in [0, 1)
        The share of the old message that each update keeps.
    max_iterations : int
    tolerance : float
        The run has converged when the gradient cancels a subgradient of f to this share of it.
    history : bool
        Whether to keep every iterate.

    Returns
    -------
    Result

    Examples
    --------
    >>> sr.vamp.run(np.eye(2), [3, 0.5], sr.penalties.Lasso(1)).x.round(6)
    array([2., 0.])
    """
    if not 0 <= damping < 1:
        raise ValueError(f"damping must be at least 0 and less than 1, got {damping}")
    loss = Squared() if loss is None else loss
    return _iterate(F, y, penalty, loss, None, 0.0, damping, max_iterations, tolerance, history)


def oracle(
    F: ArrayLike | Transform,
    y: ArrayLike,
    penalty: Penalty,
    A1: float,
    A2: float,
    *,
    start: ArrayLike = 0.0,
    max_iterations: int = 1000,
    tolerance: float = 1e-9,
    history: bool = False,
) -> Result:
    """Oracle-VAMP: `run` with A₁ and A₂ frozen.

    Parameters
    ----------
    F, y, penalty, max_iterations, tolerance, history
        As for `run`.
    A1, A2 : float, greater than 0
        The frozen values, usually those of `predict`.
    start : float or array of shape (N,)
        The first message r₂.

    Returns
    -------
    Result

    Examples
    --------
    >>> sr.vamp.oracle(np.eye(2), [3, 0.5], sr.penalties.Lasso(1), A1=1, A2=1).x.round(6)
    array([2., 0.])
    """
    frozen = number("A1", A1, strict=True), number("A2", A2, strict=True)
    return _iterate(
        F, y, penalty, Squared(), frozen, start, 0.0, max_iterations, tolerance, history
    )


def _iterate(
    F: ArrayLike | Transform,
    y: ArrayLike,
    penalty: Penalty,
    loss: Loss,
    frozen: tuple[float, float] | None,
    start: ArrayLike,
    damping: float,
    max_iterations: int,
    tolerance: float,
    keep_history: bool,
) -> Result:
    max_iterations = int(number("max_iterations", max_iterations, 1))
    tolerance = number("tolerance", tolerance)
    if not isinstance(penalty, Penalty) or penalty.shape:
        raise ValueError(f"VAMP takes one penalty, such as Lasso(0.1), got {penalty!r:.60}")
    F, y = checked_problem(F, y)
    linear = RefinedRegression(F, y) if isinstance(F, Decomposed) else Regression(F, y)
    gain, n = linear.gain, F.shape[1]
    size = norm(y) / np.sqrt(gain * n)  # of a typical coefficient
    require_moderate("the power of the signal and the noise", size**2 if size else 1.0)
    require_convex(penalty, size, 1 / gain, n)
    response = float(np.sqrt(np.mean(y**2))) or 1.0
    require_convex_loss(loss, y, response)
    if loss.shape:
        raise ValueError("VAMP takes one loss: its parameters must be single numbers")
    rounding = _ROUNDING * norm(F.rmatvec(y))
    linear.weight = first_weight = float(typical_curvature(loss, response))

    def prox(r: Array, step: float) -> tuple[Array, float]:
        if np.isnan(x := penalty.prox(r, step)).any():
            raise ConvergenceError(f"VAMP met NaN in the prox at iteration {iteration}")
        return x, 0.0 if frozen else float(np.mean(penalty.prox_slope(r, step)))

    def prox_of_loss(r: Array, step: float) -> tuple[Array, float]:
        curvature = np.mean(loss.envelope_curvature(y, r, step))
        return loss.envelope_slope(y, r, step), float(1 - step * curvature)

    def is_optimal() -> bool:
        x, subgradient = state.x, state.A1 * (state.r1 - state.x)
        distance = norm(state.r2 + state.shift - x)
        is_near = distance <= tolerance * norm(x)
        if loss.is_squared:
            # The gradient must cancel the subgradient at x and at x̂₂ alike. Rounding may hide
            # that at x̂₂, which must then be next to x: under a tiny penalty, any exact fit has a
            # tiny gradient.
            allowed = tolerance * norm(subgradient) + rounding
            slack = allowed - linear.largest * distance
            if slack >= 0 and norm(state.A2 * state.shift - subgradient) <= slack:
                return bool(norm(linear.gradient(x) + subgradient) <= allowed)
            return is_near and norm(linear.gradient(x) + subgradient) <= rounding
        # The two subgradients must cancel, and be taken at the same point. On labels, a loss
        # gradient near 0 indicates separation, not a minimizer.
        at_x = norm(F.rmatvec(state.row_gradient) + subgradient)
        cancels = at_x < tolerance * np.sqrt(gain) * norm(state.row_gradient)
        cancels |= not loss.binary and is_near and at_x <= first_weight * rounding
        return cancels and norm(state.z - F.matvec(x)) <= tolerance * (norm(state.z) + norm(y))

    A1, A2 = frozen or (None, first_weight * gain)
    r2 = np.zeros(n) + finite("start", start)
    state = Iteration(linear, prox, None if loss.is_squared else prox_of_loss, r2, A2)
    rows: list[tuple[Values, ...]] = []
    converged, verdict = False, "did not converge in"
    for iteration in range(1, max_iterations + 1):
        if not state.denoising_step(A1):
            verdict = "diverged after"
            break
        if keep_history:
            rows.append(state.record)
        state.linear_step(damping, 1.0 if frozen else max(damping, 1 - _SETTLING / iteration))
        if converged := bool(is_optimal()):
            verdict = "converged in"
            break
    message = f"VAMP {verdict} {iteration} iterations"
    return Result(converged, message, iteration, state.x, History.of(rows))
