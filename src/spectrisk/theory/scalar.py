"""The half of the formula that sees the prior and the penalty: x̂ = prox(x₀ + √τ z).

Within a component N(m, v) of the prior, r = x₀ + √τ z is m + σu with σ² = v + τ and u standard
normal, and x₀ given u is Gaussian with variance vτ/σ². So every average is one integral over u.
Arrays have one entry a point; inside, axes are (piece of the prox,) point and component.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from spectrisk.arrays import Array, Values
from spectrisk.penalties import Penalty, PiecewiseQuadratic
from spectrisk.priors import GaussianMixture
from spectrisk.theory.quadrature import Rows, gaussian_panels

_FAR = 1e150  # stands for infinity, where 0 · ∞ must be 0. Its square is still a float
REACH = 40  # standard deviations, beyond which a normal tail underflows
_NARROW = 1e-3  # a difference of Φ over less than this loses more digits than a short series


class ScalarStep(NamedTuple):
    """Averages of the scalar estimate, each a sum of non-negative terms so that none cancels."""

    slope: Array  # 𝔼 prox′
    shrinkage: Array  # 1 − 𝔼 prox′
    excess: Array  # 𝔼 (x̂ − x₀ − slope · √τ z)², which is shrinkage² · τ₂

    def mse(self, tau: Values) -> Array:
        return self.excess + self.slope**2 * tau


def scalar_step(prior: GaussianMixture, penalty: Penalty, A1: Array, tau: Array) -> ScalarStep:
    """The averages for x̂ = prox_{f/A₁}(x₀ + √τ z), at each point."""
    integrate = _closed_form if penalty.has_closed_form else _by_quadrature
    tau = tau[:, None]
    slope, shrinkage, excess = integrate(prior, penalty, 1 / A1, tau)  # type: ignore[arg-type]
    unseen = (prior.variances / (prior.variances + tau) * tau) @ prior.weights  # var(x₀ | r)
    return ScalarStep(slope, shrinkage, excess @ prior.weights + shrinkage**2 * unseen)


def _closed_form(
    prior: GaussianMixture, penalty: PiecewiseQuadratic, step: Array, tau: Array
) -> tuple[Array, Array, Array]:
    low, high, slopes, shrinkages, offsets = _pieces(penalty, step)
    sigma = np.sqrt(prior.variances + tau)
    mass, first, second = _normal_moments((low - prior.means) / sigma, (high - low) / sigma,
                                          (high - prior.means) / sigma)  # fmt: skip
    slope, shrinkage = (((mass * part) @ prior.weights).sum(0) for part in (slopes, shrinkages))
    # Each piece's slope less the mean slope, from whichever of the two forms has the digits.
    tilt = np.where(slope[:, None] < 0.5, slopes - slope[:, None], shrinkage[:, None] - shrinkages)
    # On each piece, the part of the excess error that depends on u is p + qu.
    p = offsets - shrinkages * prior.means
    q = (tilt * tau - shrinkages * prior.variances) / sigma
    excess = p * (p * mass + 2 * q * first) + q * q * second
    return slope, shrinkage, np.maximum(excess, 0).sum(0)


def _pieces(penalty: PiecewiseQuadratic, step: Array) -> Array:
    """The prox as rows (low, high, slope, 1 − slope, offset) of its linear pieces."""
    rows: list[tuple[Values, ...]] = []
    end: Values = -np.inf
    for segment in penalty.segments():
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


def _by_quadrature(
    prior: GaussianMixture, penalty: Penalty, step: Array, tau: Array
) -> tuple[Array, Array, Array]:
    sigma = np.sqrt(prior.variances + tau)
    point, component = np.indices(sigma.shape).reshape(2, -1)

    def prox(row: Rows, r: Array) -> Array:
        at = point[row, None]
        return penalty.map(lambda values: values[at]).prox(r, step[at])

    means = prior.means[component]
    row, u, weights, r, x = gaussian_panels(prox, means, sigma.ravel(), prior.weights[component])

    def integral(*factors: Array) -> Array:
        panels = np.einsum("pn,pn,pn->p", weights, *factors)
        return np.bincount(row, panels, sigma.size).astype(float).reshape(sigma.shape)

    # Stein's lemma, 𝔼 g′(r) = 𝔼 u (g(r) − g(m)) / σ, needs no derivative of the prox.
    rise = x - prox(np.arange(sigma.size), means[:, None])[row]
    slope = np.abs(integral(u, rise) / sigma @ prior.weights)
    shrinkage = np.abs(integral(u, r - means[row, None] - rise) / sigma @ prior.weights)
    error = x - r + u * (shrinkage[:, None] * tau / sigma).ravel()[row, None]
    return slope, shrinkage, integral(error, error)
