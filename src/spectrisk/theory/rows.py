"""The part of the formula that sees the loss and the channel: ẑ = prox_{V g(y, ·)}(r).

Here r is what the other rows predict for a row. It is Gaussian, jointly with z₀, so each label or
each component of the noise takes one integral. Arrays have one entry a point.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from spectrisk.arrays import EPS, TINY, Array, Indices, Values
from spectrisk.losses import Loss
from spectrisk.theory.points import PROBES, Points
from spectrisk.theory.quadrature import AT_KINKS, IF_SMOOTH, Panels, gaussian_panels


class RowStep(NamedTuple):
    """Averages over the rows. They give the linear step its responses, μz₀ + N(0, Δ)."""

    slope: Array  # 𝔼 prox′
    shrinkage: Array  # 1 − 𝔼 prox′
    pull: Array  # the root mean square of r − ẑ
    mu: Array  # μ · shrinkage
    excess: Array  # Δ · shrinkage²
    residual: Array  # 𝔼(ẑ − y)²
    error: Array  # 𝔼(ẑ − z₀)²


def noisy_rows(points: Points, step: Array, variance: Array, least_noise: Values = 0.0) -> RowStep:
    """For y = z₀ + noise, where r − z₀ has this variance. The loss sees r − y alone."""
    noise = np.maximum(points.noise_variances, np.reshape(least_noise, (-1, 1)))
    sigma = np.sqrt(variance[:, None] + noise)
    rows = _Rows(points.loss, np.zeros(1), step, sigma, points.noise_weights)
    # Given r − y = σu, this much of it is r − z₀ on average, and the rest has a variance.
    own = rows.spread(variance[:, None] / sigma) * rows.panels.u
    unseen = np.vecdot(noise * variance[:, None] / sigma**2, points.noise_weights)
    excess = rows.mean((rows.spread(rows.shrinkage[:, None]) * own - rows.move) ** 2)
    excess += rows.shrinkage**2 * unseen
    residual, error = rows.mean(rows.z**2), rows.mean((own - rows.move) ** 2) + unseen
    return RowStep(rows.slope, rows.shrinkage, rows.pull, rows.shrinkage, excess, residual, error)


def labelled_rows(points: Points, step: Array, square: Values, overlap: Values) -> RowStep:
    """For y = sign(z₀ + noise), where 𝔼r² = `square` and 𝔼rz₀ = `overlap`."""
    power, sigma = points.prior.second_moment * points.row_length, np.asarray(square) ** 0.5
    seen = overlap / sigma  # given r = σu, z₀ is N(seen · u, unseen)
    unseen = np.maximum(power - seen**2, EPS * power)
    sharpness = (unseen[:, None] + points.noise_variances + TINY) ** -0.5

    def chances(point: Indices, yu: Array) -> Array:
        """P(y | u), and its derivative in the mean of yz₀."""
        t = (seen[:, None] * sharpness)[point, :, None] * yu[:, None]
        weights = points.noise_weights[point, None]
        density = weights * sharpness[point, None] / np.sqrt(2 * np.pi) @ np.exp(-0.5 * t * t)
        return np.array([weights @ ndtr(t), density])[:, :, 0]

    # If the loss treats both labels alike, one of them stands for both.
    labels = np.array([1.0] if _is_even(points.loss) else [1.0, -1.0])
    shares = np.full((len(step), len(labels)), 2 / len(labels))
    rows = _Rows(points.loss, labels, step, sigma[:, None], shares, chances, seen)
    h, y = rows.spread(rows.shrinkage[:, None]) * rows.r - rows.move, rows.spread(labels)
    mu = rows.mean(-rows.move * y, rows.density)  # by Stein's lemma, in z₀ at a fixed r
    excess = rows.mean(h**2) - mu**2 * power
    fitted = mu * power + rows.slope * overlap  # 𝔼ẑz₀
    residual, error = rows.mean((rows.z - y) ** 2), rows.mean(rows.z**2) - 2 * fitted + power
    return RowStep(rows.slope, rows.shrinkage, rows.pull, mu, excess, residual, error)


def label_gain(points: Points) -> Array:
    """𝔼[yz₀]/𝔼z₀², but for a factor √(2/π). It is 0 for random labels."""
    signal = (points.prior.second_moment * points.row_length)[:, None]
    spread = np.sqrt(signal + points.noise_variances + TINY)
    return np.vecdot(points.noise_weights, 1 / spread)


def _is_even(loss: Loss) -> bool:
    loss, one = loss.map(lambda values: values[:, None, None]), np.ones(())
    return np.array_equal(loss.derivative(one, PROBES), -loss.derivative(-one, -PROBES))


class _Rows:
    """Nodes for r = σu, on axes of points and of cases: labels, or components of the noise."""

    def __init__(
        self,
        loss: Loss,
        y: Array,
        step: Array,
        sigma: Array,
        shares: Array,
        chances: Callable[[Indices, Array], Array] | None = None,
        seen: Array | None = None,
    ) -> None:
        self.shares = shares
        point = np.indices(shares.shape)[0].ravel()
        y, sigma = (np.broadcast_to(values, shares.shape).reshape(-1, 1) for values in (y, sigma))

        def moves(row: Indices, u: Array) -> Array:
            at = point[row, None]
            there = loss.map(lambda values: values[at])
            return step[at] * there.envelope_slope(y[row], sigma[row] * u, step[at])

        def functions(row: Indices, u: Array) -> Array:
            move = moves(row, u)[None]
            return np.concatenate([move, chances(point[row], y[row] * u)]) if chances else move

        kinks = loss.map(lambda values: values[point]).kinks(y[:, 0], step[point])
        central = moves(np.arange(len(point)), np.zeros((1, 1)))

        def allowed(first: Panels) -> Array:
            rise, *others = first.values[0] - central[first.row], *first.values[1:]
            sizes = [np.sqrt(first.mean(part, part)) * IF_SMOOTH for part in (rise, *others)]
            sizes[0] *= AT_KINKS / IF_SMOOTH if kinks is None else 1
            return np.array(sizes)

        edges = np.transpose(kinks) / sigma if kinks else None
        self.panels = panels = gaussian_panels(functions, allowed, np.zeros(len(point)), edges)
        self.move, self.r = panels.values[0], sigma[panels.row] * panels.u
        self.z, self.chance, score = self.r - self.move, np.ones(()), panels.u
        if seen is not None:
            self.chance, self.density = panels.values[1:]
            score = score * self.chance - y[panels.row] * self.spread(seen[:, None]) * self.density
        # Stein's lemma gives the mean slope without a derivative, so a kink does no harm.
        rise, score = self.move - central[panels.row], score / sigma[panels.row]
        self.slope, self.shrinkage = (np.abs(self.mean(f, score)) for f in (self.r - rise, rise))
        self.pull = np.sqrt(self.mean(self.move**2))

    def spread(self, values: Array) -> Array:
        """From points and cases to nodes."""
        return np.broadcast_to(values, self.shares.shape).reshape(-1, 1)[self.panels.row]

    def mean(self, values: Array, weights: Array | None = None) -> Array:
        by_case = self.panels.mean(values, self.chance if weights is None else weights)
        return np.vecdot(by_case.reshape(self.shares.shape), self.shares)
