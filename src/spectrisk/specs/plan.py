"""A plan: a model, a parameter to sweep, and optionally one to compare."""

from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

import numpy as np
from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from spectrisk.specs.model import NUMBERS, ROLES, Group, Model, grouped
from spectrisk.specs.parts import Part, make_penalty, make_prior
from spectrisk.specs.section import Section, validated

MAX_VALUES = 1000
Quantity = Literal[
    "mse",
    "prediction_error",
    "training_residual",
    "active_fraction",
    "true_positive_rate",
    "false_discovery_rate",
]
ERRORS = get_args(Quantity)[:3]  # the others are rates
Value = Annotated[float | str | Part, Field(union_mode="left_to_right")]


def _known_parameter(parameter: str) -> str:
    if parameter not in NUMBERS and parameter.partition(".")[0] not in ROLES:
        raise ValueError(
            f"unknown parameter {parameter!r}; choose from {', '.join(NUMBERS + ROLES)}, "
            "or a parameter of one of the last three, such as penalty.l1"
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
    n_features: int | None = None
    prior: Part
    noise_variance: float | None = None
    penalty: Part
    sweep: Sweep
    compare: Compare | None = None
    quantity: Quantity = "mse"
    control: Part | None = None

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        if self.compare and self.compare.parameter == self.sweep.parameter:
            raise ValueError(f"{self.sweep.parameter} is both swept and compared")
        if len(set(self.series())) < len(self.series()):
            raise ValueError("compare: values repeat")
        if all(point.model.ensemble == self.control for point in self.points):
            raise ValueError("control: must differ from the ensemble; control: null drops it")
        for problem, path, _ in self.groups:
            problem.design(), make_prior(problem.prior), make_penalty(path)
            if self.control:
                problem.model_copy(update={"ensemble": self.control}).design()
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
    role, _, name = parameter.partition(".")
    if not name:
        return fields | {role: value}
    part = {"kind": fields[role]} if isinstance(fields[role], str) else fields[role]
    return fields | {role: part | {name: value}}
