"""What is not data: columns that label the rows, and rows that summarize the others."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from spectrisk.arrays import Array
from spectrisk.tables.numbers import is_number

_INDEX_NAME = re.compile(
    r"""|\#|no\.|unnamed:\ \d+|\.\.\.1|level_0|__index_level_\d+__|index|idx|row|uu?id|guid
    |(.*[ ._-])?id|id[ ._-].*|(?-i:.*[a-z\d]I[Dd]|I[Dd][A-Z][a-z].*)
    |(row|sample|subject|patient|participant|customer|user|record|case|obs|serial)
        [ ._-]?(id|idx|index|names?|number|(no|nr|num)\.?)""",
    re.IGNORECASE | re.VERBOSE,
)
_FEWEST_COUNTED = 5  # a shorter run of 1, 2, 3, … may well be data
_CONSECUTIVE = 0.75  # the least share of a counter's steps that are 1; deleted rows make the others
_PROBED = 100  # rows that are enough to rule out most columns

_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|mean):?", re.IGNORECASE)
_AVERAGE = re.compile(r"(average|avg\.?|median):?", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(s\.?[de]\.?|sem|std?\.? ?(dev|err)?\.?|standard (deviation|error)|var(iance)?"
    r"|min(imum)?|max(imum)?|range|count|n|all|overall):?",
    re.IGNORECASE,
)


def is_index_name(name: str) -> bool:
    return bool(_INDEX_NAME.fullmatch(name))


def find_counters(values: Array) -> tuple[list[int], list[int]]:
    """The columns that count the rows, and those that might: shuffled, or in longer steps."""
    if len(values) < _FEWEST_COUNTED or values.shape[1] == 1:
        return [], []
    columns = np.arange(values.shape[1])
    for rows in (values[:_PROBED], values):
        block = rows[:, columns]
        steps = np.diff(np.sort(block, axis=0), axis=0)
        distinct_integers = (block == block.round()).all(axis=0) & steps.all(axis=0)
        columns = columns[distinct_integers]
    consecutive = (steps == 1).mean(axis=0)[distinct_integers] >= _CONSECUTIVE
    increasing = np.diff(block, axis=0).min(axis=0)[distinct_integers] > 0
    return columns[consecutive & increasing].tolist(), columns[consecutive ^ increasing].tolist()


def refuse_summary(name: str, labels: Sequence[str], place: Callable[[int], str]) -> None:
    """Raise if the cells of this unread column mark a row as a summary. `place` names a row."""
    row = find_summary(labels)
    if row is None:
        return
    if labels[row]:
        raise ValueError(f"{place(row)} is a summary, {labels[row]!r}; remove it, or relabel it")
    column = f" in column {name!r}" if name else ""
    raise ValueError(f"{place(row)} alone has no label{column}; if it is a summary, remove it")


def find_summary(labels: Sequence[str]) -> int | None:
    """The row that these cells of one column mark as a summary, if any.

    "Average" is also a grade, and "SD" a state: such words count only where they stand out.
    """
    counts = Counter(labels)
    for label, count in counts.items():
        if _TOTAL.fullmatch(label) or (count == 1 and _AVERAGE.fullmatch(label)):
            return labels.index(label)
    if len(labels) < 3 or counts[labels[-1]] > 1:
        return None
    measured = any(is_number(label) and not label.isdecimal() for label in labels[:_PROBED])
    unlabelled = not labels[-1] and len(counts) == len(labels) and not measured
    return len(labels) - 1 if unlabelled or _STATISTIC.fullmatch(labels[-1]) else None
