"""From a file to a problem to fit: which rows and columns serve, and as what."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spectrisk.arrays import Array, Flags, Indices
from spectrisk.linalg.dataset import Matrix
from spectrisk.tablemodel.encoding import Column, Label, encode, feature_names, learn
from spectrisk.tablemodel.gaps import Filling, fill_gaps, learn_fillings
from spectrisk.tablemodel.leaks import leak_notes
from spectrisk.tables import Format, Table, find_column, load_table
from spectrisk.tables.labels import ID_NAME, INDEX_NAME
from spectrisk.tables.source import MAX_CELLS, folded, listed
from spectrisk.tables.times import is_day_first

ROLES = "target", "groups", "time", "weights", "frequencies"
_FEWEST_ROWS = 5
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
    frequencies: str | None = None
    time: str | None = None
    no_time: bool = False  # whether to deny that dates make the rows a series
    positive: str | None = None  # one of the target's two values


@dataclass(frozen=True)
class Design:
    """The rows that have a target, each as often as its frequency says."""

    X: Matrix
    y: Array  # a target of text is 1 for the second of its `classes`, and otherwise 0
    classes: tuple[Label, Label] | None  # if it has two values; the second is the positive one
    is_positive: Flags
    groups: Array | None
    weights: Array | None
    times: Array | None
    place: Callable[[int], str]  # where a row of X is in the file
    features: list[str]
    columns: list[Column]
    fillings: list[Filling]
    roles: dict[str, str]  # the table's names for those of `ROLES` that it has
    left_out: dict[str, str]
    labels: list[str]
    day_first: bool | None
    rows_without_target: int
    filled: dict[str, int]
    notes: list[str]


def read_design(path: Path, given: Format, asked: Roles, fill: bool) -> Design:
    """Without `fill`, every gap is a fault. All of the file's faults are raised together."""
    wanted = {role: name for role in ROLES if (name := getattr(asked, role)) is not None}
    texts = [*asked.factors, *([asked.groups] if asked.groups is not None else [])]
    numbers = [*asked.numbers, *(name for role, name in wanted.items() if role != "groups")]
    table = load_table(path, given, asked.exclude, asked.keep, texts, numbers=numbers)
    if "frequencies" in wanted and (levels := _distinct_texts(table)):
        table = load_table(
            path, given, asked.exclude, [*asked.keep, *levels], texts, numbers=numbers
        )
    table.blame_summary()
    if table.absent or any(find_column(table.names, n) not in table.kinds for n in wanted.values()):
        table.check(advice=_ADVICE)
    roles = {role: find_column(table.names, name) for role, name in wanted.items()}
    if len(set(roles.values())) < len(roles):
        raise ValueError(f"{' and '.join(f'--{role}' for role in roles)} take a column each")
    target, kept = roles["target"], {find_column(table.names, name) for name in asked.keep}
    declared = {find_column(table.names, name) for name in texts}
    for name, kind in table.kinds.items():
        if kind == "text" and name not in declared:
            table.unify_case(name)
    used = ~table.gaps(target) if fill else np.ones(len(table.numbers), bool)
    _check_roles(table, roles, used)
    notes = [*table.notes, *table.doubts(ignore=[*roles.values(), *kept])]
    if unit := _UNITS.get(table.kinds[target]):
        notes.append(f"the target, its errors and its predictions are {unit}")

    left_out, names = dict(table.left_out), []
    for name in table.kinds:
        if name == target or (name in roles.values() and name not in {*kept, roles.get("time")}):
            continue
        if not fill:
            table.blame(name, table.gaps(name))
        if table.gaps(name)[used].all():
            left_out[name] = "it is empty"
        else:
            names.append(name)
    table.check(advice=_ADVICE)
    rows = _repeated(table, roles.get("frequencies"))
    rows_without_target, rows = int((~used[rows]).sum()), rows[used[rows]]

    def values(role: str) -> Array:
        return table.numbers[roles[role]].to_numpy()[rows]

    if "weights" in roles and (weightless := values("weights") == 0).any():
        notes.append(f"rows left out for a weight of 0: {weightless.sum():,}")
        rows = rows[~weightless]
    if len(rows) < _FEWEST_ROWS:
        raise ValueError(f"a fit takes at least {_FEWEST_ROWS} rows, and {len(rows)} can be used")
    gaps = {name: int(table.gaps(name)[rows].sum()) for name in names if table.gaps(name).any()}
    left_out |= {name: "it is empty" for name, count in gaps.items() if count == len(rows)}
    names = [name for name in names if name not in left_out]
    if "weights" in roles and "frequencies" not in roles and not (values("weights") % 1).any():
        notes.append(
            f"the whole numbers in {roles['weights']!r} are read as weights, so each row is one "
            "observation. If a row stands for that many, use --frequencies in place of --weights"
        )
    dates = [name for name in names if table.kinds[name] == "date"]
    is_open = not (asked.no_time or {"time", "groups"} & roles.keys())
    if is_open and len(dates) == 1 and table.numbers[dates[0]].iloc[rows].nunique() == len(rows):
        roles["time"] = dates[0]
        notes.append(
            "each row has a date of its own, so the table is taken for a series, and tested on "
            "later rows. If it is none, as with dates of birth, use --no-time"
        )
    columns = learn(table, names, rows)
    X = encode(table, columns, names, rows)
    fillings = learn_fillings(X, columns)
    classes, is_positive = _classes(table, target, rows, asked.positive)
    notes += [] if classes or table.kinds[target] == "text" else _stray_class(values("target"))
    measured = [name for name in names if table.kinds[name] in ("number", "percentage", "duration")]
    measured = [name for name in measured if name != roles.get("time")]  # a trend is no leak
    if measured and not classes and table.kinds[target] != "text":
        notes += leak_notes(table.numbers[measured].iloc[rows], values("target"))
    # Where columns differ in their order of day and month, a new file must show it again.
    orders = {is_day_first(table.text(name)) for name in dates}
    orders, place = {*orders, given.day_first} - {None}, table.source.place
    return Design(
        X=fill_gaps(X, columns, fillings),
        y=is_positive.astype(float) if table.kinds[target] == "text" else values("target"),
        classes=classes,
        is_positive=is_positive,
        groups=table.text(roles["groups"]).to_numpy(str)[rows] if "groups" in roles else None,
        weights=values("weights") if "weights" in roles else None,
        times=values("time") if "time" in roles else None,
        place=lambda row: place(rows[row]),
        features=feature_names(columns),
        columns=columns,
        fillings=fillings,
        roles=roles,
        left_out=left_out,
        labels=[*table.left_out, *(roles[role] for role in ("groups", "time") if role in roles)],
        day_first=orders.pop() if len(orders) == 1 else None,
        rows_without_target=rows_without_target,
        filled={name: count for name, count in gaps.items() if 0 < count < len(rows)},
        notes=notes,
    )


def _distinct_texts(table: Table) -> list[str]:
    """Text that is different in every row of a table of counts names its classes: it is data."""
    return [
        name
        for name in table.left_out
        if not (name in table.source.index or INDEX_NAME.fullmatch(name) or ID_NAME.fullmatch(name))
    ]


def _repeated(table: Table, frequencies: str | None) -> Indices:
    """The table's rows, each as often as its frequency says."""
    rows = np.arange(len(table.numbers))
    if frequencies is None:
        return rows
    counts = np.nan_to_num(table.numbers[frequencies].to_numpy())
    if counts.sum() * len(table.kinds) > MAX_CELLS:
        raise ValueError(
            f"{frequencies!r} stands for {counts.sum():,.0f} rows, which are more than the limit "
            f"of {MAX_CELLS:,} cells. --weights takes any amounts, and gives wider intervals"
        )
    return np.repeat(rows, counts.astype(int).clip(0))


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
        elif role == "frequencies":
            counts = table.numbers[name].to_numpy()
            table.blame(name, (counts < 0) | (counts > np.floor(counts)), "is not a count of rows")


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
