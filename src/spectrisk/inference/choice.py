"""What choosing a penalty gives, whether by the formula or by cross-validation."""

from dataclasses import dataclass
from typing import NamedTuple

from spectrisk.arrays import Array


class Curve(NamedTuple):
    """An error against λ₁, which descends, at the chosen λ₂."""

    l1: Array
    error: Array


@dataclass(frozen=True)
class Choice:
    """A penalty, the curve that it was chosen from, and the fit there."""

    l1: float
    l2: float
    curve: Curve
    x: Array
    noise_variance: float
