"""A plan: a model, a parameter to sweep, and optionally one to compare."""

from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

import numpy as np
from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from spectrisk.quantities import OF_THE_SIGNAL
from spectrisk.specs.model import NUMBERS, SQUARED, Group, Model, curves, grouped
from spectrisk.specs.parts import ROLES, Part
from spectrisk.specs.section import Section, validated

MAX_VALUES = 1000
Quantity = Literal[
    "mse",
    "prediction_error",
    "training_residual",
    "active_fraction",
    "true_positive_rate",
    "false_discovery_rate",
    "overlap",
    "self_overlap",
    "test_error",
    "training_error",
    "training_loss",
    "test_loss",
    "inflation",  # overlap/𝔼x₀²: the factor by which x̂ is too large, on average
]
RATES = get_args(Quantity)[3:6]
Value = Annotated[float | str | Part, Field(union_mode="left_to_right")]


def _known_parameter(parameter: str) -> str:
    if parameter not in NUMBERS and parameter.partition(".")[0] not in ROLES:
        raise ValueError(
            f"unknown parameter {parameter!r}; choose from {', '.join(NUMBERS + ROLES)}, "
            "or a parameter of one of the last five, such as penalty.l1"
        )
    return parameter


ParameterName = Annotated[str, AfterValidator(_known_parameter)]


class Range(Section):
    """`count` values from `start` to `stop`, evenly or on a log scale."""

    start: float
    stop: float
    count: Annotated[int, Field(ge=1, le=MAX_VALUES)]


class Sweep(Section):
    parameter: ParameterName
    values: Annotated[
        Annotated[list[float], Field(min_length=1, max_length=MAX_VALUES), Tag("[list]")]
        | Annotated[Range, Tag("[range]")],
        Discriminator(lambda values: "[list]" if isinstance(values, list) else "[range]"),
    ]
    log: bool = False
    label: str = ""  # of the axis, in place of the parameter's symbol

    @model_validator(mode="after")
    def _usable(self) -> Self:
        values = self.values
        ends = values if isinstance(values, list) else [values.start, values.stop]
        if self.log and min(ends) <= 0:
            raise ValueError(f"a log scale needs positive values, got {min(ends):g}")
        if len(set(self.points())) < len(self.points()):
            raise ValueError("values repeat")
        return self

    def points(self) -> list[float]:
        if isinstance(self.values, list):
            return self.values
        return self.between(self.values.start, self.values.stop, self.values.count)

    def between(self, start: float, stop: float, count: int) -> list[float]:
        values = (np.geomspace if self.log else np.linspace)(start, stop, count)
        whole = self.parameter == "n_features"
        return [round(value) if whole else float(f"{value:.12g}") for value in values]


class Compare(Section):
    """One series for each value."""

    parameter: ParameterName
    values: Annotated[list[Value], Field(min_length=1, max_length=7)]

    def labels(self) -> list[str]:
        return [value_label(value) for value in self.values]


class Control(Section):
    """A wrong value of one parameter, whose formula the draws must reject."""

    parameter: ParameterName
    value: Value

    @model_validator(mode="before")
    @classmethod
    def _ensemble_alone(cls, data: Any) -> Any:
        alone = isinstance(data, str) or (isinstance(data, dict) and "kind" in data)
        return {"parameter": "ensemble", "value": data} if alone else data

    def applied(self, model: Model) -> Model:
        return validated(
            Model, _with(model.model_dump(), self.parameter, self.model_dump()["value"])
        )


def value_label(value: Any) -> str:
    if isinstance(value, Part):
        details = (f"{name}={value_label(number)}" for name, number in value.parameters.items())
        return " ".join([value.kind, *details, *filter(None, [value.file])])
    return f"{value:g}" if isinstance(value, float) else str(value)


class Point(NamedTuple):
    series: str
    x: float
    model: Model


class Plan(Section):
    """The points of a sweep: all that the formula needs."""

    ensemble: Part
    alpha: float | None = None
    unit_rows: bool = False
    n_features: int | None = None
    prior: Part
    noise_variance: float | None = None
    channel: Part | None = None
    loss: Part = SQUARED
    penalty: Part
    sweep: Sweep
    compare: Compare | None = None
    quantity: Quantity = "mse"
    control: Control | None = None

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        if self.compare and self.compare.parameter == self.sweep.parameter:
            raise ValueError(f"{self.sweep.parameter} is both swept and compared")
        if len(set(self.series())) < len(self.series()):
            raise ValueError("compare: values repeat")
        models = [point.model for point in self.points]
        wrong = [self.control.applied(model) for model in models] if self.control else []
        if self.control and wrong == models:
            name = self.control.parameter
            raise ValueError(f"control: must differ from the {name}; control: null drops it")
        for curve in curves(models + wrong):
            if curve.loss.binary and not curve.channel.binary:
                raise ValueError("loss: needs labels, from a channel such as sign or logistic")
            if curve.design.has_teacher and self.quantity in (*OF_THE_SIGNAL, "inflation"):
                raise ValueError(f"quantity: a design with a teacher has no {self.quantity}")
            if self.quantity == "inflation" and not np.all(curve.prior.second_moment):
                raise ValueError("quantity: a signal that is always 0 has no inflation")
        return self

    def series(self) -> list[str]:
        return self.compare.labels() if self.compare else ["all"]

    def along(self, xs: list[float]) -> list[Point]:
        """Every series at these values of the swept parameter."""
        bases = [self.model_dump(include=set(Model.model_fields), exclude_none=True)]
        if self.compare:
            values = self.compare.model_dump()["values"]
            bases = [_with(bases[0], self.compare.parameter, value) for value in values]
        return [
            Point(series, x, validated(Model, _with(base, self.sweep.parameter, x)))
            for series, base in zip(self.series(), bases, strict=True)
            for x in xs
        ]

    @cached_property
    def points(self) -> list[Point]:
        return self.along(self.sweep.points())

    @cached_property
    def groups(self) -> list[Group]:
        return grouped(point.model for point in self.points)


def _with(fields: dict[str, Any], parameter: str, value: Any) -> dict[str, Any]:
    """`parameter` may be a field, a part's parameter, or an entry such as `prior.means.0`."""
    role, *inner = parameter.split(".")
    if not inner:
        return fields | {role: value}
    if not fields.get(role):
        raise ValueError(f"{parameter}: the model has no {role}")
    part = {"kind": fields[role]} if isinstance(fields[role], str) else fields[role]
    if inner[1:]:
        entries: Any = part.get(inner[0])
        places = [[str(k)] for k in range(len(entries))] if isinstance(entries, list) else []
        if inner[1:] not in places:
            raise ValueError(f"{parameter}: no such entry; a list's entries are numbered from 0")
        position = int(inner[1])
        if inner[0] == "weights" and entries[position] < 1:  # the others keep their proportions
            entries = [weight * (1 - value) / (1 - entries[position]) for weight in entries]
        value = [*entries[:position], value, *entries[position + 1 :]]
    return fields | {role: part | {inner[0]: value}}
