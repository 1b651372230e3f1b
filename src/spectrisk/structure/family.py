"""The law of a target given its linear predictor z, as in a generalized linear model."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit, logit

from spectrisk.arrays import Array, Values


class Family(ABC):
    """A loss, its link, and its derivatives by row."""

    baseline: str  # what a model without features predicts, for messages

    @abstractmethod
    def link(self, mean: Values) -> float:
        """The z at which y has this mean."""

    @abstractmethod
    def loss(self, y: Array, z: Array) -> Array:
        """Each row's loss, as test errors report it."""

    @abstractmethod
    def residual(self, y: Array, z: Array) -> Array:
        """The derivative in z of each row's log-likelihood, times the dispersion."""

    @abstractmethod
    def variance(self, z: Array) -> Array:
        """That of `residual` over the dispersion, which is also the log-likelihood's curvature."""


class Gaussian(Family):
    """Any real y, with the squared error and the identity link."""

    baseline = "the mean"

    def link(self, mean: Values) -> float:
        return float(mean)

    def loss(self, y: Array, z: Array) -> Array:
        return np.square(y - z)

    def residual(self, y: Array, z: Array) -> Array:
        return y - z

    def variance(self, z: Array) -> Array:
        return np.ones_like(z)


class Binomial(Family):
    """Labels y = ±1, with the log-loss. z is the log-odds of +1."""

    baseline = "the classes' shares"
    # A row's own label counts as at least 1e-5 likely, as in glmnet. Otherwise one outlying row
    # could outweigh all the others, and the fit without features would win.
    _LEAST_LOG_ODDS = np.log(1e-5)

    def link(self, mean: Values) -> float:
        return float(logit((1 + mean) / 2))

    def loss(self, y: Array, z: Array) -> Array:
        return np.logaddexp(0, -np.maximum(y * z, self._LEAST_LOG_ODDS))

    def residual(self, y: Array, z: Array) -> Array:
        return y * expit(-y * z)

    def variance(self, z: Array) -> Array:
        return expit(z) * expit(-z)


GAUSSIAN, BINOMIAL = Gaussian(), Binomial()
