"""Whether a design is close enough to rotationally invariant for the replica formula.

The formula sees only the eigenvalues. That is sound when the resolvent (FᵀF + A₂)⁻¹ is nearly a
multiple of the identity, entry by entry: every coefficient is then pinned down equally well, and
no two are entangled. Nor may the design single out a direction to be blind in: real coefficients
often lie along it, and the responses cannot show that they do.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from spectrisk.arrays import Array, bounded, finite
from spectrisk.inference.design import NEGLIGIBLE, Design

LEAST_SIZE = 50  # rows, and columns
MOST_SPREAD = 0.3  # of the logarithms of the coefficients' precisions
MOST_RATIO = 3.0  # between one coefficient's precision and the typical one
MOST_COUPLING = 0.25  # between two columns, unless chance alone gives more
MOST_GAP = 10  # between neighbouring eigenvalues at the low end, unless chance alone gives more
LEAST_SUM = 0.8  # how well the coefficients' sum is seen, against a random direction; likewise
_CHANCE = 1e-4
_BLOCK = 256


def check_design(F: ArrayLike, A2: ArrayLike | None = None) -> str | None:
    """Why the replica formula should not be trusted on the matrix F, or None if it passes.

    The check runs at `A2`, a prediction's ridge strength. Of a curve's values it takes the least
    and the largest. By default it takes those of LASSOs that use 20% and 60% of F's rank.
    Columns are numbered from 0.
    """
    F = finite("F", F, ndim=2)
    scale = np.abs(F).max() or 1.0
    design = Design(F / scale)
    given = None if A2 is None else bounded("A2", A2, strict=True) / scale / scale
    if reason := check_shape(design):
        return reason
    ends = usual_strengths(design, 0.2, 0.6) if given is None else {np.min(given), np.max(given)}
    return check_resolvent(design, *ends) or check_gap(design)


def usual_strengths(design: Design, *shares: float) -> list[float]:
    """A₂ of the LASSOs whose active coefficients number these shares of the rank."""
    return [design.linear_step(share * design.rank).A2 for share in shares]


def check_shape(design: Design) -> str | None:
    """The checks that need no decomposition."""
    if min(design.F.shape) < LEAST_SIZE:
        return (
            "the design is too small for a large-size theory: it is {} × {}, and at least "
            f"{LEAST_SIZE} rows and {LEAST_SIZE} columns are needed"
        ).format(*design.F.shape)
    blank = np.flatnonzero(~design.F.any(axis=0))
    if len(blank):
        return f"{design.name(blank[0])} is constant, so the data say nothing about its coefficient"
    return None


def check_gap(design: Design) -> str | None:
    """A few eigenvalues of a tall design, far below the rest, mark relations among its columns.

    Only the lowest quarter is searched. More relations than that either tie so few columns each
    that the couplings show them, or make a design of low rank, which the theory covers.
    """
    spare = design.M - design.N
    if spare < 0:
        return None
    values = np.pad(design.eigenvalues, (design.N - design.rank, 0))
    lowest = np.maximum(values[: design.N // 4 + 1], NEGLIGIBLE * values[-1])
    gaps = lowest[1:] / lowest[:-1]
    # In a random design a gap g has a chance of about g^(−(spare + 1)/2).
    if gaps.max() <= max(MOST_GAP, _CHANCE ** (-2 / (spare + 1))):
        return None
    return (
        "some columns are linearly dependent, or nearly so, as the parts of a mixture or a full "
        f"one-hot coding are: the data miss {gaps.argmax() + 1} of the {design.N} directions of "
        "the coefficients"
    )


def check_resolvent(design: Design, *strengths: float, couplings: bool = True) -> str | None:
    """The checks of the resolvent's diagonal and its other entries, at each of these A₂."""
    for A2 in strengths:
        held, free = _diagonals(design, A2)
        if reason := _uneven(design, held, free):
            return reason
        if couplings and (reason := _entangled(design, A2, held, free)):
            return reason
        if reason := _blind_to_sum(design, A2):
            return reason
    return None


def _blind_to_sum(design: Design, A2: float) -> str | None:
    """H must hold as much of the direction (1, ..., 1) as of a random one, whose share is nearly
    beta-distributed. Any sum with positive weights lies close to that direction."""
    N, fitted = design.N, design.eigenvalues / (design.eigenvalues + A2)
    share, usual = fitted @ design.basis.sum(axis=0) ** 2 / N, fitted.sum() / N
    if share >= LEAST_SUM * usual:
        return None
    size = usual * (1 - usual) * (N + 2) / (2 * np.pad(fitted, (0, N - design.rank)).var()) - 1
    if betainc(usual * size, (1 - usual) * size, share) >= _CHANCE:
        return None
    return (
        "some or all columns have a nearly constant sum, as the parts of a mixture or a full "
        "one-hot coding do, so the data cannot show a shift that their coefficients share"
    )


def _diagonals(design: Design, A2: float) -> tuple[Array, Array]:
    """The diagonals of H = FᵀF (FᵀF + A₂)⁻¹ and of I − H."""
    shares = np.array([design.eigenvalues, np.full(design.rank, A2)]) / (design.eigenvalues + A2)
    held, free = (shares.astype(design.basis.dtype) @ (design.basis**2).T).astype(float)
    return held, free + np.maximum(1 - held - free, 0) * (design.rank < design.N)


def _uneven(design: Design, held: Array, free: Array) -> str | None:
    # A₂ · held/free is a coefficient's own A₁, the precision with which the data pin it down.
    logs = np.log(held / free + 1e-100)
    logs -= np.median(logs)
    worst = int(np.abs(logs).argmax())
    if logs.std() <= MOST_SPREAD and abs(logs[worst]) <= np.log(MOST_RATIO):
        return None
    return (
        f"the data determine some coefficients far better than others: {design.name(worst)} has "
        f"{np.exp(logs[worst]):.2g} times the typical precision, as happens when columns are "
        "collinear or differ in scale"
    )


def _entangled(design: Design, A2: float, held: Array, free: Array) -> str | None:
    """Look for the largest correlation in H or I − H, a block of rows at a time."""
    # Off the diagonal the two agree but for the sign, so the smaller diagonal gives the larger
    # correlation. A duplicate column has 1 in H.
    N, diagonal = design.N, min(held, free, key=np.sum)
    fitted = design.eigenvalues / (design.eigenvalues + A2)
    scatter = np.pad(fitted, (0, N - design.rank)).std() / (np.sqrt(N) * diagonal.mean())
    limit = max(MOST_COUPLING, np.tanh((2 * np.sqrt(np.log(N)) + 1) * scatter))
    weights = 1 - fitted if design.rank == N and diagonal is free else fitted  # less rounding
    rows = np.multiply(design.basis, np.sqrt(weights), dtype=np.float32)
    rows /= np.sqrt(diagonal, dtype=np.float32)[:, None]
    for start in range(0, N, _BLOCK):
        couplings = np.abs(rows[start : start + _BLOCK] @ rows[start:].T)
        np.fill_diagonal(couplings, 0)
        worst = int(couplings.argmax())
        if couplings.flat[worst] > limit:
            first, second = (design.name(start + j) for j in divmod(worst, N - start))
            return (
                f"{first} and {second} are too correlated to be treated separately: their coupling "
                f"is {couplings.flat[worst]:.2f}, and the limit is {limit:.2f}"
            )
    return None
