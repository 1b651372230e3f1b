"""Means over draws, corrected by control variates: statistics of a draw whose means are 0."""

import numpy as np

from spectrisk.arrays import Array

_SHRINKAGES = (30, 3, 0.3, 0.01)  # of the regression on the standardized variates, in draws
_FEWEST_DRAWS = 50  # with fewer, the regression would flatter the standard error
_ROUNDING = 1e-9  # variates are of order 1/√N, so one that varies by less is constant
# A variate this many standard errors from 0 belongs to a class whose `sample` does not follow its
# own law. It is left out, or it would hide that fault.
_OFF_CENTRE = 5


def estimate(values: Array, variates: Array) -> tuple[Array, Array]:
    """The mean of each column of `values` over the draws, and its standard error.

    A draw is corrected by a regression on the variates of the other draws, so the mean stays
    unbiased. Its standard error is the larger of the corrected draws' and the jackknife's.
    """
    n, spread = len(values), variates.std(0)
    usable = (spread > _ROUNDING) & (np.abs(variates.mean(0)) < _OFF_CENTRE * spread / np.sqrt(n))
    means, errors = [values.mean(0)], [values.std(0, ddof=1) / np.sqrt(n)]
    if n >= _FEWEST_DRAWS and usable.any():
        scaled, centred = variates[:, usable] / spread[usable], values - values.mean(0)
        U, singular, Vt = np.linalg.svd(scaled - scaled.mean(0), full_matrices=False)
        for shrinkage in _SHRINKAGES:
            gain = singular / (singular**2 + shrinkage)
            fitted, predicted = U * (gain * singular), scaled @ Vt.T * gain
            leverage, slopes = np.vecdot(fitted, U) + 1 / n, U.T @ centred
            left_out = (centred - fitted @ slopes) / (1 - leverage)[:, None]
            own_share = np.vecdot(predicted, U)[:, None] * left_out
            corrected = values - predicted @ slopes + own_share
            jackknife = np.sqrt((1 / n - U @ predicted.mean(0)) ** 2 @ left_out**2)
            means.append(corrected.mean(0))
            errors.append(np.maximum(corrected.std(0, ddof=1) / np.sqrt(n), jackknife))
    best = np.argmin(errors, axis=0), np.arange(values.shape[1])
    return np.array(means)[best], np.array(errors)[best]
