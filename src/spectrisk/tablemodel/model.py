"""A fitted model as readable JSON, and its predictions for a new table."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat, ValidationError, model_validator
from scipy.special import expit

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Matrix, dense
from spectrisk.outputs import atomic
from spectrisk.tablemodel.encoding import (
    RARE,
    Column,
    Factor,
    Label,
    Saved,
    encode,
    feature_names,
)
from spectrisk.tables import Format, Table, find_column, load_table
from spectrisk.tables.source import check_bytes, folded, listed

_BATCH_CELLS = 2**22  # of a kernel matrix between new rows and those of the fit


class Kernel(Saved):
    """The function Σᵢ weightsᵢ k(x, rowsᵢ), where k sees any row x as (x − offset) / scale."""

    name: Literal["rbf", "laplacian", "poly"]
    gamma: PositiveFloat
    degree: PositiveFloat
    coef0: float
    features: list[str]
    offset: list[float]
    scale: list[PositiveFloat]
    rows: list[list[float]]
    weights: list[float]

    def evaluate(self, X: Matrix) -> Array:
        from spectrisk.estimators.lepskii import kernels

        parameters = self.model_dump(include={"gamma", "degree", "coef0"})
        kernel = kernels.Kernel(self.name, parameters, np.array(self.offset), np.array(self.scale))
        rows, step = np.array(self.rows), 1 + _BATCH_CELLS // max(len(self.rows), X.shape[1])
        batches = (dense(X[start : start + step]) for start in range(0, X.shape[0], step))
        return np.concatenate([kernel(batch, rows) @ self.weights for batch in batches])


class Model(Saved):
    """All that it takes to predict. Change what a field means only with a new `version`."""

    format: Literal["spectrisk model"]
    version: Literal[1]
    target: str
    classes: tuple[Label, Label] | None = None  # then `predict` gives the second one's log-odds
    labels: list[str]  # the columns to copy beside the predictions, where a table has them
    day_first: bool | None
    columns: list[Column]
    intercept: float
    coefficients: dict[str, float]
    kernel: Kernel | None
    margins: dict[str, NonNegativeFloat | None]  # by level; None where it is infinite

    @model_validator(mode="after")
    def _features_exist(self) -> Self:
        used = {*self.coefficients, *(self.kernel.features if self.kernel else ())}
        if unknown := sorted(used.difference(feature_names(self.columns))):
            raise ValueError(f"no column gives the features {listed(unknown)}")
        return self

    def save(self, path: Path) -> None:
        with atomic(path) as temporary:
            temporary.write_text(self.model_dump_json(indent=1) + "\n", "utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        check_bytes(path.stat().st_size)
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            first = min(error.errors(), key=lambda fault: fault["type"] == "extra_forbidden")
            fault = ": ".join([*map(str, first["loc"]), first["msg"]])
            raise ValueError(f"{path} is not a model that this spectrisk reads: {fault}") from None

    def predict(self, X: Matrix) -> Array:
        """The predictions for encoded rows."""
        names = pd.Index(feature_names(self.columns))
        if self.kernel:
            X = X[:, names.get_indexer(self.kernel.features)]
            return self.kernel.evaluate(X) + self.intercept
        return X @ np.array([self.coefficients.get(name, 0.0) for name in names]) + self.intercept

    def apply(
        self, path: Path, given: Format, level: str, fill: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        """Each row's labels, prediction and interval or probability, and notes on the rows."""
        wanted = [column.name for column in self.columns]
        texts = [column.name for column in self.columns if isinstance(column, Factor)]
        copied = set(self.labels).difference(wanted)
        given = replace(given, day_first=self.day_first) if given.day_first is None else given
        table = load_table(path, given, keep=wanted, factors=texts, labels=copied)
        present = [column for column in self.columns if column.name not in table.absent]
        names = [find_column(table.names, column.name) for column in present]
        notes = [*table.source.notes]
        for column, name in zip(present, names, strict=True):
            if name in table.kinds:
                notes += _compare(table, column, name, fill)
        table.check(ignore=table.names.keys() - names)

        with np.errstate(all="ignore"):
            prediction = self.predict(encode(table, self.columns, names))
        for row in np.flatnonzero(~np.isfinite(prediction))[:1]:
            raise ValueError(f"{path}: {table.source.place(row)} has values too large to predict")
        if self.classes:
            likelier = pd.Series(self.classes).to_numpy()[(prediction > 0).astype(int)]
            result = {"prediction": likelier, "probability": expit(prediction)}
            notes.insert(0, f"the probability is that of {self.classes[1]!r}")
        else:
            if (margin := self.margins.get(level)) is None:
                notes.append(f"the fit had too few rows to bound a prediction at the level {level}")
                margin = np.inf
            low, high = prediction - margin, prediction + margin
            result = {"prediction": prediction, "low": low, "high": high}
        known, cells = set(map(folded, self.labels)), table.source.cells
        labels = {
            f"{name} (input)" if name in result else name or "index": cells[name].convert_dtypes()
            for name, count in table.names.items()
            if count == 1 and (folded(name) in known or name in table.left_out)
        }
        if not labels:  # "line 2" or "row 1": unlike a count, it allows for skipped lines
            places = [table.source.place(row).split() for row in range(len(prediction))]
            labels = {places[0][0]: [int(number) for _, number in places]}
        return pd.DataFrame(labels | result), notes


def _compare(table: Table, column: Column, name: str, fill: bool) -> list[str]:
    """Record as faults what the model cannot take of this column, and say what it works around."""
    kind, gaps, notes = table.kinds[name], table.gaps(name), []
    if not fill:
        table.blame(name, gaps)
    if isinstance(column, Factor):
        text = table.text(name)
        if len(new := text[column.respelled(text) == RARE]):
            stand_in = "a rare level" if column.pooled else f"the commonest, {column.reference!r}"
            notes.append(
                f"column {name!r}: {counted(len(new), 'row')} with a level that the fit has no "
                f"estimate for ({listed(new.unique())}), taken for {stand_in}"
            )
    elif kind == "text" or (kind == "date") != (column.kind == "date"):
        table.blame(name, ~gaps, "is not a date" if column.kind == "date" else "is not a number")
    elif column.kind == "boolean":
        table.blame(name, ~gaps & ~np.isin(table.numbers[name], (0, 1)), "is not True or False")
    elif (kind == "percentage") != (column.kind == "percentage") and not gaps.all():
        # Fractions are what a workbook stores for percentages, but 12 for 12% is 100 times off.
        bare = column.fill if kind == "percentage" else table.numbers[name].abs().max()
        differs = "has a % sign here or in the fit, not both; 12% is 0.12"
        table.blame(name, ~gaps & (abs(bare) > 1), differs)
        notes.append(f"column {name!r} {differs}")
    if gaps.any():
        notes.append(f"column {name!r}: {counted(int(gaps.sum()), 'gap')} filled")
    return notes


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
