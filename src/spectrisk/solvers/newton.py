"""Semismooth Newton steps on the optimality condition x = prox(x + step · Fᵀ(y − Fx))."""

from functools import cached_property

import numpy as np

from spectrisk.arrays import Array
from spectrisk.penalties import Penalty
from spectrisk.solvers.certificates import column_norms, fixed_point_residual
from spectrisk.solvers.ridge import shifted_solve

# Well inside the tolerance, because the error in x is the residual times a condition number.
TARGET = 1e-13
# The least curvature given to a coordinate, relative to its column's squared length.
DAMPING = 1e-11


class LeastSquares:
    """The data of a problem, with what every penalty of a path can share."""

    def __init__(self, F: Array, y: Array) -> None:
        self.F, self.y, self.norms = F, y, column_norms(F)

    @cached_property
    def gram(self) -> Array:
        return self.F.T @ self.F

    def residual(self, x: Array, penalty: Penalty) -> float:
        return fixed_point_residual(self.F, self.y, x, penalty, self.norms)

    def primal_system(self, weights: Array, b: Array) -> Array:
        """(FᵀF + diag(1/weights))⁻¹ b. Coordinates of weight 0 stay at 0."""
        free = np.flatnonzero(weights)
        if len(free) > len(self.F):
            return weights * (b - self.dual_system(weights, self.F @ (weights * b)) @ self.F)
        solution = np.zeros_like(b)
        if len(free):
            if len(b) <= len(self.F):
                gram = self.gram.take(free, 0).take(free, 1)
            else:
                columns = self.F.take(free, 1)
                gram = columns.T @ columns
            solution[free] = shifted_solve(gram, 1 / weights[free], b[free])
        return solution

    def dual_system(self, weights: Array, b: Array) -> Array:
        """(I + F diag(weights) Fᵀ)⁻¹ b."""
        free = np.flatnonzero(weights)
        if len(free) <= len(self.F):
            return b - self.F @ self.primal_system(weights, b @ self.F)
        columns = self.F.take(free, 1)
        columns *= np.sqrt(weights[free])
        return shifted_solve(columns @ columns.T, 1.0, b)


def prox_slope(penalty: Penalty, v: Array, step: Array, landing: Array) -> Array:
    """The slope of the prox at v, where it gives `landing`: in [0, 1], and 0 wherever it is flat.

    A finite difference alone would blur a nearby kink into the flat part, and lose exact zeros.
    """
    slope = np.minimum(penalty.prox_slope(v, step), 1.0)
    if ((slope > 0) & (slope < 1)).any():
        slope = slope * ((penalty.prox(v * (1 + 1e-10), step) != landing) | (v == 0))
    return np.where(slope > 1e-100, slope, 0.0)


def polish(data: LeastSquares, penalty: Penalty, x: Array, steps: int) -> tuple[Array, float]:
    """The best of up to `steps` Newton iterates from x, and its fixed-point residual.

    Where the prox is flat its output is taken, so zeros are exact and constraints hold exactly.
    """
    F, y, step = data.F, data.y, data.norms**-2
    best, least = x, np.inf
    for remaining in range(steps, -1, -1):
        v = x + step * ((y - F @ x) @ F)
        landing = penalty.prox(v, step)
        slope = prox_slope(penalty, v, step, landing)
        candidate = np.where((slope > 0) & np.isfinite(penalty.value(x)), x, landing)
        residual = data.residual(candidate, penalty)
        if residual < least:
            best, least = candidate, residual
        if least <= TARGET or not remaining:
            break
        pinned = np.where(slope > 0, 0.0, landing - x)
        b = (landing - x) / (step * np.where(slope > 0, slope, 1.0)) - (F @ pinned) @ F
        x = x + pinned + data.primal_system(step * slope / (1 - slope + DAMPING), b)
    return best, least
