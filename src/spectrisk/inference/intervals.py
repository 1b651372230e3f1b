"""An unbiased estimate of each coefficient with its standard error, on any design.

Given a prior variance vⱼ for each coefficient, the best linear estimate of x₀ is Ky, where
K = (FᵀF + Δ/v)⁻¹Fᵀ. Row j of K, scaled to have a product of 1 with column j, no longer depends on
vⱼ: it sees x₀ⱼ through the noise and the other coefficients, as in the cavity method. With
infinite variances this is least squares.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, sparse
from scipy.special import stdtr, stdtrit

from spectrisk.arrays import TINY, Array, Flags, Indices
from spectrisk.inference.gibbs import LEAST_NOISE
from spectrisk.linalg.dataset import Dataset, Matrix
from spectrisk.linalg.decomposition import Decomposition, decompose

# A block of K has this many rows, for the speed of products, if that gives it so many entries.
_BLOCK_ROWS, _BLOCK_ENTRIES = 64, np.array([2**16, 2**22])
_MOST_CELLS = 32  # of a unit, in which its leverage is resolved
_ROUNDING = 1e-8  # a leverage this close to 1 is 1
_CONDITION = 1e12  # the largest at which an inverse keeps a few digits
# Satterthwaite's degrees of freedom are kept above this, where t is within 9% of the normal
# law at 95%. Below it, the leverage correction already makes the standard errors too large.
_FEWEST_DEGREES = 15
_TAILS_A_CARRIER = 4  # a single row's noise is taken to have the tails of Student's t₄


class Estimates(NamedTuple):
    """Each coefficient is `centre` plus `std` times a draw from Student's t."""

    centre: Array
    std: Array  # infinite where the data say nothing
    degrees: Array
    p_values: Array

    def intervals(self, level: float) -> Array:
        reach = stdtrit(self.degrees, (1 + level) / 2) * self.std
        return np.column_stack([self.centre - reach, self.centre + reach])

    def notes(self, data: Dataset) -> list[str]:
        """One, if the data say nothing of some columns that vary."""
        blind = np.count_nonzero(np.isinf(self.std) & (data.norms > 0))
        return [
            f"{blind} columns are combinations of each other or of the intercept, so their "
            "coefficients cannot be told apart. If they are a factor's levels or a mixture's "
            "parts, leave one out as the reference."
        ] * bool(blind)


def whitening(data: Dataset) -> tuple[Array, Flags, Decomposition]:
    """A B with orthonormal FB, the coefficients that F identifies, and the decomposition."""
    standardized = decompose(data.standardized())
    vectors = standardized.right_vectors()
    is_seen = np.vecdot(vectors, vectors) > 1 - _ROUNDING
    units = np.divide(data.scale, data.spread, out=0.0 * is_seen, where=data.spread > 0)
    return vectors / np.sqrt(standardized.eigenvalues) * units[:, None], is_seen, standardized


class Smoother(NamedTuple):
    """The matrix K, by blocks of its rows, as it is as large as a dense F."""

    data: Dataset
    noise: float
    rows: Callable[[slice], Array]
    variances: Array | None  # None for least squares
    is_seen: Flags  # whether the data say anything of each coefficient
    decomposition: Decomposition | None = None  # of the standardized columns, if one was needed

    @classmethod
    def least_squares(cls, data: Dataset, noise: float) -> Self:
        root, is_seen, standardized = whitening(data)
        return cls(
            data, noise, lambda block: data.times(root[block] @ root.T), None, is_seen, standardized
        )

    @classmethod
    def best_linear(cls, data: Dataset, variances: Array, noise: float) -> Self:
        roots, is_tall = np.sqrt(variances), data.shape[0] >= data.shape[1]
        gram = data.gram() * np.outer(roots, roots) if is_tall else data.row_gram(variances)
        gram.flat[:: len(gram) + 1] += max(noise, gram.trace() / _CONDITION)
        factor = linalg.cholesky(gram.T, overwrite_a=True)
        inverse, _ = linalg.lapack.dpotri(factor, overwrite_c=True)
        inverse += np.triu(inverse, 1).T

        def rows(block: slice) -> Array:
            if is_tall:
                return data.times(roots[block, None] * inverse[block] * roots)
            return (data.columns(block) * variances[block]).T @ inverse

        return cls(data, noise, rows, variances, data.norms > 0)


def debias(
    smoother: Smoother,
    units: Indices,
    shifts: Array,
    shift_moments: Array,
    advance: Callable[[], object],
) -> tuple[Estimates, float]:
    """The estimates, and how many times harder the noise hits them than equal, independent noise.

    The families' `shifts` are taken out of y at their means, and their variances are passed on.
    """
    data, noise = smoother.data, smoother.noise
    (shift_means, shift_variances), shifted = shift_moments, data.times(shifts)
    y = data.y - shift_means @ shifted
    residuals, typical = _noise_in_rows(smoother, y, units, advance)
    totals = sparse.csr_array((np.ones(len(y)), (units, np.arange(len(y)))))

    sums = []
    for block in _blocks(data, advance):
        K = smoother.rows(block)
        scores, loads = K * residuals, K * K
        if totals.shape[0] < len(y):
            scores, loads = (totals @ scores.T).T, (totals @ loads.T).T
        squares = np.vecdot(scores, scores), np.vecdot(loads, loads), loads.sum(axis=1)
        sums.append(
            [np.einsum("ji,ij->j", K, data.columns(block)), K @ y, *squares, *shifted @ K.T]
        )
    own, fitted, sandwich, concentration, load, *leaks = np.hstack(sums)
    is_seen = smoother.is_seen & (own > 0)
    own = np.where(is_seen, own, 1.0)

    # The sandwich estimate of the noise's part serves least squares alone. Otherwise the other
    # coefficients add a part, and the sandwich counts only where it exceeds the model.
    variance = measured = np.maximum(sandwich, LEAST_NOISE * np.mean(y**2) * load)
    if smoother.variances is not None:
        measured = np.maximum(sandwich * max(noise / typical, 1) - noise * load, 0)
        variance = np.maximum(smoother.variances * own * (1 - own), noise * load) + measured
    from_shifts = shift_variances @ (shifts * own - np.reshape(leaks, shifts.shape)) ** 2
    centre = np.where(is_seen, fitted / own + shift_means @ shifts, 0.0)
    with np.errstate(all="ignore"):  # where nothing is measured, the degrees of freedom are all
        carriers = load**2 / concentration  # how many units carry each coefficient
        degrees = np.maximum(carriers * (variance / measured) ** 2, _FEWEST_DEGREES)
    degrees = np.fmin(degrees, max(totals.shape[0] - 1, 1))

    def std(variance: Array) -> Array:
        return np.where(is_seen, np.sqrt(variance + from_shifts) / own, np.inf)

    # A few rows, such as a rare level's, may agree by chance or hold an outlier. Among many such
    # columns some would pass for discoveries, so their tests are more cautious than the intervals.
    is_rare = carriers < _FEWEST_DEGREES
    cautious = std(np.maximum(variance, is_rare * noise * load)) + TINY**0.5
    tails = np.where(is_rare, np.minimum(degrees, _TAILS_A_CARRIER * carriers), degrees)
    estimates = Estimates(centre, std(variance), degrees, 2 * stdtr(tails, -abs(centre) / cautious))
    excess = sandwich[is_seen] / load[is_seen] / typical
    return estimates, float(excess.mean()) if len(excess) else 1.0


def _blocks(data: Dataset, advance: Callable[[], object]) -> Iterator[slice]:
    M, N = data.shape
    width = np.clip(min(_BLOCK_ROWS, N // 4), *_BLOCK_ENTRIES // M) + 1
    for start in range(0, N, width):
        yield slice(start, start + width)
        advance()


def _noise_in_rows(
    smoother: Smoother, y: Array, units: Indices, advance: Callable[[], object]
) -> tuple[Array, float]:
    """The residuals of Ky, grown by what each unit's leverage hid, and their mean square.

    Least squares gets the residuals of leaving the unit out, as in HC3. Others get the root of
    that factor, as in HC2, since leaving a unit out would add the error of the coefficients.
    """
    data, noise = smoother.data, smoother.noise
    (pooling, tables), residuals = _cells(data, units), y.copy()
    constant = pooling @ data.roots * data.centred / np.sqrt(data.weights.sum())
    hats = [constant[cells][:, :, None] * constant[cells][:, None] for cells in tables]
    for block in _blocks(data, advance):
        K, columns = smoother.rows(block), data.columns(block)
        residuals -= columns @ (K @ y)
        columns, K = pooling @ columns, pooling @ K.T
        for cells, hat in zip(tables, hats, strict=True):
            hat += np.einsum("gaj,gbj->gab", columns[cells], K[cells], optimize=cells.shape[1] > 4)
    power, pooled = 1 if smoother.variances is None else 0.5, pooling @ residuals
    grown = pooled.copy()
    for cells, hat in zip(tables, hats, strict=True):
        is_single = cells.shape[1] == 1
        leverage, directions = (hat[:, 0], np.ones_like(hat)) if is_single else np.linalg.eigh(hat)
        along, free = np.einsum("gi,gik->gk", pooled[cells], directions), 1 - leverage
        # A direction that the fit follows exactly shows no noise, and is given the usual amount.
        along = np.where(free > _ROUNDING, along / np.maximum(free, _ROUNDING) ** power, noise**0.5)
        grown[cells] = np.einsum("gk,gik->gi", along, directions)
    residuals += (grown - pooled) @ pooling
    return residuals, float(np.mean(residuals**2)) or noise


def _cells(data: Dataset, units: Indices) -> tuple[Matrix, list[Indices]]:
    """Orthonormal sums of rows into cells, and the units' cells in one table for each count.

    A cell is one row, except in a large unit, whose hat matrix would be too large.
    """
    order, sizes = np.argsort(units, kind="stable"), np.bincount(units)
    counts = np.minimum(sizes, _MOST_CELLS)
    firsts, own = np.cumsum(counts) - counts, units[order]
    place = np.arange(len(units)) - (np.cumsum(sizes) - sizes)[own]
    cells = firsts[own] + place * counts[own] // sizes[own]
    entries = data.roots[order] / np.sqrt(np.bincount(cells, data.weights[order]))[cells]
    tables = [firsts[counts == count, None] + np.arange(count) for count in np.unique(counts)]
    return sparse.csr_array((entries, (cells, order))), tables
