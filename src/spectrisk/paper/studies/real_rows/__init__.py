"""The formula beyond invariant designs: a covariance, random features, and real rows."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from spectrisk.paper.claims import Agreement
from spectrisk.paper.studies import StudySettings
from spectrisk.simulation.variance import VARIATE
from spectrisk.specs.section import Section

Count = Annotated[int, Field(ge=10)]
Counts = Annotated[list[Count], Field(min_length=2)]
SHAPES = {"breast_cancer": (569, 30), "digits": (1797, 64)}


class Toeplitz(Section):
    """The LASSO on unit rows whose columns i and j have the correlation c^|i − j|."""

    correlations: Annotated[list[Annotated[float, Field(ge=0, lt=1)]], Field(min_length=1)]
    n_features: Count
    alpha: PositiveFloat
    rho: Annotated[float, Field(gt=0, le=1)]
    noise_variance: NonNegativeFloat
    l1: Annotated[list[PositiveFloat], Field(min_length=2)]


class Features(Section):
    """Ridge on tanh features of a growing number, for the labels of a linear teacher."""

    n_samples: Count
    n_inputs: Count
    n_features: Counts
    l2: PositiveFloat


class Real(Section):
    """Logistic ridge on standardized columns."""

    n_samples: Annotated[dict[Literal["breast_cancer", "digits"], Counts], Field(min_length=1)]
    l2: PositiveFloat
    refits: Annotated[int, Field(ge=1)]


class Tolerances(Section):
    agreement: Agreement
    miss: PositiveFloat
    peak: PositiveFloat


class Settings(StudySettings):
    optional = (VARIATE,)
    toeplitz: Toeplitz
    features: Features
    real: Real
    tolerances: Tolerances

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        for name, sizes in self.real.n_samples.items():
            if max(sizes) >= SHAPES[name][0]:
                raise ValueError(f"real: {name} has only {SHAPES[name][0]} rows")
        if not any(self.toeplitz.correlations):
            raise ValueError("toeplitz: the control needs a correlation above 0")
        if self.toeplitz.alpha * self.toeplitz.n_features < 1:
            raise ValueError("toeplitz: alpha leaves no rows")
        return self

    def problems(self) -> list[tuple[int, int]]:
        lasso, features, real = self.toeplitz, self.features, self.real
        return [
            *[(round(lasso.alpha * lasso.n_features), lasso.n_features)] * len(lasso.correlations),
            *[(features.n_samples, n) for n in features.n_features] * 2,
            *[(m, SHAPES[name][1]) for name, ms in real.n_samples.items() for m in ms]
            * real.refits,
        ]
