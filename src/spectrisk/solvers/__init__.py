"""Minimize ½‖y − Fx‖² + Σf(xᵢ), and check the answer without trusting the solver."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spectrisk.arrays import Array, Values, regression_data
from spectrisk.errors import ConvergenceError
from spectrisk.penalties import Penalty
from spectrisk.solvers.certificates import tolerance

__all__ = ["Solution", "solve"]


@dataclass(frozen=True, eq=False)
class Solution:
    """Minimizers `x`, of shape penalty.shape + (N,), and how far from optimal each can be.

    `gap` is the relative duality gap for an elastic net (at most 1e-7) and the relative
    fixed-point residual for any other penalty (at most 1e-10).
    """

    x: Array
    gap: Values


def solve(F: ArrayLike, y: ArrayLike, penalty: Penalty, solver: str = "native") -> Solution:
    """Minimize ½‖y − Fx‖² + Σf(xᵢ) for one penalty or a path, with "native" or "cvxpy".

    Raises ConvergenceError rather than return a solution that misses its tolerance.
    """
    F, y = regression_data(F, y)
    largest = np.abs(y).max()
    if largest and not 1e-100 < largest < 1e100:
        raise ValueError("the largest |y| must lie between 1e-100 and 1e100: rescale y")
    if not isinstance(penalty, Penalty):
        raise TypeError(f"penalty must be a Penalty such as Lasso(0.1), got {penalty!r:.60}")
    # Imported here, so that nobody pays for loading the other back end.
    if solver == "native":
        from spectrisk.solvers.native import minimize
    elif solver == "cvxpy":
        from spectrisk.solvers.convex import minimize
    else:
        raise ValueError(f'solver must be "native" or "cvxpy", got {solver!r}')

    shape = penalty.shape
    x, gap = minimize(F, y, penalty)
    if not (gap <= tolerance(penalty)).all():
        worst = np.argmax(gap)
        raise ConvergenceError(
            f"the {solver} solver reached a gap of {gap[worst]:.1e}, not {tolerance(penalty):g},"
            f" for {penalty.at(np.unravel_index(worst, shape))}"
        )
    return Solution(x.reshape(*shape, -1), gap.reshape(shape)[()])
