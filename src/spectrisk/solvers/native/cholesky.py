"""A Cholesky factor UᵀU that grows and shrinks in place, in the top left corner of a C array.

Fortran sees the same memory as the lower factor L = Uᵀ.
"""

from math import sqrt

from numpy.typing import NDArray

from spectrisk.arrays import Array
from spectrisk.solvers.native.hooks import (
    LOWER,
    PLAIN,
    RIGHT,
    TRANSPOSED,
    dpotrf,
    dsyrk,
    dtrsm,
    dtrsv,
    helper,
)


@helper
def extend(U: Array, old: int, size: int, status: NDArray) -> int:
    """Take in columns old:size, which hold the matrix's own entries. Returns the new size.

    That falls short if rounding leaves a column without a positive pivot.
    """
    added, stride, border, corner = size - old, len(U), U[0, old:], U[old, old:]
    dtrsm((RIGHT, LOWER, TRANSPOSED, PLAIN, added, old, 1.0, U, stride, border, stride))
    dsyrk((LOWER, PLAIN, added, old, -1.0, border, stride, 1.0, corner, stride))
    dpotrf((LOWER, added, corner, stride, status))
    return old + status[0] - 1 if status[0] else size


@helper
def remove(U: Array, size: int, position: int, z: Array, spill: Array) -> None:
    """Delete a row and column of the matrix, by rotations that keep z = U⁻ᵀb for what is left."""
    tail = size - position - 1
    for i in range(position + 1):
        source = U[i, position + 1 :]
        target = U[i, position:] if i < position else spill[position + 1 :]
        for j in range(tail):
            target[j] = source[j]
    spilled = z[position]
    for i in range(position + 1, size):
        source, target, rest = U[i, i:], U[i - 1, i - 1 :], spill[i:]
        length = sqrt(source[0] * source[0] + rest[0] * rest[0])
        cos, sin = source[0] / length, rest[0] / length
        for j in range(size - i):
            a, b = source[j], rest[j]
            target[j], rest[j] = cos * a + sin * b, cos * b - sin * a
        z[i - 1], spilled = cos * z[i] + sin * spilled, cos * spilled - sin * z[i]


@helper
def forward(U: Array, size: int, b: Array, out: Array) -> None:
    """U⁻ᵀb."""
    for i in range(size):
        out[i] = b[i]
    dtrsv((LOWER, PLAIN, PLAIN, size, U, len(U), out, 1))


@helper
def backward(U: Array, start: int, size: int, z: Array, out: Array) -> None:
    """Entries start:size of U⁻¹z, which do not depend on the earlier ones."""
    for i in range(start, size):
        out[i] = z[i]
    dtrsv((LOWER, TRANSPOSED, PLAIN, size - start, U[start, start:], len(U), out[start:], 1))
