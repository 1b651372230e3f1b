"""Rows that share their noise, turned into rows that do not, as in generalized least squares."""

import numpy as np
from scipy import sparse

from spectrisk.arrays import Array
from spectrisk.inference.prediction import PredictionError
from spectrisk.linalg.dataset import Dataset

_NEGLIGIBLE, _STRONGEST = 0.02, 0.95  # correlations; at 1, nothing of the shared part would be left


def decorrelated(data: Dataset, tested: PredictionError) -> tuple[Dataset, float]:
    """Take from each row a share of its predecessor, in a series, or of its unit's mean.

    Also returns the share of the noise variance that is left. The correlation is that of the
    held-out residuals, which also hold the fit's own error, so it errs on the high side.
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
