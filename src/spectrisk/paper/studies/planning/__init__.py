"""Before the data are in: when recovery works, the least error, and what more rows would buy."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from spectrisk.paper.claims import Agreement
from spectrisk.paper.studies import StudySettings
from spectrisk.simulation.variance import VARIATE
from spectrisk.specs.section import Section

Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=10)]
ROWS = {"breast_cancer": 569, "diabetes": 442, "digits": 1797}
GROWTH = (0.5, 1, 2, 4)  # the sizes at which a forecast is checked, over that of its sample


class Phase(Section):
    """Noiseless recovery of a Gauss-Bernoulli signal on Gaussian designs."""

    grid_points: Annotated[int, Field(ge=4, le=60)]
    n_features: Count
    rho: Annotated[list[Share], Field(min_length=1)]
    margin: Share


class Limit(Section):
    """The best LASSO and ridge on Gaussian designs whose rows keep their size."""

    rho: Share
    noise_variance: PositiveFloat
    n_features: Count
    alpha: Annotated[list[PositiveFloat], Field(min_length=2)]
    curve_points: Annotated[int, Field(ge=2, le=1000)]


class Rates(Section):
    """Ridge under the source and capacity conditions of `spectral.testbeds`."""

    r: Annotated[list[PositiveFloat], Field(min_length=1, max_length=4)]
    s: Share
    noise_variance: PositiveFloat
    n_features: Count
    n_samples: Annotated[list[Count], Field(min_length=1)]
    largest: Count
    noise_draws: PositiveInt


class Tolerances(Section):
    agreement: Agreement
    boundary: PositiveFloat
    recovery: Share
    slope: PositiveFloat
    lepskii: PositiveFloat
    forecast: PositiveFloat
    coverage: Share


class Settings(StudySettings):
    effort = 4
    optional = (VARIATE,)
    phase: Phase
    limit: Limit
    rates: Rates
    forecast: Annotated[
        dict[Literal["breast_cancer", "diabetes", "digits"], Annotated[int, Field(ge=20)]],
        Field(min_length=1),
    ]
    tolerances: Tolerances

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        for name, rows in self.forecast.items():
            if rows > (most := ROWS[name] // (GROWTH[-1] + 1)):
                raise ValueError(f"forecast: {name} has room for at most {most:g} rows")
        if min(self.limit.alpha) * self.limit.n_features < 1:
            raise ValueError("limit: an alpha leaves no rows")
        if self.phase.margin >= 2 * min(self.phase.rho):
            raise ValueError("phase: margin must be less than twice the least rho")
        return self

    def problems(self) -> list[tuple[int, int]]:
        phase, limit, rates = self.phase, self.limit, self.rates
        return [
            *[(phase.n_features, phase.n_features)] * 2 * len(phase.rho),
            *[(round(alpha * limit.n_features), limit.n_features) for alpha in limit.alpha],
            *[(n, rates.n_features) for n in rates.n_samples],
        ]
