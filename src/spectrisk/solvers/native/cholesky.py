"""A Cholesky factor UᵀU that grows and shrinks in place, in the top left corner of an array."""

from math import sqrt

import numpy as np

from spectrisk.arrays import Array
from spectrisk.compiled import helper

# Rows are eliminated this many at a time, so that most of the work is one matrix product.
PANEL = 16


@helper
def add_multiple(target: Array, factor: float, source: Array) -> None:
    """target += factor · source, without a temporary array."""
    for j in range(len(target)):
        target[j] += factor * source[j]


@helper
def extend(U: Array, old: int, columns: Array) -> int:
    """Take in the matrix's columns from `old` on, overwriting them. Returns the new size.

    That falls short if rounding leaves a column without a positive pivot.
    """
    size, added = columns.shape
    for top in range(0, size, PANEL):
        height = min(PANEL, size - top)
        above = np.empty((top, height))
        for r in range(top):
            source = U[r, top:]
            for i in range(height):
                above[r, i] = source[i]
        known = np.dot(above.T, columns[:top])
        for i in range(top, top + height):
            row = columns[i]
            add_multiple(row, -1.0, known[i - top])
            for r in range(top, i):
                add_multiple(row, -U[r, i], columns[r])
            if i >= old and not row[i - old] > 0:
                return i
            shrink, target = 1 / (U[i, i] if i < old else sqrt(row[i - old])), U[i, old:]
            for j in range(added):
                target[j] = row[j] = row[j] * shrink
    return size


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
    for i in range(size):
        out[i] /= U[i, i]
        add_multiple(out[i + 1 : size], -out[i], U[i, i + 1 :])


@helper
def backward(U: Array, start: int, size: int, z: Array, out: Array) -> None:
    """Entries start:size of U⁻¹z, which do not depend on the earlier ones."""
    for i in range(size - 1, start - 1, -1):
        rest, row, later = z[i], U[i, i + 1 :], out[i + 1 : size]
        for j in range(len(later)):
            rest -= row[j] * later[j]
        out[i] = rest / U[i, i]
