"""VAMP and Oracle-VAMP on one problem, in the messages r₁ = B₁/A₁ and r₂ = B₂/A₂.

Another loss than the squared one adds a prox on the rows, which renews the responses that the
linear step fits, and their weight.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import dnrm2 as norm  # unlike NumPy's, it cannot underflow

from spectrisk.arrays import Array, Values, finite, number, require_moderate
from spectrisk.eigenvalues import Spectrum
from spectrisk.errors import ConvergenceError
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import decompose
from spectrisk.losses import Loss, Squared, require_convex_loss
from spectrisk.penalties import Penalty, require_convex
from spectrisk.theory.linear import LinearStep
from spectrisk.theory.responses import typical_curvature

# With nothing or everything active, A₂ would be infinite or zero. A fixed point is the minimizer
# whatever A₁ and A₂ are, so keeping the mean slope this far from 0 and 1 costs no accuracy.
SLOPE_MARGIN = 1e-4
# A coordinate on a kink makes the mean slope jump, which can keep a run cycling. For the same
# reason, A₂ and the weight may adapt ever more slowly after this many iterations.
_SETTLING = 100
_OVERFLOW = 1e100  # a message this large, or an A₁ this far from ⟨λ⟩, has diverged
_ROUNDING = 1e-13  # of a gradient, relative to Fᵀy


class History(NamedTuple):
    """One row an iteration: the linear step turns (r2, A2) into (r1, A1), and the prox gives x."""

    x: Array
    r1: Array
    r2: Array
    A1: Array
    A2: Array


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
    F: ArrayLike,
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
    F : array of shape (M, N)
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
    F: ArrayLike,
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
    F: ArrayLike,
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
    F, y = finite("F", F, ndim=2), finite("y", y, ndim=1)
    if len(y) != len(F):
        raise ValueError(f"F has {len(F)} rows but y has {len(y)} entries")
    max_iterations = int(number("max_iterations", max_iterations, 1))
    tolerance = number("tolerance", tolerance)
    if not isinstance(penalty, Penalty) or penalty.shape:
        raise ValueError(f"VAMP takes one penalty, such as Lasso(0.1), got {penalty!r:.60}")
    if not F.any():
        raise ValueError("F is all zeros")
    found, n = decompose(Dataset(F, y)), F.shape[1]
    eigenvalues, V, rank = found.eigenvalues, found.right_vectors(), len(found.eigenvalues)
    spectrum = Spectrum.of(eigenvalues, np.ones(rank), rank / n, len(F) / n, eigenvalues[-1])
    gain = float(spectrum.mean)
    require_moderate("the mean eigenvalue of FᵀF", gain)
    size = norm(y) / np.sqrt(gain * n)  # of a typical coefficient
    require_moderate("the power of the signal and the noise", size**2 if size else 1.0)
    require_convex(penalty, size, 1 / gain, n)
    response = float(np.sqrt(np.mean(y**2))) or 1.0
    require_convex_loss(loss, y, response)
    if loss.shape:
        raise ValueError("VAMP takes one loss: its parameters must be single numbers")
    rounding = _ROUNDING * norm(y @ F)

    def resolvent(b: Array, A2: float) -> Array:
        """(FᵀF + A₂)⁻¹ b."""
        along = b @ V
        if rank == n:
            return V @ (along / (eigenvalues + A2))
        # A tiny A₂ magnifies whatever rounding leaves of b along V, so that is taken out twice.
        rest = b - V @ along
        left = rest @ V
        return V @ ((along + left) / (eigenvalues + A2)) + (rest - V @ left) / A2

    rows: list[tuple[Values, ...]] = []
    r2 = np.zeros(n) + finite("start", start)
    first_weight = float(typical_curvature(loss, response))
    target, weight = y, first_weight
    A2 = frozen[1] if frozen else weight * gain
    shift = resolvent((y - F @ r2) @ F, A2 / weight)  # x̂₂ − r₂
    converged, verdict = False, "did not converge in"
    for iteration in range(1, max_iterations + 1):
        linear = LinearStep(spectrum, A2 / weight)
        A1 = frozen[0] if frozen else weight * float(linear.A1)
        r1 = r2 + shift * (A1 + A2) / A1
        x = penalty.prox(r1, 1 / A1)
        if np.isnan(x).any():
            raise ConvergenceError(f"VAMP met NaN in the prox at iteration {iteration}")
        if keep_history:
            rows.append((x, r1, r2, A1, A2))
        if not (np.abs(r1).max() < _OVERFLOW and 1 / _OVERFLOW < A1 / gain < _OVERFLOW):
            verdict = "diverged after"
            break
        subgradient, fitted = A1 * (r1 - x), F @ x
        kept = max(damping, 1 - _SETTLING / iteration)
        if not loss.is_squared:
            # The prox of the loss, at what the other rows predict for each row.
            step, linear_fit = float(linear.row_step()), F @ (r2 + shift)
            cavity, step = linear_fit + step * (linear_fit - target), step / weight
            force = loss.envelope_slope(y, cavity, step)
            z, slope = cavity - step * force, 1 - step * loss.envelope_curvature(y, cavity, step)
            weight = weight**kept * float(next_A2(1 / step, slope.mean())) ** (1 - kept)
            target = damping * target + (1 - damping) * (z - force / weight)
        pull = (target - fitted) @ F
        if not frozen:
            slope = np.asarray(penalty.prox_slope(r1, 1 / A1))
            A2 = A2**kept * float(next_A2(A1, slope.mean())) ** (1 - kept)
        r2 = damping * r2 + (1 - damping) * (x - subgradient / A2)
        # x̂₂ is found as a correction to x that vanishes at the minimizer. So the decomposition's
        # rounding, which grows with the condition number, cannot move the fixed point.
        shift = x - r2 + resolvent(pull + A2 / weight * (r2 - x), A2 / weight)
        distance = norm(r2 + shift - x)
        if loss.is_squared:
            # The gradient must cancel the subgradient at x and at x̂₂ alike. Rounding may hide
            # that at x̂₂, which must then be next to x: under a tiny penalty, any exact fit has a
            # tiny gradient.
            at_x = norm(pull - subgradient)
            between = norm(A2 * shift - subgradient) + eigenvalues[0] * distance
            converged = at_x <= rounding and distance <= tolerance * norm(x)
            converged |= max(at_x, between) <= tolerance * norm(subgradient) + rounding
        else:
            # The two subgradients must cancel, and be taken at the same point. On labels, a force
            # that vanishes is no sign of a minimizer, but of separation.
            at_x, exact_fit = norm(force @ F + subgradient), distance <= tolerance * norm(x)
            converged = at_x < tolerance * np.sqrt(gain) * norm(force)
            converged |= not loss.binary and exact_fit and at_x <= first_weight * rounding
            converged &= norm(z - fitted) <= tolerance * (norm(z) + norm(y))
        if converged:
            verdict = "converged in"
            break
    history = History(*map(np.array, zip(*rows, strict=True))) if keep_history else None
    return Result(bool(converged), f"VAMP {verdict} {iteration} iterations", iteration, x, history)


def next_A2(A1: Values, slope: Values) -> Values:
    """A₂ = 1/V₁ − A₁, where V₁ is the prox's mean slope over A₁."""
    return A1 * (1 / np.clip(slope, SLOPE_MARGIN, 1 - SLOPE_MARGIN) - 1)
