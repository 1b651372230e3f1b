"""Upper bounds on the Lipschitz constant of one Oracle-VAMP update. Below 1, it must converge."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectrisk.arrays import Values, bounded, finite


class Bounds(NamedTuple):
    """`slides`, which is a bound only where A₂ ≥ A₁, and `sharp`, which always is."""

    slides: Values
    sharp: Values


def lipschitz_bounds(
    eigenvalues: ArrayLike, A1: Values, A2: Values, strong_convexity: Values
) -> Bounds:
    """Bound the Lipschitz constant of one update of `oracle`.

    Parameters
    ----------
    eigenvalues : array
        Those of FᵀF. Only the extremes matter, so include 0 if M < N.
    A1, A2 : float or array, greater than 0
        The frozen values.
    strong_convexity : float or array, at least 0
        The penalty's σ.

    Returns
    -------
    Bounds

    Examples
    --------
    >>> print(sr.vamp.lipschitz_bounds([0.5, 2], A1=1, A2=2, strong_convexity=1).sharp)
    0.25
    """
    eigenvalues = finite("eigenvalues", eigenvalues).clip(0)  # a computed 0 may be negative
    A1, A2 = bounded("A1", A1, strict=True), bounded("A2", A2, strict=True)
    sigma = bounded("strong_convexity", strong_convexity)
    linear = np.maximum(*(abs(A1 - e) / (A2 + e) for e in (eigenvalues.min(), eigenvalues.max())))
    # √((A₂² − A₁²)/(A₁ + σ)² + 1), in a form that cannot cancel to a negative number.
    slides = np.hypot(A2, np.sqrt(sigma) * np.sqrt(2 * A1 + sigma)) / (A1 + sigma)
    # The prox half of the update has a slope between −1 and (A₂ − σ)/(A₁ + σ).
    sharp = np.maximum(1, (A2 - sigma) / (A1 + sigma))
    return Bounds(linear * slides, linear * sharp)
