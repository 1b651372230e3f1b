"""A curve or grid of models as a flat list of points, which the equations solve all at once."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spectrisk.arrays import Array, Values, require_moderate
from spectrisk.channels import Channel
from spectrisk.eigenvalues import Spectrum
from spectrisk.losses import Loss, require_convex_loss
from spectrisk.parameters import require_known_law
from spectrisk.penalties import Penalty, require_convex
from spectrisk.priors import GaussianMixture

PROBES = np.geomspace(1e-3, 1e3, 13) * [[-1], [1]]  # where a loss's symmetries are tested


def common_shape(shapes: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """The shape of a curve or grid, from those of its parts by name."""
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        names = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise ValueError(f"the shapes of {names} do not broadcast") from None


def flattened(values: Values, shape: tuple[int, ...], trailing: int = 0) -> Array:
    """Broadcast to a curve's shape, with that made one axis. The `trailing` axes are kept."""
    nodes = np.shape(values)[np.ndim(values) - trailing :]
    return np.broadcast_to(values, shape + nodes).reshape(-1, *nodes)


@dataclass(frozen=True)
class Points:
    """Whatever is the same at all points has no axis for the point.

    `units` are the mean eigenvalue, and the squared size of a noisy coefficient. The equations'
    unknowns are relative to them, so that no constant depends on the caller's units.
    """

    spectrum: Spectrum
    prior: GaussianMixture
    penalty: Penalty
    loss: Loss
    binary: bool  # whether y is the sign of z₀ + noise
    noise_weights: Array
    noise_variances: Array
    units: Array

    @classmethod
    def of(
        cls,
        spectrum: Spectrum,
        prior: GaussianMixture,
        penalty: Penalty,
        loss: Loss,
        channel: Channel,
    ) -> tuple[Self, tuple[int, ...]]:
        """The points of a curve or grid, and its shape. Refuses a model outside the theory."""
        require_known_law(prior, channel)
        if penalty.n_coefficients:
            given = " and ".join(penalty.coefficient_parameters)
            raise ValueError(f"the theory needs one penalty for all coefficients: drop {given}")
        if not channel.binary:
            _require_residual(loss)
        shapes = {
            "alpha": np.shape(spectrum.alpha),
            "the prior": prior.shape,
            "the penalty": penalty.shape,
            "the loss": loss.shape,
            "the channel" if channel.binary else "noise_variance": channel.shape,
        }
        shape = common_shape(shapes)

        def flat(values: Values, trailing: int = 0) -> Array:
            return flattened(values, shape, trailing)

        penalty, gain, signal = penalty.map(flat), flat(spectrum.mean), flat(prior.second_moment)
        weights, variances = (flat(values, 1) for values in channel.noise())
        require_moderate("the mean eigenvalue of FᵀF", gain)
        if channel.binary:  # labels have the size 1 whatever the signal's
            power = flat(spectrum.alpha) / gain
            if ((signal == 0) & (np.vecdot(weights, variances == 0) > 0)).any():
                raise ValueError("a signal of 0 has no sign: for random labels, use Sign(flip=0.5)")
        else:
            power = signal + np.vecdot(weights, variances) / gain
        require_moderate("the power of the signal and the noise", power[power != 0])
        require_convex(penalty, np.sqrt(power.min()), 1 / gain.max())
        size = float(np.sqrt(np.median(power * gain / flat(spectrum.alpha)))) or 1.0
        require_convex_loss(loss, np.array([-1.0, 1.0]) * (1 if channel.binary else size), size)
        power = power + penalty.prox(np.zeros_like(gain), 1 / gain) ** 2  # as of a box far from 0
        units = np.stack([gain, np.where(power > 0, power, 1.0)])
        parts = spectrum.map(flat), prior.map(lambda a: flat(a, 1)), penalty, loss.map(flat)
        return cls(*parts, channel.binary, weights, variances, units), shape

    def __len__(self) -> int:
        return self.units.shape[1]

    def __getitem__(self, points: Any) -> Self:
        def pick(values: Array, *_: int) -> Array:
            return values[points]

        return replace(
            self,
            spectrum=self.spectrum.map(pick),
            prior=self.prior.map(pick),
            penalty=self.penalty.map(pick),
            loss=self.loss.map(pick),
            noise_weights=self.noise_weights[points],
            noise_variances=self.noise_variances[points],
            units=self.units[:, points],
        )

    @property
    def noise_variance(self) -> Array:
        return np.vecdot(self.noise_weights, self.noise_variances)

    @property
    def row_length(self) -> Array:
        """The mean squared length of a row of F."""
        return self.units[0] / self.spectrum.alpha

    def __str__(self) -> str:
        """One point's setting."""
        values = {"alpha": self.spectrum.alpha}
        if self.prior.shape or not self.binary:
            values["signal power"] = self.prior.second_moment
        if not self.binary:
            values["noise_variance"] = self.noise_variance
        for part in self.loss, self.penalty:
            values |= {name: getattr(part, name) for name in part.path_parameters}
        return ", ".join(f"{name} = {np.squeeze(value):.6g}" for name, value in values.items())


def _require_residual(loss: Loss) -> None:
    """Refuse a loss whose averages over real responses would take two dimensions."""
    name, loss = type(loss).__name__, loss.map(lambda values: values.reshape(-1, 1, 1))
    if loss.binary:
        raise ValueError(f"the {name} loss needs labels: use channels.Sign or channels.Logistic")
    if type(loss).__module__ == Loss.__module__:
        return
    with np.errstate(all="ignore"):
        at_0, *shifted = (loss.value(np.array(y), y + PROBES) for y in (0.0, 1.0, -3.0))
    if not np.allclose(shifted, at_0, rtol=1e-6, atol=1e-12, equal_nan=True):
        raise ValueError(f"with real responses, the theory needs {name} to depend on y − z alone")
