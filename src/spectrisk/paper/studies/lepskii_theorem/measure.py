"""Errors and bounds on samples of any size, drawn through Σ̂ and Xᵀy."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import hadamard

from spectrisk import spectral
from spectrisk.errors import IllPosedError
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.lepskii_theorem import Bed, Rule, Settings
from spectrisk.spectral.testbeds import Problem, RandomSigns

Row = tuple[str, str, float]  # a choice of λ or a bound, a norm, and the value


def sample(bed: Bed, r: float, n: int, rng: np.random.Generator) -> Problem:
    """A few weighted rows whose Σ̂ and γ̂ = Xᵀy/n have the exact law of those of n rows.

    X = Σ ±√μᵢ eᵢ takes its signs from a random row of a Hadamard matrix, and the noise is ±σ. So
    both are bounded, as the theorems ask. How often each row occurs is multinomial, and how often
    its noise is positive is binomial.
    """
    law = RandomSigns(r=r, s=bed.s, n_features=bed.n_features).sample(0, 0, rng)
    signs = hadamard(bed.n_points, np.int8)[:, rng.permutation(bed.n_points)[: bed.n_features]]
    X = signs * np.sqrt(law.eigenvalues)
    frozen = np.random.RandomState(rng.bit_generator)  # NumPy 2.5 changed Generator's binomials
    counts = frozen.multinomial(n, np.full(len(X), 1 / len(X)))
    mean_noise = bed.noise_std * (2 * frozen.binomial(counts, 0.5) - counts) / np.maximum(counts, 1)
    weights = np.sqrt(counts / n * len(X))
    return law._replace(X=weights[:, None] * X, y=weights * (X @ law.truth + mean_noise))


def _errors(choice: str, problem: Problem, path: spectral.Path) -> Iterator[Row]:
    """The least error on the path, in each norm."""
    return ((choice, norm, e.min()) for norm, e in problem.errors(path.coefs)._asdict().items())


def _low_noise(bed: Bed, r: float, n: int, problem: Problem) -> Iterator[Row]:
    decomposition = spectral.decompose(problem.X, problem.y)
    lam = spectral.a_priori(n, bed.noise_std**2, r, bed.s)
    yield from _errors("a priori", problem, spectral.Path(decomposition, lambdas=lam))
    yield from _errors("oracle", problem, spectral.Path(decomposition))


def _rules(rule: Rule, r: float, n: int, problem: Problem) -> Iterator[Row]:
    decomposition, sigma = spectral.decompose(problem.X, problem.y), rule.noise_std
    projection = replace(decomposition.projection, n_samples=n)
    lam = spectral.literal(projection, sigma**2, sigma, eta=rule.eta, q=rule.q, c=rule.c)
    yield from _errors("published rule", problem, spectral.Path(decomposition, lambdas=lam))
    grid = rule.q ** -np.arange(np.log(n) / np.log(rule.q))
    covered = grid >= spectral.effective_dimension(problem.eigenvalues, grid) / n  # by slide 15
    path = spectral.Path(decomposition, lambdas=grid[covered])
    yield from _errors("oracle", problem, path)
    yield from _bounds(problem, path, r, sigma, n)


def _bounds(problem: Problem, path: spectral.Path, r: float, sigma: float, n: int) -> Iterator[Row]:
    """Slide 20's three errors over their bounds, for the rule of slide 19 and the grid's ends.

    C is the least constant with which this sample meets slide 18's assumption. No smaller one is
    covered by the theorem, and a larger one would loosen its bounds.
    """
    lam, (prediction, reconstruction) = path.lambdas, problem.errors(path.coefs)
    dimension = spectral.effective_dimension(problem.eigenvalues, lam)
    A, S = lam**r, sigma * np.sqrt(dimension / (n * lam)) + 1 / (n * lam)
    C = np.max(np.sqrt(prediction / lam + reconstruction) / (A + S))
    yield "assumption", "joint", C
    if not (A <= S).any():
        raise IllPosedError(f"slide 20's λ* lies below the grid at r = {r:g} and n = {n}")
    star, growth = np.flatnonzero(A <= S)[0], np.max(S[1:] / S[:-1])
    ratios = {
        "joint": np.sqrt(prediction / lam[star] + reconstruction) / S[star],
        "prediction": np.sqrt(prediction) / (growth * np.min(np.sqrt(lam) * (A + S))),
        "reconstruction": np.sqrt(reconstruction) / (growth * np.min(A + S)),
    }
    chosen = spectral.balance(lam, path.coefs, problem.eigenvalues, S, C)
    for choice, index in {"balancing": chosen, "largest": 0, "smallest": -1}.items():
        yield from ((choice, norm, ratio[index] / (6 * C)) for norm, ratio in ratios.items())


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    bed, rule, rows = settings.low_noise, settings.rule, []
    for r, n in product(bed.r, bed.n_samples):
        problem = sample(bed, r, n, streams("low noise", r, n))
        rows += [("low noise", r, n, *row) for row in _low_noise(bed, r, n, problem)]
    for r, n in product(rule.r, rule.n_samples) if streams.draw < rule.draws else []:
        problem = sample(rule, r, n, streams("rule", r, n))
        rows += [("rule", r, n, *row) for row in _rules(rule, r, n, problem)]
    return pd.DataFrame(rows, columns=["part", "r", "n_samples", "choice", "norm", "value"])
