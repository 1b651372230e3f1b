"""Choose an elastic net's strengths by cross-validation.

The folds go down a grid of penalties in step, a block at a time, until weaker ones cannot help.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from spectrisk.arrays import Array
from spectrisk.errors import ConvergenceError
from spectrisk.linalg.dataset import Dataset, Indices
from spectrisk.selection.folds import Folds
from spectrisk.selection.holdout import HeldOut
from spectrisk.selection.training import Training, stored_by_content, trainings
from spectrisk.solvers.certificates import MAX_GAP, duality_gap
from spectrisk.solvers.design import SMALL
from spectrisk.solvers.native import elastic_nets
from spectrisk.solvers.nets import Nets

Boundary = Literal["largest", "smallest"] | None


class _Grid(NamedTuple):
    per_decade: int
    block: int  # penalties that are fitted between two looks at the curve
    decades: int  # the most, if the columns have equal lengths


_LASSO, _RIDGE, _MIXED = _Grid(20, 10, 6), _Grid(2, 3, 10), _Grid(2, 2, 6)
_SKETCH = _Grid(1, 1, 6)  # for a curve that chooses nothing
_MIXED_L2 = 0.2  # beside an ℓ₁ term, λ₂ is this share of the best one for ridge alone
_DEEPEST = 24  # decades of any grid, however unequal the columns
_EQUAL = 1e-10  # errors this close differ by rounding, and the stronger penalty wins
_FOLD_GAP = 1e-4  # it moves a held-out error far less than a step of the grid does
# A fold's λ₁ is the whole's times a power of its share of the rows: 1 would keep it in step with
# the loss, and 1/2 with the noise in the pulls. In between, the coefficients' error was least.
_SHARE_POWER = 2 / 3
# The LASSO has many minimizers if columns are dependent, and rounding would choose among them.
# A ridge term of this size, relative to the ℓ₁ term, chooses the shortest.
_TIE = 1e-4
# Relative to the least held-out error: a held-out error that has risen, a training error that
# follows the noise, and one that leaves nothing to fit.
_RISEN, _OVERFITTED, _SPENT = 1.05, 0.7, 0.1
_STILL = 0.1  # a fit is still if a block gains this share of the gap between the two errors
_COPY = 1e-10  # columns are copies if their products with random vectors agree to this


@dataclass(frozen=True, eq=False)
class Curve:
    """The held-out error against λ₁, which descends. It unpacks as `l1, error`."""

    l1: Array
    error: Array
    error_std: Array
    nonzero: Indices  # coefficients of the fit to all rows

    def __iter__(self) -> Iterator[Array]:
        return iter((self.l1, self.error))

    def boundary(self, l1: float) -> Boundary:
        return "largest" if l1 == self.l1[0] else "smallest" if l1 == self.l1[-1] else None


@dataclass(frozen=True, eq=False)
class Choice:
    """A penalty, the fit there, and the evidence for it."""

    l1: float
    l2: float
    x: Array
    boundary: Boundary  # whether λ₁ is at an end of its grid
    curve: Curve
    held: HeldOut


def choose_elastic_net(
    data: Dataset,
    folds: Folds,
    units: Indices,
    tune_l2: bool,
    advance: Callable[[], object],
    guess: Callable[[Choice], Array] | None = None,
) -> Choice:
    """The fit of least held-out error. `advance` is called often, an unknown number of times.

    If `guess` can estimate x₀ from a LASSO, the plausible LASSO nearest to that is taken instead.
    """
    search = _Search(stored_by_content(data), folds, units, advance)
    best = search.along_l1(_LASSO, 0.0)
    if tune_l2 and search.largest:
        ridge = search.along_l2()
        mixed = search.along_l1(_MIXED, _MIXED_L2 * ridge.l2)
        best = min(best, mixed, ridge, key=lambda choice: float(choice.held.error))
        if best is ridge:
            curve = search.along_l1(_SKETCH, ridge.l2).curve
            best = replace(ridge, curve=curve, boundary="smallest")
    best = replace(best, x=search.certified(best))
    return search.nearest_plausible(best, guess(best)) if guess and not best.l2 else best


def validate_elastic_net(data: Dataset, folds: Folds, choice: Choice) -> HeldOut:
    """The residuals of the chosen penalty on other folds."""
    data = stored_by_content(data)
    return _validate(data, folds, trainings(data, folds), choice)


def _validate(data: Dataset, folds: Folds, fits: list[Training], choice: Choice) -> HeldOut:
    net = _untied(data, np.array([choice.l1]), choice.l2)
    predictions = (fit.predict(_fit(fit, net, choice.x * (fit.gain > 0))) for fit in fits)
    return _single(HeldOut.of(data, folds, predictions))


class _Search:
    """The folds, and last among them all the rows."""

    def __init__(
        self, data: Dataset, folds: Folds, units: Indices, advance: Callable[[], object]
    ) -> None:
        self.data, self.folds, self.units, self.advance = data, folds, units, advance
        self.fits = trainings(data, [*folds, (np.arange(data.shape[0]), np.arange(0))])
        self.norms = data.norms[data.norms > 0]
        pull = np.abs(data.transpose_times(data.y)).max()
        self.largest = pull if len(self.norms) else 0.0  # the least λ₁ that gives x = 0
        # The shortest column needs a penalty this much weaker than the longest does.
        self.unevenness = self.norms.min() / self.norms.max() if len(self.norms) else 1.0

    def along_l1(self, grid: _Grid, l2: float) -> Choice:
        """The best λ₁ for this λ₂."""
        blocks = _blocks(grid, self.largest, self.unevenness)
        choice = self._scan((_untied(self.data, l1, l2), seen) for l1, seen in blocks)
        return replace(choice, l2=l2)

    def along_l2(self) -> Choice:
        """The best ridge."""
        N, top = self.data.shape[1], np.sum(self.norms**2)
        blocks = _blocks(_RIDGE, top, self.unevenness**2)
        return self._scan((Nets.of(0.0, l2, None, l2.shape, N), seen) for l2, seen in blocks)

    def _scan(self, blocks: Iterator[tuple[Nets, bool]]) -> Choice:
        """The best of these penalties, with an x that is only as exact as a fold's."""
        data, whole = self.data, self.fits[-1]
        paths = [np.zeros((1, data.shape[1]))] * len(self.fits)
        pieces, least, training_error = [], np.inf, np.inf
        for nets, all_can_enter in blocks:
            for i, fit in enumerate(self.fits):
                paths[i] = _fit(fit, nets, paths[i][-1])
                self.advance()
            # A few penalties at a time, or the residuals could take more memory than X.
            step, x = max(SMALL // data.shape[0], data.shape[1] // 8, 1), paths[-1]
            helds = (self._held_out(paths, slice(i, i + step)) for i in range(0, len(x), step))
            error, std = np.hstack([(held.error, held.error_std(self.units)) for held in helds])
            nonzero = np.count_nonzero(x, axis=1)
            pieces.append((nets.l1, error, std, nonzero))
            if error.min() < least * (1 - _EQUAL):
                at = int(np.argmax(error <= error.min() * (1 + _EQUAL)))
                least, l1, l2 = error[at], float(nets.l1[at]), float(nets.l2[at])
                best = [path[[at]] for path in paths]
            problem, before = whole.problem(), training_error
            training_error = np.sum((problem.y - problem.times(x[-1])) ** 2) / data.weights.sum()
            is_full = all_can_enter and 2 * nonzero[-1] >= len(self.norms)
            if _is_over(error[-1], least, training_error, before, is_full):
                break
        curve = Curve(*map(np.concatenate, zip(*pieces, strict=True)))
        held = _single(self._held_out(best, slice(None)))
        return Choice(l1, l2, best[-1][0], curve.boundary(l1), curve, held)

    def _held_out(self, paths: list[Array], rows: slice) -> HeldOut:
        pairs = zip(self.fits[:-1], paths, strict=False)
        return HeldOut.of(self.data, self.folds, (fit.predict(x[rows]) for fit, x in pairs))

    def nearest_plausible(self, choice: Choice, guess: Array) -> Choice:
        """Of the LASSOs within a standard error of the best one, the nearest to a guess at x₀."""
        curve = choice.curve
        l1 = curve.l1[curve.error <= (curve.error + curve.error_std)[curve.error.argmin()]]
        path = _fit(self.fits[-1], _untied(self.data, l1, 0.0), np.zeros_like(guess))
        at = np.square(path - guess).sum(axis=1).argmin()
        moved = replace(choice, l1=float(l1[at]), x=path[at], boundary=curve.boundary(l1[at]))
        held = _validate(self.data, self.folds, self.fits[:-1], moved)
        return replace(moved, x=self.certified(moved), held=held)

    def certified(self, choice: Choice) -> Array:
        """The choice's x to the usual gap, with equal shares for exact copies of a column."""
        data, problem, N = self.data, self.fits[-1].problem(), len(choice.x)
        if choice.boundary == "largest":
            return np.zeros(N)
        x, net = choice.x, Nets.of(choice.l1, choice.l2, None, (1,), N)
        if not choice.l2:  # The shortest minimizer is the limit as the tie-breaker vanishes.
            tied = _untied(data, net.l1.repeat(2), 0.0)
            twice, once = _solved(problem, replace(tied, l2=tied.l2 * [2, 1]), x, MAX_GAP)
            x = (2 * once - twice) * (once != 0)
        else:
            (x,) = _solved(problem, net, x, MAX_GAP)
        for _ in range(2):  # That may fall short on collinear columns, and so may the sharing.
            x = _shared_among_copies(data, x)
            if duality_gap(data, x[None], net, enough=np.inf)[0] <= MAX_GAP:
                break
            (x,) = _solved(data, net, x, MAX_GAP)
        return x


def _blocks(grid: _Grid, top: float, unevenness: float) -> Iterator[tuple[Array, bool]]:
    """Strengths from `top` down, and whether they have got weak enough for the shortest column."""
    decades = min(grid.decades - np.log10(unevenness), _DEEPEST) if top else 0
    steps = np.arange(round(decades * grid.per_decade) + 1)
    for block in np.split(steps, steps[grid.block + 1 :: grid.block]):
        shares = 10.0 ** (-block / grid.per_decade)
        yield top * shares, shares[-1] <= unevenness


def _is_over(error: float, least: float, training: float, before: float, is_full: bool) -> bool:
    """Whether weaker penalties cannot help, from the held-out error and the training error.

    A rise of the held-out error is no proof: on spectra a deeper minimum may follow. It counts once
    the fit follows the noise. Otherwise the fit must have stopped changing, for lack of columns or
    of a residual.
    """
    if error > _RISEN * least and training < _OVERFITTED * least:
        return True
    is_still = before - training <= _STILL * abs(error - training)
    return is_still and (is_full or training < _SPENT * least)


def _untied(data: Dataset, l1: Array, l2: float) -> Nets:
    """The penalties, with a λ₂ that is at least large enough to break ties."""
    if l1[-1]:
        shortest = data.norms[data.norms > 0].min()
        l2 = max(l2, _TIE * l1[-1] * shortest / float(np.linalg.norm(data.y)))
    return Nets.of(l1, l2, None, l1.shape, data.shape[1])


def _fit(fit: Training, nets: Nets, start: Array) -> Array:
    """A fold's x for each of the whole data's penalties."""
    if not (nets.l1.any() or nets.l2.any()):  # Nothing in y depends on X.
        return np.zeros((len(nets), len(start)))
    nets = replace(nets, l1=nets.l1 * fit.share**_SHARE_POWER, l2=nets.l2 * fit.share)
    return _solved(fit.problem(), nets, start, _FOLD_GAP)


def _solved(data: Dataset, nets: Nets, start: Array, tolerance: float) -> Array:
    x, gap = elastic_nets(data, nets, start, tolerance)
    if not (gap <= tolerance).all():
        raise ConvergenceError(f"a fit reached a gap of {gap.max():.1e}, not {tolerance:g}")
    return x


def _single(held: HeldOut) -> HeldOut:
    return held._replace(residuals=held.residuals[0])


def _shared_among_copies(data: Dataset, x: Array) -> Array:
    """The same fit, with equal coefficients on columns that are equal but for their sign."""
    probes = np.random.default_rng(0).standard_normal((2, data.shape[0]))
    prints = data.transpose_times(probes)
    signs = np.where(prints[0] < 0, -1.0, 1.0)
    order = np.argsort(prints[0] * signs)
    differ = np.abs(np.diff((prints * signs)[:, order])).max(axis=0) > _COPY * data.norms[order[1:]]
    labels = np.empty_like(order)
    labels[order] = np.append(0, np.cumsum(differ))
    return signs * (np.bincount(labels, signs * x) / np.bincount(labels))[labels] + 0.0  # no −0
