"""A path of logistic elastic nets: choose a working set and a method for each part of it."""

from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array, Flags
from spectrisk.linalg.dataset import Dataset
from spectrisk.losses import Logistic
from spectrisk.solvers.certificates import MAX_GAP, net_gap
from spectrisk.solvers.design import MOST_DENSIFIED, SMALL
from spectrisk.solvers.native.columns import WorkingColumns, gather, is_mostly_zero
from spectrisk.solvers.native.elastic_net import FEW, elastic_nets
from spectrisk.solvers.native.logistic_steps import OVERSHOOT, logistic_steps
from spectrisk.solvers.native.screening import MOST, strongest
from spectrisk.solvers.native.support import capacity
from spectrisk.solvers.nets import Nets
from spectrisk.solvers.risk import Risk

# A working set is kept while λ₁ falls by this factor, and then gains at least FEWEST columns.
SPAN, FEWEST = 2.0, 100
# The most multiplications in one factorization, which Ctrl-C cannot interrupt.
LONGEST_FACTOR = 5e10
# If the gap is too large though no column is missing, retry with a tolerance this much tighter.
TIGHTER, ATTEMPTS = 0.01, 3
NEWTON_STEPS = 60
# A floor on the curvature relative to the slope, which bounds the working response.
LEAST_CURVATURE = 1e-3


class Fits(NamedTuple):
    """A row or an entry for each penalty."""

    x: Array
    intercept: Array
    gap: Array


class LogisticPath:
    """Logistic elastic nets for labels ±1, each started from the last one's answer.

    The log-odds are x · (X − centre)/scale, plus a free intercept if the data are centred.
    """

    def __init__(self, data: Dataset, x: Array | None = None, intercept: float = 0.0) -> None:
        """From x and its intercept, or else from the best fit without features."""
        self.data, self.risk, N = data, Risk(data, Logistic()), data.shape[1]
        self._compressed, self._chosen = is_mostly_zero(data), np.zeros(N, bool)
        self._columns = gather(data, np.arange(0), False)
        if x is None:
            mean = np.clip(data.target_mean, -1 + 1e-15, 1 - 1e-15)
            x, intercept = np.zeros(N), 2 * float(np.arctanh(mean))
        self._x = np.append(x, [intercept] * data.centred)
        self._correlation = self.risk.negative_gradient(self._slope(self.risk.fit(self._x)))

    def follow(self, nets: Nets, tolerance: float = MAX_GAP) -> Fits:
        """Solve these penalties in the order given. The caller checks the gaps."""
        N, solved = self.data.shape[1], 0
        if self.data.centred:
            nets = Nets(nets.l1, nets.l2, np.append(nets.weights, 0.0), False)
        x, gap = np.empty((len(nets), self.risk.width)), np.empty(len(nets))
        while solved < len(nets):
            found = self._by_active_set(nets[solved:], tolerance)
            found = found or self._by_reweighting(nets[solved : solved + 1], tolerance)
            rows = slice(solved, solved + len(found[0]))
            (x[rows], gap[rows]), solved = found, rows.stop
        return Fits(x[:, :N], x[:, N:].sum(axis=1), gap)

    def _slope(self, z: Array) -> Array:
        return self.risk.loss.derivative(self.risk.y, z)

    def _check(self, x: Array, z: Array, nets: Nets) -> tuple[Array, Array, Array]:
        """The correlations, duality gaps and total losses."""
        correlation = self.risk.negative_gradient(slope := self._slope(z))
        return correlation, *net_gap(self.risk, x, z, slope, correlation, nets)

    def _by_active_set(self, nets: Nets, tolerance: float) -> tuple[Array, Array] | None:
        """x and the gaps for some leading penalties, or None if the method does not suit."""
        (M, N), risk, room = self.data.shape, self.risk, capacity(self.data) + self.data.centred
        aim, chosen, correlation = tolerance / 2, self._x[:N] != 0, self._correlation
        is_cheap = (MOST_DENSIFIED if self._compressed else SMALL / 4) >= M * N
        if is_cheap or (N <= FEW and not self.data.is_sparse) or self._chosen.all():
            chosen[:] = True
        else:
            nets = nets[: 1 + int(np.argmax(np.append(nets.l1[1:] * SPAN < nets.l1[0], True)))]
        while aim > tolerance * TIGHTER**ATTEMPTS:
            if not chosen.all():
                strength = np.where(chosen, 0.0, nets[-1].strength(correlation)[:N])
                chosen[strongest(strength, max(FEWEST, int(np.count_nonzero(self._x))))] = True
            if np.count_nonzero(chosen) > MOST * N and not self.data.is_sparse:
                chosen[:] = True
            if not self._suits(chosen, nets, room):
                return None
            used, columns = np.append(chosen, np.ones(risk.width - N, bool)), self._gather(chosen)
            penalty = nets.l1, nets.l2, nets.weights[used]
            found = logistic_steps(columns, risk.y, risk.weights, penalty, self._x[used], room, aim)
            if not len(found):
                return None
            x = np.zeros((len(found), risk.width))
            x[:, used] = found
            correlations, gap, _ = self._check(x, found @ columns.dense, nets[: len(x)])
            good = int(np.argmin(np.append(gap <= tolerance, False)))
            self._x, self._correlation = x[max(good - 1, 0)].copy(), correlations[max(good - 1, 0)]
            if good:
                self._correlation = correlations[min(good, len(x) - 1)]
                return x[:good], gap[:good]
            correlation = correlations[0]
            if not (nets[0].strength(correlation)[~used] > 1).any():
                aim *= TIGHTER
        return None

    def _suits(self, chosen: Flags, nets: Nets, room: int) -> bool:
        """Whether the columns may be made dense, and their support factored."""
        (M, N), count = self.data.shape, int(np.count_nonzero(chosen))
        support = np.count_nonzero(self._x) if nets.l1[0] else N
        if support > room or M * min(count, room) ** 2 > LONGEST_FACTOR:
            return False
        return not (self.data.is_sparse and M * count > MOST_DENSIFIED)

    def _gather(self, chosen: Flags) -> WorkingColumns:
        if (chosen != self._chosen).any():
            self._chosen = chosen.copy()
            self._columns = gather(self.data, np.flatnonzero(chosen), self._compressed)
        return self._columns

    def _by_reweighting(self, net: Nets, tolerance: float) -> tuple[Array, Array]:
        """Proximal Newton steps, each of them a weighted least-squares elastic net."""
        data, risk, N = self.data, self.risk, self.data.shape[1]
        x, z, penalty = self._x, risk.fit(self._x), net.penalty(0)
        inner = Nets(net.l1, net.l2, net.weights[:N], bool((net.weights[:N] == 1).all()))
        for remaining in range(NEWTON_STEPS, -1, -1):
            (correlation,), gap, loss = self._check(x[None], z[None], net)
            if gap[0] <= tolerance or not remaining:
                break
            size = np.maximum(np.abs(slope := self._slope(z)), 1e-100)
            curvature = size * np.maximum(1 - size, LEAST_CURVATURE)
            working = z - slope / curvature
            model = Dataset(data.X, working, risk.weights * curvature, centred=data.centred)
            model = model.scaled(data.scale)
            (new,), _ = elastic_nets(model, inner, x[:N], max(min(gap[0] / 30, 1e-3), 1e-12))
            if data.centred:
                new = np.append(
                    new, model.on_original_scale(new)[1] + new / data.scale @ data.centre
                )
            # By convexity, the penalty changes by at most t · chord in a step of length t.
            move, chord, t = risk.fit(new) - z, (penalty.value(new) - penalty.value(x)).sum(), 1.0
            descent = -(slope * move) @ risk.weights - chord
            while descent > 1e-12 * loss[0] and t > 1e-9:
                end = (self._slope(z + t * move) * move) @ risk.weights + chord
                if end <= OVERSHOOT * descent:
                    break
                t *= max(float(descent / (descent + end)), 0.1)
            x, z = new + (1 - t) * (x - new), z + t * move
        self._x, self._correlation = x, correlation
        return x[None], gap
