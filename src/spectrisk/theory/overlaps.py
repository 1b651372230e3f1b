"""The replica equations under a covariance: the rows' side of `rows`, with a side of `signal`.

The rows hand on the loss's mean curvature w, its mean square slope p², and the gain μ.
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
    HARD,
    HELD,
    LEAST_SQUARE,
    TOLERANCE,
    require_inseparable,
    typical_clarity,
)
from spectrisk.theory.points import described
from spectrisk.theory.responses import Responses, typical_curvature
from spectrisk.theory.rows import Cavity, RowStep, row_errors, row_step
from spectrisk.theory.signal import Sampled, Setting, Side

# Floors, which keep a root finite if x̂ is 0, no row is on a kink, or every row is fitted exactly.
_LEAST_FREEDOM, _LEAST_CURVATURE, _LEAST_NOISE = 1e-30, 1e-12, 1e-14
_PEAK = 1e-4  # the least distance from the interpolation peak that is told apart
_ENOUGH = 1e-3  # a residual far below the scatter of samples
_SECANT = 1e-3  # the step of the Jacobian, above the error of a sampled side's solver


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
    softness: Values = HARD

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, points: Any) -> Self:
        def pick(values: Array) -> Array:
            return values[points]

        softness = np.broadcast_to(self.softness, len(self))
        parts = self.prior.map(pick), self.penalty.map(pick), self.responses[points]
        arrays = self.which[points], self.alpha[points], self.gain[points]
        return type(self)(self.side, *arrays, *parts, softness[points])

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
        """The unit of w."""
        return typical_curvature(self.loss, np.sqrt(self.responses.moments[1]))

    def residuals(self, unknowns: Array) -> tuple[Array, Array]:
        """The equations, each in step with its unknown, and the largest of them."""
        _, step, r, rows = self._steps(unknowns)
        given = self.responses
        weight, slope = self.weight * np.exp(unknowns[:2]) * [np.ones(len(self)), given.size]
        size = given.size + np.sqrt(r.miss if given.is_additive else r.square)
        least = np.maximum(self.softness, _LEAST_CURVATURE) * rows.pull / size
        values = [
            np.log(weight * step / (rows.shrinkage + least)),
            np.log(slope * step / rows.pull),
        ]
        if not given.is_additive:
            values.append(unknowns[2] - np.arcsinh(rows.mu / rows.pull / typical_clarity(given)))
        # Where every row is fitted and every direction is free, all these vanish together.
        distance = rows.slope + np.abs(1 - step * weight * self.alpha / self.side.rank) + _PEAK
        return np.array(values) / distance, np.abs(values).max(axis=0) / distance

    def solve(self, aim: float = np.inf) -> tuple[Array, Array]:
        """The unknowns and their residuals, or an error that names a point that fails."""
        found = root.solve(self, _STARTS, TOLERANCE, min(aim, TOLERANCE / 100), LONG_CURVE)
        return self._checked(*found, TOLERANCE)

    def solve_alike(self) -> tuple[Array, Array]:
        """As `solve`, for samples of one model. The first one's root leads to the others'."""
        first = self[[0]]
        start, _ = first._checked(*root.solve(first, _STARTS, _ENOUGH, _ENOUGH), _ENOUGH)
        return self._checked(*root.solve_near(self, start, _STARTS, _ENOUGH), _ENOUGH)

    def answers(self, unknowns: Array) -> dict[str, Values]:
        setting, _, r, rows = self._steps(unknowns, scored=True)
        errors = row_errors(self.responses, rows, r) | {"prediction_error": self.alpha * rows.error}
        return errors | self.side.answers(setting)

    def _checked(self, unknowns: Array, residual: Array, tolerance: float) -> tuple[Array, Array]:
        unheld = self.softness / np.minimum(self.alpha, 1) > HELD * np.exp(unknowns[0])
        require_inseparable(self, unheld)
        require_determined(self, unheld)
        require_solved(self, residual, tolerance)
        return unknowns, residual

    def _steps(
        self, unknowns: Array, scored: bool = False
    ) -> tuple[Setting, Array, Cavity, RowStep]:
        given, length = self.responses, self.gain / self.alpha
        weight, noise = (
            self.weight * np.exp(unknowns[0]),
            given.size * np.exp(unknowns[1] - unknowns[0]),
        )
        mu = np.ones(len(self))
        if not given.is_additive:
            mu = np.sinh(unknowns[2]) * typical_clarity(given) * noise
        ridge = self.softness * self.weight * self.gain / np.minimum(self.alpha, 1)
        setting = Setting(
            self.which, self.penalty, weight * self.gain, mu, noise**2 / self.gain, ridge
        )
        freedom, square, overlap, miss = self.side.moments(setting, given.is_additive)
        step = (freedom + _LEAST_FREEDOM) / (self.alpha * weight)
        r = Cavity(length * square, length * overlap, length * (miss + self.side.rest[self.which]))
        spread, least = (
            np.maximum(self.softness, f) * given.size**2 for f in (LEAST_SQUARE, _LEAST_NOISE)
        )
        rows = row_step(given, step, r._replace(square=r.square + spread), least, scored)
        return setting, step, r, rows


def _hardened(equations: OverlapEquations) -> Array:
    """Roots by continuation from a strong ridge and much noise, where they are easy to find."""

    def family(points: Any, way: Array) -> OverlapEquations:
        return replace(equations[points], softness=np.exp(-way))

    start = partial(root.iterated, steps=12, longest=50)
    return root.follow(family, start, len(equations), -np.log(HARD))


_STARTS = root.iterated, _hardened
