"""One image that stands for many: crops of each, side by side."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..noise.invalid import in_constant_run
from ..pipeline.view.array import ArrayView, Block
from ..pipeline.view.tiles import grid
from ..utils.aliases import Tick, Values
from ..utils.text import counted

# For each channel: the pixels that are wanted, and the most that a crop of every image may come to.
_PIXELS, _MOST_PIXELS = 2**21, 2**24
_FRAMES, _SLICES, _SLICES_IN_TIME = 128, 32, 8
# An empty crop is passed over, up to so many times for each that is wanted.
_TRIES = 8


class Layout(NamedTuple):
    """What images must share for one model to serve them. Separate images in a file are pooled."""

    channels: int
    colours: int
    has_frames: bool
    has_slices: bool

    @classmethod
    def of(cls, view: ArrayView) -> "Layout":
        return cls(view.size("C"), view.n_colours, view.size("T") > 1, view.size("Z") > 1)

    def __str__(self) -> str:
        kinds = {"colour": self.colours > 1, "frames": self.has_frames, "slices": self.has_slices}
        channels = counted(self.channels, "channel")
        return ", ".join([channels, *(name for name, has in kinds.items() if has)])


class Mosaic:
    """For images of one layout, with these (T, Z, Y, X) `extents`.

    Its axes are (channel, colour, T, Z, Y, X). A column of NaN parts each crop from the next, so
    that no measurement of the noise spans two.
    """

    def __init__(self, layout: Layout, extents: Sequence[tuple[int, ...]]) -> None:
        # A thumbnail or a short stack must not set the size of every crop.
        extent = sorted(extents, key=math.prod)[len(extents) // 2]
        frames = min(extent[0], _FRAMES)
        slices = min(extent[1], _SLICES_IN_TIME if layout.has_frames else _SLICES)
        edge = 128 if frames * slices <= 4 else 64
        self._layout = layout
        self._crop = frames, slices, min(edge, extent[2]), min(edge - 1, extent[3])
        large = np.flatnonzero(np.greater_equal(extents, self._crop).all(axis=1))
        size, count = math.prod(self._crop), len(large)
        self._each = max(1, round(_PIXELS / size / count))
        most = max(2, _MOST_PIXELS // size // layout.channels // layout.colours)
        #: Which of the images it takes: all that hold a crop, or as many as fit, evenly spread.
        self.taken = large[np.linspace(0, count - 1, min(count, most)).round().astype(int)]

    def of(self, views: Iterable[ArrayView], rng: np.random.Generator, tick: Tick) -> Values:
        """From the `taken` images, which are opened one at a time."""
        crops = [crop for view in views for crop in self._crops(view, rng, tick)]
        gap = np.full((*crops[0].shape[:-1], 1), np.nan)
        return np.concatenate([part for crop in crops for part in (crop, gap)][:-1], axis=-1)

    def _crops(self, view: ArrayView, rng: np.random.Generator, tick: Tick) -> list[Values]:
        spare = np.mod(view.extent, self._crop)
        whole = tuple(
            slice(s // 2, n - s + s // 2) for n, s in zip(view.extent, spare, strict=True)
        )
        windows, channels = grid(whole, self._crop), self._layout.channels
        count, crops = len(windows) * view.n_channels // channels, []
        for number in rng.choice(count, min(count, _TRIES * self._each), replace=False):
            tick(0)
            image, place = divmod(int(number), len(windows))
            blocks = (Block(image * channels + c, windows[place]) for c in range(channels))
            crop = np.stack([_measurements(view, block) for block in blocks])
            if not (np.isnan(crop) | in_constant_run(crop)).all():
                crops.append(crop)
            if len(crops) == self._each:
                break
        return crops or [crop]


def _measurements(view: ArrayView, block: Block) -> Values:
    values, hidden = view.read(block)
    return np.where(hidden, np.nan, values)[: view.n_colours]
