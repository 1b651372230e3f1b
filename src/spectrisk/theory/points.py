"""A curve or grid of models as a flat list of points, which the equations solve all at once."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spectrisk.arrays import Array, Values, require_moderate
from spectrisk.channels import Channel, GaussianNoise
from spectrisk.eigenvalues import Spectrum
from spectrisk.losses import Loss
from spectrisk.parameters import require_known_law
from spectrisk.penalties import Penalty, require_convex
from spectrisk.priors import GaussianMixture
from spectrisk.theory.responses import Responses, flattened


def common_shape(shapes: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """The shape of a curve or grid, from those of its parts by name."""
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        names = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise ValueError(f"the shapes of {names} do not broadcast") from None


def model_shape(
    alpha: Values, prior: GaussianMixture, penalty: Penalty, loss: Loss, channel: Channel
) -> tuple[int, ...]:
    """The shape of a model's curve or grid."""
    shapes = {"alpha": np.shape(alpha), "the prior": prior.shape, "the penalty": penalty.shape}
    name = "noise_variance" if isinstance(channel, GaussianNoise) else "the channel"
    return common_shape(shapes | {"the loss": loss.shape, name: channel.shape})


@dataclass(frozen=True)
class Points:
    """Whatever is the same at all points has no axis for the point.

    `units` are the mean eigenvalue, and the squared size of a noisy coefficient. The equations'
    unknowns are relative to them, so that no constant depends on the caller's units.
    """

    spectrum: Spectrum
    prior: GaussianMixture
    penalty: Penalty
    responses: Responses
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
            raise ValueError(
                f"on an invariant design the theory needs one penalty for all coefficients: drop "
                f"{given}, or use ensembles.Correlated"
            )
        shape = model_shape(spectrum.alpha, prior, penalty, loss, channel)

        def flat(values: Values, trailing: int = 0) -> Array:
            return flattened(values, shape, trailing)

        penalty, gain, signal = penalty.map(flat), flat(spectrum.mean), flat(prior.second_moment)
        require_moderate("the mean eigenvalue of FᵀF", gain)
        alpha = flat(spectrum.alpha)
        responses = Responses.of(loss, channel, signal * (gain / alpha), shape)
        if responses.is_additive:
            power = signal + responses.noise_variance / gain
        else:  # the responses set the size of x̂, whatever the signal's
            power = responses.size**2 * alpha / gain
        require_moderate("the power of the signal and the noise", power[power != 0])
        require_convex(penalty, np.sqrt(power.min()), 1 / gain.max())
        responses.require_convex()
        power = power + penalty.prox(np.zeros_like(gain), 1 / gain) ** 2  # as of a box far from 0
        units = np.stack([gain, np.where(power > 0, power, 1.0)])
        prior = prior.map(lambda values: flat(values, 1))
        return cls(spectrum.map(flat), prior, penalty, responses, units), shape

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
            responses=self.responses[points],
            units=self.units[:, points],
        )

    @property
    def loss(self) -> Loss:
        return self.responses.loss

    @property
    def noise_variance(self) -> Array:
        return self.responses.noise_variance

    @property
    def row_length(self) -> Array:
        """The mean squared length of a row of F."""
        return self.units[0] / self.spectrum.alpha

    def __str__(self) -> str:
        """One point's setting."""
        return described(self.spectrum.alpha, self.prior, self.penalty, self.responses)


def described(alpha: Values, prior: GaussianMixture, penalty: Penalty, given: Responses) -> str:
    """One point's setting, for an error that names it."""
    values = {"alpha": alpha}
    if prior.shape or not given.binary:
        values["signal power"] = prior.second_moment
    if given.is_additive:
        values["noise_variance"] = given.noise_variance
    for part in given.loss, penalty:
        values |= {name: getattr(part, name) for name in part.path_parameters}
    return ", ".join(f"{name} = {np.squeeze(value):.6g}" for name, value in values.items())
