"""The section `lepskii_replica` of config.yaml."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from spectrisk.experiments.agreement import Agreement
from spectrisk.experiments.settings import Cost, Section, StudySettings


class Tolerances(Section):
    agreement: Agreement
    regret: PositiveFloat


class Settings(StudySettings):
    alpha: PositiveFloat
    condition_number: Annotated[float, Field(ge=1, le=1e10)]
    rho: Annotated[float, Field(gt=0, le=1)]
    noise_variance: PositiveFloat
    n_features: Annotated[int, Field(ge=2)]
    l2: Annotated[list[PositiveFloat], Field(min_length=2)]
    curve_points: Annotated[int, Field(ge=2)]
    tolerances: Tolerances

    def cost(self) -> Cost:
        entries = max(self.alpha, 1) * self.n_features**2
        return Cost(0.01 + entries * (1e-7 + 1e-9 * self.n_features), 64 * entries)
