"""Upper bounds on the Lipschitz constant of one Oracle-VAMP update. Below 1, it must converge."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectrisk.arrays import Values, finite


class Bounds(NamedTuple):
    slides: Values  # a bound only where A₂ ≥ A₁
    sharp: Values


def lipschitz_bounds(
    eigenvalues: ArrayLike, A1: Values, A2: Values, strong_convexity: Values
) -> Bounds:
    """Both bounds, from the eigenvalues of FᵀF. Only the extremes matter: include 0 if M < N."""
    eigenvalues = finite("eigenvalues", eigenvalues)
    linear = np.maximum(*(abs(A1 - e) / (A2 + e) for e in (eigenvalues.min(), eigenvalues.max())))
    slides = np.sqrt((A2**2 - A1**2) / (A1 + strong_convexity) ** 2 + 1)
    # The prox half of the update has a slope between −1 and (A₂ − σ)/(A₁ + σ).
    sharp = np.maximum(1, (A2 - strong_convexity) / (A1 + strong_convexity))
    return Bounds(linear * slides, linear * sharp)
