"""Groups of like patches: finding them, cutting them out, and averaging them back.

Images are kept flat, as `Grouping.flat` makes them. A group is a matrix with one patch a row.
Methods loop over groups in a kernel of their own, between `gather` and `scatter`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...utils.aliases import Floats, Indices, Mask, Tick
from ...utils.threads import batches, thread_map
from ...utils.ticks import shared_by
from . import simd
from .jit import kernel
from .matching import ROWS, Members, Search, match
from .simd import LANES, RUN, add, load, multiply, splat, store, subtract

Triple = tuple[int, int, int]

# Each part of the references has sums of its own, which are added up in a fixed order.
_MOST_PARTS, _LEAST_PART = 8, 512
# Multiplications between two ticks, roughly.
_BATCH_WORK = 2**27


class Layout(NamedTuple):
    """How a patch lies in the image and in a row, as runs of up to `RUN` adjacent pixels."""

    starts: Indices  # of each run in the image, from the patch's corner
    places: Indices  # of each run in the row
    runs: Floats  # 1 for the lanes of each run that belong to it
    lanes: Floats  # 1 for the lanes of a row that hold a pixel


class Accumulator(NamedTuple):
    """Weighted patches, and the weight at each patch's corner, from the position `origin` on."""

    patches: Floats
    weights: Floats
    origin: int
    factors: Floats  # scratch, as long as `Layout.runs`


class Grouping:
    """The groups of an image of `shape`. Patches are the true cells of `footprint`."""

    def __init__(
        self, shape: Triple, footprint: Mask, window: Triple, count: int, stride: Triple
    ) -> None:
        self.shape, self._stride = shape, stride
        self._places = np.subtract(shape, footprint.shape) + 1
        depth, height, width = np.minimum(window, self._places).tolist()
        self._search = Search(shape, footprint.shape, (depth, height, width))
        #: Patches in a group, and pixels in a patch.
        self.count, self.size = min(count, depth * height * width), int(footprint.sum())
        self._offsets = np.ravel_multi_index(np.nonzero(footprint), shape)
        lines = np.split(np.arange(self.size), np.flatnonzero(np.diff(self._offsets) > 1) + 1)
        runs = [line[at : at + RUN] for line in lines for at in range(0, len(line), RUN)]
        places = np.array([run[0] for run in runs])
        used = np.array([np.arange(RUN) < len(run) for run in runs], np.float32)
        self.layout = Layout(
            self._offsets[places], places, used.ravel(), simd.padded(np.ones((1, self.size)))
        )

    def flat(self, image: Floats) -> Floats:
        """A flat copy, with room at its end for the vectors that run past the last pixel."""
        return np.pad(image.ravel(), (0, ROWS * self.shape[2] + LANES))

    def image(self, flat: Floats) -> Floats:
        return flat[: math.prod(self.shape)].reshape(self.shape)

    def rows(self) -> Floats:
        """Memory for one group, for its mean, and for what a run writes past that."""
        return simd.zeros(self.count + 2, self.size)

    def match(self, guide: Floats, shift: int, tick: Tick) -> list[Members]:
        """Groups around a grid of references, moved by `shift` pixels, in parts for threads."""
        grid = [
            np.unique(np.r_[0, shift % step : places : step, places - 1])
            for places, step in zip(self._places, self._stride, strict=True)
        ]
        references = np.ravel_multi_index(np.ix_(*grid), self.shape).ravel()
        parts = np.array_split(references, np.clip(len(references) // _LEAST_PART, 1, _MOST_PARTS))

        def one(part: Indices, tick: Tick) -> Members:
            found = []
            for rows in self._batches(len(part)):
                found.append(match(guide, self._search, part[rows], self.count))
                tick(rows.stop / len(part))
            return np.concatenate(found)

        work = list(zip(parts, shared_by(tick, len(parts)), strict=True))
        return thread_map(lambda pair: one(*pair), work)

    def subtract(
        self,
        data: Floats,
        groups: list[Members],
        remove: Callable[[Members, Accumulator], None],
        fallback: Floats,
        tick: Tick,
    ) -> Floats:
        """`data` less the average of what `remove` scatters; `fallback` where no patch lies."""

        def one(members: Members, tick: Tick) -> Accumulator:
            origin = int(members.min())
            length = int(members.max()) + self._offsets[-1] + RUN - origin
            patches, weights = np.zeros((2, length), np.float32)
            sums = Accumulator(patches, weights, origin, self.layout.runs.copy())
            for rows in self._batches(len(members)):
                remove(members[rows], sums)
                tick(rows.stop / len(members))
            return sums

        removed, corners, coverage = np.zeros((3, len(data)), np.float32)
        work = list(zip(groups, shared_by(tick, len(groups)), strict=True))
        for sums in thread_map(lambda pair: one(*pair), work):
            span = slice(sums.origin, sums.origin + len(sums.patches))
            removed[span] += sums.patches
            corners[span] += sums.weights
        for offset in self._offsets:
            coverage[offset:] += corners[: len(corners) - offset]
        covered = coverage > 0
        return np.where(covered, data - removed / np.where(covered, coverage, 1), fallback)

    def _batches(self, count: int) -> list[slice]:
        return batches(count, max(1, _BATCH_WORK // (self.count + self.size) // self.size**2))


@kernel
def gather(image: Floats, members: Members, layout: Layout, rows: Floats) -> None:
    """Fill `rows` with a group's patches less their mean, and then with that mean."""
    count, width = len(members), rows.shape[1]
    for i in range(count):
        corner, row = members[i], i * width
        for run in range(len(layout.starts)):  # In order, as each may write over the next.
            simd.copy_run(rows, row + layout.places[run], image, corner + layout.starts[run])
    for at in range(0, width, LANES):
        lanes, mean = load(layout.lanes, at), splat(0)
        for i in range(count):
            mean = add(mean, load(rows, i * width + at))
        mean = multiply(mean, splat(1 / count))
        for i in range(count):
            store(rows, i * width + at, multiply(lanes, subtract(load(rows, i * width + at), mean)))
        store(rows, count * width + at, multiply(lanes, mean))


@kernel
def scatter(
    rows: Floats, members: Members, layout: Layout, factor: float, weight: float, sums: Accumulator
) -> None:
    """Add ``factor * rows`` to the image where the group came from, with this weight."""
    for lane in range(len(layout.runs)):
        sums.factors[lane] = layout.runs[lane] * np.float32(factor * weight)
    for i in range(len(members)):
        corner, row = members[i] - sums.origin, i * rows.shape[1]
        sums.weights[np.uintp(corner)] += np.float32(weight)
        for run in range(len(layout.starts)):
            to, at = corner + layout.starts[run], row + layout.places[run]
            simd.add_run(sums.patches, to, rows, at, sums.factors, run * RUN)
