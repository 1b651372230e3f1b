"""`simulate`: the means over many draws, at one point or along a curve."""

from copy import copy
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.random import Generator

from spectrisk.arrays import Array, Values, whole
from spectrisk.averaging import estimate
from spectrisk.channels import Channel, Law
from spectrisk.ensembles.base import Ensemble, UnitRows
from spectrisk.losses import Loss
from spectrisk.memory import require_memory
from spectrisk.penalties import Penalty
from spectrisk.priors import Fixed, GaussianMixture
from spectrisk.quantities import NAMES, OF_THE_SIGNAL, Quantities
from spectrisk.simulation.draws import Source, reducible
from spectrisk.simulation.measurement import measure
from spectrisk.simulation.variance import variates
from spectrisk.theory.points import common_shape
from spectrisk.theory.prediction import checked_model

_ENTRIES_HELD = 2**22  # of the matrices that are drawn before any is solved
_COPIES = 6  # of one matrix, while it is drawn and solved


class Simulation(Quantities):
    """The result of `simulate`: the mean of each quantity of a `Prediction`.

    Attributes
    ----------
    stderr : Quantities
        The standard error of each, as in `stderr.mse`.

    Examples
    --------
    >>> design, prior = sr.ensembles.Fixed(np.eye(50)), sr.priors.Rademacher()
    >>> s = sr.simulate(design, prior, sr.penalties.Ridge(1), noise_variance=0, rng=0)
    >>> print(f"{s.mse:.3f} ± {s.stderr.mse:.3f}")
    0.250 ± 0.000
    """

    stderr: Quantities


def simulate(
    design: Ensemble,
    prior: GaussianMixture,
    penalty: Penalty,
    noise_variance: Values | None = None,
    *,
    loss: Loss | None = None,
    channel: Channel | None = None,
    n_features: int | None = None,
    draws: int = 100,
    rng: Generator | int | None = None,
    solver: str = "native",
) -> Simulation:
    """What `predict` gives, but at a finite size and for any model: by solving random problems.

    Array parameters broadcast to a curve or a grid. Points that differ only in their penalty
    share their draws.

    Parameters
    ----------
    design, prior, penalty, noise_variance, loss, channel
        As for `predict`. The design may also be `Fixed`, and the penalty may always have weights.
    n_features : int, optional
        N, unless the design or a `priors.Fixed` gives it.
    draws : int, at least 2
        The number of problems at each point.
    rng : Generator or int, optional
        A source of randomness, or a seed.
    solver : {"native", "cvxpy"}

    Returns
    -------
    Simulation
        On a `Fixed` design, `test_error` is that on a random 5% of its rows, of a fit to the rest.

    Raises
    ------
    ConvergenceError, IllPosedError
        If `solve` does on any draw, since a mean without that draw would be biased.

    Examples
    --------
    >>> model = sr.ensembles.Gaussian(2), sr.priors.GaussBernoulli(0.3), sr.penalties.Lasso(0.05)
    >>> s = sr.simulate(*model, 0.01, n_features=100, draws=50, rng=0)
    >>> abs(s.mse - sr.predict(*model, 0.01).mse) < 3 * s.stderr.mse
    True
    """
    if not isinstance(design, Ensemble):
        raise TypeError(f"design must be an object from spectrisk.ensembles, got {design!r:.60}")
    loss, channel = checked_model(prior, penalty, noise_variance, loss, channel)
    n_features, draws = _size(design, prior, n_features), whole("draws", draws, 2)
    for part in prior, channel:
        if part.shape and not part.has_known_law:
            name = type(part).__name__
            raise ValueError(f"{name} redefines `sample`, so its parameters cannot be arrays")
    rng = np.random.default_rng(rng)
    shapes = {"alpha": np.shape(design.alpha), "prior": prior.shape, "channel": channel.shape}
    shapes["loss"] = loss.shape
    laws, shape = common_shape(shapes), common_shape(shapes | {"penalty": penalty.shape})
    laws = (1,) * (len(shape) - len(laws)) + laws
    results = np.empty((2, len(NAMES), *shape))
    for index in np.ndindex(laws):
        along = tuple(i if size > 1 else slice(None) for i, size in zip(index, laws, strict=True))
        here, path = partial(_entry, laws, index), penalty.map(partial(_entry, shape, along))
        source = Source(
            _with_alpha(design, float(here(design.alpha))),
            prior.map(partial(here, components=True)),
            _member(channel, laws, index),
            n_features,
            reducible(loss, channel),
        )
        found = _estimates(source, path, loss.map(here), solver, draws, rng)
        target = results[:, :, *along]
        target[...] = found.reshape(*found.shape[:2], *(path.shape or (1,) * (target.ndim - 2)))
    absent = OF_THE_SIGNAL if design.has_teacher else ()
    means, errors = (
        {name: values for name, values in zip(NAMES, part, strict=True) if name not in absent}
        for part in (results if shape else results.tolist())
    )
    return Simulation(**means, stderr=Quantities(**errors))


def _estimates(
    source: Source, path: Penalty, loss: Loss, solver: str, draws: int, rng: Generator
) -> Array:
    """With axes (mean or standard error, quantity, point of the path)."""
    entries = source.design.n_entries(source.n_features)
    require_memory(8 * _COPIES * entries, "one draw", "Lower n_features")
    step, values, controls, nonzero = max(1, _ENTRIES_HELD // entries), [], [], []
    for start in range(0, draws, step):
        drawn = source.draw(rng.spawn(min(step, draws - start)))
        measured = measure(source, drawn, path, loss, solver, rng)
        values.append(np.stack([measured[name] for name in NAMES], axis=1))
        controls.append(variates(source, drawn, robust=not loss.is_squared))
        nonzero.append(drawn.x0.any(axis=1))
    every, known, has_signal = np.concatenate(values), np.vstack(controls), np.hstack(nonzero)
    found = np.reshape(estimate(every.reshape(draws, -1), known), (2, len(NAMES), -1))
    if 1 < has_signal.sum() < draws:  # this rate is conditional, and undefined where x₀ = 0
        rate = NAMES.index("true_positive_rate")
        found[:, rate] = estimate(every[has_signal, rate], known[has_signal, :0])
    return found


def _size(design: Ensemble, prior: GaussianMixture, n_features: int | None) -> int:
    if n_features is None:
        is_sized = isinstance(prior, Fixed) and not design.has_teacher
        n_features = design.n_columns or (len(cast(Fixed, prior).values) if is_sized else None)
    if n_features is None:
        raise ValueError("n_features is missing: this design can be drawn at any size")
    return whole("n_features", n_features, 1)


def _entry(shape: tuple[int, ...], index: Any, values: Values, components: bool = False) -> Array:
    """A parameter's value at one place on a curve, whose last axis may hold `components`."""
    return np.broadcast_to(values, shape + np.shape(values)[-1:] * components)[index]


def _with_alpha(design: Ensemble, alpha: float) -> Ensemble:
    if isinstance(design, UnitRows):
        return UnitRows(_with_alpha(design.design, alpha))
    other = copy(design)
    other.alpha = alpha
    return other


def _member(curve: Channel, shape: tuple[int, ...], index: tuple[int, ...]) -> Channel:
    """One channel of a curve."""

    class Noise(Channel):
        binary = curve.binary

        def noise(self) -> tuple[Array, Array]:
            weights, variances = (_entry(shape, index, values, True) for values in curve.noise())
            return weights, variances

    class Member(Noise):
        def law(self, z: Array) -> Law:
            every = curve.components(z.reshape(z.shape + (1,) * len(shape)))
            every = np.broadcast_to(every, (3, *z.shape, *shape, every.shape[-1]))
            place: Any = (..., *index, slice(None))
            return list(np.moveaxis(every[place], -1, 0))

    return curve if not curve.shape else Noise() if curve.has_noise else Member()
