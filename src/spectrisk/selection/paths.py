"""One fold's fits along a path of elastic nets, under the squared or the logistic loss."""

from typing import Any, NamedTuple, Self

import numpy as np

from spectrisk.arrays import Array
from spectrisk.errors import ConvergenceError
from spectrisk.selection.training import Training
from spectrisk.solvers.certificates import duality_gap
from spectrisk.solvers.native import LogisticPath, elastic_nets
from spectrisk.solvers.nets import Nets


class Fitted(NamedTuple):
    """A row for each penalty."""

    x: Array
    intercept: Array  # that of the centred columns

    def at(self, rows: Any) -> Self:
        return type(self)(self.x[rows], self.intercept[rows])


class SquaredWalk:
    """Each call of `follow` goes on from the last fit, and the first from `start`."""

    def __init__(self, fold: Training, start: Fitted | None = None) -> None:
        self.fold = fold
        self.x = np.zeros(len(fold.gain)) if start is None else start.x[-1] * (fold.gain > 0)

    def follow(self, nets: Nets, tolerance: float) -> Fitted:
        x = np.zeros((len(nets), len(self.x)))
        if nets.l1.any() or nets.l2.any():  # or else nothing in y depends on X
            x, gap = elastic_nets(self.fold.problem(), nets, self.x, tolerance)
            _require_solved(gap, tolerance)
        self.x = x[-1]
        return Fitted(x, np.full(len(x), self.fold.target_mean))

    def gap(self, net: Nets) -> float:
        """The last fit's duality gap under one penalty."""
        return float(duality_gap(self.fold.problem(), self.x[None], net, enough=np.inf)[0])

    def misfit(self) -> float:
        """The last fit's total loss on its own rows."""
        problem = self.fold.problem()
        return float(np.sum((problem.y - problem.times(self.x)) ** 2))


class LogisticWalk:
    """The same for labels ±1."""

    def __init__(self, fold: Training, start: Fitted | None = None) -> None:
        data = fold.problem()
        self.fold, self.loss, self.path = fold, 0.0, None
        if data.centred and not np.ptp(data.target):
            # A rare class is missing from these rows. It gets half a row, and nothing is learnt.
            self.log_odds = data.target[0] * np.log(2 * len(data.target) + 1)
            return
        self.log_odds, self.path = 2 * np.arctanh(data.target_mean), LogisticPath(data)
        if start is not None:
            self.path.restart(start.x[-1] * (fold.gain > 0), start.intercept[-1])

    def follow(self, nets: Nets, tolerance: float) -> Fitted:
        if self.path is None or not (nets.l1.any() or nets.l2.any()):
            x = np.zeros((len(nets), len(self.fold.gain)))
            return Fitted(x, np.full(len(x), self.log_odds))
        fits = self.path.follow(nets, tolerance)
        _require_solved(fits.gap, tolerance)
        self.loss = float(fits.loss[-1])
        return Fitted(fits.x, fits.intercept)

    def gap(self, net: Nets) -> float:
        return float(self.path.follow(net, np.inf).gap[0]) if self.path else 0.0

    def misfit(self) -> float:
        return self.loss


def _require_solved(gap: Array, tolerance: float) -> None:
    if not (gap <= tolerance).all():
        raise ConvergenceError(f"a fit reached a gap of {gap.max():.1e}, not {tolerance:g}")
