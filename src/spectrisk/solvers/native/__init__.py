"""The native back end."""

import numpy as np

from spectrisk.arrays import Array
from spectrisk.penalties import ElasticNet, Penalty
from spectrisk.solvers.native.elastic_net import elastic_net_path
from spectrisk.solvers.native.proximal import proximal_path
from spectrisk.solvers.newton import LeastSquares
from spectrisk.solvers.paths import members, strengths


def minimize(F: Array, y: Array, penalty: Penalty) -> tuple[Array, Array]:
    """A row of x and a measure of optimality for each problem of the path."""
    if isinstance(penalty, ElasticNet):
        return elastic_net_path(F, y, *strengths(penalty))
    return proximal_path(LeastSquares(F, y), members(penalty), np.zeros(F.shape[1]))
