"""One draw of each part, as rows (part, series, x, value)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spectrisk.channels import GaussianNoise, Sign
from spectrisk.losses import Logistic, Squared
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.real_rows import Features, Real, Settings, Toeplitz, models
from spectrisk.penalties import Lasso, Ridge
from spectrisk.priors import GaussBernoulli
from spectrisk.simulation import measurement
from spectrisk.simulation.draws import Source
from spectrisk.simulation.variance import VARIATE, variates
from spectrisk.solvers import solve

Rows = Iterator[tuple[str, str, float, float]]


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    rows = [*_features(settings.features, streams), *_real(settings.real, streams)]
    table = pd.DataFrame(rows, columns=["part", "series", "x", "value"])
    return pd.concat([table, *_toeplitz(settings.toeplitz, streams)])


def _toeplitz(part: Toeplitz, streams: Streams) -> Iterator[pd.DataFrame]:
    """These rows have control variates too."""
    laws = GaussBernoulli(part.rho), GaussianNoise(part.noise_variance)
    for c in part.correlations:
        design = models.correlated(part.alpha, part.n_features, c)
        source = Source(design, *laws, part.n_features, reduced=True)
        draws = source.draw([streams("toeplitz", c)])
        (errors,) = measurement.measure(source, draws, Lasso(part.l1), Squared(), "native")["mse"]
        controls = {f"{VARIATE}{k}": value for k, value in enumerate(variates(source, draws)[0])}
        keys = {"part": "toeplitz", "series": f"c = {c:g}", "x": part.l1}
        yield pd.DataFrame(keys | {"value": errors} | controls)


def _features(part: Features, streams: Streams) -> Rows:
    for n in part.n_features:
        source = Source(models.features(part, n), GaussBernoulli(1), Sign(), n, reduced=False)
        draws = source.draw([streams("features", n)])
        for name, loss in models.LOSSES.items():
            found = measurement.measure(source, draws, Ridge(part.l2), loss, "native")
            yield "features", name, n, found["test_error"].item()


def _real(part: Real, streams: Streams) -> Rows:
    for name, sizes in part.n_samples.items():
        X, y = models.real(name)
        for size in sizes:
            rng, errors = streams("real", name, size), []
            for _ in range(part.refits):
                train, test = np.split(rng.permutation(len(y)), [size])
                x = solve(X[train], y[train], Ridge(part.l2), loss=Logistic()).x
                errors.append(np.mean(X[test] @ x * y[test] < 0))
            yield "real", name, size, float(np.mean(errors))
