"""The law of the coefficients, from copies of them in Gaussian noise of known variance."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from spectrisk.arrays import Array
from spectrisk.priors import GaussianMixture

_SMALLEST = 1.2  # the first component beside zero, in standard deviations of the noise
_GROWTH = 1.4
_STEPS = 12


def fit_prior(noisy: Array, tau: float) -> GaussianMixture:
    """The likeliest symmetric mixture of an atom at zero and bumps of geometrically growing size.

    The elastic net's error depends on a coefficient's size alone, so symmetry costs nothing.
    """
    sigma = np.sqrt(tau)
    reach = max(np.abs(noisy).max() / (_SMALLEST * sigma), 1.0)
    sizes = _SMALLEST * sigma * _GROWTH ** np.arange(np.log(reach) / np.log(_GROWTH) + 1)
    means = np.concatenate([[0], sizes, -sizes])
    variances = (means * (_GROWTH - 1) / 2) ** 2
    zero, above, below = np.split(
        softmax(_log_densities(noisy, means, variances + tau), axis=1), [1, 1 + len(sizes)], axis=1
    )
    weights = _likeliest_weights(np.hstack([zero, (above + below) / 2]))
    return GaussianMixture(np.concatenate([weights[:1], *[weights[1:] / 2] * 2]), means, variances)


class Posterior:
    """The law of each coefficient of x₀ given `noisy` = x₀ + N(0, tau): a Gaussian mixture."""

    def __init__(self, prior: GaussianMixture, noisy: Array, tau: float) -> None:
        self.prior, spread = prior, prior.variances + tau
        logs = _log_densities(noisy, prior.means, spread) + np.log(prior.weights)
        gain = prior.variances / spread
        self._shares = softmax(logs, axis=1)
        self._means = prior.means + gain * (noisy[:, None] - prior.means)
        self._variances = gain * tau
        self.mean: Array = np.vecdot(self._shares, self._means)
        self.variance = self.loss(self.mean)[0]  # averaged over the coefficients

    def loss(self, x: Array) -> tuple[float, float]:
        """The mean and the standard deviation of ‖x − x₀‖²/N."""
        miss, left = (self._means - x[:, None]) ** 2, self._variances
        loss = np.vecdot(self._shares, miss + left)
        scatter = (miss + left - loss[:, None]) ** 2 + left * (4 * miss + 2 * left)
        return float(loss.mean()), float(np.sqrt(np.vdot(self._shares, scatter)) / len(x))


def _log_densities(noisy: Array, means: Array, variances: Array) -> Array:
    return -((noisy[:, None] - means) ** 2 / variances + np.log(variances)) / 2


def _likeliest_weights(densities: Array) -> Array:
    """Maximize Σ log(densities @ weights) by Newton steps, each a non-negative least squares."""
    count, components = densities.shape
    weights = np.full(components, 1 / components)
    steps = 0.5 ** np.arange(8)[:, None]
    for _ in range(_STEPS):
        scores = densities / (densities @ weights)[:, None]
        # On the simplex, the quadratic model of the likelihood is −‖(scores − 2) w‖². That is
        # homogeneous, so one row that fixes the scale stands for the constraint.
        system = np.vstack([(scores - 2) / np.sqrt(count), np.ones(components)])
        target = nnls(system, np.append(np.zeros(count), 1), maxiter=100 * components)[0]
        trials = weights + steps * (target / target.sum() - weights)
        likelihoods = np.log(trials @ densities.T + np.finfo(float).tiny).sum(axis=1)
        gain = likelihoods.max() - np.log(densities @ weights).sum()
        weights = trials[likelihoods.argmax()]
        if gain < 1e-4:
            break
    return weights
