"""What is fitted for one channel, and how one tile of it is denoised."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from ..algorithms import Method, State, Tick
from ..noise import Gaps, NoiseModel, Values
from ..noise.gaps import REACH, Mask
from ..noise.outliers import find_impulses
from .image import Block, Image
from .stabiliser import Stabiliser
from .tiles import align, grow, within

# A pixel this many noise levels away is a no-data marker, and would overflow a patch's energy.
_OUT_OF_RANGE = 1e12


@dataclass(frozen=True)
class Channel:
    """The noise of one channel, the gaps of each of its colours, and what a method learned."""

    stabiliser: Stabiliser
    gaps: tuple[Gaps, ...]
    state: State

    def denoise(self, method: Method, image: Image, block: Block, tick: Tick) -> Values:
        """The block, denoised exactly as it would be as part of the whole image."""
        halo = method.halo()
        padded = align(grow(block.window, halo, image.extent), method.alignment())
        # A gap within the halo is filled from a halo further out, and finding it looks further.
        outer = grow(padded, np.add(halo, (0, REACH + 1, REACH + 1)).tolist(), image.extent)
        values, hidden = image.read(block._replace(window=outer))
        original = values[within(block.window, outer)].copy()
        values = np.where(hidden, np.nan, values)[: image.n_colours]
        if method.raw_values:
            gaps = ~np.isfinite(values)
        else:
            gaps = find_gaps(values, self.gaps, self.stabiliser.noise)
        kept = gaps[within(block.window, outer)]
        if kept.all() or not (method.raw_values or len(self.stabiliser.mixing)):
            return original

        inner = within(padded, outer)
        for colour in np.flatnonzero(gaps[inner].any(axis=(1, 2, 3))):
            values[colour] = fill_gaps(values[colour], gaps[colour], halo)
        values = values[inner]
        seen = values if method.raw_values else self.stabiliser.forward(values)
        tile = np.ascontiguousarray(seen, np.float32)
        trim = within(block.window, padded)
        result: Any = method.apply(tile, self.state, self.stabiliser.unit_noise, tick)[trim]
        if not method.raw_values:
            result = self.stabiliser.backward(values[trim], result - seen[trim])
        np.copyto(original[: image.n_colours], result, where=~kept)
        return original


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


def fill_gaps(values: Values, gaps: Mask, reach: Sequence[int]) -> Values:
    """Replace gaps by a mean of the nearest good pixels, so that a method sees no edge there.

    Beyond `reach` of any good pixel a gap cannot change the result, and becomes zero.
    """
    sums = np.stack([np.where(gaps, 0, values), ~gaps])
    for axis, radius in enumerate(reach, start=1):
        weights = np.exp(-np.abs(np.arange(-radius, radius + 1)) * (3 if axis == 1 else 0.7))
        sums = ndimage.correlate1d(sums, weights, axis, mode="constant")
    means = np.divide(sums[0], sums[1], out=np.zeros_like(values), where=sums[1] > 0)
    return np.where(gaps, means, values)
