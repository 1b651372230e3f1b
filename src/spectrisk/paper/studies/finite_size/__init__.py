"""How fast simulation approaches the formula as N grows, at the double-descent peak too."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from spectrisk.paper.claims import Agreement
from spectrisk.paper.studies import StudySettings
from spectrisk.specs.model import Model, drawable
from spectrisk.specs.section import Name, Section

Count = Annotated[int, Field(ge=1, le=10**6)]  # of problems in one draw


class Case(Section):
    model: Model
    sizes: Annotated[list[tuple[PositiveInt, Count]], Field(min_length=2)]
    peak: bool = False

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        for n_features, _ in self.sizes:
            drawable(self.at(n_features))
        return self

    def at(self, n_features: int) -> Model:
        return self.model.model_copy(update={"n_features": n_features})


class Tolerances(Section):
    agreement: Agreement
    spread_slope: PositiveFloat
    peak_shrinkage: PositiveFloat
    solvers: PositiveFloat


class Settings(StudySettings):
    optional = ("solvers",)
    cases: Annotated[dict[Name, Case], Field(min_length=1, max_length=7)]
    cross_check_max_features: PositiveInt
    tolerances: Tolerances

    def problems(self) -> list[tuple[int, int]]:
        sizes = [(case, *size) for case in self.cases.values() for size in case.sizes]
        return [shape for case, n, count in sizes for shape in [case.at(n).shape()] * count]
