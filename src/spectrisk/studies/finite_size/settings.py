from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from spectrisk.experiments.agreement import Agreement
from spectrisk.experiments.model import Model
from spectrisk.experiments.parts import make_penalty, make_prior
from spectrisk.experiments.settings import Cost, Name, Section, StudySettings


class Case(Section):
    model: Model
    sizes: Annotated[list[tuple[PositiveInt, PositiveInt]], Field(min_length=2)]
    peak: bool = False

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        make_prior(self.model.prior), make_penalty([self.model.penalty]), self.shapes()
        return self

    def at(self, n_features: int) -> Model:
        return self.model.model_copy(update={"n_features": n_features})

    def shapes(self) -> list[tuple[int, int, int]]:
        """(M, N, problems in each draw)."""
        return [(*self.at(n).shape(), repeats) for n, repeats in self.sizes]


class Tolerances(Section):
    agreement: Agreement
    spread_slope: PositiveFloat
    peak_shrinkage: PositiveFloat
    solvers: PositiveFloat


class Settings(StudySettings):
    cases: Annotated[dict[Name, Case], Field(min_length=1, max_length=7)]
    cross_check_max_features: PositiveInt
    tolerances: Tolerances

    def cost(self) -> Cost:
        shapes = [shape for case in self.cases.values() for shape in case.shapes()]
        seconds = sum(count * (3e-4 + 1e-10 * m * n * min(m, n)) for m, n, count in shapes)
        return Cost(seconds, max(8 * m * n * (count + 6) for m, n, count in shapes))
