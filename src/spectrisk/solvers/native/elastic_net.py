"""The elastic net: which method takes which part of a path."""

import numpy as np

from spectrisk.arrays import Array
from spectrisk.penalties import ElasticNet
from spectrisk.solvers.certificates import MAX_GAP, duality_gap
from spectrisk.solvers.native.active_set import active_set
from spectrisk.solvers.native.proximal import proximal_newton
from spectrisk.solvers.newton import LeastSquares
from spectrisk.solvers.ridge import ridge


def elastic_net(F: Array, y: Array, l1: Array, l2: Array) -> tuple[Array, Array]:
    """A row of x and its duality gap for each pair of strengths."""
    x = np.zeros((len(l1), F.shape[1]))
    if not l1.all():
        x[l1 == 0] = ridge(F, y, l2[l1 == 0])
    order = np.lexsort((-l1, -l2))
    order = order[l1[order] > 0]
    if len(order):
        path = active_set(F, y, l1[order], l2[order], np.zeros(F.shape[1]))
        x[order[: len(path)]] = path
    gap = duality_gap(F, y, x, l1, l2)
    for i in np.flatnonzero(~(gap <= MAX_GAP)):
        x[i], _ = proximal_newton(LeastSquares(F, y), ElasticNet(l1[i], l2[i]), x[i])
        (gap[i],) = duality_gap(F, y, x[[i]], l1[[i]], l2[[i]])
    return x, gap
