"""A path of elastic nets, as flat arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spectrisk.arrays import TINY, Array, Flags, Values
from spectrisk.penalties import ElasticNet


@dataclass(eq=False, slots=True)
class Nets:
    """The penalties Σᵢ weightsᵢ (λ₁|xᵢ| + λ₂xᵢ²/2). Indexing picks some of them, or one."""

    l1: Array
    l2: Array
    weights: Array
    is_plain: bool  # no weights were given, so they are all 1

    @classmethod
    def of(
        cls, l1: Values, l2: Values, weights: Array | None, shape: tuple[int, ...], N: int
    ) -> Self:
        """From strengths that broadcast to `shape`."""
        zeros, ones = np.zeros(shape), np.ones(N)
        is_plain = weights is None
        weights = ones if weights is None else ones * weights
        return cls((l1 + zeros).ravel(), (l2 + zeros).ravel(), weights, is_plain)

    def __len__(self) -> int:
        return len(self.l1)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.l1[index], self.l2[index], self.weights, self.is_plain)

    def on(self, columns: Flags) -> Self:
        """The same penalties, for some of the coefficients."""
        return type(self)(self.l1, self.l2, self.weights[columns], self.is_plain)

    def penalty(self, index: int) -> ElasticNet:
        return ElasticNet(self.l1[index], self.l2[index], self.weights)

    @np.errstate(over="ignore")
    def strength(self, correlation: Array) -> Array:
        """|correlation| over each coefficient's ℓ₁ threshold. Above 1, a zero violates KKT."""
        return np.abs(correlation) / (self.l1[..., None] * self.weights + TINY)
