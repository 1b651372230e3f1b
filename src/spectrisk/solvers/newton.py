"""Semismooth Newton steps on the optimality condition x = prox(x + step · Fᵀ(y − Fx))."""

from functools import cached_property, partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Dataset
from spectrisk.penalties import Penalty
from spectrisk.solvers.certificates import fixed_point_residual
from spectrisk.solvers.design import LARGEST_GRAM, column_norms, gram, interruptible, restricted
from spectrisk.solvers.ridge import Inverse, shifted_inverse

# Well inside the tolerance, because the error in x is the residual times a condition number.
TARGET = 1e-13
# The least curvature given to a coordinate, relative to its column's squared length.
DAMPING = 1e-11
# The relative tolerance of conjugate gradients, and their most iterations.
CG_TOLERANCE, CG_STEPS = 1e-8, 2000


class LeastSquares:
    """A least-squares problem, with the column norms and Gram matrix that a path can share."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.y = data, data.y
        self.times, self.transpose_times = data.times, data.transpose_times

    @cached_property
    def norms(self) -> Array:
        return column_norms(self.data)

    @cached_property
    def gram(self) -> Array:
        return gram(self.data)

    def residual(self, x: Array, penalty: Penalty) -> float:
        return fixed_point_residual(self.data, x, penalty, self.norms)

    def primal_inverse(self, weights: Array) -> Inverse:
        """(FᵀF + diag(1/weights))⁻¹. Coordinates of weight 0 stay at 0."""
        free = weights > 0
        count = int(np.count_nonzero(free))
        if not count:
            return np.zeros_like
        if self._by_rows(count):
            dual = self.dual_inverse(weights)
            return lambda b: weights * (b - self.transpose_times(dual(self.times(weights * b))))
        if self.data.is_sparse and count > LARGEST_GRAM:
            part: Inverse = partial(_iterate, restricted(self.data, free), 1 / weights[free])
        elif len(free) <= len(self.y) and not self.data.is_sparse:
            matrix = self.gram.copy() if free.all() else self.gram[free].compress(free, 1)
            part = shifted_inverse(matrix, 1 / weights[free])
        else:
            part = shifted_inverse(gram(restricted(self.data, free)), 1 / weights[free])

        def inverse(b: Array) -> Array:
            solution = np.zeros_like(b)
            solution[free] = part(b[free])
            return solution

        return inverse

    def dual_inverse(self, weights: Array) -> Inverse:
        """(I + F diag(weights) Fᵀ)⁻¹."""
        free = np.flatnonzero(weights)
        if not self._by_rows(len(free)):
            primal = self.primal_inverse(weights)
            return lambda b: b - self.times(primal(self.transpose_times(b)))
        if self.data.is_sparse:
            return shifted_inverse(self.data.row_gram(weights), 1.0)
        columns = self.data.F if len(free) == len(weights) else self.data.F.take(free, 1)
        columns = columns * np.sqrt(weights[free])
        return shifted_inverse(interruptible(lambda: columns @ columns.T, self.data), 1.0)

    def _by_rows(self, free: int) -> bool:
        """Whether the M × M dual system is the smaller one, and small enough to factor."""
        return len(self.y) < free and not (self.data.is_sparse and len(self.y) > LARGEST_GRAM)


def _iterate(data: Dataset, shift: Array, b: Array) -> Array:
    """(FᵀF + diag(shift))⁻¹ b by conjugate gradients. An inexact result only costs Newton steps."""
    shape, diagonal = (len(b), len(b)), column_norms(data) ** 2 + shift
    matrix = LinearOperator(shape, lambda x: data.transpose_times(data.times(x)) + shift * x)
    scaling = LinearOperator(shape, lambda x: x / diagonal)
    return cg(matrix, b, rtol=CG_TOLERANCE, maxiter=CG_STEPS, M=scaling)[0]


def prox_slope(penalty: Penalty, v: Array, step: Array, proximal: Array) -> Array:
    """The slope of the prox at v, where it gives `proximal`: in [0, 1], and 0 wherever it is flat.

    A finite difference alone would blur a nearby kink into the flat part, and lose exact zeros.
    """
    slope = np.minimum(penalty.prox_slope(v, step), 1.0)
    if ((slope > 0) & (slope < 1)).any():
        slope = slope * ((penalty.prox(v * (1 + 1e-10), step) != proximal) | (v == 0))
    return np.where(slope > 1e-100, slope, 0.0)


def polish(data: LeastSquares, penalty: Penalty, x: Array, steps: int) -> tuple[Array, float]:
    """The best of up to `steps` Newton iterates from x, and its fixed-point residual.

    Where the prox is flat its output is taken, so zeros are exact and constraints hold exactly.
    """
    y, step = data.y, data.norms**-2
    best, least = x, np.inf
    for remaining in range(steps, -1, -1):
        v = x + step * data.transpose_times(y - data.times(x))
        proximal = penalty.prox(v, step)
        slope = prox_slope(penalty, v, step, proximal)
        candidate = np.where((slope > 0) & np.isfinite(penalty.value(x)), x, proximal)
        residual = data.residual(candidate, penalty)
        if residual < least:
            best, least = candidate, residual
        if least <= TARGET or not remaining:
            break
        pinned = np.where(slope > 0, 0.0, proximal - x)
        b = (proximal - x) / (step * np.where(slope > 0, slope, 1.0))
        b -= data.transpose_times(data.times(pinned))
        x = x + pinned + data.primal_inverse(step * slope / (1 - slope + DAMPING))(b)
    return best, least
