"""The cvxpy back end: the dual for elastic nets, and the problem as stated for the rest."""

import warnings
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Dataset
from spectrisk.penalties import Penalty
from spectrisk.solvers import multipliers
from spectrisk.solvers.certificates import MAX_GAP, MAX_RESIDUAL, duality_gap
from spectrisk.solvers.design import in_thread, interruptible
from spectrisk.solvers.nets import Nets
from spectrisk.solvers.newton import LeastSquares, polish
from spectrisk.solvers.ridge import is_ridge, ridge
from spectrisk.solvers.risk import Risk

DAQP = {"primal_tol": 1e-11, "iter_limit": 100_000, "eps_prox": 0.0, "fval_bound": 1e300}
CONIC_BACK_ENDS: dict[str, dict[str, Any]] = {
    "CLARABEL": {"tol_gap_abs": 1e-13, "tol_gap_rel": 1e-13, "tol_feas": 1e-13, "max_threads": 1},
    "SCS": {"eps_abs": 1e-11, "eps_rel": 1e-11, "max_iters": 20_000},
}
POLISH_STEPS, POLISH_ROUNDS = 20, 10


def separable(data: LeastSquares, path: list[Penalty]) -> tuple[Array, Array]:
    """A row of x and its fixed-point residual for each penalty."""
    x, residuals = np.zeros((len(path), len(data.norms))), np.full(len(path), np.inf)
    for i, member in enumerate(path):
        for candidate, residual in _primal_solutions(data, member):
            x[i], residuals[i] = candidate, residual
            if residual <= MAX_RESIDUAL:
                break
    return x, residuals


def elastic_nets(data: Dataset, nets: Nets) -> tuple[Array, Array]:
    """A row of x and its duality gap for each penalty."""
    x, gap = np.zeros((len(nets), data.shape[1])), np.full(len(nets), np.inf)
    if (closed := is_ridge(data, nets)).any():
        x[closed] = ridge(data, nets[closed])
    pending = ~closed & (nets.strength(data.correlation).max(axis=1) > 1)
    by_dual = pending & (nets.l1 > 0) & (not data.is_sparse)  # DAQP's matrices are dense.
    for l2 in np.unique(nets.l2[by_dual]):
        rows = by_dual & (nets.l2 == l2)
        lasso = interruptible(partial(_as_lasso, data.F, data.y, l2 * nets.weights), data)
        x[rows] = _dual_path(lasso, nets[rows])
    tried = by_dual | ~pending
    gap[tried] = duality_gap(data, x[tried], nets[tried])
    for i in np.flatnonzero(~(gap <= MAX_GAP)):
        for candidate, _ in _primal_solutions(LeastSquares(data), nets.penalty(int(i))):
            x[i] = candidate
            (gap[i],) = duality_gap(data, x[[i]], nets[[i]])
            if gap[i] <= MAX_GAP:
                break
    return x, gap


def any_loss(risk: Risk, penalty: Penalty) -> tuple[Array, Array]:
    """A row of x and its duality gap for each penalty of a path."""
    x, gap = np.zeros((*penalty.shape, risk.width)), np.full(penalty.shape, np.inf)
    x_scale = risk.scale * np.sqrt(risk.weights.mean()) / risk.norms
    size = risk.weights.mean() * risk.curvature_scale * risk.scale**2  # of one row's loss
    for i in np.ndindex(penalty.shape):
        member, scaled, z = penalty.at(i), cp.Variable(risk.width), cp.Variable(len(risk.y))
        value, constraints = member.expression(cp, cp.multiply(x_scale, scaled))
        value += risk.weights @ risk.loss.expression(cp, risk.y, risk.scale * z)
        link = (risk.data.X * (x_scale / risk.scale)) @ scaled == z
        for _ in _attempts(cp.Problem(cp.Minimize(value / size), [link, *constraints])):
            slope = np.asarray(link.dual_value) * size / (risk.scale * risk.weights)
            start = x_scale * np.asarray(scaled.value)
            x[i], _, gap[i] = multipliers.polish(risk, member, [(start, slope)], POLISH_ROUNDS)
            if gap[i] <= MAX_GAP:
                break
    return x.reshape(-1, risk.width), gap.ravel()


def _as_lasso(F: Array, y: Array, l2: Array) -> Dataset:
    """A LASSO problem with the same minimizers and at most N rows, triangular if it can be."""
    N = F.shape[1]
    if l2.any():
        F, y = np.vstack([F, np.diag(np.sqrt(l2))]), np.concatenate([y, np.zeros(N)])
    triangle = np.asarray(np.linalg.qr(np.column_stack([F, y]), mode="r"))[:N]
    return Dataset(triangle[:, :N], triangle[:, N])


def _dual_path(data: Dataset, nets: Nets) -> Array:
    """LASSO solutions: the multipliers of minimizing ‖u‖² − 2yᵀu/λ₁ subject to |Fᵀu| ≤ weights.

    The Hessian is diagonal, which suits DAQP's active-set method, and a slack constraint has
    a multiplier of exactly 0. A solve that fails leaves zeros, for the certificate to reject.
    """
    F, scale, heaviest = data.F, np.abs(data.F).max(), nets.weights.max()
    template, chain, inverse, slabs = _compiled_dual(*F.shape)
    compiled = template | {
        cp.settings.F: sparse.csr_array(np.vstack([F.T, -F.T]) / scale),
        cp.settings.G: np.tile(nets.weights / heaviest, 2),
    }
    x = np.zeros((len(nets), F.shape[1]))
    for row, strength in zip(x, nets.l1 * heaviest / scale, strict=True):
        compiled[cp.settings.Q] = -2 * data.y / strength
        call = partial(chain.solver.solve_via_data, compiled, False, False, dict(DAQP))
        solution = chain.invert(interruptible(call, data), inverse)
        if solution.status == cp.OPTIMAL:
            above, below = solution.dual_vars[slabs].reshape(2, -1)
            row[:] = (above - below) * strength / (2 * scale)
    return x


@lru_cache(maxsize=4)
def _compiled_dual(rows: int, columns: int) -> tuple[Any, Any, Any, int]:
    """cvxpy's form of the dual at this size, and the id of its constraints.

    Setting the numbers in that form, whose layout is private, is several times quicker than
    compiling again or than a Parameter, which rebuilds the constraints.
    """
    u = cp.Variable(rows)
    slabs = sparse.eye_array(2 * columns, rows, format="csr") @ u <= 1
    problem = cp.Problem(cp.Minimize(cp.sum_squares(u)), [slabs])
    compiled, chain, inverse = problem.get_problem_data(cp.DAQP)
    for matrix in cp.settings.P, cp.settings.A:
        compiled[matrix] = compiled[matrix].tocsr()  # Or each solve would convert it.
    return compiled, chain, inverse, slabs.id


def _primal_solutions(data: LeastSquares, penalty: Penalty) -> Iterator[tuple[Array, float]]:
    """Each conic back end's answer to the problem as stated, and its fixed-point residual.

    These answers are good to a few digits and have no exact zeros, until they are polished.
    """
    size = float(np.linalg.norm(data.y)) or 1.0
    z = cp.Variable(len(data.norms))
    value, constraints = penalty.expression(cp, cp.multiply(size / data.norms, z))
    given = data.data  # from `solve`, so it is neither centred nor scaled
    F = sparse.diags_array(given.roots) @ given.X if given.is_sparse else given.F
    loss = cp.sum_squares(data.y / size - (F / data.norms) @ z) / 2
    problem = cp.Problem(cp.Minimize(loss + value / size**2), constraints)
    for _ in _attempts(problem):
        yield polish(data, penalty, np.asarray(z.value, float) * size / data.norms, POLISH_STEPS)


def _attempts(problem: cp.Problem) -> Iterator[object]:
    """Solve with each conic back end in turn, and yield after each one that finds an answer."""
    for back_end, options in CONIC_BACK_ENDS.items():
        try:
            # Whether the answer "may be inaccurate" is for the certificate to judge.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                in_thread(partial(problem.solve, back_end, **options))
        except cp.SolverError:
            continue
        if problem.variables()[0].value is not None:
            yield back_end
