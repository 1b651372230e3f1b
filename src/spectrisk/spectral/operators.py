"""Inverse learning: y = (Af)(x) + noise, where (Af)(x) = ∫ a(x, u) f(u) du.

This is kernel regression with k(x, x′) = ∫ a(x, u) a(x′, u) du. The coefficients c that predict y
as Σ cᵢ k(xᵢ, ·) also give the unknown itself, f = Σ cᵢ a(xᵢ, ·).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spectrisk.arrays import Array, bounded, finite


class Operator(ABC):
    """A linear operator on square-integrable functions, observed at points x.

    Examples
    --------
    >>> class Slope(sr.spectral.Operator):  # (Af)(x) = x ∫₀¹ f
    ...     def representers(self, x, u):
    ...         return np.outer(x, np.ones(len(u)))
    ...     def kernel(self, x, other):
    ...         return np.outer(x, other)
    >>> sr.LepskiiRegressor(Slope()).fit([[1], [2], [3]], [2, 4, 6]).reconstruct([0.5]).round(6)
    array([2.])
    """

    @abstractmethod
    def representers(self, x: ArrayLike, u: ArrayLike) -> Array:
        """The matrix a(xᵢ, uⱼ)."""

    @abstractmethod
    def kernel(self, x: ArrayLike, other: ArrayLike) -> Array:
        """The matrix k(xᵢ, otherⱼ)."""


def _points(name: str, values: ArrayLike) -> Array:
    points = np.atleast_1d(finite(name, values))
    if points.size != len(points):
        raise ValueError(f"{name} must be a vector or a single column, got shape {points.shape}")
    return points.ravel()


@dataclass(frozen=True)
class Integration(Operator):
    """(Af)(x) is the integral of f from `start` to x, so learning f is differentiating y.

    Parameters
    ----------
    start : float
        At most the smallest x.

    Examples
    --------
    >>> sr.spectral.Integration().kernel([0.2, 0.9], [0.5]).ravel()
    array([0.2, 0.5])
    """

    start: float = 0.0

    def representers(self, x: ArrayLike, u: ArrayLike) -> Array:
        return np.greater_equal.outer(self._lengths("x", x), self._lengths("u", u)).astype(float)

    def kernel(self, x: ArrayLike, other: ArrayLike) -> Array:
        return np.minimum.outer(self._lengths("x", x), self._lengths("x", other))

    def _lengths(self, name: str, values: ArrayLike) -> Array:
        return np.subtract(bounded(name, _points(name, values), self.start), self.start)


@dataclass(frozen=True)
class IntegralOperator(Operator):
    """Any a(x, u) that broadcasts, integrated over [low, high] by the midpoint rule.

    Parameters
    ----------
    a : callable
    low, high : float
    nodes : int
        The points of the midpoint rule.

    Examples
    --------
    >>> sr.spectral.IntegralOperator(lambda x, u: x * u).kernel([1], [3]).round(4)
    array([[1.]])
    """

    a: Callable[[Array, Array], Array]
    low: float = 0.0
    high: float = 1.0
    nodes: int = 1000

    def __post_init__(self) -> None:
        bounded("high", self.high, self.low, strict=True)
        bounded("nodes", self.nodes, 1)

    def representers(self, x: ArrayLike, u: ArrayLike) -> Array:
        u = np.asarray(bounded("u", _points("u", u), self.low, self.high))
        return finite("a(x, u)", self.a(*np.broadcast_arrays(_points("x", x)[:, None], u)), ndim=2)

    def kernel(self, x: ArrayLike, other: ArrayLike) -> Array:
        width = (self.high - self.low) / self.nodes
        u = self.low + width * (np.arange(self.nodes) + 0.5)
        features = self.representers(x, u)
        return width * (features @ (features if other is x else self.representers(other, u)).T)
