"""The library's simulation for models from the config, on keyed streams and in files."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from os import SEEK_CUR
from pathlib import Path
from struct import Struct
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib.format import read_array

from spectrisk.arrays import Array
from spectrisk.errors import ConvergenceError, IllPosedError
from spectrisk.paper.streams import Streams
from spectrisk.simulation import measurement
from spectrisk.simulation.draws import Draws, Problems, rotate
from spectrisk.simulation.variance import VARIATE, variates
from spectrisk.specs.model import Group, Scenario

_ZIP_HEADER = Struct("<26xHH")  # of a member: it ends with the lengths of two fields that follow


def _name(problem: Scenario) -> str:
    """The name that seeds a problem's streams. It omits file paths, which must not affect draws."""
    hidden = {"ensemble": {"file"}, "prior": {"file"}}
    identity = problem.model_dump(exclude=hidden)
    unused = [name for name in ("unit_rows", "channel") if not identity[name]]
    return json.dumps({k: v for k, v in identity.items() if k not in unused}, sort_keys=True)


def draw(problem: Scenario, streams: list[Streams], reduced: bool = True) -> Problems:
    """One draw for each stream. It depends on the problem and the stream alone."""
    name = _name(problem)
    return problem.source(reduced).draw([stream(name) for stream in streams]).problems()


def draw_groups(groups: list[Group], streams: list[Streams]) -> Iterator[Draws]:
    """Each group's draws. Within a stream, the designs D Vᵀ of one size share their V.

    V takes most of a draw's time but adds little variance, so the points stay nearly independent.
    """
    keys = [(_name(group.problem), group.source()) for group in groups]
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
    """What `save` wrote. It reads each array in one piece, which is far quicker than `np.load`."""
    with Path(path).open("rb") as file, ZipFile(file) as archive:

        @cache
        def array(name: str) -> Any:
            file.seek(archive.getinfo(f"{name}.npy").header_offset)
            file.seek(sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))), SEEK_CUR)
            return read_array(file)

        yield from (Draws(*(array(f"arr_{number}") for number in row)) for row in array("index"))


def measure(group: Group, draws: Draws, solver: str) -> dict[str, Array]:
    """Each quantity of a `Prediction` and the `gap`, with axes (draw, point of the group)."""
    with _naming(group):
        return measurement.measure(group.source(), draws, *group.objective(), solver)


@contextmanager
def _naming(group: Group) -> Iterator[None]:
    """A draw that fails stops the run, which must say where."""
    try:
        yield
    except (ConvergenceError, IllPosedError) as error:
        raise type(error)(f"{error}, on a draw of {group.problem}") from None


def csv_lines(
    groups: list[Group], drawn: Iterable[Draws], numbers: range, solver: str
) -> Iterator[str]:
    """A line for each draw and point. A group's first point carries the draw's control variates."""
    for position, (group, draws) in enumerate(zip(groups, drawn, strict=True)):
        measured, (_, loss) = measure(group, draws, solver), group.objective()
        controls = variates(group.source(), draws, robust=not loss.is_squared)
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
    with _naming(group):
        native, _ = measurement.solutions(problems, *objective, "native")
        checked, _ = measurement.solutions(problems, *objective, "cvxpy")
    return disagreement(native, checked, problems.x0[:, None])


def disagreement(x: Array, checked: Array, x0: Array) -> float:
    """The largest ‖x − checked‖ over ‖checked − x₀‖, which is the error that a figure shows."""
    difference, error = np.linalg.norm([x - checked, checked - x0], axis=-1)
    floor = 1e-4 * np.linalg.norm(x0, axis=-1) + np.finfo(float).tiny  # for exact recovery
    return float((difference / np.maximum(error, floor)).max())
