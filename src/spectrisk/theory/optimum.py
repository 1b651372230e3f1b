"""The penalty that minimizes the predicted error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from spectrisk.arrays import Array, Values
from spectrisk.channels import Channel
from spectrisk.ensembles import Ensemble
from spectrisk.ensembles.covariance import Covariates
from spectrisk.losses import Loss
from spectrisk.penalties import Penalty
from spectrisk.priors import GaussianMixture
from spectrisk.quantities import OF_THE_SIGNAL
from spectrisk.theory.correlated import DRAWS
from spectrisk.theory.equations import Equations
from spectrisk.theory.points import Points, model_shape
from spectrisk.theory.prediction import (
    Prediction,
    answers,
    checked_model,
    equations_at,
    predict,
    spectrum_of,
)
from spectrisk.theory.responses import flattened

OBJECTIVES = ("mse", "prediction_error", "test_error", "test_loss")
# Strengths are searched in decades from their own scale: 15 on each side, and on to 6 beyond the
# ratio of noise to signal, which is where ridge is best. A spectrum that touches zero is not
# resolved for a penalty below the last number.
_REACH, _PAST_THE_NOISE, _WEAKEST = 15, 6, -20
# Five fourfold zooms from a grid of half decades end with a spacing of 0.1%. A zoom leaves out
# the two neighbours of its centre, which are known to be no better.
_SPACING, _ZOOMS, _ZOOM = 0.5, 5, np.arange(-3, 4) / 4
_FINEST = _SPACING / 4**_ZOOMS
_NEARBY = _FINEST * np.linspace(-1, 1, 9)
_LIMITS = "", "zero", "infinity"
_BLOCK = 20_000  # points of a first grid that are searched together, which bounds memory
# Comparing errors locates a minimum only to √(tie/depth), and a smooth fit does to tie/depth. It
# is used where the error varies by less than `_FLAT` of itself over a decade.
_FLAT, _WINDOW, _DEGREE = 1e-4, chebyshev.chebpts1(25) / 2, 10


class _Effort(NamedTuple):
    aim: float  # the residual to which roots are polished
    tie: float  # errors this close count as equal
    spacing: float  # of the first grid
    finest: float = _FINEST  # and of the last


_EXACT, _BY_QUADRATURE = _Effort(1e-14, 1e-13, _SPACING), _Effort(1e-14, 1e-11, _SPACING)
_ANY_LOSS = _Effort(1e-10, 1e-9, 4 * _SPACING)  # each point is a hundred times dearer
_SAMPLED = _Effort(np.inf, 1e-4, 2 * _SPACING, 1 / 16)
# The decades that are searched under a covariance: by least squares, exactly, and by sampling.
_SPANS = {_EXACT: (-2 * _REACH, _REACH), _ANY_LOSS: (-12, 6), _SAMPLED: (-4, 2)}


@dataclass(frozen=True)
class Optimum:
    """The result of `optimize`.

    Attributes
    ----------
    penalty : Penalty
        The best penalty: along a curve, a path.
    prediction : Prediction
        The prediction there.
    limits : dict
        "zero" or "infinity" for each strength whose error is least at that end. Along a curve, an
        array of them, with "" where the optimum lies between.
    """

    penalty: Penalty
    prediction: Prediction
    limits: dict[str, Any]


def optimize(
    design: Ensemble,
    prior: GaussianMixture,
    penalty: Penalty,
    noise_variance: Values | None = None,
    over: str | Sequence[str] | None = None,
    objective: str | None = None,
    *,
    loss: Loss | None = None,
    channel: Channel | None = None,
    draws: int = DRAWS,
) -> Optimum:
    """Find the strengths of a penalty that minimize the predicted error, to 0.1%.

    Parameters
    ----------
    design, prior, penalty, noise_variance, loss, channel, draws
        As for `predict`. Along a curve, each point gets its own optimum.
    over : str or sequence of str, optional
        Which of `penalty.strengths` to vary: by default, the first. The rest keep their values.
    objective : {"mse", "prediction_error", "test_error", "test_loss"}, optional
        The error to minimize: by default "mse", or "test_error" for labels or with a teacher.

    Returns
    -------
    Optimum

    Notes
    -----
    It searches 15 decades on each side of the strength that halves a typical coordinate, and
    further at extreme noise. Ridge's optimum, Δ/𝔼x₀², is exact. Any other is located to 0.1% if it
    beats the ends by about 1e-10 of the error (1e-8 with another loss). A shallower dip is located
    more loosely, or reported as the end, whose error is the same to that precision.

    Under a covariance it searches 12 decades down and 6 up, unless the model is ridge regression.
    A sampled error is minimized over fixed samples, to 15%, from 4 decades down to 2 up.

    Examples
    --------
    >>> design, prior = sr.ensembles.Gaussian(2), sr.priors.GaussBernoulli(0.3)
    >>> best = sr.optimize(design, prior, sr.penalties.ElasticNet(), 0.01, over=("l1", "l2"))
    >>> round(best.penalty.l1, 3), best.limits
    (0.063, {'l2': 'zero'})
    >>> curve = sr.optimize(sr.ensembles.Gaussian([1, 2]), prior, sr.penalties.Lasso(1), 0.01)
    >>> curve.penalty.l1.round(3)
    array([0.051, 0.063])
    """
    loss, channel = checked_model(prior, penalty, noise_variance, loss, channel)
    names = [over] if isinstance(over, str) else [*dict.fromkeys(over or penalty.strengths[:1])]
    if not names or not set(names) <= set(penalty.strengths):
        known = ", ".join(penalty.strengths) or "it has none"
        raise ValueError(f"over must name strengths of {type(penalty).__name__} ({known}): {names}")
    if curves := [name for name in names if np.ndim(getattr(penalty, name))]:
        raise ValueError(f"{curves[0]} is to be optimized, so it must not be an array")
    has_teacher = getattr(design, "has_teacher", False)
    objective = objective or ("test_error" if channel.binary or has_teacher else "mse")
    if objective not in OBJECTIVES:
        raise ValueError(f"objective must be one of {OBJECTIVES}, got {objective!r}")
    if has_teacher and objective in OF_THE_SIGNAL:
        raise ValueError(f"{type(design).__name__} has a teacher, so it has no {objective}")
    model = partial(predict, design, prior, loss=loss, channel=channel, draws=draws)
    if isinstance(design, Covariates):
        shape = model_shape(design.alpha, prior, penalty, loss, channel)
        alpha, gain = (flattened(each, shape) for each in (design.alpha, design.mean_eigenvalue))
        power = alpha / gain if channel.binary else flattened(prior.second_moment, shape)
        alike = penalty.map(partial(flattened, shape=shape))
        alike = alike.map(lambda values: values.mean(keepdims=True), penalty.coefficient_parameters)
        typical = np.sqrt(np.where(power > 0, power, 1))
        scales = np.array([_halving(alike, name, typical, 1 / gain) for name in names])

        def at(strengths: Array) -> Any:
            trials = strengths.reshape(len(names), -1, *shape)
            return model(penalty.replace(**dict(zip(names, trials, strict=True))))

        first, is_plain = at(scales), loss.is_squared and channel.has_noise and not channel.binary
        effort = _EXACT if is_plain and hasattr(first, "effective_l2") else _ANY_LOSS
        effort = _SAMPLED if first.stderr.test_error.any() else effort
        errors = _once(lambda strengths: getattr(at(strengths), objective))
        strengths, ends = _minimize(errors, scales, *_SPANS[effort], effort)
    else:
        points, shape = Points.of(spectrum_of(design), prior, penalty, loss, channel)
        size = max(1, int(_BLOCK * (_SPACING / (2 * _REACH)) ** len(names)))
        blocks = (points[start : start + size] for start in range(0, len(points), size))
        found = [_best(block, names, objective) for block in blocks]
        strengths, ends = (np.hstack(part) for part in zip(*found, strict=True))

    def named(rows: Any) -> dict[str, Any]:
        shaped = (row.reshape(shape) if shape else row.item() for row in rows)
        return dict(zip(names, shaped, strict=True))

    best, limits = penalty.replace(**named(strengths)), named(np.array(_LIMITS)[ends])
    return Optimum(best, model(best), {k: v for k, v in limits.items() if np.any(v != "")})


def _once(errors_at: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """For `_minimize`, which repeats trials. `errors_at` takes the trial's axis first."""
    known: dict[bytes, Array] = {}

    def errors(strengths: Array) -> Array:
        trials = np.moveaxis(strengths, -1, 0)
        if new := {trial.tobytes(): trial for trial in trials if trial.tobytes() not in known}:
            found = errors_at(np.stack([*new.values()], axis=1)).reshape(len(new), -1)
            known.update(zip(new, found, strict=True))
        return np.transpose([known[trial.tobytes()] for trial in trials])

    return errors


def _best(points: Points, names: list[str], objective: str) -> tuple[Array, Any]:
    """`_minimize` for the replica formula."""
    equations, (gain, power), low, high = equations_at(points), points.units, -_REACH, _REACH
    if isinstance(equations, Equations):
        effort = _EXACT if equations.is_exact else _BY_QUADRATURE
        net = points.penalty.as_elastic_net()
        with np.errstate(all="ignore"):
            ratio = points.noise_variance / points.prior.second_moment
        noisy = (ratio > 0) & (ratio < np.inf)
        if noisy.all() and names == ["l2"] and net and not np.any(net[0]):
            # Ridge is best at this ratio for any spectrum, however flat its error is there.
            return ratio[None], np.zeros((1, len(points)), int)
        noise = np.round(np.log10((ratio / gain)[noisy]))
        low = (noise - _PAST_THE_NOISE).min(initial=low)
        high = (noise + _PAST_THE_NOISE).max(initial=high)
    else:
        effort, gain = _ANY_LOSS, equations.units[0]
    if np.any(points.spectrum.touches_zero):
        low = max(low, _WEAKEST)

    def error(strengths: Array) -> Array:
        trial = points[np.repeat(np.arange(len(points)), strengths.shape[-1])]
        changes = dict(zip(names, strengths.reshape(len(names), -1), strict=True))
        trial = replace(trial, penalty=trial.penalty.replace(**changes))
        return answers(trial, effort.aim)[objective]

    scales = np.array([_halving(points.penalty, name, np.sqrt(power), 1 / gain) for name in names])
    return _minimize(error, scales, low, high, effort)


def _minimize(
    errors_at: Callable[[Array], Array], scales: Array, low: float, high: float, effort: _Effort
) -> tuple[Array, Any]:
    """The best strengths within `low` to `high` decades of `scales`, and their place in `_LIMITS`.

    Axes are the strength and the point, and for the argument of `errors_at` also the trial.
    """
    (names, count), tie = scales.shape, 1 + effort.tie

    def error(decades: Sequence[Array]) -> Array:
        trials = np.array(np.broadcast_arrays(*decades))
        strengths = scales[..., None] * 10.0 ** trials.reshape(names, count, -1)
        return errors_at(strengths).reshape(trials.shape[1:])

    grid, limits = np.arange(low, high + _FINEST, effort.spacing), np.zeros(scales.shape, int)
    decades = np.array(_search(error, np.tile(grid, (count, 1)), effort, [], names)[1])
    is_fine = effort.finest == _FINEST
    for index in range(names):
        # An end is the optimum if it does as well as points within 0.1% of the best. Several are
        # tried at each place, or rounding alone would decide.
        centres = np.repeat(decades[..., None], 2 + names, axis=-1)
        centres[index, :, :2] = grid[[0, -1]]
        directions = np.hstack([np.ones((names, 2)), np.eye(names)])
        errors = error(list(centres[..., None] + directions[:, None, :, None] * _NEARBY * is_fine))
        within = errors[:, 2:].reshape(count, -1)
        as_good = errors[:, :2].min(axis=-1) <= tie**3 * within.max(-1, keepdims=True)
        limits[index] = np.where(as_good[:, 1], 2, as_good[:, 0])
        decades[index] = np.choose(limits[index], [decades[index], grid[0], grid[-1]])
    flat = ~limits.all(axis=0) & (np.ptp(within, axis=-1) < _FLAT * _FINEST * within.min(axis=-1))
    if is_fine and flat.any():
        decades += flat * _flat_minimum(error(list(decades[..., None] + _WINDOW)))
    return scales * 10.0**decades, limits


def _halving(penalty: Penalty, name: str, typical: Array, step: Array) -> Array:
    """The power of ten at which the prox has done half of what it can to a typical value."""
    trials = 10.0 ** np.clip(np.arange(-200, 201)[:, None] - np.round(np.log10(step)), -290, 290)
    with np.errstate(all="ignore"):
        changed, v = penalty.replace(**{name: trials}), np.broadcast_to(typical, trials.shape)
        kept = np.abs(changed.prox(v, step)) + np.abs(changed.prox(-v, step))
    halved = kept < (np.nanmin(kept, axis=0) + np.nanmax(kept, axis=0)) / 2
    return np.where(halved.any(axis=0), trials[halved.argmax(axis=0), range(len(step))], 1 / step)


def _search(
    error: Callable[[list[Array]], Array],
    whole: Array,
    effort: _Effort,
    fixed: list[Array],
    left: int,
) -> tuple[Array, list[Array]]:
    """Minimize over the next strength on ever finer grids, and over the `left` − 1 later ones.

    `whole` is the first grid, in a row for each point. Returns the least error and every
    strength's decade, for each point and each entry of the `fixed` earlier ones.
    """
    if not left:
        return error(fixed), fixed
    grid = np.expand_dims(whole, tuple(range(1, len(fixed) + 1)))
    width = whole[0, 1] - whole[0, 0]
    while width >= effort.finest:
        errors, where = _search(
            error, whole, effort, [*(f[..., None] for f in fixed), grid], left - 1
        )
        # Once x̂ = 0 the error is flat. The first of such ties lies next to any dip.
        tied = errors <= (1 + effort.tie) * errors.min(axis=-1, keepdims=True)
        best = tied.argmax(axis=-1)[..., None]
        least, *chosen = (
            np.take_along_axis(np.broadcast_to(values, errors.shape), best, -1)[..., 0]
            for values in (errors, *where)
        )
        grid = np.clip(chosen[len(fixed)][..., None] + width * _ZOOM, *whole[0, [0, -1]])
        width *= _ZOOM[1] - _ZOOM[0]
    return least, chosen


def _flat_minimum(errors: Array) -> Array:
    """Where in `_WINDOW` each row of errors is least if they are nearly equal, and otherwise 0."""
    least, shifts = errors.min(axis=-1), np.linspace(_WINDOW[0], _WINDOW[-1], 10_001)
    fit = chebyshev.chebfit(2 * _WINDOW, errors.T - least, _DEGREE)
    best = shifts[chebyshev.chebval(2 * shifts, fit).argmin(axis=-1)]
    return np.where(np.ptp(errors, axis=-1) > _FLAT * least, 0.0, best)
