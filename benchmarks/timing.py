"""What the benchmarks share: one thread, CPU time, and Markdown tables."""

import os
from collections.abc import Callable, Iterable, Sequence
from time import process_time

from threadpoolctl import threadpool_limits


def best_time(call: Callable[[], object], budget: float = 1.0, repeats: int = 50) -> float:
    """The least CPU seconds of one call on one thread, repeating it while the budget lasts."""
    times: list[float] = []
    with threadpool_limits(1):
        while len(times) < repeats and sum(times) < budget:
            start = _cpu_time()
            call()
            times.append(_cpu_time() - start)
    return min(times)


def _cpu_time() -> float:
    """That of this process and of its children that have ended."""
    return process_time() + sum(os.times()[2:4])


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured."""
    print("|", " | ".join(header), "|")
    print("|---" * len(header) + "|")
    for row in rows:
        cells = (f"{float(f'{cell:.3g}'):,g}" if isinstance(cell, float) else cell for cell in row)
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print()
