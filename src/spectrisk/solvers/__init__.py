"""Minimize ½‖y − Fx‖² + Σf(xᵢ), and check the answer without trusting the solver.

Each back end has two methods. What a penalty says of itself picks one, with its certificate:

    method         needs of the penalty         certificate
    elastic_nets   as_elastic_net               the duality gap
    separable      value and prox, and for      the fixed-point residual
                   cvxpy also expression
"""

from dataclasses import dataclass
from importlib import import_module

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from spectrisk.arrays import Array, Values, bounded, finite
from spectrisk.errors import ConvergenceError
from spectrisk.linalg.dataset import Dataset, Matrix
from spectrisk.penalties import Penalty
from spectrisk.penalties.convexity import require_convex
from spectrisk.solvers.certificates import MAX_GAP, MAX_RESIDUAL
from spectrisk.solvers.design import EXTREME, dense_if_small
from spectrisk.solvers.nets import Nets
from spectrisk.solvers.newton import LeastSquares

__all__ = ["Solution", "solve"]

# Imported on first use, so that nobody pays for loading the other one.
_BACK_ENDS = {"native": "spectrisk.solvers.native", "cvxpy": "spectrisk.solvers.convex"}


@dataclass(frozen=True, eq=False)
class Solution:
    """Minimizers, and how far from optimal each can be.

    Attributes
    ----------
    x : array of shape penalty.shape + (N,)
        Zeros and bounds are exact.
    gap : float, or array of shape penalty.shape
        The relative duality gap for an elastic net (at most 1e-7), and the relative fixed-point
        residual for any other penalty (at most 1e-10).

    Examples
    --------
    >>> path = sr.solve(np.eye(3), [3, 2, 1], sr.penalties.Lasso([0.5, 2.5]))
    >>> path.x.shape, path.gap <= 1e-7
    ((2, 3), array([ True,  True]))
    """

    x: Array
    gap: Values


def solve(
    F: Matrix,
    y: ArrayLike,
    penalty: Penalty,
    solver: str = "native",
    *,
    sample_weight: ArrayLike | None = None,
) -> Solution:
    """Minimize ½ Σ wₘ (yₘ − (Fx)ₘ)² + Σ f(xᵢ), for one penalty or a path.

    Parameters
    ----------
    F : array or sparse matrix of shape (M, N)
        A large sparse F is never made dense.
    y : array of shape (M,)
    penalty : Penalty
        A convex f. Array parameters make a path, and an elastic net's `weights` scale the
        penalty of each coefficient.
    solver : {"native", "cvxpy"}
    sample_weight : array of shape (M,), at least 0, optional
        The wₘ, used as given: a weight of 2 counts its row twice.

    Returns
    -------
    Solution

    Raises
    ------
    ConvergenceError
        In place of an answer that misses its tolerance.

    Examples
    --------
    >>> lasso = sr.penalties.Lasso(1, weights=[1, 1, 0])
    >>> sr.solve(np.eye(3), [3, 0.5, 0.5], lasso, sample_weight=[2, 1, 1]).x
    array([2.5, 0. , 0.5])
    """
    data = _dataset(F, y, sample_weight)
    if not isinstance(penalty, Penalty):
        raise TypeError(f"penalty must be a Penalty such as Lasso(0.1), got {penalty!r:.60}")
    if solver not in _BACK_ENDS:
        raise ValueError(f'solver must be "native" or "cvxpy", got {solver!r}')
    back_end, shape, N = import_module(_BACK_ENDS[solver]), penalty.shape, data.shape[1]
    if strengths := penalty.as_elastic_net():
        require_convex(penalty, n_features=N)
        (x, gap), tolerance = back_end.elastic_nets(data, Nets.of(*strengths, shape, N)), MAX_GAP
    else:
        problem = LeastSquares(data)
        step = float(np.median(problem.norms)) ** -2
        require_convex(penalty, float(np.sqrt(data.y @ data.y * step)), step, N)
        members = [penalty.at(index) for index in np.ndindex(shape)]
        (x, gap), tolerance = back_end.separable(problem, members), MAX_RESIDUAL
    if not (gap <= tolerance).all():
        worst = np.argmax(gap)
        raise ConvergenceError(
            f"the {solver} solver reached a gap of {gap[worst]:.1e}, not {tolerance:g},"
            f" for {penalty.at(np.unravel_index(worst, shape))}"
        )
    return Solution(x.reshape(*shape, -1), gap.reshape(shape)[()])


def _dataset(F: Matrix, y: ArrayLike, sample_weight: ArrayLike | None) -> Dataset:
    """The checked input, without its rows of weight 0."""
    F, y = _sparse(F) if sparse.issparse(F) else finite("F", F, 2), finite("y", y, 1)
    if len(y) != F.shape[0]:
        raise ValueError(f"F has {F.shape[0]} rows but y has {len(y)} entries")
    weights = None
    if sample_weight is not None:
        weights = np.asarray(bounded("sample_weight", sample_weight))
        if weights.shape != y.shape or not weights.any():
            raise ValueError(f"sample_weight must have {len(y)} entries, and not all of them 0")
        if not weights.all():
            F, y, weights = F[weights > 0], y[weights > 0], weights[weights > 0]
    data = Dataset(F, y, weights)
    largest = np.abs(data.y).max()
    if largest and not 1 / EXTREME < largest < EXTREME:
        raise ValueError("the largest |y| must lie between 1e-100 and 1e100: rescale y")
    return dense_if_small(data)


def _sparse(F: Matrix) -> Matrix:
    """A copy in float64, stored by column, with each entry stored once."""
    if F.ndim != 2 or not min(F.shape):
        raise ValueError(f"F must be 2-dimensional and not empty, got shape {F.shape}")
    F = sparse.csc_array(F, copy=True)
    F.sum_duplicates()
    F.data = finite("F", F.data) if F.nnz else np.zeros(0)
    largest = abs(F).max(axis=0).data
    if ((largest < 1 / EXTREME) | (largest > EXTREME)).any():
        raise ValueError("a nonzero column's length must lie between 1e-100 and 1e100: rescale F")
    return F
