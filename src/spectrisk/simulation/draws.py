"""The problems (F, x₀, y) of one model at one size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from spectrisk.arrays import Array
from spectrisk.channels import Channel, GaussianNoise
from spectrisk.ensembles import Ensemble, Fixed, Orthogonal, Rotated, haar
from spectrisk.losses import Loss
from spectrisk.priors import GaussianMixture

_ENTRIES_AT_ONCE = 2**18  # of the matrices that are formed together: they stay in the cache
_FRESH = 2  # rows for each column, on which a draw with a teacher is tested


class Problems(NamedTuple):
    """Several draws, along the first axis."""

    F: Array  # if reduced, with as few as min(M, N) rows
    x0: Array
    y: Array
    unexplained: Array  # the squared noise in the rows that the reduction leaves out


class Draws(NamedTuple):
    """`Problems` as they are kept: F is the first rows of `basis`, each times its scale."""

    basis: Array  # a matrix for each draw, or one for all
    scales: Array
    x0: Array
    y: Array
    unexplained: Array
    fresh: Array  # with a teacher, further rows of the same draw, with y as a last column

    def problems(self, which: slice = slice(None)) -> Problems:
        basis, scales = self.basis[which] if len(self.basis) > 1 else self.basis, self.scales[which]
        F = scales[..., None] * basis[:, : scales.shape[1]]
        return Problems(F, self.x0[which], self.y[which], self.unexplained[which])

    def in_turn(self) -> Iterator[Problems]:
        step = max(1, _ENTRIES_AT_ONCE // self.basis[0].size)
        return (self.problems(slice(k, k + step)) for k in range(0, len(self.y), step))


def reducible(loss: Loss, channel: Channel) -> bool:
    """Whether the law of x̂ depends on F through FᵀF alone. Otherwise its left vectors matter."""
    return loss.is_squared and type(channel) is GaussianNoise


@dataclass(frozen=True, eq=False)
class Source:
    """The law of (F, x₀, y). If `reduced`, F may be any matrix whose FᵀF has the right law."""

    design: Ensemble
    prior: GaussianMixture
    channel: Channel
    n_features: int
    reduced: bool

    def __post_init__(self) -> None:
        object.__setattr__(self, "reduced", self.reduced and self.design.can_be_reduced)

    @property
    def has_known_law(self) -> bool:
        """Whether means over the draws can be had in closed form."""
        return all(part.has_known_law for part in (self.design, self.prior, self.channel))

    @cached_property
    def n_samples(self) -> int:
        return self.design.n_samples(self.n_features)

    @cached_property
    def n_rows(self) -> int:
        """Of the matrices that are drawn."""
        return self.design.n_reduced(self.n_features) if self.reduced else self.n_samples

    @property
    def is_diagonalized(self) -> bool:
        """Whether F is D Vᵀ, with the singular values D as its scales."""
        return self.reduced and isinstance(self.design, Rotated)

    @property
    def is_constant(self) -> bool:
        """Whether every draw has the same basis. Where FᵀF is the identity, so may F be."""
        whole = self.reduced and self.n_rows == self.n_features
        return type(self.design) is Fixed or (whole and type(self.design) is Orthogonal)

    def draw(self, rngs: Sequence[Generator], rotations: Array | None = None) -> Draws:
        """One draw for each generator. `rotations` may give each its Vᵀ, of at least `n_rows`."""
        design, N, rows = self.design, self.n_features, self.n_rows
        if design.has_teacher:
            return Draws(*map(np.array, zip(*map(self._with_teacher, rngs), strict=True)))
        if self.is_constant:
            basis = (design.matrix if isinstance(design, Fixed) else np.eye(N))[None]
        elif self.is_diagonalized:
            basis = rotate(rows, N, rngs) if rotations is None else rotations
        else:
            sample = design.sample_reduced if self.reduced else design.sample
            basis = np.fromiter((sample(N, rng) for rng in rngs), (float, (rows, N)), len(rngs))
        scales, x0 = np.ones((len(rngs), rows)), np.empty((len(rngs), N))
        y, unexplained, z = np.empty_like(scales), np.empty(len(rngs)), np.zeros(self.n_samples)
        for k, rng in enumerate(rngs):
            if self.reduced and isinstance(design, Rotated):
                scales[k] = design.draw_singular_values(rows, rng)
            x0[k] = self.prior.sample(N, rng)
            z[:rows] = scales[k] * (basis[k % len(basis), :rows] @ x0[k])
            responses = self.channel.sample(z, rng)
            y[k], unexplained[k] = responses[:rows], responses[rows:] @ responses[rows:]
        return Draws(basis, scales, x0, y, unexplained, np.empty((len(rngs), 0, N + 1)))

    def _with_teacher(self, rng: Generator) -> tuple[Array, ...]:
        """One draw. No coefficient is the true one here, so x₀ is left at 0."""
        M, N = self.n_samples, self.n_features
        F, teacher = self.design.sample_with_teacher(N, M + _FRESH * N, rng)
        y = self.channel.sample(teacher @ self.prior.sample(teacher.shape[1], rng), rng)
        return F[:M], np.ones(M), np.zeros(N), y[:M], np.zeros(()), np.c_[F[M:], y[M:]]


def rotate(rows: int, n_features: int, rngs: Sequence[Generator]) -> Array:
    """The first rows of a Haar matrix for each generator. They do not depend on their number."""
    matrices = (haar(n_features, rows, rng).T for rng in rngs)
    return np.fromiter(matrices, (float, (rows, n_features)), len(rngs))
