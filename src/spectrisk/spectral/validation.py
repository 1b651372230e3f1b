"""The residuals of held-out rows along a path: from the hat matrix, or from refits."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Indices
from spectrisk.linalg.decomposition import decompose
from spectrisk.selection.folds import Folds, dealt
from spectrisk.selection.holdout import HeldOut
from spectrisk.spectral.decomposition import CROWDED, Decomposition
from spectrisk.spectral.filters import Filter
from spectrisk.spectral.path import GRID_RATIO, STEPS_ABOVE, Path

LEAST_SLACK = 1e-8  # a leverage that is this near to 1 differs from it by rounding
# A smooth filter is fitted by the ridge filters up to so many grid steps from its λ, on eigenvalues
# up to this factor from λ. Landweber's gains then match to 2·10⁻⁴, with weights below 10⁴.
_REACH, _SPAN, _CONDITION = 8, 1e3, 1e10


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
    """The leave-one-out residuals on `part` of a default grid, and ridge regression's slacks.

    A smooth filter is a weighted sum of ridge filters, so its fit without a sample is that same sum
    of their fits.
    """
    start, stop, _ = part.indices(len(path))
    steps = range(start - STEPS_ABOVE, stop - STEPS_ABOVE)
    penalties = path.projection.t_max * _grid(steps.start - _REACH, steps.stop + _REACH)
    factors = 1 / (1 + path.projection.eigenvalues / np.append(penalties, np.inf)[:, None])
    mixture = np.zeros((len(steps), len(factors)))
    for row, step in enumerate(steps):
        if path.filter.is_smooth:  # of another filter, only the slacks are of use
            mixture[row, row : row + 2 * _REACH + 1] = _as_ridges(path.filter, step)
    mixture[:, -1] = 1 - mixture.sum(axis=1)  # the rest goes to the fit of nothing but the mean
    left_out, slacks = [], []
    for residuals, slack in residuals_and_slacks(decomposition, factors):
        left_out.append(mixture @ (residuals / slack))
        slacks.append(slack[_REACH : _REACH + len(steps)].copy())
    weights = decomposition.basis.data.weights
    return HeldOut(np.arange(len(weights)), np.hstack(left_out), weights), np.hstack(slacks)


@lru_cache(maxsize=1024)
def _as_ridges(filter: Filter, step: int) -> Array:
    """The weights of the nearby ridge filters, for this step of the grid. Here t_max is 1."""
    penalties = _grid(step - _REACH, step + _REACH + 1)
    lam = penalties[_REACH]
    t = np.geomspace(min(lam, 1) / _SPAN, min(lam * _SPAN, 1), 4 * len(penalties))
    stress = (t + lam) ** 2 / (t * lam)  # counts the error beside the gain, and beside 1 − gain
    ridges = t / (t + penalties[:, None])
    return np.linalg.lstsq((ridges * stress).T, filter.gain(t, lam) * stress, 1 / _CONDITION)[0]


def _grid(start: int, stop: int) -> Array:
    return GRID_RATIO ** -np.arange(start, stop)
