"""Filling the pixels that hold no measurement, so that a method sees no edge there."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ...noise import Values
from ...noise.gaps import Mask
from .linalg import Floats


def fill_gaps(values: Values, gaps: Mask, reach: Sequence[int]) -> Values:
    """Replace gaps by a mean of the nearest good pixels.

    Beyond `reach` of any good pixel a gap cannot change the result, and becomes zero.
    """
    sums = np.stack([np.where(gaps, 0, values), ~gaps])
    for axis, radius in enumerate(reach, start=1):
        weights = np.exp(-np.abs(np.arange(-radius, radius + 1)) * (3 if axis == 1 else 0.7))
        sums = ndimage.correlate1d(sums, weights, axis, mode="constant")
    means = np.divide(sums[0], sums[1], out=np.zeros_like(values), where=sums[1] > 0)
    return np.where(gaps, means, values)


def filled(block: Floats) -> Floats:
    """A (component, Z, Y, X) block with its NaNs filled."""
    if not np.isnan(block).any():
        return block
    parts = [fill_gaps(image.astype(float), np.isnan(image), (1, 16, 16)) for image in block]
    return np.array(parts, np.float32)
