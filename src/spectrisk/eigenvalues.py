"""Laws of the eigenvalues of FᵀF, as quadrature rules.

The theory integrates rational functions of λ with a pole at −A₂, where A₂ may be tiny. Every rule
here is therefore fine on a logarithmic scale, and good to about 1e-11 for any A₂ above RESOLUTION.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.polynomial import chebyshev, legendre

from spectrisk.arrays import Array, Flags, Values, weighted_sum

RESOLUTION = 1e-22  # relative to the largest eigenvalue
# In log λ the pole lies π away from the axis, so 16 nodes resolve a panel of width 2 to rounding.
_CHEBYSHEV_NODES, _PANEL_WIDTH = 16, 2.0


@dataclass(frozen=True)
class Spectrum:
    """The nonzero eigenvalues along the last axis; leading axes are points of a curve."""

    values: Array
    weights: Array  # sum to one
    rank: Values  # the fraction of the N eigenvalues that are not zero
    alpha: Values
    touches_zero: bool | Flags  # whether zero is a limit of the nonzero eigenvalues

    @classmethod
    def of(cls, values: Array, weights: Array, rank: Values, alpha: Values, lowest: Values) -> Self:
        """The spectrum with these unnormalized weights and this lower edge."""
        weights = weights / weights.sum(axis=-1, keepdims=True)
        return cls(values, weights, rank, alpha, lowest == 0)

    def average(self, nonzero: Array, at_zero: Values = 0.0) -> Values:
        """⟨g⟩ over all N eigenvalues, given g at `values` and g(0)."""
        return self.rank * weighted_sum(nonzero, self.weights) + (1 - self.rank) * at_zero

    @property
    def mean(self) -> Values:
        return self.average(self.values)

    @property
    def reaches_zero(self) -> bool | Flags:
        """Whether zero is an eigenvalue or a limit of them."""
        return (self.rank < 1) | self.touches_zero

    @property
    def sizes(self) -> Any:
        """The number of nodes that each point needs."""
        return self.weights.shape[-1] - np.argmax(self.weights[..., ::-1] != 0, axis=-1)

    def trimmed(self) -> Self:
        """Without the padding that no point needs."""
        needed = slice(np.max(self.sizes))
        return replace(self, values=self.values[..., needed], weights=self.weights[..., needed])

    def map(self, change: Callable[[Array, int], Array]) -> Self:
        """A copy with `change(array, trailing_axes)` applied to whatever varies along the curve."""
        trailing = {"values": 1, "weights": 1, "rank": 0, "alpha": 0, "touches_zero": 0}
        varying = {name: n for name, n in trailing.items() if np.ndim(getattr(self, name)) > n}
        changed: dict[str, Any] = {k: change(getattr(self, k), n) for k, n in varying.items()}
        return replace(self, **changed)


@cache
def gauss_legendre(count: int) -> tuple[Array, Array]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def graded(scale: Values) -> tuple[Array, Array]:
    """A rule on [0, 1] for integrands that vary on every scale down to `scale` near 0."""
    scale = np.clip(scale, np.sqrt(RESOLUTION) / 100, 1.0)[..., None]
    length = np.arcsinh(1 / scale)  # x = scale · sinh(t) is linear near 0, and then geometric
    # About five nodes for each unit of t, rounded up so that few rules need caching. Along a
    # curve, the shorter rules are padded with nodes of no weight.
    counts = 16 * np.ceil(1.5 + length[..., 0] / 3).astype(int)
    nodes, weights = np.zeros((2, *counts.shape, counts.max()))
    for count in np.unique(counts):
        rule = np.pad(gauss_legendre(count), [(0, 0), (0, counts.max() - count)])
        nodes[counts == count], weights[counts == count] = np.where(rule[1], rule[0], 0.5), rule[1]
    return scale * np.sinh(length * nodes), scale * length * np.cosh(length * nodes) * weights


def between_edges(low: Values, high: Values) -> tuple[Array, Array]:
    """Nodes λ and weights dλ on [low, high], for a density with square-root edges."""
    angle, weights = graded(np.sqrt(low / high))
    low, high = np.asarray(low)[..., None], np.asarray(high)[..., None]
    values = low + (high - low) * np.sin(np.pi / 2 * angle) ** 2
    return values, weights * (high - low) * np.pi / 2 * np.sin(np.pi * angle)


def quantile_rule() -> tuple[Array, Array]:
    """Probabilities and weights that integrate a quantile function, however steep at its ends."""
    # Panels of 1/256 in the middle, which halve towards each end until rounding stops them.
    tail = 2.0 ** np.arange(-48, -8)
    edges = np.concatenate([[0], tail, np.arange(1, 256) / 256, 1 - tail[::-1], [1]])
    nodes, weights = gauss_legendre(8)
    widths = np.diff(edges)[:, None]
    return (edges[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel()


def condensed(values: Array, weights: Array) -> tuple[Array, Array]:
    """An equivalent rule of a few hundred nodes at most, in time linear in `len(values)`.

    On each panel of log λ the weights move to Chebyshev nodes, keeping every polynomial moment.
    """
    logs = np.log(values)
    span = max(np.ptp(logs), 1e-12)
    panels = int(np.ceil(span / _PANEL_WIDTH))
    if len(values) <= panels * _CHEBYSHEV_NODES:
        return values, weights
    position = (logs - logs.min()) / span * panels
    panel = np.minimum(position.astype(int), panels - 1)
    basis = chebyshev.chebvander(2 * (position - panel) - 1, _CHEBYSHEV_NODES - 1)
    moments = [np.bincount(panel, weights * column, panels) for column in basis.T]
    nodes = chebyshev.chebpts1(_CHEBYSHEV_NODES)
    moved = np.linalg.solve(chebyshev.chebvander(nodes, _CHEBYSHEV_NODES - 1).T, moments)
    position = np.arange(panels) + (nodes[:, None] + 1) / 2
    return np.exp(logs.min() + position * span / panels).ravel(), moved.astype(float).ravel()
