from collections.abc import Iterator

import numpy as np
import pandas as pd

from spectrisk import vamp
from spectrisk.channels import GaussianNoise, Sign
from spectrisk.ensembles import Gaussian, SubsampledDCT
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.bayes_vamp import Perceptron, Sensing, Settings
from spectrisk.priors import GaussBernoulli

TEACHER = GaussBernoulli(1)


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    """Each run's error, and for responses its own estimate of that."""
    rows = [*_sensing(settings.sensing, streams), *_perceptron(settings.perceptron, streams)]
    return pd.DataFrame(rows, columns=["part", "series", "x", "value"])


def _sensing(part: Sensing, streams: Streams) -> Iterator[tuple]:
    for alpha in part.alpha:
        rng = streams("sensing", alpha)
        F = SubsampledDCT(alpha).operator(part.n_features, rng)
        x0 = GaussBernoulli(part.rho).sample(part.n_features, rng)
        found = vamp.bayes(F, GaussianNoise(part.noise_variance).sample(F @ x0, rng))
        yield "sensing", "Bayes-VAMP", alpha, np.mean((found.x - x0) ** 2)
        yield "sensing", "own estimate", alpha, found.mse


def _perceptron(part: Perceptron, streams: Streams) -> Iterator[tuple]:
    for alpha in part.alpha:
        rng = streams("perceptron", alpha)
        F, x0 = Gaussian(alpha).sample(part.n_features, rng), TEACHER.sample(part.n_features, rng)
        x = vamp.bayes(F, Sign().sample(F @ x0, rng), TEACHER, channel=Sign()).x
        angle = np.arccos(x @ x0 / np.sqrt((x @ x) * (x0 @ x0)))
        yield "perceptron", "Bayes limit", alpha, angle / np.pi
