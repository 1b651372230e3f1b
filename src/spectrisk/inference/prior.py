"""The law of the coefficients, from copies of them in Gaussian noise of known variance."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from spectrisk.arrays import Array
from spectrisk.priors import GaussianMixture

_SMALLEST = 1.2  # the first component beside zero, in standard deviations of the noise
_GROWTH = 1.4
_HIDDEN = 2  # so many bumps lie within two standard deviations of the noise
_STEPS, _SETTLED = 30, 1e-2  # Newton steps, and the gain in log-likelihood that ends them
_JITTER = 1e-8  # components far from all the data have equal scores


def fit_prior(noisy: Array, tau: float, frugal: bool = False) -> GaussianMixture:
    """The likeliest symmetric mixture of an atom at zero and bumps of geometrically growing size.

    The elastic net's error depends on a coefficient's size alone, so symmetry costs nothing.

    A weight cannot be negative, so chance can only add to the bumps that hide in the noise. On a
    very sparse signal that inflates the error. A `frugal` fit keeps them only if they earn their
    place by Akaike's criterion.
    """
    sigma = np.sqrt(tau)
    reach = max(np.abs(noisy).max() / (_SMALLEST * sigma), 1.0)
    sizes = _SMALLEST * sigma * _GROWTH ** np.arange(np.log(reach) / np.log(_GROWTH) + 1)
    means = np.concatenate([[0], sizes, -sizes])
    variances = (means * (_GROWTH - 1) / 2) ** 2
    zero, above, below = np.split(
        softmax(_log_densities(noisy, means, variances + tau), axis=1), [1, 1 + len(sizes)], axis=1
    )
    densities = np.hstack([zero, (above + below) / 2])
    weights = _likeliest_weights(densities)
    if frugal:
        kept, fewer = np.r_[0, 1 + _HIDDEN : len(weights)], np.zeros_like(weights)
        fewer[kept] = _likeliest_weights(densities[:, kept])
        if np.log(densities @ weights / (densities @ fewer)).sum() < _HIDDEN:
            weights = fewer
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
    weights, identity = np.full(components, 1 / components), np.eye(components)
    for _ in range(_STEPS):
        mixed = densities @ weights
        scores = densities / mixed[:, None] - 2
        # On the simplex the likelihood's quadratic model is −‖scores @ w‖². That is homogeneous,
        # so adding (Σw − 1)² and rescaling the minimizer stands for the constraint.
        root = np.linalg.cholesky(scores.T @ scores / count + 1 + _JITTER * identity)
        ones = np.linalg.solve(root, np.ones(components))
        target = nnls(root.T, ones, maxiter=100 * components)[0]
        direction = target / target.sum() - weights
        change = densities @ direction / mixed
        # No coefficient's density may fall below a tenth, or the next model would be poor.
        step = min(1.0, 0.9 / max(-change.min(), 0.1))
        weights = weights + step * direction
        if step == 1 and abs(np.log1p(change).sum()) < _SETTLED:
            break
    return weights
