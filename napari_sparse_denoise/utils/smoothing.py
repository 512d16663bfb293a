"""Local means and sums."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .aliases import Floats

# The length along an axis that one product of matrices gives.
_RUN = 32


def gaussian(image: Floats, widths: Sequence[float]) -> Floats:
    """SciPy's Gaussian filter to three widths, for finite values, several times as fast.

    It multiplies by bands of the filter's matrix, so its last bits depend on the tile.
    """
    for axis, width in enumerate(widths):
        if not width:
            continue
        length, result = image.shape[axis], np.empty(image.shape, image.dtype)
        lines, out = (a.reshape(math.prod(a.shape[:axis]), length, -1) for a in (image, result))
        for rows, columns, band in _bands(length, width):
            if lines.shape[2] == 1:
                np.matmul(lines[:, columns, 0], band.T, out=out[:, rows, 0])
            else:
                np.matmul(band, lines[:, columns], out=out[:, rows])
        image = result
    return image


@lru_cache(maxsize=256)
def _bands(length: int, width: float) -> list[tuple[slice, slice, Floats]]:
    reach, bands = int(3 * width + 0.5), []
    for start in range(0, length, _RUN):
        first, stop = max(0, start - reach), min(length, start + _RUN)
        unit = np.eye(min(length, stop + reach) - first, dtype=np.float32)
        band = ndimage.gaussian_filter1d(unit, width, 0, truncate=3)[start - first : stop - first]
        bands.append((slice(start, stop), slice(first, first + len(unit)), band))
    return bands


def box_mean(values: NDArray[Any], radius: int) -> NDArray[Any]:
    """The mean within `radius` along the last two axes. It keeps the sum of each plane."""
    # Not `uniform_filter`: a huge value would spoil its running sum for the rest of the line.
    weights = np.full(2 * radius + 1, 1 / (2 * radius + 1))
    return ndimage.correlate1d(ndimage.correlate1d(values, weights, -1), weights, -2)


def cell_sums(values: NDArray[Any], edge: int) -> NDArray[Any]:
    """The sum of each square of a grid on the last two axes. The last ones may be cut short."""
    for _ in range(2):
        sums = values[..., ::edge, :].copy(order="K")
        for offset in range(1, edge):
            rows = values[..., offset::edge, :]
            sums[..., : rows.shape[-2], :] += rows
        values = sums.swapaxes(-1, -2)
    return values


def quick_mean(values: NDArray[Any], radius: int) -> NDArray[Any]:
    """As `local_mean` for finite values, by running sums, whose last bits depend on the tile."""
    for _ in range(2):
        values = ndimage.uniform_filter(values, 2 * radius + 1, axes=(-2, -1))
    return values


def local_mean(values: NDArray[Any], radius: int) -> NDArray[Any]:
    """Two box means in a row, leaving NaN out. It is NaN where nothing is in reach."""
    known = ~np.isnan(values)
    if known.all():
        return box_mean(box_mean(values, radius), radius)
    sums, weights = local_mean(np.stack([np.where(known, values, 0), known]), radius)
    return np.divide(sums, weights, out=np.full(values.shape, np.nan), where=weights > 0)
