"""One fold's fits along a path of elastic nets, under the squared or the logistic loss."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg

from spectrisk.arrays import Array
from spectrisk.errors import ConvergenceError
from spectrisk.losses import Logistic
from spectrisk.selection.training import Training
from spectrisk.solvers.certificates import duality_gap
from spectrisk.solvers.native import LogisticPath, elastic_nets
from spectrisk.solvers.nets import Nets
from spectrisk.structure.family import BINOMIAL, GAUSSIAN, Family

_ONE_CLASS = 1e-12  # labels whose mean is this near ±1 are all the same, but for rounding


class Fitted(NamedTuple):
    """A row for each penalty."""

    x: Array
    intercept: Array  # that of the centred columns

    def at(self, rows: Any) -> Self:
        return type(self)(self.x[rows], self.intercept[rows])


class PathSolver(ABC):
    """Warm-starts each call of `follow` from the last fit, and the first from `start`."""

    family: Family

    def __init__(self, fold: Training, start: Fitted | None = None) -> None:
        self.fold, self.x = fold, np.zeros(len(fold.rescale))
        self.intercept = self.family.link(fold.target_mean)
        if start is not None:
            self.x, self.intercept = start.x[-1] * (fold.rescale > 0), start.intercept[-1]

    def follow(self, nets: Nets, tolerance: float) -> Fitted:
        if not (nets.l1.any() or nets.l2.any()):  # λ_max is 0: y is orthogonal to every column.
            return self._without_features(len(nets), self.family.link(self.fold.target_mean))
        found, gap = self._solve(nets, tolerance)
        if not (gap <= tolerance).all():
            raise ConvergenceError(
                f"the elastic net did not converge: it reached a gap of {gap.max():.1e}, and the "
                f"tolerance is {tolerance:g}. Removing nearly collinear columns may help"
            )
        self.x, self.intercept = found.x[-1], found.intercept[-1]
        return found

    @abstractmethod
    def gap(self, net: Nets) -> float:
        """The last fit's duality gap under one penalty."""

    @abstractmethod
    def training_loss(self) -> float:
        """The last fit's total loss on its own rows."""

    @abstractmethod
    def _solve(self, nets: Nets, tolerance: float) -> tuple[Fitted, Array]:
        """The fits and their gaps."""

    def _without_features(self, count: int, intercept: float) -> Fitted:
        return Fitted(np.zeros((count, len(self.x))), np.full(count, intercept))


class SquaredSolver(PathSolver):
    family = GAUSSIAN

    def gap(self, net: Nets) -> float:
        return float(duality_gap(self.fold.problem(), self.x[None], net, enough=np.inf)[0])

    def training_loss(self) -> float:
        problem = self.fold.problem()
        return float(np.sum((problem.y - problem.times(self.x)) ** 2))

    def _solve(self, nets: Nets, tolerance: float) -> tuple[Fitted, Array]:
        x, gap = elastic_nets(self.fold.problem(), nets, self.x, tolerance)
        return Fitted(x, np.full(len(x), self.fold.target_mean)), gap


class LogisticSolver(PathSolver):
    family = BINOMIAL

    def gap(self, net: Nets) -> float:
        return float(self._solve(net, np.inf)[1][0])

    def training_loss(self) -> float:
        data = self.fold.problem()
        log_odds = data.times(self.x) / data.roots + self.intercept
        return float(data.weights @ Logistic().value(data.target, log_odds))

    def follow(self, nets: Nets, tolerance: float) -> Fitted:
        if abs(self.fold.target_mean) < 1 - _ONE_CLASS:
            return super().follow(nets, tolerance)
        # These rows have one class. Fit only an intercept, as if the other had half an observation.
        odds = 2 * self.fold.problem().shape[0] + 1
        return self._without_features(len(nets), np.sign(self.fold.target_mean) * np.log(odds))

    def _solve(self, nets: Nets, tolerance: float) -> tuple[Fitted, Array]:
        data, start, basis = self.fold.problem(), self.x, None
        if not (nets.l1.any() or data.is_sparse) and data.shape[0] < data.shape[1]:
            basis, triangle = linalg.qr(data.F.T, mode="economic")  # ridge stays in the rows' span
            rows, start = (triangle / data.roots).T, start @ basis
            data = data.with_columns(rows)
            nets = Nets.of(0.0, nets.l2, None, nets.l2.shape, len(start))
        path = LogisticPath(data, start, self.intercept)
        x, intercept, gap = path.follow(nets, tolerance)
        return Fitted(x if basis is None else x @ basis.T, intercept), gap


SOLVERS: dict[Family, type[PathSolver]] = {GAUSSIAN: SquaredSolver, BINOMIAL: LogisticSolver}
