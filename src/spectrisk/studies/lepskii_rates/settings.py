"""The section `lepskii_rates` of config.yaml."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from spectrisk.experiments.settings import Cost, Section, StudySettings


class Case(Section):
    filter: Literal["landweber", "tikhonov", "iterated-tikhonov", "cutoff"]
    r: PositiveFloat


class Tolerances(Section):
    slope: NonNegativeFloat
    saturation: NonNegativeFloat


class Settings(StudySettings):
    s: Annotated[float, Field(gt=0, lt=1)]
    noise_std: PositiveFloat
    n_features: PositiveInt
    n_samples: Annotated[list[Annotated[int, Field(ge=2)]], Field(min_length=2)]
    cases: Annotated[list[Case], Field(min_length=1)]
    tolerances: Tolerances

    def cost(self) -> Cost:
        beds, p = len({case.r for case in self.cases}), self.n_features
        seconds = beds * sum(n * p * (5e-9 + 3e-11 * p) + 3e-3 for n in self.n_samples)
        return Cost(seconds, 24 * max(self.n_samples) * p)
