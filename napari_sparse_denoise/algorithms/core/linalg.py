"""Row operations on matrices padded by `simd.padded`.

Unlike a BLAS call, each gives a row the same bits whichever rows are beside it. Greedy coding
turns a last-bit difference into another atom, so this is what makes a tiled result identical
to an untiled one.
"""

from typing import Any

import numpy as np

from ...utils.aliases import Floats, Indices
from .jit import kernel
from .simd import (
    LANES,
    absolute,
    add,
    fma,
    if_greater,
    lane_numbers,
    load,
    splat,
    store,
    subtract,
    total,
    zeros,
)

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


@kernel
def gram(a: Floats, count: int, out: Floats) -> None:
    """``out[:] = (a[:count].T @ a[:count])[:len(out)]``. `out` has a multiple of four rows."""
    width = a.shape[1]
    for at in range(0, width, LANES):
        for row in range(0, len(out), 4):
            r = np.uintp(row)
            sum0 = sum1 = sum2 = sum3 = splat(0)
            for i in range(count):
                line = load(a, i * width + at)
                sum0 = fma(splat(a[i, r]), line, sum0)
                sum1 = fma(splat(a[i, r + np.uintp(1)]), line, sum1)
                sum2 = fma(splat(a[i, r + np.uintp(2)]), line, sum2)
                sum3 = fma(splat(a[i, r + np.uintp(3)]), line, sum3)
            store(out, row * width + at, sum0)
            store(out, (row + 1) * width + at, sum1)
            store(out, (row + 2) * width + at, sum2)
            store(out, (row + 3) * width + at, sum3)


@kernel
def invert(a: Floats, scratch: Floats) -> None:
    """Invert a positive definite matrix in place. `scratch` has eight rows as wide as its own.

    Its size must be a multiple of four, and its diagonal at most 1. Sweeping on pivot p is
    ``a -= outer(c, c) / a[p, p]``, c being row p less 1 at p, and sweeping on all of them leaves
    2I − a⁻¹. Four pivots share each pass through the matrix, as storing it is what takes longest.
    """
    size, width = a.shape
    for first in range(0, size, 4):
        for k in range(4):
            p = first + k
            pivot = a[p, p]
            for j in range(k):
                pivot += scratch[j, p] * scratch[4 + j, p]
            for at in range(0, width, LANES):
                row = subtract(load(a, p * width + at), _unit(p - at))
                for j in range(k):
                    row = fma(splat(scratch[j, p]), load(scratch, (4 + j) * width + at), row)
                store(scratch, k * width + at, row)
                store(
                    scratch, (4 + k) * width + at, fma(splat(np.float32(-1) / pivot), row, splat(0))
                )
        for at in range(0, width, LANES):
            step0, step1 = load(scratch, 4 * width + at), load(scratch, 5 * width + at)
            step2, step3 = load(scratch, 6 * width + at), load(scratch, 7 * width + at)
            for i in range(size):
                row = fma(splat(scratch[0, i]), step0, load(a, i * width + at))
                row = fma(splat(scratch[1, i]), step1, row)
                row = fma(splat(scratch[2, i]), step2, row)
                store(a, i * width + at, fma(splat(scratch[3, i]), step3, row))
    for i in range(size):
        for at in range(0, width, LANES):
            twice = add(_unit(i - at), _unit(i - at))
            store(a, i * width + at, subtract(twice, load(a, i * width + at)))


@kernel
def _unit(lane: int) -> Any:
    """1 in this lane, if there is one, and 0 in the others."""
    return if_greater(absolute(subtract(lane_numbers(), splat(lane))), splat(0), splat(0), splat(1))
