"""Cells that lie far outside the rest of their column, as codes like −999 for a gap do."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset, Matrix, dense

# The gap to the other values, over their whole range. The second holds where half of a column has
# one value, as in counts of rare events, whose long tail is natural.
_FAR, _FURTHER = 5, 50
_MOST = 0.1  # the share of a column's cells that may be outliers, on each side
_FEWEST_ROWS = 20  # among fewer values, such a gap comes by chance
_SCREENED = 60  # rows, whose quartiles rule out most columns at little cost
_MOST_SETS = 3  # of columns that are judged apart, since each takes a fit
_NAMED = 5  # cells in a note


class Limits(NamedTuple):
    """A value of this column outside [low, high] is an outlier."""

    column: int
    low: float
    high: float
    fill: float  # the mean of the other values


class Outliers(NamedTuple):
    limits: Limits
    rows: Indices
    values: Array

    def note(self, name: str, describe: Callable[[int, int, float], str], are_gaps: bool) -> str:
        """`describe` puts a cell's row, column and value in words."""
        found = zip(self.rows, self.values, strict=True)
        cells = list(dict.fromkeys(describe(row, self.limits.column, x) for row, x in found))
        more = f" and {len(cells) - _NAMED:,} more" * (len(cells) > _NAMED)
        outcome = (
            "Held-out rows are predicted better without them, so the model takes them for gaps"
            if are_gaps
            else "Held-out rows are predicted no better without them, so they are kept, and may "
            "decide or hide its effect"
        )
        return (
            f"A few values of {name!r} lie far from the rest ({', '.join(cells[:_NAMED])}{more}). "
            f"{outcome}. Correct them if they are errors, or else consider logarithms."
        )


def find_outliers(data: Dataset) -> list[Outliers]:
    """Those that a wide gap parts from the other values, and that outweigh them in the variance."""
    M, (low, high) = data.shape[0], data.extremes
    if data.is_sparse:
        inverses = abs(data.X)
        inverses.data = 1 / np.where(inverses.data > 0, inverses.data, np.inf)
        is_suspect = (data.X != 0).sum(axis=0) >= _MOST * M
        is_suspect |= (high - low) * dense(inverses.max(axis=0)).ravel() > _FURTHER
    else:
        sample = np.sort(data.X[np.linspace(0, M - 1, min(M, _SCREENED)).astype(int)], axis=0) * 1.0
        lower, upper = sample[[len(sample) // 4, -1 - len(sample) // 4]]
        is_suspect = np.maximum(high - upper, lower - low) > _FAR * (upper - lower)
    found = (_outliers_in(data, int(column)) for column in np.flatnonzero(is_suspect))
    return [each for each in found if each] if M >= _FEWEST_ROWS else []


def by_code(outliers: list[Outliers]) -> list[list[Limits]]:
    """The columns' limits, together if their outliers are the same value, and in a few sets."""
    sets: dict[float, list[Limits]] = {}
    for each in outliers:
        sets.setdefault(float(np.median(each.values)), []).append(each.limits)
    ordered = [sets[code] for code in sorted(sets, key=lambda code: (-len(sets[code]), code))]
    rest = [limits for each in ordered[_MOST_SETS:] for limits in each]
    return ordered[:_MOST_SETS] + [rest] * bool(rest)


def target_notes(data: Dataset) -> list[str]:
    """Outliers in a target are only pointed out."""
    target = data.target.reshape(data.shape[0], -1)
    return [
        f"The target has values far from the rest, such as {max(each.values, key=abs):g}, in "
        f"{len(each.rows):,} of the rows. They are kept, and may decide the fit and its error. "
        "Correct them if they are errors or stand for gaps."
        for each in find_outliers(data.with_columns(target))
    ]


def _outliers_in(data: Dataset, column: int) -> Outliers | None:
    values = np.ravel(dense(data.X[:, [column]])).astype(float, copy=False)
    low, high = (sign * _upper_limit(sign * values) for sign in (-1, 1))
    is_outside = (values < low) | (values > high)
    if not is_outside.any() or values.var() <= 2 * values[~is_outside].var():
        return None
    limits = Limits(column, low, high, float(values[~is_outside].mean()))
    return Outliers(limits, np.flatnonzero(is_outside), values[is_outside])


def _upper_limit(values: Array) -> float:
    """The middle of the first wide gap among the largest values, or infinity."""
    ascending, count = np.sort(values), int(_MOST * len(values))
    tail = ascending[-1 - count :]
    bottom = ascending[count if ascending[count] < tail[0] else 0]
    half = len(values) // 2
    far = _FURTHER if (ascending[half:] == ascending[: len(values) - half]).any() else _FAR
    is_wide = (np.diff(tail) > far * (tail[:-1] - bottom)) & (tail[:-1] > bottom)
    return float(tail[is_wide.argmax() :][:2].mean()) if is_wide.any() else np.inf


def without_outliers(X: Matrix, limits: Sequence[Limits]) -> Matrix:
    """X with each value outside its column's limits filled in."""
    if not limits:
        return X
    columns, low, high, fill = map(np.array, zip(*limits, strict=True))
    values = dense(X[:, columns])
    values = np.where((values < low) | (values > high), fill, values)
    if not sparse.issparse(X):
        X = X.astype(float)
        X[:, columns] = values
        return X
    others = sparse.diags_array(np.isin(np.arange(X.shape[1]), columns, invert=True) * 1.0)
    placing = sparse.eye_array(X.shape[1], format="csr")[columns]
    return sparse.csr_array(X @ others + sparse.csr_array(values) @ placing)
