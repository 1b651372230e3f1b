"""The posterior of x₀ on any design, and the error of a fit under it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from spectrisk.arrays import TINY, Array, Indices
from spectrisk.inference import gibbs
from spectrisk.inference.gibbs import NOISE, SLAB, ChainState, SpikeSlabModel
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import Decomposition, decompose
from spectrisk.linalg.packed import PackedColumns, pack_dense, pack_sparse

# Each chain's burn-in, and the lengths of its successive runs. Another run follows while the two
# chains disagree. The draws of the last two runs are kept.
_WARM_UP, _RUNS = 20, (50, 70, 140, 280)
_MAX_GAP = 0.7  # the chains agree if their mean log errors differ by this many deviations
_WORTH_ROTATING = 2  # from this M/N on, the chains run on the N rows of UᵀF
MAX_SPARSE_ORDER = 5000  # the shorter side of a sparse X, whose square must be held dense
_PSEUDO_COUNTS = np.array([1.0, 1.0, 0.3])  # for the spike, wide slab and narrow slab
# Swap moves pair each of the fit's largest coefficients with a few columns this correlated.
_MAX_LEADING, _PAIRS_EACH, _PAIR_CORRELATION = 100, 8, 0.7


class PosteriorDraws(NamedTuple):
    """Each field has an axis for the chain and one for the draw."""

    error: Array  # the mean of (x̂ − x₀)², on the scale of X's columns
    scaled_error: Array  # the same on the scale of F's
    noise: Array
    slab: Array
    wide: Array  # the share of coefficients in the wide slab
    narrow: Array

    @property
    def gap(self) -> float:
        """The difference of the chains' mean log errors, over their standard deviation."""
        logs = np.log(self.scaled_error + 1e-6 * self.scaled_error.mean() + TINY)
        return float(np.ptp(logs.mean(axis=1)) / (np.sqrt(logs.var(axis=1).mean()) or 1.0))


class Posterior(NamedTuple):
    """The posterior of x₀ = own + shifts @ directions, where a shift moves several coefficients."""

    draws: PosteriorDraws
    own: Array  # two rows: the posterior means and variances
    shifts: Array  # likewise


def pose(
    data: Dataset, fit: Array, shifts: Array, standardized: Decomposition | None = None
) -> SpikeSlabModel:
    """The model on the nonconstant columns of F, then F times each direction in `shifts`."""
    varying = np.flatnonzero(data.norms)
    squares = data.norms[varying] ** 2
    if not (standardized or data.is_sparse) and data.shape[0] >= _WORTH_ROTATING * len(varying):
        standardized = decompose(data.standardized())
    degrees, total = _degrees_of_freedom(data), float(data.y @ data.y)
    return SpikeSlabModel(
        *_columns(data, varying, shifts, standardized),
        np.append(squares, np.square(data.times(shifts)).sum(axis=1)),
        np.append(np.zeros(len(varying), np.intp), np.ones(len(shifts), np.intp)),
        np.tile(_PSEUDO_COUNTS, (2, 1)),
        *_correlated_pairs(data, fit[varying], varying),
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
    """Run one chain from the fit and one from a dense vector, until they agree on the fit's error.

    The error is that of the first `counted` coefficients. Any others are nuisance parameters.
    """
    rng, varying = np.random.default_rng(0), np.flatnonzero(data.norms)
    fit, mixing, scale, N = fit[varying], shifts[:, varying], data.scale[varying], len(varying)
    is_counted = varying < counted
    start = np.append(fit, np.zeros(len(shifts)))
    # Past two nonzero coefficients a row, the data cannot tell how many there are.
    count = min(N / 2, 2 * problem.degrees)
    spread = np.sqrt(problem.scales[SLAB] / count) * (rng.random(len(start)) < count / N)
    dense = start / 2 + spread * rng.standard_normal(len(start)) / 2
    states = [ChainState.at(problem, x, noise) for x in (start, dense)]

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
        if draws.gap < _MAX_GAP:
            break
    mean, square = np.sum([moments for _, moments in runs], axis=0) / draws.noise.shape[1]
    moments, own = np.array([mean, np.maximum(square - mean**2, 0)]), np.zeros((2, data.shape[1]))
    own[:, varying] = moments[:, :N]
    return Posterior(draws, own, moments[:, N:])


def _columns(
    data: Dataset, kept: Indices, combinations: Array, found: Decomposition | None
) -> tuple[PackedColumns, Array, float]:
    """The `kept` columns of F, then F times each row of `combinations`; y; and the RSS's offset.

    Given the SVD of its standardized columns, a dense F and y are replaced by UᵀF and Uᵀy. These
    have the same inner products in fewer rows, except that ‖y‖² loses the least-squares RSS.
    """
    if data.is_sparse:
        mixing = sparse.vstack([sparse.eye_array(data.shape[1]).tocsr()[kept], combinations])
        mixing = sparse.csr_array(mixing.multiply(1 / data.scale)).T
        matrix, centre = data.implicit
        return pack_sparse(data, matrix @ mixing, centre @ mixing, 1.0), np.append(data.y, 0.0), 0.0
    if found:
        F = (found.right_vectors() * np.sqrt(found.eigenvalues)).T * (data.spread / data.scale)
        y, rss_offset = found.scores, float(found.residual)
    else:
        F, y, rss_offset = data.F, data.y, 0.0
    table = np.empty((len(kept) + len(combinations), len(F)))
    F.T.take(kept, axis=0, out=table[: len(kept)], mode="clip")  # that mode needs no buffer
    table[len(kept) :] = combinations @ F.T
    return pack_dense(table), np.append(y, 0.0), rss_offset


def _degrees_of_freedom(data: Dataset) -> int:
    """The dimension of y: M less the intercept, or F's rank if y lies in a deficient span.

    The latter happens when covariates were projected out of both F and y.
    """
    M, N = data.shape
    if M <= N:
        gram = data.row_gram(1 / np.where(data.norms > 0, data.norms, np.inf) ** 2)
        rank = lapack.dpstrf(gram, tol=(tolerance := 1e-11 * gram.diagonal().max()))[2]
        if rank < M - data.centred:
            gram += np.outer(data.y, data.y / (data.y @ data.y))
            if lapack.dpstrf(gram, tol=tolerance)[2] == rank:
                return rank
    return M - data.centred


def _correlated_pairs(data: Dataset, fit: Array, varying: Indices) -> tuple[Indices, Array]:
    """Pairs of a large coefficient's column and a correlated one, with their inner products."""
    norms = data.norms[varying]
    count = min(int(np.count_nonzero(fit)), _MAX_LEADING, min(data.shape) // 4 + 1)
    leaders = np.argsort(-np.abs(fit * norms).astype(np.float32), kind="stable")[:count]
    batches = np.array_split(
        varying[leaders], count // 16 + 1
    )  # all at once could be as large as X
    overlaps = (row[varying] for b in batches for row in data.transpose_times(data.columns(b).T))
    pairs, products = [], []
    for leader, row in zip(leaders, overlaps, strict=True):
        correlation = np.abs(row) / (norms * norms[leader])
        correlation[leader] = 0
        close = np.flatnonzero(correlation > _PAIR_CORRELATION)
        for partner in close[np.argsort(-correlation[close].round(9), kind="stable")[:_PAIRS_EACH]]:
            pairs.append((leader, partner))
            products.append(row[partner])
    return np.array(pairs, np.intp).reshape(-1, 2), np.array(products, float)
