"""The residuals of held-out rows along a path: from the hat matrix, or from refits."""

from collections.abc import Iterator, Sequence

import numpy as np

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Indices
from spectrisk.linalg.decomposition import decompose
from spectrisk.selection.folds import Folds, dealt
from spectrisk.selection.holdout import HeldOut
from spectrisk.spectral.decomposition import Decomposition
from spectrisk.spectral.filters import Filter

_LEAST_SLACK = 1e-8  # with a leverage nearer to 1, a residual over its slack is rounding error


def shuffled(units: Indices, rng: np.random.Generator) -> Indices:
    """The same units, numbered at random."""
    return np.argsort(rng.permutation(units.max() + 1))[units]


def held_share(units: Indices, fraction: float) -> Folds:
    """One fold, which holds out the first units."""
    count = units.max() + 1
    return dealt(1 * (units >= min(np.ceil(count * fraction), count - 1)), 2)[:1]


def equal_shares(units: Indices, count: int) -> Folds:
    """Folds of successive units."""
    sizes = [len(part) for part in np.array_split(range(units.max() + 1), count)]
    return dealt(np.repeat(range(count), sizes)[units], count)


def refit(
    decomposition: Decomposition, filter: Filter, lambdas: Sequence[Array], folds: Folds
) -> list[HeldOut]:
    """For each target, the residuals at its own `lambdas`. A fold takes one decomposition."""
    features, by_fold = decomposition.basis.features(), []
    for train, test in folds:
        parts, rows, predictions = decompose(features.subset(train)), features.X[test], []
        weight = parts.data.weights.sum()
        t = parts.eigenvalues / weight
        for part, lam in zip(parts.by_target(), lambdas, strict=True):
            gains = filter.gain(t, lam[:, None], t[0] if len(t) else 1.0)
            x = part.expand((gains * part.scores / np.sqrt(part.eigenvalues)).T).T
            coefs, intercepts = part.data.in_original_units(x)
            predictions.append(coefs @ rows.T + intercepts[:, None])
        by_fold.append(predictions)
    targets = zip(decomposition.basis.by_target(), zip(*by_fold, strict=True), strict=True)
    return [HeldOut.of(basis.data, folds, predictions) for basis, predictions in targets]


def leave_one_out_residuals(decomposition: Decomposition, gains: Array) -> Iterator[HeldOut]:
    """For each row of `gains`, a block of samples at a time. Copies are left out together."""
    basis, data, labels = decomposition.basis, decomposition.basis.data, decomposition.copies
    weight_with_copies = np.bincount(labels, data.weights)[labels]
    everyone, total = np.arange(len(labels)), data.weights.sum()
    for rows, U in basis.left_blocks():
        leverage = data.centred / total + gains @ np.square(U.T) / data.weights[rows]
        slack = 1 - leverage * weight_with_copies[rows]
        residuals = (data.y[rows] - (gains * basis.scores) @ U.T) / data.roots[rows]
        left_out = np.where(
            slack > _LEAST_SLACK, residuals / np.maximum(slack, _LEAST_SLACK), np.inf
        )
        yield HeldOut(everyone[rows], left_out, data.weights[rows])


def leave_one_out_error(decomposition: Decomposition, gains: Array) -> Array:
    """The mean squared residual for each row of `gains`: infinite if it interpolates a sample."""
    blocks = leave_one_out_residuals(decomposition, gains)
    squares = np.sum([block.residuals**2 @ block.weights for block in blocks], axis=0)
    return squares / decomposition.basis.data.weights.sum()
