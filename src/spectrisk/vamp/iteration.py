"""VAMP's iteration, in the messages r₁ = B₁/A₁ and r₂ = B₂/A₂, for a prox or a posterior mean.

A non-Gaussian likelihood adds a denoising step for z = Fx. As in iteratively reweighted least
squares, it gives the linear step its working responses (`target`) and their weight.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import diags_array
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from spectrisk.arrays import Array, Values, finite, require_moderate
from spectrisk.eigenvalues import Spectrum
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import decompose
from spectrisk.pooling import pools
from spectrisk.theory.linear import LinearStep
from spectrisk.transforms import Transform, is_transform

# With nothing or everything active, A₂ would be infinite or zero. A fixed point is the minimizer
# whatever A₁ and A₂ are, so keeping the mean slope this far from 0 and 1 costs no accuracy.
SLOPE_MARGIN = 1e-4
LEAST_NOISE = 1e-18  # of the power of y, for a posterior mean: rounding must stay far below it
_OVERFLOW = 1e100  # a message this large, or an A₁ this far from ⟨λ⟩, has diverged

# From a message and its variance to an estimate, and that estimate's mean slope in the message.
Denoiser = Callable[[Array, float], tuple[Array, float]]
# The same for z, with the gradient (message − estimate)/variance in place of the estimate.
RowDenoiser = Denoiser


class History(NamedTuple):
    """One row an iteration: the linear step turns (r2, A2) into (r1, A1), which give x."""

    x: Array
    r1: Array
    r2: Array
    A1: Array
    A2: Array

    @classmethod
    def of(cls, rows: list[tuple[Values, ...]]) -> "History | None":
        return cls(*map(np.array, zip(*rows, strict=True))) if rows else None


class Regression:
    """The linear step: x̂₂ minimizes weight ‖target − Fx‖² + A₂ ‖x − r₂‖²."""

    def __init__(self, F: Transform, target: Array, weight: float = 1.0) -> None:
        self.F, self.weight = F, weight
        self.pools = pools(F.s**2)
        values, counts = self.pools.means, self.pools.counts
        rank, alpha = len(F.s) / F.shape[1], F.shape[0] / F.shape[1]
        self.spectrum = Spectrum.of(values, counts, rank, alpha, values.min())
        self.gain, self.largest = float(self.spectrum.mean), float(F.s.max()) ** 2
        require_moderate("the mean eigenvalue of FᵀF", self.gain)
        self.set_target(target)

    def set_target(self, target: Array) -> None:
        self.target, self.scores = target, self.F.U.rmatvec(target)

    def averages(self, A2: float) -> LinearStep:
        return LinearStep(self.spectrum, A2 / self.weight)

    def gradient(self, x: Array) -> Array:
        """Of ‖target − Fx‖²/2."""
        return self.F.rmatvec(self.F.matvec(x) - self.target)

    def shift(self, r2: Array, A2: float, guess: Array) -> Array:
        """x̂₂ − r₂. Only `RefinedRegression` uses the `guess` of x̂₂."""
        s = self.F.s
        residual = self.scores - s * self.F.V.rmatvec(r2)
        self.update_weight(residual, A2)
        residual *= s / (s * s + A2 / self.weight)
        return self.F.V.matvec(residual)

    def update_weight(self, residual: Array, A2: float) -> None:
        """A subclass may estimate the weight here, from the residual Uᵀ(target − Fr₂)."""


class Decomposed(Transform):
    """A matrix, with singular vectors that carry the rounding of FᵀF or FFᵀ."""

    def __init__(self, matrix: Array) -> None:
        if not matrix.any():
            raise ValueError("F is all zeros")
        found = decompose(Dataset(matrix, np.zeros(len(matrix))))
        self.matrix, self.right, self.s = matrix, found.right_vectors(), np.sqrt(found.eigenvalues)
        self.V = aslinearoperator(self.right)
        self.U = aslinearoperator(matrix) @ self.V @ aslinearoperator(diags_array(1 / self.s))
        LinearOperator.__init__(self, float, matrix.shape)

    def _matvec(self, x: Array) -> Array:
        return self.matrix @ x

    def _rmatvec(self, y: Array) -> Array:
        return self.matrix.T @ y


class RefinedRegression(Regression):
    """x̂₂ as a correction to `guess` that vanishes at the minimizer.

    So a decomposition's rounding, which grows with the condition number, cannot move a fixed point.
    """

    F: Decomposed

    def shift(self, r2: Array, A2: float, guess: Array) -> Array:
        V, eigenvalues, ridge = self.F.right, self.F.s**2, A2 / self.weight
        b = ridge * (r2 - guess) - self.gradient(guess)
        along = b @ V
        if len(along) == len(b):
            return guess - r2 + V @ (along / (eigenvalues + ridge))
        # A tiny A₂ magnifies whatever rounding leaves of b along V, so that is taken out twice.
        rest = b - V @ along
        left = rest @ V
        return guess - r2 + V @ ((along + left) / (eigenvalues + ridge)) + (rest - V @ left) / ridge


class Iteration:
    """VAMP's state. An iteration is a `denoising_step` and then a `linear_step`."""

    def __init__(
        self,
        linear: Regression,
        denoise: Denoiser,
        denoise_rows: RowDenoiser | None,
        r2: Array,
        A2: float,
    ) -> None:
        self.linear, self.denoise, self.denoise_rows = linear, denoise, denoise_rows
        self.x, self.r2, self.A2, self.shift = r2, r2, A2, linear.shift(r2, A2, r2)

    def denoising_step(self, A1: float | None = None) -> bool:
        """Form r₁ from the last linear step, and denoise it. False if it has overflowed."""
        linear = self.linear
        self.A1 = A1 or linear.weight * float(linear.averages(self.A2).A1)
        self.r1 = self.r2 + self.shift * ((self.A1 + self.A2) / self.A1)
        ratio = self.A1 / linear.gain
        if not (np.abs(self.r1).max() < _OVERFLOW and 1 / _OVERFLOW < ratio < _OVERFLOW):
            return False
        self.x, self.slope = self.denoise(self.r1, 1 / self.A1)
        return True

    def linear_step(
        self,
        damping: float,
        precision_damping: float,
        extrapolate: Callable[[Array, Array], Array] | None = None,
    ) -> None:
        """Form r₂ and solve for x̂₂. A damping is the share of the old value that is kept."""
        linear = self.linear
        if self.denoise_rows:
            # The cavity field is each row's leave-one-out prediction.
            step = float(linear.averages(self.A2).row_step())
            fit = linear.F.matvec(self.r2 + self.shift)
            cavity, step = fit + step * (fit - linear.target), step / linear.weight
            self.row_gradient, slope = self.denoise_rows(cavity, step)
            self.z = cavity - step * self.row_gradient
            linear.weight = linear.weight**precision_damping * float(next_A2(1 / step, slope)) ** (
                1 - precision_damping
            )
            linear.set_target(
                _mixed(linear.target, self.z - self.row_gradient / linear.weight, damping)
            )
        self.A2 = self.A2**precision_damping * float(next_A2(self.A1, self.slope)) ** (
            1 - precision_damping
        )
        r2 = _mixed(self.r2, self.x + (self.x - self.r1) * (self.A1 / self.A2), damping)
        self.r2 = extrapolate(self.r2, r2) if extrapolate else r2
        self.shift = linear.shift(self.r2, self.A2, self.x)

    @property
    def record(self) -> tuple[Values, ...]:
        """A row of `History`, after `denoising_step`."""
        return self.x, self.r1, self.r2, self.A1, self.A2


def checked_problem(F: Any, y: ArrayLike) -> tuple[Transform, Array]:
    F = F if is_transform(F) else finite("F", F, ndim=2)
    y = finite("y", y, ndim=1)
    if len(y) != F.shape[0]:
        raise ValueError(f"F has {F.shape[0]} rows but y has {len(y)} entries")
    return F if isinstance(F, Transform) else Decomposed(F), y


def next_A2(A1: Values, slope: Values) -> Values:
    """A₂ = 1/V₁ − A₁, where V₁ is the denoiser's mean slope over A₁."""
    return A1 * (1 / np.clip(slope, SLOPE_MARGIN, 1 - SLOPE_MARGIN) - 1)


def _mixed(old: Array, new: Array, damping: float) -> Array:
    return damping * old + (1 - damping) * new if damping else new
