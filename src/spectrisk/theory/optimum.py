"""The penalty that minimizes the predicted error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spectrisk.arrays import Array, Values
from spectrisk.ensembles import Ensemble
from spectrisk.penalties import Penalty
from spectrisk.priors import GaussianMixture
from spectrisk.theory.prediction import Prediction, predict_on, require_single

OBJECTIVES = ("mse", "prediction_error")
_DECADES = np.arange(-15, 15.5, 0.5)  # around the strength's own scale
_ZOOMS, _ZOOM = 5, np.linspace(-1, 1, 9)
_TIE = 1 + 1e-9


@dataclass(frozen=True)
class Optimum:
    """The best penalty and the prediction there."""

    penalty: Penalty
    prediction: Prediction
    # Strengths whose error keeps falling towards an end: {name: "zero" or "infinity"}.
    limits: dict[str, str]


def optimize(
    design: Ensemble,
    prior: GaussianMixture,
    penalty: Penalty,
    noise_variance: float,
    over: str | Sequence[str] | None = None,
    objective: str = "mse",
) -> Optimum:
    """Minimize `objective` over the strengths in `over`, by default the penalty's first.

    A strength is located to 0.1%, among 15 decades on each side of the one that halves a typical
    coordinate. The other parameters keep their values.
    """
    require_single(design, prior, penalty, noise_variance)
    names = [over] if isinstance(over, str) else list(over or penalty.strengths[:1])
    if not names or not set(names) <= set(penalty.strengths):
        known = ", ".join(penalty.strengths) or "it has none"
        raise ValueError(f"over must name strengths of {type(penalty).__name__} ({known}): {names}")
    if objective not in OBJECTIVES:
        raise ValueError(f"objective must be one of {OBJECTIVES}, got {objective!r}")
    spectrum = design.spectrum()
    typical = np.sqrt(prior.second_moment + noise_variance / spectrum.mean) or 1.0
    scales = [_halving(penalty, name, typical, 1 / spectrum.mean) for name in names]

    def at(decades: Sequence[Values]) -> Prediction:
        values = {n: s * 10.0**d for n, s, d in zip(names, scales, decades, strict=True)}
        return predict_on(spectrum, prior, penalty.replace(**values), noise_variance)

    def error(decades: Sequence[Values]) -> Values:
        return getattr(at(decades), objective)

    least, decades = _search(error, [], len(names))
    limits = {}
    for index, name in enumerate(names):
        for end, word in [(_DECADES[-1], "infinity"), (_DECADES[0], "zero")]:
            moved = [*decades[:index], end, *decades[index + 1 :]]
            if error(moved) <= least * _TIE**3:
                limits[name], decades = word, moved
                break
    best = at([float(decade) for decade in decades])
    return Optimum(best.penalty, best, limits)


def _halving(penalty: Penalty, name: str, typical: float, step: float) -> float:
    """The power of ten at which the prox has done half of what it can to a typical value."""
    trials = 10.0 ** np.arange(-100, 101)[:, None]
    v = np.tile([-typical, typical], (len(trials), 1))
    with np.errstate(all="ignore"):
        kept = np.abs(penalty.replace(**{name: trials}).prox(v, step)).sum(axis=1)
    halved = np.flatnonzero(kept - kept[-1] < (kept[0] - kept[-1]) / 2)
    return float(trials[halved[0], 0]) if len(halved) else 1 / step


def _search(
    error: Callable[[list[Array]], Array], fixed: list[Array], remaining: int
) -> tuple[Array, list[Array]]:
    """Minimize over the next strength on ever finer grids, and over later ones by recursion."""
    if not remaining:
        return error(fixed), fixed
    grid, width = _DECADES, _DECADES[1] - _DECADES[0]
    for _ in range(_ZOOMS + 1):
        errors, where = _search(error, [*(f[..., None] for f in fixed), grid], remaining - 1)
        # Once x̂ = 0 the error is flat. The first of such ties lies next to any dip.
        tied = errors <= _TIE * errors.min(axis=-1, keepdims=True)
        best = tied.argmax(axis=-1)[..., None]
        least, *chosen = (
            np.take_along_axis(np.broadcast_to(values, errors.shape), best, -1)[..., 0]
            for values in (errors, *where)
        )
        grid = np.clip(chosen[len(fixed)][..., None] + width * _ZOOM, *_DECADES[[0, -1]])
        width *= _ZOOM[1] - _ZOOM[0]
    return least, chosen
