"""The rule by which a simulation agrees with the theory."""

from typing import Any

from pydantic import NonNegativeFloat, PositiveFloat

from spectrisk.experiments.settings import Section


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
