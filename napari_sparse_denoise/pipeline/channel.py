"""What is fitted for one channel, and how one tile of it is denoised."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algorithms import Method, State, Tick
from ..algorithms.base import in_turn
from ..algorithms.core.inpaint import fill_gaps
from ..noise import Gaps, NoiseModel, Values
from ..noise.gaps import REACH, Mask
from ..noise.outliers import find_impulses
from .image import Block, Image, Window
from .stabiliser import Stabiliser
from .tiles import align, grow, within

# A pixel this many noise levels away is a no-data marker, and would overflow a patch's energy.
_OUT_OF_RANGE = 1e12
# Rounding by more than this share of the noise would be the result's largest error...
_MOST_ROUNDING = 0.25
# ...unless neighbours differ by this many times as much, as when the given noise is far too low.
_ROUGH = 100


@dataclass(frozen=True)
class Mender:
    """A method of raw values, and what it learned."""

    method: Method
    state: State

    def mend(self, values: Values, tick: Tick) -> Values:
        """(Colour, Z, Y, X) values with the pixels replaced that the method changes."""
        gaps = ~np.isfinite(values)
        if gaps.all():
            return values
        halo, pairs = self.method.halo(), zip(values, gaps, strict=True)
        tile = np.array([fill_gaps(v, g, halo) if g.any() else v for v, g in pairs], np.float32)
        mended = self.method.apply(tile, self.state, [], tick)
        return np.where(gaps | (mended == tile), values, mended)


@dataclass(frozen=True)
class Channel:
    """The noise of one channel, the gaps of each of its colours, and what a method learned.

    `mender` runs before the method, if that asked for one and the channel has impulses.
    `measured` is the noise that each colour showed, which a user may have overruled.
    """

    stabiliser: Stabiliser
    gaps: tuple[Gaps, ...]
    state: State
    mender: Mender | None
    measured: tuple[NoiseModel, ...]

    def windows(self, method: Method, image: Image, block: Block) -> tuple[Window, Window]:
        """The window that the method sees for a block, and the larger one that is read."""
        padded = align(grow(block.window, method.halo(), image.extent), method.alignment())
        # A gap within the halo is filled from a halo further out, and finding it looks further.
        margins = np.add(method.halo(), (0, REACH + 1, REACH + 1))
        margins += self.mender.method.halo() if self.mender else 0
        return padded, grow(padded, margins.tolist(), image.extent)

    def denoise(self, method: Method, image: Image, block: Block, tick: Tick) -> Values:
        """The block, denoised as it would be as part of the whole image."""
        padded, outer = self.windows(method, image, block)
        values, hidden = image.read(block._replace(window=outer))
        wanted = within(block.window, outer)
        original = values[wanted].copy()
        result = original[: image.n_colours]
        values = np.where(hidden, np.nan, values)[: image.n_colours]
        if mender := Mender(method, self.state) if method.raw_values else self.mender:
            first, tick = in_turn(tick, [1, 0 if method.raw_values else 2])
            values = mender.mend(values, first)
            np.copyto(result, values[wanted], where=np.isfinite(values[wanted]))
        if method.raw_values or not len(self.stabiliser.mixing):
            return original

        gaps = find_gaps(values, self.gaps, self.stabiliser.noise)
        if gaps[wanted].all():
            return original
        inner = within(padded, outer)
        for colour in np.flatnonzero(gaps[inner].any(axis=(1, 2, 3))):
            values[colour] = fill_gaps(values[colour], gaps[colour], method.halo())
        values = values[inner]
        seen = self.stabiliser.forward(values)
        tile = np.ascontiguousarray(seen, np.float32)
        trim = within(block.window, padded)
        change = method.apply(tile, self.state, self.stabiliser.unit_noise, tick)[trim] - seen[trim]
        np.copyto(result, self.stabiliser.backward(values[trim], change), where=~gaps[wanted])
        return original

    def check_precision(self, method: Method, values: Values, dtype: np.dtype[Any]) -> None:
        """Raise if float32, as the result's type or an impulse filter's, is too coarse for it."""
        if dtype != np.float32 and not (method.raw_values or self.mender):
            return
        for colour in self.stabiliser.colours:
            rows, stabilise = values[colour, :, ::8], self.stabiliser.noise[colour].stabilise
            with np.errstate(invalid="ignore", over="ignore"):
                rounded = rows.astype(np.float32).astype(float)
                lost = np.abs(stabilise(rounded) - stabilise(rows)) > _MOST_ROUNDING
                lost &= _ROUGH * np.abs(rounded - rows) > np.abs(rows - np.roll(rows, 1, axis=-1))
            # Markers of missing data may be huge, but are all alike.
            if len(np.unique(rows[lost])) > max(2, rows.size / 100):
                raise ValueError(
                    f"image: float32 cannot hold values near {rows[lost][0]:.3g} as finely as "
                    "their noise; subtract their offset, or rescale them"
                )


def find_gaps(values: Values, gaps: Sequence[Gaps], noise: Sequence[NoiseModel]) -> Mask:
    """The pixels of (colour, Z, Y, X) values that a method must not see, nor change."""
    found = np.stack([kind.find(colour) for colour, kind in zip(values, gaps, strict=True)])
    for colour, mask, model in zip(values, found, noise, strict=True):
        if not model.is_noiseless:
            with np.errstate(over="ignore"):
                stabilised = model.stabilise(np.where(mask, np.nan, colour))
            mask |= np.abs(stabilised) > _OUT_OF_RANGE
            if model.impulses:
                mask |= find_impulses(np.where(mask, np.nan, stabilised))
    return found
