"""VAMP's linear step, run on data: from a guess r₂ to a copy of x₀ in Gaussian noise."""

from functools import cached_property

import numpy as np

from spectrisk.arrays import Array
from spectrisk.inference.design import Design
from spectrisk.inference.variances import fit_variances
from spectrisk.theory.linear import LinearStep

# Relative to y's mean square. Less noise than this is not told from rounding.
LEAST_NOISE = 1e-18


class Data:
    """A design and its responses, with the noise variance if it is known.

    `grouped` says that some rows are known to belong together.
    """

    def __init__(
        self, design: Design, y: Array, noise_variance: float | None = None, grouped: bool = False
    ) -> None:
        self.design, self.y, self.grouped = design, y, grouped
        self.least_noise = LEAST_NOISE * float(np.mean(y**2))
        known = noise_variance is not None
        self.noise_variance = max(noise_variance or 0.0, self.least_noise) if known else None

    @cached_property
    def outside(self) -> Array:
        """The part of y that F cannot reach."""
        design, y = self.design, self.y
        return y - design.left(design.coordinates(y)) if design.rank < design.M else 0 * y


class Observation:
    """r₁ = x₀ + N(0, τ₁), from an r₂ whose error is independent of F's singular vectors.

    Without a `step`, the ridge strength A₂ is Δ/τ₂, which makes τ₁ least.
    """

    def __init__(self, data: Data, r2: Array, step: LinearStep | None = None) -> None:
        design, outside = data.design, data.outside
        singular = np.sqrt(design.eigenvalues)
        self.misfit = design.coordinates(data.y - design.F @ r2)
        self.squares = np.append(outside @ outside, self.misfit**2)
        self.squares += data.least_noise * design.directions[1]
        self.variances = fit = fit_variances(design, self.squares, data.noise_variance)
        self.noise_variance, self.tau2 = fit.mean(fit.noise), fit.mean(fit.tau2)
        self.step = step = step or LinearStep(design.spectrum, self.noise_variance / self.tau2)
        ridge = design.right(singular * self.misfit / (design.eigenvalues + step.A2))
        self.r1: Array = r2 + ridge / step.a1
        self.tau1 = float(step.tau1(self.tau2, self.noise_variance))

    @classmethod
    def of_fit(cls, data: Data, x: Array, l2: float = 0.0) -> "Observation":
        """The observation whose prox is the elastic net's solution x. Its r₁ is x debiased."""
        F, step = data.design.F, data.design.linear_step(float(np.count_nonzero(x)), l2)
        return cls(data, x - F.T @ (data.y - F @ x) / step.A2, step)

    @property
    def error_std(self) -> float:
        """How uncertain the split into Δ and τ₂ leaves the error of the linear step."""
        step, fit = self.step, self.variances
        return fit.std(step.a1**2 * step.tau1(fit.tau2, fit.noise) + step.a2**2 * fit.tau2)
