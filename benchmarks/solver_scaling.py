"""The native solver's time and memory at ten times Figure 1's sizes, and with other penalties."""

import tracemalloc
from functools import partial

import numpy as np
import problems
from timing import best_time, print_table

import spectrisk as sr
from spectrisk import ensembles, penalties


def large_cases():
    left = penalties.Lasso(np.linspace(0.01, 0.1, 10))
    yield "Figure 1, left", problems.draw(ensembles.Gaussian(2), 1000), left
    for alpha in 0.5, 0.9, 1.0:
        data = problems.draw(ensembles.UniformSingular(alpha), 2500, noise_variance=0.05)
        yield f"Figure 1, right, α = {alpha:g}", data, penalties.Lasso([1e-4, 0.1])
    data = problems.draw(ensembles.Gaussian(0.005), 100_000, rho=0.0002)
    yield "very sparse", data, penalties.Lasso(problems.relative(data, 0.1).l1)
    data = problems.draw(ensembles.Gaussian(0.2), 5000)
    yield "elastic net, support above M", data, penalties.ElasticNet(0.01, 0.1)
    yield "ridge", data, penalties.Ridge(0.1)
    yield "Huber", data, penalties.Huber(0.1, 0.3)


def large_rows():
    for name, (F, y), penalty in large_cases():
        solve = partial(sr.solve, F, y, penalty)
        seconds = best_time(solve, 0.5)
        tracemalloc.start()  # The kernels allocate nothing, so numpy's count is complete.
        solve()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield name, "{:,} × {:,}".format(*F.shape), seconds, peak / F.nbytes


OTHERS = {
    "Non-negative": penalties.NonNegativeElasticNet(0.05),
    "Box": penalties.Box(-1, 1),
    "Huber": penalties.Huber(0.1, 0.3),
    "Power 1.5": penalties.Power(0.05, 1.5),
    "Huber, 10 values": penalties.Huber(np.geomspace(0.01, 1, 10), 0.3),
}


def other_rows():
    designs = {
        "600 × 300, Gaussian": ensembles.Gaussian(2),
        "150 × 300, Gaussian": ensembles.Gaussian(0.5),
        "300 × 300, κ = 1,000": ensembles.Geometric(1, 1e3),
    }
    for name, design in designs.items():
        F, y = problems.draw(design, 300)
        yield name, *(1e3 * best_time(partial(sr.solve, F, y, p), 0.1) for p in OTHERS.values())


if __name__ == "__main__":
    sr.solve(*problems.draw(ensembles.Gaussian(0.5), 1000), penalties.Lasso([1, 1e-3]))  # Compiles.
    print_table(["Design (times in ms)", *OTHERS], other_rows())
    print_table(["Case", "F", "Seconds", "Peak memory / size of F"], large_rows())
