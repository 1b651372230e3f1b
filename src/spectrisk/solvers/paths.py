"""A penalty with array parameters, laid out as a flat list of problems."""

import numpy as np

from spectrisk.arrays import Array
from spectrisk.penalties import ElasticNet, Penalty


def strengths(penalty: ElasticNet) -> tuple[Array, Array]:
    """λ₁ and λ₂ of each problem."""
    zeros = np.zeros(np.broadcast(penalty.l1, penalty.l2).shape)
    return (penalty.l1 + zeros).ravel(), (penalty.l2 + zeros).ravel()


def members(penalty: Penalty) -> list[Penalty]:
    """The single penalty of each problem."""
    return [penalty.at(index) for index in np.ndindex(penalty.shape)]
