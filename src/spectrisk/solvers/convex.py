"""The cvxpy back end: the dual for elastic nets, and the problem as stated for the rest."""

import warnings
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.linalg import qr

from spectrisk.arrays import Array
from spectrisk.penalties import ElasticNet, Penalty
from spectrisk.solvers.certificates import MAX_GAP, MAX_RESIDUAL, duality_gap
from spectrisk.solvers.newton import LeastSquares, polish
from spectrisk.solvers.paths import members, strengths
from spectrisk.solvers.ridge import ridge

DAQP = {"primal_tol": 1e-11, "iter_limit": 100_000, "eps_prox": 0.0, "fval_bound": 1e300}
CONIC_BACK_ENDS: dict[str, dict[str, Any]] = {
    "CLARABEL": {"tol_gap_abs": 1e-13, "tol_gap_rel": 1e-13, "tol_feas": 1e-13, "max_threads": 1},
    "SCS": {"eps_abs": 1e-11, "eps_rel": 1e-11, "max_iters": 20_000},
}
POLISH_STEPS = 20


def minimize(F: Array, y: Array, penalty: Penalty) -> tuple[Array, Array]:
    """A row of x and a measure of optimality for each problem of the path."""
    if isinstance(penalty, ElasticNet):
        return _elastic_net(F, y, *strengths(penalty))
    data, path = LeastSquares(F, y), members(penalty)
    x, residuals = np.zeros((len(path), F.shape[1])), np.full(len(path), np.inf)
    for i, member in enumerate(path):
        for candidate, residual in _primal_solutions(data, member):
            x[i], residuals[i] = candidate, residual
            if residual <= MAX_RESIDUAL:
                break
    return x, residuals


def _elastic_net(F: Array, y: Array, l1: Array, l2: Array) -> tuple[Array, Array]:
    x = np.zeros((len(l1), F.shape[1]))
    if not l1.all():
        x[l1 == 0] = ridge(F, y, l2[l1 == 0])
    pending = (l1 > 0) & (l1 < np.abs(y @ F).max())
    for value in np.unique(l2[pending]):
        rows = pending & (l2 == value)
        x[rows] = _dual_path(*_as_lasso(F, y, value), l1[rows])
    gap = duality_gap(F, y, x, l1, l2)
    for i in np.flatnonzero(~(gap <= MAX_GAP)):
        for candidate, _ in _primal_solutions(LeastSquares(F, y), ElasticNet(l1[i], l2[i])):
            x[i] = candidate
            (gap[i],) = duality_gap(F, y, x[[i]], l1[[i]], l2[[i]])
            if gap[i] <= MAX_GAP:
                break
    return x, gap


def _as_lasso(F: Array, y: Array, l2: float) -> tuple[Array, Array]:
    """A LASSO problem with the same minimizers and at most N rows, triangular if it can be."""
    N = F.shape[1]
    if l2:
        F, y = np.vstack([F, np.sqrt(l2) * np.eye(N)]), np.concatenate([y, np.zeros(N)])
    triangle = qr(np.column_stack([F, y]), mode="raw", check_finite=False)[1][:N]
    return triangle[:, :N], triangle[:, N]


def _dual_path(F: Array, y: Array, l1: Array) -> Array:
    """LASSO solutions, from the multipliers of: minimize ‖u‖² − 2yᵀu/λ₁ subject to |Fᵀu| ≤ 1.

    The Hessian is diagonal, which suits DAQP's active-set method, and a slack constraint has
    a multiplier of exactly 0. A solve that fails leaves zeros, for the certificate to reject.
    """
    scale = np.abs(F).max()
    u = cp.Variable(len(F))
    slabs = (np.vstack([F.T, -F.T]) / scale) @ u <= 1
    problem = cp.Problem(cp.Minimize(cp.sum_squares(u)), [slabs])
    # Only the linear term changes along a path. Setting it in the compiled problem is several
    # times quicker than a Parameter, which rebuilds the constraints for each value.
    compiled, chain, inverse = problem.get_problem_data(cp.DAQP)
    for matrix in cp.settings.P, cp.settings.A, cp.settings.F:
        compiled[matrix] = compiled[matrix].tocsr()  # Or each solve would convert it.
    x = np.zeros((len(l1), F.shape[1]))
    for row, strength in zip(x, l1 / scale, strict=True):
        compiled[cp.settings.Q] = -2 * y / strength
        raw = chain.solver.solve_via_data(compiled, False, False, dict(DAQP))
        solution = chain.invert(raw, inverse)
        if solution.status == cp.OPTIMAL:
            above, below = solution.dual_vars[slabs.id].reshape(2, -1)
            row[:] = (above - below) * strength / (2 * scale)
    return x


def _primal_solutions(data: LeastSquares, penalty: Penalty) -> Iterator[tuple[Array, float]]:
    """Each conic back end's answer to the problem as stated, and its fixed-point residual.

    These answers are good to a few digits and have no exact zeros, until they are polished.
    """
    size = float(np.linalg.norm(data.y)) or 1.0
    z = cp.Variable(len(data.norms))
    value, constraints = penalty.expression(cp, cp.multiply(size / data.norms, z))
    loss = cp.sum_squares(data.y / size - (data.F / data.norms) @ z) / 2
    problem = cp.Problem(cp.Minimize(loss + value / size**2), constraints)
    for back_end, options in CONIC_BACK_ENDS.items():
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                problem.solve(back_end, **options)  # "May be inaccurate" is for us to judge.
        except cp.SolverError:
            continue
        if z.value is not None:
            x = np.asarray(z.value, float) * size / data.norms
            yield polish(data, penalty, x, POLISH_STEPS)
