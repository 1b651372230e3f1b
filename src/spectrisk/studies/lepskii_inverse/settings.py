"""The section `lepskii_inverse` of config.yaml."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from spectrisk.experiments.settings import Cost, Section, StudySettings


class Tolerances(Section):
    reconstruction: PositiveFloat
    noise_bias: NonNegativeFloat
    dimension: NonNegativeFloat
    standard_errors: NonNegativeFloat


class Settings(StudySettings):
    amplitudes: Annotated[list[float], Field(min_length=1)]
    noise_std: PositiveFloat
    n_samples: Annotated[list[Annotated[int, Field(ge=8)]], Field(min_length=1)]
    grid_points: Annotated[int, Field(ge=2)]
    lambdas: Annotated[list[PositiveFloat], Field(min_length=1)]
    tolerances: Tolerances

    def cost(self) -> Cost:
        seconds = sum(3e-3 + 2e-7 * n**2 + 3e-10 * n**3 for n in self.n_samples)
        return Cost(seconds, 80 * max(self.n_samples) ** 2)
