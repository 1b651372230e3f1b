"""An experiment in config.yaml: a model, a parameter to sweep, and optionally one to compare."""

from functools import cached_property
from numbers import Real
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

import numpy as np
from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    PositiveFloat,
    Tag,
    model_validator,
)

from spectrisk.experiments.model import NUMBERS, ROLES, Group, Model, grouped
from spectrisk.experiments.parts import Part, make_penalty, make_prior
from spectrisk.experiments.settings import Cost, Name, Section, validated

MAX_VALUES = 1000
# Seconds for any solve, seconds for each unit of M·N·min(M, N), and copies of F in memory.
_SOLVER_COSTS = {"cvxpy": (2e-3, 1.5e-9, 30), "native": (1e-4, 2e-10, 6)}
Solver = Literal["cvxpy", "native"]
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
        return [_label(value) for value in self.values]


def _label(value: Any) -> str:
    if isinstance(value, Part):
        details = (f"{name}={_label(number)}" for name, number in value.parameters.items())
        return " ".join([value.kind, *details, *filter(None, [value.file])])
    return f"{value:g}" if isinstance(value, float) else str(value)


class Peak(Section):
    """A claim of double descent: these series peak between these values, and no other does."""

    series: list[Value]
    between: tuple[float, float]
    height: PositiveFloat

    def labels(self) -> list[str]:
        return [_label(value) for value in self.series]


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


class Experiment(Plan):
    """A plan that is simulated too: one panel of a figure."""

    draws: Annotated[int, Field(ge=2)]
    solver: Solver
    figure: Name
    panel: Name
    title: str = ""
    exempt: dict[ParameterName, tuple[float, float]] = Field(default_factory=dict)
    peak: Peak | None = None

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        for group in self.groups:
            group.problem.design().n_entries(group.problem.shape()[1])
            if self.solver == "cvxpy" and not group.suits_cvxpy():
                raise ValueError("penalty: has no cvxpy expression, so it needs solver: native")
        for name, (low, high) in self.exempt.items():
            if low > high or not all(isinstance(p.model.value(name), Real) for p in self.points):
                raise ValueError(f"exempt: {name} must be a number of the model, in [low, high]")
        if self.peak and not any(
            self.peak.between[0] <= p.x <= self.peak.between[1] for p in self.points
        ):
            raise ValueError("peak: no swept value lies in `between`; peak: null drops it")
        if self.peak and not set(self.peak.labels()) <= set(self.series()):
            raise ValueError(f"peak: series must be among {self.series()}")
        if all(map(self.is_exempt, self.points)):
            raise ValueError("exempt: covers every point, which leaves nothing to judge")
        return self

    def is_exempt(self, point: Point) -> bool:
        inside = [low <= point.model.value(n) <= high for n, (low, high) in self.exempt.items()]
        return bool(inside) and all(inside)

    def cost(self) -> Cost:
        seconds = disk = largest = 0.0
        overhead, rate, copies = _SOLVER_COSTS[self.solver]
        for problem, path, _ in self.groups:
            design, columns = problem.design(), problem.shape()[1]
            kept = design.n_reduced(columns)
            seconds += len(path) * (overhead + rate * kept * columns * min(kept, columns))
            disk += 8 * kept * (columns + 1)
            largest = max(largest, 8 * design.n_entries(columns))
        return Cost(seconds, copies * largest, disk)


def _with(fields: dict[str, Any], parameter: str, value: Any) -> dict[str, Any]:
    role, _, name = parameter.partition(".")
    if not name:
        return fields | {role: value}
    part = {"kind": fields[role]} if isinstance(fields[role], str) else fields[role]
    return fields | {role: part | {name: value}}
