"""Estimates of the noise variance σ²."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from spectrisk.arrays import Indices
from spectrisk.errors import IllPosedError
from spectrisk.linalg.decomposition import decompose
from spectrisk.selection.folds import dealt, shuffled
from spectrisk.spectral.decomposition import Decomposition
from spectrisk.spectral.filters import Tikhonov
from spectrisk.spectral.path import default_grid
from spectrisk.spectral.projection import Bands, Projection, effective_dimension

_DECAYS = np.array([1, 1.5, 2, 3])[:, None, None]  # 2r + 1, for smoothness r from 0 to 1
# The grid of λ, the eigenvalue at which signal and noise are equal, runs from _ABOVE times the
# largest eigenvalue to the smallest over _BELOW.
_ABOVE, _BELOW = 1e2, 1e3
_CROSSINGS = np.linspace(0, 1, 50)[:, None]  # the grid's positions, on a log scale
_TAILS = np.array([0.05, 0.95])  # of a 90% interval
_PLAUSIBLE = chdtri(1, 0.05)  # models within this deviance of the best one are not ruled out
_MAX_RATIO = 10  # σ² counts as undetermined if its interval's ends differ by more


class Noise(NamedTuple):
    """An estimate of σ², with an interval of about 90%."""

    variance: float
    low: float
    high: float

    @property
    def is_determined(self) -> bool:
        return self.high <= _MAX_RATIO * self.low

    def notes(self) -> list[str]:
        if self.is_determined:
            return []
        return [
            "These data do not determine the noise level: its variance may be anything from "
            f"{self.low:.3g} to {self.high:.3g}."
        ]


def estimate_noise(projection: Projection) -> Noise:
    """σ² from the part of y that regression leaves unexplained.

    If the least-squares residual has at least half of y's degrees of freedom, this is RSS over
    those. Otherwise too few are left, and the scores z = Uᵀy are modelled as zᵢ ~ N(0, σ²(1 +
    (tᵢ/λ)ᵇ)). Each (λ, b) on a grid gives a maximum-likelihood σ², and their logarithms are
    averaged over the posterior of (λ, b). Its prior is flat in log σ, or flat in σ if no residual
    is left, as the likelihood then cannot rule out σ = 0.
    """
    dimension, nullity = projection.dimension, projection.nullity
    if dimension < 1:
        raise IllPosedError("one sample is too few to estimate both an intercept and the noise")
    scores = projection.scores[:dimension]  # any further components come from rounding in copies
    if 2 * nullity >= dimension or not scores.any():
        freedom = nullity if 2 * nullity >= dimension else dimension
        low, high = projection.residual / chdtri(freedom, _TAILS)
        return Noise(projection.residual / freedom, float(low), float(high))
    t, counts, energy = Bands.of(projection.eigenvalues[:dimension], scores)
    log_t = np.log(t / projection.t_max)
    log_lambda = (1 - _CROSSINGS) * np.log(_ABOVE) + _CROSSINGS * (log_t.min() - np.log(_BELOW))
    inflation = 1 + np.exp(_DECAYS * log_t) * np.exp(-_DECAYS * log_lambda)
    squares = (1 / inflation) @ energy + projection.residual
    log_variance = np.log(squares / dimension)
    deviance = dimension * log_variance + np.log(inflation) @ counts
    flat = log_variance if nullity else np.sqrt(squares / squares.max())
    prior = np.abs(np.gradient(flat, axis=1)) + 1e-30  # never all zero
    weights = prior * np.exp((deviance.min() - deviance) / 2)
    variance = float(np.exp((weights * log_variance).sum() / weights.sum()))

    is_plausible = deviance <= deviance.min() + _PLAUSIBLE
    ends = np.array([squares[is_plausible].min(), squares[is_plausible].max()])
    low, high = ends / chdtri(dimension, _TAILS)
    # If the smallest λ is plausible, so is any smaller noise level.
    low = 0.0 if is_plausible[:, -1].any() else low
    return Noise(variance, min(float(low), variance), max(float(high), variance))


def residual_noise(projection: Projection) -> float:
    """σ² from the least-squares residual or, near interpolation, from the smallest components.

    Parameters
    ----------
    projection : Projection
        That of a decomposition or of a path.

    Returns
    -------
    float

    Examples
    --------
    >>> decomposition = sr.spectral.decompose([[1], [1], [1]], [1, 2, 3])
    >>> round(sr.spectral.residual_noise(decomposition.projection), 9)
    1.0
    """
    return estimate_noise(projection).variance


def split_noise(
    decomposition: Decomposition, rng: np.random.Generator, units: Indices | None = None
) -> float:
    """σ² from the distance between the ridge fits of two random halves, whose biases nearly cancel.

    The distance is ‖(Σ̂ + λ)^½ (f¹ − f²)‖², at the smallest λ with N̂(λ) ≤ n/4.

    Parameters
    ----------
    decomposition : Decomposition
    rng : numpy.random.Generator
    units : array of int, optional
        Labels from 0 for the rows that must stay together. By default, copies do.

    Returns
    -------
    float

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> noise = sr.spectral.decompose(rng.normal(size=(400, 100)), rng.normal(size=400))
    >>> round(sr.spectral.split_noise(noise, rng))
    1
    """
    decomposition.require_rows()
    projection, ridge = decomposition.projection, Tikhonov()
    t, n = projection.eigenvalues, projection.n_samples
    if n < 4 or not len(t):
        raise IllPosedError("the split estimate needs four samples and a nonconstant column")
    grid = default_grid(projection, ridge)
    lam = grid[effective_dimension(t, grid) <= n / 4][-1]
    features, fits, variance = decomposition.basis.features(), [], 0.0
    # Distances are measured along the whole sample's eigenvectors.
    is_rotated = features is not decomposition.basis.data
    axes = np.eye(len(t)) if is_rotated else decomposition.basis.right_vectors()
    units = decomposition.structure.units if units is None else units
    for _, rows in dealt(shuffled(units, rng), 2):
        half = decompose(features.subset(rows))
        weight = half.data.weights.sum()
        own = half.eigenvalues / weight
        response = axes.T @ half.expand(np.diag(ridge(own, lam) * np.sqrt(own / weight)))
        fits.append(response @ half.scores)
        variance += (t + lam) @ np.square(response).sum(axis=1)
    if variance == 0:
        raise IllPosedError("the design is constant within each half of the split")
    return float((t + lam) @ (fits[0] - fits[1]) ** 2 / variance)
