"""A claim is a statement, a measurement and the limit that decides it."""

from typing import NamedTuple, Self


class Claim(NamedTuple):
    """One row of claims.csv. A measurement of NaN fails."""

    claim: str
    measured: float
    relation: str
    tolerance: float
    passed: bool

    @classmethod
    def at_most(cls, claim: str, measured: float, tolerance: float) -> Self:
        return cls(claim, float(measured), "<=", tolerance, bool(measured <= tolerance))

    @classmethod
    def at_least(cls, claim: str, measured: float, tolerance: float) -> Self:
        return cls(claim, float(measured), ">=", tolerance, bool(measured >= tolerance))

    @classmethod
    def solvers_agree(cls, disagreement: float, tolerance: float) -> Self:
        statement = "the native solver agrees with cvxpy on a sample of the same draws"
        return cls.at_most(
            f"{statement} (largest difference over the error)", disagreement, tolerance
        )
