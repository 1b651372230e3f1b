"""Choose the penalty by cross-validation: the way out when the theory does not apply."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from spectrisk.arrays import Array, Values
from spectrisk.inference.choice import Choice, Curve
from spectrisk.inference.observation import Data
from spectrisk.penalties import ElasticNet
from spectrisk.solvers import solve

Folds = Sequence[tuple[Values, Values]]  # the rows to train on and the rows to test on

_PER_DECADE = 33
_DECADES = (3, 4, 5, 6)  # below the least λ₁ that gives x̂ = 0: the grid grows while it has to
L2_GRID = np.append(0, np.geomspace(1e-4, 10, 6))  # times the mean eigenvalue of FᵀF
_PLATEAU = 0.8  # a last decade that leaves more than this share of the error ends the growth
_TWINS, _COPIES = 0.998, 1 - 1e-12  # the least correlation of twin columns, and of exact copies
_INVISIBLE = 25  # in noise variances: the most that swapping twins may change the fit


def cross_validate(
    data: Data, folds: Folds, tune_l2: bool = False, advance: Callable[[], object] = lambda: None
) -> Choice:
    """The fit of least held-out squared error. `advance` is called once for each λ₂ and fold."""
    F, y = data.design.F, data.y
    largest = np.abs(F.T @ y).max()
    if largest == 0:
        nothing = Curve(np.zeros(1), np.array([np.mean(y**2)]))
        return _choice(data, 0.0, 0.0, nothing, np.zeros(F.shape[1]))
    l2s = L2_GRID * np.vdot(F, F) / F.shape[1] if tune_l2 else [0.0]
    curves = [_curve(data, folds, largest, l2, advance) for l2 in l2s]
    row = np.argmin([curve.error.min() for curve in curves])
    l1, l2 = float(curves[row].l1[curves[row].error.argmin()]), float(l2s[row])
    choice = _choice(data, l1, l2, curves[row], solve(F, y, ElasticNet(l1, l2)).x)
    if l2 == 0 and (l2 := _tie_breaker(F, choice)):
        choice = _choice(data, l1, l2, curves[row], solve(F, y, ElasticNet(l1, l2)).x)
    return replace(choice, x=_shared_among_copies(F, choice.x))


def _shared_among_copies(F: Array, x: Array) -> Array:
    """The same fit, with equal weights on columns that are equal but for their sign.

    Every division has the same ℓ₁ norm, so rounding would otherwise choose one.
    """
    active = np.flatnonzero(x)
    cosines, lengths = _cosines(F, active)
    copies = (np.abs(cosines) >= _COPIES) & np.isclose(lengths[active, None], lengths, 1e-6, 0)
    return x[active] / copies.sum(axis=1) @ (np.sign(cosines) * copies)


def _cosines(F: Array, active: Values) -> tuple[Array, Array]:
    """Between the active columns and all the columns, with the lengths of all."""
    lengths = np.linalg.norm(F, axis=0)
    return (F[:, active] / lengths[active]).T @ F / np.where(lengths > 0, lengths, 1), lengths


def _tie_breaker(F: Array, choice: Choice) -> float:
    """A small λ₂ if the fit rests on columns that the data cannot tell from a twin, or else 0.

    The LASSO gives one twin all the weight, on a whim of the noise. Prediction does not care, so
    cross-validation cannot see it, but the coefficients' error does. A ridge term shares the
    weight out. This one adds at most a quarter to the penalty. Exact copies of a column are not
    twins: no division of their weight is truer than another.
    """
    active = np.flatnonzero(choice.x)
    if not len(active):
        return 0.0
    cosines, lengths = _cosines(F, active)
    closest = np.abs(cosines).max(axis=1, where=np.abs(cosines) < _COPIES, initial=0)
    squares = choice.x[active] ** 2
    swap = squares * lengths[active] ** 2 * (1 - closest**2)
    tied = (closest >= _TWINS) & (swap <= _INVISIBLE * choice.noise_variance)
    return float(squares @ tied / squares.sum() * choice.l1 / (2 * np.sqrt(squares.max())))


def _curve(
    data: Data, folds: Folds, largest: float, l2: float, advance: Callable[[], object]
) -> Curve:
    grid = largest * np.logspace(0, -_DECADES[-1], _DECADES[-1] * _PER_DECADE + 1)
    errors = np.empty(0)
    for decades in _DECADES:
        l1 = grid[len(errors) : decades * _PER_DECADE + 1]
        more = np.zeros(len(l1))
        for train, test in folds:
            more += _held_out(data, train, test, l1, l2) / len(folds)
            if not len(errors):
                advance()
        errors = np.append(errors, more)
        if errors.argmin() < len(errors) - 1 or errors[-1] > _PLATEAU * errors[-1 - _PER_DECADE]:
            break
    return Curve(grid[: len(errors)], errors)


def _held_out(data: Data, train: Values, test: Values, l1: Array, l2: float) -> Array:
    F, y, centred = data.design.F, data.y, data.design.centred
    rows, responses = F[train], y[train]
    means, mean = rows.mean(axis=0) * centred, responses.mean() * centred
    share = len(rows) / len(F)  # the loss is a sum over rows, so the penalty shrinks with it
    x = solve(rows - means, responses - mean, ElasticNet(share * l1, share * l2)).x
    return np.mean((y[test] - mean - x @ (F[test] - means).T) ** 2, axis=1)


def _choice(data: Data, l1: float, l2: float, curve: Curve, x: Array) -> Choice:
    """Unless it is known, the noise variance is the residual's per degree of freedom."""
    noise = data.noise_variance
    if noise is None:
        active = data.design.F[:, x != 0]
        used = active.shape[1]
        if l2 and used:
            eigenvalues = np.linalg.svdvals(active) ** 2
            used = np.sum(eigenvalues / (eigenvalues + l2))
        noise = np.sum((data.y - data.design.F @ x) ** 2) / max(data.design.M - used, 1)
    return Choice(l1, l2, curve, x, float(noise))
