"""Each rule's error over the oracle's, on one sample of each test bed and size."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from spectrisk import spectral
from spectrisk.arrays import Array
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.lepskii_rules import Bed, Settings
from spectrisk.spectral.testbeds import PeriodicSobolev, Problem, RandomSigns

Row = tuple[str, str, str, float]


def _sample(settings: Settings, bed: Bed, n: int, p: int, rng: np.random.Generator) -> Problem:
    design = RandomSigns if bed.design == "signs" else PeriodicSobolev
    return design(r=bed.r, s=bed.s, n_features=p).sample(n, settings.noise_std, rng)


def _ratios(
    group: str, problem: Problem, path: spectral.Path, fits: dict[str, Array]
) -> Iterator[Row]:
    curves = problem.errors(path.coefs)
    for rule, coef in fits.items():
        for norm, error, curve in zip(curves._fields, problem.errors(coef), curves, strict=True):
            yield group, rule, norm, float(error / curve.min())


def _all_rules(settings: Settings, streams: Streams) -> Iterator[Row]:
    for bed, n in product(settings.beds, settings.n_samples):
        rng = streams(bed.design, bed.r, bed.s, n)
        problem = _sample(settings, bed, n, settings.n_features, rng)
        decomposition = spectral.decompose(problem.X, problem.y)
        path = spectral.Path(decomposition, settings.filter)
        noise = spectral.residual_noise(path.projection)
        fits = {
            rule: path.coefs[spectral.choose(rule, path, decomposition, noise, rng)]
            for rule in spectral.RULES
        }
        yield from _ratios("small", problem, path, fits)


def _literal_rule(settings: Settings, streams: Streams) -> Iterator[Row]:
    """On the first bed. The literal rule is told σ, and the largest noise value as its bound."""
    rule = settings.literal
    problem = _sample(settings, settings.beds[0], rule.n_samples, rule.n_features, streams("large"))
    decomposition = spectral.decompose(problem.X, problem.y)
    path = spectral.Path(decomposition, settings.filter)
    bound = np.abs(problem.y - problem.X @ problem.truth).max()
    lam = spectral.literal(
        path.projection, settings.noise_std**2, bound, path.filter, eta=rule.eta, q=rule.q, c=rule.c
    )
    fits = {
        "lepskii": path.coefs[spectral.lepskii(path, spectral.residual_noise(path.projection))],
        "literal": spectral.Path(decomposition, path.filter, lam).coefs[0],
    }
    return _ratios("large", problem, path, fits)


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    rows = [*_all_rules(settings, streams)]
    if settings.literal.draws is None or streams.draw < settings.literal.draws:
        rows += _literal_rule(settings, streams)
    return pd.DataFrame(rows, columns=["samples", "rule", "norm", "ratio"])
