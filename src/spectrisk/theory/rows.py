"""The part of the formula that sees the loss and the channel: ẑ = prox_{V g(y, ·)}(r).

Here r is what the other rows predict for a row. It is Gaussian, jointly with z₀, so each label,
component of the noise or pair (z₀, y) takes one integral. Arrays have one entry a point.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from spectrisk.arrays import EPS, TINY, Array, Indices, Values
from spectrisk.losses import Loss
from spectrisk.theory.quadrature import AT_KINKS, IF_SMOOTH, Panels, gaussian_panels
from spectrisk.theory.responses import PROBES, Responses, typical_curvature

# Relative to typical ones: a step at which the prox leaves r as it is, and the variance of x̂ = 0.
NO_STEP, _NO_SPREAD = 1e-60, 1e-60
_PANELS, _ROUGHNESS = (
    (10, 4),
    (IF_SMOOTH, 1e-4),
)  # (in general, where many cases' errors average out)


class RowStep(NamedTuple):
    """Averages over the rows. They give the linear step its responses, μz₀ + N(0, Δ)."""

    slope: Array  # 𝔼 prox′
    shrinkage: Array  # 1 − 𝔼 prox′
    pull: Array  # the root mean square of r − ẑ
    mu: Array  # μ · shrinkage
    excess: Array  # Δ · shrinkage²
    error: Array  # 𝔼(ẑ − z₀)²
    scores: Array  # if asked for, as in `Nodes.scores`


class Cavity(NamedTuple):
    """The law of r. Additive noise needs only `miss`, and any other channel the other two."""

    square: Values = np.nan  # 𝔼r²
    overlap: Values = np.nan  # 𝔼rz₀
    miss: Values = np.nan  # 𝔼(r − z₀)²


def row_step(
    given: Responses, step: Array, r: Cavity, least_noise: Values = 0.0, scored: bool = False
) -> RowStep:
    """The averages for any channel."""
    if given.is_additive:
        return _noisy_rows(given, step, np.asarray(r.miss), least_noise, scored)
    if given.cases is None:
        return _labelled_rows(given, step, r.square, r.overlap, scored)
    # Each point has so many cases that it fills the cache alone.
    points = enumerate(zip(*np.broadcast_arrays(step, r.square, r.overlap), strict=True))
    found = [_rows_by_case(given[[k]], s, q, m, scored) for k, (s, q, m) in points]
    return RowStep(*(np.concatenate(part, axis=-1) for part in zip(*found, strict=True)))


def row_errors(given: Responses, fitted: RowStep, fresh: Cavity) -> dict[str, Values]:
    """The errors of a `scored` step on its own rows, and on a fresh one with this law of r."""
    step = NO_STEP / typical_curvature(given.loss, np.sqrt(given.moments[1]))
    floored = fresh._replace(square=fresh.square + _NO_SPREAD * given.size**2)
    test_loss, _, test_error = row_step(
        given, step, floored, _NO_SPREAD * given.size**2, True
    ).scores
    if given.is_additive:
        test_error = given.noise_variance + fresh.miss
    elif given.cases is None:
        test_error = _wrong_labels(given, fresh)
    names = "training_loss", "training_residual", "training_error", "test_loss", "test_error"
    return dict(zip(names, (*fitted.scores, test_loss, test_error), strict=True))


def squared_errors(training: Values, test: Values) -> dict[str, Values]:
    """`row_errors` for least squares, from its two mean squared errors."""
    errors = {"training_residual": training, "training_error": training, "test_error": test}
    return errors | {"training_loss": training / 2, "test_loss": test / 2}


def _noisy_rows(
    given: Responses, step: Array, variance: Array, least_noise: Values, scored: bool
) -> RowStep:
    """For y = z₀ + noise, where r − z₀ has this variance. The loss sees r − y alone."""
    noise = np.maximum(given.noise_variances, np.reshape(least_noise, (-1, 1)))
    sigma = np.sqrt(variance[:, None] + noise)
    rows = Nodes(given.loss, np.zeros(1), step, sigma, given.noise_weights)
    # Given r − y = σu, this much of it is r − z₀ on average, and the rest has a variance.
    own = rows.spread(variance[:, None] / sigma) * rows.panels.u
    unseen = np.vecdot(noise * (variance[:, None] / sigma**2), given.noise_weights)
    excess = rows.mean((rows.spread(rows.shrinkage[:, None]) * own - rows.move) ** 2)
    excess += rows.shrinkage**2 * unseen
    error, scores = rows.mean((own - rows.move) ** 2) + unseen, rows.scores(scored)
    return RowStep(rows.slope, rows.shrinkage, rows.pull, rows.shrinkage, excess, error, scores)


def _labelled_rows(
    given: Responses, step: Array, square: Values, overlap: Values, scored: bool
) -> RowStep:
    """For y = sign(z₀ + noise), where 𝔼r² = `square` and 𝔼rz₀ = `overlap`."""
    power, sigma = given.signal, np.asarray(square) ** 0.5
    seen = overlap / sigma  # given r = σu, z₀ is N(seen · u, unseen)
    unseen = np.maximum(power - seen**2, EPS * power)
    sharpness = (unseen[:, None] + given.noise_variances + TINY) ** -0.5

    def chances(point: Indices, yu: Array) -> Array:
        """P(y | u), and its derivative in the mean of yz₀."""
        t = (seen[:, None] * sharpness)[point, :, None] * yu[:, None]
        weights = given.noise_weights[point, None]
        density = weights * sharpness[point, None] / np.sqrt(2 * np.pi) @ np.exp(-0.5 * t * t)
        return np.array([weights @ ndtr(t), density])[:, :, 0]

    # If the loss treats both labels alike, one of them stands for both.
    labels = np.array([1.0] if _is_even(given.loss) else [1.0, -1.0])
    shares = np.full((len(step), len(labels)), 2 / len(labels))
    rows = Nodes(given.loss, labels, step, sigma[:, None], shares, chances, seen, signs=scored)
    h = rows.spread(rows.shrinkage[:, None]) * rows.r - rows.move
    mu = rows.mean(-rows.move * rows.y, rows.density)  # by Stein's lemma, in z₀ at a fixed r
    excess = rows.mean(h**2) - mu**2 * power
    error = rows.mean(rows.z**2) - 2 * (mu * power + rows.slope * overlap) + power
    return RowStep(rows.slope, rows.shrinkage, rows.pull, mu, excess, error, rows.scores(scored))


def _rows_by_case(
    given: Responses, step: float, square: float, overlap: float, scored: bool
) -> RowStep:
    """For any channel, at one point. A case's Gaussian noise is taken from y and put in r."""
    (weights, z0, y, noise), lean = given.cases[0][:, None], overlap / given.signal
    variance = np.maximum(square - lean * overlap, EPS * square)  # of r, given z₀
    sigma, signs = np.sqrt(variance + noise), scored and given.binary
    where = {"centre": lean * z0, "few": True, "signs": signs}
    rows = Nodes(given.loss, y, np.full(1, step), sigma, weights, **where)
    z0, unseen = rows.spread(z0), np.vecdot(noise * (variance / sigma**2), weights)
    r = lean * z0 + rows.spread(variance / sigma) * rows.panels.u
    h = rows.shrinkage * r - rows.move
    mu = rows.mean(h * z0) / given.signal
    excess = rows.mean((h - mu * z0) ** 2) + rows.shrinkage**2 * unseen
    error = rows.mean((r - rows.move - z0) ** 2) + unseen
    return RowStep(rows.slope, rows.shrinkage, rows.pull, mu, excess, error, rows.scores(scored))


def _wrong_labels(given: Responses, r: Cavity) -> Array:
    """The share of rows whose label is not the sign of r. At r = 0, that is a half."""
    spread, size = np.sqrt(given.signal[:, None] + given.noise_variances), np.sqrt(r.square)
    along = np.divide(r.overlap, size, out=np.zeros(len(spread)), where=size > 0)
    cosine = along[:, None] / np.maximum(spread, TINY)
    return np.vecdot(given.noise_weights, np.arccos(cosine.clip(-1, 1))) / np.pi


def _is_even(loss: Loss) -> bool:
    loss, one = loss.map(lambda values: values[:, None, None]), np.ones(())
    return np.array_equal(loss.derivative(one, PROBES), -loss.derivative(-one, -PROBES))


class Nodes:
    """Nodes for r = centre + σu, on axes of points and of cases, whose weights are `shares`.

    If `signs` matter, as they do for labels, a panel ends where ẑ is 0.
    """

    def __init__(
        self,
        loss: Loss,
        y: Array,
        step: Array,
        sigma: Array,
        shares: Array,
        chances: Callable[[Indices, Array], Array] | None = None,
        seen: Array | None = None,
        centre: Values = 0.0,
        few: bool = False,
        signs: bool = False,
    ) -> None:
        self.shares, self.signs = shares, signs
        count, roughness = _PANELS[few], _ROUGHNESS[few]
        point = np.indices(shares.shape)[0].ravel()
        y, sigma, centre = (
            np.broadcast_to(values, shares.shape).reshape(-1, 1) for values in (y, sigma, centre)
        )

        def moves(row: Indices, u: Array) -> Array:
            at = point[row, None]
            there = loss.map(lambda values: values[at])
            return step[at] * there.envelope_slope(y[row], centre[row] + sigma[row] * u, step[at])

        def functions(row: Indices, u: Array) -> Array:
            move = moves(row, u)[None]
            return np.concatenate([move, chances(point[row], y[row] * u)]) if chances else move

        by_case = loss.map(lambda values: values[point])
        kinks = by_case.kinks(y[:, 0], step[point])
        central = moves(np.arange(len(point)), np.zeros((1, 1)))

        def allowed(first: Panels) -> Array:
            rise, *others = first.values[0] - central[first.row], *first.values[1:]
            sizes = [np.sqrt(first.mean(part, part)) * roughness for part in (rise, *others)]
            sizes[0] *= AT_KINKS / IF_SMOOTH if kinks is None else 1
            return np.array(sizes)

        edges = kinks or []
        if signs:
            edges = [*edges, step[point] * by_case.derivative(y[:, 0], np.zeros(len(point)))]
        cuts = (np.transpose(edges) - centre) / sigma if edges else None
        offsets = ((np.abs(centre) + np.abs(y) * (centre != 0)) / sigma)[:, 0]
        self.panels = panels = gaussian_panels(functions, allowed, offsets, cuts, count)
        self.loss, self.y = loss.map(lambda values: values[point[panels.row, None]]), y[panels.row]
        self.move, scatter = panels.values[0], sigma[panels.row] * panels.u
        self.r = centre[panels.row] + scatter
        self.z, self.chance, score = self.r - self.move, np.ones(()), panels.u
        if seen is not None:
            self.chance, self.density = panels.values[1:]
            score = score * self.chance - self.y * self.spread(seen[:, None]) * self.density
        # Stein's lemma gives the mean slope without a derivative, so a kink does no harm.
        rise, score = self.move - central[panels.row], score / sigma[panels.row]
        self.slope, self.shrinkage = (np.abs(self.mean(f, score)) for f in (scatter - rise, rise))
        self.pull = np.sqrt(self.mean(self.move**2))

    def scores(self, wanted: bool = True) -> Array:
        """The mean loss and squared residual, and the latter again or the share of wrong labels."""
        if not wanted:
            return np.empty((0, len(self.shares)))
        errors = self.loss.value(self.y, self.z), (self.loss.inverse_link(self.z) - self.y) ** 2
        is_wrong = self.y * self.z.mean(-1, keepdims=True) < np.zeros_like(self.z)
        return np.array([self.mean(f) for f in (*errors, is_wrong if self.signs else errors[1])])

    def spread(self, values: Array) -> Array:
        """From points and cases to nodes."""
        return np.broadcast_to(values, self.shares.shape).reshape(-1, 1)[self.panels.row]

    def mean(self, values: Array, weights: Array | None = None) -> Array:
        by_case = self.panels.mean(values, self.chance if weights is None else weights)
        return np.vecdot(by_case.reshape(self.shares.shape), self.shares)
