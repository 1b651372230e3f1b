"""The two replica equations, for many points at once, in the unknowns log A₂ and log τ₁."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spectrisk.arrays import Array, Values
from spectrisk.eigenvalues import Spectrum
from spectrisk.penalties import Penalty
from spectrisk.priors import GaussianMixture
from spectrisk.theory.linear import LinearStep
from spectrisk.theory.scalar import ScalarStep, has_closed_form, scalar_step

# A slope of exactly 0 or 1, and exact recovery, put the root at infinity. This keeps it finite.
TINY = 1e-100


@dataclass(frozen=True)
class Equations:
    """A flat list of points. Whatever is the same at all of them has no axis for the point."""

    spectrum: Spectrum
    prior: GaussianMixture
    penalty: Penalty
    noise_variance: Array

    @classmethod
    def flattened(
        cls, spectrum: Spectrum, prior: GaussianMixture, penalty: Penalty, noise_variance: Values
    ) -> tuple[Self, tuple[int, ...]]:
        """The points of a curve or grid, and its shape."""
        shapes = np.shape(spectrum.alpha), penalty.shape, np.shape(noise_variance)
        try:
            shape = np.broadcast_shapes(*shapes)
        except ValueError:
            names = "alpha {}, the penalty {} and noise_variance {}".format(*shapes)
            raise ValueError(f"the shapes of {names} do not broadcast") from None

        def flat(values: Array, trailing: int = 0) -> Array:
            nodes = np.shape(values)[np.ndim(values) - trailing :]
            return np.broadcast_to(values, shape + nodes).reshape(-1, *nodes)

        return cls(spectrum.map(flat), prior, penalty.map(flat), flat(noise_variance)), shape

    def __len__(self) -> int:
        return len(self.noise_variance)

    def __getitem__(self, index: Any) -> Self:
        spectrum = self.spectrum.map(lambda values, _: values[index])
        penalty = self.penalty.map(lambda values: values[index])
        return type(self)(spectrum, self.prior, penalty, self.noise_variance[index])

    @property
    def tolerance(self) -> float:
        """The largest relative residual of a solution."""
        return 1e-10 if has_closed_form(self.penalty) else 1e-8

    def steps(self, A2: Array, tau1: Array) -> tuple[LinearStep, ScalarStep]:
        linear = LinearStep(self.spectrum, A2)
        return linear, scalar_step(self.prior, self.penalty, linear.A1, tau1)

    def residuals(self, logs: Array) -> tuple[Array, Array]:
        """Both equations' log-ratios at (log A₂, log τ₁), and the larger relative residual."""
        A2, tau1 = np.exp(logs)
        linear, scalar = self.steps(A2, tau1)
        # Quadrature knows a slope to a fixed number of decimals, not of significant digits.
        floor, resolved = (TINY, 0.0) if has_closed_form(self.penalty) else (1e-13, 1e-3)
        odds = (scalar.slope + floor) / (scalar.shrinkage + floor)
        first = np.log(odds * linear.a2 / linear.a1)
        tau2 = scalar.excess / linear.a2**2
        second = np.log((linear.tau1(tau2, self.noise_variance) + TINY) / tau1)
        smaller = np.minimum(linear.a1, linear.a2)
        mismatch = np.abs(np.expm1(np.abs(first))) * smaller / (smaller + resolved)
        return np.stack([first, second]), np.maximum(mismatch, np.abs(second))

    def describe(self, index: int) -> str:
        point = self[index]
        return (
            f"alpha = {point.spectrum.alpha:g}, noise_variance = {point.noise_variance:g}, "
            + ", ".join(f"{n} = {getattr(point.penalty, n)}" for n in point.penalty.path_parameters)
        )
