"""Both errors against the sample size, beside the theorem's rates."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from spectrisk.paper.studies import StudySettings
from spectrisk.specs.section import Section


class Case(Section):
    filter: Literal["landweber", "tikhonov", "iterated-tikhonov", "cutoff"]
    r: PositiveFloat


class Tolerances(Section):
    slope: NonNegativeFloat
    saturation: NonNegativeFloat


class Settings(StudySettings):
    effort = 1.2
    s: Annotated[float, Field(gt=0, lt=1)]
    noise_std: PositiveFloat
    n_features: PositiveInt
    n_samples: Annotated[list[Annotated[int, Field(ge=2)]], Field(min_length=2)]
    cases: Annotated[list[Case], Field(min_length=1)]
    tolerances: Tolerances

    def problems(self) -> list[tuple[int, int]]:
        return [(n, self.n_features) for n in self.n_samples]
