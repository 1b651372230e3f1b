"""A piecewise quadratic loss and penalty, by Mehrotra's interior-point method.

Each fitted value and each coefficient is written as a reference value, its `anchor`, plus one
box-constrained variable, a "piece", for each segment of its loss or penalty. The problem is then a
quadratic program whose only coupling constraint is z = Ax.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from spectrisk.arrays import TINY, Array, Indices, Values
from spectrisk.losses import Segments
from spectrisk.solvers.certificates import LEAST_RISK
from spectrisk.solvers.newton import LeastSquares
from spectrisk.solvers.risk import Risk

STEPS = 60
# The complementarity gap, relative to the objective, at which to start yielding, and to stop.
NEAR, LAST = 1e-9, 1e-15
# The share of the way to the nearest bound that a step may go, and the step length that ends it.
TO_BOUNDARY, SHORTEST = 0.995, 1e-6
# The least curvature of a piece, relative to that of a barrier at a typical distance.
DAMPING = 1e-7


class Pieces(NamedTuple):
    """Variables between `low` and `high` that cost curvature · d²/2 + linear · d."""

    low: Array
    high: Array
    curvature: Array
    linear: Array
    owner: Indices  # whose piece it is: a row's index, or M plus a column's


def interior_point(risk: Risk, loss: Segments, penalty: Segments) -> Iterator[tuple[Array, Array]]:
    """x and the loss's slopes, ever closer to the solution until rounding spoils them."""
    M, N, weights = len(risk.y), risk.width, risk.weights
    anchor = np.append(risk.y, np.clip(np.zeros(N), penalty[0][0], penalty[-1][1]))
    parts = [_pieces(segment, anchor[:M], weights, 0) for segment in loss]
    parts += [_pieces(segment, anchor[M:], 1.0, M) for segment in penalty]
    low, high, curvature, linear, owner = map(np.concatenate, zip(*parts, strict=True))

    # The start is central: each slack is a typical size, and all products are equal.
    scale = risk.scale * np.append(np.ones(M), np.sqrt(weights.sum() / N) / risk.norms)[owner]
    margin = np.minimum(scale, (high - low) / 2)
    product = weights.mean() * risk.curvature_scale * risk.scale**2
    d, dual = np.clip(0.0, low + margin, high - margin), np.zeros(M)
    slack = np.append(d - low, high - d)
    (bounds,) = np.isfinite(slack).nonzero()
    slack, piece, sign = slack[bounds], bounds % len(d), np.where(bounds < len(d), 1.0, -1.0)
    multiplier, t = product / slack, 1.0

    def by_piece(values: Array) -> Array:
        return np.asarray(np.bincount(piece, values, len(d)), float)

    def by_owner(values: Array) -> Array:
        return np.asarray(np.bincount(owner, values, M + N), float)

    for remaining in range(STEPS, -1, -1):
        mean, point = slack @ multiplier / len(slack), anchor + by_owner(d)
        objective = max(d @ (linear + curvature * d / 2), LEAST_RISK**2 * risk.at_zero, TINY)
        left = slack @ multiplier / objective
        is_over = not (remaining and left > LAST and t > SHORTEST)
        if is_over or left < NEAR:
            yield point[M:], dual / weights
        if is_over:
            return
        inverse_hessian = 1 / (curvature + DAMPING * mean / scale**2 + by_piece(multiplier / slack))
        solve, aim = _newton_solver(risk, by_owner(inverse_hessian)), np.zeros_like(slack)
        dual_residual = (
            np.append(dual, risk.negative_gradient(dual / weights))[owner] - curvature * d - linear
        )
        for corrector in False, True:
            drift = inverse_hessian * (dual_residual + by_piece(sign * aim / slack))
            reached = point + by_owner(drift)
            dual_move = solve(risk.fit(reached[M:]) - reached[:M])
            move = drift + inverse_hessian * dual_move[owner]
            slack_move = sign * move[piece]
            multiplier_move = (aim - multiplier * slack_move) / slack - multiplier
            t = (
                1
                / max(
                    -(slack_move / slack).min(), -(multiplier_move / multiplier).min(), TO_BOUNDARY
                )
                * TO_BOUNDARY
            )
            if not corrector:
                predicted = (
                    (slack + t * slack_move) @ (multiplier + t * multiplier_move) / len(slack)
                )
                aim = (predicted / mean) ** 3 * mean - slack_move * multiplier_move
        if t > SHORTEST:
            d, dual = d + t * move, dual + t * dual_move[:M]
            slack, multiplier = slack + t * slack_move, multiplier + t * multiplier_move


def _newton_solver(risk: Risk, inverse_hessian: Array) -> Callable[[Array], Array]:
    """Factor the Newton system. The result maps the residual Ax − z to the dual step."""
    M, weights = len(risk.y), risk.weights
    system = LeastSquares(risk.reweighted(1 / (inverse_hessian[:M] * weights)))
    by_rows = risk.width > M
    inverse = (system.dual_inverse if by_rows else system.primal_inverse)(inverse_hessian[M:])

    def solve(primal_residual: Array) -> Array:
        if by_rows:
            dual = inverse(primal_residual / np.sqrt(inverse_hessian[:M])) / np.sqrt(
                inverse_hessian[:M]
            )
            return np.append(dual, risk.negative_gradient(dual / weights))
        shift = inverse(risk.negative_gradient(primal_residual / (inverse_hessian[:M] * weights)))
        return np.append(
            (primal_residual + risk.fit(shift)) / inverse_hessian[:M], shift / inverse_hessian[M:]
        )

    return solve


def _pieces(segment: tuple[Values, ...], anchor: Array, weights: Values, first: int) -> Pieces:
    """A segment's pieces, measured from its point nearest the anchor."""
    low, high, curvature, linear = segment
    origin = np.clip(anchor, low, high)
    costs = weights * curvature + np.zeros_like(origin), weights * (curvature * origin + linear)
    return Pieces(low - origin, high - origin, *costs, first + np.arange(len(anchor)))
