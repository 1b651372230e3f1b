"""Learn the prior and the noise level from the data, without solving a penalized problem.

This is VAMP with the posterior mean as its denoiser, and with the prior and the variances fitted
anew at each step. Every iterate is a valid observation of x₀, so there is no fixed point to miss:
stopping early costs precision only, and the reported uncertainty shows it.
"""

from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array
from spectrisk.inference.observation import Data, Observation
from spectrisk.inference.prior import Posterior, fit_prior

_MOST_STEPS = 60
_WINDOW, _PROGRESS = 3, 0.98  # stop when so many steps leave more than this share of τ₁
_STEEPEST = 0.9  # a denoiser with a larger mean slope has nothing to add to its input
_DAMPING = 0.25


class Learned(NamedTuple):
    """The sharpest observation of x₀, and the posterior that follows from it."""

    observation: Observation
    posterior: Posterior

    def error(self, x: Array) -> tuple[float, float]:
        """The estimate of ‖x − x₀‖²/N, and its standard error."""
        N, (mse, scatter) = len(x), self.posterior.loss(x)
        # The prior was fitted to the same data. Akaike's factor undoes the optimism of that, with
        # one parameter for each pair of bumps in use, and simulation sets the blur that it adds.
        fitted = np.count_nonzero(self.posterior.prior.weights > 0.25 / N) // 2
        mse *= float((N + fitted) / (N - fitted))
        blur = 2 * np.sqrt(2 / N) * mse
        return mse, float(np.linalg.norm([scatter, blur, self.observation.error_std]))


def learn(data: Data, start: Observation) -> Learned:
    """Alternate between denoising and the linear step while τ₁ falls."""
    seen, r2, history = start, None, [start.tau1]
    for steps in range(_MOST_STEPS + 1):
        posterior = Posterior(fit_prior(seen.r1, seen.tau1), seen.r1, seen.tau1)
        slope = posterior.variance / seen.tau1
        settled = steps >= _WINDOW and seen.tau1 > _PROGRESS * history[steps - _WINDOW]
        if settled or slope > _STEEPEST or steps == _MOST_STEPS:
            break
        fresh = (posterior.mean - slope * seen.r1) / (1 - slope)
        r2 = fresh if r2 is None else fresh + _DAMPING * (r2 - fresh)
        seen = Observation(data, r2)
        history.append(seen.tau1)
    return Learned(seen, Posterior(fit_prior(seen.r1, seen.tau1, frugal=True), seen.r1, seen.tau1))
