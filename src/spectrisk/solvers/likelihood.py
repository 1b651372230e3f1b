"""Logistic regression without a penalty, by Newton's method, which also finds a separation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from spectrisk.arrays import Array, Flags
from spectrisk.errors import ConvergenceError
from spectrisk.linalg.dataset import Dataset
from spectrisk.losses import Logistic
from spectrisk.structure.family import BINOMIAL

STEPS = 60  # each adds about 1 to the log-odds of a row that can be separated
_FIRTH_STEPS, _FIRTH_SETTLED = 1000, 1e-4  # that iteration converges only linearly
_SETTLED = 1e-6  # in log-odds
_CERTAIN, _FLAT = 1e-100, 1e-12  # floors on |y − p| and on the curvature over that
# Relative to a step's largest change in log-odds: the step is a separating direction if no margin
# falls by more than the first, and it separates the rows whose margins rise by more than the
# second.
_ONE_SIDED, _ONWARD = 1e-9, 1e-3


class LogisticFit(NamedTuple):
    """A fit to labels ±1, and the weighted least-squares problem of its next Newton step."""

    x: Array
    log_odds: Array
    working: Dataset  # the working residuals, weighted by the curvature
    root: Array  # root @ root.T is the inverse of the information matrix

    def leverages(self) -> Array:
        working = self.working
        blocks = (rows @ self.root for _, rows in working.row_blocks())
        own = np.concatenate([np.vecdot(block, block) for block in blocks])
        return np.minimum(
            own + working.centred * working.weights / working.weights.sum(), 1 - _FLAT
        )


class Separation(NamedTuple):
    """A direction in x along which no row's likelihood falls, and the rows where it rises."""

    direction: Array
    rows: Flags


def maximum_likelihood(
    data: Dataset, basis: Array, advance: Callable[[], object] = lambda: None
) -> LogisticFit | Separation | None:
    """The fit, or else a separation of the classes, or None if rounding leaves it undecided.

    Convergence proves that the classes overlap: a Newton step that changes no log-odds by as much
    as 1 yields positive row weights under which the two classes have equal means. A step that
    lowers no row's margin is a separating direction. The columns of F @ `basis` must be linearly
    independent.
    """
    y, x, z = data.target, np.zeros(data.shape[1]), np.zeros(data.shape[0])

    def loss(z: Array) -> float:
        return float(data.weights @ Logistic().value(y, z))

    for _ in range(STEPS):
        try:
            fit = _linearized(data, basis, x, z)
        except linalg.LinAlgError:  # the information matrix has become singular
            break
        step, moves = _newton_step(data, fit, fit.working.weights * fit.working.target)
        if (np.abs(moves) < _SETTLED * (1 + np.abs(z))).all():
            return fit._replace(x=x + step, log_odds=z + moves)
        longest = np.abs(moves).max()
        if (y * z).min() > 0:
            return Separation(x, np.ones(len(y), bool))
        if (y * moves).min() >= -_ONE_SIDED * longest:
            return Separation(step, y * moves > _ONWARD * longest)
        share, before = 1.0, loss(z)
        while share * longest > 1 and loss(z + share * moves) > before:  # shorter always descends
            share /= 2
        x, z = x + share * step, z + share * moves
        advance()
    return None


def firth(data: Dataset, basis: Array, advance: Callable[[], object]) -> LogisticFit:
    """Firth's fit, which maximizes the likelihood times Jeffreys' prior, and is always finite.

    It is maximum likelihood after adding hᵢ/2 successes and hᵢ/2 failures to a row of leverage hᵢ.
    """
    x, z = np.zeros(data.shape[1]), np.zeros(data.shape[0])
    for _ in range(_FIRTH_STEPS):
        fit = _linearized(data, basis, x, z)
        gained = data.weights.mean() * fit.leverages()
        scores = fit.working.weights * fit.working.target - gained * np.tanh(z / 2) / 2
        heavier = Dataset(data.X, data.target, data.weights + gained, centred=data.centred)
        step, moves = _newton_step(
            data, _linearized(heavier.scaled(data.scale), basis, x, z), scores
        )
        if scores @ moves < _FIRTH_SETTLED**2 * data.weights.mean():
            return fit
        x, z = x + step, z + moves
        advance()
    raise ConvergenceError("Firth's fit to the separated classes did not converge")


def _linearized(data: Dataset, basis: Array, x: Array, z: Array) -> LogisticFit:
    y = data.target
    misses = np.maximum(y * BINOMIAL.residual(y, z), _CERTAIN)
    curvature = np.maximum(BINOMIAL.variance(z), misses * _FLAT)
    working = Dataset(
        data.X, y * misses / curvature, data.weights * curvature, centred=data.centred
    )
    working = working.scaled(data.scale)
    factor = linalg.cholesky(basis.T @ working.gram() @ basis, lower=True)
    return LogisticFit(x, z, working, linalg.solve_triangular(factor, basis.T, lower=True).T)


def _newton_step(data: Dataset, fit: LogisticFit, scores: Array) -> tuple[Array, Array]:
    """The change in x and in each row's log-odds, for the rows' weighted residuals `scores`."""
    weights = fit.working.weights
    shift = data.centred * scores.sum() / weights.sum()
    gradient = data.transpose_times((scores - shift * weights) / data.roots)
    step = fit.root @ (gradient @ fit.root)
    moves = data.times(step) / data.roots
    return step, moves + shift - data.centred * np.average(moves, weights=weights)
