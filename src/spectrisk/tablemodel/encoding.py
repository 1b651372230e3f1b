"""How a table's columns become features. The fit and a saved model go through the same code."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field
from scipy import sparse

from spectrisk.arrays import Indices
from spectrisk.linalg.dataset import Matrix, dense
from spectrisk.tables import Table
from spectrisk.tables.source import folded

_FEW_RARE = 5  # if more levels occur once, they share a feature: each would only fit its row
RARE = " rare"  # no level starts with a space
_DENSE_CELLS = 5_000_000  # a larger design is sparse, if most of its cells are zeros
_SPARSE_SHARE = 0.2

Label = bool | int | float | str  # a class of the target


class Saved(BaseModel):
    """A part of a model's file."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Numbers(Saved):
    """A column that is one feature, with a second to mark its gaps if it had any in the fit."""

    name: str
    kind: Literal["number", "percentage", "boolean", "date", "duration"]
    fill: float  # the median, which stands in a gap unless a `Filling` predicts it
    indicator: bool
    range: tuple[float, float] | None = None  # the least and greatest value; not in version 1

    @property
    def width(self) -> float:
        return self.range[1] - self.range[0] if self.range else 0.0


class Factor(Saved):
    """A column with a 0/1 feature for each of `levels`, among which "" stands for a gap.

    A level that is not listed counts as the reference or, if `pooled`, has a last feature.
    """

    name: str
    kind: Literal["text"]
    reference: str
    levels: list[str]
    pooled: bool

    def features(self) -> list[str]:
        names = [f"{self.name}={x}" if x else f"{self.name} is missing" for x in self.levels]
        return names + [f"{self.name} is rare"] * self.pooled

    def respelled(self, text: pd.Series) -> pd.Series:
        """The cells as the fit spells them, where that leaves no doubt, or `RARE`."""
        known = {self.reference, *self.levels, ""}
        counts = Counter(map(_plain, known))
        alike = {_plain(level): level for level in known if counts[_plain(level)] == 1}
        return text.map({x: x if x in known else alike.get(_plain(x), RARE) for x in set(text)})

    def dummies(self, text: pd.Series) -> Matrix:
        places = pd.Index(self.levels + [RARE] * self.pooled).get_indexer(self.respelled(text))
        (rows,), shape = np.nonzero(places >= 0), (len(text), len(self.features()))
        return sparse.csr_array((np.ones(len(rows)), (rows, places[rows])), shape)


Column = Annotated[Numbers | Factor, Field(discriminator="kind")]


def learn(table: Table, names: Sequence[str], rows: Indices) -> list[Column]:
    """These columns' encoding on these rows. A factor's commonest level is its reference."""
    numeric = [name for name in names if table.kinds[name] != "text"]
    values = table.numbers[numeric].to_numpy()[rows]
    fills, gappy = np.nanmedian(values, axis=0).tolist(), np.isnan(values).any(axis=0).tolist()
    ranges = map(tuple, np.c_[np.nanmin(values, axis=0), np.nanmax(values, axis=0)].tolist())
    found: dict[str, Column] = {
        name: Numbers(name=name, kind=kind, fill=fill, indicator=indicator, range=ends)
        for name, fill, indicator, ends in zip(numeric, fills, gappy, ranges, strict=True)
        if (kind := table.kinds[name]) != "text"
    }
    for name in set(names).difference(numeric):
        counts = table.text(name).iloc[rows].value_counts().sort_index()
        reference = counts.drop("", errors="ignore").idxmax()
        rare = (counts == 1) & ~counts.index.isin(["", reference])
        rare &= rare.sum() > _FEW_RARE
        levels = [level for level in counts.index[~rare] if level != reference]
        found[name] = Factor(
            name=name, kind="text", reference=reference, levels=levels, pooled=bool(rare.any())
        )
    return [found[name] for name in names]


def feature_names(columns: Sequence[Column]) -> list[str]:
    """In the order of `encode`: the numbers, the marks of their gaps, and the factors' levels."""
    names = [c.name for c in columns if isinstance(c, Numbers)]
    names += [f"{c.name} is missing" for c in columns if isinstance(c, Numbers) and c.indicator]
    names += [name for c in columns if isinstance(c, Factor) for name in c.features()]
    for name in (name for name, count in Counter(names).items() if count > 1):
        raise ValueError(f"two features would be called {name!r}; rename the column of that name")
    return names


def encode(
    table: Table, columns: Sequence[Column], names: Sequence[str], rows: Indices | slice
) -> Matrix:
    """The features of some rows, with medians in gaps. `names` are this table's for the columns."""
    named = list(zip(names, columns, strict=True))
    numeric = [(name, c) for name, c in named if isinstance(c, Numbers)]
    values = table.numbers[[name for name, _ in numeric]].to_numpy()[rows]
    gaps, marked = np.isnan(values), [k for k, (_, c) in enumerate(numeric) if c.indicator]
    blocks = [np.where(gaps, [c.fill for _, c in numeric], values), gaps[:, marked].astype(float)]
    for name, column in named:
        if isinstance(column, Factor) and column.features():
            blocks.append(column.dummies(table.text(name))[rows])
    width = sum(block.shape[1] for block in blocks)
    if len(values) * width > _DENSE_CELLS and len(columns) < _SPARSE_SHARE * width:
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.hstack([dense(block) for block in blocks])


def _plain(level: str) -> str | Decimal:
    """A key that is the same for True and TRUE, and for 02 and 2, as spreadsheets respell them."""
    is_code = re.fullmatch("-?[0-9]+([.,][0-9]+)?", level)
    return Decimal(level.replace(",", ".")) if is_code else folded(level)
