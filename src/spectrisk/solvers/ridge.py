"""Ridge and least squares in closed form."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from spectrisk.arrays import EPS, Array, Flags
from spectrisk.linalg.dataset import Dataset
from spectrisk.solvers.design import gram, interruptible, least_norm
from spectrisk.solvers.nets import Nets

Inverse = Callable[[Array], Array]  # applies the inverse of a matrix that has been factored

# A Gram matrix squares the condition number, so it serves only if λ₂/‖F‖² is at least this.
WELL_CONDITIONED = 1e-8
# An eigendecomposition costs about as much as this many Cholesky factors.
FACTORS = 16


def is_ridge(data: Dataset, nets: Nets) -> Flags:
    """Which of the penalties `ridge` can solve."""
    return (nets.l1 == 0) & ((nets.l2 == 0) | (not data.is_sparse)) | (not nets.weights.any())


def ridge(data: Dataset, nets: Nets) -> Array:
    """One row for each λ₂. At λ₂ = 0 it is the least-squares solution of least norm."""
    x, curved = np.empty((len(nets), data.shape[1])), nets.l2 * nets.weights.max() > 0
    if not curved.all():
        x[~curved] = least_norm(data, data.y)
    if curved.any():
        l2 = nets.l2[curved]
        x[curved] = _plain(data, l2) if nets.is_plain else _weighted(data, l2, nets.weights)
    return x


def _weighted(data: Dataset, l2: Array, weights: Array) -> Array:
    """Project out the unpenalized columns, and rescale the others so that their weights are 1."""
    free, roots = weights == 0, np.sqrt(weights[weights > 0])
    both, basis = np.column_stack([data.F[:, ~free] / roots, data.y]), data.F[:, free]
    explained = interruptible(lambda: np.linalg.lstsq(basis, both)[0], data)
    both -= basis @ explained
    scaled, x = _plain(Dataset(both[:, :-1], both[:, -1]), l2), np.empty((len(l2), len(free)))
    x[:, ~free], x[:, free] = scaled / roots, explained[:, -1] - scaled @ explained[:, :-1].T
    return x


def _plain(data: Dataset, l2: Array) -> Array:
    F, y = data.F, data.y
    if l2.min() <= WELL_CONDITIONED * np.linalg.norm(F) ** 2:
        left, singular, right = interruptible(lambda: np.linalg.svd(F, full_matrices=False), data)
        kept = singular > EPS * max(F.shape) * singular[0]
        gain = np.zeros((len(l2), len(singular)))
        gain[:, kept] = singular[kept] / (singular[kept] ** 2 + l2[:, None])
        return (gain * (y @ left)) @ right
    wide = len(F) < F.shape[1]
    matrix, b = (interruptible(data.row_gram, data), y) if wide else (gram(data), y @ F)
    if len(l2) <= FACTORS:
        solutions = np.array([shifted_inverse(matrix.copy(), shift)(b) for shift in l2])
    else:
        values, vectors = interruptible(lambda: np.linalg.eigh(matrix), data)
        solutions = ((b @ vectors) / (values + l2[:, None])) @ vectors.T
    return solutions @ F if wide else solutions


def shifted_inverse(matrix: Array, shift: Array | float) -> Inverse:
    """(matrix + diag(shift))⁻¹, overwriting `matrix`.

    If rounding makes Cholesky fail, it is retried on the intact triangle with a larger diagonal.
    """
    diagonal = matrix.diagonal() + shift
    for lower, growth in (True, 1.0), (False, 1 + len(matrix) * 16 * EPS):
        matrix.flat[:: len(matrix) + 1] = growth * diagonal
        factor, failed = linalg.lapack.dpotrf(matrix.T, lower=lower, clean=False, overwrite_a=True)
        if not failed:
            break
    return np.zeros_like if failed else lambda b: linalg.lapack.dpotrs(factor, b, lower=lower)[0]
