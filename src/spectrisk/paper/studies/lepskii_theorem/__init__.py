"""The second talk's theorems as they are stated, at the sample sizes that they need."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from spectrisk.paper.studies import StudySettings
from spectrisk.specs.section import Section

Fraction = Annotated[float, Field(gt=0, lt=1)]
# YAML reads 1e8 as text. A float holds every count up to the limit exactly.
SampleSize = Annotated[
    int, Field(ge=2, le=10**15), BeforeValidator(lambda n: float(n) if isinstance(n, str) else n)
]


class Bed(Section):
    """Eigenvalues ∝ i^(−1/s), and a signal of each smoothness r."""

    s: Fraction
    r: Annotated[list[PositiveFloat], Field(min_length=1, max_length=3)]
    noise_std: PositiveFloat
    n_features: PositiveInt
    n_samples: list[SampleSize]
    fitted_from: SampleSize  # the claimed slopes leave out smaller samples

    @model_validator(mode="after")
    def _has_a_slope(self) -> Self:
        if len({n for n in self.n_samples if n >= self.fitted_from}) < 2:
            raise ValueError("n_samples: a slope needs two sizes of at least `fitted_from`")
        return self

    @property
    def n_points(self) -> int:
        """How many values X takes: the order of a Hadamard matrix."""
        return 1 << (2 * self.n_features - 1).bit_length()


class Rule(Bed):
    """With the constants of `spectral.literal`."""

    eta: Fraction
    q: Annotated[float, Field(ge=1.01)]
    c: PositiveFloat
    draws: PositiveInt  # the first so many


class Tolerances(Section):
    slope: PositiveFloat
    constant: PositiveFloat


class Settings(StudySettings):
    effort = 2
    low_noise: Bed
    rule: Rule
    tolerances: Tolerances

    def problems(self) -> list[tuple[int, int]]:
        beds = self.low_noise, self.rule
        return [(b.n_points, b.n_features) for b in beds for _ in b.r for _ in b.n_samples]
