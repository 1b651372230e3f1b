"""Solve the draws, and measure on each what `predict` gives the limit of."""

import numpy as np
from numpy.random import Generator

from spectrisk.arrays import TINY, Array
from spectrisk.ensembles import Fixed
from spectrisk.errors import IllPosedError
from spectrisk.losses import Loss
from spectrisk.penalties import Penalty
from spectrisk.simulation.draws import Draws, Problems, Source
from spectrisk.solvers import solve

_HELD_OUT = 0.05  # the share of a given matrix's rows on which each draw is tested


def solutions(problems: Problems, penalty: Penalty, loss: Loss, solver: str) -> tuple[Array, Array]:
    """x̂ with axes (draw, point of the path, coordinate), and the gap of each."""
    pairs = zip(problems.F, problems.y, strict=True)
    found = [solve(F, y, penalty, solver, loss=loss) for F, y in pairs]
    gaps = np.reshape([solution.gap for solution in found], (len(found), -1))
    return np.reshape([solution.x for solution in found], (*gaps.shape, -1)), gaps


def measure(
    source: Source,
    draws: Draws,
    penalty: Penalty,
    loss: Loss,
    solver: str,
    rng: Generator | None = None,
) -> dict[str, Array]:
    """Each quantity and the solver's `gap`, with axes (draw, point of the path).

    `test_error` is for the formula's Gaussian row. Given `rng`, it is sampled where that row is
    not the model's own.
    """
    parts = []
    for problems in draws.in_turn():
        x, gaps = solutions(problems, penalty, loss, solver)
        found = _quantities(source, problems, x) | {"gap": gaps}
        if rng and isinstance(source.design, Fixed):
            found["test_error"][:] = _held_out_error(source, problems, penalty, loss, solver, rng)
        elif rng and not source.has_known_law:
            found["test_error"] = _fresh_error(source, x, problems.x0, rng)
        parts.append(found)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _quantities(source: Source, problems: Problems, x: Array) -> dict[str, Array]:
    x0, N, transposed = problems.x0[:, None], source.n_features, problems.F.swapaxes(1, 2)
    error, active, signal = x - x0, x != 0, x0 != 0
    misfit = _squared(x @ transposed - problems.y[:, None]) + problems.unexplained[:, None]
    selected, true = active.sum(-1), (active & signal).sum(-1)
    return {
        "mse": _squared(error) / N,
        "prediction_error": _squared(error @ transposed) / N,
        "training_residual": misfit / source.n_samples,
        "active_fraction": selected / N,
        "true_positive_rate": true / np.maximum(signal.sum(-1), 1),
        "false_discovery_rate": (selected - true) / np.maximum(selected, 1),
        "overlap": np.vecdot(x, x0) / N,
        "self_overlap": _squared(x) / N,
        "test_error": _test_error(source, x, x0),
    }


def _test_error(source: Source, x: Array, x0: Array) -> Array:
    """The mean over a fresh Gaussian row and its response, which needs no sampling."""
    both = source.design.row_coordinates(np.concatenate([x0, x], axis=1))
    truth, estimate, (weights, variances) = both[:, :1], both[:, 1:], source.channel.noise()
    if not source.channel.binary:
        return _squared(estimate - truth) + weights @ variances
    # Two centred Gaussians differ in sign with probability arccos(correlation)/π.
    spread = np.sqrt(_squared(truth)[..., None] + variances)
    size = np.maximum(np.sqrt(_squared(estimate)), TINY)
    along = (np.vecdot(estimate, truth) / size)[..., None]
    correlation = np.clip(along / np.maximum(spread, TINY), -1, 1)
    return np.arccos(correlation) @ weights / np.pi


def _held_out_error(
    source: Source, problems: Problems, penalty: Penalty, loss: Loss, solver: str, rng: Generator
) -> Array | float:
    """On some of the rows, of a fit to the others. NaN if those do not determine one."""
    F, y, draw = problems.F, problems.y, np.arange(len(problems.y))[:, None]
    order = rng.random(y.shape).argsort(axis=1)
    test, train = np.hsplit(order, [int(np.ceil(_HELD_OUT * source.n_samples))])
    if not train.size:
        return np.nan
    try:
        rest = problems._replace(F=F[draw, train], y=y[draw, train])
        x, _ = solutions(rest, penalty, loss, solver)
    except IllPosedError:
        return np.nan
    return _mean_error(source, F[draw, test], y[draw, test], x)


def _fresh_error(source: Source, x: Array, x0: Array, rng: Generator) -> Array:
    """On another draw of the design and of the responses."""
    F = np.array([source.design.sample(source.n_features, rng) for _ in x0])
    y = np.array([source.channel.sample(z, rng) for z in np.vecdot(F, x0[:, None])])
    return _mean_error(source, F, y, x)


def _mean_error(source: Source, F: Array, y: Array, x: Array) -> Array:
    z, y = x @ F.mT, y[:, None]
    return np.mean((1 - y * np.sign(z)) / 2 if source.channel.binary else (y - z) ** 2, axis=-1)


def _squared(vectors: Array) -> Array:
    return np.vecdot(vectors, vectors)
