"""The prior and the noise, each by maximum likelihood from what the other half of VAMP sends."""

from typing import NamedTuple

import numpy as np

from spectrisk.arrays import EPS, Array
from spectrisk.pooling import pools
from spectrisk.priors import LEAST_LOG_ODDS, GaussianMixture
from spectrisk.transforms import Transform
from spectrisk.vamp.iteration import Regression

_STEPS, _FIRST_STEPS = 10, 25  # of EM, from the last fit and from a start
_CLEAR_WIN = 2.0  # nats. A family that took over for less would keep a run cycling
_FEW = 512  # entries of a message, which are not pooled
# The families that compete, as starts for a signal of mean 0 and variance 1: a weight, a mean and
# a variance for each component. The first is the spike, and an atom stays an atom.
_FAMILIES = (
    [(0.7, 0, 0), (0.3, 0, 3)],
    [(0.7, 0, 0), (0.2, 0, 1), (0.1, 0, 8)],
    [(0.3, 0, 0), (0.35, -1, 0.3), (0.35, 1, 0.3)],
    [(0.5, 0, 0), (0.125, -1, 0.5), (0.125, 1, 0.5), (0.2, 0, 0.3), (0.05, 0, 10)],
    [(0.001, 0, 0), (0.5, -1, 0), (0.5, 1, 0)],
    [(0.7, 0, 0), (0.15, -2, 0), (0.15, 2, 0)],
    [(0.2, 0, 0), (0.2, -1.5, 0), (0.2, -0.5, 0), (0.2, 0.5, 0), (0.2, 1.5, 0)],
)


class Fit(NamedTuple):
    """r = x₀ + N(0, tau), for x₀ from a mixture."""

    weights: Array
    means: Array
    variances: Array
    tau: float
    merit: float  # the log-likelihood, less Hannan and Quinn's penalty

    def prior(self, size: int) -> GaussianMixture:
        """Each fitted mean adds its own sampling variance, without which an atom would be exact."""
        doubt = self.tau / (size * self.weights + 1) * (np.arange(len(self.weights)) > 0)
        return GaussianMixture(self.weights, self.means, self.variances + doubt)


class Message:
    """r₁, pooled, and its variance `tau`, which the linear step knows as if from `trust` draws."""

    def __init__(self, r: Array, tau: float, trust: float) -> None:
        found, self.size, self.tau, self.trust = pools(r, _FEW), len(r), tau, trust
        self.centres, self.counts = found.means, found.counts
        self.within = found.sums((r - self.centres[found.labels]) ** 2) / self.counts

    def best_fit(self, last: Fit | None, afresh: bool) -> Fit:
        """The last fit, refined, unless a family that starts afresh does better."""
        fits = [self.refined(*last[:3], _STEPS)] if last else []
        if afresh or not last:
            mean = self.counts @ self.centres / self.size
            total = self.counts @ ((self.centres - mean) ** 2 + self.within) / self.size
            variance = max(float(total) - self.tau, self.tau / 10)
            for family in _FAMILIES:
                weights, means, variances = np.array(family).T
                means = np.append(0, mean + np.sqrt(variance) * means[1:])
                fits.append(self.refined(weights, means, variance * variances, _FIRST_STEPS))
        best = max(fits, key=lambda fit: fit.merit)
        return fits[0] if last and best.merit < fits[0].merit + _CLEAR_WIN else best

    def refined(self, weights: Array, means: Array, variances: Array, steps: int) -> Fit:
        """By EM on the law of r itself, whose components have the variances `variances + tau`."""
        is_atom, tau, trust = variances == 0, self.tau, self.trust + 1
        for _ in range(steps):
            spread = (variances + tau)[:, None]
            odds = np.log(weights[:, None] / np.sqrt(spread)) - self._squares(means) / (2 * spread)
            top = odds.max(axis=0)
            shares = np.exp(np.maximum(odds - top, LEAST_LOG_ODDS))
            total = shares.sum(axis=0)
            shares *= self.counts / total
            mass = shares.sum(axis=1)
            weights, means = mass / self.size, np.append(0, shares[1:] @ self.centres / mass[1:])
            squares = np.vecdot(shares, self._squares(means))
            tau = (squares @ is_atom + trust * self.tau) / (mass @ is_atom + trust)
            variances = np.where(is_atom, 0, np.maximum(squares / mass - tau, EPS * tau))
        ratio = self.tau / tau
        penalty = 2 * np.log(np.log(self.size + 2)) * (3 * len(weights) - is_atom.sum())
        penalty += trust * (ratio - 1 - np.log(ratio))
        likelihood = self.counts @ (top + np.log(total))
        return Fit(weights, means, variances, tau, likelihood - penalty / 2)

    def _squares(self, means: Array) -> Array:
        return (self.centres - means[:, None]) ** 2 + self.within


class LearningRegression(Regression):
    """Its weight is 1/Δ, for Uᵀ(y − Fr₂) ~ N(0, λ/A₂ + Δ) along each singular vector."""

    def __init__(self, F: Transform, y: Array, noise: float, least: float) -> None:
        super().__init__(F, y, 1 / noise)
        self.least, spare = least, F.shape[0] - len(F.s)
        self.unfitted = float(np.sum((y - F.U.matvec(self.scores)) ** 2)) if spare else 0.0
        self.counts, self.values = (
            np.append(self.pools.counts, spare),
            np.append(self.pools.means, 0),
        )

    def observe(self, misfit: Array, A2: float) -> None:
        """Fisher's scoring."""
        excess = (
            np.append(self.pools.sums(misfit**2), self.unfitted) - self.counts * self.values / A2
        )
        noise = 1 / self.weight
        for _ in range(3):
            weights = (noise / (self.values / A2 + noise)) ** 2
            noise = max(weights @ excess / (weights @ self.counts), noise / 2, self.least)
        self.weight = 1 / noise

    def trust(self, A2: float) -> float:
        """2τ₁²/var τ₁, if τ₂ and Δ are both unknown. Equal eigenvalues cannot tell them apart."""
        g, h = self.averages(A2).gains()
        noisy = 1 / (1 + self.values * self.weight / A2)  # the share of noise in each misfit
        share = 1 / (1 + g / h * self.weight / A2)  # and in τ₁
        seen = self.counts.sum()
        mean = self.counts @ noisy / seen
        spread = self.counts @ (noisy - mean) ** 2 / seen
        return float(seen * spread / (spread + (mean - share) ** 2 + EPS**2))
