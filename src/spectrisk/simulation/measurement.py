"""Solve the draws, and measure on each what `predict` gives the limit of."""

from contextlib import suppress
from math import prod
from zlib import crc32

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
_FRESH = 2000  # Gaussian rows on which a draw is tested, where no closed form serves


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

    The test errors are for the formula's Gaussian row. Given `rng`, they are on the model's own
    rows where those differ.
    """
    parts, rest = [], draws.fresh
    for problems in draws.in_turn():
        x, gaps = solutions(problems, penalty, loss, solver)
        fresh, rest = np.split(rest, [len(x)])
        if source.design.has_teacher:
            test = _errors(source, loss, fresh[:, None, :, -1], x @ fresh[..., :-1].mT)
        elif rng and isinstance(source.design, Fixed):
            test = _held_out_errors(source, problems, penalty, loss, solver, rng)
        elif rng and not source.has_known_law:
            test = _fresh_errors(source, loss, x, problems.x0, rng)
        else:
            test = _gaussian_errors(source, loss, x, problems)
        found = _quantities(source, problems, loss, x)
        found |= {"test_error": test[0], "test_loss": test[1], "gap": gaps}
        parts.append(found)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _quantities(source: Source, problems: Problems, loss: Loss, x: Array) -> dict[str, Array]:
    x0, N, transposed = problems.x0[:, None], source.n_features, problems.F.swapaxes(1, 2)
    error, active, signal = x - x0, x != 0, x0 != 0
    selected, true = active.sum(-1), (active & signal).sum(-1)
    z, y = x @ transposed, problems.y[:, None]
    misfit = _squared(loss.inverse_link(z) - y) + problems.unexplained[:, None]
    residual = misfit / source.n_samples
    training = (residual, residual / 2) if source.reduced else _errors(source, loss, y, z)
    return {
        "mse": _squared(error) / N,
        "prediction_error": _squared(error @ transposed) / N,
        "training_residual": residual,
        "active_fraction": selected / N,
        "true_positive_rate": true / np.maximum(signal.sum(-1), 1),
        "false_discovery_rate": (selected - true) / np.maximum(selected, 1),
        "overlap": np.vecdot(x, x0) / N,
        "self_overlap": _squared(x) / N,
        "training_error": training[0],
        "training_loss": training[1],
    }


def _gaussian_errors(source: Source, loss: Loss, x: Array, problems: Problems) -> Array:
    """On a fresh Gaussian row, which matters only through its two scores."""
    both = source.design.row_coordinates(np.concatenate([problems.x0[:, None], x], axis=1))
    truth, estimate, channel = both[:, :1], both[:, 1:], source.channel
    is_additive = channel.has_noise and not channel.binary
    if is_additive and loss.is_squared:
        error = _squared(estimate - truth) + np.vecdot(*channel.noise())
        return np.array([error, error / 2])
    size = np.sqrt(_squared(truth))
    along = np.vecdot(estimate, truth) / np.maximum(size, TINY)
    across = np.sqrt(np.maximum(_squared(estimate) - along**2, 0))
    errors = np.empty((2, *along.shape))
    for k, y in enumerate(problems.y):  # a draw seeds its own test, wherever it is solved
        rng = np.random.default_rng(crc32(y.tobytes() + problems.x0[k].tobytes()))
        u = rng.standard_normal((2, _FRESH))
        z = np.column_stack([along[k], across[k]]) @ u
        errors[:, k] = _errors(source, loss, channel.sample(size[k] * u[0], rng), z)
    if is_additive and type(loss).inverse_link is Loss.inverse_link:
        errors[0] = _squared(estimate - truth) + np.vecdot(*channel.noise())
    elif channel.has_noise and channel.binary:
        # Two centred Gaussians differ in sign with probability arccos(correlation)/π.
        weights, variances = channel.noise()
        spread = np.maximum(np.sqrt(size[..., None] ** 2 + variances), TINY)
        cosine = along / np.maximum(np.hypot(along, across), TINY) * size
        errors[0] = np.arccos(np.clip(cosine[..., None] / spread, -1, 1)) @ weights / np.pi
    return errors


def _held_out_errors(
    source: Source, problems: Problems, penalty: Penalty, loss: Loss, solver: str, rng: Generator
) -> Array:
    """On some of the rows, of a fit to the others. NaN if those do not determine one."""
    F, y, draw = problems.F, problems.y, np.arange(len(problems.y))[:, None]
    order = rng.random(y.shape).argsort(axis=1)
    test, train = np.hsplit(order, [int(np.ceil(_HELD_OUT * source.n_samples))])
    if train.size:
        with suppress(IllPosedError):
            rest = problems._replace(F=F[draw, train], y=y[draw, train])
            x, _ = solutions(rest, penalty, loss, solver)
            return _errors(source, loss, y[draw, test][:, None], x @ F[draw, test].mT)
    return np.full((2, len(y), prod(penalty.shape)), np.nan)


def _fresh_errors(source: Source, loss: Loss, x: Array, x0: Array, rng: Generator) -> Array:
    """On another draw of the design and of the responses."""
    F = np.array([source.design.sample(source.n_features, rng) for _ in x0])
    y = np.array([source.channel.sample(z, rng) for z in np.vecdot(F, x0[:, None])])
    return _errors(source, loss, y[:, None], x @ F.mT)


def _errors(source: Source, loss: Loss, y: Array, z: Array) -> Array:
    """The mean squared error or the share of wrong labels, and the mean loss."""
    error = (1 - y * np.sign(z)) / 2 if source.channel.binary else (y - loss.inverse_link(z)) ** 2
    return np.array([error.mean(-1), loss.value(y, z).mean(-1)])


def _squared(vectors: Array) -> Array:
    return np.vecdot(vectors, vectors)
