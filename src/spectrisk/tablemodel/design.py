"""From a file to a problem to fit: which rows and columns serve, and as what."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spectrisk.arrays import Array, Flags, Indices
from spectrisk.linalg.dataset import Matrix
from spectrisk.selection.folds import Folds
from spectrisk.tablemodel.encoding import Column, Label, encode, feature_names, learn
from spectrisk.tablemodel.gaps import Filling, fill_gaps, learn_fillings
from spectrisk.tablemodel.leaks import leak_notes
from spectrisk.tables import Format, Table, find_column, load_table
from spectrisk.tables.source import folded, listed
from spectrisk.tables.times import is_day_first

_FEWEST_ROWS = 5
_TIME_FOLDS = 5
_STRAY = 0.1  # a third value of the target in at most this share of the rows may be a mistake
_UNITS = {"percentage": "fractions: 12% is 0.12", "duration": "hours"}
_ADVICE = (
    "\nCorrect the file. A feature can also be left out with --exclude, or named in --factors."
)


@dataclass(frozen=True)
class Roles:
    """What the user says of the columns."""

    target: str
    exclude: Sequence[str] = ()
    keep: Sequence[str] = ()
    factors: Sequence[str] = ()
    numbers: Sequence[str] = ()
    groups: str | None = None
    weights: str | None = None
    time: str | None = None
    positive: str | None = None  # one of the target's two values


@dataclass(frozen=True)
class Design:
    """The rows that have a target, in the order of time if there is one."""

    X: Matrix
    y: Array  # a target of text is 1 for the second of its `classes`, and otherwise 0
    classes: tuple[Label, Label] | None  # if it has two values; the second is the positive one
    is_positive: Flags
    groups: Array | None
    weights: Array | None
    folds: Folds | None
    features: list[str]
    columns: list[Column]
    fillings: list[Filling]
    roles: dict[str, str]  # the table's names for the target, groups, weights and time
    left_out: dict[str, str]
    labels: list[str]
    day_first: bool | None
    rows_without_target: int
    filled: dict[str, int]
    notes: list[str]


def read_design(path: Path, given: Format, asked: Roles, fill: bool) -> Design:
    """Without `fill`, every gap is a fault. All of the file's faults are raised together."""
    wanted = {role: getattr(asked, role) for role in ("target", "groups", "weights", "time")}
    wanted = {role: name for role, name in wanted.items() if name is not None}
    texts = [*asked.factors, *([asked.groups] if asked.groups is not None else [])]
    numbers = [*asked.numbers, *(name for role, name in wanted.items() if role != "groups")]
    table = load_table(path, given, asked.exclude, asked.keep, texts, numbers=numbers)
    table.blame_summary()
    if table.absent or any(find_column(table.names, n) not in table.kinds for n in wanted.values()):
        table.check(advice=_ADVICE)
    roles = {role: find_column(table.names, name) for role, name in wanted.items()}
    if len(set(roles.values())) < len(roles):
        raise ValueError("the target, the groups, the weights and the time take a column each")
    target, kept = roles["target"], {find_column(table.names, name) for name in asked.keep}
    declared = {find_column(table.names, name) for name in texts}
    for name, kind in table.kinds.items():
        if kind == "text" and name not in declared:
            table.unify_case(name)
    used = ~table.gaps(target) if fill else np.ones(len(table.numbers), bool)
    _check_roles(table, roles, used)
    rows_without_target = int((~used).sum())
    notes = [*table.notes, *table.doubts(ignore=[*roles.values(), *kept])]
    if unit := _UNITS.get(table.kinds[target]):
        notes.append(f"the target, its errors and its predictions are {unit}")
    if "weights" in roles and roles["weights"] in table.numbers:
        weightless = used & (table.numbers[roles["weights"]].to_numpy() == 0)
        notes += [f"rows left out for a weight of 0: {weightless.sum():,}"] * bool(weightless.any())
        used = used & ~weightless

    labels = [*table.left_out, *(roles[role] for role in ("groups", "time") if role in roles)]
    left_out, names = dict(table.left_out), []
    filled: dict[str, int] = {}
    for name in table.kinds:
        if name == target or (name in roles.values() and name not in kept):
            continue
        gaps = table.gaps(name)
        if not fill:
            table.blame(name, gaps)
        if (count := int((gaps & used).sum())) == used.sum():
            left_out[name] = "it is empty"
            continue
        names.append(name)
        filled |= {name: count} if count else {}
    table.check(advice=_ADVICE)
    rows = np.flatnonzero(used)
    if len(rows) < _FEWEST_ROWS:
        raise ValueError(f"a fit takes at least {_FEWEST_ROWS} rows, and {len(rows)} can be used")

    def values(role: str) -> Array:
        return table.numbers[roles[role]].to_numpy()[rows]

    if "time" in roles:
        rows = rows[np.argsort(values("time"), kind="stable")]
        if not any(_varies(table, name, rows) for name in names if name != roles["time"]):
            names = list(dict.fromkeys([*names, roles["time"]]))
            notes.append(f"no other column varies, so {roles['time']!r} is fitted as a trend")
    columns = learn(table, names, rows)
    X = encode(table, columns, names)[rows]
    fillings = learn_fillings(X, columns)
    classes, is_positive = _classes(table, target, rows, asked.positive)
    notes += [] if classes or table.kinds[target] == "text" else _stray_class(values("target"))
    measured = [name for name in names if table.kinds[name] in ("number", "percentage", "duration")]
    if measured and not classes and table.kinds[target] != "text":
        notes += leak_notes(table.numbers[measured].iloc[rows], values("target"))
    # Where columns differ in their order of day and month, a new file must show it again.
    orders = {is_day_first(table.text(name)) for name in names if table.kinds[name] == "date"}
    orders = {*orders, given.day_first} - {None}
    return Design(
        X=fill_gaps(X, columns, fillings),
        y=is_positive.astype(float) if table.kinds[target] == "text" else values("target"),
        classes=classes,
        is_positive=is_positive,
        groups=table.text(roles["groups"]).to_numpy(str)[rows] if "groups" in roles else None,
        weights=values("weights") if "weights" in roles else None,
        folds=_later_rows(values("time")) if "time" in roles else None,
        features=feature_names(columns),
        columns=columns,
        fillings=fillings,
        roles=roles,
        left_out=left_out,
        labels=labels,
        day_first=orders.pop() if len(orders) == 1 else None,
        rows_without_target=rows_without_target,
        filled=filled,
        notes=notes,
    )


def _varies(table: Table, name: str, rows: Indices) -> bool:
    cells = table.text(name) if table.kinds[name] == "text" else table.numbers[name]
    return cells.iloc[rows].nunique(dropna=False) > 1


def _check_roles(table: Table, roles: dict[str, str], used: Flags) -> None:
    for role, name in roles.items():
        kind, gaps = table.kinds[name], table.gaps(name)
        table.blame(name, gaps & used)
        if role == "target" and kind == "text":
            if len(levels := sorted(set(table.text(name)[~gaps]))) > 2:
                fault = (
                    f"the target {name!r} has {len(levels):,} classes ({listed(levels)}), and a "
                    "target of text must have two. Merge them, or fit one class against the rest"
                )
                table.faults.append((None, fault))
        elif role != "groups" and (kind == "text" or (kind == "date" and role != "time")):
            due = "a date or a number" if role == "time" else "a number"
            table.blame(name, ~gaps, f"is not {due}, as the {role} must be")
        elif role == "weights":
            table.blame(name, table.numbers[name].to_numpy() < 0, "is a negative weight")


def _classes(
    table: Table, target: str, rows: Indices, positive: str | None
) -> tuple[tuple[Label, Label] | None, Flags]:
    """The target's two values, if it has two, and which rows have the second."""
    kind = table.kinds[target]
    cells = (table.text(target) if kind == "text" else table.numbers[target]).to_numpy()[rows]
    values, firsts = np.unique(cells, return_index=True)
    if len(values) != 2:
        if positive is not None:
            raise ValueError(f"--positive needs a target with two values, not {len(values):,}")
        return None, np.zeros(len(rows), bool)
    spelled = table.text(target).iloc[rows[firsts]].tolist()
    second = int(kind != "text" or folded(spelled[0]) <= folded(spelled[1]))
    if positive is not None:
        alike = [folded(text) == folded(positive) for text in spelled]
        if positive not in spelled and sum(alike) != 1:
            raise ValueError(f"--positive must be one of {listed(spelled)}, got {positive!r}")
        second = spelled.index(positive) if positive in spelled else alike.index(True)
    labels = values.tolist()
    if kind != "text" and not (values % 1).any():
        labels = [bool(x) if kind == "boolean" else int(x) for x in labels]
    return (labels[1 - second], labels[second]), cells == values[second]


def _stray_class(y: Array) -> list[str]:
    """A note if a rare third value, such as 9 for "unknown", keeps two classes from being seen."""
    values, counts = np.unique(y, return_counts=True)
    if len(values) != 3 or counts.min() > _STRAY * len(y):
        return []
    return [
        f"the target has two values but for {values[counts.argmin()]:g} in {counts.min():,} of the "
        "rows, so it is fitted as a number. If that is an error or stands for a gap, empty those "
        "cells to fit two classes"
    ]


def _later_rows(times: Array) -> Folds:
    """Folds that test the later half of the times, each part from all the times before it."""
    distinct, rank = np.unique(times, return_inverse=True)
    if len(distinct) < 2:
        raise ValueError("all rows have the same time, so there are no later rows to validate on")
    later = len(distinct) // 2
    count = min(_TIME_FOLDS, later)
    parts: list[Indices] = np.array_split(np.arange(len(distinct) - later, len(distinct)), count)
    return [(np.flatnonzero(rank < p[0]), np.flatnonzero(np.isin(rank, p))) for p in parts]
