"""Solve the draws, and measure on each what `predict` gives the limit of."""

import numpy as np

from spectrisk.arrays import TINY, Array
from spectrisk.losses import Loss
from spectrisk.penalties import Penalty
from spectrisk.simulation.draws import Draws, Problems, Source
from spectrisk.solvers import solve


def solutions(problems: Problems, penalty: Penalty, loss: Loss, solver: str) -> tuple[Array, Array]:
    """x̂ with axes (draw, point of the path, coordinate), and the gap of each."""
    pairs = zip(problems.F, problems.y, strict=True)
    found = [solve(F, y, penalty, solver, loss=loss) for F, y in pairs]
    gaps = np.reshape([solution.gap for solution in found], (len(found), -1))
    return np.reshape([solution.x for solution in found], (*gaps.shape, -1)), gaps


def measure(
    source: Source, draws: Draws, penalty: Penalty, loss: Loss, solver: str
) -> dict[str, Array]:
    """Each quantity and the solver's `gap`, with axes (draw, point of the path)."""
    parts = []
    for problems in draws.in_turn():
        x, gaps = solutions(problems, penalty, loss, solver)
        parts.append(_quantities(source, problems, x) | {"gap": gaps})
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


def _squared(vectors: Array) -> Array:
    return np.vecdot(vectors, vectors)
