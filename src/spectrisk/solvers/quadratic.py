"""Many small least-squares problems on one square design, each from a start near its solution."""

import numpy as np

from spectrisk.arrays import TINY, Array
from spectrisk.linalg.dataset import Dataset
from spectrisk.penalties import Penalty
from spectrisk.solvers.certificates import MAX_RESIDUAL
from spectrisk.solvers.native.active_set import follow
from spectrisk.solvers.native.proximal import separable
from spectrisk.solvers.native.support import state
from spectrisk.solvers.nets import Nets
from spectrisk.solvers.newton import LeastSquares


def minimizers(
    F: Array, gram: Array, weights: Array, targets: Array, penalty: Penalty, starts: Array
) -> Array:
    """argmin weight · ‖y − Fx‖²/2 + Σf(xⱼ) for each row y of `targets`, or NaN if uncertified.

    The penalty is one for all rows, or a path along them. `gram` is FᵀF.
    """
    x, sizes = np.full_like(starts, np.nan), np.sqrt(np.vecdot(targets, targets))
    (usable,) = np.isfinite(sizes * weights + 1 / weights).nonzero()
    if net := penalty.as_elastic_net():
        nets = Nets.of(net[0] / weights, net[1] / weights, net[2], weights.shape, len(gram))
        norms, pulls = np.sqrt(gram.diagonal()), targets @ F
        first = pulls - starts @ gram
        memory = state(gram, first[0], norms, nets.weights, starts[0], len(gram), 0.0, False)
        for k in usable:
            memory.x[:], memory.start[:], memory.shift[:] = starts[k], starts[k], 0
            found = follow(memory._replace(target=first[k], misfit=sizes[k]), nets[k : k + 1])
            x[k : k + len(found)] = found
        # A step of coordinate descent must leave x where it is.
        l1, l2 = (np.outer(strength, nets.weights) for strength in (nets.l1, nets.l2))
        pulls += x * norms**2 - x @ gram
        moves = (pulls - pulls.clip(-l1, l1)) / (norms**2 + l2 + TINY) - x
        x[~(np.linalg.norm(moves * norms, axis=1) <= MAX_RESIDUAL * sizes)] = np.nan
    for k in usable[np.isnan(x[usable, 0])]:
        root = np.sqrt(weights[k])
        problem = LeastSquares(Dataset(root * F, root * targets[k]))
        problem.gram = weights[k] * gram
        (found,), (error,) = separable(problem, [penalty.at(k if penalty.shape else ())], starts[k])
        x[k] = found if error <= MAX_RESIDUAL else np.nan
    return x
