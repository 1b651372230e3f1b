"""Theory against simulation along any parameter: the `experiments` of config.yaml.

Its draws are those of `paper.simulation`, and two more steps give its figure a table each.
"""

from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from spectrisk.paper.batches import Cost
from spectrisk.paper.claims import Agreement
from spectrisk.simulation.variance import VARIATE
from spectrisk.specs.plan import ParameterName, Plan, Point, Value, value_label
from spectrisk.specs.section import Name, Section

Solver = Literal["cvxpy", "native"]


class CrossCheck(Section):
    """The sample of native solutions that cvxpy solves again."""

    draws: PositiveInt
    max_features: PositiveInt
    tolerance: PositiveFloat


class Peak(Section):
    """A claim of double descent: these series peak between these values, and no other does."""

    series: list[Value]
    between: tuple[float, float]
    height: PositiveFloat

    def labels(self) -> list[str]:
        return [value_label(value) for value in self.series]


class Published(Section):
    """Values of the formula from a publication, as pairs of the swept parameter and the value."""

    source: str
    points: Annotated[list[tuple[float, float]], Field(min_length=1)]
    tolerance: PositiveFloat  # relative: the rounding of the published digits


class Experiment(Plan):
    """A plan that is simulated too: one panel of a figure."""

    draws: Annotated[int, Field(ge=2)]
    solver: Solver
    figure: Name
    panel: Name
    title: str = ""
    exempt: dict[ParameterName, tuple[float, float]] = Field(default_factory=dict)
    peak: Peak | None = None
    published: Published | None = None
    cross_check_at: Annotated[list[float], Field(min_length=1)] | None = None  # swept values
    finite_size_factor: NonNegativeFloat = 1.0  # on the agreement rule's `finite_size`

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        for group in self.groups:
            group.problem.design().n_entries(group.problem.shape()[1])
            if self.solver == "cvxpy" and not group.suits_cvxpy():
                raise ValueError("penalty or loss: has no cvxpy expression, so use solver: native")
        for name, (low, high) in self.exempt.items():
            if low > high or not all(isinstance(p.model.value(name), Real) for p in self.points):
                raise ValueError(f"exempt: {name} must be a number of the model, in [low, high]")
        if self.peak and not any(
            self.peak.between[0] <= p.x <= self.peak.between[1] for p in self.points
        ):
            raise ValueError("peak: no swept value lies in `between`; peak: null drops it")
        if self.peak and not set(self.peak.labels()) <= set(self.series()):
            raise ValueError(f"peak: series must be among {self.series()}")
        if self.published and (
            self.compare or not dict(self.published.points).keys() <= set(self.sweep.points())
        ):
            raise ValueError("published: needs a single series, and points at swept values")
        if not set(self.cross_check_at or []) <= set(self.sweep.points()):
            raise ValueError("cross_check_at: must be among the swept values; null checks all")
        if all(map(self.is_exempt, self.points)):
            raise ValueError("exempt: covers every point, which leaves nothing to judge")
        return self

    def is_exempt(self, point: Point) -> bool:
        inside = [low <= point.model.value(n) <= high for n, (low, high) in self.exempt.items()]
        return bool(inside) and all(inside)

    def models(self) -> list[dict[str, Any]]:
        return [point.model.model_dump() for point in self.points]

    def checked_models(self) -> list[dict[str, Any]]:
        """The models that cvxpy solves again, as a check."""
        chosen = self.cross_check_at or self.sweep.points()
        return [point.model.model_dump() for point in self.points if point.x in chosen]

    def cost(self) -> Cost:
        """Unlike other studies, a sweep keeps its matrices on disk until they are solved."""
        stored: dict[object, int] = {}  # each array once, as `simulation.save` keeps them
        shapes, largest = [], 0
        for group in self.groups:
            law = group.source()
            rows, columns = law.n_rows, law.n_features
            shapes += [(rows, columns)] * len(group.path)
            largest = max(largest, law.design.n_entries(columns))
            own = group.problem.model_dump_json(), law.reduced
            stored[own, "vectors"] = 2 * rows + columns
            if not law.is_constant:
                basis = columns if law.is_diagonalized else own
                stored[basis, "basis"] = max(stored.get((basis, "basis"), 0), rows * columns)
        return Cost.of(shapes, self.solver, largest, 8 * sum(stored.values()))


class Settings(Section):
    """The experiments of one figure."""

    optional: ClassVar[tuple[str, ...]] = (VARIATE,)
    agreement: Agreement
    experiments: dict[Name, Experiment]
    sample: CrossCheck | None = None  # if an experiment is native
    # The tables of the two steps, once they are done.
    formula: Any = Field(default=None, exclude=True)
    cross_check: Any = Field(default=None, exclude=True)
