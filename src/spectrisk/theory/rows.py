"""The part of the formula that sees the loss and the channel: ẑ = prox_{V g(y, ·)}(r).

Here r is a row's leave-one-out prediction. It is Gaussian, jointly with z₀, so each label,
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

# Relative to typical values: a step so small that the prox is the identity, and a floor on var r.
NO_STEP, _LEAST_VARIANCE = 1e-60, 1e-60
# The quadrature's first panels and its tolerance: by default, and if `coarse`.
_PANELS, _TOLERANCE = (10, 4), (IF_SMOOTH, 1e-4)


class RowStep(NamedTuple):
    """Averages over the rows. They give the linear step its responses, μz₀ + N(0, Δ)."""

    slope: Array  # 𝔼 prox′
    shrinkage: Array  # 1 − 𝔼 prox′
    rms_move: Array  # the root mean square of r − ẑ
    mu: Array  # μ · shrinkage
    excess: Array  # Δ · shrinkage²
    error: Array  # 𝔼(ẑ − z₀)²
    scores: Array  # if asked for, as in `Nodes.scores`


class Cavity(NamedTuple):
    """The law of the leave-one-out prediction r.

    Additive noise needs only `miss`, and any other channel the other two.
    """

    square: Values = np.nan  # 𝔼r²
    overlap: Values = np.nan  # 𝔼rz₀
    miss: Values = np.nan  # 𝔼(r − z₀)²


def row_step(
    responses: Responses, step: Array, r: Cavity, least_noise: Values = 0.0, scored: bool = False
) -> RowStep:
    """The averages for any channel."""
    if responses.is_additive:
        return _noisy_rows(responses, step, np.asarray(r.miss), least_noise, scored)
    if responses.cases is None:
        return _labelled_rows(responses, step, r.square, r.overlap, scored)
    # One point at a time, since the quadrature nodes of one already fill the processor's cache.
    points = enumerate(zip(*np.broadcast_arrays(step, r.square, r.overlap), strict=True))
    found = [_rows_by_case(responses[[k]], s, q, m, scored) for k, (s, q, m) in points]
    return RowStep(*(np.concatenate(part, axis=-1) for part in zip(*found, strict=True)))


def row_errors(responses: Responses, fitted: RowStep, fresh: Cavity) -> dict[str, Values]:
    """The errors of a `scored` step on its own rows, and on a fresh one with this law of r."""
    step = NO_STEP / typical_curvature(responses.loss, np.sqrt(responses.moments[1]))
    floored = fresh._replace(square=fresh.square + _LEAST_VARIANCE * responses.size**2)
    test_loss, _, test_error = row_step(
        responses, step, floored, _LEAST_VARIANCE * responses.size**2, True
    ).scores
    if responses.is_additive:
        test_error = responses.noise_variance + fresh.miss
    elif responses.cases is None:
        test_error = _wrong_labels(responses, fresh)
    names = "training_loss", "training_residual", "training_error", "test_loss", "test_error"
    return dict(zip(names, (*fitted.scores, test_loss, test_error), strict=True))


def squared_errors(training: Values, test: Values) -> dict[str, Values]:
    """`row_errors` for least squares, from its two mean squared errors."""
    errors = {"training_residual": training, "training_error": training, "test_error": test}
    return errors | {"training_loss": training / 2, "test_loss": test / 2}


def _noisy_rows(
    responses: Responses, step: Array, variance: Array, least_noise: Values, scored: bool
) -> RowStep:
    """For y = z₀ + noise, where r − z₀ has this variance. The loss sees r − y alone."""
    noise = np.maximum(responses.noise_variances, np.reshape(least_noise, (-1, 1)))
    sigma = np.sqrt(variance[:, None] + noise)
    rows = Nodes(responses.loss, np.zeros(1), step, sigma, responses.noise_weights)
    # The mean and the variance of r − z₀, given r − y = σu.
    explained = rows.at_nodes(variance[:, None] / sigma) * rows.panels.u
    unexplained = np.vecdot(noise * (variance[:, None] / sigma**2), responses.noise_weights)
    excess = rows.mean((rows.at_nodes(rows.shrinkage[:, None]) * explained - rows.move) ** 2)
    excess += rows.shrinkage**2 * unexplained
    error, scores = rows.mean((explained - rows.move) ** 2) + unexplained, rows.scores(scored)
    return RowStep(rows.slope, rows.shrinkage, rows.rms_move, rows.shrinkage, excess, error, scores)


def _labelled_rows(
    responses: Responses, step: Array, square: Values, overlap: Values, scored: bool
) -> RowStep:
    """For y = sign(z₀ + noise), where 𝔼r² = `square` and 𝔼rz₀ = `overlap`."""
    power, sigma = responses.signal, np.asarray(square) ** 0.5
    z0_slope = overlap / sigma  # given r = σu, z₀ is N(z0_slope · u, unexplained)
    unexplained = np.maximum(power - z0_slope**2, EPS * power)
    inverse_sd = (unexplained[:, None] + responses.noise_variances + TINY) ** -0.5

    def likelihood(point: Indices, yu: Array) -> Array:
        """P(y | u), and its derivative in the mean of yz₀."""
        t = (z0_slope[:, None] * inverse_sd)[point, :, None] * yu[:, None]
        weights = responses.noise_weights[point, None]
        density = weights * inverse_sd[point, None] / np.sqrt(2 * np.pi) @ np.exp(-0.5 * t * t)
        return np.array([weights @ ndtr(t), density])[:, :, 0]

    # If the loss treats both labels alike, one of them stands for both.
    labels = np.array([1.0] if _is_even(responses.loss) else [1.0, -1.0])
    shares = np.full((len(step), len(labels)), 2 / len(labels))
    rows = Nodes(
        responses.loss, labels, step, sigma[:, None], shares, likelihood, z0_slope, signs=scored
    )
    h = rows.at_nodes(rows.shrinkage[:, None]) * rows.r - rows.move
    mu = rows.mean(-rows.move * rows.y, rows.density)  # by Stein's lemma, in z₀ at a fixed r
    excess = rows.mean(h**2) - mu**2 * power
    error = rows.mean(rows.z**2) - 2 * (mu * power + rows.slope * overlap) + power
    return RowStep(
        rows.slope, rows.shrinkage, rows.rms_move, mu, excess, error, rows.scores(scored)
    )


def _rows_by_case(
    responses: Responses, step: float, square: float, overlap: float, scored: bool
) -> RowStep:
    """For any channel, at one point. The loss sees y − z, so y's noise is moved into r."""
    (weights, z0, y, noise), r_slope = responses.cases[0][:, None], overlap / responses.signal
    variance = np.maximum(square - r_slope * overlap, EPS * square)  # of r, given z₀
    sigma, signs = np.sqrt(variance + noise), scored and responses.binary
    where = {"centre": r_slope * z0, "coarse": True, "signs": signs}
    rows = Nodes(responses.loss, y, np.full(1, step), sigma, weights, **where)
    z0, unexplained = rows.at_nodes(z0), np.vecdot(noise * (variance / sigma**2), weights)
    r = r_slope * z0 + rows.at_nodes(variance / sigma) * rows.panels.u
    h = rows.shrinkage * r - rows.move
    mu = rows.mean(h * z0) / responses.signal
    excess = rows.mean((h - mu * z0) ** 2) + rows.shrinkage**2 * unexplained
    error = rows.mean((r - rows.move - z0) ** 2) + unexplained
    return RowStep(
        rows.slope, rows.shrinkage, rows.rms_move, mu, excess, error, rows.scores(scored)
    )


def _wrong_labels(responses: Responses, r: Cavity) -> Array:
    """The share of rows whose label is not the sign of r. At r = 0, that is a half."""
    deviation, size = (
        np.sqrt(responses.signal[:, None] + responses.noise_variances),
        np.sqrt(r.square),
    )
    along = np.divide(r.overlap, size, out=np.zeros(len(deviation)), where=size > 0)
    cosine = along[:, None] / np.maximum(deviation, TINY)
    return np.vecdot(responses.noise_weights, np.arccos(cosine.clip(-1, 1))) / np.pi


def _is_even(loss: Loss) -> bool:
    loss, one = loss.map(lambda values: values[:, None, None]), np.ones(())
    return np.array_equal(loss.derivative(one, PROBES), -loss.derivative(-one, -PROBES))


class Nodes:
    """A quadrature rule for r = centre + σu, with the loss's prox ẑ = r − move at each node.

    Axes are the point and the case (a label, a component of the noise, or a pair z₀, y), whose
    probabilities are `shares`. `coarse` suits many cases, whose errors average out. With `signs`,
    a panel ends where ẑ is 0, so that wrong labels are counted exactly.
    """

    def __init__(
        self,
        loss: Loss,
        y: Array,
        step: Array,
        sigma: Array,
        shares: Array,
        likelihood: Callable[[Indices, Array], Array] | None = None,
        z0_slope: Array | None = None,
        centre: Values = 0.0,
        coarse: bool = False,
        signs: bool = False,
    ) -> None:
        self.shares, self.signs = shares, signs
        count, tolerance = _PANELS[coarse], _TOLERANCE[coarse]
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
            return (
                np.concatenate([move, likelihood(point[row], y[row] * u)]) if likelihood else move
            )

        by_case = loss.map(lambda values: values[point])
        kinks = by_case.kinks(y[:, 0], step[point])
        central = moves(np.arange(len(point)), np.zeros((1, 1)))

        def allowed(first: Panels) -> Array:
            rise, *others = first.values[0] - central[first.row], *first.values[1:]
            sizes = [np.sqrt(first.mean(part, part)) * tolerance for part in (rise, *others)]
            sizes[0] *= AT_KINKS / IF_SMOOTH if kinks is None else 1
            return np.array(sizes)

        edges = kinks or []
        if signs:
            edges = [*edges, step[point] * by_case.derivative(y[:, 0], np.zeros(len(point)))]
        cuts = (np.transpose(edges) - centre) / sigma if edges else None
        offsets = ((np.abs(centre) + np.abs(y) * (centre != 0)) / sigma)[:, 0]
        subject = f"the derivative or envelope_slope of the loss {type(loss).__name__}"
        self.panels = panels = gaussian_panels(functions, allowed, offsets, subject, cuts, count)
        self.loss, self.y = loss.map(lambda values: values[point[panels.row, None]]), y[panels.row]
        self.move, scatter = panels.values[0], sigma[panels.row] * panels.u
        self.r = centre[panels.row] + scatter
        self.z, self.probability, score = self.r - self.move, np.ones(()), panels.u
        if z0_slope is not None:
            self.probability, self.density = panels.values[1:]
            score = (
                score * self.probability - self.y * self.at_nodes(z0_slope[:, None]) * self.density
            )
        # Stein's lemma gives the mean slope without a derivative, so a kink does no harm.
        rise, score = self.move - central[panels.row], score / sigma[panels.row]
        self.slope, self.shrinkage = (np.abs(self.mean(f, score)) for f in (scatter - rise, rise))
        self.rms_move = np.sqrt(self.mean(self.move**2))

    def scores(self, wanted: bool = True) -> Array:
        """The mean loss, squared residual and error, which with `signs` is misclassification."""
        if not wanted:
            return np.empty((0, len(self.shares)))
        errors = self.loss.value(self.y, self.z), (self.loss.inverse_link(self.z) - self.y) ** 2
        is_wrong = self.y * self.z.mean(-1, keepdims=True) < np.zeros_like(self.z)
        return np.array([self.mean(f) for f in (*errors, is_wrong if self.signs else errors[1])])

    def at_nodes(self, values: Array) -> Array:
        """Repeat a value for each point and case at all of its nodes."""
        return np.broadcast_to(values, self.shares.shape).reshape(-1, 1)[self.panels.row]

    def mean(self, values: Array, weights: Array | None = None) -> Array:
        by_case = self.panels.mean(values, self.probability if weights is None else weights)
        return np.vecdot(by_case.reshape(self.shares.shape), self.shares)
