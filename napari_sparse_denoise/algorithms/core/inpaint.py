"""Filling the pixels that hold no measurement, so that a method sees no edge there."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ...utils.aliases import Floats, Mask, Values


def inpaint(values: Values, invalid: Mask, reach: Sequence[int]) -> Values:
    """Replace invalid pixels by a mean of the nearest valid ones.

    Beyond `reach` of any valid pixel, one cannot change the result, and becomes zero.
    """
    sums = np.stack([np.where(invalid, 0, values), ~invalid])
    for axis, radius in enumerate(reach, start=1):
        weights = np.exp(-np.abs(np.arange(-radius, radius + 1)) * (3 if axis == 1 else 0.7))
        sums = ndimage.correlate1d(sums, weights, axis, mode="constant")
    means = np.divide(sums[0], sums[1], out=np.zeros_like(values), where=sums[1] > 0)
    return np.where(invalid, means, values)


def filled(block: Floats) -> Floats:
    """A (component, Z, Y, X) block with its NaNs filled."""
    if not np.isnan(block).any():
        return block
    parts = [inpaint(image.astype(float), np.isnan(image), (1, 16, 16)) for image in block]
    return np.array(parts, np.float32)
