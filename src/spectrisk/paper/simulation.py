"""Draw a model's problems, solve them and measure the solutions."""

import json
from typing import NamedTuple

import numpy as np

from spectrisk.arrays import Array
from spectrisk.channels import GaussianNoise
from spectrisk.errors import ConvergenceError
from spectrisk.paper.streams import Streams
from spectrisk.solvers import solve
from spectrisk.specs.model import Group, Problem
from spectrisk.specs.parts import make_penalty, make_prior


class Draws(NamedTuple):
    """Several draws of one problem, along the first axis."""

    F: Array  # if reduced, with as few as min(M, N) rows
    x0: Array
    y: Array
    unexplained: Array  # the squared noise in the rows that the reduction leaves out


def draw(problem: Problem, streams: list[Streams], reduced: bool = True) -> Draws:
    """One draw for each stream. It depends on the problem and the stream alone."""
    design, prior = problem.design(), make_prior(problem.prior)
    (rows, columns), channel = problem.shape(), GaussianNoise(problem.noise_variance)
    kept = design.n_reduced(columns) if reduced else rows
    sample = design.sample_reduced if reduced else design.sample
    # Where a file is kept must not change the numbers.
    identity = problem.model_dump(exclude={"ensemble": {"file"}, "prior": {"file"}})
    point = json.dumps(identity, sort_keys=True)
    shapes = (kept, columns), (columns,), (kept,), ()
    F, x0, y, unexplained = (np.empty((len(streams), *shape)) for shape in shapes)
    for k, stream in enumerate(streams):
        rng = stream(point)
        F[k], x0[k] = sample(columns, rng), prior.sample(columns, rng)
        responses = channel.sample(np.append(F[k] @ x0[k], np.zeros(rows - kept)), rng)
        y[k], unexplained[k] = responses[:kept], responses[kept:] @ responses[kept:]
    return Draws(F, x0, y, unexplained)


def solutions(group: Group, draws: Draws, solver: str) -> tuple[Array, Array]:
    """x̂ with axes (draw, penalty, coordinate), and the gap of each."""
    penalty = make_penalty(group.path)
    x = np.empty((len(draws.F), len(group.path), draws.x0.shape[1]))
    gaps = np.empty(x.shape[:2])
    for k, (F, y) in enumerate(zip(draws.F, draws.y, strict=True)):
        try:
            solution = solve(F, y, penalty, solver=solver)
        except ConvergenceError as error:
            raise ConvergenceError(f"{error}, on a draw of {group.problem}") from None
        x[k], gaps[k] = solution.x, solution.gap
    return x, gaps


def measure(group: Group, draws: Draws, solver: str, first_draw: int) -> dict[str, Array]:
    """Columns with a row for each draw and point. The names are those of `Prediction`."""
    x, gaps = solutions(group, draws, solver)
    x0, (rows, columns) = draws.x0[:, None], group.problem.shape()
    active, signal = x != 0, x0 != 0
    transposed = draws.F.swapaxes(1, 2)
    misfit = ((x @ transposed - draws.y[:, None]) ** 2).sum(-1) + draws.unexplained[:, None]
    table = {
        "draw": first_draw + np.arange(len(x))[:, None],
        "point": np.array(group.points),
        "mse": ((x - x0) ** 2).mean(-1),
        "prediction_error": (((x - x0) @ transposed) ** 2).sum(-1) / columns,
        "training_residual": misfit / rows,
        "active_fraction": active.mean(-1),
        "true_positive_rate": (active & signal).sum(-1) / np.maximum(signal.sum(-1), 1),
        "false_discovery_rate": (active & ~signal).sum(-1) / np.maximum(active.sum(-1), 1),
        "gap": gaps,
    }
    return {name: np.broadcast_to(values, x.shape[:2]).ravel() for name, values in table.items()}


def cross_check(group: Group, streams: list[Streams]) -> float:
    """The `disagreement` of the two solvers on the draws of these streams."""
    draws = draw(group.problem, streams)
    (native, _), (checked, _) = (solutions(group, draws, name) for name in ("native", "cvxpy"))
    return disagreement(native, checked, draws.x0[:, None])


def disagreement(x: Array, checked: Array, x0: Array) -> float:
    """The largest ‖x − checked‖ over ‖checked − x₀‖, which is the error that a figure shows."""
    difference, error = np.linalg.norm([x - checked, checked - x0], axis=-1)
    floor = 1e-4 * np.linalg.norm(x0, axis=-1) + np.finfo(float).tiny  # for exact recovery
    return float((difference / np.maximum(error, floor)).max())
