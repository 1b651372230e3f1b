"""Signs of dependence between rows that was not declared. They change no fit and no test error."""

import numpy as np
from scipy.special import chdtri

from spectrisk.arrays import Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.selection.holdout import HeldOut
from spectrisk.structure.copies import fingerprints
from spectrisk.structure.rows import Structure

NEIGHBOURS = (
    "Neighbouring rows have alike errors, so the test error may be too hopeful, and any intervals "
    "for the effects are widened. If the rows are a series, declare their `time`. If they come in "
    "clusters, declare those as `groups`. If they are merely sorted, nothing is amiss."
)
NEAR_COPIES = (
    "Most rows have near copies, as repeated measurements do. If those share their noise, the test "
    "error is too hopeful and features may seem to matter by chance: declare them as `groups`."
)

_LAGS = 3  # a fit that interpolates the noise can hide its correlation at one lag, not at three
_ROUNDING = 1e-4  # residuals of this relative size are the penalty's bias, and no noise
_FALSE_ALARM, _CLEAR = 1e-3, 0.1  # the test's level, and the least autocorrelation that counts
_FEWEST_COLUMNS = 3  # in fewer dimensions, rows often cluster by chance
_PROBES, _MOST_ROWS, _MOST_COLUMNS = 40, 4000, 200
# A row's near copies are at most half as far as any other row, which is itself at least a quarter
# as far as the typical row. They are at most a fifth of the table.
_NEARER, _APART, _MOST_COPIES = 0.5, 0.25, 0.2


def alike_neighbours(held: HeldOut, structure: Structure) -> Indices | None:
    """Labels of about √M runs of neighbouring rows, if their residuals are clearly autocorrelated.

    Adjacent rows with equal features count as one, as their order is often that of the target.
    """
    residuals = held.residuals_by_row(len(structure.cells))
    steps = np.diff(held.target[np.argsort(held.rows)])
    is_exact = residuals.std() < _ROUNDING * held.target.std()
    if structure.is_declared or is_exact or (steps >= 0).all() or (steps <= 0).all():
        return None
    places = np.cumsum(np.diff(structure.cells, prepend=structure.cells[0]) != 0)
    values = np.bincount(places, residuals / (np.abs(residuals).max() or 1.0)) / np.bincount(places)
    values -= values.mean()
    products = [values[lag:] * values[:-lag] for lag in range(1, _LAGS + 1)]
    statistic = sum(each.sum() ** 2 / (each @ each or 1.0) for each in products)
    is_large = max(abs(each.sum()) for each in products) > _CLEAR * (values @ values)
    if not (is_large and statistic > chdtri(_LAGS, _FALSE_ALARM)):
        return None
    return places // round(len(values) ** 0.5)


def has_near_copies(data: Dataset, structure: Structure) -> bool:
    """Whether most of a few rows lie in tight clusters, by the columns that are measurements."""
    if structure.is_declared or data.is_sparse:
        return False
    # In the order of their fingerprints near copies are close, so a stretch of a long table serves.
    distinct = np.unique(structure.cells, return_index=True)[1]
    spare = max(len(distinct) - _MOST_ROWS, 0) // 2
    distinct = distinct[np.argsort(fingerprints(data)[distinct])][spare : len(distinct) - spare]
    columns = np.unique(np.linspace(0, data.shape[1] - 1, _MOST_COLUMNS).astype(int))
    Z, (low, high) = data.X[np.ix_(distinct, columns)], data.extremes[:, columns]
    measured = ((low < Z) & (high > Z)).mean(axis=0) > 0.5  # unlike dummies
    if measured.sum() < _FEWEST_COLUMNS:
        return False
    Z = (Z[:, measured] - Z[:, measured].mean(axis=0)) / data.spread[columns[measured]]
    squares = np.vecdot(Z, Z)
    probes = np.argsort(squares)[np.linspace(0, len(Z) - 1, _PROBES).astype(int)]
    distances = np.sort(squares[probes, None] + squares - 2 * Z[probes] @ Z.T, axis=1)
    nearest, typical = (
        distances[:, 1 : int(_MOST_COPIES * len(Z)) + 2],
        np.median(distances, axis=1),
    )
    is_gap = (nearest[:, :-1] < _NEARER**2 * nearest[:, 1:]) & (
        _APART**2 * typical < nearest[:, 1:].T
    ).T
    return bool(is_gap.any(axis=1).mean() > 0.5)
