"""Minimize Σg(yₘ, (Fx)ₘ) + Σf(xᵢ), and check the answer without trusting the solver.

Each back end has three methods. The kinds of loss and penalty decide which is used:

    method         loss       needs of the penalty    certificate
    elastic_nets   squared    as_elastic_net          the duality gap
    separable      squared    value and prox          the fixed-point residual
    any_loss       any        value and prox          the duality gap

For all but the first, cvxpy also needs each one's `expression`.

Throughout, `correlation` is minus the gradient of the loss term in x. For the squared loss that is
Fᵀ(y − Fx), the columns' inner products with the residual. `slope` is the loss's derivative in each
row's fitted value, which also serves as the dual variable.
"""

from dataclasses import dataclass
from importlib import import_module
from math import prod
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from spectrisk.arrays import Array, Values, bounded, finite, real, require_in_range
from spectrisk.errors import ConvergenceError
from spectrisk.linalg.dataset import Dataset, Matrix
from spectrisk.losses import Loss, require_convex_loss
from spectrisk.penalties import Penalty, require_convex
from spectrisk.solvers.certificates import MAX_GAP, MAX_RESIDUAL
from spectrisk.solvers.design import MOST_DENSIFIED
from spectrisk.solvers.nets import Nets
from spectrisk.solvers.newton import LeastSquares
from spectrisk.solvers.risk import Risk
from spectrisk.solvers.separation import require_not_separable

__all__ = ["Solution", "solve"]

P = TypeVar("P", Loss, Penalty)

# Imported on first use, so that nobody pays for loading the other one.
_BACK_ENDS = {"native": "spectrisk.solvers.native", "cvxpy": "spectrisk.solvers.convex"}


@dataclass(frozen=True, eq=False)
class Solution:
    """Minimizers, and how far from optimal each can be.

    Attributes
    ----------
    x : array of shape path + (N,)
        `path` is the shapes of the penalty and the loss, broadcast. Zeros and bounds are exact.
    gap : float, or array of shape path
        The relative duality gap (at most 1e-7). For the squared loss with a penalty that is no
        elastic net, the relative fixed-point residual (at most 1e-10).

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
    loss: Loss | None = None,
    sample_weight: ArrayLike | None = None,
) -> Solution:
    """Minimize Σ wₘ g(yₘ, (Fx)ₘ) + Σ f(xᵢ), for one penalty or a path.

    Parameters
    ----------
    F : array or sparse matrix of shape (M, N)
        A large sparse F is never made dense.
    y : array of shape (M,)
        Labels −1 and 1 for the logistic and hinge losses.
    penalty : Penalty
        A convex f. Array parameters make a path, and an elastic net's `weights` scale the
        penalty of each coefficient.
    solver : {"native", "cvxpy"}
    loss : Loss, optional
        A convex g: by default (y − z)²/2.
    sample_weight : array of shape (M,), at least 0, optional
        The wₘ, used as given: a weight of 2 counts its row twice.

    Returns
    -------
    Solution

    Raises
    ------
    ConvergenceError
        In place of an answer that misses its tolerance.
    IllPosedError
        If unpenalized coefficients separate the labels, so that no finite estimate is unique.

    Examples
    --------
    >>> lasso = sr.penalties.Lasso(1, weights=[1, 1, 0])
    >>> sr.solve(np.eye(3), [3, 0.5, 0.5], lasso, sample_weight=[2, 1, 1]).x
    array([2.5, 0. , 0.5])
    >>> free, median = sr.penalties.Ridge(0), sr.losses.Absolute()
    >>> sr.solve(np.ones((3, 1)), [1, 2, 90], free, loss=median).x.round(6)
    array([2.])
    """
    data = _dataset(F, y, sample_weight)
    if not isinstance(penalty, Penalty):
        raise TypeError(f"penalty must be a Penalty such as Lasso(0.1), got {penalty!r:.60}")
    if solver not in _BACK_ENDS:
        raise ValueError(f'solver must be "native" or "cvxpy", got {solver!r}')
    back_end, shape, N = import_module(_BACK_ENDS[solver]), penalty.shape, data.shape[1]
    if loss is not None:
        require_convex_loss(loss, data.target, float(np.abs(data.target).mean()) or 1.0)
    if loss is not None and not loss.is_squared:
        shape = np.broadcast_shapes(shape, loss.shape)
        (x, gap), tolerance = _any_loss(back_end, data, loss, penalty, shape), MAX_GAP
    elif strengths := penalty.as_elastic_net():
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
            f"the {solver} solver reached a gap of {gap[worst]:.1e}"
            f" for {_member(penalty, shape, np.unravel_index(worst, shape))}, so it did not"
            f" converge to {tolerance:g}. A stronger penalty or standardized columns may help"
        )
    return Solution(x.reshape(*shape, -1), gap.reshape(shape)[()])


def _any_loss(
    back_end: ModuleType, data: Dataset, loss: Loss, penalty: Penalty, shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """A row of x and a gap for each position of the path."""
    if loss.shape:
        pairs = ((_member(loss, shape, i), _member(penalty, shape, i)) for i in np.ndindex(shape))
        x, gap = zip(*(_any_loss(back_end, data, *pair, ()) for pair in pairs), strict=True)
        return np.concatenate(x), np.concatenate(gap)
    risk = Risk(data, loss)
    loosest: list[Penalty]
    if strengths := penalty.as_elastic_net():  # Separation is likeliest at the weakest one.
        require_convex(penalty, n_features=risk.width)
        nets = Nets.of(*strengths, shape, risk.width)
        weakest = int(np.argmin(total := nets.l1 + nets.l2))
        loosest = [] if total[weakest] * nets.weights.min() else [nets.penalty(weakest)]
    else:
        length = float(np.median(risk.norms))
        size = risk.scale * np.sqrt(risk.weights.sum()) / length
        require_convex(penalty, size, length**-2 / risk.curvature_scale, risk.width)
        loosest = [penalty.at(index) for index in np.ndindex(shape)]
    for member in loosest:
        require_not_separable(risk, member)
    return back_end.any_loss(risk, penalty)


def _member(path: P, shape: tuple[int, ...], index: tuple[Any, ...]) -> P:
    return path.map(lambda values: np.broadcast_to(values, shape)[index])


def _dataset(F: Matrix, y: ArrayLike, sample_weight: ArrayLike | None) -> Dataset:
    """The checked input, without its rows of weight 0."""
    F, y = _sparse(F) if sparse.issparse(F) else real("F", F), finite("y", y, 1)
    # If no y is 0, a NaN or infinity in F shows in Fᵀy. That is needed anyway, so F is not scanned.
    is_unchecked = sample_weight is None and F.ndim == 2 and F.size > 0 and y.all()
    if not (is_unchecked or sparse.issparse(F)):
        finite("F", F, 2)
    if len(y) != F.shape[0]:
        raise ValueError(f"F has {F.shape[0]} rows but y has {len(y)} entries")
    weights = None
    if sample_weight is not None:
        weights = np.asarray(bounded("sample_weight", sample_weight))
        if weights.shape != y.shape or not weights.any():
            raise ValueError(f"sample_weight must have {len(y)} entries, and not all of them 0")
        if not weights.all():
            F, y, weights = F[weights > 0], y[weights > 0], weights[weights > 0]
    if sparse.issparse(F) and prod(F.shape) <= MOST_DENSIFIED:
        F = F.toarray()
    data = Dataset(F, y, weights)
    require_in_range("y", np.abs(data.y).max())
    with np.errstate(all="ignore"):
        if is_unchecked and not np.isfinite(data.correlation).all():
            finite("F", F)
    return data


def _sparse(F: Matrix) -> Matrix:
    """A copy in float64, stored by column, with each entry stored once."""
    if F.ndim != 2 or not min(F.shape):
        raise ValueError(f"F must be 2-dimensional and not empty, got shape {F.shape}")
    F = sparse.csc_array(F, copy=True)
    F.sum_duplicates()
    F.data = finite("F", F.data) if F.nnz else np.zeros(0)
    require_in_range("F", abs(F).max(axis=0).data)
    return F
