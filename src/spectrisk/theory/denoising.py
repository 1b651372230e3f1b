"""The posterior mean of x₀ given r = x₀ + √τ z: the scalar half of the Bayes-optimal formula."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from spectrisk.arrays import TINY, Array, Indices
from spectrisk.eigenvalues import gauss_legendre

# A component's panels are between one and two of its standard deviations wide, and reach at least
# eight of them. Twelve nodes in each give the error to 1e-7 of τ or better.
_EDGES, _NODES = np.arange(-8, 10), 12
_CHUNK = 256  # points × components that are integrated together, which bounds memory


class Denoised(NamedTuple):
    """One entry a point."""

    mmse: Array
    tau2: Array  # 1/(1/mmse − 1/τ): the variance of what the prior adds to r
    information: Array  # between x₀ and r


def denoise(mixtures: Array, tau: Array) -> Denoised:
    """`mixtures` has the axes (weights, means or variances), point and component."""
    size = max(1, _CHUNK // mixtures.shape[-1])
    parts = [slice(start, start + size) for start in range(0, len(tau), size)]
    chunks = [_integrate(mixtures[:, part], tau[part]) for part in parts]
    return Denoised(*np.hstack([np.empty((3, 0)), *chunks]))


def _integrate(mixtures: Array, tau: Array) -> Array:
    weights, means, variances = mixtures
    spread = variances + tau[:, None]
    # Edges are multiples of a power of 2, so components that overlap share their panels.
    step = 2 ** np.ceil(np.log2(spread) / 2)[..., None]
    edges = (step * (np.floor(means[..., None] / step) + _EDGES)).reshape(len(tau), -1)
    order = edges.argsort()
    edges = np.take_along_axis(edges, order, -1)
    widths = np.diff(edges, append=edges[:, -1:])
    used = widths > 0
    point, left, width = used.nonzero()[0], edges[used], widths[used]

    # Each component meets only the run of panels between its own first and last edge.
    before = np.empty_like(order)
    np.put_along_axis(before, order, used.cumsum().reshape(used.shape) - used, -1)
    first, last = before.reshape(-1, len(_EDGES))[:, [0, -1]].T
    component = np.repeat(np.arange(len(first)), last - first)
    panel = np.arange(len(component)) + (last - (last - first).cumsum())[component]

    nodes, node_weights = gauss_legendre(_NODES)
    mean, variance = means.ravel()[component], spread.ravel()[component]
    offset = left[panel] - mean + width[panel] * nodes[:, None]
    score = offset / variance
    height = weights.ravel()[component] / np.sqrt(2 * np.pi * variance)
    share = height * np.exp(-0.5 * offset * score)

    def mixed(terms: Array) -> Array:
        return np.array([np.bincount(panel, row, len(left)) for row in terms])

    def integral(values: Array, panels: slice | Indices = slice(None)) -> Array:
        terms = node_weights @ values * width[panels]
        return np.bincount(point[panels], terms, len(tau)).astype(float)

    density = mixed(share)
    mean_score = mixed(share * score) / (density + TINY)
    # Within the components and between them. 1 − mmse/τ is τ times the Fisher information.
    between = integral(share * (score - mean_score[:, panel]) ** 2, panel)
    mmse = tau * (np.vecdot(weights, variances / spread) + tau * between)
    tau2 = mmse / (tau * integral(density * mean_score**2))
    return np.array([mmse, tau2, integral(entr(density)) - np.log(2 * np.pi * np.e * tau) / 2])
