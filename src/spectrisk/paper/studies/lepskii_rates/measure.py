"""One design of each size, a signal of each smoothness, and the errors of three choices of λ."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spectrisk import spectral
from spectrisk.linalg.dataset import Dataset
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.lepskii_rates import Settings
from spectrisk.spectral.decomposition import Decomposition
from spectrisk.spectral.testbeds import Problem, RandomSigns

CHOICES = ("oracle", "a priori", "Lepskii")


def _samples(
    settings: Settings, streams: Streams
) -> Iterator[tuple[float, int, Problem, Decomposition]]:
    """The smoothnesses share a design, since decomposing it is most of the work."""
    smoothnesses = sorted({case.r for case in settings.cases})
    bed = RandomSigns(r=0, s=settings.s, n_features=settings.n_features)
    for n in settings.n_samples:
        rough = bed.sample(n, 0, rng := streams(n))
        truths = rough.truth * bed.eigenvalues ** np.c_[smoothnesses]
        responses = truths @ rough.X.T + settings.noise_std * rng.standard_normal((len(truths), n))
        parts = Decomposition.of(Dataset(rough.X, responses.T)).by_target()
        for r, truth, y, part in zip(smoothnesses, truths, responses, parts, strict=True):
            yield r, n, rough._replace(y=y, truth=truth), part


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    rows = []
    for r, n, problem, decomposition in _samples(settings, streams):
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
