"""Rows turned into ones with independent, equal noise, as in generalized least squares.

The held-out residuals show how. They also hold the fit's own error, which errs on the safe side.
"""

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from spectrisk.arrays import Array
from spectrisk.inference.prediction import PredictionError
from spectrisk.linalg.dataset import Dataset

_NEGLIGIBLE, _STRONGEST = 0.02, 0.99  # correlations; at 1, nothing of the shared part would be left
_POWERS = np.linspace(0, 1, 5)
_BULK, _WILD = 0.98, 2.2  # an outlier is this many times that quantile: 5σ in Gaussian noise


def precision_weighted(data: Dataset, residuals: Array) -> Dataset:
    """Weights may mark precise rows, or just important ones. Keep the likeliest power of them."""
    seen = residuals != 0
    if not (data.is_weighted and seen.any()):
        return data
    shares = data.weights / data.weights.max()
    logs = np.log(shares[seen]) * _POWERS[:, None]
    deviance = seen.sum() * logsumexp(logs + 2 * np.log(abs(residuals[seen])), 1) - logs.sum(1)
    return _reweighted(data, shares ** (_POWERS[deviance.argmin()] - 1))


def without_outliers(data: Dataset, fit: Array) -> Dataset:
    """Give each isolated outlier the noise variance that its own residual shows.

    Held out, the only row of a rare level would look wild too, so these residuals are the fit's.
    """
    sizes = np.abs(data.y - data.times(fit))
    bulk = np.quantile(sizes, _BULK, method="lower")
    is_wild = (sizes > _WILD * bulk) & (bulk > 0)
    if not is_wild.any():
        return data
    typical = np.mean(sizes[~is_wild] ** 2)
    return _reweighted(data, typical / np.where(is_wild, sizes**2, typical))


def _reweighted(data: Dataset, factors: Array) -> Dataset:
    """The weights times these factors, on the scale that keeps the mean noise variance."""
    weights = data.weights * factors * np.mean(1 / factors)
    return Dataset(data.X, data.target, weights, centred=data.centred).scaled(data.scale)


def decorrelated(data: Dataset, tested: PredictionError) -> tuple[Dataset, float]:
    """Take from each row a share of its predecessor, in a series, or of its unit's mean.

    Also returns the share of the noise variance that is left.
    """
    rows, units, residuals = data.shape[0], tested.units, tested.residuals
    sizes = np.bincount(units)
    if tested.is_series:
        products, pairs = residuals[1:] @ residuals[:-1], rows - 1
    else:
        products = np.sum(np.bincount(units, residuals) ** 2) - residuals @ residuals
        pairs = sizes @ (sizes - 1)
    correlation = min(float(products / max(pairs, 1) / (np.mean(residuals**2) or 1)), _STRONGEST)
    if correlation < _NEGLIGIBLE:
        return data, 1.0

    if tested.is_series:
        share = np.append(1 - np.sqrt(1 - correlation**2), np.full(rows - 1, correlation))
        sources = np.append(0, np.arange(rows - 1))
        averaging = sparse.eye_array(rows, format="csr")
    else:
        share = 1 - (1 + sizes[units] * correlation / (1 - correlation)) ** -0.5
        sources, parts = units, data.weights / np.bincount(units, data.weights)[units]
        averaging = sparse.csr_array((parts, (units, np.arange(rows))))

    # Dividing a row by 1 − share and weighting it to match leaves the intercept a constant.
    def filtered(values: Array) -> Array:
        gain = sparse.diags_array(share / (1 - share))
        return values + gain @ (values - (averaging @ values)[sources])

    weights = data.weights * (1 - share) ** 2
    other = Dataset(filtered(data.X), filtered(data.target), weights, centred=data.centred)
    return other.scaled(data.scale), 1 - correlation ** (2 if tested.is_series else 1)
