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


def tuned(problem):
    return sr.solve(problem.F, problem.y, Lasso(problem.l1), solver="cvxpy").x


def measure(method, batch):
    """Mean milliseconds, and the worst gap."""
    gap = max(problem.gap(method(problem)) for problem in batch)
    return 1e3 * np.mean([best_time(partial(method, problem), 0.3) for problem in batch]), gap


def rows():
    for panel, batch in [("left", problems.left_panel()), ("right", problems.right_panel(6))]:
        results = {f.__name__: measure(f, batch) for f in (plain, parametrized, tuned)}
        for name, (time, gap) in results.items():
            yield panel, name, time, f"{gap:.0e}", f"{time / results['tuned'][0]:.1f}"


if __name__ == "__main__":
    print_table(["Panel", "Formulation", "ms", "Worst gap", "Time over tuned"], rows())
