"""The scalar parts of the Bayes-optimal formula, in which a posterior mean replaces each prox.

One is that of x₀ given r = x₀ + √τ z. The other is that of a row's z₀, given its response and its
leave-one-out prediction p, for z₀ ~ N(p, v).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr, ndtr

from spectrisk.arrays import TINY, Array, Indices
from spectrisk.channels import Channel
from spectrisk.eigenvalues import gauss_legendre, graded
from spectrisk.parameters import require_known_law

# A component's panels are between one and two of its standard deviations wide, and reach at least
# eight of them. Twelve nodes in each give the error to 1e-7 of τ or better.
_EDGES, _NODES = np.arange(-8, 10), 12
_CHUNK = 256  # points × components that are integrated together, which bounds memory
_REACH = 8.5  # standard deviations of a row's prediction
_MIN_VARIANCE = 1e-22  # a floor on v/𝔼z₀², which makes exact recovery a fixed point
_MAX_NOISE = 1e16  # Δ/𝔼z₀² for labels that carry no information


class Denoised(NamedTuple):
    """One entry a point."""

    mmse: Array
    tau2: Array  # 1/(1/mmse − 1/τ): the variance of the extrinsic message r₂
    information: Array  # between x₀ and r


def denoise(mixtures: Array, tau: Array) -> Denoised:
    """`mixtures` has the axes (weights, means or variances), point and component."""
    size = max(1, _CHUNK // mixtures.shape[-1])
    parts = [slice(start, start + size) for start in range(0, len(tau), size)]
    chunks = [_integrate(mixtures[:, part], tau[part]) for part in parts]
    return Denoised(*np.hstack([np.empty((3, 0)), *chunks]))


def _integrate(mixtures: Array, tau: Array) -> Array:
    weights, means, variances = mixtures
    marginal = variances + tau[:, None]
    # Edges are multiples of a power of 2, so components that overlap share their panels.
    step = 2 ** np.ceil(np.log2(marginal) / 2)[..., None]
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
    mean, variance = means.ravel()[component], marginal.ravel()[component]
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
    # The law of total variance, over the components. 1 − mmse/τ is τ times the Fisher information.
    between = integral(share * (score - mean_score[:, panel]) ** 2, panel)
    mmse = tau * (np.vecdot(weights, variances / marginal) + tau * between)
    tau2 = mmse / (tau * integral(density * mean_score**2))
    return np.array([mmse, tau2, integral(entr(density)) - np.log(2 * np.pi * np.e * tau) / 2])


def noise_of(channel: Channel) -> tuple[Array, Array]:
    """The weights and variances of the channel's noise, which is all that Bayes-VAMP can use."""
    if not isinstance(channel, Channel):
        raise TypeError(f"channel must be an object from spectrisk.channels, got {channel!r:.60}")
    require_known_law(channel)
    if not channel.has_noise:
        raise ValueError(
            "Bayes-VAMP and the Bayes limit need y = z + noise or y = sign(z + noise), "
            f"but {type(channel).__name__} does not define noise()"
        )
    weights, variances = np.broadcast_arrays(*channel.noise())
    if not channel.binary and weights.shape[-1] > 1 and not variances.all():
        raise ValueError(
            "Bayes-VAMP and the Bayes limit need every variance of a noise mixture above 0"
        )
    return weights, variances


class Rows(NamedTuple):
    """y = z₀ + noise, or that sum's sign, with a row of each array for each point."""

    weights: Array
    variances: Array
    power: Array  # 𝔼z₀²
    binary: bool

    @property
    def is_gaussian(self) -> bool:
        return not self.binary and self.weights.shape[1] == 1

    def at(self, points: Indices) -> "Rows":
        return Rows(self.weights[points], self.variances[points], self.power[points], self.binary)

    def equivalent_noise(self, v: Array) -> tuple[Array, Array]:
        """The Gaussian channel that is equivalent to this one, if z₀ ~ N(p, v).

        Returns the noise variance Δ that gives z₀ the same mean posterior variance, and the free
        energy's term I(z₀; y | p) − log(1 + v/Δ)/2, up to a constant of the channel.
        """
        if self.is_gaussian or not len(v):
            return self.variances[:, 0], np.zeros(len(v))
        v = np.clip(v, _MIN_VARIANCE * self.power, self.power)
        if self.binary:
            noise, entropy = self._labelled(v)
        else:
            mixtures = np.array([self.weights, 0 * self.weights, self.variances])
            _, noise, information = denoise(mixtures, v)
            entropy = information + np.log(v) / 2
        return noise, entropy - np.log1p(v / noise) / 2

    def _labelled(self, v: Array) -> tuple[Array, Array]:
        """Δ = 1/J − v, for y's Fisher information J on p, and the entropy of y given p."""
        p_sd = np.sqrt(np.maximum(self.power - v, TINY))
        widths = np.sqrt(v[:, None] + self.variances)
        nodes, weights = graded(np.minimum(widths.min(axis=1) / p_sd, 1) / _REACH)
        u = _REACH * nodes  # on half of the line, as the other half swaps the labels
        weights = weights * (_REACH * np.sqrt(2 / np.pi)) * np.exp(-u * u / 2)
        p_wrong, density = np.zeros((2, *u.shape))
        for share, width in zip(self.weights.T[..., None], widths.T[..., None], strict=True):
            t = p_sd[:, None] * u / width
            p_wrong += share * ndtr(-t)
            density += share / (np.sqrt(2 * np.pi) * width) * np.exp(-t * t / 2)
        fisher = np.vecdot(weights, density**2 / (p_wrong * (1 - p_wrong) + TINY))
        noise = 1 / (fisher + 1 / (_MAX_NOISE * self.power)) - v
        return noise, np.vecdot(weights, entr(p_wrong) + entr(1 - p_wrong))

    def test_error(self, v: Array) -> Array:
        """That of the Bayes prediction of y, on a fresh row with z₀ ~ N(p, v)."""
        if not self.binary:
            return v + np.vecdot(self.weights, self.variances)
        explained, unexplained = np.maximum(self.power - v, 0)[:, None], v[:, None] + self.variances
        return (
            np.vecdot(self.weights, np.arctan2(np.sqrt(unexplained + TINY), np.sqrt(explained)))
            / np.pi
        )
