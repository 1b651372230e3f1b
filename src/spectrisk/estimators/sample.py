"""How the estimators take data in: the rows to fit, and what the caller declared of them."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.model_selection import check_cv
from sklearn.utils import check_scalar
from sklearn.utils.validation import column_or_1d

from spectrisk.arrays import Array, Indices, bounded, finite
from spectrisk.linalg.dataset import Dataset, Matrix
from spectrisk.selection.folds import Folds
from spectrisk.structure.rows import Structure, labelled

_MOST_REPEATED = 1e8  # cells of X and y that frequencies may add


class Sample(NamedTuple):
    """The rows that have weight, each as often as its frequency says."""

    data: Dataset
    structure: Structure
    kept: Indices  # the rows' positions in the caller's X
    given_folds: Folds | None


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
    times = None if time is None else _per_row("time", as_times(time), rows)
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
    return Sample(data, Structure.of(data, groups, times, factors), kept, folds)


def as_times(time: Any) -> Array:
    """Numbers as they are, and dates as days since 1970."""
    values = column_or_1d(np.asarray(time), input_name="time")
    if values.dtype.kind in "OMUS":
        try:
            values = np.ravel(np.asarray(time, "datetime64[us]")) - np.datetime64(0, "us")
        except (TypeError, ValueError):
            raise ValueError(f"time must hold numbers or dates, got {values[0]!r:.60}") from None
    return finite("time", values / np.timedelta64(1, "D") if values.dtype.kind == "m" else values)


def factor_columns(factors: Any, names: Sequence[str]) -> tuple[Indices, ...]:
    """The positions of each factor's dummies, which may be given by their `names`."""
    places: dict[Any, int] = {key: j for j, name in enumerate(names) for key in (j, name)}
    try:
        return tuple(np.array([places[x] for x in factor], np.intp) for factor in factors)
    except (KeyError, TypeError) as error:
        raise ValueError(f"factors must be lists of columns' positions or names: {error}") from None


def _labels(groups: Any) -> np.ndarray:
    from pandas import isna

    labels = column_or_1d(np.asarray(groups, object), input_name="groups")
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


def _per_row(name: str, values: ArrayLike, rows: int) -> Any:
    if np.shape(values) != (rows,):
        raise ValueError(f"{name} must have one entry for each of {rows} rows: {np.shape(values)}")
    return np.asarray(values)
