"""Estimates of the noise variance σ²."""

import numpy as np

from spectrisk.errors import IllPosedError
from spectrisk.linalg.decomposition import decompose
from spectrisk.spectral.decomposition import Decomposition
from spectrisk.spectral.filters import Tikhonov
from spectrisk.spectral.path import default_grid
from spectrisk.spectral.projection import Projection, effective_dimension
from spectrisk.spectral.validation import equal_shares, shuffled

_DECAYS = np.array([1, 1.5, 2, 3])[:, None, None]  # 2r + 1, for smoothness r from 0 to 1
_CROSSINGS = np.linspace(0, 1, 50)[:, None]  # positions of λ between its two logarithmic ends


def residual_noise(projection: Projection) -> float:
    """σ² from the part of y that regression leaves unexplained.

    The least-squares residual serves if it has half of the degrees of freedom. Nearer to
    interpolation every component holds signal, and a plain residual would count it as noise. The
    scores are then modelled as zᵢ ~ N(0, σ²(1 + (tᵢ/λ)ᵇ)). Each (λ, b) gives a weighted residual
    variance, and these are averaged by their likelihood, under a prior that is flat in log σ.
    Without a residual the likelihood cannot rule out σ = 0, and the prior is flat in σ instead.
    """
    if projection.dimension < 1:
        raise IllPosedError("one sample cannot tell the noise from the intercept")
    if 2 * projection.nullity >= projection.dimension:
        return projection.residual / projection.nullity
    if not projection.scores[: projection.dimension].any():
        return projection.residual / projection.dimension
    genuine = slice(projection.dimension)  # any further components tell near copies apart
    log_t = np.log(projection.eigenvalues[genuine] / projection.t_max)
    log_lambda = (1 - _CROSSINGS) * np.log(1e2) + _CROSSINGS * (log_t[-1] - np.log(1e3))
    inflation = 1 + np.exp(_DECAYS * (log_t - log_lambda))
    squares = (1 / inflation) @ projection.scores[genuine] ** 2 + projection.residual
    log_variance = np.log(squares / projection.dimension)
    deviance = projection.dimension * log_variance + np.log(inflation).sum(axis=-1)
    flat = log_variance if projection.nullity else np.sqrt(squares / squares.max())
    prior = np.abs(np.gradient(flat, axis=1)) + 1e-30
    weights = prior * np.exp((deviance.min() - deviance) / 2)
    return float(np.exp((weights * log_variance).sum() / weights.sum()))


def split_noise(decomposition: Decomposition, rng: np.random.Generator) -> float:
    """σ² from the distance between the ridge fits of two random halves, whose biases nearly cancel.

    The distance is ‖(Σ̂ + λ)^½ (f¹ − f²)‖², at the smallest λ with N̂(λ) ≤ n/4.
    """
    projection, ridge = decomposition.projection, Tikhonov()
    t, n = projection.eigenvalues, projection.n_samples
    if n < 4 or not len(t):
        raise IllPosedError("the split estimate needs four samples and a design that varies")
    grid = default_grid(projection, ridge)
    lam = grid[effective_dimension(t, grid) <= n / 4][-1]
    features, fits, variance = decomposition.basis.features(), [], 0.0
    # Distances are measured along the whole sample's eigenvectors.
    is_rotated = features is not decomposition.basis.data
    axes = np.eye(len(t)) if is_rotated else decomposition.basis.right_vectors()
    for _, rows in equal_shares(shuffled(decomposition.copies, rng), 2):
        half = decompose(features.subset(rows))
        weight = half.data.weights.sum()
        own = half.eigenvalues / weight
        response = axes.T @ half.expand(np.diag(ridge(own, lam) * np.sqrt(own / weight)))
        fits.append(response @ half.scores)
        variance += (t + lam) @ np.square(response).sum(axis=1)
    if variance == 0:
        raise IllPosedError("the design is constant within each half of the split")
    return float((t + lam) @ (fits[0] - fits[1]) ** 2 / variance)
