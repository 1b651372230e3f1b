"""The prior and the noise, by maximum likelihood: the prior from r₁, and the noise from y − Fr₂."""

from typing import NamedTuple

import numpy as np

from spectrisk.arrays import EPS, TINY, Array
from spectrisk.pooling import pools
from spectrisk.priors import LEAST_LOG_ODDS, GaussianMixture
from spectrisk.transforms import Transform
from spectrisk.vamp.iteration import Regression

_STEPS, _FIRST_STEPS = 10, 25  # of EM, from the previous fit and from starting values
_MIN_GAIN = 2.0  # in the criterion, to change the family: without it, a run can cycle
_FEW = 512  # up to this many entries of r₁ are not binned
# The candidate families, as EM's starting (weight, mean, variance) for a standardized signal. The
# first component is the spike, which stays at 0. A variance of 0 stays 0.
_FAMILIES = (
    [(0.7, 0, 0), (0.3, 0, 3)],
    [(0.7, 0, 0), (0.2, 0, 1), (0.1, 0, 8)],
    [(0.3, 0, 0), (0.35, -1, 0.3), (0.35, 1, 0.3)],
    [(0.5, 0, 0), (0.125, -1, 0.5), (0.125, 1, 0.5), (0.2, 0, 0.3), (0.05, 0, 10)],
    [(0.001, 0, 0), (0.5, -1, 0), (0.5, 1, 0)],
    [(0.7, 0, 0), (0.15, -2, 0), (0.15, 2, 0)],
    [(0.2, 0, 0), (0.2, -1.5, 0), (0.2, -0.5, 0), (0.2, 0.5, 0), (0.2, 1.5, 0)],
    [(0.001, 0, 0), (0.7, 0, 0), (0.3, 0, 3)],  # sparse departures from a baseline
)


def origin_near(mean: float, deviation: float) -> float:
    """The mean, rounded towards 0 to a multiple of the deviation. So a centred signal gets 0."""
    return float(mean - np.fmod(mean, deviation + TINY))


class PriorFit(NamedTuple):
    """r = x₀ + N(0, tau), for x₀ from a mixture."""

    weights: Array
    means: Array
    variances: Array
    tau: float
    criterion: float  # the log-likelihood, less Hannan and Quinn's penalty

    def prior(self, size: int) -> GaussianMixture:
        """Each component is widened by its mean's sampling variance, so `mse` includes that."""
        sampling = self.tau / (size * self.weights + 1) * (np.arange(len(self.weights)) > 0)
        return GaussianMixture(self.weights, self.means, self.variances + sampling)


class PriorLearner:
    """Fits priors to binned r₁. `tau` estimates its noise with `tau_dof` degrees of freedom."""

    def __init__(self, r: Array, tau: float, tau_dof: float) -> None:
        origin = origin_near(r.mean(), r.std())  # where the bins are narrowest
        found, self.size, self.tau, self.tau_dof = pools(r - origin, _FEW), len(r), tau, tau_dof
        self.centres, self.counts = found.means + origin, found.counts
        self.within = found.sums((r - self.centres[found.labels]) ** 2) / self.counts

    def best_fit(self, last: PriorFit | None, reselect: bool) -> PriorFit:
        """Update the previous fit. With `reselect`, compare it with a new fit of each family."""
        fits = [self.em(*last[:3], _STEPS)] if last else []
        if reselect or not last:
            mean = self.counts @ self.centres / self.size
            total = self.counts @ ((self.centres - mean) ** 2 + self.within) / self.size
            variance = max(float(total) - self.tau, self.tau / 10)
            for family in _FAMILIES:
                weights, means, variances = np.array(family).T
                means = np.append(0, mean + np.sqrt(variance) * means[1:])
                fits.append(self.em(weights, means, variance * variances, _FIRST_STEPS))
        best = max(fits, key=lambda fit: fit.criterion)
        return fits[0] if last and best.criterion < fits[0].criterion + _MIN_GAIN else best

    def em(self, weights: Array, means: Array, variances: Array, steps: int) -> PriorFit:
        """By EM on the law of r itself, whose components have the variances `variances + tau`."""
        is_atom, tau, tau_dof = variances == 0, self.tau, self.tau_dof + 1
        for _ in range(steps):
            spread = (variances + tau)[:, None]
            log_joint = np.log(weights[:, None] / np.sqrt(spread)) - self._squares(means) / (
                2 * spread
            )
            top = log_joint.max(axis=0)
            shares = np.exp(np.maximum(log_joint - top, LEAST_LOG_ODDS))
            total = shares.sum(axis=0)
            shares *= self.counts / total
            mass = shares.sum(axis=1)
            weights, means = mass / self.size, np.append(0, shares[1:] @ self.centres / mass[1:])
            squares = np.vecdot(shares, self._squares(means))
            tau = (squares @ is_atom + tau_dof * self.tau) / (mass @ is_atom + tau_dof)
            variances = np.where(is_atom, 0, np.maximum(squares / mass - tau, EPS * tau))
        ratio = self.tau / tau
        penalty = 2 * np.log(np.log(self.size + 2)) * (3 * len(weights) - is_atom.sum())
        penalty += tau_dof * (ratio - 1 - np.log(ratio))
        likelihood = self.counts @ (top + np.log(total))
        return PriorFit(weights, means, variances, tau, likelihood - penalty / 2)

    def _squares(self, means: Array) -> Array:
        return (self.centres - means[:, None]) ** 2 + self.within


class NoiseLearner(Regression):
    """A linear step that estimates Δ = 1/weight, from Uᵀ(y − Fr₂) ~ N(0, λ/A₂ + Δ)."""

    def __init__(self, F: Transform, y: Array, noise: float, least_noise: float) -> None:
        super().__init__(F, y, 1 / noise)
        self.least_noise, nullity = least_noise, F.shape[0] - len(F.s)
        self.outside_range = float(np.sum((y - F.U.matvec(self.scores)) ** 2)) if nullity else 0.0
        self.counts, self.values = (
            np.append(self.pools.counts, nullity),
            np.append(self.pools.means, 0),
        )

    def update_weight(self, residual: Array, A2: float) -> None:
        """Three steps of Fisher scoring in Δ."""
        excess = (
            np.append(self.pools.sums(residual**2), self.outside_range)
            - self.counts * self.values / A2
        )
        noise = 1 / self.weight
        for _ in range(3):
            weights = (noise / (self.values / A2 + noise)) ** 2
            noise = max(weights @ excess / (weights @ self.counts), noise / 2, self.least_noise)
        self.weight = 1 / noise

    def tau_dof(self, A2: float) -> float:
        """2τ₁²/var τ₁, if τ₂ and Δ are both estimated. It is 0 if all eigenvalues are equal."""
        g, h = self.averages(A2).gains()
        noisy = 1 / (1 + self.values * self.weight / A2)  # Δ's share of each residual's variance
        share = 1 / (1 + g / h * self.weight / A2)  # and of τ₁
        rows = self.counts.sum()
        mean = self.counts @ noisy / rows
        spread = self.counts @ (noisy - mean) ** 2 / rows
        return float(rows * spread / (spread + (mean - share) ** 2 + EPS**2))
