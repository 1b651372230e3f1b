"""The two replica equations of the squared loss, for many points at once."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spectrisk.arrays import Array, Values, require_moderate
from spectrisk.channels import GaussianNoise
from spectrisk.eigenvalues import RESOLUTION, Spectrum
from spectrisk.errors import ConvergenceError, IllPosedError
from spectrisk.penalties import Penalty, require_convex
from spectrisk.priors import GaussianMixture
from spectrisk.theory import root
from spectrisk.theory.linear import LinearStep
from spectrisk.theory.scalar import ScalarStep, scalar_step

# Exact recovery, and a slope of exactly 0 or 1, put the root at infinity. Floors keep it finite.
TAU_FLOOR = 1e-150  # in τ₁'s unit
_SLOPE_FLOOR = 1e-100
# Quadrature knows a slope to a fixed number of decimals, not of significant digits. So its floor
# is higher, and below the second number a slope's error is judged absolutely.
_QUADRATURE_FLOOR, _QUADRATURE_SLOPE = 1e-13, 1e-3
_BOUNDS = np.log([[1e-130, TAU_FLOOR / 10], [1e130, 1e40]])  # of (A₂, τ₁), well past the floors
# Where quadrature makes each step dear, a curve this long is first solved at every tenth point.
_LONG_CURVE, _STRIDE = 50, 10


@dataclass(frozen=True)
class Equations:
    """A flat list of points. Whatever is the same at all of them has no axis for the point.

    The unknowns are the logarithms of A₂ and τ₁ in `units`: the mean eigenvalue, and the squared
    size of a noisy coefficient. So no constant here depends on the caller's units.
    """

    spectrum: Spectrum
    prior: GaussianMixture
    penalty: Penalty
    noise_variance: Array
    units: Array
    bounds = _BOUNDS

    @classmethod
    def of(
        cls, spectrum: Spectrum, prior: GaussianMixture, penalty: Penalty, channel: GaussianNoise
    ) -> tuple[Self, tuple[int, ...]]:
        """The points of a curve or grid, and its shape. Refuses a model outside the theory."""
        if penalty.n_coefficients:
            given = " and ".join(penalty.coefficient_parameters)
            raise ValueError(f"the theory needs one penalty for all coefficients: drop {given}")
        shapes = np.shape(spectrum.alpha), penalty.shape, np.shape(channel.variance)
        try:
            shape = np.broadcast_shapes(*shapes)
        except ValueError:
            names = "alpha {}, the penalty {} and noise_variance {}".format(*shapes)
            raise ValueError(f"the shapes of {names} do not broadcast") from None

        def flat(values: Values, trailing: int = 0) -> Array:
            nodes = np.shape(values)[np.ndim(values) - trailing :]
            return np.broadcast_to(values, shape + nodes).reshape(-1, *nodes)

        penalty, noise, gain = penalty.map(flat), flat(channel.variance), flat(spectrum.mean)
        require_moderate("the mean eigenvalue of FᵀF", gain)
        power = prior.second_moment + noise / gain
        require_moderate("the power of the signal and the noise", power[power != 0])
        require_convex(penalty, np.sqrt(power.min()), 1 / gain.max())
        power = power + penalty.prox(np.zeros_like(gain), 1 / gain) ** 2  # as of a box far from 0
        units = np.stack([gain, np.where(power > 0, power, 1.0)])
        return cls(spectrum.map(flat), prior, penalty, noise, units), shape

    def __len__(self) -> int:
        return len(self.noise_variance)

    def __getitem__(self, points: Any) -> Self:
        spectrum = self.spectrum.map(lambda values, _: values[points])
        penalty = self.penalty.map(lambda values: values[points])
        noise, units = self.noise_variance[points], self.units[:, points]
        return type(self)(spectrum, self.prior, penalty, noise, units)

    @property
    def tolerance(self) -> float:
        """The largest relative residual of a solution."""
        return 1e-10 if self.penalty.has_closed_form else 1e-8

    def steps(self, A2: Array, tau1: Array) -> tuple[LinearStep, ScalarStep]:
        linear = LinearStep(self.spectrum, A2)
        return linear, scalar_step(self.prior, self.penalty, np.asarray(linear.A1), tau1)

    def residuals(self, unknowns: Array) -> tuple[Array, Array]:
        """Both equations as logarithms of ratios, and the larger relative residual.

        Their order matters for bracketing. At fixed τ₁ the elastic net's first equation is
        monotone in A₂, so the second stays continuous. The opposite nesting can stop on a jump.
        """
        A2, tau1 = self.units * np.exp(unknowns)
        linear, scalar = self.steps(A2, tau1)
        exact = self.penalty.has_closed_form
        floor, resolved = (_SLOPE_FLOOR, 0.0) if exact else (_QUADRATURE_FLOOR, _QUADRATURE_SLOPE)
        odds = (scalar.slope + floor) / (scalar.shrinkage + floor)
        first = np.log(odds * linear.a2 / linear.a1)
        implied = linear.tau1(scalar.excess / linear.a2**2, self.noise_variance)
        second = np.log(tau1 / (implied + TAU_FLOOR * self.units[1]))
        smaller = np.minimum(linear.a1, linear.a2)
        mismatch = np.expm1(np.abs(first)) * smaller / (smaller + resolved)
        return np.array([first, second]), np.maximum(mismatch, np.abs(second))

    def solve(self, aim: float | None = None) -> tuple[Array, Array, Array]:
        """A₂, τ₁ and the residual at every point, or an error that names one that fails."""
        with np.errstate(all="ignore"):
            start = self._start()
        unknowns, residual = root.solve(self, start, self.tolerance, aim or self.tolerance)
        A2, tau1 = self.units * np.exp(unknowns)
        # A₂ is the curvature that the penalty adds. If it vanishes, the data alone must fix x̂.
        spectrum = self.spectrum
        unresolved = spectrum.touches_zero & (A2 / spectrum.values.max(-1) < RESOLUTION)
        collapsed = unresolved | spectrum.reaches_zero & (unknowns[0] <= _BOUNDS[0, 0] + 1)
        if collapsed.any():
            raise IllPosedError(
                f"ill-posed at {self[collapsed.argmax()]}: the spectrum of FᵀF reaches 0 and the "
                "penalty does not hold the directions that the data leave free, so the estimate "
                "is not unique or its error is infinite; raise alpha or the penalty"
            )
        if not np.all(residual <= self.tolerance):
            raise ConvergenceError(
                f"the replica equations kept a residual of {residual.max():.1e} "
                f"at {self[residual.argmax()]}"
            )
        return A2, tau1, residual

    def _start(self) -> Array:
        """The unknowns from which Newton's method sets out."""
        count = len(self)
        if count >= _LONG_CURVE and not self.penalty.has_closed_form:
            known = np.linspace(0, count - 1, count // _STRIDE).astype(int)
            found, _ = root.newton(self[known], self[known]._start(), self.tolerance)
            return np.stack([np.interp(np.arange(count), known, row) for row in found])
        # From A₂ = ⟨λ⟩ and an error of a tenth of the signal, one short step of state evolution.
        gain, power = self.units
        share = self.noise_variance / gain / power
        start = np.log([np.ones(count), share + (1 - share) / 10])
        start[0] -= np.clip(self.residuals(start)[0][0], -5, 5)
        return start

    def __str__(self) -> str:
        """One point's setting."""
        values = {"alpha": self.spectrum.alpha, "noise_variance": self.noise_variance}
        values |= {name: getattr(self.penalty, name) for name in self.penalty.path_parameters}
        return ", ".join(f"{name} = {value}".removesuffix(".0") for name, value in values.items())
