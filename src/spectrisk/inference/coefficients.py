"""How wrong a fit's coefficients are, and an interval for each true one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array, Indices
from spectrisk.inference import posterior
from spectrisk.inference.families import find_families
from spectrisk.inference.gibbs import NOISE, SHARES, Problem
from spectrisk.inference.intervals import Estimates, Smoother, debias
from spectrisk.inference.posterior import MAX_SPARSE_ORDER, Draws
from spectrisk.inference.prediction import PredictionError
from spectrisk.inference.whitening import decorrelated, precision_weighted, without_outliers
from spectrisk.linalg.dataset import Dataset
from spectrisk.memory import require_memory
from spectrisk.priors import GaussianMixture
from spectrisk.selection.folds import copies
from spectrisk.selection.training import stored_by_content

_TALL = 5  # from so many rows a column, least squares needs no help from a prior
# The posterior has fitted the noise a little, which would bias the intervals towards 0. Every
# prior variance is therefore raised by this share of the mean posterior variance.
_VARIANCE_FLOOR = 0.5
_NOTABLE = 1.3  # noise that hits this many times harder or softer than modelled is sampled anew
_COINCIDENCES = 0.1  # up to this share of a tall table's rows may equal another by chance
_NOISELESS = 1e-6  # a share of y's variance that rounding in the data could explain
_SURPRISE = 4  # standard deviations
_FAR_APART = 2.0  # chains with this gap have found different explanations


class Withheld(Exception):
    """There is no assessment. The message says why."""


class Assessment(NamedTuple):
    """The posterior's draws, and the estimates in the units of F."""

    draws: Draws
    estimates: Estimates
    is_bounded: bool  # false if the data are blind along a direction that x₀ may well take
    notes: list[str]

    def error_interval(self) -> tuple[float, float]:
        """A 90% interval for the error in X's units. Chains that are apart both get theirs."""
        draws = self.draws
        errors = draws.error if draws.gap > _FAR_APART else draws.error.reshape(1, -1)
        low, high = np.quantile(errors, [0.05, 0.95], axis=1, method="weibull")
        return float(low.min()), float(high.max()) if self.is_bounded else np.inf

    def prior(self, unit: float) -> GaussianMixture:
        """The fitted law of the coefficients, if one of F's is `unit`."""
        wide, narrow = self.draws.wide.mean(), self.draws.narrow.mean()
        power = np.median(self.draws.slab * (self.draws.wide + SHARES[2] * self.draws.narrow))
        slab = power / (wide + SHARES[2] * narrow or 1.0) * unit**2
        return GaussianMixture([max(1 - wide - narrow, 0), wide, narrow], 0 * SHARES, slab * SHARES)


def assess_coefficients(
    data: Dataset,
    fit: Array,
    tested: PredictionError,
    noise: float,
    is_noise_known: bool,
    advance: Callable[[], object],
) -> Assessment:
    """For any `fit`, whose held-out residuals are in `tested`. `noise` is a guess, unless known."""
    require_assessable(data)
    data, tested = without_copies(stored_by_content(data), tested)
    families, is_tall = find_families(data), data.shape[0] >= _TALL * np.count_nonzero(data.norms)
    # Least squares takes the rows as they are, so that its intervals are the textbook's.
    plain = Smoother.least_squares(data, noise) if is_tall else None
    if plain and tested.is_series and not _runs_matter(plain, tested.units, advance):
        tested = tested._replace(is_series=False, units=np.arange(data.shape[0]))
    even, unshared = decorrelated(precision_weighted(data, tested.residuals), tested)
    if plain and tested.is_series:  # The textbook has no valid ones for those.
        plain = Smoother.least_squares(even, noise * unshared)
    # The intervals keep the outliers, which may be all that there is to explain.
    tame = without_outliers(even, fit)
    rotation = plain.decomposition if plain and plain.data is tame else None
    problem = posterior.pose(tame, fit, families, False, rotation)

    def attempt(problem: Problem) -> tuple[Draws, Estimates, float]:
        draws, (means, variances), shifts = posterior.sample(
            problem, tame, fit, families.shifts, noise * unshared, advance
        )
        floor = _VARIANCE_FLOOR * variances[data.norms > 0].mean()
        smoother = plain or Smoother.best_linear(
            even, means**2 + variances + floor, float(np.median(draws.noise))
        )
        return draws, *debias(smoother, tested.units, families.shifts, shifts, advance)

    draws, estimates, excess = attempt(problem)
    if is_noise_known:
        _require_consistent(draws.noise / unshared, noise, problem.scales[NOISE])
    # Noise that hits softer than modelled is trusted only where no fit can interpolate it.
    is_uneven = even is data and (excess > _NOTABLE or (is_tall and excess < 1 / _NOTABLE))
    is_pinned = is_noise_known and unshared == 1  # or else its split into two parts is unknown
    if is_uneven or is_pinned:
        redundancy = float(np.clip(excess, 0.01, problem.degrees)) if is_uneven else 1.0
        draws, estimates, _ = attempt(
            problem._replace(redundancy=redundancy, is_noise_known=is_pinned)
        )

    for values, unknown in (estimates.centre, 0), (estimates.std, np.inf), (estimates.p_values, 1):
        values[families.unidentified] = unknown
    notes = estimates.notes(data)
    is_bounded = not (notes or families.has_flat_sum)
    if families.has_flat_sum and not notes:
        notes.append(
            "Some columns have a nearly constant sum, so the data hardly show a shift that their "
            "coefficients share, and the error has no upper bound."
        )
    if draws.gap > _FAR_APART:
        notes.append(
            "A sparse and a dense signal both explain the data, so the error's interval has both."
        )
    draws = draws._replace(noise=draws.noise / unshared)
    return Assessment(draws, estimates, is_bounded, notes)


def require_assessable(data: Dataset) -> None:
    if not data.y.any():
        raise Withheld("the target is constant, so there is nothing to estimate")
    if not data.norms.any():
        raise Withheld("every column is constant, so there is nothing to estimate")
    order = min(data.shape)
    if data.is_sparse and order > MAX_SPARSE_ORDER:
        raise Withheld(
            f"the intervals need a dense {order:,} × {order:,} matrix, and the limit for a sparse "
            f"X is {MAX_SPARSE_ORDER:,} rows or {MAX_SPARSE_ORDER:,} columns"
        )
    copy = 0 if data.is_sparse else data.X.size
    require_memory(8 * (copy + 3 * order**2), "Assessing the fit", "Pass assess=False")


def without_copies(data: Dataset, tested: PredictionError) -> tuple[Dataset, PredictionError]:
    """A copy of a row repeats its noise, and so adds nothing to know."""
    (M, N), units = data.shape, tested.units
    kept = np.sort(np.unique(copies(data), return_index=True)[1])
    if len(kept) == M or (M >= _TALL * N and len(kept) >= (1 - _COINCIDENCES) * M):
        return data, tested._replace(units=np.arange(M) if units.max() + 1 == len(kept) else units)
    units = np.unique(units[kept], return_inverse=True)[1]
    return data.subset(kept), tested._replace(units=units, residuals=tested.residuals[kept])


def _runs_matter(plain: Smoother, runs: Indices, advance: Callable[[], object]) -> bool:
    """Whether a series' shared noise makes least squares clearly less certain."""
    no_shifts = np.zeros((0, plain.data.shape[1])), np.zeros((2, 0))
    by_run, by_row = (
        debias(plain, u, *no_shifts, advance)[1] for u in (runs, np.arange(len(runs)))
    )
    return by_run > _NOTABLE * by_row


def _require_consistent(draws: Array, given: float, total: float) -> None:
    """A given noise variance must be within a factor of 2 of the data's own, or within chance."""
    ratio, sizes = np.median(draws) / max(given, _NOISELESS * total), np.sqrt(draws)
    is_far = ratio > 2 or (ratio < 0.5 and given > _NOISELESS * total)
    if is_far and abs(sizes.mean() - np.sqrt(given)) > _SURPRISE * sizes.std():
        raise Withheld(
            "the given noise variance contradicts the data, whose noise is far "
            + ("larger" if ratio > 1 else "smaller")
        )
