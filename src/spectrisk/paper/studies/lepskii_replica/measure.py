"""Ridge regression on each design: at fixed penalties, and at the Lepskii rule's."""

import numpy as np
import pandas as pd

from spectrisk import channels, ensembles, priors, spectral
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.lepskii_replica import Settings


def designs(settings: Settings) -> dict[str, ensembles.Ensemble]:
    return {
        "gaussian": ensembles.Gaussian(settings.alpha),
        "geometric": ensembles.Geometric(settings.alpha, settings.condition_number),
    }


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    rows = []
    for name, design in designs(settings).items():
        rng = streams(name)
        F = design.sample(settings.n_features, rng)
        M, N = F.shape
        signal = priors.GaussBernoulli(settings.rho).sample(N, rng)
        y = channels.GaussianNoise(settings.noise_variance).sample(F @ signal, rng)
        decomposition = spectral.decompose(F, y)
        path = spectral.Path(decomposition, "tikhonov")
        index = spectral.lepskii(path, spectral.residual_noise(path.projection))
        # The filter acts on FᵀF/M and the penalty on FᵀF, so λ₂ = Mλ.
        chosen = M * path.lambdas[index]
        for kind, l2 in [("lepskii", chosen), *(("fixed", l2) for l2 in settings.l2)]:
            error = spectral.Path(decomposition, "tikhonov", l2 / M).coefs[0] - signal
            rows.append((name, kind, "reconstruction", l2, error @ error / N))
            rows.append((name, kind, "prediction", l2, np.sum((F @ error) ** 2) / N))
    return pd.DataFrame(rows, columns=["ensemble", "kind", "norm", "l2", "error"])
