"""Planting faint spots in the user's own image, to see how much of their light a model keeps."""

import itertools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..noise import InvalidPixels, NoiseModel, PoissonGaussianNoise
from ..pipeline.fitting.channel import ChannelModel
from ..pipeline.fitting.measure import find_invalid
from ..pipeline.plan import Plan
from ..pipeline.running.block import denoise_block
from ..pipeline.running.schedule import Joiner
from ..pipeline.running.sinks import cast
from ..pipeline.view.array import ArrayView, Block
from ..pipeline.view.span import Span
from ..pipeline.view.tiles import shuffled_blocks
from ..utils.aliases import Mask, Tick, Values
from ..utils.threads import thread_map

#: The planted peaks, as multiples of the noise where they lie.
PEAKS = (1, 2, 3, 4, 6, 8, 12)
# The spots wanted of each height, and for them the most rounds of planting and the most pixels.
_SPOTS, _LEAST_SPOTS = 100, 4
_MOST_ROUNDS, _MOST_PIXELS = 24, 450_000
# The fate of a spot above this height varies little, so half as many will do.
_FAINT = 6
_CONTROL_PIXELS = 190_000
_SEARCHED = 64
# Light is summed this many widths out, which holds 93% of a spot in a plane.
_APERTURE = 2.3
# A model is the result's own unless this share of the pixels differs by this many noise levels.
_DIFFERING, _SAME = 0.25, 0.02


@dataclass(frozen=True)
class Spots:
    """What a model does to Gaussian spots whose standard deviation is `width` pixels.

    Attributes
    ----------
    peaks
        The heights of the planted spots, as multiples of the noise where they lie.
    kept, error
        For each height, the share of the spots' light that was kept, and its standard error.
    low, high
        The 10th and 90th percentile of that share among the spots.
    false_spots, raw_false_spots
        Peaks that are as strong as a spot as high as the noise, in a control of noise alone: after
        denoising, and before.
    control_pixels
        The size of that control.
    noise
        The median standard deviation of the noise where they were planted, in the image's units.
    """

    width: float
    peaks: Values
    kept: Values
    error: Values
    low: Values
    high: Values
    false_spots: int
    raw_false_spots: int
    control_pixels: int
    noise: float


class NoTrial(Exception):
    """Why spots cannot be tested, in words for the user."""


class _Crop(NamedTuple):
    """Arrays with axes (colour, Z, Y, X). `base` is the model's result with nothing planted."""

    block: Block
    raw: Values
    base: Values
    spread: Values
    invalid: Mask


#: The key of a spot's window in a crop, and the spot at a height of 1.
_Place = tuple[tuple[slice, ...], Values]


class SpotTrial:
    """One channel's model, and the noise that its colours really have.

    `widths` are a spot's along Z, Y and X; zero along Z keeps it within a slice.
    """

    def __init__(
        self,
        plan: Plan,
        fitted: ChannelModel,
        invalid: list[InvalidPixels],
        noise: list[NoiseModel],
        widths: Values,
        rng: np.random.Generator,
    ) -> None:
        self._plan, self._fitted, self._invalid, self._noise = plan, fitted, invalid, noise
        self._widths, self._rng = widths, rng
        self._radii = np.ceil(3.5 * widths).astype(int)
        # Spots are planted in stacks, which for a method along time are single slices through it.
        self._span = Span.SLICE if fitted.is_series and fitted.along == "T" else plan.span
        self._deep = fitted.is_series or bool(self._span.pick(plan.halo)[0])
        # A non-local method keeps more of a spot that has look-alikes within its reach, so
        # planted spots must not be within that of each other.
        room = (1, 5, 5) if self._deep else (0, 15, 15)
        self._steps = np.maximum(2 * self._radii + 1, 5 * self._deep) + room
        if plan.method.iterated:
            self._steps[1:] += 12 if self._deep else 48

    def run(self, denoised: ArrayView, channel: int, tick: Tick) -> list[Spots]:
        """The outcome for each colour. Raises `NoTrial` if there is none."""
        if all(noise.is_noiseless for noise in self._noise):
            raise NoTrial("there is no noise")
        raw = self._plan.view
        if self._fitted.is_series and min(raw.extent[:2]) > 1:
            raise NoTrial("spots cannot be planted for a method that spans both time and depth")
        # A small image is used several times over, with the spots in other places.
        crops = itertools.cycle(self._crops(raw, channel, tick))
        rounds: list[tuple[_Crop, list[_Place]]] = []
        count = pixels = 0
        for crop in itertools.islice(crops, _MOST_ROUNDS):
            if places := list(self._places(crop)):
                rounds.append((crop, places))
                count, pixels = count + len(places), pixels + crop.raw[0].size
            if count >= _SPOTS or (pixels >= _MOST_PIXELS and count >= 3 * _LEAST_SPOTS):
                break
        if count < _LEAST_SPOTS:
            raise NoTrial("the image has too little room for spots of this width")
        self._verify(raw, denoised, rounds[0][0], tick)
        half = rounds[: (len(rounds) + 1) // 2]
        half = half if sum(len(places) for _, places in half) >= 5 * _LEAST_SPOTS else rounds

        # One height at a time, as a non-local method rebuilds a faint spot from brighter ones.
        curve = []
        for done, peak in enumerate(PEAKS):
            step = partial(_hold, tick, (done + 1) / (len(PEAKS) + 2))
            some = rounds if peak <= _FAINT else half
            trials = [partial(self._plant, *r, peak, self._rng.spawn(1)[0], step) for r in some]
            rows: list[Values] = thread_map(operator.call, trials)
            curve.append([_mean(*colour) for colour in np.concatenate(rows).T])
        fields = [crop for crop, _ in rounds[: -(-_CONTROL_PIXELS * len(rounds) // pixels)]]
        control = np.sum([self._control(c, partial(_hold, tick, 0.9)) for c in fields], axis=0)
        size = sum(crop.raw[0].size for crop in fields)
        width, peaks = float(self._widths[-1]), np.array(PEAKS, float)
        spreads = np.hstack([crop.spread.reshape(len(crop.spread), -1) for crop in fields])
        return [
            Spots(width, peaks, kept, error, low, high, after, before, size, noise)
            for (kept, error, low, high), (after, before), noise in zip(
                np.transpose(curve, (1, 2, 0)),
                control.tolist(),
                np.median(spreads, axis=1).tolist(),
                strict=True,
            )
        ]

    def _denoise(self, values: Values, tick: Tick) -> Values:
        axes = self._span.value
        view = ArrayView(values, f"S{axes}") if len(values) > 1 else ArrayView(values[0], axes)
        run = denoise_block(self._fitted, self._plan.span, view, Block(0, view.whole), tick)
        return self._span.tile(run)

    def _verify(self, raw: ArrayView, denoised: ArrayView, crop: _Crop, tick: Tick) -> None:
        """Make again the run's tile in which a crop lies. Good denoisers differ by little."""
        middle = [(part.start + part.stop) // 2 for part in crop.block.window]
        pieces = self._plan.schedule({crop.block.channel: self._fitted}, raw.whole).pieces
        joiner = Joiner([next(p for p in pieces if _holds(p.block, middle))])
        ((block, own),) = [
            done
            for number, source in enumerate(joiner.sources)
            for done in joiner.add(
                number, denoise_block(self._fitted, self._plan.span, raw, source, lambda _: tick(0))
            )
        ]
        own = self._span.tile(own[: raw.n_colours])
        before, after = (view.measurements(block, self._span) for view in (raw, denoised))
        own = cast(np.where(np.isnan(before), 0, own), np.dtype(denoised.data.dtype))
        changed = ~np.isnan(before) & ((own != before) | (after != before))
        allowed = _SAME * np.median(crop.spread, axis=(1, 2, 3), keepdims=True) + 1e-6 * abs(before)
        if np.sum(changed & (np.abs(after - own) > allowed)) > _DIFFERING * changed.sum():
            raise NoTrial("the model does not give this result from this raw image")

    def _crops(self, raw: ArrayView, channel: int, tick: Tick) -> Iterator[_Crop]:
        """Random parts that hold measurements."""
        edges = np.maximum((24, 96, 96) if self._deep else (1, 192, 192), (2, 3, 3) * self._steps)
        edges[0] = edges[0] if self._deep else 1
        windows = shuffled_blocks(raw.whole, self._span, edges.tolist(), self._rng)
        for block in (Block(channel, window) for window in itertools.islice(windows, _SEARCHED)):
            tick(0)
            values = raw.measurements(block, self._span)
            invalid = find_invalid(values, self._invalid, self._noise)
            if invalid.all(axis=0).mean() > 0.8:
                continue
            base = self._denoise(values, lambda _: tick(0))
            pairs = zip(self._noise, np.where(invalid, np.nanmedian(base), base), strict=True)
            variance = np.array([noise.variance(noise.mean(colour)) for noise, colour in pairs])
            measured = zip(self._noise, np.where(invalid, np.nan, values), strict=True)
            variance *= np.array([noise.level_map(colour) for noise, colour in measured]) ** 2
            least = 0.1 * np.median(variance, axis=(1, 2, 3), keepdims=True)
            spread = np.sqrt(np.maximum(variance, least))
            yield _Crop(block, values, base, spread, invalid)

    def _plant(
        self, crop: _Crop, places: list[_Place], peak: float, rng: np.random.Generator, tick: Tick
    ) -> Values:
        """With axes (spot, 2, colour): the share of each spot that is kept, and its luck.

        Luck is the image's own noise under the spot, as a share of the spot's light.
        """
        light = np.zeros_like(crop.base)
        for key, shape in places:
            light[key] = peak * np.median(crop.spread[key], axis=(1, 2, 3), keepdims=True) * shape
        added = [_noisy(*each, rng) for each in zip(self._noise, crop.base, light, strict=True)]
        gained = self._denoise(crop.raw + added, tick) - crop.base
        own = crop.raw - [noise.mean(b) for noise, b in zip(self._noise, crop.base, strict=True)]
        rows = np.zeros((len(places), 2, len(light)))
        for row, (key, shape) in zip(rows, places, strict=True):
            near = shape >= math.exp(-(_APERTURE**2) / 2)
            total, *parts = (image[key][:, near].sum(axis=1) for image in (light, gained, own))
            np.divide(parts, total, out=row, where=total > 0)
        return rows

    def _places(self, crop: _Crop) -> Iterator[_Place]:
        """Windows on a randomly moved grid, and in each a spot of height 1, off its centre."""
        rng, extent = self._rng, np.array(crop.raw.shape[1:])
        radii = np.r_[min(self._radii[0], (extent[0] - 1) // 2), self._radii[1:]]
        room = extent - 2 * radii
        if room.min() < 1:
            return
        lit, spans = (
            [not noise.is_noiseless for noise in self._noise],
            np.minimum(self._steps, room),
        )
        first, *starts = rng.integers(spans)
        corners: list[tuple[int, ...]] = []
        for plane in range(first, room[0], self._steps[0]):
            # To a series, a spot that came back to its place would be no brief event.
            starts = rng.integers(spans[1:]) if self._fitted.is_series else starts
            corners += itertools.product([plane], *map(range, starts, room[1:], self._steps[1:]))
        for corner in corners:
            window = tuple(slice(at, at + 2 * r + 1) for at, r in zip(corner, radii, strict=True))
            if not crop.invalid[(slice(None), *window)][lit].any():
                z, y, x = (
                    np.exp(-((np.arange(-r, r + 1) - rng.uniform(-0.5, 0.5)) ** 2) / 2 / width**2)
                    if width
                    else np.ones(1)
                    for r, width in zip(radii, self._widths, strict=True)
                )
                yield (slice(None), *window), z[:, None, None] * np.outer(y, x)

    def _control(self, crop: _Crop, tick: Tick) -> list[tuple[int, int]]:
        """The spots of each colour after and before denoising, in noise on a flat field."""
        levels = [
            np.median(b[~g]) if not g.all() else 0
            for b, g in zip(crop.base, crop.invalid, strict=True)
        ]
        flat = [np.full(crop.raw.shape[1:], level, float) for level in levels]
        pairs = zip(self._noise, flat, strict=True)
        noisy = np.array([noise.simulate(field, self._rng) for noise, field in pairs])
        spreads = np.median(crop.spread, axis=(1, 2, 3))
        return [
            (self._count(after, spread), self._count(before, spread))
            for after, before, spread in zip(
                self._denoise(noisy, tick), noisy, spreads, strict=True
            )
        ]

    def _count(self, image: Values, height: float) -> int:
        """The peaks that answer a matched filter as a spot of this height would."""
        response = ndimage.gaussian_filter(image - image.mean(), self._widths)
        least = height * 0.5 ** (np.sum(self._widths > 0.5) / 2)
        peaks = response == ndimage.maximum_filter(
            response, 2 * np.ceil(self._widths).astype(int) + 1
        )
        return int(np.sum(peaks & (response > least))) if height else 0


def _noisy(noise: NoiseModel, base: Values, light: Values, rng: np.random.Generator) -> Values:
    """What this light adds to a measurement: itself, and the noise that comes with it."""
    if isinstance(noise, PoissonGaussianNoise):
        photons = noise.model_copy(update={"offset": 0, "read_noise": 0})
        return photons.simulate(light, rng)
    base = np.where(light > 0, base, 0)
    before, after = noise.mean(base), noise.mean(base + light)
    extra = np.sqrt(np.maximum(noise.variance(after) - noise.variance(before), 0))
    draw = noise.correlation.unit_noise().simulate(light.shape, rng)
    return after - before + extra * draw


def _hold(tick: Tick, done: float, _: float) -> None:
    tick(done)


def _mean(shares: Values, luck: Values) -> tuple[float, ...]:
    """The mean share and its standard error, with what luck explains taken out, and the spread."""
    centred = luck - luck.mean()
    slope = np.clip(centred @ shares / (centred @ centred or 1), 0, 2)
    fair = shares - slope * luck
    error = fair.std(ddof=2) / math.sqrt(len(fair))
    return float(fair.mean()), float(error), *np.quantile(shares, [0.1, 0.9]).tolist()


def _holds(block: Block, place: list[int]) -> bool:
    return all(part.start <= at < part.stop for part, at in zip(block.window, place, strict=True))
