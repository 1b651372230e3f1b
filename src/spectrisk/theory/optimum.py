"""The penalty that minimizes the predicted error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from spectrisk.arrays import Array, Values
from spectrisk.ensembles import Ensemble
from spectrisk.penalties import Penalty
from spectrisk.priors import GaussianMixture
from spectrisk.theory.prediction import Prediction, predict_on, single_point

OBJECTIVES = ("mse", "prediction_error")
# Strengths are searched in decades from their own scale: 15 on each side, and on to 6 beyond the
# ratio of noise to signal, which is where ridge is best. A spectrum that touches zero is not
# resolved for a penalty below the last number.
_REACH, _PAST_THE_NOISE, _WEAKEST = 15, 6, -20
# Five fourfold zooms from a grid of half decades end with a spacing of 0.1%. A zoom leaves out
# the two neighbours of its centre, which are known to be no better.
_SPACING, _ZOOMS, _ZOOM = 0.5, 5, np.arange(-3, 4) / 4
_NEARBY = _SPACING / 4**_ZOOMS * np.linspace(-1, 1, 9)
# Roots are polished to rounding, and errors this close count as equal: (closed form, quadrature).
_AIM, _TIES = 1e-14, (1e-13, 1e-11)
# Comparing errors locates a minimum only to √(tie/depth), and a smooth fit does to tie/depth. It
# is used where the error varies by less than `_FLAT` of itself over a decade.
_FLAT, _WINDOW, _DEGREE = 1e-4, chebyshev.chebpts1(25) / 2, 10


@dataclass(frozen=True)
class Optimum:
    """The result of `optimize`.

    Attributes
    ----------
    penalty : Penalty
        The best penalty.
    prediction : Prediction
        The prediction there.
    limits : dict
        "zero" or "infinity" for each strength whose error is least at that end.
    """

    penalty: Penalty
    prediction: Prediction
    limits: dict[str, str]


def optimize(
    design: Ensemble,
    prior: GaussianMixture,
    penalty: Penalty,
    noise_variance: float,
    over: str | Sequence[str] | None = None,
    objective: str = "mse",
) -> Optimum:
    """Find the strengths of a penalty that minimize the predicted error, to 0.1%.

    Parameters
    ----------
    design, prior, penalty, noise_variance
        As for `predict`, but one setting and not a curve.
    over : str or sequence of str, optional
        Which of `penalty.strengths` to vary: by default, the first. The rest keep their values.
    objective : {"mse", "prediction_error"}
        The error to minimize.

    Returns
    -------
    Optimum

    Examples
    --------
    >>> design, prior = sr.ensembles.Gaussian(2), sr.priors.GaussBernoulli(0.3)
    >>> best = sr.optimize(design, prior, sr.penalties.ElasticNet(), 0.01, over=("l1", "l2"))
    >>> round(best.penalty.l1, 3), best.limits
    (0.063, {'l2': 'zero'})
    """
    point = single_point(design, prior, penalty, noise_variance)
    names = [over] if isinstance(over, str) else [*dict.fromkeys(over or penalty.strengths[:1])]
    if not names or not set(names) <= set(penalty.strengths):
        known = ", ".join(penalty.strengths) or "it has none"
        raise ValueError(f"over must name strengths of {type(penalty).__name__} ({known}): {names}")
    if objective not in OBJECTIVES:
        raise ValueError(f"objective must be one of {OBJECTIVES}, got {objective!r}")
    spectrum, (gain, power) = point.spectrum, point.units[:, 0]
    scales = [_halving(penalty, name, np.sqrt(power), 1 / gain) for name in names]
    tie = 1 + _TIES[not penalty.has_closed_form]

    def at(strengths: Sequence[Values]) -> Prediction:
        changed = penalty.replace(**dict(zip(names, strengths, strict=True)))
        return predict_on(spectrum, prior, changed, noise_variance, _AIM)

    def error(decades: Sequence[Array]) -> Array:
        return getattr(at([s * 10.0**d for s, d in zip(scales, decades, strict=True)]), objective)

    ends = [-_REACH, _REACH]
    if noise_variance and prior.second_moment:
        ratio, net = noise_variance / prior.second_moment, penalty.as_elastic_net()
        if names == ["l2"] and net and not net[0]:
            # Ridge is best at this ratio for any spectrum, however flat its error is there.
            best = at([ratio])
            return Optimum(best.penalty, best, {})
        noise = round(np.log10(ratio / gain))
        ends = [min(-_REACH, noise - _PAST_THE_NOISE), max(_REACH, noise + _PAST_THE_NOISE)]
    if spectrum.touches_zero:
        ends[0] = max(ends[0], _WEAKEST)
    grid = np.arange(ends[0], ends[1] + _SPACING, _SPACING)
    _, found = _search(error, grid, tie, [], len(names))
    decades, limits = np.array(found), {}
    for index, name in enumerate(names):
        # An end is the optimum if it does as well as points within 0.1% of the best. Several are
        # tried at each place, or rounding alone would decide.
        centres = np.tile(decades[:, None], 2 + len(names))
        centres[index, :2] = ends
        directions = np.hstack([np.ones((len(names), 2)), np.eye(len(names))])
        errors = error(list(centres[..., None] + directions[..., None] * _NEARBY))
        as_good = errors[:2].min(axis=-1) <= tie**3 * errors[2:].max()
        if as_good.any():
            end = int(as_good[1])
            limits[name], decades = ("zero", "infinity")[end], centres[:, end]
    if len(limits) < len(names) and np.ptp(errors[2:]) < _FLAT * _NEARBY[-1] * errors.min():
        decades = decades + _flat_minimum(error(list(decades[:, None] + _WINDOW)))
    best = at((scales * 10.0**decades).tolist())
    return Optimum(best.penalty, best, limits)


def _halving(penalty: Penalty, name: str, typical: float, step: float) -> float:
    """The power of ten at which the prox has done half of what it can to a typical value."""
    trials = 10.0 ** np.clip(np.arange(-200, 201) - round(np.log10(step)), -290, 290)[:, None]
    v = np.tile([-typical, typical], (len(trials), 1))
    with np.errstate(all="ignore"):
        kept = np.abs(penalty.replace(**{name: trials}).prox(v, step)).sum(axis=1)
    halved = np.flatnonzero(kept < (np.nanmin(kept) + np.nanmax(kept)) / 2)
    return float(trials[halved[0], 0]) if len(halved) else 1 / step


def _search(
    error: Callable[[list[Array]], Array], whole: Array, tie: float, fixed: list[Array], left: int
) -> tuple[Array, list[Array]]:
    """Minimize over the next strength on ever finer grids, and over the `left` − 1 later ones.

    Returns the least error and every strength's decade, for each entry of the `fixed` earlier ones.
    """
    if not left:
        return error(fixed), fixed
    grid, width = whole, _SPACING
    for _ in range(_ZOOMS + 1):
        errors, where = _search(error, whole, tie, [*(f[..., None] for f in fixed), grid], left - 1)
        # Once x̂ = 0 the error is flat. The first of such ties lies next to any dip.
        tied = errors <= tie * errors.min(axis=-1, keepdims=True)
        best = tied.argmax(axis=-1)[..., None]
        least, *chosen = (
            np.take_along_axis(np.broadcast_to(values, errors.shape), best, -1)[..., 0]
            for values in (errors, *where)
        )
        grid = np.clip(chosen[len(fixed)][..., None] + width * _ZOOM, whole[0], whole[-1])
        width *= _ZOOM[1] - _ZOOM[0]
    return least, chosen


def _flat_minimum(errors: Array) -> float:
    """Where in `_WINDOW` these errors are least if they are nearly equal, and otherwise 0."""
    if np.ptp(errors) > _FLAT * errors.min():
        return 0.0
    shifts, fit = Chebyshev.fit(_WINDOW, errors - errors.min(), _DEGREE).linspace(10_001)
    return float(shifts[fit.argmin()])
