"""The residuals of held-out rows along a path: from the hat matrix, or from refits."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from spectrisk.arrays import Array
from spectrisk.linalg.decomposition import decompose
from spectrisk.selection.folds import Folds
from spectrisk.selection.holdout import HeldOut
from spectrisk.spectral.decomposition import Decomposition
from spectrisk.spectral.filters import Filter, Tikhonov
from spectrisk.spectral.path import GRID_RATIO, Path
from spectrisk.structure.rows import is_shared, totals

_ROUNDING = 1e-8  # a leverage this close to 1 counts as 1
# A smooth filter at λ is approximated by the ridge filters within _REACH grid steps of λ, by least
# squares on eigenvalues within a factor _SPAN of λ. Landweber's gains then match to 2·10⁻⁴, with
# weights below 10⁴.
_REACH, _SPAN, _RCOND = 8, 1e3, 1e-10


def refit(
    decomposition: Decomposition, filter: Filter, lambdas: Sequence[Array], folds: Folds
) -> list[HeldOut]:
    """For each target, the predictions at its own `lambdas`. A fold takes one decomposition.

    Standardized columns are standardized anew in each fold, or a held-out row would shrink its own
    outlying values.
    """
    data, by_fold = decomposition.basis.data, []
    features = data if data.is_standardized else decomposition.basis.features()
    for train, test in folds:
        fold = features.subset(train)
        parts = decompose(fold.standardized() if data.is_standardized else fold)
        rows, predictions = features.X[test], []
        t = parts.eigenvalues / parts.data.weights.sum()
        for part, lam in zip(parts.by_target(), lambdas, strict=True):
            gains = filter.gain(t, lam[:, None], t[0] if len(t) else 1.0)
            x = part.expand((gains * part.scores / np.sqrt(part.eigenvalues)).T).T
            coefs, intercepts = part.data.on_original_scale(x)
            predictions.append(coefs @ rows.T + intercepts[:, None])
        by_fold.append(predictions)
    targets = zip(decomposition.basis.by_target(), zip(*by_fold, strict=True), strict=True)
    return [HeldOut.of(basis.data, folds, predictions) for basis, predictions in targets]


def leave_one_out_ridges(
    decomposition: Decomposition, factors: Array, mixture: Array, own: Array
) -> tuple[HeldOut, Array]:
    """Leave-one-out predictions of weighted sums of ridge fits. Copies are left out together.

    `factors` has each ridge's λ/(t + λ) in a row, and `mixture` each sum's weights in a row. Also
    returns the leave-one-out residuals' variances over σ², for the ridges whose factors are `own`.
    """
    basis, data, copies = (
        decomposition.basis,
        decomposition.basis.data,
        decomposition.structure.copies,
    )
    y = data.target - data.target_mean
    weights = data.weights  # a row stands for all its copies, with their total weight and mean y
    if is_shared(copies):
        y, weights = (
            decomposition.structure.means(data, y)[copies],
            totals(copies, weights)[copies],
        )
    predicted, variances = np.empty((len(mixture), len(y))), np.empty((len(own), len(y)))
    # With R = 1 − the hat matrix, a residual is (Ry)ᵢ/Rᵢᵢ, and its variance σ² (R²)ᵢᵢ/Rᵢᵢ².
    # R's part outside the span of U is computed separately, to avoid cancellation.
    for rows, U in basis.left_blocks():
        U = U.T / data.roots[rows]
        leverages = np.square(U) * weights[rows]
        outside = 1 - data.centred * weights[rows] / data.weights.sum() - leverages.sum(axis=0)
        outside *= outside > _ROUNDING
        residuals = (outside > 0) * (y[rows] - basis.scores @ U) + (factors * basis.scores) @ U
        predicted[:, rows] = y[rows] - mixture @ (residuals / (outside + factors @ leverages))
        variances[:, rows] = (outside + own**2 @ leverages) / (outside + own @ leverages) ** 2
    predicted += data.target_mean
    return HeldOut(np.arange(len(y)), data.target, predicted, data.weights), variances


def leave_one_out_path(
    decomposition: Decomposition, path: Path, part: slice = slice(None)
) -> tuple[HeldOut, Array]:
    """The leave-one-out predictions on `part` of a path, and their residuals' variances over σ².

    A smooth filter is a weighted sum of ridge filters, so its fit without a sample is that same sum
    of their fits. For any other filter they are ridge regression's, and so are all variances.
    """
    own = 1 / (1 + path.projection.eigenvalues / path.lambdas[part, None])
    return leave_one_out_ridges(decomposition, *_ridges(path, part), own)


def even_error(path: Path) -> Array:
    """The leave-one-out error if all leverages were equal, which needs only the spectrum.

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
    t, lambdas = (
        x / path.projection.t_max for x in (path.projection.eigenvalues, path.lambdas[part])
    )
    inverses, mixture = 1 / lambdas, np.eye(len(lambdas))
    if path.filter.is_smooth and not isinstance(path.filter, Tikhonov):
        steps = -np.log(lambdas) / np.log(GRID_RATIO)
        inverses, mixture = _mixture(path.filter, tuple(steps.round(9)))
    return 1 / (1 + inverses[:, None] * t), mixture


@lru_cache(maxsize=256)
def _mixture(filter: Filter, steps: tuple[float, ...]) -> tuple[Array, Array]:
    """The ridges' 1/λ and their weights, for each λ = GRID_RATIO^(−step), with t_max = 1.

    The last ridge fits only the mean.
    """
    inverses = GRID_RATIO ** np.arange(round(steps[0]) - _REACH, round(steps[-1]) + _REACH + 1)
    mixture = np.zeros((len(steps), len(inverses)))
    for row, step in enumerate(steps):
        lam, first = 1 / GRID_RATIO**step, round(step) - round(steps[0])
        near = slice(first, first + 2 * _REACH + 1)
        t = np.geomspace(min(lam, 1) / _SPAN, min(lam * _SPAN, 1), 8 * _REACH)
        importance = (t + lam) ** 2 / (t * lam)  # makes errors relative to both gain and 1 − gain
        ridges, wanted = t / (t + 1 / inverses[near, None]), filter.gain(t, lam)
        mixture[row, near] = np.linalg.lstsq((ridges * importance).T, wanted * importance, _RCOND)[
            0
        ]
    return np.append(inverses, 0), np.c_[mixture, 1 - mixture.sum(axis=1)]
