"""Convex separable penalties f(x) = Σᵢ f(xᵢ).

A path parameter may be an array: the penalty is then a curve for the theory and a path for the
solvers. A coefficient parameter has one entry for each xᵢ.
"""

from spectrisk.penalties.base import Penalty, PiecewiseQuadratic, Segment
from spectrisk.penalties.catalogue import (
    Box,
    ElasticNet,
    Huber,
    Lasso,
    NonNegativeElasticNet,
    Power,
    Ridge,
)
from spectrisk.penalties.convexity import require_convex

__all__ = [
    "Box",
    "ElasticNet",
    "Huber",
    "Lasso",
    "NonNegativeElasticNet",
    "Penalty",
    "PiecewiseQuadratic",
    "Power",
    "Ridge",
    "Segment",
    "require_convex",
]
