"""The tiles in which each channel is denoised, and how a series' segments are joined."""

import math
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...utils.aliases import Values, Window
from ..fitting.channel import ChannelModel
from ..view.array import ArrayView, Block
from ..view.span import BLOCK_AXES, Entry
from ..view.tiles import grid, tile_shape

#: The frames that two segments share.
OVERLAP = 16
# Those of a segment's tile and its halo. Each needs about 30 bytes while it is worked on.
_TILE_VOXELS = 12_000_000
_LONGEST_EDGE = 512


class Piece(NamedTuple):
    """A block of the result, and those that are denoised for it: itself, or one or two segments."""

    block: Block
    sources: tuple[Block, ...]


class Schedule(NamedTuple):
    """`chunk` has the (T, Z, Y, X) edges of which every piece is a whole number, up to the ends."""

    pieces: list[Piece]
    chunk: list[int]


def schedule(
    models: Mapping[int, ChannelModel],
    view: ArrayView,
    window: Window,
    halo: Sequence[int],
    tile_size: int | None,
    stack_tile: tuple[int, int],
) -> Schedule:
    """For a window of these channels. `halo` and `stack_tile` are for those that are no series."""
    edges = chunk = tile_shape(window, halo, tile_size, stack_tile)
    series = {channel: model for channel, model in models.items() if model.is_series}
    if series:
        chunk = _series_chunk(next(iter(series.values())), view, window, tile_size)
        edges = [step * max(1, round(edge / step)) for edge, step in zip(edges, chunk, strict=True)]
    pieces = []
    for channel, model in models.items():
        if channel not in series:
            blocks = (Block(channel, tile) for tile in grid(window, edges))
            pieces += [Piece(block, (block,)) for block in blocks]
            continue
        axis = BLOCK_AXES.index(model.along)
        for column in grid(window, _replaced(chunk, axis, view.extent[axis])):
            pieces += pieces_of(model, view, Block(channel, column))
    return Schedule(pieces, chunk)


def segments(model: ChannelModel, view: ArrayView) -> list[slice]:
    """Of nearly equal length. They hang on nothing but that of the whole series."""
    length = view.size(model.along)
    count = max(1, round((length - OVERLAP) / (model.series_method.segment() - OVERLAP)))
    starts = [(length - OVERLAP) * k // count for k in range(count + 1)]
    return [slice(starts[k], starts[k + 1] + OVERLAP) for k in range(count)]


def pieces_of(model: ChannelModel, view: ArrayView, block: Block) -> list[Piece]:
    """A block of a series, cut where its segments start."""
    axis, every = BLOCK_AXES.index(model.along), segments(model, view)
    wanted, pieces = block.window[axis], []

    def with_frames(frames: slice) -> Block:
        return block._replace(window=tuple(_replaced(block.window, axis, frames)))

    for k, own in enumerate(every):
        end = every[k + 1].start if k + 1 < len(every) else own.stop
        start, stop = max(own.start, wanted.start), min(end, wanted.stop)
        if start < stop:
            sources = every[k - 1 : k + 1] if k and start < every[k - 1].stop else [own]
            pieces.append(Piece(with_frames(slice(start, stop)), tuple(map(with_frames, sources))))
    return pieces


class Joiner:
    """Takes the values of its `sources`, in any order and on any thread, and gives the pieces'."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces, self._lock = pieces, threading.Lock()
        self._parts: dict[int, dict[int, Values]] = defaultdict(dict)
        self.sources: list[Block] = []
        self._users: list[list[int]] = []
        for number, piece in enumerate(pieces):
            for source in piece.sources:
                # Only pieces that follow each other share one.
                if source not in self.sources[-1:]:
                    self.sources.append(source)
                    self._users.append([])
                self._users[-1].append(number)

    def add(self, number: int, values: Values) -> list[tuple[Block, Values]]:
        """Those pieces that the source of this number completes."""
        source, done = self.sources[number], []
        for user in self._users[number]:
            block, sources = self._pieces[user]
            key = (
                slice(own.start - part.start, own.stop - part.start)
                for own, part in zip(block.window, source.window, strict=True)
            )
            is_last, part = source == sources[-1], values[:, *key]
            with self._lock:
                # A copy of an earlier segment's end lets the rest of that be freed.
                self._parts[user][is_last] = part if is_last else part.copy()
                parts = self._parts.pop(user) if len(self._parts[user]) == len(sources) else None
            if parts:
                done.append((block, _faded(self._pieces[user], parts)))
        return done


def _faded(piece: Piece, parts: Mapping[int, Values]) -> Values:
    """The later segment's values, faded in from the earlier one's where there are both."""
    if len(parts) == 1:
        return parts[True]
    earlier, later = piece.sources
    axis = 0 if earlier.window[0] != later.window[0] else 1
    before, after = (np.moveaxis(parts[is_last], 1 + axis, 0) for is_last in (False, True))
    first = piece.block.window[axis].start - later.window[axis].start
    for place, (old, new) in enumerate(zip(before, after, strict=False), first):
        share = math.cos(math.pi / 2 * (place + 0.5) / OVERLAP) ** 2
        with np.errstate(invalid="ignore"):
            np.copyto(new, new + share * (old - new), where=old != new)
    return parts[True]


def _series_chunk(
    model: ChannelModel, view: ArrayView, window: Window, tile_size: int | None
) -> list[int]:
    """One frame of a tile that is as large as memory allows for its longest segment."""
    method, flat = model.series_method, model.along == "Z"
    lengths = [1 if flat else window[1].stop - window[1].start]
    lengths += [part.stop - part.start for part in window[2:]]
    frames = max(part.stop - part.start for part in segments(model, view))
    steps, halo = np.array(method.grid()), np.array(method.halo())
    counts = np.ceil(np.divide(lengths, tile_size or _LONGEST_EDGE))
    while True:
        edges = (steps * np.ceil(lengths / counts / steps)).astype(int)
        voxels = view.n_colours * frames * np.prod(edges + halo * np.minimum(counts - 1, 2))
        if voxels <= _TILE_VOXELS or (edges <= steps).all():
            return [1, *np.minimum(edges, lengths).tolist()]
        counts[np.argmax(edges / steps)] += 1


def _replaced(entries: Sequence[Entry], axis: int, entry: Entry) -> list[Entry]:
    return [entry if number == axis else old for number, old in enumerate(entries)]
