"""`solve(..., solver="cvxpy")` against the LASSO as one would first write it in cvxpy.

Times are per call, cvxpy's compilation included; ours also includes the certificate.
"""

from functools import partial

import cvxpy as cp
import numpy as np
import problems
from timing import best_time, print_table

import spectrisk as sr
from spectrisk.penalties import Lasso
from spectrisk.solvers.convex import DAQP


def model(problem, l1):
    x = cp.Variable(problem.F.shape[1])
    loss = cp.sum_squares(problem.y - problem.F @ x) / 2
    return x, cp.Problem(cp.Minimize(loss + l1 * cp.norm1(x)))


def plain(problem):
    """One problem for each λ₁, with cvxpy's default back end and tolerances."""
    path = []
    for l1 in problem.l1:
        x, lasso = model(problem, l1)
        lasso.solve()
        path.append(x.value)
    return np.array(path)


def parametrized(problem):
    """The same with λ₁ a Parameter: one compilation, one factorization, and warm starts."""
    l1, path = cp.Parameter(nonneg=True), []
    x, lasso = model(problem, l1)
    for l1.value in problem.l1:
        lasso.solve()
        path.append(x.value)
    return np.array(path)


def dual(problem):
    """The tuned formulation through cvxpy's public interface alone."""
    N, path = problem.F.shape[1], []
    triangle = np.linalg.qr(np.c_[problem.F, problem.y], mode="r")[:N]
    F, y = triangle[:, :N], triangle[:, N]
    u, target = cp.Variable(len(F)), cp.Parameter(len(F))
    slabs = np.vstack([F.T, -F.T]) @ u <= 1
    projection = cp.Problem(cp.Minimize(cp.sum_squares(u) - 2 * target @ u), [slabs])
    for l1 in problem.l1:
        target.value = y / l1
        projection.solve(cp.DAQP, **DAQP)
        path.append((slabs.dual_value[:N] - slabs.dual_value[N:]) * l1 / 2)
    return np.array(path)


def tuned(problem):
    return sr.solve(problem.F, problem.y, Lasso(problem.l1), solver="cvxpy").x


def measure(method, batch):
    """Mean milliseconds, and the worst gap."""
    gap = max(problem.gap(method(problem)) for problem in batch)
    return 1e3 * np.mean([best_time(partial(method, problem), 0.3) for problem in batch]), gap


def rows():
    for panel, batch in [("left", problems.left_panel()), ("right", problems.right_panel(6))]:
        results = {f.__name__: measure(f, batch) for f in (plain, parametrized, dual, tuned)}
        for name, (time, gap) in results.items():
            yield panel, name, time, f"{gap:.0e}", f"{time / results['tuned'][0]:.1f}"


if __name__ == "__main__":
    print_table(["Panel", "Formulation", "ms", "Worst gap", "Time over tuned"], rows())
