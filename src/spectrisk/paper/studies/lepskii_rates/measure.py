"""One sample of each size and smoothness, and the errors of three choices of λ on it."""

from itertools import product

import pandas as pd

from spectrisk import spectral
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.lepskii_rates import Settings
from spectrisk.spectral.testbeds import RandomSigns

CHOICES = ("oracle", "a priori", "Lepskii")


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    rows = []
    for r, n in product(sorted({case.r for case in settings.cases}), settings.n_samples):
        bed = RandomSigns(r=r, s=settings.s, n_features=settings.n_features)
        problem = bed.sample(n, settings.noise_std, streams(r, n))
        decomposition = spectral.decompose(problem.X, problem.y)
        noise = spectral.residual_noise(decomposition.projection)
        a_priori = spectral.a_priori(n, settings.noise_std**2, r, settings.s)
        for filter in sorted({case.filter for case in settings.cases if case.r == r}):
            path = spectral.Path(decomposition, filter)
            chosen = spectral.lepskii(path, noise)
            fixed = problem.errors(spectral.Path(decomposition, filter, a_priori).coefs[0])
            for norm, curve in problem.errors(path.coefs)._asdict().items():
                errors = curve.min(), getattr(fixed, norm), curve[chosen]
                rows += [(filter, r, norm, n, *pair) for pair in zip(CHOICES, errors, strict=True)]
    return pd.DataFrame(rows, columns=["filter", "r", "norm", "n_samples", "choice", "error"])
