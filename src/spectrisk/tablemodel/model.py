"""A fitted model as readable JSON, and its predictions for a new table."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationError, model_validator
from scipy.special import expit

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Matrix, dense
from spectrisk.outputs import atomic
from spectrisk.structure import outliers
from spectrisk.tablemodel.checks import check_columns, counted
from spectrisk.tablemodel.encoding import (
    Column,
    Factor,
    Label,
    Numbers,
    Saved,
    encode,
    feature_names,
)
from spectrisk.tablemodel.gaps import Filling, fill_gaps
from spectrisk.tables import Format, find_column, load_table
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
    bounds: tuple[float, float] | None = None  # at which the model's predictions are truncated

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        widths = {len(self.features), len(self.offset), len(self.scale), *map(len, self.rows)}
        if len(widths) > 1 or len(self.rows) != len(self.weights):
            raise ValueError("its features, offset, scale, rows and weights differ in length")
        return self

    def evaluate(self, X: Matrix) -> Array:
        from spectrisk.estimators.lepskii import kernels

        parameters = self.model_dump(include={"gamma", "degree", "coef0"})
        kernel = kernels.Kernel(self.name, parameters, np.array(self.offset), np.array(self.scale))
        rows, step = np.array(self.rows), 1 + _BATCH_CELLS // max(len(self.rows), X.shape[1])
        batches = (dense(X[start : start + step]) for start in range(0, X.shape[0], step))
        return np.concatenate([kernel(batch, rows) @ self.weights for batch in batches])


class Limits(Saved):
    """A feature's value below `low` or above `high` stands for a gap, and counts as `fill`."""

    low: float | None
    high: float | None
    fill: float


class Widening(Saved):
    """The margins of a series are multiplied by a factor, which grows with the row's time."""

    column: str
    times: list[float]
    factors: list[PositiveFloat]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        is_rising = (np.diff(self.times) >= 0).all() and len(set(self.times)) > 1
        if not is_rising or len(self.times) != len(self.factors):
            raise ValueError("it needs rising times, with a factor for each")
        return self

    def at(self, times: Array) -> Array:
        from spectrisk.inference import series

        return series.Widening(np.array(self.times), np.array(self.factors)).at(times)


class Model(Saved):
    """All that it takes to predict. Change what a field means only with a new `version`."""

    format: Literal["spectrisk model"]
    version: Literal[1, 2]
    target: str
    classes: tuple[Label, Label] | None = None  # then `predict` gives the second one's log-odds
    labels: list[str]  # the columns to copy beside the predictions, where a table has them
    day_first: bool | None
    columns: list[Column]
    fillings: tuple[Filling, ...] = ()  # not in version 1, where a gap gets the median
    limits: dict[str, Limits] = Field(default_factory=dict)  # by feature; not in version 1
    intercept: float
    coefficients: dict[str, float]
    kernel: Kernel | None
    margins: dict[str, NonNegativeFloat | None]  # by level; None where it is infinite
    widening: Widening | None = None  # not in version 1

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        features = set(feature_names(self.columns))
        used = {*self.coefficients, *(self.kernel.features if self.kernel else ())}
        if unknown := sorted({*used, *self.limits} - features):
            raise ValueError(f"no column gives the features {listed(unknown)}")
        if not self.kernel and (lost := sorted(features - used)):
            raise ValueError(f"there is no coefficient for {listed(lost)}")
        numbers = [column for column in self.columns if isinstance(column, Numbers)]
        if self.version > 1 and (lost := [c.name for c in numbers if not c.range]):
            raise ValueError(f"there is no range for {listed(lost)}")
        if self.widening and self.widening.column not in {column.name for column in numbers}:
            raise ValueError(f"no column gives the time {self.widening.column!r}")
        gappy = {column.name for column in numbers if column.indicator and column.width}
        if gappy != {name for filling in self.fillings for name in filling.fills}:
            raise ValueError("its fillings are not those of the columns with gaps")
        marks = {f"{column.name} is missing" for column in numbers if column.indicator}
        modelled = {name for filling in self.fillings for name in filling.columns}
        predictors = {name for filling in self.fillings for name in filling.predictors}
        if unknown := sorted((modelled - gappy) | (predictors - (features - marks))):
            raise ValueError(f"a filling cannot use {listed(unknown)}")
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
        X = outliers.without_outliers(X, self._limits(names))
        if self.kernel:
            X = X[:, names.get_indexer(self.kernel.features)]
            return np.clip(
                self.kernel.evaluate(X) + self.intercept, *self.kernel.bounds or (None, np.inf)
            )
        return X @ np.array([self.coefficients[name] for name in names]) + self.intercept

    def _limits(self, names: pd.Index) -> list[outliers.Limits]:
        return [
            outliers.Limits(
                names.get_loc(name),
                -np.inf if each.low is None else each.low,
                np.inf if each.high is None else each.high,
                each.fill,
            )
            for name, each in self.limits.items()
        ]

    def _outlier_notes(self, X: Matrix) -> list[str]:
        names, notes = pd.Index(feature_names(self.columns)), []
        for column, low, high, _ in self._limits(names):
            values = dense(X[:, [column]])
            if count := int(((values < low) | (values > high)).sum()):
                cells = counted(count, "outlying value")
                notes.append(f"column {names[column]!r}: {cells} taken for a gap, as in the fit")
        return notes

    def apply(
        self, path: Path, given: Format, level: str, fill: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        """Each row's labels, prediction and interval or probability, and notes on the rows."""
        wanted = [column.name for column in self.columns]
        texts = [column.name for column in self.columns if isinstance(column, Factor)]
        copied = set(self.labels).difference(wanted)
        dialect = replace(given, day_first=self.day_first) if given.day_first is None else given
        table = load_table(path, dialect, keep=wanted, factors=texts, labels=copied)
        present = [column for column in self.columns if column.name not in table.absent]
        names = [find_column(table.names, column.name) for column in present]
        read = {name: c for name, c in zip(names, present, strict=True) if name in table.kinds}
        time = self.widening.column if self.widening else None
        notes = [*table.notes, *check_columns(table, read, given, fill, time)]
        table.check(ignore=table.names.keys() - names)

        with np.errstate(all="ignore"):
            X = encode(table, self.columns, names, slice(None))
            X = fill_gaps(X, self.columns, self.fillings)
            prediction = self.predict(X)
        for row in np.flatnonzero(~np.isfinite(prediction))[:1]:
            raise ValueError(f"{path}: {table.source.place(row)} has values too large to predict")
        notes += self._outlier_notes(X)
        if self.classes:
            likelier = pd.Series(self.classes).to_numpy()[(prediction > 0).astype(int)]
            result = {"prediction": likelier, "probability": expit(prediction)}
            notes.insert(0, f"the probability is that of {self.classes[1]!r}")
        else:
            if (margin := self.margins.get(level)) is None:
                notes.append(f"the fit had too few rows to bound a prediction at the level {level}")
                margin = np.inf
            reach: float | Array = margin
            if self.widening:
                times = table.numbers[names[wanted.index(self.widening.column)]].to_numpy()
                reach = margin * self.widening.at(times)
            low, high = prediction - reach, prediction + reach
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
