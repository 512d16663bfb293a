"""Cutting a window into tiles, and growing one by a halo."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...utils.aliases import Window
from .span import Span


def tile_shape(
    window: Window, halo: Sequence[int], tile_size: int | None, stack_tile: tuple[int, int]
) -> list[int]:
    """The edges of equal tiles that cover a (T, Z, Y, X) window with little to spare.

    They never depend on the number of threads, so neither does the result.
    """
    lengths = [part.stop - part.start for part in window]
    edges = zip(lengths, _longest_edges(halo, tile_size, stack_tile), strict=True)
    return [math.ceil(length / math.ceil(length / edge)) for length, edge in edges]


def grid(window: Window, edges: Sequence[int]) -> list[Window]:
    """Tiles of these edges from the window's corner on, as the chunks of a store lie."""
    cuts = [
        [slice(at, min(at + edge, part.stop)) for at in range(part.start, part.stop, edge)]
        for part, edge in zip(window, edges, strict=True)
    ]
    return list(itertools.product(*cuts))


def _longest_edges(
    halo: Sequence[int], tile_size: int | None, stack_tile: tuple[int, int]
) -> list[int]:
    """Large beside the halo, which is computed twice, but small enough to share."""
    depth, edge = stack_tile
    leading = [(tile_size or max(depth, 4 * reach)) if reach else 1 for reach in halo[:2]]
    if tile_size is not None:
        return [*leading, tile_size, tile_size]
    if spanned := sum(map(bool, halo[:2])):
        return [*leading, *(max(edge // spanned, 4 * reach) for reach in halo[2:])]
    return [*leading, *(max(512, min(14 * reach, 1024)) for reach in halo[2:])]


def cut(window: Window, edges: Sequence[int]) -> list[Window]:
    """Tiles of nearly equal size that cover `window`, none longer than `edges`."""
    cuts = []
    for part, edge in zip(window, edges, strict=True):
        length = part.stop - part.start
        count = math.ceil(length / edge)
        bounds = [part.start + length * i // count for i in range(count + 1)]
        cuts.append([slice(*pair) for pair in itertools.pairwise(bounds)])
    return list(itertools.product(*cuts))


def shuffled_blocks(
    whole: Window, span: Span, edges: Sequence[int], rng: np.random.Generator
) -> Iterator[Window]:
    """A channel's window in random order, cut to `edges` along the span and to 1 elsewhere."""
    parts = cut(span.pick(whole), edges)
    sizes = [part.stop for part in whole]
    for number in rng.permutation(len(parts) * math.prod(sizes) // math.prod(span.pick(sizes))):
        index, part = divmod(int(number), len(parts))
        yield span.place(parts[part], slice(index, index + 1))


def grow(window: Window, margins: Sequence[int], extent: Sequence[int]) -> Window:
    """`window` with a margin on every side, as far as the image goes."""
    return tuple(
        slice(max(0, part.start - margin), min(size, part.stop + margin))
        for part, margin, size in zip(window, margins, extent, strict=True)
    )


def align(window: Window, step: int) -> Window:
    """A window, started earlier if need be, at a multiple of `step` along Y and X."""
    *leading, rows, columns = window
    return (*leading, *(slice(p.start - p.start % step, p.stop) for p in (rows, columns)))


def snap(window: Window, steps: Sequence[int], extent: Sequence[int]) -> Window:
    """The least window around this one that starts and ends at multiples of `steps`."""
    return tuple(
        slice(part.start - part.start % step, min(size, part.stop + -part.stop % step))
        for part, step, size in zip(window, steps, extent, strict=True)
    )


def turned(window: Window) -> Window:
    """With T and Z swapped."""
    return (window[1], window[0], *window[2:])


def within(inner: Window, outer: Window) -> Window:
    """The key that takes `inner` out of an array that holds the colours of `outer`."""
    parts = zip(inner, outer, strict=True)
    return (slice(None), *(slice(i.start - o.start, i.stop - o.start) for i, o in parts))
