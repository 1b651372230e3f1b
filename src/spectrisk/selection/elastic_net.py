"""Choose an elastic net's strengths by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spectrisk.arrays import Array
from spectrisk.linalg.dataset import Dataset, Indices
from spectrisk.penalties import ElasticNet
from spectrisk.selection.folds import Folds
from spectrisk.selection.holdout import HeldOut, cross_validate
from spectrisk.solvers import solve


@dataclass(frozen=True, eq=False)
class Curve:
    """The held-out error against λ₁, which descends. It unpacks as `l1, error`."""

    l1: Array
    error: Array
    error_std: Array
    nonzero: Array

    def __iter__(self):  # type: ignore[no-untyped-def]
        return iter((self.l1, self.error))


@dataclass(frozen=True, eq=False)
class Choice:
    """A penalty, the fit there, and the evidence for it."""

    l1: float
    l2: float
    x: Array
    boundary: Literal["largest", "smallest"] | None
    curve: Curve
    held: HeldOut


def choose_elastic_net(
    data: Dataset, folds: Folds, units: Indices, tune_l2: bool, advance: Callable[[], object]
) -> Choice:
    """The fit of least held-out error. `advance` is called often, an unknown number of times."""
    l1 = np.abs(data.transpose_times(data.y)).max() * np.logspace(0, -3, 31)
    l2s = np.mean(data.norms**2) * np.array([0, 1e-3, 1e-2, 0.1, 1] if tune_l2 else [0])
    helds = []
    for l2 in l2s:
        helds.append(_held_out(data, folds, l1, l2))
        advance()
    row = np.argmin([held.error.min() for held in helds])
    held, best = helds[row], helds[row].error.argmin()
    x = solve(data.F, data.y, ElasticNet(l1, l2s[row])).x
    curve = Curve(l1, held.error, held.error_std(units), np.count_nonzero(x, axis=1) * 1.0)
    boundary = "largest" if best == 0 else "smallest" if best == len(l1) - 1 else None
    held = held._replace(residuals=held.residuals[best])
    return Choice(float(l1[best]), float(l2s[row]), x[best], boundary, curve, held)  # type: ignore[arg-type]


def validate_elastic_net(data: Dataset, folds: Folds, choice: Choice) -> HeldOut:
    """The residuals of the chosen penalty on other folds."""
    held = _held_out(data, folds, np.array([choice.l1]), choice.l2)
    return held._replace(residuals=held.residuals[0])


def _held_out(data: Dataset, folds: Folds, l1: Array, l2: float) -> HeldOut:
    def predict(train: Indices, test: Indices) -> Array:
        part = data.subset(train)
        share = part.weights.sum() / data.weights.sum()
        x = solve(part.F, part.y, ElasticNet(share * l1, share * l2)).x
        coefficients, intercept = part.in_original_units(x)
        return (data.X[test] @ coefficients.T + intercept).T

    return cross_validate(data, folds, predict)
