"""Adaptive Gaussian averages of a prox, which finds the kinks that a fixed rule would miss."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from spectrisk.arrays import Array
from spectrisk.errors import ConvergenceError

Rows = NDArray[np.intp]

_TOLERANCE = 5e-12  # of one panel, so that their sum stays far inside the equations' 1e-8
_ROUNDING = 1e-14  # of the prox, relative to the terms of r: no panel can be smoother than that
_REACH = 8.0  # standard deviations, which leave out a mass of 1e-15
# A rough panel is cut in four. A kink keeps one of them rough, but noise keeps them all.
_FIRST_PANELS, _SPLIT, _MAX_PANELS = 10, 4, 400

# Clenshaw-Curtis nodes include a panel's ends, so no kink can hide between two panels.
_POINTS = chebyshev.chebpts2(11)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))
_NODES = (_POINTS + 1) / 2
_WEIGHTS = chebyshev.chebval(1, chebyshev.chebint(_TO_COEFFICIENTS, lbnd=-1)) / 2


def gaussian_panels(
    prox: Callable[[Rows, Array], Array], means: Array, sigmas: Array, shares: Array
) -> tuple[Rows, Array, Array, Array, Array]:
    """Panels that resolve `prox(row, r)` for r = mean + σu, for each row of `means` and `sigmas`.

    A row that will have a small share in the result is resolved less finely.
    Returns each panel's row, and at its nodes u, the weight under the normal law, r and the prox.
    """
    rows = len(means)
    width = 2 * _REACH / _FIRST_PANELS
    row = np.repeat(np.arange(rows), _FIRST_PANELS)
    left = np.tile(np.arange(_FIRST_PANELS) * width - _REACH, rows)
    finished, allowed = [], None
    while len(row):
        if len(row) > _MAX_PANELS * rows:
            raise ConvergenceError("the penalty's prox is too rough to integrate: is it exact?")
        u = left[:, None] + width * _NODES
        r = means[row, None] + sigmas[row, None] * u
        weights = np.exp(-0.5 * u * u) * (width / np.sqrt(2 * np.pi) * _WEIGHTS)
        x = prox(row, r)
        if allowed is None:  # relative to how far the prox moves its argument
            allowed = (
                _TOLERANCE * np.sqrt(np.bincount(row, np.vecdot(weights, (r - x) ** 2))) / shares
            )
        # The last two Chebyshev coefficients measure what a panel fails to resolve.
        tail = np.abs(x @ _TO_COEFFICIENTS[-2:].T) @ np.ones(2)
        rounding = _ROUNDING * (np.abs(r[:, 0]) + np.abs(r[:, -1]) + np.abs(means[row]))
        rough = (tail - rounding) * (weights @ np.ones(len(_NODES))) > allowed[row]
        finished.append([part[~rough] for part in (row, u, weights, r, x)])
        width /= _SPLIT
        row = np.repeat(row[rough], _SPLIT)
        left = (left[rough, None] + width * np.arange(_SPLIT)).ravel()
    row, u, weights, r, x = map(np.concatenate, zip(*finished, strict=True))
    return row, u, weights, r, x
