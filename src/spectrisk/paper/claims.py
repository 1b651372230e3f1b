"""A claim is a statement, a measurement and the limit that decides it."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, PositiveFloat

from spectrisk.specs.section import Section


class Claim(NamedTuple):
    """One row of claims.csv. Of several measurements the worst decides, and a NaN or none fails."""

    claim: str
    measured: float
    relation: str
    tolerance: float
    passed: bool

    @classmethod
    def at_most(cls, claim: str, measured: ArrayLike, tolerance: float) -> Self:
        worst = float(np.max(np.asarray(measured))) if np.size(measured) else np.nan
        return cls(claim, worst, "<=", tolerance, worst <= tolerance)

    @classmethod
    def at_least(cls, claim: str, measured: ArrayLike, tolerance: float) -> Self:
        worst = float(np.min(np.asarray(measured))) if np.size(measured) else np.nan
        return cls(claim, worst, ">=", tolerance, worst >= tolerance)

    @classmethod
    def solvers_agree(cls, disagreement: ArrayLike, tolerance: float) -> Self:
        text = "the native solver agrees with cvxpy on a sample of the same draws"
        return cls.at_most(f"{text} (largest difference over the error)", disagreement, tolerance)


class Agreement(Section):
    """|mean − theory| ≤ standard_errors · stderr + finite_size / N · theory."""

    standard_errors: PositiveFloat
    finite_size: NonNegativeFloat

    def allowed(self, table: Any) -> Any:
        """The right-hand side, for a table with the columns theory, stderr and n_features."""
        bias = self.finite_size / table.n_features * table.theory
        return self.standard_errors * table.stderr + bias

    def excess(self, table: Any) -> Any:
        """The left-hand side over the right: a point agrees if this is at most 1."""
        return abs(table["mean"] - table.theory) / self.allowed(table)
