"""The losses with a kink or a corner: the native solver against cvxpy, as a user would call it.

    python benchmarks/losses.py

A tenth of the responses are outliers, or a twentieth of the labels are flipped. The peer is
Clarabel with its defaults, and its answer is not checked.
"""

import cvxpy as cp
import numpy as np
from timing import best_time, print_table

import spectrisk as sr
from spectrisk import losses, penalties

LOSSES = losses.Hinge(), losses.Huber(0.3), losses.Absolute()
PENALTIES = penalties.Ridge(0.1), penalties.Lasso(0.1)


def plain(F, y, penalty, loss):
    x = cp.Variable(F.shape[1])
    objective = cp.sum(loss.expression(cp, y, F @ x)) + penalty.expression(cp, x)[0]
    cp.Problem(cp.Minimize(objective)).solve("CLARABEL")


def row(M, N, loss):
    rng = np.random.default_rng(0)
    F = sr.ensembles.Gaussian(M / N).sample(N, rng)
    z, chance = F @ sr.priors.GaussBernoulli(0.3).sample(N, rng), rng.random(M)
    y = z + rng.standard_normal(M) * np.where(chance < 0.1, 3, 0.1)
    y = np.sign(z * (chance - 0.05)) if loss.binary else y
    yield f"{M:,} × {N}, {loss.kind}"
    for penalty in PENALTIES:
        native = best_time(lambda f=penalty: sr.solve(F, y, f, loss=loss), 0.15)
        yield from (1e3 * native, best_time(lambda f=penalty: plain(F, y, f, loss), 0.1) / native)


if __name__ == "__main__":
    list(row(5, 5, LOSSES[0]))  # Imports are not timed.
    shapes = (100, 200), (600, 200), (800, 400)
    rows = (list(row(M, N, loss)) for M, N in shapes for loss in LOSSES)
    print_table(["Case", "Ridge, ms", "Speed-up", "LASSO, ms", "Speed-up"], rows)
