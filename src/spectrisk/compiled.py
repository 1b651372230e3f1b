"""How kernels are compiled and cached."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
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
    compiled: Any = njit(function, nogil=True, **_OPTIONS, **options)
    # If no folder is writable, or a read or write fails, each process compiles for itself.
    if compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is
        with suppress(RuntimeError):
            compiled.enable_caching()
            compiled._cache._guard_against_spurious_io_errors = partial(suppress, OSError)
    return compiled


@cache
def _digest(folder: Path) -> str:
    shared = Path(__file__).parent / "linalg" / "packed.py"  # helpers for several folders
    paths = [Path(__file__), shared, *sorted(folder.glob("*.py"))]
    return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]
