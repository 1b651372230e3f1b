"""An unbiased estimate of each coefficient with its standard error, on any design.

Given a prior variance vⱼ for each coefficient, the best linear estimate of x₀ is Ky, where
K = (FᵀF + Δ/v)⁻¹Fᵀ. Row j of K, scaled to have a product of 1 with column j, no longer depends on
vⱼ: it sees x₀ⱼ through the noise and the other coefficients, as in the cavity method. With
infinite variances this is least squares.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg
from scipy.special import stdtr, stdtrit

from spectrisk.arrays import EPS, TINY, Array, Flags, Indices
from spectrisk.inference.gibbs import LEAST_NOISE
from spectrisk.inference.whitening import shared_variance
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import Decomposition, orthonormalize
from spectrisk.structure.rows import Structure, labelled

_BLOCK_ENTRIES, _BLOCK_ROWS = 2**16, 64  # of a block of K, for the speed of products
_CONDITION = 1e12  # the largest at which an inverse keeps a few digits
# A few residuals may all be small by chance, as when a rare level misses the noise's long tail.
# With up to so many degrees of freedom, the classical standard error is therefore a lower bound.
_FEW_DEGREES = 15
_ROW_DEGREES = 4  # where a row's noise is modelled and not measured, it has the tails of t₄


class Estimates(NamedTuple):
    """Each coefficient is `centre` plus a standard error times a draw from Student's t.

    `stds` and `degrees` have a row for each estimate of that error, and the most cautious counts.
    """

    centre: Array
    stds: Array  # infinite where the data say nothing
    degrees: Array
    open_side: Array | float = 0.0  # ±1 if the likelihood rises for ever in that direction

    @property
    def std(self) -> Array:
        return self.stds.max(axis=0)

    @property
    def p_values(self) -> Array:
        """NaN where there is no test."""
        tails = stdtr(self.degrees, -np.abs(self.centre) / (self.stds + TINY**0.5))
        return np.where(np.isfinite(self.std), 2 * tails.max(axis=0), np.nan)

    def intervals(self, level: float) -> Array:
        reach = (stdtrit(self.degrees, (1 + level) / 2) * self.stds).max(axis=0)
        is_open = np.reshape(self.open_side, (1, -1)) == [[-1], [1]]
        return (self.centre + [[-1], [1]] * np.where(is_open, np.inf, reach)).T

    def widened(self, other: "Estimates") -> Self:
        """With the other's standard errors too."""
        stds, degrees = np.vstack([self.stds, other.stds]), np.vstack([self.degrees, other.degrees])
        return self._replace(stds=stds, degrees=degrees)

    def with_excess(self, other: "Estimates") -> Self:
        """Widened by the variance that another way to cluster adds, as in two-way clustering."""
        with np.errstate(invalid="ignore"):
            std = np.maximum(self.stds[0], other.stds[0])
            share = np.nan_to_num(self.stds[0] / (std + TINY), nan=1) ** 2
        degrees = 1 / (share**2 / self.degrees[0] + (1 - share) ** 2 / other.degrees[0])
        return self.widened(Estimates(self.centre, std[None], degrees[None]))

    def of_first(self, count: int) -> Self:
        """Those of the first columns."""
        open_side = np.broadcast_to(self.open_side, self.centre.shape)[:count]
        return type(self)(
            self.centre[:count], self.stds[:, :count], self.degrees[:, :count], open_side
        )

    def notes(self, data: Dataset) -> list[str]:
        """One, if the data say nothing of some columns that vary."""
        count = np.count_nonzero(np.isinf(self.std) & (data.norms > 0))
        return [
            f"{count} columns are combinations of each other or of the intercept, so their "
            "coefficients cannot be told apart and are not tested. If they repeat each other, or "
            "are all levels of a factor or all parts of a mixture, leave one out as the reference."
        ] * bool(count)


class LinearEstimator(NamedTuple):
    """The matrix K, which is as large as a dense F and so is never held whole."""

    data: Dataset
    apply: Callable[[Array], Array]  # y ↦ Ky, for y or for each of its rows
    influence: Callable[[Indices], Array]  # some rows of Kᵀ
    is_identified: Flags
    noise: float  # the variance Δ
    variances: Array | None = None  # the prior's, or None for least squares
    decomposition: Decomposition | None = None  # of the standardized columns, for least squares

    @classmethod
    def least_squares(cls, data: Dataset) -> Self:
        basis, is_identified, svd = orthonormalize(data)
        noise = float(svd.residual) / max(data.shape[0] - data.centred - basis.shape[1], 1)
        return cls(
            data,
            lambda y: data.transpose_times(y) @ basis @ basis.T,
            data.rows_times(basis @ basis.T),
            is_identified,
            max(noise, LEAST_NOISE * float(np.mean(data.y**2))),
            decomposition=svd,
        )

    @classmethod
    def best_linear(cls, data: Dataset, variances: Array, noise: float) -> Self:
        roots, is_tall = np.sqrt(variances), data.shape[0] >= data.shape[1]
        gram = data.gram() * np.outer(roots, roots) if is_tall else data.row_gram(variances)
        gram.flat[:: len(gram) + 1] += max(noise, gram.trace() / _CONDITION)
        factor = linalg.cholesky(gram.T, overwrite_a=True)
        inverse, _ = linalg.lapack.dpotri(factor, overwrite_c=True)
        inverse += np.triu(inverse, 1).T
        if is_tall:
            inverse *= np.outer(roots, roots)
            apply = lambda y: data.transpose_times(y) @ inverse  # noqa: E731
            return cls(data, apply, data.rows_times(inverse), data.norms > 0, noise, variances)
        return cls(
            data,
            lambda y: data.transpose_times(y @ inverse) * variances,
            lambda rows: data.transpose_times(inverse[rows]) * variances,
            data.norms > 0,
            noise,
            variances,
        )


class _Sandwich(NamedTuple):
    """Sums over the units, for each coefficient."""

    own: Array  # the diagonal of KF
    load: Array  # that of KKᵀ, which times Δ is the classical variance
    variance: Array  # the cluster-robust one
    concentration: Array  # load² over this is its degrees of freedom, by Satterthwaite's rule
    noise: float  # the mean square of the adjusted residuals


def debias(
    estimator: LinearEstimator,
    structure: Structure,
    runs: Indices | None,
    advance: Callable[[], object],
    shifts: tuple[Array, Array, Array] | None = None,
) -> tuple[Estimates, float]:
    """The estimates, and the mean ratio of their robust variance to that under equal noise.

    They allow for the units, for shocks that hit all groups at one time, and for any `runs` of
    alike neighbours. `shifts` has directions that x₀ may take, with their amounts' moments.
    """
    estimates, ratio = _clustered(estimator, structure.units, advance, shifts)
    if structure.groups is not None and structure.times is not None:
        by_time = _clustered(estimator, labelled(structure.times), advance, shifts)[0]
        estimates = estimates.with_excess(by_time)
    if runs is not None:
        estimates = estimates.widened(_clustered(estimator, runs, advance, shifts)[0])
    return estimates, ratio


def _clustered(
    estimator: LinearEstimator,
    units: Indices,
    advance: Callable[[], object],
    shifts: tuple[Array, Array, Array] | None = None,
) -> tuple[Estimates, float]:
    data, noise = estimator.data, estimator.noise
    directions, means, variances = shifts or (np.zeros((0, data.shape[1])), *np.zeros((2, 0)))
    shifted = data.times(directions)
    y = data.y - means @ shifted
    fitted = estimator.apply(y)
    sums = _sandwich(estimator, y - data.times(fitted), units, advance)
    is_tested = estimator.is_identified & (sums.own > 0)
    own, load = (np.where(is_tested, each, 1.0) for each in (sums.own, sums.load))
    classical, typical = noise * load, float(sums.noise) or noise
    degrees = np.clip(load**2 / (sums.concentration + TINY * load**2), 1, max(int(units.max()), 1))

    if estimator.variances is None:
        bound = classical * np.minimum(_FEW_DEGREES / degrees, 1)
        spare = np.full(len(own), max(data.shape[0] - data.centred - sums.own.sum(), 1))
        squares, degrees = np.array([sums.variance, bound]), np.array([degrees, spare])
    else:  # The other coefficients add a part, and the sandwich counts where it exceeds the model.
        excess = np.maximum(sums.variance * max(noise / typical, 1) - classical, 0)
        total = np.maximum(estimator.variances * own * (1 - own), classical) + excess
        spread = ((excess / total) ** 2 + (classical / total) ** 2 / _ROW_DEGREES) / degrees
        leaks = variances @ (directions * own - estimator.apply(shifted)) ** 2
        squares, degrees = (total + leaks)[None], 1 / np.maximum(spread, EPS)[None]
    centre = np.where(is_tested, fitted / own + means @ directions, 0.0)
    estimates = Estimates(centre, np.where(is_tested, np.sqrt(squares) / own, np.inf), degrees)
    ratios = sums.variance[is_tested] / load[is_tested] / typical
    return estimates, float(ratios.mean()) if len(ratios) else 1.0


def _sandwich(
    estimator: LinearEstimator, residuals: Array, units: Indices, advance: Callable[[], object]
) -> _Sandwich:
    """For least squares, the jackknife over units (CR3), which for single rows is HC3.

    Each unit's residuals are multiplied by (I − H)⁻¹, for its block H of the hat matrix. A shrunken
    fit takes the root of that, like HC2: leaving a unit out would add the coefficients' error.
    Along a direction that the fit follows exactly, the residuals show nothing. The other
    units' variance and covariance then stand in.
    """
    power = 1 if estimator.variances is None else 0.5
    data, N = estimator.data, estimator.data.shape[1]
    intercept, shared = (
        data.centred / data.weights.sum(),
        shared_variance(units, residuals / data.roots),
    )
    sums, squares = np.zeros((4, N)), 0.0
    for rows in _batches(units, max(_BLOCK_ENTRIES // N, min(_BLOCK_ROWS, len(units) // 64))):
        F, K = (f(rows.ravel()).reshape(*rows.shape, N) for f in (data.rows, estimator.influence))
        c, r = data.roots[rows, None], residuals[rows, None]
        own = np.einsum("gij,gij->j", F, K)
        if rows.shape[1] > N + 1:  # a rotation leaves all but N + 1 of them without effect
            Q = np.linalg.qr(np.concatenate([c, F], axis=2))[0].mT
            squares += np.sum(r**2) - np.sum((Q @ r) ** 2)
            F, K, c, r = Q @ F, Q @ K, Q @ c, Q @ r
        if rows.shape[1] == 1:
            leverages = np.vecdot(F, K) + intercept * c[:, 0] ** 2
        else:
            leverages, Q = np.linalg.eigh(F @ K.mT + intercept * c @ c.mT)
            K, c, r = Q.mT @ K, Q.mT @ c, Q.mT @ r
        is_exact = leverages > 1 - EPS**0.5
        adjusted = r[..., 0] * ~is_exact / np.maximum(1 - leverages, EPS) ** power
        squares += np.sum(adjusted**2) + estimator.noise * is_exact.sum()
        scores, blind = (np.einsum("gi,gij->gj", x, K) for x in (adjusted, is_exact * c[..., 0]))
        K = np.square(K, out=K)
        load, modelled = K.sum(axis=1), np.einsum("gi,gij->gj", 1.0 * is_exact, K)
        variance = scores**2 + estimator.noise * modelled + shared * blind**2
        concentration = (load - modelled) ** 2 + modelled**2 / _ROW_DEGREES
        sums += own, *(x.sum(axis=0) for x in (load, variance, concentration))
        advance()
    return _Sandwich._make([*sums, squares / len(units)])


def _batches(units: Indices, most_rows: int) -> Iterator[Indices]:
    """Tables of row numbers, with a line for each of some units of one size."""
    order, sizes = np.argsort(units, kind="stable"), np.bincount(units)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        rows, step = order[starts[sizes == size, None] + np.arange(size)], most_rows // size + 1
        yield from (rows[start : start + step] for start in range(0, len(rows), step))
