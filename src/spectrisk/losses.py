"""Convex losses g(y, z), which compare a response y with its fitted value z = (Fx)ᵢ."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from spectrisk.arrays import Array


class Loss(ABC):
    """A function g(y, z) that is convex in z. Its methods are elementwise."""

    @abstractmethod
    def value(self, y: Array, z: Array) -> Array:
        """g(y, z)."""

    @abstractmethod
    def derivative(self, y: Array, z: Array) -> Array:
        """∂g/∂z. At a minimizer, it is the solution of the dual problem."""

    @abstractmethod
    def fenchel_gap(self, y: Array, z: Array, slope: Array) -> Array:
        """g(y, z) + g*(y, slope) − slope · z, the loss's share of a duality gap.

        It is 0 where `slope` is the derivative. The conjugate g* alone would not do: the three
        terms are far larger than their sum.
        """


@dataclass(frozen=True)
class Squared(Loss):
    """(y − z)²/2.

    Examples
    --------
    >>> sr.losses.Squared().value(np.array([1.0, 3.0]), np.zeros(2))
    array([0.5, 4.5])
    """

    def value(self, y: Array, z: Array) -> Array:
        return (y - z) ** 2 / 2

    def derivative(self, y: Array, z: Array) -> Array:
        return z - y

    def fenchel_gap(self, y: Array, z: Array, slope: Array) -> Array:
        return (z - y - slope) ** 2 / 2
