"""What is fitted for one channel, and how one tile of it is denoised."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..algorithms import Method, State, Tick
from ..noise import flat
from ..noise.flat import Mask
from ..noise.models import Values
from .image import Block, Image
from .stabiliser import Stabiliser
from .tiles import grow, within

# A pixel this many noise levels away is a no-data marker, and would overflow a patch's energy.
OUT_OF_RANGE = 1e12
_FLOAT32 = np.finfo(np.float32)


@dataclass(frozen=True)
class Channel:
    """The noise of one channel and what a method learned from it."""

    stabiliser: Stabiliser
    state: State

    def denoise(self, method: Method, image: Image, block: Block, tick: Tick) -> Values:
        """The block, denoised exactly as it would be as part of the whole image."""
        halo = method.halo()
        # A gap within the halo is filled from a halo further out, and finding it looks further.
        margins = (2 * halo[0], 2 * halo[1] + flat.REACH, 2 * halo[2] + flat.REACH)
        outer = grow(block.window, margins, image.extent)
        values, hidden = image.read(block._replace(window=outer))
        core = within(block.window, outer)
        if not (method.raw_values or self.stabiliser.colours):
            return _in_range(values[core])

        gaps = hidden | (~np.isfinite(values) if method.raw_values else flat.unmeasured(values))
        gaps[image.n_colours :] = True
        if gaps[core].all():
            return _in_range(values[core])
        padded = grow(block.window, halo, image.extent)
        with np.errstate(over="ignore", invalid="ignore"):
            colours = range(image.n_colours) if method.raw_values else self.stabiliser.colours
            filled = values.copy()
            for c in colours:
                if not method.raw_values:
                    gaps[c] |= ~(
                        np.abs(self.stabiliser.noise[c].stabilise(values[c])) < OUT_OF_RANGE
                    )
                if gaps[c][within(padded, outer)[1:]].any():
                    filled[c] = fill_gaps(values[c], gaps[c], halo)
        filled = filled[within(padded, outer)]
        seen = filled[: image.n_colours] if method.raw_values else self.stabiliser.forward(filled)
        tile = np.ascontiguousarray(seen, np.float32)
        denoised = method.apply(tile, self.state, self.stabiliser.unit_noise, tick)

        trim = within(block.window, padded)
        result = filled[trim]
        if method.raw_values:
            result[: image.n_colours] = denoised[trim]
        else:
            result = self.stabiliser.backward(result, denoised[trim] - seen[trim])
        return _in_range(np.where(gaps[core], values[core], result))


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


def _in_range(values: Values) -> Values:
    """Refuse values that the float32 result would turn into infinities."""
    largest = np.abs(values).max(where=np.isfinite(values), initial=0)
    if largest > _FLOAT32.max:
        raise ValueError(f"image: a value of {largest:.3g} is beyond float32; rescale the image")
    return values
