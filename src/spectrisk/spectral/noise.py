"""Estimates of the noise variance σ²."""

from spectrisk.spectral.projection import Projection


def residual_noise(projection: Projection) -> float:
    """The residual variance of the ridge fit that leaves half of the degrees of freedom."""
    t, energy = projection.eigenvalues, projection.scores**2
    if 2 * projection.nullity >= projection.dimension:
        return projection.residual / projection.nullity
    weights = (1 + t / t[projection.dimension // 2]) ** -2
    return float((weights @ energy + projection.residual) / (weights.sum() + projection.nullity))
