"""The residuals of held-out rows along a path: from the hat matrix, or from refits."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.decomposition import decompose
from spectrisk.selection.folds import Folds, dealt
from spectrisk.selection.holdout import HeldOut
from spectrisk.spectral.decomposition import CROWDED, Decomposition
from spectrisk.spectral.filters import Filter, Tikhonov
from spectrisk.spectral.path import GRID_RATIO, STEPS_ABOVE, Path

LEAST_SLACK = 1e-8  # a leverage that is this near to 1 differs from it by rounding
# A smooth filter is fitted by the ridge filters up to so many grid steps from its λ, on eigenvalues
# up to this factor from λ. Landweber's gains then match to 2·10⁻⁴, with weights below 10⁴.
_REACH, _SPAN, _RCOND = 8, 1e3, 1e-10


def shuffled(units: Indices, rng: np.random.Generator) -> Indices:
    """The same units, numbered at random. A lone unit cannot be held out, so its rows serve."""
    units = units if units.any() else np.arange(len(units))
    return np.argsort(rng.permutation(units.max() + 1))[units]


def held_share(units: Indices, fraction: float) -> Folds:
    """One fold, which holds out the first units."""
    count = units.max() + 1
    return dealt(1 * (units >= min(np.ceil(count * fraction), count - 1)), 2)[:1]


def equal_shares(units: Indices, count: int) -> Folds:
    """Folds of successive units."""
    sizes = [len(part) for part in np.array_split(np.arange(units.max() + 1), count)]
    return dealt(np.repeat(np.arange(count), sizes)[units], count)


def refit(
    decomposition: Decomposition, filter: Filter, lambdas: Sequence[Array], folds: Folds
) -> list[HeldOut]:
    """For each target, the residuals at its own `lambdas`. A fold takes one decomposition."""
    features, by_fold = decomposition.basis.features(), []
    for train, test in folds:
        parts, rows, predictions = decompose(features.subset(train)), features.X[test], []
        t = parts.eigenvalues / parts.data.weights.sum()
        for part, lam in zip(parts.by_target(), lambdas, strict=True):
            gains = filter.gain(t, lam[:, None], t[0] if len(t) else 1.0)
            x = part.expand((gains * part.scores / np.sqrt(part.eigenvalues)).T).T
            coefs, intercepts = part.data.in_original_units(x)
            predictions.append(coefs @ rows.T + intercepts[:, None])
        by_fold.append(predictions)
    targets = zip(decomposition.basis.by_target(), zip(*by_fold, strict=True), strict=True)
    return [HeldOut.of(basis.data, folds, predictions) for basis, predictions in targets]


def residuals_and_slacks(
    decomposition: Decomposition, factors: Array
) -> Iterator[tuple[Array, Array]]:
    """y − ŷ and 1 − leverage for each row of residual `factors`, a block of samples at a time.

    For ridge regression their quotient is the residual of a fit without the sample and its copies.
    """
    basis, data, labels = decomposition.basis, decomposition.basis.data, decomposition.copies
    weight = np.bincount(labels, data.weights)[labels]  # of each sample with its copies
    blocks: Iterable[tuple[slice, Array]] = basis.left_blocks()
    if labels.max() + 1 < len(labels) <= CROWDED * data.shape[1]:  # near copies act as their mean
        members = sparse.csr_array((data.roots, (labels, np.arange(len(labels)))))
        sums = members @ np.vstack([block for _, block in blocks])
        blocks = [(slice(None), sums[labels] * (data.roots / weight)[:, None])]
    for rows, U in blocks:
        # Each is split into the part that no λ fits and the rest, so that nothing cancels.
        leverages = np.square(U.T) * (weight[rows] / data.weights[rows])
        slack = 1 - data.centred * weight[rows] / data.weights.sum() - leverages.sum(axis=0)
        is_left = slack > LEAST_SLACK
        residuals = is_left * (data.y[rows] - U @ basis.scores) + (factors * basis.scores) @ U.T
        yield residuals / data.roots[rows], is_left * slack + factors @ leverages


def leave_one_out_path(
    decomposition: Decomposition, path: Path, part: slice = slice(None)
) -> tuple[HeldOut, Array]:
    """The leave-one-out residuals on `part` of a default grid, and their variances.

    A smooth filter is a weighted sum of ridge filters, so its fit without a sample is that same sum
    of their fits. For any other filter, the residuals are ridge regression's. So are the variances,
    which are those that the noise alone would give, over σ².
    """
    factors, mixture = _ridges(path, part)
    own, count = slice(_REACH, _REACH + len(mixture)), len(factors)
    left_out, variances = [], []
    # With R = 1 − the hat matrix, a residual is (Ry)ᵢ/Rᵢᵢ, and its variance σ² (R²)ᵢᵢ/Rᵢᵢ².
    both = np.vstack([factors, factors[own] ** 2])
    for residuals, slacks in residuals_and_slacks(decomposition, both):
        left_out.append(mixture @ (residuals[:count] / slacks[:count]))
        variances.append(slacks[count:] / slacks[own] ** 2)
    weights = decomposition.basis.data.weights
    return HeldOut(np.arange(len(weights)), np.hstack(left_out), weights), np.hstack(variances)


def even_error(path: Path) -> Array:
    """What the leave-one-out error would be if all rows had one leverage, from the spectrum alone.

    For ridge regression this is generalized cross-validation.
    """
    projection, (factors, mixture) = path.projection, _ridges(path, slice(None))
    factors, scores = factors[:, : projection.dimension], projection.scores[: projection.dimension]
    mixture = mixture / (factors.sum(axis=1) + projection.nullity)
    squares = (mixture @ factors) ** 2 @ scores**2
    if projection.nullity:
        squares += mixture.sum(axis=1) ** 2 * projection.residual
    return squares * projection.dimension**2 / projection.weight


def _ridges(path: Path, part: slice) -> tuple[Array, Array]:
    """Ridge filters' residual factors, and their weights in each filter of `part`."""
    start, stop, _ = part.indices(len(path))
    inverses, mixture = _mixture(path.filter if path.filter.is_smooth else Tikhonov(), start, stop)
    t = path.projection.eigenvalues / path.projection.t_max
    return 1 / (1 + inverses[:, None] * t), mixture


@lru_cache(maxsize=256)
def _mixture(filter: Filter, start: int, stop: int) -> tuple[Array, Array]:
    """The ridges' 1/λ and their weights, where t_max is 1. The last ridge fits only the mean."""
    inverses = GRID_RATIO ** (np.arange(start - _REACH, stop + _REACH) - STEPS_ABOVE)
    mixture = np.zeros((stop - start, len(inverses)))
    for row, lam in enumerate(1 / inverses[_REACH:-_REACH]):
        near = slice(row, row + 2 * _REACH + 1)
        t = np.geomspace(min(lam, 1) / _SPAN, min(lam * _SPAN, 1), 8 * _REACH)
        stress = (t + lam) ** 2 / (t * lam)  # counts the error beside the gain, and beside 1 − gain
        ridges, wanted = t / (t + 1 / inverses[near, None]), filter.gain(t, lam)
        mixture[row, near] = np.linalg.lstsq((ridges * stress).T, wanted * stress, _RCOND)[0]
    return np.append(inverses, 0), np.c_[mixture, 1 - mixture.sum(axis=1)]
