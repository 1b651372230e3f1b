"""Whether a matrix is close enough to rotationally invariant for the replica formula.

The formula depends on F only through its eigenvalues. That is sound when H = FᵀF (FᵀF + A₂)⁻¹ is
close to a multiple of the identity, entry by entry: all coefficients are then estimated equally
precisely, and no two estimates are strongly correlated. The direction (1, …, 1) must also not be
nearly in the null space, as real coefficients often have a nonzero mean.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import betainc

from spectrisk.arrays import Array, bounded, finite
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import decompose

_LEAST_SIZE = 50  # rows, and columns
_MOST_SPREAD = 0.3  # the standard deviation of the coefficients' log precisions
_MOST_RATIO = 3.0  # between one coefficient's precision and the typical one
_MOST_COUPLING = 0.25  # |Hⱼₖ|/√(Hⱼⱼ Hₖₖ), unless a random design would give more
_MOST_GAP = 10  # the ratio of neighbouring small eigenvalues, likewise
_LEAST_SUM = 0.8  # uᵀHu for u ∝ (1, …, 1), over its mean for a random unit u; likewise
_CHANCE = 1e-4  # the significance level against a random design
_BLOCK = 256  # rows of H at a time


def check_design(F: ArrayLike, A2: ArrayLike | None = None) -> str | None:
    """Why the replica formula should not be trusted on a given matrix.

    Parameters
    ----------
    F : array of shape (M, N)
        It is neither centred nor scaled.
    A2 : float or array, optional
        A prediction's ridge strength. Of a curve's values, the least and the largest are used.
        By default, those of LASSOs that use 20% and 60% of F's rank.

    Returns
    -------
    str or None
        The reason, with columns numbered from 0, or None if F passes.

    Examples
    --------
    >>> F = np.random.default_rng(0).normal(size=(300, 200))
    >>> check_design(F) is None, "too correlated" in check_design(F[:150, [0, *range(200)]])
    (True, True)
    """
    F = finite("F", F, ndim=2)
    scale = np.abs(F).max() or 1.0
    given = None if A2 is None else bounded("A2", A2, strict=True) / scale / scale
    if min(F.shape) < _LEAST_SIZE:
        return (
            "the design is too small for a large-size theory: it is {} × {}, and at least "
            f"{_LEAST_SIZE} rows and {_LEAST_SIZE} columns are needed"
        ).format(*F.shape)
    if len(blank := np.flatnonzero(~F.any(axis=0))):
        return f"column {blank[0]} is zero, so the data say nothing about its coefficient"
    found = decompose(Dataset(F / scale, np.zeros(len(F))))
    values, vectors = found.eigenvalues, found.right_vectors()

    def strength_using(share: float) -> float:
        ends = np.log([values[-1] / 10, values[0] * 10])
        return np.exp(brentq(lambda log: np.mean(values / (values + np.exp(log))) - share, *ends))

    strengths = map(strength_using, (0.2, 0.6)) if given is None else {np.min(given), np.max(given)}
    for strength in strengths:
        total = values + strength
        if reason := _check_hat(vectors, values / total, strength / total):
            return reason
    return _check_gap(values, *F.shape)


def _check_hat(vectors: Array, fitted: Array, unfitted: Array) -> str | None:
    """H has the eigenvalues `fitted`, and I − H has `unfitted`, along the `vectors`."""
    N, rank = vectors.shape
    hat, complement = np.array([fitted, unfitted]) @ (vectors**2).T  # the two diagonals
    complement = complement + np.maximum(1 - hat - complement, 0) * (rank < N)
    logs = np.log(hat / complement + 1e-100)  # of each coefficient's own A₁, up to a constant
    logs -= np.median(logs)
    if logs.std() > _MOST_SPREAD or np.abs(logs).max() > np.log(_MOST_RATIO):
        worst = int(np.abs(logs).argmax())
        return (
            f"the data determine some coefficients far better than others: column {worst} has "
            f"{np.exp(logs[worst]):.2g} times the typical precision, as happens when columns are "
            "collinear or differ in scale"
        )

    # Off the diagonal H and I − H agree but for the sign, so the smaller diagonal gives the
    # larger correlation. A duplicate column has 1 in H.
    diagonal, spread = min(hat, complement, key=np.sum), np.pad(fitted, (0, N - rank)).std()
    scatter = spread / (np.sqrt(N) * diagonal.mean())
    limit = max(_MOST_COUPLING, np.tanh((2 * np.sqrt(np.log(N)) + 1) * scatter))
    weights = (
        unfitted if rank == N and diagonal is complement else fitted
    )  # the one with less rounding
    rows = (vectors * np.sqrt(weights) / np.sqrt(diagonal)[:, None]).astype(np.float32)
    for start in range(0, N, _BLOCK):
        couplings = np.abs(rows[start : start + _BLOCK] @ rows[start:].T)
        np.fill_diagonal(couplings, 0)
        if couplings.max() > limit:
            first, second = start + np.array(divmod(couplings.argmax(), N - start))
            return (
                f"column {first} and column {second} are too correlated to be treated separately: "
                f"their coupling is {couplings.max():.2f}, and the limit is {limit:.2f}"
            )

    # For a random unit vector u, uᵀHu is nearly beta-distributed.
    share, usual = fitted @ vectors.sum(axis=0) ** 2 / N, fitted.sum() / N
    if share < _LEAST_SUM * usual:
        size = usual * (1 - usual) * (N + 2) / (2 * spread**2) - 1
        if betainc(usual * size, (1 - usual) * size, share) < _CHANCE:
            return (
                "some or all columns have a nearly constant sum, as the parts of a mixture or a "
                "full one-hot coding do, so a common shift of their coefficients is unidentified"
            )
    return None


def _check_gap(values: Array, M: int, N: int) -> str | None:
    """A few eigenvalues of a tall design far below the rest reveal collinear columns.

    Only the lowest quarter is searched. More linear dependencies than that either involve so few
    columns each that `_check_hat` finds them, or make a design of low rank, which the theory
    covers.
    """
    if M < N:
        return None
    lowest = np.maximum(np.pad(values[::-1], (N - len(values), 0))[: N // 4 + 1], 1e-12 * values[0])
    gaps = lowest[1:] / lowest[:-1]
    # In a random design a gap g has a chance of about g^(−(M − N + 1)/2).
    if gaps.max() <= max(_MOST_GAP, _CHANCE ** (-2 / (M - N + 1))):
        return None
    return (
        "some columns are linearly dependent, or nearly so, as the parts of a mixture or a full "
        f"one-hot coding are: {gaps.argmax() + 1} of the {N} directions of the coefficients "
        "are not identifiable"
    )
