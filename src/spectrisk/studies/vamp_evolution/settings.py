from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from spectrisk.experiments.agreement import Agreement
from spectrisk.experiments.model import DrawableModel
from spectrisk.experiments.settings import Cost, Name, Section, StudySettings


class Tolerances(Section):
    agreement: Agreement
    gaussianity: PositiveFloat
    fixed_point: PositiveFloat


class Settings(StudySettings):
    models: Annotated[dict[Name, DrawableModel], Field(min_length=1, max_length=7)]
    iterations: PositiveInt
    shown_iteration: PositiveInt
    tolerances: Tolerances

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.shown_iteration > self.iterations:
            raise ValueError("shown_iteration must be at most iterations")
        return self

    def cost(self) -> Cost:
        shapes = [model.shape() for model in self.models.values()]
        seconds = sum(0.01 + 2e-9 * rows * n * min(rows, n) for rows, n in shapes)
        return Cost(seconds, 80 * max(rows * n for rows, n in shapes))
