"""Filters: bounded approximations ζ_λ(t) to 1/t, applied to the eigenvalues of the covariance.

For 0 < t ≤ t_max and every λ > 0, each filter meets the three assumptions of the theory:

    |t ζ_λ(t)| ≤ D,    λ |ζ_λ(t)| ≤ E,    |1 − t ζ_λ(t)| tᵛ ≤ γ(ν) λᵛ for 0 ≤ ν ≤ qualification
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from spectrisk.arrays import Array, Values, bounded


class Filter(ABC):
    """A family of filters. `t` and `lam` broadcast, and `t_max` bounds the spectrum.

    Attributes
    ----------
    qualification, D, E : float
        The constants of the theory, beside `gamma(nu)`.

    Examples
    --------
    >>> class Showalter(sr.spectral.Filter):
    ...     def log_residual(self, t, lam, t_max):
    ...         return -t / lam
    >>> float(Showalter().gain(1.0, lam=1.0).round(3))
    0.632
    """

    qualification = np.inf  # the largest power of λ at which the bias can fall
    D = E = 1.0
    # Whether a few ridge filters add up to this one, which makes leave-one-out exact and quick.
    # Such a filter must be hashable, and depend on t, λ and t_max only through their ratios.
    is_smooth = False

    @abstractmethod
    def log_residual(self, t: Values, lam: Values, t_max: float) -> Array:
        """log(1 − t ζ_λ(t)), which stays accurate at both ends of the spectrum."""

    def gain(self, t: Values, lam: Values, t_max: float = 1.0) -> Array:
        """t ζ_λ(t): the share of a component of y that the fit keeps."""
        gains = -np.expm1(self.log_residual(t, lam, t_max))
        if not (np.isfinite(gains) & (t >= 0) & (lam > 0)).all():
            raise ValueError(f"{self!r} is not finite here: it needs t ≥ 0 and lam > 0")
        return gains

    def __call__(self, t: Values, lam: Values, t_max: float = 1.0) -> Array:
        """ζ_λ(t), for t > 0."""
        return self.gain(t, lam, t_max) / bounded("t", t, strict=True)

    def gamma(self, nu: float) -> float:
        """The constant γ(ν) of the residual's bound: infinite past the qualification."""
        return 1.0 if nu <= self.qualification else np.inf


@dataclass(frozen=True)
class Tikhonov(Filter):
    """Ridge regression: ζ_λ(t) = 1/(t + λ).

    Examples
    --------
    >>> float(sr.spectral.Tikhonov()(3.0, lam=1.0))
    0.25
    """

    qualification, is_smooth = 1.0, True

    def log_residual(self, t: Values, lam: Values, t_max: float) -> Array:
        return -np.log1p(t / lam)


@dataclass(frozen=True)
class IteratedTikhonov(Filter):
    """Ridge regression on its own residuals, `iterations` fits in all.

    Parameters
    ----------
    iterations : int

    Examples
    --------
    >>> float(sr.spectral.IteratedTikhonov(2).gain(1.0, lam=1.0))
    0.75
    """

    iterations: int = 3
    is_smooth = True

    def __post_init__(self) -> None:
        if not isinstance(self.iterations, Integral) or self.iterations < 1:
            raise ValueError(f"iterations must be a positive integer, got {self.iterations!r}")
        for constant in "qualification", "E":
            object.__setattr__(self, constant, float(self.iterations))

    def log_residual(self, t: Values, lam: Values, t_max: float) -> Array:
        return self.iterations * Tikhonov().log_residual(t, lam, t_max)


@dataclass(frozen=True)
class Cutoff(Filter):
    """Principal component regression: ζ_λ(t) = 1/t where t ≥ λ, and 0 elsewhere.

    Examples
    --------
    >>> sr.spectral.Cutoff()(np.array([4.0, 0.5]), lam=1.0) + 0
    array([0.25, 0.  ])
    """

    def log_residual(self, t: Values, lam: Values, t_max: float) -> Array:
        return np.where(t >= lam, -np.inf, 0.0)


@dataclass(frozen=True)
class Landweber(Filter):
    """Gradient descent from 0, in closed form: k = ⌈t_max/λ⌉ steps of length 1/(kλ).

    The steps add up to 1/λ, so every λ has a filter of its own, also above t_max.

    Examples
    --------
    >>> float(sr.spectral.Landweber().gain(0.5, lam=0.5, t_max=1.0))
    0.75
    """

    is_smooth = True

    def log_residual(self, t: Values, lam: Values, t_max: float) -> Array:
        steps = np.ceil(t_max / lam)
        with np.errstate(divide="ignore"):
            return steps * np.log1p(-np.minimum(t / (steps * lam), 1.0))

    def gamma(self, nu: float) -> float:
        return (nu / np.e) ** nu


FILTERS: dict[str, Filter] = {
    "landweber": Landweber(),
    "tikhonov": Tikhonov(),
    "iterated-tikhonov": IteratedTikhonov(),
    "cutoff": Cutoff(),
}


def as_filter(filter: Filter | str) -> Filter:
    """The filter itself, or the one of that name."""
    if isinstance(filter, Filter):
        return filter
    if filter not in FILTERS:
        raise ValueError(f"filter must be a Filter or one of {', '.join(FILTERS)}, got {filter!r}")
    return FILTERS[filter]
