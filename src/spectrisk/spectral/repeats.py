"""Copied samples, whose agreement in y would pass for an absence of noise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from spectrisk.arrays import Array
from spectrisk.spectral.projection import Projection

_NEAR = 0.25  # the most that a copy's eigenvalue is of the one a fifth of the way down


def probe(data: NDArray) -> Array:
    """A fixed vector without structure, whose product with a row identifies that row."""
    return np.cos(np.arange(data.shape[1]) ** 2.0)


def tied_pairs(y: Array, fingerprints: Callable[[], Array]) -> tuple[NDArray, NDArray]:
    """The two rows of each pair that has the same y and neighbouring fingerprints."""
    order = np.argsort(y)
    ties = np.flatnonzero(np.diff(y[order]) == 0)
    if len(ties):
        order = np.lexsort((fingerprints(), y))
    return order[ties], order[ties + 1]


def count_repeats(
    projection: Projection, dimensions: int, squared_distances: Callable[[], Array]
) -> Projection:
    """Count the tied pairs that are closer than the design resolves.

    A pair at distance d gives K/n an eigenvalue of at most d²/(2n), which for a typical pair is the
    mean one. With far more samples than `dimensions`, equal ones are harmless coincidences.
    """
    t, n = projection.eigenvalues, projection.n_samples
    if not len(t) or projection.dimension > 3 * dimensions:
        return projection
    limit = _NEAR * t[min(n // 5, len(t) - 1)]
    if not projection.nullity and t[-1] > limit:  # no pair can be that close
        return projection
    near = squared_distances() / (2 * n) <= limit
    return replace(projection, repeats=min(int(near.sum()), projection.dimension - 1))
