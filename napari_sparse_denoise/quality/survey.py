"""Going through every tile of a raw image and its result, one colour of one channel at a time."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..noise import InvalidPixels, NoiseModel
from ..pipeline.fitting.measure import find_invalid
from ..pipeline.running.sinks import allocate
from ..pipeline.view.array import ArrayView, Block
from ..pipeline.view.tiles import cut, grid, grow, within
from ..utils.aliases import Floats, Tick, Values
from ..utils.smoothing import local_mean
from ..utils.threads import thread_map
from . import bias
from .bias import Bias
from .contrast import contrast_kept
from .intensity_fit import IntensityFit, Piece
from .labels import Repeated
from .left_out import LeftOut
from .peaks import PeakMeter, Peaks
from .residual import CELL, MARGIN, Residual, ResidualMeter
from .scores import Score, peak_of, score_sums, value_range

_TILE_PIXELS = 2**18
_SAMPLE_PIXELS = 2**20


class Picture(NamedTuple):
    """The part of one plane with the most removed detail, and its map."""

    raw: Floats
    denoised: Floats
    map: Floats


@dataclass(frozen=True)
class Findings:
    """What was measured in one colour of one channel.

    Attributes
    ----------
    noise
        The noise of the raw image.
    residual
        How what was removed compares with it, or None if there is no noise.
    bands, objects
        How the means moved in bands of brightness and, given labels, in each object.
    regions
        The same for the square that moved most in each tile.
    peaks
        What became of the objects that stand out plainly, or None if there is no noise.
    persistence
        For a series, the share of the noise's power that stays in the residual from one frame to
        the next, and its standard error.
    events
        For a series, what became of the sudden changes in a sample of it.
    raw_score, score, peak
        PSNR and SSIM before and after, given a reference, and the peak that they refer to.
    likeness
        The correlation of the two images' local brightness, or None if either is all but even.
    contrast
        The share of its broad contrast that the specimen keeps, or None if too little shows.
    floor_removed
        Whether the result has had an MRI's noise floor taken off.
    left_out
        What became of the pixels that the other figures leave out.
    picture
        A part to show.
    """

    noise: NoiseModel
    residual: Residual | None
    bands: Bias
    objects: Bias | None
    regions: Bias
    peaks: Peaks | None
    persistence: tuple[float, float] | None
    events: Peaks | None
    raw_score: Score | None
    score: Score | None
    peak: float | None
    likeness: float | None
    contrast: float | None
    floor_removed: bool
    left_out: LeftOut
    picture: Picture

    @property
    def residual_limit(self) -> float:
        """A display range for the residual: thrice the noise, or the bias if that is more."""
        bands = self.bands
        sizes = np.hypot(bands.noise, bands.change) ** 2 @ bands.pixels / max(1, bands.pixels.sum())
        return 3 * math.sqrt(sizes) or 1


class Survey:
    """Images with the same axes. `map` is filled in as their channels are measured."""

    def __init__(
        self, raw: ArrayView, denoised: Any, reference: Any, labels: Any, peak: float | None
    ) -> None:
        self.raw, self.denoised = raw, matching(raw, denoised, "denoised")
        self._reference = None if reference is None else matching(raw, reference, "reference")
        self._labels = None if labels is None else raw.like(Repeated(labels, raw))
        self._peak = peak
        #: The pixels in one of the map's squares, along each axis.
        self.cell = [edge or 1 for edge in raw.per_axis((1, 1, CELL, CELL))]
        sizes = (-(-size // edge) for size, edge in zip(raw.shape, self.cell, strict=True))
        self.map = allocate(tuple(slice(0, size) for size in sizes))
        self.map[...] = 0

    def measure(
        self, channel: int, colour: int, invalid: InvalidPixels, noise: NoiseModel, tick: Tick
    ) -> Findings:
        def read(block: Block) -> tuple[Piece, Values, Values]:
            """The piece, and the raw and denoised values with NaN alone left out."""
            outer = self._with_margin(block)
            raw, denoised = (i.measurements(outer)[colour] for i in (self.raw, self.denoised))
            good = ~find_invalid(raw[None], [invalid], [noise])[0] & ~np.isnan(denoised)
            before, after = np.where(good, [raw, denoised], 0)
            level: Any = 1.0
            if noise.level:
                level = self._level(noise, np.where(good, raw, np.nan), outer, colour)
            inner = within(block.window, outer.window)[2:]
            return Piece(before, after, good, inner, level), raw, denoised

        sample = self._sample(channel, lambda block: read(block)[0], tick)
        intensity = IntensityFit.fit(noise, [piece for _, piece in sample])
        meter, peak_meter = ResidualMeter(intensity), PeakMeter(intensity)
        persistence = events = None
        if self.raw.size("T") > 1 and not noise.is_noiseless:
            pairs = [(piece, read(self._beside(block))[0]) for block, piece in sample]
            if pairs:
                persistence = meter.persistence(pairs)
                tick(0)
                events = Peaks.of(thread_map(lambda pair: peak_meter.events(*pair), pairs))
        edge = math.isqrt(_TILE_PIXELS)
        depth = max(1, _TILE_PIXELS // math.prod(self.raw.extent[2:]))
        blocks = [Block(channel, tile) for tile in grid(self.raw.whole, (1, depth, edge, edge))]
        peak = self._peak_of(blocks, colour, tick)
        finished = itertools.count(1)

        def one(number: int) -> tuple[Any, ...]:
            block = blocks[number]
            piece, *values = read(block)
            sums, evidence = meter.measure(piece)
            objects = scores = None
            if self._labels:
                objects = bias.in_objects(piece, intensity, self._labels.measurements(block)[0])
            if self._reference and peak:
                truth = self._reference.measurements(self._with_margin(block))[colour]
                scores = np.array([score_sums(image, truth, peak, piece.inner) for image in values])
            left_out = LeftOut.of(piece, values[0], values[1], invalid, intensity)
            bands = bias.in_bands(piece, intensity)
            region = bias.in_worst_region(piece, intensity, number)
            peaks = None if noise.is_noiseless else peak_meter.measure(piece)
            tick(next(finished) / len(blocks))
            return sums, evidence, bands, objects, scores, left_out, region, peaks

        found = zip(*thread_map(one, range(len(blocks))), strict=True)
        sums, maps, bands, objects, scores, left_out, regions, peaks = found
        for block, evidence in zip(blocks, maps, strict=True):
            self._mark(block, evidence)
        before, after = (
            (Score.of(s, peak) for s in np.sum(scores, axis=0)) if peak else (None, None)
        )
        return Findings(
            noise=noise,
            residual=meter.summary(list(sums)),
            bands=Bias.of(bands, intensity),
            objects=Bias.of(objects, intensity) if self._labels else None,
            regions=Bias.of(regions, intensity),
            peaks=None if noise.is_noiseless else Peaks.of(list(peaks)),
            persistence=persistence,
            events=events,
            raw_score=before,
            score=after,
            peak=peak,
            likeness=intensity.likeness,
            contrast=contrast_kept(noise, [piece for _, piece in sample]),
            floor_removed=intensity.floor_removed,
            left_out=LeftOut(*map(sum, zip(*left_out, strict=True))),
            picture=self._picture(blocks, maps, colour),
        )

    def _level(self, noise: NoiseModel, raw: Values, block: Block, colour: int) -> Values:
        """A frame's own map counts fine anatomy, and its difference from the next one motion."""
        level = noise.level_map(raw)
        if self.raw.size("T") == 1:
            return level
        other = self.raw.measurements(self._beside(block))[colour]
        change = local_mean(raw, 2) + (raw - other) / math.sqrt(2)
        # Frames may differ in level, so the other one's share is allowed for.
        own = 2 / (1 + (noise.level_map(other) / level) ** 2)
        return np.minimum(level, noise.level_map(change) * np.sqrt(own))

    def _with_margin(self, block: Block) -> Block:
        # Wide enough to find the invalid pixels within the margin that the filters need.
        margins = (0, 0, 2 * MARGIN, 2 * MARGIN)
        return block._replace(window=grow(block.window, margins, self.raw.extent))

    def _beside(self, block: Block) -> Block:
        """The same part of the next frame, or of the one before the last."""
        frames, *rest = block.window
        start = frames.start + (1 if frames.stop < self.raw.size("T") else -1)
        return block._replace(window=(slice(start, start + 1), *rest))

    def _sample(
        self, channel: int, read: Callable[[Block], Piece], tick: Tick
    ) -> list[tuple[Block, Piece]]:
        blocks = [Block(channel, tile) for tile in cut(self.raw.whole, (1, 1, 128, 128))]
        pieces, pixels = [], 0
        for number in np.random.default_rng(0).permutation(len(blocks)):
            tick(0)
            piece = read(blocks[number])
            if piece.good[piece.inner].any():
                pieces.append((blocks[number], piece))
                pixels += piece.good.size
            if pixels >= _SAMPLE_PIXELS:
                break
        return pieces

    def _peak_of(self, blocks: Sequence[Block], colour: int, tick: Tick) -> float | None:
        if (reference := self._reference) is None:
            return None

        def span(block: Block) -> tuple[float, float]:
            tick(0)
            return value_range(reference.measurements(block)[colour])

        return self._peak or peak_of(thread_map(span, blocks))

    def _mark(self, block: Block, evidence: Floats) -> None:
        """Enter a tile's squares in the map. Colours share one, the worst of them."""
        pairs = zip(self.raw.key(block), self.cell, strict=True)
        part = self.map[tuple(slice(p.start // edge, -(-p.stop // edge)) for p, edge in pairs)]
        np.maximum(part, self.raw.arrange(evidence[None, None]), out=part)

    def _picture(self, blocks: Sequence[Block], maps: Sequence[Floats], colour: int) -> Picture:
        totals = [np.sum(evidence**2, axis=(1, 2)) for evidence in maps]
        number = int(np.argmax([total.max() for total in totals]))
        z, block = int(totals[number].argmax()), blocks[number]
        frames, depth, *plane = block.window
        window = (frames, slice(depth.start + z, depth.start + z + 1), *plane)
        raw, denoised = (
            image.measurements(block._replace(window=window))[colour, 0].astype(np.float32)
            for image in (self.raw, self.denoised)
        )
        return Picture(raw, denoised, maps[number][z])


def matching(raw: ArrayView, data: Any, name: str) -> ArrayView:
    """`data` with the raw image's axes, or an error that calls it `name`."""
    if np.shape(data) != raw.shape:
        raise ValueError(
            f"{name}: has shape {np.shape(data)} and the raw image {raw.shape}; they must be equal"
        )
    try:
        return raw.like(data)
    except TypeError as error:
        raise TypeError(str(error).replace("image", name, 1)) from None
