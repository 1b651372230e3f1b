"""How kernels are compiled and cached, and how they reach BLAS and LAPACK."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

# For a plain 0 as an argument, numba would compile a helper a second time.
ZERO: Any = np.intp(0)

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return njit(function, **_OPTIONS)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and cache it with the helpers in its folder.

    Call it with one signature only: concurrent first runs then write identical files. Ctrl-C waits
    for it to return, so give it under a second's work at a time.
    """
    # numba watches only the kernel's own file, so the cache is named after its neighbours too.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    with suppress(RuntimeError):  # If no folder is writable, each process compiles.
        return njit(function, nogil=True, cache=True, **_OPTIONS)
    return njit(function, nogil=True, **_OPTIONS)


@cache
def _digest(folder: Path) -> str:
    paths = [Path(__file__), *sorted(folder.glob("*.py"))]
    return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def _routine(library: str, name: str) -> Any:
    """A Fortran routine of scipy's, called with a tuple of arrays, integers and floats."""
    symbol = f"spectrisk_{name}"  # Linked by name, since an address cannot be cached.
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = []
        arguments = cgutils.unpack_tuple(builder, values[0])
        for kind, value in zip(signature.args[0], arguments, strict=True):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            else:
                wanted = types.int32 if isinstance(kind, types.Integer) else types.float64
                value = context.cast(builder, value, kind, wanted)
                pointer = cgutils.alloca_once_value(builder, value)
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, symbol), pointers)

    return intrinsic(lambda _, arguments: (types.void(arguments), emit))


daxpy, dgemm, dgemv, dsymv, dsyrk, dtrsm, dtrsv = (
    _routine("blas", "d" + name)
    for name in ("axpy", "gemm", "gemv", "symv", "syrk", "trsm", "trsv")
)
dpotrf = _routine("lapack", "dpotrf")
LOWER, PLAIN, RIGHT, TRANSPOSED = map(ord, "LNRT")
