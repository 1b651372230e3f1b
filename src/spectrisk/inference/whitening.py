"""Rows turned into ones with independent, equal noise, as in generalized least squares."""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, sparse
from scipy.special import logsumexp

from spectrisk.arrays import EPS, Array, Flags, Indices
from spectrisk.linalg.dataset import Dataset, dense
from spectrisk.memory import require_memory
from spectrisk.structure.rows import Structure, labelled

_POWERS = np.linspace(0, 1, 5)
_WEAKEST, _STRONGEST = 0.02, 0.99  # correlations within a group


class Sequences(NamedTuple):
    """The occasions, each one time of one group, group by group and in each group by time."""

    occasions: Indices  # that of each row
    sizes: Indices  # the rows of each occasion
    times: Array
    is_first: Flags  # of its group
    gaps: Array  # the time since the group's last occasion, in steps
    step: float  # the median of those times

    @classmethod
    def of(cls, structure: Structure) -> Self:
        zeros = np.zeros(len(structure.copies))
        groups = zeros if structure.groups is None else structure.groups
        times = zeros if structure.times is None else structure.times
        occasions = labelled(groups * len(times) + labelled(times))
        rows = np.unique(occasions, return_index=True)[1]
        times, is_first = times[rows], np.diff(groups[rows], prepend=-1) != 0
        gaps = np.diff(times, prepend=0) * ~is_first
        step = float(np.median(gaps[~is_first])) if gaps.any() else float(np.ptp(times)) or 1.0
        return cls(occasions, np.bincount(occasions), times, is_first, gaps / step, step)

    def split(self, values: Array) -> tuple[Array, Array]:
        """The columns' means by occasion, and each row's deviations from them."""
        rows = np.arange(len(values))
        means = sparse.csr_array((1 / self.sizes[self.occasions], (self.occasions, rows))) @ values
        return means, values - means[self.occasions]


class NoiseModel(NamedTuple):
    """Noise that is an AR(1) process of variance 1 in each group, plus a part of each row's own."""

    rho: float  # the process's correlation over one step
    nugget: float  # the variance of a row's own part

    def innovations(self, means: Array, sequences: Sequences) -> tuple[Array, Array]:
        """The standardized one-step prediction errors of the occasions' means, and their variances.

        The means' quasi-differences have a tridiagonal covariance, whose factor whitens them.
        """
        carried, own = self.rho**sequences.gaps * ~sequences.is_first, self.nugget / sequences.sizes
        diagonal = 1 - carried**2 + own + carried**2 * np.roll(own, 1)
        bands = linalg.cholesky_banded([diagonal, -own * np.roll(carried, -1)], lower=True)
        differences = np.array(means, order="F")
        differences[1:] -= carried[1:, None] * means[:-1]
        white, _ = linalg.lapack.dtbtrs(bands, differences, "L", overwrite_b=True)
        return white, bands[0] ** 2

    def whiten(self, values: Array, sequences: Sequences) -> Array:
        """Columns with this noise, turned into ones with independent noise of variance 1."""
        means, deviations = sequences.split(values)
        shared = self.innovations(means, sequences)[0] / np.sqrt(sequences.sizes)[:, None]
        return shared[sequences.occasions] + deviations / np.sqrt(self.nugget)


def shared_variance(groups: Indices, residuals: Array) -> float:
    """The covariance of two rows of one group, by the method of moments, or 0."""
    sizes = np.bincount(groups)
    products = np.sum(np.bincount(groups, residuals) ** 2) - residuals @ residuals
    pairs = int(sizes @ (sizes - 1))
    return max(float(products) / pairs, 0.0) if pairs else 0.0


def within_groups(groups: Indices, residuals: Array) -> NoiseModel | None:
    """A random effect for each group, or None if it is negligible."""
    variance = float(np.mean(residuals**2)) or 1.0
    correlation = min(shared_variance(groups, residuals) / variance, _STRONGEST)
    return NoiseModel(1.0, 1 / correlation - 1) if correlation > _WEAKEST else None


def whitened(data: Dataset, structure: Structure, model: NoiseModel, residuals: Array) -> Dataset:
    """The data with independent noise, on the scale that keeps the mean square of `residuals`."""
    require_memory(32 * np.prod(data.shape), "Decorrelating the rows", "Pass assess=False")
    centred = dense(data.X) - data.centre, data.target - data.target_mean
    columns = np.column_stack([*centred, np.ones(len(residuals)), residuals]) * data.roots[:, None]
    white = model.whiten(columns, Sequences.of(structure))
    before, after = (float(x[:, -1] @ x[:, -1]) or 1.0 for x in (columns, white))
    # Dividing a row by its whitened constant, and weighting it to match, keeps the intercept.
    constant = np.copysign(np.maximum(np.abs(white[:, -2]), EPS**0.5 * data.roots), white[:, -2])
    X, target = white[:, :-3] / constant[:, None], white[:, -3] / constant
    return Dataset(X, target, constant**2 * before / after, centred=data.centred).scaled(data.scale)


def precision_weighted(data: Dataset, residuals: Array) -> Dataset:
    """Weights may be inverse variances, or not. Keep their power that fits the residuals best.

    A residual of 0 stands for a row that was never held out. The mean noise variance is kept.
    """
    seen = residuals != 0
    if not (data.is_weighted and seen.any()):
        return data
    shares = data.weights / data.weights.max()
    logs = np.log(shares[seen]) * _POWERS[:, None]
    deviance = seen.sum() * logsumexp(logs + 2 * np.log(abs(residuals[seen])), 1) - logs.sum(1)
    factors = shares ** (_POWERS[deviance.argmin()] - 1)
    weights = data.weights * factors * np.mean(1 / factors)
    return Dataset(data.X, data.target, weights, centred=data.centred).scaled(data.scale)
