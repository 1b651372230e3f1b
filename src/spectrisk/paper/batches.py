"""Split draws into jobs, and size the jobs.

A draw's numbers do not depend on its batch, so batches already on disk can be reused.
"""

import re
from math import ceil
from pathlib import Path
from typing import NamedTuple, Self

BATCH_SECONDS = 25
BATCH_BYTES = 230e6  # of matrices: each core holds one batch at a time
_BASE_BYTES = 600e6  # Python with its libraries
_ROW_BYTES, _STUDY_ROWS = 1000, 100  # a row of measurements in pandas; a study's rows for each draw
CVXPY_SLOWDOWN = 20  # over the native solver
# For each method: seconds per problem, seconds per M·N·min(M, N), and copies of F in memory.
_RATES = {"cvxpy": (2e-3, 1.5e-9, 30), "native": (1e-4, 2e-10, 6), "other": (3e-4, 1e-10, 12)}


class Cost(NamedTuple):
    """The rough cost of one draw on one core. It sizes the jobs, and decides no number."""

    seconds: float
    memory_bytes: float
    disk_bytes: float
    problems: int

    @classmethod
    def of(
        cls, shapes: list[tuple[int, int]], method: str = "other", entries: int = 0, stored: int = 0
    ) -> Self:
        """The cost of solving problems of these shapes. Drawing one takes `entries` numbers."""
        overhead, rate, copies = _RATES[method]
        seconds = sum(overhead + rate * m * n * min(m, n) for m, n in shapes)
        return cls(
            seconds, 8 * copies * max(entries, *(m * n for m, n in shapes)), stored, len(shapes)
        )


def batch_size(cost: Cost) -> int:
    return max(1, int(min(BATCH_SECONDS / cost.seconds, BATCH_BYTES / max(cost.disk_bytes, 1))))


def plan(folder: Path, draws: int, cost: Cost) -> list[str]:
    """Batches "start-stop" that cover the draws, reusing those that `folder` already holds."""
    size = batch_size(cost)
    names = (re.fullmatch(r"(\d+)-(\d+)", file.stem) for file in folder.glob("*.csv"))
    spans = sorted((int(name[1]), int(name[2])) for name in names if name)
    solved = {start: stop for start, stop in spans if 0 < stop - start <= size}
    batches, start = [], 0
    while start < draws:
        ahead = [later for later in solved if later > start]
        stop = solved.get(start) or min(start + size, draws, *ahead)
        batches.append(f"{start}-{stop}")
        start = stop
    return batches


def memory_mb(cost: Cost, draws: int) -> int:
    return ceil((_BASE_BYTES + cost.memory_bytes + 2 * draws * cost.disk_bytes) / 1e6)


def figure_memory_mb(parts: list[tuple[Cost, int]]) -> int:
    """Enough to read these numbers of draws, and to solve any one of them with cvxpy."""
    rows = sum(draws * max(cost.problems, _STUDY_ROWS) for cost, draws in parts)
    solving = max(cost.memory_bytes for cost, _ in parts) * _RATES["cvxpy"][2] / _RATES["native"][2]
    return ceil((2 * _BASE_BYTES + rows * _ROW_BYTES + solving) / 1e6)


def runtime_minutes(cost: Cost, draws: int) -> int:
    """Over thirty times the estimate, since a cluster kills a job that overruns."""
    return ceil(5 + draws * cost.seconds / 2)


def require_within_limits(
    name: str, draws: int, cost: Cost, memory_gb: float, batches: int
) -> None:
    """Refuse an experiment or study that is too large, saying what it would need."""
    needed = memory_mb(cost, min(draws, batch_size(cost))) / 1e3
    if needed > memory_gb:
        raise ValueError(
            f"{name}: one job would need {needed:,.1f} GB of memory, "
            f"past limits.memory_gb = {memory_gb:g}"
        )
    if (count := ceil(draws / batch_size(cost))) > batches:
        raise ValueError(
            f"{name}: {draws:,} draws would need {count:,} batches of {needed:,.1f} GB of "
            f"memory each, past limits.batches = {batches:,}"
        )
