"""Block matching: for each reference patch, the patches near it that are most like it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...utils.aliases import Floats, Indices
from . import simd
from .jit import inlined, kernel
from .simd import LANES, fma, greater_bits, if_greater, load, splat, store, subtract

Members = NDArray[np.int32]

#: Rows of candidates that are measured together. An image needs this many spare rows at its end.
ROWS = 4
_FAR = 1e38
# Halving an interval this often separates any two distances that differ in more than rounding.
_HALVINGS = 24


class Search(NamedTuple):
    """The (Z, Y, X) sizes of an image, of a patch and of the window of candidates."""

    image: tuple[int, int, int]
    patch: tuple[int, int, int]
    window: tuple[int, int, int]


def match(image: Floats, search: Search, references: Indices, count: int) -> Members:
    """The flat positions of each reference, then of its `count` - 1 nearest patches in any order.

    `image` is flat, with `ROWS` spare rows and `LANES` spare values at its end. A window that
    would cross the image's edge is moved inside. It must hold at least `count` patches.
    """
    depth, height, width = search.window
    distances = simd.zeros(depth * (height + -height % ROWS), width)
    members = np.empty((len(references), count + 1), np.int32)
    _match(image, search, references, distances, members)
    return members[:, :count].copy()


@kernel
def _match(
    image: Floats, search: Search, references: Indices, distances: Floats, members: Members
) -> None:
    _, height, width = search.image
    rows = len(distances) // search.window[0]
    for i in range(len(references)):
        position = references[i]
        z, y, x = position // (height * width), position // width % height, position % width
        dz, dy, dx = (
            _before(z, search.window[0], search.image[0] - search.patch[0]),
            _before(y, search.window[1], height - search.patch[1]),
            _before(x, search.window[2], width - search.patch[2]),
        )
        corner = position - (dz * height + dy) * width - dx
        _measure(image, search, position, corner, distances)
        distances[dz * rows + dy, dx] = _FAR
        members[i, 0] = position
        _select(distances, search, corner, members[i])


@inlined
def _before(coordinate: int, window: int, last: int) -> int:
    """How many of the window's places along an axis come before the reference."""
    return coordinate - min(max(coordinate - window // 2, 0), last + 1 - window)


@inlined
def _measure(image: Floats, search: Search, position: int, corner: int, distances: Floats) -> None:
    """Squared distances to every candidate, a vector of columns by four rows at a time."""
    line = search.image[2]
    plane = search.image[1] * line
    rows, width = len(distances) // search.window[0], distances.shape[1]
    for dz in range(search.window[0]):
        for dy in range(0, rows, ROWS):
            for dx in range(0, width, LANES):
                shift = corner + dz * plane + dy * line + dx - position
                outside = splat(search.window[2] - 1 - dx)
                sum0 = sum1 = sum2 = sum3 = if_greater(
                    simd.lane_numbers(), outside, splat(_FAR), splat(0)
                )
                for z in range(search.patch[0]):
                    for x in range(search.patch[2]):
                        at = position + z * plane + x
                        # Going down a column, each row of candidates is loaded only once.
                        row0, row1 = load(image, at + shift), load(image, at + shift + line)
                        row2 = load(image, at + shift + 2 * line)
                        for _ in range(search.patch[1]):
                            row3 = load(image, at + shift + 3 * line)
                            own = splat(image[np.uintp(at)])
                            d0, d1 = subtract(row0, own), subtract(row1, own)
                            d2, d3 = subtract(row2, own), subtract(row3, own)
                            sum0, sum1 = fma(d0, d0, sum0), fma(d1, d1, sum1)
                            sum2, sum3 = fma(d2, d2, sum2), fma(d3, d3, sum3)
                            row0, row1, row2 = row1, row2, row3
                            at += line
                for i, sums in enumerate((sum0, sum1, sum2, sum3)):
                    inside = sums if dy + i < search.window[1] else splat(_FAR)
                    store(distances, (dz * rows + dy + i) * width + dx, inside)


@inlined
def _count_below(distances: Floats, limit: np.float32) -> int:
    count = 0
    for at in range(0, distances.size, LANES):
        count += simd.count_bits(greater_bits(splat(limit), load(distances, at)))
    return count


@inlined
def _select(distances: Floats, search: Search, corner: int, members: Members) -> None:
    """Fill ``members[1:-1]`` with the nearest, by a search for the distance that parts them.

    Counting is all vector work, where a heap or a partition mispredicts most of its branches.
    """
    wanted = len(members) - 2
    highest = splat(0)
    for at in range(0, distances.size, LANES):
        some = load(distances, at)
        some = if_greater(splat(_FAR), some, some, splat(0))
        highest = if_greater(some, highest, some, highest)
    high = min(np.float32(1.001) * simd.largest(highest) + np.float32(1e-20), np.float32(_FAR))
    low, below = np.float32(0), 0
    for _ in range(_HALVINGS):
        if below == wanted:
            break
        middle = (low + high) / np.float32(2) if low else high / np.float32(8)
        count = _count_below(distances, middle)
        if count <= wanted:
            low, below = middle, count
        else:
            high = middle

    line = search.image[2]
    rows, width = len(distances) // search.window[0], distances.shape[1]
    taken = 1
    # All below `low`; then, if distances tie, as many as are still missing from below `high`.
    for tied in range(1 + (below < wanted)):
        for dz in range(search.window[0]):
            for dy in range(search.window[1]):
                for dx in range(0, width, LANES):
                    some = load(distances, (dz * rows + dy) * width + dx)
                    bits = greater_bits(splat(low), some)
                    if tied:
                        bits ^= greater_bits(splat(high), some)
                    start = corner + (dz * search.image[1] + dy) * line + dx
                    while bits:
                        members[np.uintp(taken)] = start + simd.first_bit(bits)
                        taken = min(taken + 1, wanted + 1)
                        bits &= bits - 1
