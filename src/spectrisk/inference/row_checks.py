"""Whether the noise is independent from row to row, and of one size. Each check returns a reason,
or None.

Under the model the whitened misfits are independent standard normals, however alike the rows are.
"""

import numpy as np

from spectrisk.arrays import Array
from spectrisk.inference.design import Design
from spectrisk.inference.observation import Data, Observation

MOST_SURPRISE = 3.5  # in standard deviations
# So many rows are compared with all the others, or more if so many multiplications allow it.
_PROBES, _WORK = 256, 200_000_000


def check_groups(data: Data) -> str | None:
    if not data.grouped:
        return None
    return "the rows come in groups, and the theory needs noise that is independent from row to row"


def check_repeats(data: Data) -> str | None:
    """Copies of a row, response included, share their noise."""
    F = data.design.F
    order = np.lexsort((F[:, 1], F[:, 0], data.y))
    tied = np.flatnonzero(np.diff(data.y[order]) == 0)
    copies = sum(np.array_equal(F[order[i]], F[order[i + 1]]) for i in tied)
    if copies <= 0.05 * max(data.design.M - data.design.N, 0):
        return None
    return f"the noise is not independent: {copies} of the {len(F)} rows repeat another exactly"


def check_dependent_rows(data: Data) -> str | None:
    """Rows that cancel in both F and y would pass for proof that there is no noise."""
    design, outside = data.design, data.outside
    if design.rank == min(design.M, design.N) or outside @ outside > 1e-12 * (data.y @ data.y):
        return None
    return (
        "some combinations of rows vanish together with their responses, as when covariates "
        "have been projected out, so the noise is not independent"
    )


def check_row_sizes(data: Data, seen: Observation) -> str | None:
    """The rank correlation between the rows' lengths and their misfits' sizes must vanish."""
    lengths = data.design.row_lengths
    if np.ptp(lengths) < 1e-6 * lengths.max():
        return None
    ranks = np.argsort([lengths, np.abs(_whitened(data, seen))]).argsort()
    if abs(np.corrcoef(*ranks)[0, 1]) * np.sqrt(data.design.M) <= MOST_SURPRISE:
        return None
    return "the noise level changes with the size of a row, or the relation is not linear"


def check_shared_noise(data: Data, seen: Observation) -> str | None:
    """Rows that are alike must not have misfits that are alike.

    Two rows add their inner product times their noises' covariance to the variance of Fᵀy, so
    shared noise does harm only where rows are similar, and pairs are weighted by their cosine.
    """
    design, misfits = data.design, _whitened(data, seen)
    lengths = np.sqrt(np.where(design.row_lengths > 0, design.row_lengths, 1))
    cosines = np.vecdot(design.F[1:], design.F[:-1]) / (lengths[1:] * lengths[:-1])
    if _surprise(cosines * misfits[1:] * misfits[:-1]) > MOST_SURPRISE:
        return (
            "the noise is not independent: it is correlated between neighbouring rows, as in a "
            "time series or in repeated measurements"
        )
    if _surprise(_similar_pairs(design, lengths, misfits)) > MOST_SURPRISE:
        return (
            "the noise is not independent: it is correlated between similar rows, as in repeated "
            "measurements, or the relation is not linear"
        )
    return None


def _similar_pairs(design: Design, lengths: Array, misfits: Array) -> Array:
    """Products of misfits, times the cube of the rows' cosine, which mutes chance likeness."""
    rows = np.divide(design.F, lengths[:, None], dtype=np.float32)
    count = min(max(_PROBES, _WORK // rows.size), len(rows))
    probes = np.linspace(0, len(rows) - 1, count).round().astype(int)
    terms = rows @ rows[probes].T
    terms[probes] = np.triu(terms[probes], 1)  # each pair once
    terms *= terms * terms
    terms *= misfits[:, None].astype(np.float32)
    terms *= misfits[probes].astype(np.float32)
    return terms.ravel()


def _surprise(terms: Array) -> float:
    """The size of a sum of uncorrelated terms of mean zero, in its standard deviations."""
    return float(abs(terms.sum()) / (np.linalg.norm(terms) or 1))


def _whitened(data: Data, seen: Observation) -> Array:
    stds = np.sqrt(seen.noise_variance + data.design.directions[0] * seen.tau2)
    return data.design.left(seen.misfit / stds[1:]) + data.outside / stds[0]
