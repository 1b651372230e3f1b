"""Bayes-VAMP's runs against the Bayes limit, on responses and on labels, and on a photograph."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from spectrisk.paper.claims import Agreement
from spectrisk.paper.studies import StudySettings
from spectrisk.specs.section import Section

Ratios = Annotated[list[PositiveFloat], Field(min_length=2)]
Share = Annotated[float, Field(gt=0, le=1)]


class Sensing(Section):
    rho: Share
    noise_variance: PositiveFloat
    n_features: PositiveInt
    alpha: Ratios


class Perceptron(Section):
    n_features: PositiveInt
    alpha: Ratios


class Photograph(Section):
    pooled: Annotated[int, Field(ge=1, le=6)]  # pixels a side that are averaged into one
    alpha: Share
    blur: Annotated[float, Field(gt=0, le=5)]  # the kernel's deviation, in pixels
    noise_std: PositiveFloat
    seed: NonNegativeInt


class Tolerances(Section):
    agreement: Agreement
    thresholds: PositiveFloat
    estimate: PositiveFloat
    lepskii: PositiveFloat


class Settings(StudySettings):
    effort = 20
    sensing: Sensing
    perceptron: Perceptron
    photograph: Photograph
    curve_points: Annotated[int, Field(ge=2, le=1000)]
    tolerances: Tolerances

    def problems(self) -> list[tuple[int, int]]:
        """A transform's problem holds vectors and no matrix."""
        n = self.perceptron.n_features
        dense = [(round(alpha * n), n) for alpha in self.perceptron.alpha]
        return dense + [(self.sensing.n_features, 4)] * len(self.sensing.alpha)
