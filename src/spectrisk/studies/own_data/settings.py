from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from spectrisk.experiments.parts import Part, make_ensemble, make_prior
from spectrisk.experiments.settings import Cost, Name, Section, StudySettings

Share = Annotated[float, Field(gt=0, lt=1)]
Correlation = Annotated[float, Field(gt=-1, lt=1)]


class Case(Section):
    """A design. Correlated columns break rotational invariance, and correlated rows do not."""

    ensemble: Part
    alpha: PositiveFloat
    row_correlation: Correlation | None = None
    column_correlation: Correlation | None = None
    sorted_signal: bool = False  # the same law of coefficients, but neighbours are alike

    @property
    def invariant(self) -> bool:
        return not self.column_correlation


class Tolerances(Section):
    accepted: Share
    estimate: PositiveFloat
    bias: PositiveFloat
    coverage: Share
    over_oracle: PositiveFloat
    over_validation: PositiveFloat
    declined: Share
    solvers: PositiveFloat


class Settings(StudySettings):
    n_features: Annotated[int, Field(ge=10)]
    prior: Part
    signal_to_noise: Annotated[list[PositiveFloat], Field(min_length=1)]
    designs: Annotated[dict[Name, Case], Field(min_length=1, max_length=7)]
    levels: Annotated[list[Share], Field(min_length=1)]
    folds: Annotated[int, Field(ge=2)]
    shown_draws: Annotated[int, Field(ge=1)]
    tolerances: Tolerances

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        if not make_prior(self.prior).second_moment:
            raise ValueError("the prior must have a signal")
        if min(self._rows()) < 2 * self.folds:
            raise ValueError("every design needs at least two rows for each fold")
        return self

    def cost(self) -> Cost:
        N, fits = self.n_features, len(self.signal_to_noise)
        seconds = sum(fits * (0.04 + 1.2e-9 * M * N * min(M, N)) for M in self._rows())
        return Cost(seconds, 64 * N * max(N, *self._rows()))

    def _rows(self) -> list[int]:
        ensembles = (make_ensemble(case.ensemble, case.alpha) for case in self.designs.values())
        return [ensemble.n_samples(self.n_features) for ensemble in ensembles]
