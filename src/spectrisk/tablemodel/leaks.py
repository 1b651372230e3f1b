"""Columns that all but give the target away, as a total or a tax does for a price."""

import numpy as np
import pandas as pd

from spectrisk.arrays import Array, Flags
from spectrisk.tablemodel.stepwise import forward_selection
from spectrisk.tables.source import listed

_UNEXPLAINED = 0.01  # the share of the target's variance that a leak leaves, at most
_MOST_TERMS = 3  # of a sum such as total − tip − tolls
_CANDIDATES = 30
_ROWS = 5000  # are enough, if they are spread over the target's values
_KNOWN = 20  # values are enough to judge a column that is mostly empty
_CHANCE = 1e-3  # that unrelated columns would explain as much


def leak_notes(columns: pd.DataFrame, y: Array) -> list[str]:
    """A note on the numeric columns that determine y, alone or else as a sum of a few."""
    rows = np.argsort(y)[:: 1 + len(y) // _ROWS]
    columns = columns.iloc[rows].dropna(axis=1, thresh=min(len(rows) // 2 + 1, _KNOWN))
    values = np.column_stack([columns.to_numpy(), y[rows]])
    values /= np.fmax(np.nanmax(abs(values), axis=0), np.finfo(float).tiny)  # safe to square
    X, y = values[:, :-1], values[:, -1]
    unexplained, known = _unexplained(X, y), (~np.isnan(X)).sum(axis=0)
    best = np.sort(np.argsort(unexplained, kind="stable")[:_CANDIDATES])
    # Ranks show a leak through a curve, such as the target's logarithm.
    ranks = (pd.DataFrame({"x": X[:, j], "y": y}).dropna().rank().to_numpy() for j in best)
    left = np.fmin(unexplained[best], [_unexplained(r[:, :1], r[:, 1])[0] for r in ranks])
    found = best[_is_leak(left, known[best], 1, X.shape[1])]
    how = "each determine" if len(found) > 1 else "determines"
    if not len(found):
        whole, how = best[known[best] == len(y)], "together determine"
        for terms in range(2, _MOST_TERMS + 1):
            chosen, share = forward_selection(X[:, whole], y, terms, 0)
            if _is_leak(np.array(share), np.array(len(y)), terms, X.shape[1]):
                found = whole[chosen]
                break
    return [
        f"{listed(columns.columns[found].tolist())} {how} the target almost exactly. A column that "
        "is computed from the target, or is not known when a prediction is needed, is a leak: "
        "leave it out with --exclude"
    ] * bool(len(found))


def _unexplained(X: Array, y: Array) -> Array:
    """1 − r² between y and each column, on the rows where that column has a value."""
    known = ~np.isnan(X)
    X, y = np.where(known, X - np.nanmean(X, axis=0), 0), y - y.mean()
    spread = np.einsum("ij,ij->j", X, X) * (y**2 @ known - (y @ known) ** 2 / known.sum(axis=0))
    return 1 - (y @ X) ** 2 / np.where(spread > 0, spread, np.inf)


def _is_leak(unexplained: Array, rows: Array, terms: int, columns: int) -> Flags:
    """Whether so little is left by so many terms, and that is unlikely to be chance."""
    chance = columns**terms * np.clip(unexplained, 1e-4, 1) ** (np.fmax(rows - terms - 3, 0) / 2)
    return (unexplained <= _UNEXPLAINED) & (chance < _CHANCE)
