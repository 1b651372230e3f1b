"""State evolution: what each iteration of undamped VAMP does as N → ∞."""

from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array, number
from spectrisk.ensembles import Ensemble
from spectrisk.errors import ConvergenceError
from spectrisk.penalties import Penalty
from spectrisk.priors import GaussianMixture
from spectrisk.theory.equations import TAU_FLOOR
from spectrisk.theory.linear import LinearStep
from spectrisk.theory.prediction import single_point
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
    """What the first iterations of `run` do as N → ∞. They may cycle, which `predict` does not.

    Parameters
    ----------
    design, prior, penalty, noise_variance
        As for `predict`, but one setting and not a curve.
    iterations : int

    Returns
    -------
    Evolution
        `mse`, `tau1`, `tau2`, `A1` and `A2`, with one entry an iteration.

    Examples
    --------
    >>> design, prior = sr.ensembles.Gaussian(2), sr.priors.GaussBernoulli(0.3)
    >>> sr.vamp.state_evolution(design, prior, sr.penalties.Lasso(0.05), 0.01, 3).mse.round(3)
    array([0.047, 0.01 , 0.009])
    """
    point, rows = single_point(design, prior, penalty, noise_variance), []
    (A2, power), tau2 = point.units, np.array([prior.second_moment])
    for iteration in range(int(number("iterations", iterations, 1))):
        with np.errstate(all="ignore"):
            linear = LinearStep(point.spectrum, A2)
            A1, tau1 = np.asarray(linear.A1), linear.tau1(tau2, noise_variance) + TAU_FLOOR * power
            scalar = scalar_step(prior, penalty, A1, tau1)
        rows.append(np.concatenate([scalar.mse(tau1), tau1, tau2, A1, A2]))
        if not np.isfinite(rows[-1]).all():
            raise ConvergenceError(f"state evolution overflowed at iteration {iteration + 1}")
        A2 = next_A2(A1, scalar.slope)
        used = A1 / (A1 + A2)  # the mean slope, unless that was at its margin
        tau2 = (scalar.excess + (scalar.slope - used) ** 2 * tau1) / (1 - used) ** 2
    return Evolution(*np.transpose(rows))
