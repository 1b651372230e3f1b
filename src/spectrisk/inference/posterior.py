"""The posterior of x₀ on any design, and the error of a fit under it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from spectrisk.arrays import TINY, Array, Indices
from spectrisk.inference import gibbs
from spectrisk.inference.columns import columns_of
from spectrisk.inference.gibbs import NOISE, SLAB, ChainState, SpikeSlabModel
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import Decomposition, decompose

# Each chain's steps before its first draw, and in each later run. A run that leaves the two
# chains apart is followed by the next, and the last two runs count.
_WARM_UP, _RUNS = 20, (50, 70, 140, 280)
_APART = 0.7  # the distance between the chains' mean log errors, in their standard deviations
_WORTH_ROTATING = 2  # from so many rows a column, the chains run on the decomposition
MAX_SPARSE_ORDER = 5000  # the shorter side of a sparse X, whose square must be held dense
_PSEUDO_COUNTS = np.array([1.0, 1.0, 0.3])  # the narrow slab must earn its place
_LEADERS, _TWINS_EACH, _TWIN_CORRELATION = 100, 8, 0.7  # whose twins are sought, and what those are


class PosteriorDraws(NamedTuple):
    """Each field has an axis for the chain and one for the draw."""

    error: Array  # the mean of (x̂ − x₀)², in the units of X's columns
    scaled_error: Array  # the same in the units of F's
    noise: Array
    slab: Array
    wide: Array  # the share of coefficients in the wide slab
    narrow: Array

    @property
    def gap(self) -> float:
        """How far apart the chains are, in their standard deviations."""
        logs = np.log(self.scaled_error + 1e-6 * self.scaled_error.mean() + TINY)
        return float(np.ptp(logs.mean(axis=1)) / (np.sqrt(logs.var(axis=1).mean()) or 1.0))


class Posterior(NamedTuple):
    """x₀ is a part of its own for each column, plus the shifts that columns share."""

    draws: PosteriorDraws
    own: Array  # two rows: the means and the variances of the own parts
    shifts: Array  # likewise


def pose(
    data: Dataset, fit: Array, shifts: Array, standardized: Decomposition | None = None
) -> SpikeSlabModel:
    """The chains' problem, in the columns that vary and then the directions of the `shifts`."""
    live = np.flatnonzero(data.norms)
    squares = data.norms[live] ** 2
    if not (standardized or data.is_sparse) and data.shape[0] >= _WORTH_ROTATING * len(live):
        standardized = decompose(data.standardized())
    degrees, total = _degrees_of_freedom(data), float(data.y @ data.y)
    return SpikeSlabModel(
        columns_of(data, live, shifts, standardized),
        np.append(squares, np.square(data.times(shifts)).sum(axis=1)),
        np.append(np.zeros(len(live), np.intp), np.ones(len(shifts), np.intp)),
        np.tile(_PSEUDO_COUNTS, (2, 1)),
        *_twins(data, fit[live], live),
        degrees=float(degrees),
        redundancy=1.0,
        scales=total / np.array([squares.mean(), degrees]),
        is_noise_known=False,
    )


def sample(
    problem: SpikeSlabModel,
    data: Dataset,
    fit: Array,
    shifts: Array,
    noise: float,
    counted: int,
    advance: Callable[[], object],
) -> Posterior:
    """Run one chain from the fit, and one from a dense signal, until they agree on its error.

    That is the error in the first `counted` columns. Any others are a nuisance.
    """
    rng, live = np.random.default_rng(0), np.flatnonzero(data.norms)
    fit, mixing, scale, N = fit[live], shifts[:, live], data.scale[live], len(live)
    is_counted = live < counted
    sparse = np.append(fit, np.zeros(len(shifts)))
    # Past two nonzero coefficients a row, the data cannot tell how many there are.
    count = min(N / 2, 2 * problem.degrees)
    spread = np.sqrt(problem.scales[SLAB] / count) * (rng.random(len(sparse)) < count / N)
    dense = sparse / 2 + spread * rng.standard_normal(len(sparse)) / 2
    states = [ChainState.at(problem, x, noise) for x in (sparse, dense)]

    def measure(state: ChainState) -> list[float]:
        gibbs.step(problem, state, rng)
        advance()
        miss = state.x[:N] + state.x[N:] @ mixing - fit
        shares = np.bincount(state.components[:N], minlength=3)[1:] / N
        errors = np.square([miss / scale, miss])[:, is_counted].mean(axis=1)
        return [*errors, state.variances[NOISE], state.variances[SLAB], *shares]

    def run(steps: int) -> tuple[Array, Array]:
        for state in states:
            state.moments[:] = 0
        rows = [[measure(state) for _ in range(steps)] for state in states]
        moments = np.mean([state.moments for state in states], axis=0)
        return np.moveaxis(np.array(rows), -1, 0), moments

    run(_WARM_UP)
    runs: list[tuple[Array, Array]] = []
    for steps in _RUNS:
        runs = [*runs[-1:], run(steps)]
        draws = PosteriorDraws(*np.concatenate([rows for rows, _ in runs], axis=-1))
        if draws.gap < _APART:
            break
    mean, square = np.sum([moments for _, moments in runs], axis=0) / draws.noise.shape[1]
    moments, own = np.array([mean, np.maximum(square - mean**2, 0)]), np.zeros((2, data.shape[1]))
    own[:, live] = moments[:, :N]
    return Posterior(draws, own, moments[:, N:])


def _degrees_of_freedom(data: Dataset) -> int:
    """Rows that cancel in both F and y, as after projecting out covariates, show no noise."""
    M, N = data.shape
    if M <= N:
        gram = data.row_gram(1 / np.where(data.norms > 0, data.norms, np.inf) ** 2)
        rank = lapack.dpstrf(gram, tol=(tolerance := 1e-11 * gram.diagonal().max()))[2]
        if rank < M - data.centred:
            gram += np.outer(data.y, data.y / (data.y @ data.y))
            if lapack.dpstrf(gram, tol=tolerance)[2] == rank:
                return rank
    return M - data.centred


def _twins(data: Dataset, fit: Array, live: Indices) -> tuple[Indices, Array]:
    """Pairs of a leading column of the fit and a close neighbour, with their inner products."""
    norms = data.norms[live]
    count = min(int(np.count_nonzero(fit)), _LEADERS, min(data.shape) // 4 + 1)
    leaders = np.argsort(-np.abs(fit * norms).astype(np.float32), kind="stable")[:count]
    batches = np.array_split(live[leaders], count // 16 + 1)  # all at once could be as large as X
    overlaps = (row[live] for b in batches for row in data.transpose_times(data.columns(b).T))
    pairs, products = [], []
    for leader, row in zip(leaders, overlaps, strict=True):
        closeness = np.abs(row) / (norms * norms[leader])
        closeness[leader] = 0
        close = np.flatnonzero(closeness > _TWIN_CORRELATION)
        for twin in close[np.argsort(-closeness[close].round(9), kind="stable")[:_TWINS_EACH]]:
            pairs.append((leader, twin))
            products.append(row[twin])
    return np.array(pairs, np.intp).reshape(-1, 2), np.array(products, float)
