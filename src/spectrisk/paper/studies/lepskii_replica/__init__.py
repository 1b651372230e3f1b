"""Where the Lepskii rule's ridge penalty falls on the replica formula's error curve."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from spectrisk.paper.claims import Agreement
from spectrisk.paper.studies import StudySettings
from spectrisk.specs.section import Section


class Tolerances(Section):
    agreement: Agreement
    regret: PositiveFloat


class Settings(StudySettings):
    effort = 6
    alpha: PositiveFloat
    condition_number: Annotated[float, Field(ge=1, le=1e10)]
    rho: Annotated[float, Field(gt=0, le=1)]
    noise_variance: PositiveFloat
    n_features: Annotated[int, Field(ge=2)]
    l2: Annotated[list[PositiveFloat], Field(min_length=2)]
    curve_points: Annotated[int, Field(ge=2)]
    tolerances: Tolerances

    def problems(self) -> list[tuple[int, int]]:
        return [(round(self.alpha * self.n_features), self.n_features)] * 2
