"""How kernels are compiled and cached."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only kernels call."""
    return register_jitable(**_OPTIONS, **options)(function)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function on its first call, and cache it with the helpers in its folder.

    Call it with one signature only: concurrent first runs then write identical files. Ctrl-C waits
    for it to return, so give it under a second's work at a time.
    """
    # numba watches only the kernel's own file, so the cache is named after its neighbours too.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    with suppress(RuntimeError):  # If no folder is writable, each process compiles.
        return njit(function, nogil=True, cache=True, **_OPTIONS, **options)
    return njit(function, nogil=True, **_OPTIONS, **options)


@cache
def _digest(folder: Path) -> str:
    paths = [Path(__file__), *sorted(folder.glob("*.py"))]
    return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]
