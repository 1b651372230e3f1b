"""The models that both the draws and the formulas use."""

from functools import cache

import numpy as np
from scipy.linalg import toeplitz
from sklearn import datasets
from sklearn.preprocessing import scale

from spectrisk.arrays import Array
from spectrisk.ensembles.covariance import Activation, Correlated, RandomFeatures
from spectrisk.losses import Logistic, Squared
from spectrisk.paper.studies.real_rows import Features

LOSSES = {"squared loss": Squared(), "logistic loss": Logistic()}


@cache
def correlated(alpha: float, n_features: int, correlation: float) -> Correlated:
    design = Correlated(alpha, toeplitz(correlation ** np.arange(n_features)))
    return design.with_unit_rows().realized(n_features)


def features(part: Features, n_features: float, activation: Activation = np.tanh) -> RandomFeatures:
    ratios = part.n_samples / n_features, part.n_inputs / n_features
    return RandomFeatures(*ratios, activation).with_unit_rows()


@cache
def real(name: str) -> tuple[Array, Array]:
    """The labels tell benign from malignant, and odd digits from even."""
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return scale(X), 2.0 * (y % 2) - 1
