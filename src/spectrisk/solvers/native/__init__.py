"""The native back end."""

import numpy as np

from spectrisk.arrays import Array
from spectrisk.penalties import ElasticNet, Penalty
from spectrisk.solvers.certificates import duality_gap
from spectrisk.solvers.native.proximal import proximal_newton
from spectrisk.solvers.newton import LeastSquares
from spectrisk.solvers.paths import members, strengths


def minimize(F: Array, y: Array, penalty: Penalty) -> tuple[Array, Array]:
    """A row of x and a measure of optimality for each problem of the path."""
    data, start, found = LeastSquares(F, y), np.zeros(F.shape[1]), []
    for member in members(penalty):
        start, residual = proximal_newton(data, member, start)
        found.append((start, residual))
    x, gap = map(np.array, zip(*found, strict=True))
    if isinstance(penalty, ElasticNet):
        gap = duality_gap(F, y, x, *strengths(penalty))
    return x, gap
