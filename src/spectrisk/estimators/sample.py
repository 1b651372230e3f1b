"""How the estimators take data in: the rows to fit, and what the caller declared of them."""

from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.model_selection import check_cv
from sklearn.utils import check_scalar

from spectrisk.arrays import Array, Indices, bounded, finite
from spectrisk.linalg.dataset import Dataset, Matrix, dense
from spectrisk.selection.folds import Folds
from spectrisk.structure.rows import Structure, labelled

_MOST_REPEATED = 1e8  # cells of X and y that frequencies may add


class Sample(NamedTuple):
    """The rows that have weight, each as often as its frequency says."""

    data: Dataset
    structure: Structure
    kept: Indices  # the rows' positions in the caller's X
    given_folds: Folds | None
    has_dates: bool  # whether the times were given as dates

    def time_column(self) -> int | None:
        """A column of X that equals the times."""
        if (times := self.structure.times) is None:
            return None
        low, high = self.data.extremes
        candidates = np.flatnonzero((low == times.min()) & (high == times.max())).tolist()
        return next((j for j in candidates if (times == dense(self.data.X[:, [j]]).T).all()), None)


def sample(
    X: Matrix,
    y: Array,
    *,
    fit_intercept: bool,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    frequency: Any = None,
    factors: tuple[Indices, ...] = (),
    cv: Any = None,
) -> Sample:
    """From an X and y that `validate_data` has passed, and the other arguments as they came."""
    rows = X.shape[0]
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    groups = None if groups is None else _per_row("groups", _labels(groups), rows)
    times, has_dates = (None, False) if time is None else as_times(time)
    times = None if times is None else _per_row("time", times, rows)
    weights = _amounts("sample_weight", sample_weight, rows)
    kept = np.repeat(np.arange(rows), _counts(frequency, X) * (weights > 0))
    if len(kept) < 2:
        name = "sample_weight" if frequency is None else "frequency or sample_weight"
        raise ValueError(f"{name} is zero for all rows, or for all but one sample")
    folds = _given_folds(cv, X, y, groups, kept)

    if not np.array_equal(kept, np.arange(rows)):
        X, y, weights = X[kept], y[kept], weights[kept]
    if groups is not None and not (groups := labelled(groups[kept].astype(str))).any():
        raise ValueError("groups has one label, so no group can be held out")
    if times is not None and not np.ptp(times := times[kept]):
        raise ValueError("all rows have the same time, so there are no later rows to test on")
    target = np.asarray(y, dtype=float)
    data = Dataset(X, target, None if (weights == 1).all() else weights, centred=fit_intercept)
    finite("X", data.extremes)
    del weights  # which counts on a tall table
    return Sample(data, Structure.of(data, groups, times, factors), kept, folds, has_dates)


def as_times(time: Any) -> tuple[Array, bool]:
    """Numbers as they are, durations in days and dates in days since 1970, and whether dates."""
    values = _vector("time", np.asarray(time))
    if values.dtype.kind in "OUS":  # of these types, the first that takes all values
        for kind in float, "datetime64[us]", "timedelta64[us]":
            with suppress(TypeError, ValueError):
                values = np.asarray(values if kind is float else time, kind).ravel()
                break
        else:
            raise ValueError(f"time must hold numbers or dates, got {values[0]!r:.60}")
    if are_dates := values.dtype.kind == "M":
        values = values - np.datetime64(0, "us")
    days = values / np.timedelta64(1, "D") if values.dtype.kind == "m" else values
    return finite("time", days), are_dates


def factor_columns(factors: Any, names: Sequence[str]) -> tuple[Indices, ...]:
    """The positions of each factor's dummies, which may be given by their `names`."""
    places: dict[Any, int] = {key: j for j, name in enumerate(names) for key in (j, name)}
    try:
        return tuple(np.array([places[x] for x in factor], np.intp) for factor in factors)
    except (KeyError, TypeError) as error:
        raise ValueError(f"factors must be lists of columns' positions or names: {error}") from None


def _labels(groups: Any) -> np.ndarray:
    from pandas import isna

    labels = _vector("groups", np.asarray(groups, object))
    for row in np.flatnonzero(isna(labels))[:1]:
        raise ValueError(f"groups has no label for row {row}: give each such row its own")
    return labels


def _amounts(name: str, values: Any, rows: int) -> Array:
    given = np.asarray(1.0 if values is None else bounded(name, values))
    return _per_row(name, given if given.ndim else np.full(rows, given), rows)


def _counts(frequency: Any, X: Matrix) -> Indices:
    counts = _amounts("frequency", frequency, X.shape[0])
    for row in np.flatnonzero(counts % 1)[:1] if frequency is not None else ():
        raise ValueError(
            f"a frequency counts observations, so it must be a whole number, got {counts[row]:g}. "
            "Other amounts are weights"
        )
    if (counts.sum() - len(counts)) * (X.size / len(counts) + 1) > _MOST_REPEATED:
        raise ValueError(
            f"the frequencies stand for {counts.sum():,.0f} rows, and repeating rows may add at "
            f"most {_MOST_REPEATED:,.0f} cells. As weights they give the same fit at a given "
            "penalty, with wider intervals"
        )
    return counts.astype(np.intp)


def _given_folds(cv: Any, X: Matrix, y: Array, groups: Any, kept: Indices) -> Folds | None:
    """A splitter's folds, as positions in `kept`."""
    if isinstance(cv, Integral):
        check_scalar(cv, "cv", Integral, min_val=2)
    if cv is None or isinstance(cv, Integral):
        return None

    def moved(rows: Indices) -> Indices:
        counts = np.bincount(np.arange(len(y))[rows], minlength=len(y))
        return np.repeat(np.arange(len(kept)), counts[kept])

    folds = [(moved(train), moved(test)) for train, test in check_cv(cv).split(X, y, groups)]
    if not (folds := [(train, test) for train, test in folds if len(train) and len(test)]):
        raise ValueError("cv gives no fold with rows both to train on and to test on")
    return folds


def _vector(name: str, values: np.ndarray) -> np.ndarray:
    if values.ndim == 0 or values.size != len(values):
        raise ValueError(f"{name} must have one entry for each row, got the shape {values.shape}")
    return values.ravel()


def _per_row(name: str, values: ArrayLike, rows: int) -> Any:
    if np.shape(values) != (rows,):
        raise ValueError(f"{name} must have one entry for each of {rows} rows: {np.shape(values)}")
    return np.asarray(values)
