"""The test error of the best ridge regression at other sample sizes, from one decomposition.

On n rows, ridge acts like ridge on the population at a strength κ, and its test error is
B(κ) / (1 − d₂(κ)/n). Neither B nor d₂ depends on n, and leave-one-out measures both. That bounds
the error at any other size. More rows may prefer a smaller κ than these rows resolve. There a model
continues the curve, with one unknown: how much of the error that is left is signal.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from spectrisk.arrays import TINY, Array
from spectrisk.memory import require_memory
from spectrisk.selection.holdout import HeldOut
from spectrisk.spectral.decomposition import Decomposition
from spectrisk.spectral.validation import leave_one_out_ridges

# The grid of λ: how far it reaches past the eigenvalues, its least length and its widest step.
_ABOVE, _BELOW, _LEAST_POINTS, _WIDEST_STEP = 100, 30, 36, 2
_NOISELESS = 1e-12  # a smaller share of y in the residual would push the grid into rounding
_PLAUSIBLE = 1.92  # the drop in log-likelihood that ends a 95% interval
_TAIL_STEP, _TAIL_REACH = 1.15, 1000  # of the continued grid, in d₁ and over the largest size

# These were set on the calibration sets of benchmarks/forecast.py.
# Near interpolation leave-one-out is noisy, and a minimum would find that noise. It is trusted up
# to the first d₁/n, and up to the second if its own choice lies there.
_TRUSTED, _USABLE = 0.45, 0.8
_LEADING = 0.2  # the share of the directions whose signal says nothing of the smaller ones
_FADING = 0.3  # past the resolved directions, each one's signal variance falls as κ to this power
# The prior of log(signal / noise), in the error that is left at this d₁/n, is normal.
_REFERENCE, _PRIOR_SPREAD, _LOG_RATIOS = 0.3, 2, np.linspace(-8, 8, 33)
# Its mean has these terms: 1, log(explained / left + a floor), d₁/n at the best λ, and 1 for a
# kernel. More signal is likely where much was found, and where the fit would use every row.
_PRIOR_MEAN, _EXPLAINED_FLOOR = np.array([-2.75, 0.5, 4, 1]), 0.05
# What the posterior's spread leaves out, as multiples of: the forecast change; √rank/n; the change
# if d₂ is that of Gaussian rows, which shows how unequal the rows are; and the error's relative
# standard error times log 1/(1 − d₂/n), which is large where a few rows decide the fit.
_FURTHER_ERRORS = np.array([0.25, 0.85, 0.4, 2.5])


class Ratios(NamedTuple):
    """The error now, and for each size what becomes of it."""

    error: float
    error_std: float
    ratio: Array
    relative_std: Array
    bound: Array


class _Curve(NamedTuple):
    """The population as ridge sees it, at falling strengths."""

    kappa: Array
    d1: Array
    d2: Array

    @property
    def bias(self) -> Array:
        """B less the noise, for a signal of variance 1 in every direction."""
        return self.kappa * (self.d1 - self.d2)


def error_ratios(decomposition: Decomposition, growth: Array, n_features: float) -> Ratios:
    """For `growth` times the rows, of centred data. A kernel has infinitely many features."""
    m = decomposition.projection.dimension
    values = decomposition.basis.eigenvalues[:m]
    # Where least squares is usable, the last λ must leave a bias that is small beside its residual.
    left = float(decomposition.basis.residual / np.sum(decomposition.basis.data.y**2))
    depth = np.sqrt(max(left, _NOISELESS)) if len(values) < _USABLE * m else 1.0
    lambdas, curve = _resolvable(values, m, depth)
    held, inflation = _left_out(decomposition, lambdas)
    errors = held.error
    best = int(errors.argmin())
    held = held.at(best)
    edge = max(int(np.searchsorted(curve.d1, _TRUSTED * m)) - 1, best)

    growth = np.append(1, growth)  # the present size comes first
    sizes = growth[:, None] * (m + 1)
    resolved, gaussian = (
        _inflated(errors / errors[best] * (1 - d2 / (m + 1)), d2, curve.d1, sizes)[:, : edge + 1]
        for d2 in ((m + 1) * (1 - 1 / inflation), curve.d2 + 1)  # both with the intercept
    )
    # The first fit is the mean. Its variance falls as 1/n at any size, however uneven the weights.
    mean_only = errors[0] / errors[best] * (1 + (inflation[0] - 1) / growth) / inflation[0]
    resolved[:, 0] = gaussian[:, 0] = mean_only
    bound = resolved.min(axis=1)
    ratios, posterior, is_plausible = bound[None], np.ones(1), np.ones(1, bool)
    if len(values) > _TRUSTED * m:
        # Columns beyond the rank are unseen directions only if the rows have none to spare.
        dimension = n_features if len(values) > (1 + _USABLE) / 2 * m else len(values)
        tail = _continued(curve, edge, dimension, sizes.max())
        reference = np.interp(_REFERENCE * m, curve.d1, np.log(curve.bias))
        signals = np.exp(_LOG_RATIOS - reference)[:, None]
        explained = np.log(errors[0] / errors[best] - 1 + _EXPLAINED_FLOOR)
        expected = _PRIOR_MEAN @ [1, explained, curve.d1[best] / m, np.isinf(n_features)]
        log_prior = -(((_LOG_RATIOS - expected) / _PRIOR_SPREAD) ** 2) / 2
        log_likelihood = _log_likelihood(decomposition, held, signals)
        posterior = softmax(log_prior + log_likelihood)
        is_plausible = log_likelihood >= log_likelihood.max() - _PLAUSIBLE
        bias = tail.bias * (tail.kappa / tail.kappa[0]) ** _FADING
        model = _inflated(1 + signals[..., None] * bias, tail.d2, tail.d1, sizes)
        with np.errstate(invalid="ignore"):  # fewer rows may not reach the edge at all
            modelled = np.fmin(bound, resolved[:, edge] * model.min(axis=-1) / model[..., 0])
        ratios = np.where(growth > 1, np.minimum(modelled / modelled[:, :1], bound), bound)

    ratio = posterior @ ratios
    error_std = float(held.error_std(decomposition.structure.copies))
    few_rows = np.sqrt(len(values)) / m, error_std / errors[best] * np.log(inflation[best])
    sampling, outlying = np.outer(few_rows, 1 - 1 / growth)
    further = np.log(ratio), sampling, np.log(gaussian.min(axis=1) / bound), outlying
    variance = posterior @ np.log(ratios / ratio) ** 2 + _FURTHER_ERRORS**2 @ np.square(further)
    # Where the likelihood is flat, the prior alone would narrow the answer. Two standard errors
    # therefore reach the least ratio that the data do not rule out.
    std = np.maximum(np.sqrt(variance), (1 - ratios[is_plausible].min(axis=0) / ratio) / 2)
    return Ratios(float(errors[best]), error_std, ratio[1:], std[1:], bound[1:])


def _resolvable(values: Array, m: int, depth: float) -> tuple[Array, _Curve]:
    """A column of falling λ, and the curve there, from the eigenvalues of m degrees of freedom."""
    ends = values[0] * _ABOVE, values[-1] / _BELOW * depth
    steps = np.log(ends[0] / ends[1]) / np.log(_WIDEST_STEP)
    lambdas = np.geomspace(*ends, max(_LEAST_POINTS, int(steps)))[:, None]
    lambdas = lambdas[(values / (values + lambdas)).sum(axis=1) < _USABLE * m]
    fitted = values / (values + lambdas)
    d1, partial = fitted.sum(axis=1), np.vecdot(fitted, 1 - fitted)
    return lambdas, _Curve(lambdas[:, 0] / (m - d1), d1, d1 - partial / (1 - partial / (m - d1)))


def _left_out(decomposition: Decomposition, lambdas: Array) -> tuple[HeldOut, Array]:
    """The leave-one-out residuals, and 1/(1 − d₂/n) as these rows have it.

    With R = 1 − the hat matrix, that is the mean of (R²)ᵢᵢ/Rᵢᵢ², a residual's variance over σ².
    """
    basis, count = decomposition.basis, len(lambdas)
    factors, weights = lambdas / (basis.eigenvalues + lambdas), basis.data.weights
    require_memory(32 * count * len(weights), "A forecast from these rows", "Use a subsample")
    held, inflation = leave_one_out_ridges(decomposition, factors, np.eye(count), factors)
    return held, inflation @ weights / weights.sum()


def _inflated(B: Array, d2: Array, d1: Array, sizes: Array) -> Array:
    """B / (1 − d₂/n), and infinity at a strength that n rows cannot reach."""
    reached = (d1 < sizes - 1) & (d2 < sizes)
    return np.where(reached, B / np.where(reached, 1 - d2 / sizes, 1), np.inf)


def _continued(curve: _Curve, start: int, dimension: float, most: float) -> _Curve:
    """The curve from `start`, and on as κ ∝ d₁^(−decay) (1 − d₁/dimension).

    That is exact for equal eigenvalues, and for a power law. d₂ follows from d₁ − d₂ = −κ d₁′(κ).
    """
    kappa, d1, d2 = (values[-1] for values in curve)
    first = d1 / (1 - d1 / dimension)
    count = np.log(_TAIL_REACH * most / first) / np.log(_TAIL_STEP)
    stretched = first * _TAIL_STEP ** np.arange(1, count)
    further = 1 / (1 / stretched + 1 / dimension)
    slope = d1 / (d1 - d2)
    decay = max(slope - first / dimension, 1)
    steepening = (decay + stretched / dimension) / (decay + first / dimension)
    tail = (
        kappa * (further / d1) ** (1 - decay) * first / stretched,
        further,
        further * (1 - 1 / (slope * steepening)),
    )
    return _Curve(*(np.append(known[start:], new) for known, new in zip(curve, tail, strict=True)))


def _log_likelihood(decomposition: Decomposition, held: HeldOut, signals: Array) -> Array:
    """Of y's lesser components, whose variances are σ² (1 + signal · eigenvalue) for some σ².

    A component counts for less if it lies on rows with large residuals.
    """
    basis, m = decomposition.basis, decomposition.projection.dimension
    squares = held.weights * held.losses
    squares /= squares.mean()
    scales = sum(squares[rows] @ U**2 for rows, U in basis.left_blocks())
    values, scales = basis.eigenvalues[:m], np.asarray(scales)[:m]
    spare, first = m - len(values), int(_LEADING * len(values))
    # The scales average 1 over all m directions, which gives that of the null space.
    outside = basis.residual * spare / max(m - scales.sum(), spare / m, 1 / m)
    variances = 1 + signals * values[first:]
    total = (1 / variances) @ (basis.scores[first:m] ** 2 / scales[first:]) + outside
    return -(np.log(variances).sum(axis=1) + (m - first) * np.log(total + TINY)) / 2
