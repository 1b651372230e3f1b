"""How a table's columns become features. The fit and a saved model go through the same code."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Indices, Matrix
from spectrisk.tables import Table

_MOST_LEVELS = 100  # beyond this, the levels that occur once share a feature
_DENSE_CELLS = 5_000_000  # a larger design is sparse, if most of its cells are zeros
_SPARSE_SHARE = 0.2


class Saved(BaseModel):
    """A part of a model's file."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Numbers(Saved):
    """A column that is one feature, with a second to mark its gaps if it had any in the fit."""

    name: str
    kind: Literal["number", "percentage", "boolean", "date"]
    fill: float
    indicator: bool

    def features(self) -> list[str]:
        return [self.name, f"{self.name} is missing"][: 1 + self.indicator]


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

    def unlisted(self, text: pd.Series) -> pd.Series:
        return ~text.isin([self.reference, *self.levels])

    def dummies(self, text: pd.Series) -> Matrix:
        known = pd.Index([self.reference, *self.levels]).get_indexer(text)
        codes = np.where(known < 0, (len(self.levels) + 1) * self.pooled, known)
        encoder = OneHotEncoder(categories=[np.arange(len(self.features()) + 1)], drop="first")
        return encoder.fit_transform(codes[:, None])


Column = Annotated[Numbers | Factor, Field(discriminator="kind")]


def learn(table: Table, names: Sequence[str], rows: Indices) -> list[Column]:
    """These columns' encoding: medians fill gaps, and the commonest level is the reference."""
    numeric = [name for name in names if table.kinds[name] != "text"]
    found: dict[str, Column] = {}
    if numeric:
        values = table.numbers[numeric].to_numpy()[rows]
        gappy, fills = np.isnan(values).any(axis=0), np.nanmedian(values, axis=0)
        for name, fill, indicator in zip(numeric, fills.tolist(), gappy.tolist(), strict=True):
            found[name] = Numbers.model_validate(
                {"name": name, "kind": table.kinds[name], "fill": fill, "indicator": indicator}
            )
    for name in set(names).difference(numeric):
        counts = table.text(name).iloc[rows].value_counts().sort_index()
        reference = counts.drop("", errors="ignore").idxmax()
        rare = (counts == 1) & (len(counts) > _MOST_LEVELS)
        levels = [level for level in counts.index[~rare] if level != reference]
        found[name] = Factor(
            name=name, kind="text", reference=reference, levels=levels, pooled=bool(rare.any())
        )
    return [found[name] for name in names]


def feature_names(columns: Sequence[Column]) -> list[str]:
    names = [name for column in columns for name in column.features()]
    for name in (name for name, count in Counter(names).items() if count > 1):
        raise ValueError(f"two features would be called {name!r}; rename the column of that name")
    return names


def encode(table: Table, columns: Sequence[Column], names: Sequence[str]) -> Matrix:
    """The features of all rows, where `names` are what this table calls the columns."""
    starts = np.cumsum([0, *(len(column.features()) for column in columns)])
    numeric = [(i, c) for i, c in enumerate(columns) if isinstance(c, Numbers)]
    values = table.numbers[[names[i] for i, _ in numeric]].to_numpy()
    gaps = np.isnan(values)
    blocks = [np.where(gaps, [column.fill for _, column in numeric], values)]
    blocks.append(gaps[:, [column.indicator for _, column in numeric]])
    places = [starts[i] for i, _ in numeric] + [starts[i] + 1 for i, c in numeric if c.indicator]
    for i, column in enumerate(columns):
        if isinstance(column, Factor) and column.features():
            blocks.append(column.dummies(table.text(names[i])))
            places += range(starts[i], starts[i + 1])
    if len(places) == len(numeric):
        return blocks[0]
    if len(values) * len(places) > _DENSE_CELLS and len(columns) < _SPARSE_SHARE * len(places):
        stacked = sparse.hstack([sparse.csc_array(block) for block in blocks], format="csc")
        return stacked[:, np.argsort(places)].tocsr()
    return np.hstack([dense(block) for block in blocks]).take(np.argsort(places), axis=1)


def dense(X: Matrix) -> Array:
    return X.toarray() if sparse.issparse(X) else X
