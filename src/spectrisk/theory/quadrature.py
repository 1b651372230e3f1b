"""Adaptive Gaussian averages, which find the kinks that a fixed rule would miss."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from spectrisk.arrays import EPS, Array, Indices
from spectrisk.errors import ConvergenceError

# What a panel may fail to resolve, so that their sum stays far inside the equations' 1e-8. The
# rule's error is about that much at a kink, and about its square where there is none.
AT_KINKS, IF_SMOOTH = 5e-12, 1e-6
_ROUNDING = 1e-14  # of a function's terms: no panel can be smoother than that
_REACH = 8.0  # standard deviations, which leave out a mass of 1e-15
# A rough panel is cut in four. A kink keeps one of them rough, but noise keeps them all.
_SPLIT, _MAX_PANELS = 4, 400

# Gauss-Lobatto nodes include a panel's ends, so no kink can hide between two panels.
_DEGREE = 10
_POINTS = np.concatenate([[-1], legendre.Legendre.basis(_DEGREE).deriv().roots().real, [1]])
_TO_COEFFICIENTS = np.linalg.inv(legendre.legvander(_POINTS, _DEGREE))
_NODES, _WEIGHTS = (_POINTS + 1) / 2, _TO_COEFFICIENTS[0]
# The end nodes move in by more than rounding, or that would decide their side of a steep kink.
_INSET = 8 * EPS * np.array([1, *[0] * (_DEGREE - 1), -1])


class Panels(NamedTuple):
    """Nodes u of a standard normal variable. Axes are (function,) panel and node."""

    row: Indices
    u: Array
    weights: Array
    values: Array

    def mean(self, first: Array, second: Array | float = 1.0) -> Array:
        """The average of a product, in each row."""
        return np.bincount(self.row, np.vecdot(self.weights * second, first)).astype(float)


def gaussian_panels(
    functions: Callable[[Indices, Array], Array],
    allowed: Callable[[Panels], Array],
    offsets: Array,
    kinks: Array | None = None,
    count: int = 10,
) -> Panels:
    """Panels that resolve a stack of `functions(row, u)`, for each row of `offsets`.

    `allowed` sees the first panels, and gives the error that one may have, by function and row.
    A function's argument is proportional to u + offset, which sets its rounding. `kinks` are
    further edges in u, along the last axis, beside those of `count` even panels.
    """
    rows = len(offsets)
    edges = np.tile(_REACH * np.linspace(-1, 1, count + 1), (rows, 1))
    if kinks is not None:
        edges = np.sort(np.hstack([edges, kinks.clip(-_REACH, _REACH)]))
    widths = np.diff(edges)
    row, left, width = widths.nonzero()[0], edges[:, :-1][widths != 0], widths[widths != 0]
    finished, limit = [], None
    while len(row):
        if len(row) > _MAX_PANELS * rows:
            raise ConvergenceError(
                "the prox of a loss or penalty, or the law of a channel, is too rough to "
                "integrate: compute it to full precision, and without randomness"
            )
        u = left[:, None] + width[:, None] * _NODES + (np.abs(left) + width)[:, None] * _INSET
        weights = np.exp(-0.5 * u * u) * (width[:, None] * (_WEIGHTS / np.sqrt(2 * np.pi)))
        values = functions(row, u)
        limit = allowed(Panels(row, u, weights, values)) if limit is None else limit
        # The last two Legendre coefficients measure what a panel fails to resolve.
        tail = np.abs(values @ _TO_COEFFICIENTS[-2:].T) @ np.ones(2)
        first, last = values[..., 0], values[..., -1]
        argument = (np.abs(left) + width + 2 * np.abs(offsets[row])) / np.maximum(width, EPS)
        rounding = _ROUNDING * (np.abs(first) + np.abs(last) + np.abs(last - first) * argument)
        rough = ((tail - rounding) * (weights @ np.ones(len(_NODES))) > limit[:, row]).any(axis=0)
        finished.append((row[~rough], u[~rough], weights[~rough], values[:, ~rough]))
        row, width = np.repeat(row[rough], _SPLIT), width[rough, None] / _SPLIT
        left, width = (left[rough, None] + width * np.arange(_SPLIT)).ravel(), width.repeat(_SPLIT)
    *nodes, resolved = zip(*finished, strict=True)
    row, u, weights = map(np.concatenate, nodes)
    return Panels(row, u, weights, np.concatenate(resolved, axis=1))
