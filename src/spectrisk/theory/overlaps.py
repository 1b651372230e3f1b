"""The replica equations under a covariance, which couple the modules `rows` and `signal`.

The rows give the mean curvature w and the mean square slope p² of the loss's Moreau envelope, and
the factor μ on the signal. The coefficients give the degrees of freedom and the overlaps.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from spectrisk.arrays import Array, Indices, Values
from spectrisk.losses import Loss
from spectrisk.penalties import Penalty
from spectrisk.priors import GaussianMixture
from spectrisk.theory import root
from spectrisk.theory.equations import LONG_CURVE, require_determined, require_solved
from spectrisk.theory.general import (
    FINAL_HOMOTOPY,
    LEAST_SQUARE,
    MAX_RIDGE_SHARE,
    TOLERANCE,
    require_inseparable,
    typical_snr,
)
from spectrisk.theory.points import described
from spectrisk.theory.responses import Responses, typical_curvature
from spectrisk.theory.rows import Cavity, RowStep, row_errors, row_step
from spectrisk.theory.signal import Sampled, Setting, Side

# Floors, which keep a root finite if x̂ is 0, no row is on a kink, or every row is fitted exactly.
_LEAST_DOF, _LEAST_CURVATURE, _LEAST_NOISE = 1e-30, 1e-12, 1e-14
_PEAK = 1e-4  # floor on the distance from the interpolation peak, which divides the residuals
_SAMPLE_TOLERANCE = 1e-3  # far below the variation between samples
_SECANT = 1e-3  # the Jacobian's difference step, above the error of each sample's solver


@dataclass(frozen=True)
class OverlapEquations:
    """The unknowns are the logarithms of w and p, and unless μ is 1, arcsinh(μw/p)."""

    side: Side
    which: Indices
    alpha: Array
    gain: Array  # ⟨λ⟩
    prior: GaussianMixture  # only to name a point
    penalty: Penalty
    responses: Responses
    homotopy: Values = FINAL_HOMOTOPY

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, points: Any) -> Self:
        def pick(values: Array) -> Array:
            return values[points]

        homotopy = np.broadcast_to(self.homotopy, len(self))
        parts = self.prior.map(pick), self.penalty.map(pick), self.responses[points]
        arrays = self.which[points], self.alpha[points], self.gain[points]
        return type(self)(self.side, *arrays, *parts, homotopy[points])

    def __str__(self) -> str:
        return described(self.alpha, self.prior, self.penalty, self.responses)

    @property
    def loss(self) -> Loss:
        return self.responses.loss

    @property
    def origin(self) -> Array:
        return np.array([0.0, 0, 0.5])[: 3 - self.responses.is_additive]

    @property
    def bounds(self) -> Array:
        return np.outer([-150, 150], np.ones_like(self.origin))

    def difference(self, unknowns: Array) -> Values:
        return _SECANT if isinstance(self.side, Sampled) else root.DIFFERENCE

    @cached_property
    def weight(self) -> Array:
        """The typical size of w."""
        return typical_curvature(self.loss, np.sqrt(self.responses.moments[1]))

    def residuals(self, unknowns: Array) -> tuple[Array, Array]:
        """The equations' values, in the unknowns' order, and the largest of them."""
        _, step, r, rows = self._steps(unknowns)
        responses = self.responses
        weight, slope = self.weight * np.exp(unknowns[:2]) * [np.ones(len(self)), responses.size]
        size = responses.size + np.sqrt(r.miss if responses.is_additive else r.square)
        least = np.maximum(self.homotopy, _LEAST_CURVATURE) * rows.rms_move / size
        values = [
            np.log(weight * step / (rows.shrinkage + least)),
            np.log(slope * step / rows.rms_move),
        ]
        if not responses.is_additive:
            values.append(
                unknowns[2] - np.arcsinh(rows.mu / rows.rms_move / typical_snr(responses))
            )
        # At the interpolation peak all the values tend to 0 without a root, so they are rescaled.
        distance = rows.slope + np.abs(1 - step * weight * self.alpha / self.side.rank) + _PEAK
        # It is at most 2 at a root. Far from one, a larger divisor would make a false root.
        distance = np.minimum(distance, 3)
        return np.array(values) / distance, np.abs(values).max(axis=0) / distance

    def solve(self, aim: float = np.inf) -> tuple[Array, Array]:
        """The unknowns and their residuals, or an error that names a point that fails."""
        found = root.solve(self, _STARTS, TOLERANCE, min(aim, TOLERANCE / 100), LONG_CURVE)
        return self._checked(*found, TOLERANCE)

    def solve_samples(self) -> tuple[Array, Array]:
        """As `solve`, for samples of one model. The first one's root is the others' start."""
        first = self[[0]]
        start, _ = first._checked(
            *root.solve(first, _STARTS, _SAMPLE_TOLERANCE, _SAMPLE_TOLERANCE), _SAMPLE_TOLERANCE
        )
        return self._checked(
            *root.solve_near(self, start, _STARTS, _SAMPLE_TOLERANCE), _SAMPLE_TOLERANCE
        )

    def answers(self, unknowns: Array) -> dict[str, Values]:
        setting, _, r, rows = self._steps(unknowns, scored=True)
        errors = row_errors(self.responses, rows, r) | {"prediction_error": self.alpha * rows.error}
        return errors | self.side.answers(setting)

    def _checked(self, unknowns: Array, residual: Array, tolerance: float) -> tuple[Array, Array]:
        undetermined = self.homotopy / np.minimum(self.alpha, 1) > MAX_RIDGE_SHARE * np.exp(
            unknowns[0]
        )
        require_inseparable(self, undetermined)
        require_determined(self, undetermined)
        require_solved(self, residual, tolerance)
        return unknowns, residual

    def _steps(
        self, unknowns: Array, scored: bool = False
    ) -> tuple[Setting, Array, Cavity, RowStep]:
        responses, length = self.responses, self.gain / self.alpha
        weight, noise = (
            self.weight * np.exp(unknowns[0]),
            responses.size * np.exp(unknowns[1] - unknowns[0]),
        )
        mu = np.ones(len(self))
        if not responses.is_additive:
            mu = np.sinh(unknowns[2]) * typical_snr(responses) * noise
        ridge = self.homotopy * self.weight * self.gain / np.minimum(self.alpha, 1)
        setting = Setting(
            self.which, self.penalty, weight * self.gain, mu, noise**2 / self.gain, ridge
        )
        dof, square, overlap, miss = self.side.moments(setting, responses.is_additive)
        step = (dof + _LEAST_DOF) / (self.alpha * weight)
        r = Cavity(
            length * square, length * overlap, length * (miss + self.side.unexplained[self.which])
        )
        least_square, least = (
            np.maximum(self.homotopy, f) * responses.size**2 for f in (LEAST_SQUARE, _LEAST_NOISE)
        )
        rows = row_step(responses, step, r._replace(square=r.square + least_square), least, scored)
        return setting, step, r, rows


def _by_continuation(equations: OverlapEquations) -> Array:
    """Roots by continuation from a strong ridge and much noise, where they are easy to find."""

    def family(points: Any, way: Array) -> OverlapEquations:
        return replace(equations[points], homotopy=np.exp(-way))

    start = partial(root.iterated, steps=12, longest=50)
    return root.follow(family, start, len(equations), -np.log(FINAL_HOMOTOPY))


_STARTS = root.iterated, _by_continuation
