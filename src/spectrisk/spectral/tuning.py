"""The estimator's choice of λ: a rule's, kept within what held-out rows support."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.selection.folds import Folds, dealt, make_folds, ranked, shuffled
from spectrisk.selection.holdout import HeldOut
from spectrisk.spectral import rules
from spectrisk.spectral.decomposition import Decomposition
from spectrisk.spectral.filters import Filter
from spectrisk.spectral.noise import Noise, estimate_noise, split_noise
from spectrisk.spectral.path import Path
from spectrisk.spectral.validation import even_error, leave_one_out_path, refit

_AMPLE = 10  # with so many independent rows for each dimension, the Lepskii rule stands alone
_TOLERANCE = 0.05  # otherwise its risk may pass the least by this share
_EVIDENCE = 16  # n log(risk ratio), as in a likelihood ratio test, that it takes to lower λ
_CHECKED = 2  # held-out rows can check a change of f up to this squared norm, in σ²/t_max
_CAUTION = 3  # the power of the rows' unevenness in the risk, calibrated on spectra
_TIE = 1e-9  # errors within this share differ by rounding
_RESOLVED = 1e-4  # the sum of ridges blurs errors below this share of that of no fit
_WELL_CONDITIONED = 10  # the most that the mean eigenvalue of K/n + λ is over their harmonic mean
_EVEN = 0.9  # weights are even if the effective count is this share of the rows
_UNLIKE = 0.5  # rows are unlike if their squared lengths spread by this share of the mean


class Choice(NamedTuple):
    """One target's path, and the λ chosen on it."""

    path: Path
    position: int  # of the chosen λ in the path
    noise: Noise
    held_out: Callable[[], HeldOut]  # the predictions at that λ, computed on request


class Tuner(NamedTuple):
    """How λ is to be chosen."""

    filter: Filter
    rule: str
    kappa: float
    noise: float | str  # σ², or the name of its estimate
    may_lower: bool  # whether held-out rows may also overrule a λ as too large
    random_state: Any  # whatever seeds a generator
    data: Dataset  # with the features, by which the folds are dealt
    cv: Folds | int | None

    def choose(self, decomposition: Decomposition) -> list[Choice]:
        """A choice for each target."""
        targets = decomposition.by_target()
        paths = [Path(target, self.filter) for target in targets]

        @cache
        def refits() -> list[HeldOut]:
            grids = [path.lambdas for path in paths]
            return refit(decomposition, self.filter, grids, self._folds(decomposition))

        return [
            self._choose(target, path, partial(lambda number: refits()[number], number))
            for number, (target, path) in enumerate(zip(targets, paths, strict=True))
        ]

    def _choose(self, target: Decomposition, path: Path, refits: Callable[[], HeldOut]) -> Choice:
        noise, projection = self._noise(target, path), path.projection
        count = _effective_count(target)
        is_ample = _AMPLE * len(projection.eigenvalues) <= count
        has_folds = target.structure.is_declared or self.cv is not None
        has_folds |= target.basis.data.is_standardized and not is_ample
        needs_refits = has_folds or self.rule in ("k-fold", "hold-out") or not self.filter.is_smooth

        def fixed(index: int) -> Choice:
            @cache
            def held_out() -> HeldOut:
                if needs_refits:
                    return refits().at(index)
                held = leave_one_out_path(target, path, slice(index, index + 1))[0]
                return held.at(0)

            return Choice(path, index, noise, held_out)

        def validated(held: HeldOut, start: int, factors: Array, tolerance: float) -> Choice:
            pick = partial(_nearest, factors=factors, start=start, tolerance=tolerance)
            units = target.structure.units
            return Choice(
                path, int(pick(held.error)), noise, cache(partial(_nested, held, units, pick))
            )

        if self.rule in ("k-fold", "hold-out", "leave-one-out"):
            held = refits() if needs_refits else leave_one_out_path(target, path)[0]
            return validated(held, 0, np.ones(len(path)), _TIE)
        index = rules.choose(self.rule, path, target, noise.variance, self.random_state, self.kappa)
        if not self.rule.startswith("lepskii") or (is_ample and not has_folds):
            return fixed(index)
        end = len(path) if self.may_lower else index + 1
        handicap = np.exp(_evidence(path, index, noise, count)[:end] * (np.arange(end) > index))
        if not needs_refits and count >= _EVEN * projection.dimension:
            # The spectrum may suffice, which saves forming the eigenvectors.
            bounded = int(_nearest(even_error(path), handicap, index, _TOLERANCE))
            if _has_even_leverages(path, max(index, bounded), target.basis.row_squares):
                return fixed(bounded)
        held, variances = leave_one_out_path(target, path)
        caution = _unevenness(target, path, variances)[:end] ** _CAUTION * handicap
        return validated(refits() if needs_refits else held, index, caution, _TOLERANCE)

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.random_state)

    def _folds(self, decomposition: Decomposition) -> Folds:
        structure = decomposition.structure
        if isinstance(self.cv, list):
            return self.cv
        if structure.times is not None:
            return make_folds(self.data, structure, self.cv or rules.FOLDS)
        if self.rule not in ("hold-out", "k-fold"):
            return make_folds(self.data, structure, self.cv or rules.MANY_FOLDS)
        units = shuffled(ranked(self.data, structure.units), self._rng())
        if self.rule == "hold-out":
            return rules.held_share(units, rules.HELD_FRACTION)
        return dealt(units, self.cv or rules.FOLDS)

    def _noise(self, target: Decomposition, path: Path) -> Noise:
        if not isinstance(self.noise, str):
            return Noise(self.noise, self.noise, self.noise)
        found = estimate_noise(path.projection)
        if self.noise == "split":
            units = ranked(self.data, target.structure.units)
            return found._replace(variance=split_noise(target, self._rng(), units))
        return found


def _nested(held: HeldOut, units: Indices, pick: Callable[[Array], Indices]) -> HeldOut:
    """Each unit's predictions at the λ that `pick` takes by the errors of the other units."""
    labels, squares = units[held.rows], held.losses * held.weights
    own = np.array([np.bincount(labels, row)[labels] for row in squares])
    chosen = pick(np.maximum(squares.sum(axis=1) - own.T, 0))
    return held._replace(predicted=held.predicted[chosen, np.arange(len(chosen))])


def _effective_count(decomposition: Decomposition) -> float:
    """How many independent rows of equal weight would be worth as much as these."""
    weights = decomposition.basis.data.weights
    shares = np.bincount(decomposition.structure.copies, weights / weights.sum())
    return round(float(1 / (shares @ shares)), 6)


def _residual_freedom(path: Path) -> Array:
    """For each λ, how many components count in ridge regression's residual."""
    projection = path.projection
    r = 1 / (1 + projection.eigenvalues[: projection.dimension] / path.lambdas[:, None])
    return (r.sum(axis=1) + projection.nullity) ** 2 / (np.vecdot(r, r) + projection.nullity)


def _evidence(path: Path, index: int, noise: Noise, count: float) -> Array:
    """For each λ below the rule's, the log ratio by which its risk must be the lower one.

    Such a λ endangers the reconstruction, and near interpolation few components make up the
    held-out error, which then dips by chance.
    """
    if noise.is_determined:
        return _EVIDENCE / _residual_freedom(path)
    # The rule itself is in doubt, so less is asked. But a change that is large in f and small in
    # its predictions is one that held-out rows can hardly check.
    projection = path.projection
    changes = (path.gains - path.gains[index]) ** 2 @ projection.least_squares**2
    sizes = changes * projection.t_max / (_CHECKED * noise.high)
    return _EVIDENCE / 2 * np.log(np.maximum(sizes, np.e)) / count


def _unevenness(target: Decomposition, path: Path, variances: Array) -> Array:
    """For each λ, the held-out variances' mean over their harmonic mean, beyond chance.

    Where a few rows are predicted by far extrapolation, a new row may lie further out than any of
    them. Held-out errors seldom show this, but the variances do, whatever y is.
    """
    labels = target.structure.copies
    weights = np.bincount(labels, target.basis.data.weights)
    variances = 1 + (variances - 1) * (weights.mean() / weights[labels])  # as if of one weight
    shares = 1 / (np.bincount(labels)[labels] * len(weights))
    found = (variances @ shares) * ((1 / variances) @ shares)
    # In a Gaussian design their inverses have nearly a gamma law, of this relative variance.
    spread = 2 / _residual_freedom(path) - 2 / path.projection.dimension
    return np.maximum(found / (1 + spread + spread**2 / 2), 1)  # that law's ratio, within 10%


def _has_even_leverages(path: Path, index: int, lengths: Array | None) -> bool:
    """Whether neither the rows' squared lengths nor the spectrum at this λ suggest otherwise."""
    if lengths is not None and lengths.std() > _UNLIKE * lengths.mean():
        return False
    projection = path.projection
    t = np.append(projection.eigenvalues[: projection.dimension], np.zeros(projection.nullity))
    t += path.lambdas[index]
    return bool(t.mean() * (1 / t).mean() <= _WELL_CONDITIONED)


def _nearest(errors: Array, factors: Array, start: int, tolerance: float) -> Indices:
    """For each row of errors, the first λ of nearly the least risk, on the way from `start` to it.

    A risk is an error times its factor. A λ past the last factor is ruled out.
    """
    risks = errors[..., : len(factors)] * factors
    steps = np.arange(risks.shape[-1]) - start
    is_on_the_way = steps * (risks.argmin(axis=-1, keepdims=True) - start) >= 0
    least = risks.min(axis=-1, keepdims=True)
    is_near = risks - least <= tolerance * (least + _RESOLVED * risks[..., :1])
    return np.where(is_on_the_way & is_near, np.abs(steps), len(steps)).argmin(axis=-1)
