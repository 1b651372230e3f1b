"""Fill a number's gaps by its linear prediction from the row's other features.

A constant in a gap would leave the column's effect to the columns that correlate with it. The
prediction is the conditional mean under a normal model of the features, which EM fits. The
target has no part in it.
"""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import model_validator
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from spectrisk.arrays import Array, Flags, Indices
from spectrisk.errors import ConvergenceError
from spectrisk.linalg.dataset import Matrix, dense
from spectrisk.tablemodel.encoding import Column, Numbers, Saved, feature_names
from spectrisk.tablemodel.stepwise import forward_selection

# A column is predicted from all features if it has enough values: so many for each numeric column,
# so many for each feature, and this share of the rows, below which EM is slow. Otherwise, and past
# so many features, a few predictors are selected among those that correlate with it most.
_ROWS_PER_NUMBER, _ROWS_PER_FEATURE, _LEAST_KNOWN, _MOST_FEATURES = 10, 2, 0.1, 3000
_CANDIDATES, _MOST_SELECTED = 60, 20
_RIDGE = 0.01  # the weight, in rows, of a prior without correlations: it keeps matrices invertible
_TOLERANCE = 3e-4  # of a step's change in the filled values, in standard deviations
_MOST_STEPS = 5000
_BATCH_CELLS = 2**22


class Filling(Saved):
    """A normal model: `columns` = intercepts + coefficients · `predictors` + residuals.

    The predictors have no gaps. Every number enters as (x − its fill) / the width of its range.
    """

    fills: list[str]  # those of `columns` whose gaps this model fills
    columns: list[str]
    predictors: list[str]
    coefficients: list[list[float]]  # for each column: its intercept, then one for each predictor
    precision: list[list[float]]  # the inverse of the residuals' covariance

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        count = len(self.columns)
        shapes = np.shape(self.coefficients), np.shape(self.precision)
        if shapes != ((count, 1 + len(self.predictors)), (count, count)):
            raise ValueError("its numbers do not match its columns and predictors")
        if not set(self.fills) <= set(self.columns):
            raise ValueError("it fills a column that it does not model")
        return self


class _Features:
    """An encoded table, whose numbers are shifted and scaled as a `Filling` takes them."""

    def __init__(self, X: Matrix, columns: Sequence[Column]) -> None:
        numbers = [column for column in columns if isinstance(column, Numbers)]
        marked = [k for k, column in enumerate(numbers) if column.indicator]
        names, count = feature_names(columns), len(numbers)
        self.count, self.levels = count, X[:, count + len(marked) :]
        self.names = pd.Index(names[:count] + names[count + len(marked) :])
        self.centre = np.array([column.fill for column in numbers])
        self.width = np.array([column.width or 1.0 for column in numbers])
        self.numbers = (dense(X[:, :count]) - self.centre) / self.width  # 0 in a gap
        self.gaps = np.zeros(self.numbers.shape, bool)
        self.gaps[:, marked] = dense(X[:, count : count + len(marked)])

    def take(self, features: Indices) -> Matrix:
        """A column of ones, and these features, which must be in increasing order."""
        is_number = features < self.count
        parts = [np.ones((len(self.numbers), 1)), self.numbers[:, features[is_number]]]
        if is_number.all():
            return np.hstack(parts)
        levels = self.levels[:, features[~is_number] - self.count]
        if sparse.issparse(levels):
            return sparse.hstack([*map(sparse.csr_array, parts), levels], format="csr")
        return np.hstack([*parts, levels])


def learn_fillings(X: Matrix, columns: Sequence[Column]) -> list[Filling]:
    """The models that fill the gaps of the encoded rows X."""
    if not any(isinstance(column, Numbers) and column.indicator for column in columns):
        return []
    table = _Features(X, columns)
    known, varies = (~table.gaps).sum(axis=0), table.numbers.any(axis=0)
    usable = np.append(np.flatnonzero(varies), np.arange(table.count, len(table.names)))
    gappy = np.flatnonzero(varies & (known < X.shape[0]))
    needed = max(
        _ROWS_PER_NUMBER * (varies.sum() - 1),
        _ROWS_PER_FEATURE * len(usable),
        _LEAST_KNOWN * X.shape[0],
    )
    together = gappy[(known[gappy] >= needed) & (len(usable) <= _MOST_FEATURES)]
    alone = np.setdiff1d(gappy, together)
    found = [_learn(table, together, np.setdiff1d(usable, alone))] if len(together) else []
    return found + [_learn(table, np.array([j]), used) for j, used in _selected(table, alone)]


def fill_gaps(X: Matrix, columns: Sequence[Column], fillings: Sequence[Filling]) -> Matrix:
    """The encoded rows X, with predictions in place of the constants in their gaps."""
    if not fillings:
        return X
    table = _Features(X, columns)
    numbers = dense(X[:, : table.count]).copy()
    for filling in fillings:
        own, used = map(table.names.get_indexer, (filling.columns, filling.predictors))
        gaps, order = table.gaps[:, own], np.argsort(used)
        slopes = np.array(filling.coefficients).T[np.append(0, 1 + order)]
        means = table.take(used[order]) @ slopes
        filled, _ = _expect(table.numbers[:, own], gaps, means, np.array(filling.precision))
        rows, places = np.nonzero(gaps & np.isin(filling.columns, filling.fills))
        at = own[places]
        numbers[rows, at] = table.centre[at] + table.width[at] * filled[rows, places]
    if sparse.issparse(X):
        return sparse.hstack([sparse.csr_array(numbers), X[:, table.count :]], format="csr")
    return np.hstack([numbers, X[:, table.count :]])


def _selected(table: _Features, targets: Indices) -> Iterator[tuple[int, Indices]]:
    """Each of these columns, and the features that model it: itself and its best predictors."""
    if not len(targets):
        return
    means = table.numbers.sum(axis=0) / (~table.gaps).sum(axis=0)
    centred = np.where(table.gaps, 0, table.numbers - means)
    counts = table.levels.sum(axis=0)
    squares = np.append((centred**2).sum(axis=0), counts * (1 - counts / len(centred)))
    levels = sparse.csc_array(table.levels)
    for batch in np.array_split(targets, 1 + len(targets) * len(squares) // _BATCH_CELLS):
        products = np.hstack([centred[:, batch].T @ centred, centred[:, batch].T @ levels])
        scores = products**2 / np.where(squares > 0, squares, np.inf)
        for j, score in zip(batch, scores, strict=True):
            count, known = min(_CANDIDATES, len(score)), ~table.gaps[:, j]
            best = np.argpartition(-score, count - 1)[:count]
            best = np.sort(best[best != j])
            candidates = centred[:, best[best < table.count]]
            if len(dummies := best[best >= table.count] - table.count):
                candidates = np.hstack([candidates, levels[:, dummies].toarray()])
            # Of features that are unrelated, fewer than one for every ten values would pass.
            threshold = 2 * np.log(max(_ROWS_PER_NUMBER * len(score) / known.sum(), 1))
            most = min(_MOST_SELECTED, known.sum() // 3)
            chosen, _ = forward_selection(candidates[known], centred[known, j], most, threshold)
            yield j, np.sort(np.append(best[chosen], j))


def _learn(table: _Features, fills: Indices, features: Indices) -> Filling:
    """The model of these features, by EM on the rows that have a value in one of `fills`."""
    is_gappy = features < table.count
    is_gappy[is_gappy] = table.gaps[:, features[is_gappy]].any(axis=0)
    own, used = features[is_gappy], features[~is_gappy]
    rows = np.flatnonzero(~table.gaps[:, fills].all(axis=1))
    X, Z, gaps = table.take(used)[rows], table.numbers[:, own][rows], table.gaps[:, own][rows]
    gram, variances = dense(X.T @ X), Z.var(axis=0)
    ridge = _RIDGE * np.where(gram.diagonal() > 0, gram.diagonal() / len(rows), 1)
    factor, uncertainty = cho_factor(gram + np.diag(ridge)), np.diag(variances * gaps.sum(axis=0))
    for _ in range(_MOST_STEPS):
        slopes = cho_solve(factor, X.T @ Z, check_finite=False)
        means = X @ slopes
        squares = (Z - means).T @ (Z - means) + uncertainty + np.diag(_RIDGE * variances)
        precision = np.linalg.inv(squares / len(rows))
        before, (Z, uncertainty) = Z, _expect(Z, gaps, means, precision)
        if ((Z - before) ** 2 @ (1 / variances)).sum() <= _TOLERANCE**2 * gaps.sum():
            return Filling(
                fills=table.names[fills].tolist(),
                columns=table.names[own].tolist(),
                predictors=table.names[used].tolist(),
                coefficients=slopes.T.tolist(),
                precision=precision.tolist(),
            )
    emptiest = table.names[own[gaps.sum(axis=0).argmax()]]
    raise ConvergenceError(f"the filling of gaps did not converge; try --exclude {emptiest!r}")


def _expect(Z: Array, gaps: Flags, means: Array, precision: Array) -> tuple[Array, Array]:
    """Z with conditional means in its gaps, and the sum of the rows' conditional covariances."""
    filled, width = Z.copy(), len(precision)
    counts, total = gaps.sum(axis=1), np.zeros(width**2)
    scores = np.where(gaps, 0, Z - means) @ precision
    for count in np.unique(counts[counts > 0]):  # rows with as many gaps are solved at once
        alike, step = np.flatnonzero(counts == count), 1 + _BATCH_CELLS // count**2
        for start in range(0, len(alike), step):
            rows = alike[start : start + step]
            places = gaps[rows].nonzero()[1].reshape(-1, count)
            pairs = width * places[:, :, None] + places[:, None, :]
            covariances, cells = np.linalg.inv(precision.take(pairs)), (rows[:, None], places)
            filled[cells] = means[cells] - np.einsum("ijk,ik->ij", covariances, scores[cells])
            total += np.bincount(pairs.ravel(), covariances.ravel(), width**2)
    return filled, total.reshape(width, width)
