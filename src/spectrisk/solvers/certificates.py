"""Measures of optimality that need only the data, the loss, the penalty and the candidate x."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spectrisk.arrays import EPS, TINY, Array, Flags, Values
from spectrisk.linalg.dataset import Dataset
from spectrisk.losses import Squared
from spectrisk.penalties import Penalty
from spectrisk.solvers.design import column_norms, fit_and_correlation, least_norm, restricted
from spectrisk.solvers.nets import Nets
from spectrisk.solvers.risk import Risk

MAX_GAP = 1e-7
MAX_RESIDUAL = 1e-10
# With unpenalized coefficients the minimum can be 0, where a relative gap is undefined. The gap's
# denominator is therefore at least this share of the objective at x = 0.
LEAST_OBJECTIVE = 1e-9
# The same for other losses. It is larger, as at a kink the objective's error is linear in that of
# x.
LEAST_RISK = 1e-4
# Where the penalty's convex conjugate is unknown or infinite, the gap covers only a ball around x
# of radius REACH · (‖x‖ + ‖y‖), with each coordinate weighted by its column's length.
REACH = 100
# The step of the prox that finds a subgradient near the correlation. A longer step finds a closer
# one, and this one still keeps ten digits of x.
LONG_STEP = 1e5
LOSS = Squared()  # of the certificates that take a Dataset


def duality_gap(data: Dataset, x: Array, nets: Nets, enough: float = MAX_GAP) -> Array:
    """An upper bound on (P(x) − min P)/P(x) for each row of x and its elastic net.

    The usual dual point, the residual, magnifies the rounding of x by ‖F‖²/λ₁, which hides an
    exact solution when λ₁ is tiny. A gap above `enough` is then recomputed by `stationary_gap`.
    """
    if data.kept_gram is not None and nets.is_plain and nets.l1.all():
        gap = _gap_by_gram(data, data.kept_gram, x, nets)
        if (gap <= enough).all():
            return gap
    fit, correlation = fit_and_correlation(data, x)
    gap = gap_at(data.y, fit, x, data.y - fit, correlation, nets)
    for i in (gap > enough).nonzero()[0]:
        free = (nets.l1[i] + nets.l2[i]) * nets.weights == 0
        for columns in free, free | (x[i] != 0):
            if gap[i] > enough and columns.any():
                gap[i] = min(
                    gap[i], stationary_gap(data, fit[i], x[i], correlation[i], nets[i], columns)
                )
    return gap


def _gap_by_gram(data: Dataset, gram: Array, x: Array, nets: Nets) -> Array:
    """The gap from FᵀF, plus a bound on that formula's rounding error.

    It saves the passes over F, which makes a path on a tall F 1.2 to 1.9 times as fast.
    """
    norms, total, correlation = (
        np.sqrt(gram.diagonal()),
        data.y @ data.y,
        data.correlation - x @ gram,
    )
    misfit = np.maximum(total - np.vecdot(x, data.correlation + correlation), 0) / 2
    gap, penalty = _net_gap(lambda s: misfit * (1 - np.ravel(s)) ** 2, x, correlation, nets)
    size = np.sqrt(total) + np.abs(x) @ norms
    rounding = 8 * EPS * size * (size + penalty * norms.max() / nets.l1)
    return (np.abs(gap) + rounding) / np.maximum(misfit + penalty, TINY)


def gap_at(y: Array, fit: Array, x: Array, dual: Array, correlation: Array, nets: Nets) -> Array:
    """The relative gap at the dual point `dual`, given correlation = Fᵀdual. Rows are problems."""
    gap, penalty = _net_gap(
        lambda s: LOSS.fenchel_gap(y, fit, -s * dual).sum(-1), x, correlation, nets
    )
    objective = LOSS.value(y, fit).sum(-1) + penalty
    if not (nets.is_plain and nets.l1.all()):
        unpenalized = (nets.l1 + nets.l2) * nets.weights.min() == 0
        objective = np.maximum(objective, unpenalized * LEAST_OBJECTIVE * (y @ y) / 2)
    return np.abs(gap) / np.maximum(objective, TINY)


def _net_gap(
    loss_gap: Callable[[Values], Array], x: Array, correlation: Array, nets: Nets
) -> tuple[Array, Array]:
    """The absolute gap and the penalty. `loss_gap(s)` is the loss's term at s times the point.

    The gap is summed from the two Fenchel-Young terms, so no large numbers cancel.
    """
    l1, l2, weights = nets.l1, nets.l2, nets.weights
    curved, size, work = np.count_nonzero(l2), np.abs(correlation), np.vecdot(x, correlation)
    penalty = l1 * (np.abs(x) @ weights) + (l2 * (x**2 @ weights) / 2 if curved else 0.0)
    if not nets.is_plain:
        size = np.divide(size, weights, out=np.where(size > 0, np.inf, 0.0), where=weights > 0)
    # Scale the dual point until |correlation| ≤ λ₁ · weights, where the ℓ₁ term's conjugate is 0.
    shrink = (l1 + TINY) / (np.maximum(size.max(-1), l1) + TINY)
    gap = loss_gap(shrink[..., None]) + penalty - shrink * work
    if curved:  # With λ₂ > 0 the conjugate is finite everywhere, so the unscaled point counts too.
        excess = np.maximum(size - l1[..., None], 0) ** 2 @ (weights + TINY)
        conjugate = np.divide(excess, 2 * l2, out=np.full_like(gap, np.inf), where=l2 > 0)
        gap = np.minimum(gap, loss_gap(1.0) + penalty + conjugate - work)
    return gap, penalty


def net_gap(
    risk: Risk, x: Array, fit: Array, slope: Array, correlation: Array, nets: Nets
) -> tuple[Array, Array]:
    """For any loss, the relative gap at the dual point `slope`, and the total loss.

    `correlation` is that of `slope`. In unpenalized coefficients the gap covers the REACH ball.
    """
    infeasibility, free = np.zeros(()), (nets.l1 + nets.l2)[..., None] * nets.weights == 0
    if free.any():
        infeasibility, correlation = (
            _infeasibility_gap(risk, x, slope, correlation * free),
            correlation * ~free,
        )
    gap, penalty = _net_gap(lambda s: risk.fenchel_gap(fit, s * slope), x, correlation, nets)
    size = risk.size(fit)
    return _relative(risk, np.abs(gap) + infeasibility, size + penalty, free.any(-1)), size


def penalty_gap(risk: Risk, x: Array, slope: Array, penalty: Penalty) -> float:
    """The relative gap of x at the dual point `slope`, for one penalty of any kind."""
    fit, correlation = risk.fit(x), risk.negative_gradient(slope)
    if strengths := penalty.as_elastic_net():
        return float(
            net_gap(risk, x, fit, slope, correlation, Nets.of(*strengths, (), len(x))[0])[0]
        )
    return float(_prox_gap(risk, x, fit, slope, correlation, penalty))


def _prox_gap(
    risk: Risk, x: Array, fit: Array, slope: Array, correlation: Array, f: Penalty
) -> Array:
    """As `net_gap` for any penalty, from its value and prox. It covers only the REACH ball."""
    step = LONG_STEP / risk.curvature_scale / risk.norms**2
    proximal = f.prox(x + step * correlation, step)
    # The prox yields a point and a subgradient there, and so the conjugate at that subgradient.
    infeasibility, penalty = (proximal - x) / step, f.value(x)
    own = (penalty - f.value(proximal) - (correlation - infeasibility) * (x - proximal)).sum()
    gap = abs(own + risk.fenchel_gap(fit, slope)) + _infeasibility_gap(
        risk, x, slope, infeasibility
    )
    return _relative(risk, gap, risk.size(fit) + np.abs(penalty).sum(), True)


def _infeasibility_gap(risk: Risk, x: Array, slope: Array, correlation: Array) -> Array:
    """The most that the objective can fall in the REACH ball through a violated dual constraint.

    `correlation` is the violation. One that is within the rounding error of Fᵀr counts as 0.
    """
    rounding = 4 * EPS * np.sqrt(slope**2 @ risk.weights)[..., None]
    excess = np.maximum(np.abs(correlation) / risk.norms - rounding, 0)
    return REACH * risk.radius(x) * np.linalg.norm(excess, axis=-1)


def _relative(risk: Risk, gap: Array, objective: Array, may_vanish: Any) -> Array:
    least = np.maximum(may_vanish * LEAST_RISK * risk.at_zero, TINY)
    return gap / np.maximum(objective, least)


def stationary_gap(
    data: Dataset, fit: Array, x: Array, correlation: Array, net: Nets, columns: Flags
) -> float:
    """The gap at the dual point nearest the residual that meets the KKT conditions of `columns`.

    An unpenalized column's correlation must be exactly 0, or the dual point is infeasible.
    """
    residual, bound = -LOSS.derivative(data.y, fit), net.l1 * net.weights
    surplus = correlation - bound * np.sign(x) - net.l2 * net.weights * x
    dual = residual - least_norm(restricted(data, columns), surplus[columns], transposed=True)
    correlation = data.transpose_times(dual)
    # A constraint counts as met if its violation is within the rounding error of Fᵀr.
    rounding = 4 * EPS * max(data.shape) * column_norms(data) * np.linalg.norm(residual)
    correlation = np.where(
        np.abs(correlation) <= bound + rounding, np.clip(correlation, -bound, bound), correlation
    )
    return float(gap_at(data.y, fit, x, dual, correlation, net))


def fixed_point_residual(data: Dataset, x: Array, penalty: Penalty, norms: Array) -> float:
    """How far exact minimization along each coordinate would move x, relative to x and y.

    It is 0 only at a minimizer. Coordinates are weighted by `norms`, the columns' lengths.
    """
    step, gradient = norms**-2, data.transpose_times(LOSS.derivative(data.y, data.times(x)))
    move = penalty.prox(x - step * gradient, step) - x
    scale = float(np.linalg.norm(norms * x) + np.linalg.norm(data.y))
    return float(np.linalg.norm(norms * move) / max(scale, TINY))
