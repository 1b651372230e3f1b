"""Ridge and least squares in closed form."""

import numpy as np

from spectrisk.arrays import Array
from spectrisk.solvers.certificates import EPS


def ridge(F: Array, y: Array, l2: Array) -> Array:
    """One row for each λ₂. At λ₂ = 0 it is the least-squares solution of least norm."""
    left, singular, right = np.linalg.svd(F, full_matrices=False)
    kept = singular > EPS * max(F.shape) * singular[0]
    gain = np.zeros((len(l2), len(singular)))
    gain[:, kept] = singular[kept] / (singular[kept] ** 2 + l2[:, None])
    return (gain * (y @ left)) @ right
