"""ReplicaRegressor on real designs: its error estimate, its intervals and its test error."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from spectrisk.paper.studies import StudySettings
from spectrisk.specs.parts import Part, make_ensemble, make_prior
from spectrisk.specs.section import Name, Section

Share = Annotated[float, Field(gt=0, lt=1)]
Correlation = Annotated[float, Field(gt=-1, lt=1)]
SHAPES = {"breast_cancer": (569, 30), "diabetes": (442, 10), "digits": (1797, 64)}
# Version 1 of the config had these tolerances, for claims that the study does not make.
_RETIRED = {"over_oracle", "over_validation", "declined"}


class Case(Section):
    """A random sample of rows from one of scikit-learn's data sets, or a drawn design."""

    data: Literal["breast_cancer", "diabetes", "digits"] | None = None
    rows: Annotated[int, Field(ge=20)] | None = None
    products: bool = False  # whether the products of pairs of columns are columns too
    ensemble: Part | None = None
    alpha: PositiveFloat | None = None
    row_correlation: Correlation | None = None
    column_correlation: Correlation | None = None
    sorted_signal: bool = False  # the same law of coefficients, but neighbours are alike

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        real = self.data, self.rows, self.products
        drawn = self.ensemble, self.alpha, self.row_correlation, self.column_correlation
        if not (all(real[:2]) and not any(drawn)) and not (all(drawn[:2]) and not any(real)):
            raise ValueError("give either data and rows, or ensemble and alpha")
        if self.data and self.rows and self.rows > 0.75 * SHAPES[self.data][0]:
            raise ValueError("rows must leave a quarter of the data to test on")
        return self

    @property
    def invariant(self) -> bool:
        return not (self.data or self.column_correlation)

    def shape(self, n_features: int) -> tuple[int, int]:
        if self.ensemble:
            return make_ensemble(self.ensemble, self.alpha).n_samples(n_features), n_features
        assert self.data and self.rows
        columns = SHAPES[self.data][1]
        return self.rows, columns * (columns + 1) // 2 if self.products else columns


class Tolerances(Section):
    accepted: Share
    coverage: Share
    estimate: PositiveFloat
    bias: PositiveFloat
    solvers: PositiveFloat
    # Version 1 of the config lacks these.
    within_two: Share = 0.85
    interval: Share = 0.06
    nonzero_coverage: Share = 0.85
    false_discoveries: Share = 0.1
    test_error: PositiveFloat = 1.2
    prediction_interval: Share = 0.03

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, given: Any) -> Any:
        is_mapping = isinstance(given, dict)
        return {k: v for k, v in given.items() if k not in _RETIRED} if is_mapping else given


class Settings(StudySettings):
    effort = 20
    optional = ("solvers", "test_")
    n_features: Annotated[int, Field(ge=10)]
    prior: Part
    signal_to_noise: Annotated[list[PositiveFloat], Field(min_length=1)]
    designs: Annotated[dict[Name, Case], Field(min_length=1, max_length=14)]
    levels: Annotated[list[Share], Field(min_length=1)]
    folds: Annotated[int, Field(ge=2)]
    shown_draws: Annotated[int, Field(ge=1)]
    tolerances: Tolerances

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        if not make_prior(self.prior).second_moment:
            raise ValueError("the prior must have a signal")
        if min(rows for rows, _ in self.problems()) < 2 * self.folds:
            raise ValueError("every design needs at least two rows for each fold")
        return self

    def problems(self) -> list[tuple[int, int]]:
        shapes = [case.shape(self.n_features) for case in self.designs.values()]
        return shapes * (len(self.signal_to_noise) + 1) * self.folds
