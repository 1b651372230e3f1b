"""The estimator's choice of λ: a rule's, kept within what held-out rows support."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Indices
from spectrisk.selection.folds import Folds, dealt
from spectrisk.selection.holdout import HeldOut
from spectrisk.spectral import rules
from spectrisk.spectral.decomposition import Decomposition
from spectrisk.spectral.filters import Filter
from spectrisk.spectral.noise import Noise, estimate_noise, split_noise
from spectrisk.spectral.path import Path
from spectrisk.spectral.validation import (
    equal_shares,
    held_share,
    leave_one_out_path,
    refit,
    shuffled,
)

_FOLDS = 10  # for groups, or for a filter that has no exact leave-one-out
_AMPLE = 10  # with so many independent rows for each dimension, the Lepskii rule stands alone
_TOLERANCE = 1.05  # otherwise its risk may be this many times the least
_TIE = 1 + 1e-9  # errors within this factor differ by rounding
_LONE = 0.05  # a row with under this share of the mean slack is fitted alone, however far it lies


class Choice(NamedTuple):
    """One target's path, and the λ chosen on it."""

    path: Path
    position: int  # of the chosen λ in the path
    noise: Noise
    held_out: Callable[[], HeldOut]  # the residuals at that λ, computed on request


class Tuner(NamedTuple):
    """How λ is to be chosen, and what the caller said of the rows' dependence."""

    filter: Filter
    rule: str
    kappa: float
    noise: float | str  # σ², or the name of its estimate
    may_lower: bool  # whether held-out rows may also overrule a λ as too large
    random_state: Any  # whatever seeds a generator
    groups: Indices | None
    cv: Folds | int | None

    def choose(self, decomposition: Decomposition) -> list[Choice]:
        """A choice for each target."""
        targets = decomposition.by_target()
        paths = [Path(target, self.filter) for target in targets]

        @cache
        def refits() -> list[HeldOut]:
            grids = [path.lambdas for path in paths]
            return refit(decomposition, self.filter, grids, self._folds(decomposition))

        def choice(number: int, target: Decomposition, path: Path) -> Choice:
            needs_refits = self._has_folds or not self.filter.is_smooth or self._is_split
            noise, held = self._noise(target, path), None
            if self._is_split or self.rule == "leave-one-out":
                held = refits()[number] if needs_refits else leave_one_out_path(target, path)[0]
                index = int(np.argmax(held.error <= _TIE * held.error.min()))
            else:
                index = rules.choose_by_spectrum(self.rule, path, noise.variance, self.kappa)
            is_ample = _AMPLE * len(path.projection.eigenvalues) <= path.projection.dimension + 1
            if self.rule.startswith("lepskii") and (self._has_folds or not is_ample):
                held, slacks = leave_one_out_path(target, path)
                held = refits()[number] if needs_refits else held
                risks = held.error * _unevenness(slacks, target.basis.data.weights) ** 2
                index = _nearest_supported(risks if self.may_lower else risks[: index + 1], index)

            def held_out() -> HeldOut:
                if held is None and not needs_refits:
                    alone = leave_one_out_path(target, path, slice(index, index + 1))[0]
                    return alone._replace(residuals=alone.residuals[0])
                curve = held or refits()[number]
                return curve._replace(residuals=curve.residuals[index])

            return Choice(path, index, noise, held_out)

        return list(map(choice, range(len(paths)), targets, paths))

    @property
    def _has_folds(self) -> bool:
        return self.groups is not None or self.cv is not None

    @property
    def _is_split(self) -> bool:
        return self.rule in ("k-fold", "hold-out")

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.random_state)

    def _folds(self, decomposition: Decomposition) -> Folds:
        if isinstance(self.cv, list):
            return self.cv
        units = decomposition.units(self.groups)
        if self.rule == "hold-out":
            return held_share(shuffled(units, self._rng()), rules.HELD_FRACTION)
        if self.rule == "k-fold":
            return equal_shares(shuffled(units, self._rng()), self.cv or rules.FOLDS)
        return dealt(units, self.cv or _FOLDS)

    def _noise(self, target: Decomposition, path: Path) -> Noise:
        if not isinstance(self.noise, str):
            return Noise(self.noise, self.noise, self.noise)
        found = estimate_noise(path.projection)
        if self.noise == "split":
            return found._replace(
                variance=split_noise(target, self._rng(), target.units(self.groups))
            )
        return found


def _unevenness(slacks: Array, weights: Array) -> Array:
    """For each λ, the mean of 1/(1 − leverage) over what equal leverages would give.

    Where a few rows have most of the leverage, a new row may lie further out than any of them.
    Held-out errors seldom show this, but the leverages do, whatever y is.
    """
    shares = weights / weights.sum()
    return (1 / (slacks / (slacks @ shares)[:, None] + _LONE)) @ shares


def _nearest_supported(risks: Array, index: int) -> int:
    """The first λ with nearly the least risk, on the way from `index` to the best."""
    best = int(risks.argmin())
    way = np.arange(index, best, 1 if best > index else -1)
    return int(np.append(way[risks[way] <= _TOLERANCE * risks[best]], best)[0])
