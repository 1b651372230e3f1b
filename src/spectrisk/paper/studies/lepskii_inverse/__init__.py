"""Numerical differentiation as inverse learning, and the two quantities that it estimates."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from spectrisk.paper.studies import StudySettings
from spectrisk.specs.section import Section


class Tolerances(Section):
    reconstruction: PositiveFloat
    noise_bias: NonNegativeFloat
    dimension: NonNegativeFloat
    dimension_factor: Annotated[float, Field(ge=1)] = 1.2
    standard_errors: NonNegativeFloat


class Settings(StudySettings):
    effort = 8
    amplitudes: Annotated[list[float], Field(min_length=1)]
    noise_std: PositiveFloat
    n_samples: Annotated[list[Annotated[int, Field(ge=8)]], Field(min_length=1)]
    grid_points: Annotated[int, Field(ge=2)]
    lambdas: Annotated[list[PositiveFloat], Field(min_length=1)]
    tolerances: Tolerances

    def problems(self) -> list[tuple[int, int]]:
        return [(n, n) for n in self.n_samples]
