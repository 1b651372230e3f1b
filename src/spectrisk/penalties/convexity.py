"""Refuse a penalty that is not convex, or whose value and prox belong to different functions."""

from math import prod

import numpy as np

from spectrisk.arrays import Array, Values
from spectrisk.errors import ConvergenceError
from spectrisk.penalties import catalogue
from spectrisk.penalties.base import Penalty

# Where the prox is probed, in units of a typical coefficient: eight points a decade.
_MAGNITUDES = np.geomspace(1e-9, 1e3, 97)
_PROBES = np.concatenate([-_MAGNITUDES[::-1], [0], _MAGNITUDES])[:, None]
# At most this many members of a path, or coefficients, are probed: it takes a few milliseconds.
_MEMBERS = 256
# Relative errors of the prox: the first is tolerated, and up to the second may be inexactness.
_SLACK, _NOISE = 1e-9, 1e-5


def require_convex(
    penalty: Penalty, size: float = 1.0, step: float = 1.0, n_features: int | None = None
) -> None:
    """Raise unless `penalty` is a convex penalty that suits `n_features` coefficients.

    `size` is the scale of a coefficient in the caller's problem, and `step` that of 1/‖column‖².
    """
    if not isinstance(penalty, Penalty):
        raise TypeError(f"penalty must be a Penalty such as Lasso(0.1), got {penalty!r:.60}")
    name, length, shape = type(penalty).__name__, penalty.n_coefficients, penalty.shape
    if n_features and length not in (None, n_features):
        given = " and ".join(penalty.coefficient_parameters)
        raise ValueError(f"{name} has {length} {given}, but there are {n_features} coefficients")
    if penalty.has_closed_form and vars(penalty).keys() & {"value", "prox", "segments"}:
        raise ValueError(f"this {name} has had a method replaced: override it in a subclass")
    if type(penalty).__module__ == catalogue.__name__:
        return
    count = min(max(prod(shape), length or 1), _MEMBERS)

    def spread(values: Values) -> Values:
        return np.ravel(values)[np.linspace(0, np.size(values) - 1, count).astype(int)]

    members = penalty.map(lambda values: spread(np.broadcast_to(values, shape)))
    members = members.map(spread, penalty.coefficient_parameters)
    _require_separable(members, np.tile((size or 1.0) * _PROBES, count), step)
    for trial in step, step / 2:  # two steps, since a formula that omits the step is right at 1
        _probe(members, np.tile((size or 1.0) * _PROBES, count), trial, size or 1.0)


@np.errstate(all="ignore")
def _require_separable(members: Penalty, v: Array, step: float) -> None:
    """An entry of the prox must not change when the others are dropped."""
    name, some = type(members).__name__, slice(3, None, 14)
    refusal = f"{name} is not separable: its value and prox must act on each coefficient alone"
    try:
        whole, part = members.prox(v, step), members.prox(v[some], step)
        shapes = np.shape(whole), np.shape(members.value(whole))
        differs = np.abs(whole[some] - part) > _NOISE * (np.abs(v[some]) + np.median(np.abs(v)))
    except (ValueError, IndexError) as error:
        raise ValueError(f"{refusal}, in an array of any shape ({error})") from error
    if shapes != (v.shape, v.shape) or differs.any():
        raise ValueError(refusal)


def _probe(members: Penalty, v: Array, step: float, size: float) -> None:
    """Test the prox on rising arguments `v`, which has a column for each member."""
    name, scale = type(members).__name__, size + np.abs(v)
    slack = _SLACK * scale
    with np.errstate(all="ignore"):  # a probe far out may overflow, and then it proves nothing
        x = members.prox(v, step)
        if not np.isfinite(x[np.abs(v[:, 0]) <= size]).all():
            raise ValueError(f"the prox of {name} returns NaN or infinity for a finite argument")
        # v − x is step times a subgradient at x. For a convex f, both x and v − x rise with v.
        shrinkage, advance = v - x, np.diff(x, axis=0)
        fall = np.fmax(-advance, -np.diff(shrinkage, axis=0)) / np.maximum(scale[1:], scale[:-1])
        fall = np.where(np.isfinite(fall), fall, 0.0)
        if fall.max() > _SLACK:
            where = f"has a slope outside [0, 1] near v = {v.flat[fall.argmax()]:.3g}"
            if fall.max() > _NOISE:
                raise ValueError(f"{name} is not convex: its prox {where}")
            raise ConvergenceError(
                f"{name} is not convex, or its prox is inexact: it {where}. "
                f"Compute the prox to a relative accuracy of {_SLACK:g}"
            )
        # Between two such points, the slope of f must lie between their subgradients.
        value = step * members.value(x)
        rise = np.diff(value, axis=0)
        miss = np.maximum(shrinkage[:-1] * advance - rise, rise - shrinkage[1:] * advance)
        error = slack * np.abs(shrinkage) + _SLACK * np.abs(value)
        wrong = miss > error[1:] + error[:-1] + (slack[1:] + slack[:-1]) * advance
        forbidden = np.isinf([value, members.value(x - slack), members.value(x + slack)]).all(0)
    wrong |= (forbidden & np.isfinite(x))[:-1]
    if wrong.any():
        raise ValueError(
            f"the value and the prox of {name} contradict each other near x = "
            f"{x.flat[wrong.argmax()]:.3g}: prox(v, step) must minimize "
            "value(x) + (x − v)² / (2 step), so a subclass that changes one must change both"
        )
