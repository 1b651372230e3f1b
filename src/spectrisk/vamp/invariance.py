"""Whether a design's singular vectors look uniformly random, judged from products alone.

If they are, H = FᵀF (FᵀF + A)⁻¹ is a multiple of the identity plus small Gaussian entries.
"""

import numpy as np

from spectrisk.arrays import EPS
from spectrisk.transforms import Transform
from spectrisk.vamp.iteration import Decomposed

_LEAST_SIZE = 50  # rows, and columns
# How many entries of H are examined. A matrix gets more, as any one column may be an outlier.
_OF_MATRIX, _OF_TRANSFORM, _LEAST_COLUMNS = 2**24, 2**18, 3
_MAX_KURTOSIS, _MAX_DEVIATIONS = 4.0, 10.0


def looks_invariant(F: Transform) -> bool:
    if min(F.shape) < _LEAST_SIZE:
        return False
    n, rng = F.shape[1], np.random.default_rng(0)
    shrinkage = F.s**2 / (F.s**2 + np.median(F.s[F.s > 0]) ** 2)
    count = (_OF_MATRIX if isinstance(F, Decomposed) else _OF_TRANSFORM) // n
    columns = rng.choice(n, min(max(count, _LEAST_COLUMNS), n), replace=False)
    moments, size = [], _OF_TRANSFORM // n + 1
    for block in np.split(columns, range(size, len(columns), size)):
        units = (np.arange(n)[:, None] == block).astype(float)
        entries = F.V.matmat(shrinkage[:, None] * F.V.rmatmat(units)) - shrinkage.sum() / n * units
        squares = entries**2 + EPS  # so an exact multiple of the identity passes
        moments.append((squares.sum(), np.sum(squares**2), squares.max()))
    second, fourth, _ = np.sum(moments, axis=0) / (n * len(columns))
    largest = np.max(moments, axis=0)[2]
    return bool(fourth < _MAX_KURTOSIS * second**2 and largest < _MAX_DEVIATIONS**2 * second)
