"""Row operations on matrices padded by `simd.padded`.

Unlike a BLAS call, each gives a row the same bits whichever rows are beside it. Greedy coding
turns a last-bit difference into another atom, so this is what makes a tiled result identical
to an untiled one.
"""

import numpy as np
from numpy.typing import NDArray

from .jit import kernel
from .simd import LANES, fma, load, splat, store, total, zeros

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]
Row = int | np.intp


@kernel
def dot(a: Floats, i: Row, b: Floats, j: Row) -> float:
    """``a[i] @ b[j]``."""
    width = a.shape[1]
    products = splat(0)
    for at in range(0, width, LANES):
        products = fma(load(a, i * width + at), load(b, j * width + at), products)
    return total(products)


@kernel
def add_scaled(a: Floats, i: Row, factor: float | np.float32, b: Floats, j: Row) -> None:
    """``a[i] += factor * b[j]``."""
    width = a.shape[1]
    for at in range(0, width, LANES):
        store(
            a, i * width + at, fma(splat(factor), load(b, j * width + at), load(a, i * width + at))
        )


@kernel
def multiply_rows(a: Floats, rows: Indices, b: Floats, out: Floats) -> None:
    """``out[:len(rows)] = a[rows, :len(b)] @ b``."""
    depth, width = b.shape
    last = len(rows) - 1
    for at in range(0, width, LANES):
        for k0 in range(0, len(rows), 4):
            k1, k2, k3 = min(k0 + 1, last), min(k0 + 2, last), min(k0 + 3, last)
            # Unsigned, to spare the inner loop numba's test for negative indices.
            r0, r1 = np.uintp(rows[k0]), np.uintp(rows[k1])
            r2, r3 = np.uintp(rows[k2]), np.uintp(rows[k3])
            sum0 = sum1 = sum2 = sum3 = splat(0)
            for i in range(depth):
                column = load(b, i * width + at)
                sum0 = fma(splat(a[r0, i]), column, sum0)
                sum1 = fma(splat(a[r1, i]), column, sum1)
                sum2 = fma(splat(a[r2, i]), column, sum2)
                sum3 = fma(splat(a[r3, i]), column, sum3)
            store(out, k0 * width + at, sum0)
            store(out, k1 * width + at, sum1)
            store(out, k2 * width + at, sum2)
            store(out, k3 * width + at, sum3)


def multiply(a: Floats, b: Floats) -> Floats:
    """``a[:, :len(b)] @ b``."""
    result = zeros(len(a), b.shape[1])
    _multiply(a, np.arange(len(a)), b, result)
    return result


@kernel
def _multiply(a: Floats, rows: Indices, b: Floats, out: Floats) -> None:
    for start in range(0, len(a), 64):  # Few enough to stay in the cache for each part of `b`.
        multiply_rows(a, rows[start : start + 64], b, out[start:])


def energies(a: Floats) -> Floats:
    """The squared norm of each row."""
    result = np.empty(len(a), np.float32)
    _energies(a, result)
    return result


@kernel
def _energies(a: Floats, result: Floats) -> None:
    for i in range(len(a)):
        result[i] = dot(a, i, a, i)
