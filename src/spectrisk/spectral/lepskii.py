"""Lepskii's principle: the largest λ whose estimate agrees with those of all smaller λ.

Each rule returns an index into its decreasing grid.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from spectrisk.arrays import Array, Values, bounded, finite
from spectrisk.spectral.path import Path

KAPPA = 1.5
Norm = Literal["both", "prediction", "reconstruction"]
# Distance over threshold between the estimates at λ and at λ′ < λ. One index may be an array.
Comparison = Callable[[Values, Values], Array]


def _largest_accepted(compare: Comparison, size: int) -> int:
    """The first index that no later one rejects, in a few passes over the grid."""
    grid = candidates = np.arange(size)
    while (first := candidates[0]) < size - 1:
        ratios = compare(first, grid[first + 1 :])
        if ratios.max() <= 1:
            break
        # The strongest objection to one candidate tends to rule out many others.
        objector, candidates = first + 1 + ratios.argmax(), candidates[1:]
        larger, others = candidates[candidates < objector], candidates[candidates >= objector]
        candidates = np.concatenate([larger[compare(larger, objector) <= 1], others])
    return int(first)


def balance(
    lambdas: ArrayLike, estimates: ArrayLike, eigenvalues: ArrayLike, S: ArrayLike, C: float = 1.0
) -> int:
    """The abstract rule: the largest λ with ‖(Σ + λ′)^½ (f_λ − f_λ′)‖ ≤ 4C √λ′ S(λ′) for λ′ ≤ λ.

    `estimates` has a row for each λ, in the basis in which Σ is diag(`eigenvalues`).
    """
    lam = bounded("lambdas", finite("lambdas", lambdas, ndim=1), strict=True)
    f, t = finite("estimates", estimates, ndim=2), bounded("eigenvalues", eigenvalues)
    S, C = bounded("S", S, strict=True), bounded("C", C, strict=True)
    if (np.diff(lam) >= 0).any():
        raise ValueError("lambdas must decrease")
    if f.shape != (len(lam), np.size(t)) or np.shape(S) != lam.shape:
        raise ValueError("each λ needs one value of S and one estimate, as long as `eigenvalues`")
    thresholds = 4 * C * np.sqrt(lam) * S

    def compare(i: Values, j: Values) -> Array:
        return np.sqrt(((t + lam[j, None]) * (f[i] - f[j]) ** 2).sum(axis=-1)) / thresholds[j]

    return _largest_accepted(compare, len(lam))


def _practical_comparison(
    path: Path, noise_variance: float, kappa: float, norm: Norm
) -> Comparison:
    noise = bounded("noise_variance", noise_variance) * bounded("kappa", kappa, strict=True) ** 2
    t, energy, gains = path.projection.eigenvalues, path.projection.scores**2, path.gains
    if norm not in ("both", "prediction", "reconstruction"):
        raise ValueError(f"norm must be both, prediction or reconstruction, got {norm!r}")
    metric = (norm != "reconstruction") + (norm != "prediction") * path.lambdas[:, None] / t

    def compare(i: Values, j: Values) -> Array:
        weights = metric[j] * (gains[i] - gains[j]) ** 2
        threshold = noise * (weights.sum(axis=-1) + 2 * np.sqrt(np.vecdot(weights, weights)))
        distance = weights @ energy
        return distance / np.maximum(threshold, 1e-30 * distance + 1e-300)

    return compare


def lepskii(path: Path, noise_variance: float, kappa: float = KAPPA, norm: Norm = "both") -> int:
    """The practical rule, which holds each difference against its own exact noise level."""
    return _largest_accepted(_practical_comparison(path, noise_variance, kappa, norm), len(path))


def disagreement(path: Path, noise_variance: float, kappa: float = KAPPA) -> Array:
    """For each λ, the worst squared distance over threshold. `lepskii` takes the first ≤ 1."""
    compare = _practical_comparison(path, noise_variance, kappa, "both")
    grid = np.arange(len(path))
    return np.array([compare(i, grid[i + 1 :]).max(initial=0) for i in grid])
