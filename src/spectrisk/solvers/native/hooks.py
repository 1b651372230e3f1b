"""The two places where the solvers go beneath numba's public interface.

They call BLAS and LAPACK on parts of arrays in place, which `np.dot` cannot, and they switch off
reference counts, so these kernels cannot allocate. docs/benchmarks.md has what each gains.
"""

import ctypes
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from spectrisk import compiled

helper, kernel = (partial(make, _nrt=False) for make in (compiled.helper, compiled.kernel))

# For a plain 0 as an argument, numba would compile a helper a second time.
ZERO: Any = np.intp(0)
LOWER, PLAIN, RIGHT, TRANSPOSED = map(ord, "LNRT")


def _routine(library: str, name: str) -> Any:
    """A Fortran routine of scipy's, called with a tuple of arrays, integers and floats.

    Fortran takes each argument by its address: that of an array's first entry, or of a number.
    """
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    symbol = f"spectrisk_{name}"  # Linked by name, since an address cannot be cached.
    binding.add_symbol(symbol, address)

    def interpret(arguments: tuple[Any, ...]) -> None:
        arrays = [np.asarray(a, np.int32 if isinstance(a, Integral) else None) for a in arguments]
        call = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))(address)
        call(*(array.ctypes.data for array in arrays))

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

    if getattr(config, "DISABLE_JIT", False):
        return interpret
    return intrinsic(lambda _, arguments: (types.void(arguments), emit))


daxpy, dgemm, dgemv, dsymv, dsyrk, dtrsm, dtrsv = (
    _routine("blas", "d" + name)
    for name in ("axpy", "gemm", "gemv", "symv", "syrk", "trsm", "trsv")
)
dpotrf = _routine("lapack", "dpotrf")
