"""Ridge and least squares in closed form."""

import numpy as np
from scipy import linalg

from spectrisk.arrays import EPS, Array

# A Gram matrix squares the condition number, so it serves only if λ₂/‖F‖² is at least this.
WELL_CONDITIONED = 1e-8
# An eigendecomposition costs about as much as this many Cholesky factors.
FACTORS = 16


def ridge(F: Array, y: Array, l2: Array) -> Array:
    """One row for each λ₂. At λ₂ = 0 it is the least-squares solution of least norm."""
    if l2.min() <= WELL_CONDITIONED * np.linalg.norm(F) ** 2:
        left, singular, right = np.linalg.svd(F, full_matrices=False)
        kept = singular > EPS * max(F.shape) * singular[0]
        gain = np.zeros((len(l2), len(singular)))
        gain[:, kept] = singular[kept] / (singular[kept] ** 2 + l2[:, None])
        return (gain * (y @ left)) @ right
    if len(F) < F.shape[1]:
        return _shifted_solves(F @ F.T, l2, y) @ F
    return _shifted_solves(F.T @ F, l2, y @ F)


def _shifted_solves(gram: Array, shifts: Array, b: Array) -> Array:
    if len(shifts) <= FACTORS:
        return np.array([shifted_solve(gram.copy(), shift, b) for shift in shifts])
    values, vectors = linalg.eigh(gram.T, overwrite_a=True, check_finite=False)
    return ((b @ vectors) / (values + shifts[:, None])) @ vectors.T


def shifted_solve(gram: Array, shift: Array | float, b: Array) -> Array:
    """(gram + diag(shift))⁻¹ b, overwriting `gram`; 0 if rounding has made it indefinite."""
    gram.flat[:: len(gram) + 1] += shift
    factor, failed = linalg.lapack.dpotrf(gram.T, lower=True, clean=False, overwrite_a=True)
    return np.zeros_like(b) if failed else linalg.lapack.dpotrs(factor, b, lower=True)[0]
