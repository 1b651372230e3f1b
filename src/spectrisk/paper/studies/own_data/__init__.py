"""ReplicaRegressor on planted signals: its error estimate, its intervals and its choice."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from spectrisk.paper.studies import StudySettings
from spectrisk.specs.parts import Part, make_ensemble, make_prior
from spectrisk.specs.section import Name, Section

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
    optional = ("solvers", "coverage_")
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

    def problems(self) -> list[tuple[int, int]]:
        return [(rows, self.n_features) for rows in self._rows()] * len(self.signal_to_noise)

    def _rows(self) -> list[int]:
        ensembles = (make_ensemble(case.ensemble, case.alpha) for case in self.designs.values())
        return [ensemble.n_samples(self.n_features) for ensemble in ensembles]
