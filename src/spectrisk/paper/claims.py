"""A claim is a statement, a measurement and the limit that decides it."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, PositiveFloat

from spectrisk.specs.section import Section

Status = Literal["passed", "failed", "untested"]
COARSEST = 0.25  # an agreement is "untested" if its tolerance is over this relative error


class Claim(NamedTuple):
    """A test of one statement. The worst measurement decides, and a NaN or no measurement fails.

    `id` is short and stable: workflow/report/results.yaml assigns it to a result. `resolution` is
    the smallest error that the test would detect. A `sampled` claim has a tolerance that does not
    allow for the sampling error of a few draws, so a smoke run cannot test it.
    """

    id: str
    claim: str
    measured: float
    relation: str
    tolerance: float
    resolution: float
    sampled: bool = False
    worst_resolution: float = np.nan  # of an agreement, whose resolutions are relative

    @classmethod
    def at_most(
        cls,
        id: str,
        claim: str,
        measured: ArrayLike,
        tolerance: float,
        *,
        ideal: float | None = 0.0,
        sampled: bool = False,
    ) -> Self:
        """The resolution is the limit's distance from `ideal`, or else from the measurement."""
        worst = float(np.max(np.asarray(measured))) if np.size(measured) else np.nan
        resolution = abs(tolerance - (worst if ideal is None else ideal))
        return cls(id, claim, worst, "<=", tolerance, resolution, sampled)

    @classmethod
    def at_least(
        cls,
        id: str,
        claim: str,
        measured: ArrayLike,
        tolerance: float,
        *,
        ideal: float | None = None,
        sampled: bool = False,
    ) -> Self:
        worst = float(np.min(np.asarray(measured))) if np.size(measured) else np.nan
        resolution = abs(tolerance - (worst if ideal is None else ideal))
        return cls(id, claim, worst, ">=", tolerance, resolution, sampled)

    @classmethod
    def agrees(cls, id: str, claim: str, mean: Any, theory: Any, allowed: Any) -> Self:
        """|mean − theory| ≤ allowed at every point. The resolution is that of the median point."""
        text = f"{claim} (largest gap over what the agreement rule allows)"
        judged = cls.at_most(id, text, abs(mean - theory) / allowed, 1)
        allowed, size = np.broadcast_arrays(allowed, np.abs(theory))
        if not (scaled := size > allowed * 1e-3).any():  # an exact zero has no relative error
            return judged._replace(resolution=float(np.max(allowed, initial=0)))
        relative = allowed[scaled] / size[scaled]
        return judged._replace(resolution=np.median(relative), worst_resolution=relative.max())

    @classmethod
    def solvers_agree(cls, disagreement: ArrayLike, tolerance: float) -> Self:
        text = "the native solver agrees with cvxpy on a sample of the same draws"
        text += " (largest difference over the error)"
        return cls.at_most("solvers", text, disagreement, tolerance)

    def within(self, name: str, label: str = "") -> Self:
        """The same claim, about the part `name`, such as one panel. `label` starts its text."""
        text = f"{label}: {self.claim}" if label else self.claim
        return self._replace(id=f"{name}.{self.id}", claim=text)

    def untested(self) -> Self:
        """The same claim, marked as one whose passing shows nothing, as when it has no points."""
        measured = float(np.nan_to_num(self.measured))
        return self._replace(measured=measured, resolution=1.0, worst_resolution=1.0)

    @property
    def holds(self) -> bool:
        at_most = self.relation == "<="
        return bool(self.measured <= self.tolerance if at_most else self.measured >= self.tolerance)

    def status(self, smoke: bool = False) -> Status:
        if smoke and self.sampled and not np.isnan(self.measured):
            return "untested"
        if not self.holds:
            return "failed"
        is_agreement = not np.isnan(self.worst_resolution)
        return "untested" if is_agreement and self.resolution > COARSEST else "passed"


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

    def claim(self, id: str, claim: str, table: Any) -> Claim:
        return Claim.agrees(id, claim, table["mean"], table.theory, self.allowed(table))
