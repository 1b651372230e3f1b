"""Split a fit's residual into the noise Δ and the error τ₂ that the linear step starts from.

Along the left singular vector of eigenvalue μ, y − F r₂ is N(0, Δ + μτ₂), and the directions are
independent. The likelihood is often flat or highest at Δ = 0, so its maximum is a poor summary.
A posterior is used in its place. The prior of log(Δ/τ₂) is the square root of Jeffreys': halfway to
flat, since noise levels range over decades and Jeffreys' own prior overrates a small one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from spectrisk.arrays import Array
from spectrisk.inference.design import Design

_MARGINS = np.array([-45.0, 15.0])  # of log(Δ/τ₂), beyond the eigenvalues
_POINTS = 64


@dataclass(frozen=True)
class Variances:
    """The posterior of (Δ, τ₂) on a grid. Each point leaves a common scale of both uncertain."""

    noise: Array
    tau2: Array
    weights: Array
    scale_variance: float

    def mean(self, values: Array) -> float:
        return float(self.weights @ values)

    def std(self, values: Array) -> float:
        """Of a quantity that is linear in Δ and τ₂."""
        spread = (values - self.mean(values)) ** 2 + self.scale_variance * values**2
        return self.mean(spread) ** 0.5


def fit_variances(design: Design, squares: Array, noise_variance: float | None = None) -> Variances:
    """The posterior of Δ and τ₂, or of τ₂ alone, given the squares in `design.directions`."""
    low, high = np.log(design.eigenvalues[[0, -1]]) + _MARGINS
    for _ in range(4):  # each pass zooms in on the mass that the last one found
        logs = np.linspace(low, high, _POINTS)
        posterior = _on_grid(design, squares, np.exp(logs), noise_variance)
        held = np.flatnonzero(posterior.weights > 1e-7 * posterior.weights.max())
        if len(held) > _POINTS / 5:
            break
        low, high = logs[max(held[0] - 1, 0)], logs[min(held[-1] + 1, _POINTS - 1)]
    return posterior


def noise_resolution(design: Design) -> float:
    """How well the spectrum tells noise from signal: √2 over the least standard error of the
    logarithm of their ratio. It is 0 when all M eigenvalues of FFᵀ are equal."""
    ratios = np.geomspace(design.eigenvalues[0] / 10, design.eigenvalues[-1], _POINTS)
    return float(_information(design, ratios, known_noise=False).max() ** 0.5)


def _on_grid(
    design: Design, squares: Array, ratios: Array, noise_variance: float | None
) -> Variances:
    """The posterior at these values of Δ/τ₂, which are evenly spaced in the logarithm."""
    eigenvalues, counts = design.directions
    shape = ratios[:, None] + eigenvalues
    weighted = (1 / shape) @ squares
    known = noise_variance is not None
    tau2 = weighted / design.M if noise_variance is None else noise_variance / ratios
    deviance = np.log(shape) @ counts + design.M * np.log(tau2) + weighted / tau2
    information = _information(design, ratios, known) + np.finfo(float).tiny
    weights = softmax(np.log(information) / 4 - deviance / 2)
    return Variances(ratios * tau2, tau2, weights, 0.0 if known else 2 / design.M)


def _information(design: Design, ratios: Array, known_noise: bool) -> Array:
    """Twice Fisher's information about log(Δ/τ₂)."""
    eigenvalues, counts = design.directions
    share = eigenvalues / (ratios[:, None] + eigenvalues)
    if not known_noise:  # the common scale absorbs the mean
        share -= (share @ counts / design.M)[:, None]
    return share**2 @ counts
