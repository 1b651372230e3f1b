"""The rules for choosing λ, side by side against the oracle in both norms."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from spectrisk.paper.studies import StudySettings
from spectrisk.specs.section import Section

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
    draws: PositiveInt | None = None  # the first so many, or all


class Limits(Section):
    median: PositiveFloat
    q90: PositiveFloat


class Tolerances(Section):
    prediction: Limits
    reconstruction: Limits
    gain_over_validation: PositiveFloat
    # Released configs have this key. It decides nothing: a large loss is no claim to pass.
    literal_loss: PositiveFloat | None = Field(default=None, exclude=True)


class Settings(StudySettings):
    effort = 4
    filter: Literal["landweber", "tikhonov", "iterated-tikhonov", "cutoff"]
    beds: Annotated[list[Bed], Field(min_length=1)]
    noise_std: PositiveFloat
    n_features: PositiveInt
    n_samples: Annotated[list[Annotated[int, Field(ge=5)]], Field(min_length=1)]
    literal: LiteralRule
    tolerances: Tolerances

    def problems(self) -> list[tuple[int, int]]:
        small = [(n, self.n_features) for n in self.n_samples] * len(self.beds)
        return [*small, (self.literal.n_samples, self.literal.n_features)]
