"""The two replica equations of the squared loss, for many points at once."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spectrisk.arrays import Array, Flags, Values
from spectrisk.eigenvalues import RESOLUTION
from spectrisk.errors import ConvergenceError, IllPosedError
from spectrisk.theory import root
from spectrisk.theory.linear import LinearStep
from spectrisk.theory.points import Points
from spectrisk.theory.rows import squared_errors
from spectrisk.theory.scalar import ScalarStep, scalar_step

# Exact recovery, and a slope of exactly 0 or 1, put the root at infinity. Floors keep it finite.
TAU_FLOOR = 1e-150  # in τ₁'s unit
_SLOPE_FLOOR = 1e-100
# Quadrature knows a slope to a fixed number of decimals, not of significant digits. So its floor
# is higher, and below the second number a slope's error is judged absolutely.
_QUADRATURE_FLOOR, QUADRATURE_SLOPE = 1e-13, 1e-3
# From this many points on, a first pass over a few of them pays. A closed form needs more.
LONG_CURVE, _CHEAPER = 50, 10
_FADING = 4  # the added ridge fades this much faster than the noise, which smooths its way out
_BOUNDS = np.log([[1e-130, TAU_FLOOR / 10], [1e130, 1e40]])  # of (A₂, τ₁), well past the floors


@dataclass(frozen=True)
class Equations:
    """The unknowns are the logarithms of A₂ and τ₁, in the points' units."""

    points: Points
    ridge: Values = 0.0  # added to the penalty
    bounds = _BOUNDS

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, points: Any) -> Self:
        ridge = self.ridge[points] if isinstance(self.ridge, np.ndarray) else self.ridge
        return type(self)(self.points[points], ridge)

    @property
    def is_exact(self) -> bool:
        """Whether no average needs quadrature."""
        return self.points.penalty.has_closed_form

    def difference(self, unknowns: Array) -> Values:
        return root.DIFFERENCE

    def residuals(self, unknowns: Array) -> tuple[Array, Array]:
        """Both equations as logarithms of ratios, and the larger relative residual."""
        tau1, linear, scalar = self._steps(unknowns)
        first, mismatch = slope_equation(scalar.slope, scalar.shrinkage, linear, self.is_exact)
        implied = linear.tau1(scalar.excess / linear.a2**2, self.points.noise_variance)
        second = np.log(tau1 / (implied + TAU_FLOOR * self.points.units[1]))
        return np.array([first, second]), np.maximum(mismatch, np.abs(second))

    def solve(self, aim: float = np.inf) -> tuple[Array, Array]:
        """The unknowns and their residuals, or an error that names a point that fails."""
        tolerance = 1e-10 if self.is_exact else 1e-8
        long_curve = LONG_CURVE * (_CHEAPER if self.is_exact else 1)
        starts = _typical, _hardened
        unknowns, residual = root.solve(self, starts, tolerance, min(aim, tolerance), long_curve)
        # A₂ is the curvature that the penalty adds. If it vanishes, the data alone must fix x̂.
        spectrum, A2 = self.points.spectrum, self.points.units[0] * np.exp(unknowns[0])
        unresolved = spectrum.touches_zero & (A2 / spectrum.values.max(-1) < RESOLUTION)
        collapsed = unresolved | spectrum.reaches_zero & (unknowns[0] <= _BOUNDS[0, 0] + 1)
        require_determined(self.points, collapsed)
        require_solved(self.points, residual, tolerance)
        return unknowns, residual

    def answers(self, unknowns: Array) -> dict[str, Values]:
        tau1, linear, scalar = self._steps(unknowns)
        tau2, noise = scalar.excess / linear.a2**2, self.points.noise_variance
        test_error = noise + scalar.mse(tau1) * self.points.row_length
        return squared_errors(linear.training_residual(tau2, noise), test_error) | {
            "mse": scalar.mse(tau1),
            "prediction_error": linear.prediction_error(tau2, noise),
            "V": linear.V,
            "A1": linear.A1,
            "A2": linear.A2,
            "mu": np.ones(len(self)),
            "tau1": tau1,
            "tau2": tau2,
        }

    def _steps(self, unknowns: Array) -> tuple[Array, LinearStep, ScalarStep]:
        points = self.points
        A2, tau1 = points.units * np.exp(unknowns)
        linear = LinearStep(points.spectrum, A2)
        A1 = np.asarray(linear.A1)
        return tau1, linear, scalar_step(points.prior, points.penalty, A1, tau1, self.ridge)


def _typical(equations: Equations) -> Array:
    """From A₂ = ⟨λ⟩ and an error of a tenth of the signal, a short step of state evolution."""
    gain, power = equations.points.units
    share = equations.points.noise_variance / gain / power
    start = np.log([np.ones(len(equations)), share + (1 - share) / 10])
    start[0] -= np.clip(equations.residuals(start)[0][0], -5, 5)
    return start


def _hardened(equations: Equations) -> Array:
    """Roots by continuation from a strong ridge and much noise, where they are easy to find.

    Without noise, the equations are flat between failure and recovery, and Newton's method stalls.
    """

    def family(at: Any, way: Array) -> Equations:
        points, soft = equations.points[at], np.exp(-way)
        noise = points.responses.noise_variances + (soft * points.units.prod(axis=0))[:, None]
        noisier = replace(points.responses, noise_variances=noise)
        return Equations(replace(points, responses=noisier), soft**_FADING * points.units[0])

    return root.follow(family, _typical, len(equations), -np.log(TAU_FLOOR))


def slope_equation(
    slope: Array, shrinkage: Array, linear: LinearStep, exact: bool
) -> tuple[Array, Array]:
    """𝔼 prox′ = a₁ as the logarithm of a ratio of odds, and its relative residual."""
    floor, resolved = (_SLOPE_FLOOR, 0.0) if exact else (_QUADRATURE_FLOOR, QUADRATURE_SLOPE)
    odds = (slope + floor) / (shrinkage + floor)
    value, smaller = np.log(odds * linear.a2 / linear.a1), np.minimum(linear.a1, linear.a2)
    return value, np.expm1(np.abs(value)) * smaller / (smaller + resolved)


def require_determined(points: Any, loose: Flags) -> None:
    if loose.any():
        raise IllPosedError(
            f"ill-posed at {points[loose.argmax()]}: the spectrum of FᵀF reaches 0 and the "
            "penalty does not hold the directions that the data leave free, so the estimate "
            "is not unique or its error is infinite; raise alpha or the penalty (a tiny l2 gives "
            "the solution of least norm)"
        )


def require_solved(points: Any, residual: Array, tolerance: float) -> None:
    if not np.all(residual <= tolerance):
        raise ConvergenceError(
            f"the replica equations kept a residual of {residual.max():.1e} "
            f"at {points[residual.argmax()]}"
        )
