"""VAMP against its state evolution, iteration by iteration, and the law of its messages."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from spectrisk.paper.claims import Agreement
from spectrisk.paper.studies import StudySettings
from spectrisk.specs.model import DrawableModel
from spectrisk.specs.section import Name, Section


class Tolerances(Section):
    agreement: Agreement
    gaussianity: PositiveFloat
    fixed_point: PositiveFloat


class Settings(StudySettings):
    effort = 5
    models: Annotated[dict[Name, DrawableModel], Field(min_length=1, max_length=7)]
    errors_per_draw: Annotated[int, Field(ge=1, le=1000)] = 1  # problems, for the error alone
    iterations: PositiveInt
    shown_iteration: PositiveInt
    tolerances: Tolerances

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.shown_iteration > self.iterations:
            raise ValueError("shown_iteration must be at most iterations")
        return self

    def problems(self) -> list[tuple[int, int]]:
        return [model.shape() for model in self.models.values()] * (1 + self.errors_per_draw)
