"""What is not data: columns that label the rows, and rows that summarize the others."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from spectrisk.arrays import Array
from spectrisk.tables.cells import Kind

ID_NAME = re.compile(
    r"""\#|no\.|level_0|index|idx|row|uu?id|guid
    |(.*[ ._-])?id|id[ ._-].*|(?-i:.*[a-z\d]I[Dd]|I[Dd][A-Z][a-z].*)
    |(row|sample|subject|patient|participant|customer|user|record|case|obs|serial)
        [ ._-]?(id|idx|index|names?|number|(no|nr|num)\.?)""",
    re.IGNORECASE | re.VERBOSE,
)
# What pandas and R call an index that had no name.
INDEX_NAME = re.compile(r"|Unnamed: 0|\.\.\.1|__index_level_\d+__")

_LAST_ROWS = 6  # a block of summaries under the data is no longer than this
_COLUMNS = 8  # about so many columns are compared, which is enough to tell a summary from data
_SUBTOTAL_ROWS = 1000  # the most rows that a subtotal is taken to cover
_CHANCE = 1e-4  # a row is a summary if data would agree so well with a lower probability


def is_label(name: str, kind: Kind, text: Callable[[str], pd.Series]) -> bool:
    """Whether a column only labels the rows. `text` gives its cells, if they are needed."""
    if INDEX_NAME.fullmatch(name):
        return True
    if kind != "text" and not (kind == "number" and ID_NAME.fullmatch(name)):
        return False
    cells = text(name)[text(name) != ""]
    measured = kind == "number" and cells.str.fullmatch("-?[0-9]*[.,][0-9]+").any()
    return 2 * len(cells) > len(text(name)) and not measured and cells.is_unique


def find_summary(values: Array) -> tuple[int, str] | None:
    """The first or one of the last rows, if it holds a statistic of others, and which statistic."""
    values = values[:, :: max(1, values.shape[1] // _COLUMNS)]
    gaps = np.isnan(values)
    values = np.where(gaps, 0, values) if gaps.any() else values
    n = len(values)
    # Totals over the whole table, from which those of the other rows follow by subtraction.
    whole = np.array([n - gaps.sum(0), values.sum(0), np.einsum("ij,ij->j", values, values)])
    for row in [*range(max(n - _LAST_ROWS, 2), n), 0] if n > 2 else []:
        own = slice(row, None) if row else slice(1)
        part = np.array([(~gaps[own]).sum(0), values[own].sum(0), (values[own] ** 2).sum(0)])
        recent = values[max(row - _SUBTOTAL_ROWS, 0) : row]
        for name in _statistics(values[row], whole - part, recent):
            return row, name
    return None


def _statistics(x: Array, moments: Array, recent: Array) -> Iterator[str]:
    """The statistics that `x` equals, of rows with these moments. `recent` are just above it."""
    count, total, squares = moments
    mean = total / count
    deviation = np.sqrt((squares - total * mean) / (count - 1))
    # Each number's precision: its last digit, or its seventh, as summing may change later ones.
    digits = [np.format_float_positional(value, 7, fractional=False) for value in x]
    unit = np.fmax([10.0 ** -len(text.partition(".")[2]) for text in digits], 1e-6 * abs(x))
    chance = np.fmin(unit / np.fmax(deviation, abs(x - mean)), 1)
    filled = x != 0  # gaps are zeros here, and neither is compared
    subtotals = np.cumsum(recent[::-1], axis=0)[1:]
    # Half of the columns must match for sums, as the others may hold ratios; otherwise all.
    for name, candidates, share in (
        ("sums", total[None], 0.5),
        ("means", mean[None], 1),
        ("standard deviations", deviation[None], 1),
        ("subtotals", subtotals, 1),
    ):
        agree = filled & (abs(candidates - x) <= unit)
        unlikely = np.where(agree, chance, 1).prod(axis=1) * len(candidates) < _CHANCE
        if (unlikely & (agree.sum(axis=1) >= share * filled.sum())).any():
            yield name
