"""The formulas of the first three parts, which the draws and the figure share."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from spectrisk.arrays import Array, Flags
from spectrisk.ensembles import Correlated, Ensemble, Gaussian
from spectrisk.paper.studies.planning import Limit, Rates
from spectrisk.penalties import Lasso, Ridge
from spectrisk.priors import Fixed, GaussBernoulli
from spectrisk.spectral.testbeds import Problem, RandomSigns
from spectrisk.theory import Optimum, optimize, predict

PENALTIES = {"LASSO": Lasso(1), "ridge": Ridge(1)}
_SECTIONS, _ROUNDS = 12, 3  # locate a boundary to 1/12³


def donoho_tanner(rho: ArrayLike) -> Array:
    """The α above which the least ℓ₁ norm is x₀'s: the least risk of soft thresholding."""
    t, rho = np.linspace(0, 4, 4001), np.asarray(rho)[..., None]
    tail = (1 + t**2) * ndtr(-t) - t * np.exp(-(t**2) / 2) / np.sqrt(2 * np.pi)
    return np.min(rho * (1 + t**2) + 2 * (1 - rho) * tail, axis=-1)


def boundary(recovers: Callable[[Array], Flags], count: int) -> Array:
    """For each of `count` priors, the α in (0, 1) above which `recovers` holds."""
    low, width = np.zeros(count), 1.0
    for _ in range(_ROUNDS):
        width /= _SECTIONS
        low += width * np.sum(~recovers(low + width * np.c_[1:_SECTIONS]), axis=0)
    return low + width / 2


def design(alpha: ArrayLike) -> Ensemble:
    return Gaussian(np.asarray(alpha, dtype=float)).with_unit_rows()


def tuned(limit: Limit, name: str, alpha: ArrayLike) -> Optimum:
    return optimize(design(alpha), GaussBernoulli(limit.rho), PENALTIES[name], limit.noise_variance)


def told_the_support(limit: Limit, alpha: ArrayLike) -> Array:
    """The least error if x₀'s support is known: that of ridge on those ρN columns alone."""
    rows, noise = design(np.divide(alpha, limit.rho)), limit.noise_variance / limit.rho
    return limit.rho * np.asarray(predict(rows, GaussBernoulli(1), Ridge(noise), noise).mse)


def source(rates: Rates, r: float) -> Problem:
    """A test bed's eigenvalues and truth. On Gaussian rows the truth's signs do not matter."""
    bed = RandomSigns(r=r, s=rates.s, n_features=rates.n_features)
    return bed.sample(1, 0, np.random.default_rng(0))


def best_ridge(rates: Rates, r: float, n_samples: ArrayLike) -> Optimum:
    """The eigenvalues sum to 1, so unit rows have just that covariance."""
    problem, alpha = source(rates, r), np.divide(n_samples, rates.n_features)
    rows = Correlated(alpha, problem.eigenvalues).with_unit_rows()
    signal = Fixed(problem.truth)
    return optimize(rows, signal, Ridge(1), rates.noise_variance, objective="test_error")
