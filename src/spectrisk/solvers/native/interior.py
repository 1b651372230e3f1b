"""A piecewise quadratic loss and penalty, by Mehrotra's interior-point method.

Each fitted value and each coefficient is an anchor plus one bounded piece for each segment of its
function. The problem is then a quadratic program whose only coupling is z = Ax.
"""

from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array, Values
from spectrisk.linalg.dataset import Indices
from spectrisk.losses import Segments
from spectrisk.solvers.newton import LeastSquares
from spectrisk.solvers.risk import Risk

STEPS = 60
# It stops once the complementarity has fallen by this factor. Rounding spoils further steps.
REDUCTION = 1e-12
# The share of the way to the nearest bound that a step may go.
BOLD = 0.995
# The least curvature of a piece, relative to that of the first barrier.
DAMPING = 1e-11


class Pieces(NamedTuple):
    """Variables between `low` and `high` that cost curvature · d²/2 + tilt · d."""

    low: Array
    high: Array
    curvature: Array
    tilt: Array
    owner: Indices  # A row, or M plus a column.


def interior_point(risk: Risk, loss: Segments, penalty: Segments) -> tuple[Array, Array]:
    """x and the loss's slopes, close to the solution but with no exact zeros."""
    M, N, weights = len(risk.y), risk.width, risk.weights
    anchor = np.append(risk.y, np.clip(np.zeros(N), penalty[0][0], penalty[-1][1]))
    parts = [_pieces(segment, anchor[:M], weights, 0) for segment in loss]
    parts += [_pieces(segment, anchor[M:], 1.0, M) for segment in penalty]
    low, high, curvature, tilt, owner = map(np.concatenate, zip(*parts, strict=True))

    # The start is central: each slack is a typical size, and all products are equal.
    unit = risk.scale * np.append(np.ones(M), np.sqrt(weights.sum() / N) / risk.norms)[owner]
    margin, first = (
        np.minimum(unit, (high - low) / 2),
        weights.mean() * risk.stiffness * risk.scale**2,
    )
    d, dual = np.clip(0.0, low + margin, high - margin), np.zeros(M)
    slack = np.append(d - low, high - d)
    (bounds,) = np.isfinite(slack).nonzero()
    slack, piece, sign = slack[bounds], bounds % len(d), np.where(bounds < len(d), 1.0, -1.0)
    force, floor = first / slack, curvature + DAMPING * first / unit**2

    def by_piece(values: Array) -> Array:
        return np.asarray(np.bincount(piece, values, len(d)), float)

    def by_owner(values: Array) -> Array:
        return np.asarray(np.bincount(owner, values, M + N), float)

    def prices(dual: Array) -> Array:
        return np.append(dual, risk.pull(dual / weights))[owner]

    for _ in range(STEPS):
        mean = slack @ force / len(slack)
        if not mean > REDUCTION * first:
            break
        give = 1 / (floor + by_piece(force / slack))
        total, point = by_owner(give), anchor + by_owner(d)
        roots = total[:M] ** -0.5
        inverse = LeastSquares(risk.bent(roots**2 / weights)).dual_inverse(total[M:])
        surplus, aim = prices(dual) - curvature * d - tilt, np.zeros_like(slack)
        for corrector in False, True:
            drift = give * (surplus + by_piece(sign * aim / slack))
            reached = point + by_owner(drift)
            dual_move = roots * inverse(roots * (risk.fit(reached[M:]) - reached[:M]))
            move = drift + give * prices(dual_move)
            slack_move = sign * move[piece]
            force_move = (aim - force * slack_move) / slack - force
            t = 1 / max(-(slack_move / slack).min(), -(force_move / force).min(), BOLD) * BOLD
            if not corrector:
                left = (slack + t * slack_move) @ (force + t * force_move) / len(slack)
                aim = (left / mean) ** 3 * mean - slack_move * force_move
        if not (t > 1e-3 and dual_move.any()):
            break
        d, dual = d + t * move, dual + t * dual_move
        slack, force = slack + t * slack_move, force + t * force_move
    return (anchor + by_owner(d))[M:], dual / weights


def _pieces(segment: tuple[Values, ...], anchor: Array, weights: Values, first: int) -> Pieces:
    """A segment's pieces, measured from its point nearest the anchor."""
    low, high, curvature, tilt = segment
    origin = np.clip(anchor, low, high)
    costs = weights * curvature + np.zeros_like(origin), weights * (curvature * origin + tilt)
    return Pieces(low - origin, high - origin, *costs, first + np.arange(len(anchor)))
