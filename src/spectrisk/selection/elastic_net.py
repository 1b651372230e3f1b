"""Choose an elastic net's strengths by cross-validation, under the squared or the logistic loss.

All folds descend one grid of penalties together, a block at a time, until `_is_over` stops them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.selection.folds import Folds
from spectrisk.selection.holdout import HeldOut
from spectrisk.selection.paths import SOLVERS, Fitted, PathSolver
from spectrisk.selection.training import stored_by_content, trainings
from spectrisk.solvers.certificates import MAX_GAP
from spectrisk.solvers.design import SMALL
from spectrisk.solvers.nets import Nets
from spectrisk.structure.family import BINOMIAL, GAUSSIAN, Family

Boundary = Literal["largest", "smallest"] | None


class _Grid(NamedTuple):
    per_decade: int
    block: int  # penalties fitted between two checks of the stopping rule
    decades: int  # the grid's greatest depth, if the columns have equal lengths


_LASSO = {GAUSSIAN: _Grid(20, 10, 6), BINOMIAL: _Grid(10, 5, 4)}
_RIDGE, _MIXED = _Grid(2, 3, 10), _Grid(2, 2, 6)
_COARSE = _Grid(1, 1, 6)  # for a curve that is only plotted
_MIXED_L2 = 0.2  # beside an ℓ₁ term, λ₂ is this share of the best one for ridge alone
_DEEPEST = 24  # decades of any grid, however unequal the columns
_EQUAL = 1e-10  # errors this close differ by rounding, and the stronger penalty wins
_FOLD_GAP = 1e-4  # the folds' duality gap: it affects an error far less than a grid step does
# A fold with a share s of the rows uses λ₁ · s^_SHARE_POWER. A power of 1 would scale λ₁ like the
# loss, and 1/2 like the noise in its gradient. The coefficients' error was least in between.
_SHARE_POWER = 2 / 3
# The LASSO has many minimizers if columns are dependent, and rounding would choose among them.
# A ridge term of this size, relative to the ℓ₁ term, chooses the one of least norm.
_TIE = 1e-4
# As multiples of the least held-out error: a held-out error that has clearly risen, a training
# error that shows overfitting, and a training error that leaves nothing to fit.
_RISEN, _OVERFITTED, _EXHAUSTED = 1.05, 0.7, 0.1
# A path has stalled if a block lowers the training error by under this share of the optimism.
_STALLED = 0.1
_COPY = 1e-10  # columns are copies if their products with random vectors agree to this


@dataclass(frozen=True, eq=False)
class ErrorCurve:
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
class NetChoice:
    """The chosen penalty, its fit, and the cross-validation results."""

    l1: float
    l2: float
    x: Array
    intercept: float  # that of the centred columns
    boundary: Boundary  # whether λ₁ is at an end of its grid
    curve: ErrorCurve
    held: HeldOut

    @property
    def nonzero(self) -> int:
        return int(np.count_nonzero(self.x))

    @property
    def fitted(self) -> Fitted:
        return Fitted(self.x[None], np.array([self.intercept]))


def choose_elastic_net(
    data: Dataset,
    family: Family,
    folds: Folds,
    units: Indices,
    tune_l2: bool,
    advance: Callable[[], object],
) -> NetChoice:
    """The fit of least held-out error. `advance` reports progress."""
    search = _Search(stored_by_content(data), family, folds, units, advance)
    best = search.along_l1(_LASSO[family], 0.0)
    if tune_l2 and search.largest:
        ridge = search.along_l2()
        mixed = search.along_l1(_MIXED, _MIXED_L2 * ridge.l2)
        best = min(best, mixed, ridge, key=lambda choice: float(choice.held.error))
        if best is ridge:
            curve = search.along_l1(_COARSE, ridge.l2).curve
            best = replace(ridge, curve=curve, boundary="smallest")
    return search.certified(best)


class _Search:
    """Cross-validated paths. `fits` has each fold's training rows, and last the full data."""

    def __init__(
        self,
        data: Dataset,
        family: Family,
        folds: Folds,
        units: Indices,
        advance: Callable[[], object],
    ) -> None:
        self.data, self.folds, self.units, self.advance = data, folds, units, advance
        self.family, self.solver = family, SOLVERS[family]
        self.fits = trainings(data, [*folds, (np.arange(data.shape[0]), np.arange(0))], family)
        self.norms = data.norms[data.norms > 0]
        residuals = family.residual(data.target, np.asarray(family.link(data.target_mean)))
        gradient = np.abs(data.transpose_times(data.roots * residuals)).max()
        self.largest = gradient if len(self.norms) else 0.0  # the least λ₁ that gives x = 0
        # The shortest column enters the fit at a λ₁ smaller by this factor than the longest.
        self.length_ratio = self.norms.min() / self.norms.max() if len(self.norms) else 1.0

    def along_l1(self, grid: _Grid, l2: float) -> NetChoice:
        """The best λ₁ for this λ₂."""
        blocks = _blocks(grid, self.largest, self.length_ratio)
        choice = self._scan((_with_tie_breaker(self.data, l1, l2), seen) for l1, seen in blocks)
        return replace(choice, l2=l2)

    def along_l2(self) -> NetChoice:
        """The best ridge."""
        N, top = self.data.shape[1], np.sum(self.norms**2)
        blocks = _blocks(_RIDGE, top, self.length_ratio**2)
        return self._scan((Nets.of(0.0, l2, None, l2.shape, N), seen) for l2, seen in blocks)

    def _scan(self, blocks: Iterator[tuple[Nets, bool]]) -> NetChoice:
        """The best of these penalties. Its x is solved only to the folds' loose tolerance."""
        data, solvers = self.data, [self.solver(fit) for fit in self.fits]
        pieces, least, training_error = [], np.inf, np.inf
        for nets, all_can_enter in blocks:
            paths = []
            for solver in solvers:
                paths.append(_follow(solver, nets))
                self.advance()
            # A few penalties at a time, or the residuals could take more memory than X.
            step, x = max(SMALL // data.shape[0], data.shape[1] // 8, 1), paths[-1].x
            helds = (self._held_out(paths, slice(i, i + step)) for i in range(0, len(x), step))
            error, std = np.hstack([(held.error, held.error_std(self.units)) for held in helds])
            nonzero = np.count_nonzero(x, axis=1)
            pieces.append((nets.l1, error, std, nonzero))
            if error.min() < least * (1 - _EQUAL):
                at = int(np.argmax(error <= error.min() * (1 + _EQUAL)))
                least, l1, l2 = error[at], float(nets.l1[at]), float(nets.l2[at])
                best = [path.at([at]) for path in paths]
            before, training_error = (
                training_error,
                solvers[-1].training_loss() / data.weights.sum(),
            )
            is_full = all_can_enter and 2 * nonzero[-1] >= len(self.norms)
            if _is_over(error[-1], least, training_error, before, is_full):
                break
        curve = ErrorCurve(*map(np.concatenate, zip(*pieces, strict=True)))
        held, (x, intercept) = self._held_out(best, slice(None)).at(0), best[-1].at(0)
        return NetChoice(l1, l2, x, float(intercept), curve.boundary(l1), curve, held)

    def _held_out(self, paths: list[Fitted], rows: slice) -> HeldOut:
        pairs = zip(self.fits[:-1], paths, strict=False)
        predictions = (fit.predict(*path.at(rows)) for fit, path in pairs)
        return HeldOut.of(self.data, self.folds, predictions, self.family)

    def certified(self, choice: NetChoice) -> NetChoice:
        """Solve the chosen fit to full accuracy, giving duplicate columns equal coefficients."""
        data, whole, N = self.data, self.fits[-1], len(choice.x)
        if choice.boundary == "largest":
            return replace(choice, x=np.zeros(N), intercept=self.family.link(whole.target_mean))
        solver, net = (
            self.solver(whole, choice.fitted),
            Nets.of(choice.l1, choice.l2, None, (1,), N),
        )
        if not choice.l2:  # Extrapolate to a tie-breaker of 0, which gives the least norm.
            tied = _with_tie_breaker(data, net.l1.repeat(2), 0.0)
            x, intercept = solver.follow(replace(tied, l2=tied.l2 * [2, 1]), MAX_GAP)
            found = Fitted((2 * x[1:] - x[0]) * (x[1] != 0), 2 * intercept[1:] - intercept[0])
        else:
            found = solver.follow(net, MAX_GAP)
        for _ in range(2):  # On collinear columns, that or the averaging can spoil the gap.
            found = found._replace(x=_shared_among_copies(data, found.x[0])[None])
            solver = self.solver(whole._replace(problem=lambda: data), found)
            if solver.gap(net) <= MAX_GAP:
                break
            found = solver.follow(net, MAX_GAP)
        return replace(choice, x=found.x[0], intercept=float(found.intercept[0]))


def _blocks(grid: _Grid, top: float, length_ratio: float) -> Iterator[tuple[Array, bool]]:
    """Blocks of strengths from `top` down, each with whether the shortest column can enter yet."""
    decades = min(grid.decades - np.log10(length_ratio), _DEEPEST) if top else 0
    steps = np.arange(round(decades * grid.per_decade) + 1)
    for block in np.split(steps, steps[grid.block + 1 :: grid.block]):
        shares = 10.0 ** (-block / grid.per_decade)
        yield top * shares, shares[-1] <= length_ratio


def _is_over(error: float, least: float, training: float, before: float, is_full: bool) -> bool:
    """Whether weaker penalties cannot lower the held-out error.

    A rise in that error is not enough, since on spectra a deeper minimum may follow: the training
    error must show overfitting too. Otherwise the path must have stalled, with at least half of the
    columns in the fit or almost no residual left. `before` is the previous block's training error.
    """
    if error > _RISEN * least and training < _OVERFITTED * least:
        return True
    is_stalled = before - training <= _STALLED * abs(error - training)
    return is_stalled and (is_full or training < _EXHAUSTED * least)


def _with_tie_breaker(data: Dataset, l1: Array, l2: float) -> Nets:
    """The penalties, with a λ₂ that is at least large enough to break ties."""
    if l1[-1]:
        shortest = data.norms[data.norms > 0].min()
        l2 = max(l2, _TIE * l1[-1] * shortest / float(np.linalg.norm(data.y)))
    return Nets.of(l1, l2, None, l1.shape, data.shape[1])


def _follow(solver: PathSolver, nets: Nets) -> Fitted:
    """A fold's fits, with the full data's penalties rescaled to the fold's size."""
    share = solver.fold.share
    return solver.follow(
        replace(nets, l1=nets.l1 * share**_SHARE_POWER, l2=nets.l2 * share), _FOLD_GAP
    )


def _shared_among_copies(data: Dataset, x: Array) -> Array:
    """The same fit, with equal coefficients on columns that are equal but for their sign."""
    probes = np.random.default_rng(0).standard_normal((2, data.shape[0]))
    hashes = data.transpose_times(probes)
    signs = np.where(hashes[0] < 0, -1.0, 1.0)
    order = np.argsort(hashes[0] * signs)
    differ = np.abs(np.diff((hashes * signs)[:, order])).max(axis=0) > _COPY * data.norms[order[1:]]
    labels = np.empty_like(order)
    labels[order] = np.append(0, np.cumsum(differ))
    return signs * (np.bincount(labels, signs * x) / np.bincount(labels))[labels] + 0.0  # no −0
