"""The section `lepskii_rules` of config.yaml."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from spectrisk.experiments.settings import Cost, Section, StudySettings

Fraction = Annotated[float, Field(gt=0, lt=1)]


class Bed(Section):
    design: Literal["signs", "sobolev"]
    r: NonNegativeFloat
    s: Fraction


class LiteralRule(Section):
    n_samples: Annotated[int, Field(ge=2)]
    n_features: PositiveInt
    eta: Fraction
    q: Annotated[float, Field(gt=1)]
    c: PositiveFloat


class Limits(Section):
    median: PositiveFloat
    q90: PositiveFloat


class Tolerances(Section):
    prediction: Limits
    reconstruction: Limits
    gain_over_validation: PositiveFloat
    literal_loss: PositiveFloat


class Settings(StudySettings):
    filter: Literal["landweber", "tikhonov", "iterated-tikhonov", "cutoff"]
    beds: Annotated[list[Bed], Field(min_length=1)]
    noise_std: PositiveFloat
    n_features: PositiveInt
    n_samples: Annotated[list[Annotated[int, Field(ge=5)]], Field(min_length=1)]
    literal: LiteralRule
    tolerances: Tolerances

    def cost(self) -> Cost:
        p, large = self.n_features, self.literal.n_samples * self.literal.n_features
        seconds = len(self.beds) * sum(n * p * (4e-8 + 4e-10 * p) + 8e-3 for n in self.n_samples)
        return Cost(seconds + 1e-8 * large, 32 * max(large, p * max(self.n_samples)))
