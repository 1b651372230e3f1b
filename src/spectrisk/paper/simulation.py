"""The library's simulation for models from the config, on keyed streams and in files."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from spectrisk.arrays import Array
from spectrisk.errors import ConvergenceError, IllPosedError
from spectrisk.paper.streams import Streams
from spectrisk.simulation import measurement
from spectrisk.simulation.draws import Draws, Problems, Source, reducible, rotate
from spectrisk.simulation.variance import variates
from spectrisk.specs.model import Group, Problem
from spectrisk.specs.parts import make_prior

VARIATE = "variate "  # starts the name of each such column


def source(group: Group) -> Source:
    problem = group.problem
    return _source(problem, reducible(group.objective()[1], problem.responses()))


def _source(problem: Problem, reduced: bool) -> Source:
    parts = problem.design(), make_prior(problem.prior), problem.responses()
    return Source(*parts, problem.shape()[1], reduced)


def _name(problem: Problem) -> str:
    """What keys a problem's streams. Where a file is kept must not change the numbers."""
    hidden = {"ensemble": {"file"}, "prior": {"file"}}
    identity = problem.model_dump(exclude=hidden)
    unused = [name for name in ("unit_rows", "channel") if not identity[name]]
    return json.dumps({k: v for k, v in identity.items() if k not in unused}, sort_keys=True)


def draw(problem: Problem, streams: list[Streams], reduced: bool = True) -> Problems:
    """One draw for each stream. It depends on the problem and the stream alone."""
    name = _name(problem)
    return _source(problem, reduced).draw([stream(name) for stream in streams]).problems()


def draw_groups(groups: list[Group], streams: list[Streams]) -> Iterator[Draws]:
    """Each group's draws. Within a stream, the designs D Vᵀ of one size share their V.

    V is most of a draw's cost and little of its variance, so the points stay nearly independent.
    """
    keys = [(_name(group.problem), source(group)) for group in groups]
    turned = [each for _, each in keys if each.is_diagonalized and not each.is_constant]
    rows = {s.n_features: s.n_rows for s in sorted(turned, key=lambda each: each.n_rows)}
    rotations = {n: rotate(m, n, [stream("V", n) for stream in streams]) for n, m in rows.items()}
    drawn: dict[tuple[str, bool], Draws] = {}
    for group, (name, each) in zip(groups, keys, strict=True):
        if (key := (group.problem.model_dump_json(), each.reduced)) not in drawn:
            drawn[key] = each.draw([s(name) for s in streams], rotations.get(each.n_features))
        yield drawn[key]


def save(path: Path, drawn: list[Draws]) -> None:
    """Each array once. The row of `index` for a group gives the numbers of its arrays."""
    arrays = {id(array): array for draws in drawn for array in draws}
    numbers = {identity: number for number, identity in enumerate(arrays)}
    index = [[numbers[id(array)] for array in draws] for draws in drawn]
    np.savez(path, *arrays.values(), index=index)


def load(path: Path | str) -> Iterator[Draws]:
    with np.load(path) as file:
        array = cache(lambda number: file[f"arr_{number}"])
        yield from (Draws(*map(array, row)) for row in file["index"])


def measure(group: Group, draws: Draws, solver: str) -> dict[str, Array]:
    """Each quantity of a `Prediction` and the `gap`, with axes (draw, point of the group)."""
    try:
        return measurement.measure(source(group), draws, *group.objective(), solver)
    except (ConvergenceError, IllPosedError) as error:
        raise type(error)(f"{error}, on a draw of {group.problem}") from None


def csv_lines(
    groups: list[Group], drawn: Iterable[Draws], numbers: range, solver: str
) -> Iterator[str]:
    """A line for each draw and point. A group's first point carries the draw's control variates."""
    for position, (group, draws) in enumerate(zip(groups, drawn, strict=True)):
        measured, controls = measure(group, draws, solver), variates(source(group), draws)
        count = controls.shape[1]
        if not position:
            names = ["draw", "point", *measured, *(f"{VARIATE}{k}" for k in range(count))]
            yield ",".join(names) + "\n"
        for k, point in enumerate(group.points):
            columns = [np.array(numbers), *(values[:, k] for values in measured.values())]
            form = (
                f"%d,{point}" + ",%.12g" * len(measured) + ("," if k else ",%.12g") * count + "\n"
            )
            rows = np.column_stack(columns if k else [*columns, controls])
            yield form * len(rows) % tuple(rows.ravel().tolist())


def cross_check(group: Group, draws: Draws) -> float:
    """The `disagreement` of the two solvers on these draws."""
    problems, objective = draws.problems(), group.objective()
    native, checked = (
        measurement.solutions(problems, *objective, s)[0] for s in ("native", "cvxpy")
    )
    return disagreement(native, checked, problems.x0[:, None])


def disagreement(x: Array, checked: Array, x0: Array) -> float:
    """The largest ‖x − checked‖ over ‖checked − x₀‖, which is the error that a figure shows."""
    difference, error = np.linalg.norm([x - checked, checked - x0], axis=-1)
    floor = 1e-4 * np.linalg.norm(x0, axis=-1) + np.finfo(float).tiny  # for exact recovery
    return float((difference / np.maximum(error, floor)).max())
