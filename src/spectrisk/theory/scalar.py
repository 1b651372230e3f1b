"""The half of the formula that sees the prior and the penalty: x̂ = prox(x₀ + √τ z).

Within a component N(m, v) of the prior, r = x₀ + √τ z is m + σu with σ² = v + τ and u standard
normal, and x₀ given u is Gaussian with variance vτ/σ². So every average is one integral over u.
Arrays have one entry a point; inside, axes are (piece of the prox,) point and component.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from spectrisk.arrays import EPS, TINY, Array, Indices, Values, weighted_sum
from spectrisk.errors import ConvergenceError
from spectrisk.penalties import Penalty, PiecewiseQuadratic
from spectrisk.priors import GaussianMixture
from spectrisk.theory.quadrature import AT_KINKS, Panels, gaussian_panels

_FAR = 1e150  # stands for infinity, where 0 · ∞ must be 0. Its square is still a float
REACH = 40  # standard deviations, beyond which a normal tail underflows
_NARROW = 1e-3  # a difference of Φ over less than this loses more digits than a short series
_HALVINGS = 56  # of a bracket, which exhaust a float's 53 bits


class ScalarStep(NamedTuple):
    """Averages of the scalar estimate, each a sum of non-negative terms so that none cancels."""

    slope: Array  # 𝔼 prox′
    shrinkage: Array  # 1 − 𝔼 prox′
    excess: Array  # 𝔼 (x̂ − x₀ − slope · √τ z)², which is shrinkage² · τ₂

    def mse(self, tau: Values) -> Array:
        return self.excess + self.slope**2 * tau


class ScalarMessage(NamedTuple):
    """Averages about 0, for an estimate that may be far from μx₀. Here h = x̂ − slope · r."""

    slope: Array
    shrinkage: Array
    spread: Array  # 𝔼 h²
    drift: Array  # 𝔼 h x₀

    def overlaps(self, power: Values, mu: Values, tau: Values) -> tuple[Array, Array]:
        """𝔼 x̂x₀ and 𝔼 x̂², for a prior with this second moment."""
        overlap = self.drift + self.slope * mu * power
        seen = self.slope * (mu * (self.drift + overlap) + self.slope * tau)
        return overlap, np.maximum(self.spread + seen, 0)


def scalar_step(
    prior: GaussianMixture, penalty: Penalty, A1: Array, tau: Array, ridge: Values = 0.0
) -> ScalarStep:
    """The averages for x̂ = prox_{f/A₁}(x₀ + √τ z), where f has `ridge` · x²/2 added."""
    tau = tau[:, None]
    law = _law(penalty)(prior, penalty, 1 / A1, tau, ridge)
    unseen = prior.variances / (prior.variances + tau) * tau  # var(x₀ | r)
    excess = weighted_sum(law.excess() + law.shrinkage[:, None] ** 2 * unseen, prior.weights)
    return ScalarStep(law.slope, law.shrinkage, excess)


def scalar_message(
    prior: GaussianMixture, penalty: Penalty, A1: Array, tau: Array, mu: Array, ridge: Values = 0.0
) -> ScalarMessage:
    """As `scalar_step`, for r = μx₀ + √τ z."""
    law = _law(penalty)(prior.scaled(mu), penalty, 1 / A1, tau[:, None], ridge)
    spread, mean, slope = law.message()
    drift = prior.means * mean + mu[:, None] * prior.variances * slope  # by Stein's lemma
    weights = prior.weights
    return ScalarMessage(
        law.slope, law.shrinkage, weighted_sum(spread, weights), weighted_sum(drift, weights)
    )


def active_chances(signal: GaussianMixture, penalty: Penalty, A1: Values, tau: Values) -> Array:
    """P(x̂ ≠ 0) within each component of the law of μx₀."""
    below, above = (preimage(signal, penalty, A1, tau, x) for x in (-TINY, 0.0))
    return ndtr(below) + ndtr(-above)


def preimage(
    signal: GaussianMixture, penalty: Penalty, A1: Values, tau: Values, x: Values
) -> Array:
    """The largest r with prox(r) ≤ x, in deviations from each component's mean."""
    noise, spread = np.sqrt(tau), np.sqrt(signal.variances + np.expand_dims(tau, -1))
    reach = np.abs(signal.means).max(-1) + REACH * spread.max(-1)
    position, stride = np.zeros(np.broadcast(x, noise).shape), np.arcsinh(reach / noise)
    for _ in range(_HALVINGS):  # bisection on a logarithmic scale
        stride = stride / 2
        inside = checked_prox(penalty, noise * np.sinh(position), 1 / A1) <= x
        position = position + np.where(inside, stride, -stride)
    return ((noise * np.sinh(position))[..., None] - signal.means) / spread


def checked_prox(penalty: Penalty, v: Array, step: Values) -> Array:
    """The prox, which may be asked here for arguments that the equations never tried."""
    x = penalty.prox(v, step)
    if np.isnan(x).any():
        raise ConvergenceError(f"the prox of {type(penalty).__name__} returned NaN")
    return x


def _law(penalty: Penalty) -> Any:
    return _ClosedForm if penalty.has_closed_form else _ByQuadrature


class _ClosedForm:
    """The law of a piecewise-linear prox. Its methods give averages within each component."""

    def __init__(
        self,
        prior: GaussianMixture,
        penalty: PiecewiseQuadratic,
        step: Array,
        tau: Array,
        ridge: Values,
    ) -> None:
        low, high, slopes, self.shrinkages, self.offsets = _pieces(penalty, step, ridge)
        self.prior, self.tau, self.sigma = prior, tau, np.sqrt(prior.variances + tau)
        spans = low - prior.means, high - low, high - prior.means
        self.moments = _normal_moments(*(span / self.sigma for span in spans))
        self.slope, self.shrinkage = (
            weighted_sum((self.moments[0] * part).sum(0), prior.weights)
            for part in (slopes, self.shrinkages)
        )
        # Each piece's slope less the mean slope, from whichever of the two forms has the digits.
        slope, shrinkage = self.slope[:, None], self.shrinkage[:, None]
        self.tilt = np.where(slope < 0.5, slopes - slope, shrinkage - self.shrinkages)

    def excess(self) -> Array:
        """The part of the excess error that depends on u."""
        tilt = (self.tilt * self.tau - self.shrinkages * self.prior.variances) / self.sigma
        return self._mean_square(self.offsets - self.shrinkages * self.prior.means, tilt)

    def message(self) -> tuple[Array, Array, Array]:
        """𝔼h², 𝔼h and 𝔼h′."""
        (mass, first, _), q = self.moments, self.tilt * self.sigma
        p = self.offsets + self.tilt * self.prior.means
        return self._mean_square(p, q), (p * mass + q * first).sum(0), (self.tilt * mass).sum(0)

    def _mean_square(self, p: Array, q: Array) -> Array:
        """Of a function that is p + qu on each piece."""
        mass, first, second = self.moments
        return np.maximum(p * (p * mass + 2 * q * first) + q * q * second, 0).sum(0)


def _pieces(penalty: PiecewiseQuadratic, step: Array, ridge: Values) -> Array:
    """The prox as rows (low, high, slope, 1 − slope, offset) of its linear pieces."""
    rows: list[tuple[Values, ...]] = []
    end: Values = -np.inf
    for given in penalty.segments():
        segment = given._replace(curvature=given.curvature + ridge)
        low, high = segment.preimage(step)
        slope = 1 / (1 + step * segment.curvature)
        rows.append((end, low, 0.0, 1.0, segment.low))
        rows.append(
            (low, high, slope, step * segment.curvature * slope, -step * segment.tilt * slope)
        )
        end = high
    rows.append((end, np.inf, 0.0, 1.0, segment.high))
    rows = [row for row in rows if np.less(row[0], row[1]).any()]
    table = np.empty((5, len(rows), len(step), 1))
    for index, row in enumerate(rows):
        for column, entry in zip(table, row, strict=True):
            column[index, :, 0] = entry
    return table.clip(-_FAR, _FAR, out=table)


def _normal_moments(low: Array, width: Array, high: Array) -> tuple[Array, Array, Array]:
    """∫ uᵏ φ(u) du over [low, high] for k = 0, 1, 2, to full relative accuracy."""
    low, high = low.clip(-REACH, REACH), high.clip(-REACH, REACH)
    at_low, at_high = _density(low), _density(high)
    side = np.where(low > 0, -1.0, 1.0)  # differences are exact only in the left tail
    mass = side * (ndtr(side * high) - ndtr(side * low))
    first, second = at_low - at_high, mass + low * at_low - high * at_high
    narrow = width * (1 + np.abs(low)) < _NARROW
    if narrow.any():
        middle, spread = (low + high)[narrow] / 2, width[narrow] ** 2 / 12
        mean = middle * (1 - spread)
        mass[narrow] = width[narrow] * _density(middle) * (1 + spread * (middle**2 - 1) / 2)
        first[narrow], second[narrow] = mass[narrow] * mean, mass[narrow] * (mean**2 + spread)
    return mass, first, second


def _density(u: Array) -> Array:
    return np.exp(-(u**2) / 2) / np.sqrt(2 * np.pi)


class _ByQuadrature:
    """The same for any prox."""

    def __init__(
        self, prior: GaussianMixture, penalty: Penalty, step: Array, tau: Array, ridge: Values
    ) -> None:
        self.tau, self.sigma = tau, np.sqrt(prior.variances + tau)
        point = np.indices(self.sigma.shape)[0].ravel()
        sigmas, means, shares = (
            np.broadcast_to(values, self.sigma.shape).ravel()
            for values in (self.sigma, prior.means, prior.weights)
        )
        kept = 1 / (1 + step * ridge)

        def argument(row: Indices, u: Array) -> Array:
            return means[row, None] + sigmas[row, None] * u

        def prox(row: Indices, u: Array) -> Array:
            at = point[row, None]
            names = *penalty.path_parameters, *penalty.coefficient_parameters
            there = penalty.map(lambda values: values[at], names)
            return there.prox(argument(row, u) * kept[at], (step * kept)[at])[None]

        def allowed(first: Panels) -> Array:
            """Relative to the prox or to its move, whichever is less, but above r's rounding."""
            r, x = argument(first.row, first.u), first.values[0]
            sizes = np.sqrt([first.mean(part, part) for part in (x, r - x, r)])
            return (AT_KINKS * sizes[:2].min(0) / (shares + EPS) + EPS * sizes[2])[None]

        self.panels = panels = gaussian_panels(prox, allowed, means / sigmas)
        row, u = panels.row, panels.u
        self.x, self.r, self.point = panels.values[0], argument(row, u), point[row, None]
        # Stein's lemma, 𝔼 g′(r) = 𝔼 u (g(r) − g(m)) / σ, needs no derivative of the prox.
        rise = self.x - prox(np.arange(len(point)), np.zeros((1, 1)))[0, row]
        self.slopes = self._mean(u, rise) / self.sigma
        self.shrinkages = self._mean(u, self.r - means[row, None] - rise) / self.sigma
        self.slope, self.shrinkage = (
            np.abs(weighted_sum(part, prior.weights)) for part in (self.slopes, self.shrinkages)
        )

    def excess(self) -> Array:
        tilt = (self.shrinkage[:, None] * self.tau / self.sigma).ravel()
        error = self.x - self.r + self.panels.u * tilt[self.panels.row, None]
        return self._mean(error, error)

    def message(self) -> tuple[Array, Array, Array]:
        slope, shrinkage, x, r = self.slope[self.point], self.shrinkage[self.point], self.x, self.r
        h = np.where(slope < 0.5, x - slope * r, x - r + shrinkage * r)
        slope, shrinkage = self.slope[:, None], self.shrinkage[:, None]
        tilt = np.where(slope < 0.5, self.slopes - slope, shrinkage - self.shrinkages)
        return self._mean(h, h), self._mean(h), tilt

    def _mean(self, first: Array, second: Values = 1.0) -> Array:
        return self.panels.mean(first, second).reshape(self.sigma.shape)
