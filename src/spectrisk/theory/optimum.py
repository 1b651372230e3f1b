"""The penalty that minimizes the predicted error."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from spectrisk.arrays import Array, Values, bounded
from spectrisk.ensembles import Ensemble
from spectrisk.penalties import Penalty
from spectrisk.priors import GaussianMixture
from spectrisk.theory.prediction import Prediction, predict_on

OBJECTIVES = ("mse", "prediction_error")
_DECADES = np.arange(-14, 4.5, 0.5)  # around the problem's own scale
_ZOOMS, _ZOOM = 5, np.linspace(-1, 1, 9)


@dataclass(frozen=True)
class Optimum:
    """The best penalty and the prediction there."""

    penalty: Penalty
    prediction: Prediction
    # Parameters whose error keeps falling towards an end: {name: "zero" or "infinity"}.
    limits: dict[str, str]


def optimize(
    design: Ensemble,
    prior: GaussianMixture,
    penalty: Penalty,
    noise_variance: float,
    over: str | Sequence[str] = "l1",
    objective: str = "mse",
) -> Optimum:
    """Minimize `objective` over the strengths named in `over`, keeping the other parameters.

    A strength is located to 0.1% among 18 decades around the problem's scale.
    """
    names = [over] if isinstance(over, str) else list(over)
    if not names or not set(names) <= vars(penalty).keys():
        raise ValueError(f"over must name parameters among {list(vars(penalty))}, got {over!r}")
    if objective not in OBJECTIVES:
        raise ValueError(f"objective must be one of {OBJECTIVES}, got {objective!r}")
    spectrum, noise_variance = design.spectrum(), bounded("noise_variance", noise_variance)
    size = np.sqrt(prior.second_moment + noise_variance / spectrum.mean)
    scales = [spectrum.mean * (size if name == "l1" and np.all(size) else 1) for name in names]

    def at(decades: Sequence[Values]) -> Prediction:
        trial = copy(penalty)
        vars(trial).update({n: s * 10**d for n, s, d in zip(names, scales, decades, strict=True)})
        return predict_on(spectrum, prior, trial, noise_variance)

    def error(decades: Sequence[Values]) -> Values:
        return getattr(at(decades), objective)

    if np.ndim(error([0.0] * len(names))):
        raise ValueError("optimize takes one setting: only the parameters in `over` may be arrays")
    least, decades = _search(error, [], len(names))
    limits = {}
    for index, name in enumerate(names):
        for end, word in [(_DECADES[-1], "infinity"), (_DECADES[0], "zero")]:
            moved = [*decades[:index], end, *decades[index + 1 :]]
            if error(moved) <= least * (1 + 1e-9):
                limits[name], decades = word, moved
                break
    best = at([float(decade) for decade in decades])
    return Optimum(best.penalty, best, limits)


def _search(
    error: Callable[[list[Array]], Array], fixed: list[Array], remaining: int
) -> tuple[Array, list[Array]]:
    """Minimize over the next parameter on ever finer grids, and over later ones by recursion."""
    if not remaining:
        return error(fixed), fixed
    grid, width = _DECADES, _DECADES[1] - _DECADES[0]
    for _ in range(_ZOOMS + 1):
        errors, where = _search(error, [*(f[..., None] for f in fixed), grid], remaining - 1)
        best = errors.argmin(axis=-1)[..., None]
        least, *chosen = (
            np.take_along_axis(np.broadcast_to(values, errors.shape), best, -1)[..., 0]
            for values in (errors, *where)
        )
        grid = np.clip(chosen[len(fixed)][..., None] + width * _ZOOM, *_DECADES[[0, -1]])
        width *= _ZOOM[1] - _ZOOM[0]
    return least, chosen
