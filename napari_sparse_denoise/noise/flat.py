"""Finding the pixels that hold no measurement: padding, masks, saturation and non-finite values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

# Noise does not repeat one value 25 times, in a square or in a line.
_WINDOWS = ((5, 5), (1, 25), (25, 1))
#: How far away, along Y and X, a pixel can change the verdict on another.
REACH = 24


def all_in_window(mask: Mask, length: int, axis: int) -> Mask:
    """Whether all `length` entries from each one onward are true; `axis` gets shorter."""
    lines = np.moveaxis(mask, axis, 0)
    covered = 1
    while covered < length:
        shift = min(covered, length - covered)
        lines = lines[:-shift] & lines[shift:]
        covered += shift
    return np.moveaxis(lines, 0, axis)


def unmeasured(values: NDArray[Any]) -> Mask:
    """Pixels that are not finite, or lie in a run of equal values in their YX plane."""
    result: Mask = ~np.isfinite(values)
    for window in _WINDOWS:
        result |= _in_constant_window(values, window)
    return result


def _in_constant_window(values: NDArray[Any], window: tuple[int, int]) -> Mask:
    rows, columns = window
    if values.shape[-2] < rows or values.shape[-1] < columns:
        return np.zeros(values.shape, bool)
    width = values.shape[-1] - columns + 1
    constant = np.ones((*values.shape[:-2], values.shape[-2] - rows + 1, width), bool)
    if columns > 1:
        level = all_in_window(values[..., 1:] == values[..., :-1], columns - 1, -1)
        constant &= all_in_window(level, rows, -2)
    if rows > 1 and constant.any():
        constant &= all_in_window(values[..., 1:, :width] == values[..., :-1, :width], rows - 1, -2)
    if not constant.any():
        return np.zeros(values.shape, bool)
    margins = [(0, 0)] * (values.ndim - 2) + [(rows - 1, rows - 1), (columns - 1, columns - 1)]
    outside = ~np.pad(constant, margins)
    return ~all_in_window(all_in_window(outside, rows, -2), columns, -1)
