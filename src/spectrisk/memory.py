"""A quick refusal of work that would exhaust the memory of the machine or of a container."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_UNCHECKED = 2**24  # bytes; for less, the check would take longer than a small fit
_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for cgroup v2 and v1: the limit's file, the usage's file, and the idle cache's key.
_NAMES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Raise MemoryError("{what} takes … GB, but only … GB are available. {advice}.") if so."""
    if n_bytes < _UNCHECKED:
        return
    available = min([psutil.virtual_memory().available, *_room_in_cgroups(), *_room_under_ulimit()])
    if n_bytes > available:
        raise MemoryError(
            f"{what} takes {n_bytes / 1e9:,.2f} GB, but only {available / 1e9:,.2f} GB are "
            f"available. {advice}."
        )


def _room_under_ulimit() -> Iterator[int]:
    """The bytes left under `ulimit -v`, which is how some clusters limit a job."""
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            yield max(limit - process.memory_info().vms, 0)


def _room_in_cgroups() -> Iterator[int]:
    """The bytes left under the limit of each control group that holds this process."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller not in _NAMES:
            continue
        limit, usage, cache = _NAMES[controller]
        own = Path(path.lstrip("/"))
        for group in own, *own.parents:  # a container may see its own group as the root
            folder = _CGROUPS / controller / group
            with suppress(OSError, ValueError):  # no such group, or a limit of "max"
                room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield max(room + int(counts.get(cache, 0)), 0)
