"""What the rows' side of the formula knows of a model: the loss, the channel and z₀'s variance."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.typing import ArrayLike, NDArray

from spectrisk.arrays import TINY, Array, Indices, Values
from spectrisk.channels import Channel
from spectrisk.errors import IllPosedError
from spectrisk.losses import Loss, require_convex_loss
from spectrisk.theory.quadrature import gaussian_panels

PROBES = np.geomspace(1e-3, 1e3, 13) * [[-1], [1]]  # where a loss's symmetries are tested
_PANELS = 16, 5  # over z₀: (for a loss that may have kinks, for a smooth one)
_ROUGHNESS, _NEGLIGIBLE = 1e-7, 1e-13  # what a panel may miss, and a case that is left out
_FAR, _HEAVY = 7, 2e-2  # deviations of z₀, and the share of 𝔼y² that may lie beyond them
_NOISE_NODES = 24  # of a Gaussian component, if the loss is no function of y − z


def flattened(values: ArrayLike, shape: tuple[int, ...], trailing: int = 0) -> NDArray[Any]:
    """Broadcast to a curve's shape, with that made one axis. The `trailing` axes are kept."""
    nodes = np.shape(values)[np.ndim(values) - trailing :]
    return np.broadcast_to(values, shape + nodes).reshape(-1, *nodes)


@dataclass(frozen=True)
class Responses:
    """At a flat list of points. The channel is given by its noise, or else by `cases`.

    `cases` holds an array for each point: a quadrature rule for (z₀, y), with the rows weight, z₀,
    and the mean and variance of y.
    """

    loss: Loss
    binary: bool
    signal: Array  # 𝔼z₀²
    noise_weights: Array
    noise_variances: Array
    cases: Any = None

    @classmethod
    def of(cls, loss: Loss, channel: Channel, signal: Array, shape: tuple[int, ...]) -> Self:
        """`signal` is flat, and the loss and the channel broadcast to `shape`."""
        if loss.binary and not channel.binary:
            name = type(loss).__name__
            raise ValueError(
                f"the {name} loss needs labels: use channels.Sign or channels.Logistic"
            )
        loss = loss.map(lambda values: flattened(values, shape))
        merges = not channel.binary and _is_residual(loss)
        if channel.has_noise and (channel.binary or merges):
            weights, variances = (flattened(values, shape, 1) for values in channel.noise())
            if channel.binary and ((signal == 0) & (np.vecdot(weights, variances == 0) > 0)).any():
                raise IllPosedError(
                    "a signal of 0 has no sign: for random labels, use Sign(flip=0.5)"
                )
            return cls(loss, channel.binary, signal, weights, variances)
        if not signal.all():
            raise IllPosedError(
                f"with {type(channel).__name__}, the formula needs a signal that is not 0"
            )
        count = _PANELS[loss.at(0 if loss.shape else ()).kinks(np.ones(1), 1.0) == []]
        members = flattened(np.arange(prod(channel.shape)).reshape(channel.shape), shape)
        keys = list(zip(members, signal, strict=True))
        rules = {key: _cases(channel, *key, count, merges) for key in set(keys)}
        cases, ones = np.fromiter((rules[key] for key in keys), object), np.ones((len(keys), 1))
        return cls(loss, channel.binary, signal, ones, 0 * ones, cases)

    def __getitem__(self, points: Any) -> Self:
        return replace(
            self,
            loss=self.loss.map(lambda values: values[points]),
            signal=self.signal[points],
            noise_weights=self.noise_weights[points],
            noise_variances=self.noise_variances[points],
            cases=None if self.cases is None else self.cases[points],
        )

    @property
    def is_additive(self) -> bool:
        """Whether y is z₀ plus noise, and the loss sees y − z alone."""
        return not self.binary and self.cases is None

    @property
    def noise_variance(self) -> Array:
        return np.vecdot(self.noise_weights, self.noise_variances)

    @cached_property
    def moments(self) -> Array:
        """𝔼yz₀/𝔼z₀² and 𝔼y²."""
        if self.cases is not None:
            sums = np.array([(w @ (y * z), w @ (y**2 + v)) for w, z, y, v in self.cases]).T
            return np.array([sums[0] / self.signal, sums[1]])
        if not self.binary:
            return np.array([np.ones_like(self.signal), self.signal + self.noise_variance])
        spread = np.sqrt(self.signal[:, None] + self.noise_variances + TINY)
        gain = np.sqrt(2 / np.pi) * np.vecdot(self.noise_weights, 1 / spread)
        return np.array([gain, np.ones_like(gain)])

    @cached_property
    def size(self) -> Array:
        """Of a typical fitted value."""
        if self.binary:
            return np.ones_like(self.signal)
        size = np.sqrt(self.moments[1])
        if self.cases is not None:
            size = np.maximum(_fitted_size(self.loss, size / 2), _fitted_size(self.loss, size))
        return np.where(size > 0, size, 1.0)

    def require_convex(self) -> None:
        size = float(np.median(self.size))
        y = np.array([-size, size]) if self.cases is None else np.hstack([c[2] for c in self.cases])
        require_convex_loss(self.loss, y, size)


def typical_curvature(loss: Loss, size: Values) -> Array:
    """The loss's mean curvature for responses of this size, or 1 if it has none there."""
    y = np.full(np.shape(size), 1.0 * loss.binary)
    size = size if loss.binary else _fitted_size(loss, size)
    rise = loss.derivative(y, y + size) - loss.derivative(y, y - size)
    return np.divide(rise, 2 * size, out=np.ones(np.shape(rise)), where=rise > 0)


def _fitted_size(loss: Loss, size: Values) -> Array:
    """That of the responses, unless the loss draws z less far, as to a logarithm."""
    return np.minimum(size, 2 * np.abs(best_fit(loss, np.asarray(size))))


def best_fit(loss: Loss, y: Array) -> Array:
    """The z at which the loss of each y is least."""
    return loss.prox(y, np.zeros_like(y), 1e100)


def _is_residual(loss: Loss) -> bool:
    """Whether the loss is a function of y − z alone."""
    if loss.is_squared:
        return True
    loss = loss.map(lambda values: values.reshape(-1, 1, 1))
    with np.errstate(all="ignore"):
        at_0, *shifted = (loss.value(np.array(y), y + PROBES) for y in (0.0, 1.0, 3.0))
    return np.allclose(shifted, at_0, rtol=1e-6, atol=1e-12, equal_nan=True)


def _cases(channel: Channel, member: int, signal: float, count: int, merges: bool) -> Array:
    """The rule of one point. Unless the noise `merges` with z's own, it gets nodes too."""
    shape = channel.shape

    def law(u: Array) -> Array:
        found = channel.components(np.sqrt(signal) * u.reshape(-1, *(1,) * len(shape)))
        return found.reshape(3, *u.shape, prod(shape), -1)[..., member, :]

    weights, means, variances = law(np.linspace(-2, 2, 9))
    size = np.sqrt(np.vecdot(weights, means**2 + variances).mean()) or 1.0

    def features(_: Indices, u: Array) -> Array:
        """These show where the law changes abruptly."""
        weights, means, variances = law(u)
        terms = np.arcsinh(means / size), np.log1p((means**2 + variances) / size**2)
        return np.vecdot(weights, np.array(terms))

    allowed = np.full((2, 1), _ROUGHNESS)
    panels = gaussian_panels(features, lambda _: allowed, np.zeros(1), count=count)
    weights, means, variances = law(panels.u)
    u, weights = np.broadcast_arrays(panels.u[..., None], panels.weights[..., None] * weights)
    power = weights * (means**2 + variances)
    if power[np.abs(u) > _FAR].sum() > _HEAVY * power.sum():
        raise ValueError(
            f"at a variance of {signal:.3g} in z, the responses of {type(channel).__name__} are "
            "too heavy-tailed for the formula: weaken the signal, or use simulate"
        )
    cases = np.array([weights, np.sqrt(signal) * u, means, variances])
    cases = cases[:, weights + power / (power.sum() or 1.0) > _NEGLIGIBLE]
    if merges or not cases[3].any():
        return cases
    (nodes, shares), (weight, z, mean, variance) = hermegauss(_NOISE_NODES), cases[..., None]
    spread = weight * shares / shares.sum(), z, mean + np.sqrt(variance) * nodes, 0.0
    cases = np.reshape(np.broadcast_arrays(*spread), (4, -1))
    return cases[:, cases[0] > _NEGLIGIBLE]
