"""A file's columns with their kinds, less those that label the rows, and all its faults."""

from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from spectrisk.arrays import Flags
from spectrisk.tables.cells import Kind, as_text, find_code, interpret
from spectrisk.tables.labels import ID_NAME, find_summary, is_label
from spectrisk.tables.source import Source, find_column, folded, listed

_SHOWN_CELLS = 5  # of one column, in an error
_SHOWN_FAULTS = 50
_COUNTED = 5  # a shorter run of 1, 2, 3, … may well be chance


class Table:
    """Columns in `keep`, `factors` and `numbers` must be there, and are never left out as labels.

    `factors` stay text. So do columns of codes, unless they are in `numbers` or that is None.
    Only if it is None is an index of dates a label.
    """

    def __init__(
        self,
        path: object,
        source: Source,
        exclude: Collection[str],
        keep: Collection[str],
        factors: Collection[str],
        numbers: Collection[str] | None,
        day_first: bool | None,
    ) -> None:
        self.path, self.source, self.day_first = path, source, day_first
        self.kinds: dict[str, Kind] = {}  # of the columns of data, in the file's order
        self.left_out: dict[str, str] = {}  # the labels, each with the reason
        # Each with its column, or with None if it is a fault of the whole table.
        self.faults: list[tuple[str | None, str]] = [(None, fault) for fault in source.faults]
        self.notes = list(source.notes)
        self.names = Counter(source.cells.columns.tolist())
        self._texts: dict[str, pd.Series] = {}
        self.absent: set[str] = set()  # the names that were asked for, but that the file lacks
        excluded, kept, factors, numeric = map(self._find, (exclude, keep, factors, numbers or ()))
        kept |= factors | numeric
        for name in excluded & kept:
            self.faults.append((None, f"column {name!r} cannot be both used and excluded"))

        converted = {}
        for name, dtype in source.cells.dtypes.items():
            if name in excluded:
                continue
            if self.names[name] > 1:
                self.faults.append((name, f"{self.names[name]} columns are called {name!r}"))
                continue
            may_be_codes = numbers is not None and name not in numeric
            is_factor = name in factors or (may_be_codes and name in source.categorical)
            kind: Kind = "text" if is_factor else "number"
            code = None
            if dtype.kind not in "iuf" and not is_factor:
                kind, values, problems = interpret(self.text(name), source.decimal, day_first)
                if kind == "number" and may_be_codes and (code := find_code(self.text(name))):
                    kind, problems = "text", {}
                for problem, wrong in problems.items():
                    self.blame(name, wrong, problem)
                    values = np.where(wrong, 0, values)  # so that a fault is not a gap as well
                converted[name] = values
            is_time = kind == "date" and may_be_codes
            optional = name not in kept and len(self.names) > 1 and not is_time
            if optional and (name in source.index or is_label(name, kind, self.text)):
                self.left_out[name] = "it labels the rows"
            else:
                self.kinds[name] = kind
            if code and (name in self.kinds or not ID_NAME.fullmatch(name)):
                role = "a factor" if name in self.kinds else "left out"
                self.notes.append(
                    f"column {name!r} holds codes like {code!r}, so it is {role}. If they are "
                    "amounts, name it in --numbers"
                )

        names = [name for name, kind in self.kinds.items() if kind != "text"]
        cells = source.cells
        if converted:
            cells = pd.concat([cells.drop(columns=[*converted]), pd.DataFrame(converted)], axis=1)
        cells = cells if names == cells.columns.tolist() else cells[names]
        values = cells.to_numpy(float, copy=True)
        self.numbers = pd.DataFrame(values, columns=names, copy=False)  # with NaN for a gap
        self._gappy = set(self.numbers.columns[~np.isfinite(values).all(axis=0)])
        for name in filter(self._gappy.__contains__, names):
            self.blame(name, np.isinf(self.numbers[name].to_numpy()), "is not a finite number")
        self._no_gaps = np.zeros(len(values), bool)

    def text(self, name: str) -> pd.Series:
        """A column as the file has it, with "" for a gap."""
        if name not in self._texts:
            self._texts[name] = as_text(self.source.cells[name])
        return self._texts[name]

    def unify_case(self, name: str) -> None:
        """Give levels that differ only in letter case or spacing their commonest spelling."""
        text = self.text(name)
        counts = text[text != ""].value_counts().sort_index()
        levels = counts.sort_values(ascending=False, kind="stable").index.tolist()
        usual = {folded(level): level for level in reversed(levels)}
        if (
            1 < len(usual) < len(levels)
        ):  # where nothing else differs, as in AA, Aa and aa, it counts
            spelling = {level: usual[folded(level)] for level in levels} | {"": ""}
            self._texts[name] = text.map(spelling).astype(text.dtype)
            changed = [level for level in levels if spelling[level] != level]
            self.notes.append(
                f"in column {name!r}, letter case is ignored: {listed(changed)} read as "
                f"{listed([spelling[level] for level in changed])}. --factors would tell them apart"
            )

    def gaps(self, name: str) -> Flags:
        """Which cells of a column of data are missing."""
        if self.kinds[name] == "text":
            return (self.text(name) == "").to_numpy(bool)
        return np.isnan(self.numbers[name].to_numpy()) if name in self._gappy else self._no_gaps

    def doubts(self, ignore: Collection[str]) -> list[str]:
        """Notes on columns of data that may be labels: named like one, or going up by 1."""
        starts = (np.diff(self.numbers[:_COUNTED], axis=0) == 1).sum(axis=0) == _COUNTED - 1
        found = {
            name: "is named like an identifier"
            for name in filter(ID_NAME.fullmatch, self.numbers.columns.tolist())
            if not (self.numbers[name] % 1).any()
        }
        for name in self.numbers.columns[starts]:
            if (np.diff(self.numbers[name]) == 1).all():
                found[name] = "counts the rows"
        return [f"column {n!r} {found[n]}, but is taken for data" for n in found if n not in ignore]

    def blame(self, name: str, wrong: Flags, problem: str = "is missing") -> None:
        """Record a fault in the cells of a column at which `wrong` is true."""
        rows = wrong.nonzero()[0]
        for row in rows[:_SHOWN_CELLS]:
            cell = as_text(self.source.cells[name].iloc[[row]]).item()
            what = f"{cell!r:.60}" if cell else "the value"
            self.faults.append(
                (name, f"{self.source.place(row)}, column {name!r}: {what} {problem}")
            )
        if len(rows) > _SHOWN_CELLS:
            self.faults.append((name, f"and {len(rows) - _SHOWN_CELLS:,} more in column {name!r}"))

    def blame_summary(self) -> None:
        """Record a row that summarizes the others as a fault."""
        with np.errstate(all="ignore"):
            found = find_summary(self.numbers.to_numpy())
        if found:
            fault = f"is a summary, with the {found[1]} of other rows; remove it"
            self.faults.append((None, f"{self.source.place(found[0])} {fault}"))

    def check(self, ignore: Collection[str] = (), advice: str = "") -> None:
        """Raise one ValueError with all faults. `advice` follows if some are in columns."""
        ignored = {*ignore, *self.left_out}
        found = {fault: name for name, fault in self.faults if name not in ignored}
        faults = list(found)[:_SHOWN_FAULTS]
        faults += [f"and {len(found) - _SHOWN_FAULTS:,} more"] * (len(found) > _SHOWN_FAULTS)
        if faults:
            text = ("\n  " if faults[1:] else " ").join([f"{self.path}:", *faults])
            raise ValueError(text + advice * any(found.values()))

    def _find(self, wanted: Collection[str]) -> set[str]:
        found = set()
        for name in wanted:
            try:
                found.add(find_column(self.names, name))
            except ValueError as error:
                self.absent.add(name)
                self.faults.append((None, str(error)))
        return found
