"""State evolution: what each iteration of undamped VAMP does as N → ∞."""

from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array, number
from spectrisk.ensembles import Ensemble
from spectrisk.errors import ConvergenceError
from spectrisk.penalties import Penalty, require_convex
from spectrisk.priors import GaussianMixture
from spectrisk.theory.linear import LinearStep
from spectrisk.theory.prediction import require_single
from spectrisk.theory.scalar import scalar_step
from spectrisk.vamp.algorithm import next_A2


class Evolution(NamedTuple):
    """One entry an iteration, in step with `History`. r₁ − x₀ is N(0, tau1)."""

    mse: Array
    tau1: Array
    tau2: Array
    A1: Array
    A2: Array


def state_evolution(
    design: Ensemble,
    prior: GaussianMixture,
    penalty: Penalty,
    noise_variance: float,
    iterations: int = 20,
) -> Evolution:
    """The first iterations of `run`. They may cycle; the fixed point is `predict`'s to find."""
    require_single(design, prior, penalty, noise_variance)
    spectrum, rows = design.spectrum(), []
    step = 1 / float(spectrum.mean)
    require_convex(penalty, np.sqrt(prior.second_moment + noise_variance * step), step)
    A2, tau2 = np.array([spectrum.mean]), np.array([prior.second_moment])
    for iteration in range(int(number("iterations", iterations, 1))):
        with np.errstate(all="ignore"):
            linear = LinearStep(spectrum, A2)
            A1, tau1 = linear.A1, linear.tau1(tau2, noise_variance) + np.finfo(float).tiny
            scalar = scalar_step(prior, penalty, A1, tau1)
        rows.append(np.concatenate([scalar.mse(tau1), tau1, tau2, A1, A2]))
        if not np.isfinite(rows[-1]).all():
            raise ConvergenceError(f"state evolution overflowed at iteration {iteration + 1}")
        A2 = next_A2(A1, scalar.slope)
        used = A1 / (A1 + A2)  # the mean slope, unless that was at its margin
        tau2 = (scalar.excess + (scalar.slope - used) ** 2 * tau1) / (1 - used) ** 2
    return Evolution(*np.transpose(rows))
