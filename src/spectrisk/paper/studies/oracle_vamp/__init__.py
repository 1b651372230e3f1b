"""Figure 2: when Oracle-VAMP converges, and that the formula holds where it does not."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from spectrisk.paper.claims import Agreement
from spectrisk.paper.studies import StudySettings
from spectrisk.specs.section import Section


class Tolerances(Section):
    agreement: Agreement
    limit: PositiveFloat
    solvers: PositiveFloat


class Settings(StudySettings):
    effort = 14
    optional = ("solvers", "limit", "over_slides", "step ")
    figure = "figure2"
    shapes: Annotated[list[tuple[PositiveInt, PositiveInt]], Field(min_length=1, max_length=7)]
    rho: Annotated[float, Field(gt=0, le=1)]
    noise_variance: NonNegativeFloat
    l1: PositiveFloat
    l2_values: Annotated[list[PositiveFloat], Field(min_length=2)]
    l2_traced: Annotated[list[PositiveFloat], Field(min_length=1)]
    start_scale: NonNegativeFloat
    traced_iterations: PositiveInt
    max_iterations: Annotated[int, Field(ge=10)]
    errors_per_draw: Annotated[int, Field(ge=1, le=1000)] = 1  # problems, for the error alone
    solved_features: PositiveInt = 1
    cvxpy_draws: PositiveInt
    tolerances: Tolerances

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not set(self.l2_traced) <= set(self.l2_values):
            raise ValueError("l2_traced must be among l2_values")
        if self.traced_iterations >= self.max_iterations:
            raise ValueError("traced_iterations must be less than max_iterations")
        return self

    def solved(self, rows: int, columns: int) -> tuple[int, int]:
        """The shape whose exact solutions are compared with the formula."""
        factor = -(-self.solved_features // columns)
        return factor * rows, factor * columns

    def problems(self) -> list[tuple[int, int]]:
        solved = [self.solved(*shape) for shape in self.shapes] * self.errors_per_draw
        return self.shapes * len(self.l2_values) + solved
