"""Cutting patches out of an image and averaging them back, a batch at a time.

Images are C-contiguous float32 with axes (Z, Y, X). A patch is a flat position plus a list of
flat offsets, so the same kernels serve 2D and 3D.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ...noise.invalid import all_in_window
from ...utils.aliases import Floats, Indices
from ...utils.threads import thread_map
from . import simd
from .jit import kernel

Shape = tuple[int, ...]
Offsets = NDArray[np.uintp]

# Values in one batch of patches: half a megabyte, which stays in the processor's cache.
_BATCH_VALUES = 2**17
_BAND_PIXELS = 2**14


class PatchGrid:
    """Every patch of `patch_shape` that lies wholly inside an image of `shape`."""

    def __init__(self, shape: Shape, patch_shape: Shape) -> None:
        self.shape, self.patch_shape = shape, patch_shape
        self.corners = tuple(n - p + 1 for n, p in zip(shape, patch_shape, strict=True))
        self.size = math.prod(patch_shape)
        cells = np.indices(patch_shape).reshape(len(shape), -1)
        self._offsets = np.array(np.ravel_multi_index(tuple(cells), shape), np.uintp)

    def __len__(self) -> int:
        return math.prod(self.corners)

    def positions(self, numbers: Indices) -> Indices:
        """Flat positions of the patches with these numbers, counted in reading order."""
        return np.ravel_multi_index(np.unravel_index(numbers, self.corners), self.shape)

    def batches(self) -> Iterator[Indices]:
        """Positions of all the patches in order, a few whole lines at a time."""
        *lines, width = self.corners
        starts = self.positions(np.arange(math.prod(lines)) * width)
        step = max(1, _BATCH_VALUES // (self.size * width))
        for first in range(0, len(starts), step):
            yield (starts[first : first + step, None] + np.arange(width)).ravel()

    def gather(self, image: Floats, positions: Indices) -> Floats:
        """One padded row a patch, less its mean."""
        patches = simd.zeros(len(positions), self.size)
        _gather(image.reshape(-1), positions, self._offsets, patches)
        return patches

    def scatter(self, patches: Floats, weights: Floats, positions: Indices, total: Floats) -> None:
        """Add each patch, times its weight, to the image `total`."""
        _scatter(patches, weights, positions, self._offsets, total.reshape(-1))

    def coverage(self, weights: Floats) -> Floats:
        """For each pixel, the sum of the `weights`, one a patch, of the patches that cover it."""
        total = weights.reshape(self.corners)
        for axis, extent in enumerate(self.patch_shape):
            lines = np.moveaxis(total, axis, 0)
            spread = np.zeros_like(lines, shape=(len(lines) + extent - 1, *lines.shape[1:]))
            for shift in range(extent):
                spread[shift : shift + len(lines)] += lines
            total = np.moveaxis(spread, 0, axis)
        return total


def in_bands(
    function: Callable[[Floats], Floats], image: Floats, reach: int, tick: Callable[[float], None]
) -> Floats:
    """Apply, on several threads, a function of the pixels within `reach` rows of each pixel."""
    height = image.shape[1]
    count = max(1, min(height // (12 * reach + 1), image.size // _BAND_PIXELS))
    count -= count % 2 * (count > 1)
    bounds = [height * i // count for i in range(count + 1)]
    result = np.empty_like(image)
    finished = itertools.count(1)

    def one(rows: tuple[int, int]) -> None:
        top = max(0, rows[0] - reach)
        band = function(np.ascontiguousarray(image[:, top : rows[1] + reach]))
        result[:, rows[0] : rows[1]] = band[:, rows[0] - top : rows[1] - top]
        tick(next(finished) / count)

    thread_map(one, list(itertools.pairwise(bounds)))
    return result


def sample_patches(
    images: Sequence[Floats], patch_shape: Shape, count: int, rng: np.random.Generator
) -> Floats:
    """At most `count` random patches, as `PatchGrid.gather` gives them, none holding a NaN."""
    images = [image for image in images if all(np.greater_equal(image.shape, patch_shape))]
    grids = [PatchGrid(image.shape, patch_shape) for image in images]
    whole = []
    for image, grid in zip(images, grids, strict=True):
        good = ~np.isnan(image)
        for axis, extent in enumerate(patch_shape):
            good = all_in_window(good, extent, axis)
        whole.append(grid.positions(np.flatnonzero(good)) if not good.all() else None)
    sizes = [len(g) if w is None else len(w) for g, w in zip(grids, whole, strict=True)]

    chosen = np.sort(rng.choice(sum(sizes), min(count, sum(sizes)), replace=False, shuffle=False))
    patches = simd.zeros(len(chosen), math.prod(patch_shape))
    ends = np.cumsum([0, *sizes])
    for i, (image, grid, usable) in enumerate(zip(images, grids, whole, strict=True)):
        rows = slice(*np.searchsorted(chosen, ends[i : i + 2]))
        numbers = chosen[rows] - ends[i]
        patches[rows] = grid.gather(
            image, grid.positions(numbers) if usable is None else usable[numbers]
        )
    return patches


@kernel
def _gather(image: Floats, positions: Indices, offsets: Offsets, patches: Floats) -> None:
    width = patches.shape[1]
    for i in range(len(positions)):
        position = np.uintp(positions[i])
        for j in range(len(offsets)):
            patches[i, j] = image[position + offsets[j]]
    for i in range(len(positions)):
        sums = simd.splat(0)
        for at in range(0, width, simd.LANES):
            sums = simd.add(sums, simd.load(patches, i * width + at))
        mean = simd.total(sums) / np.float32(len(offsets))
        for j in range(len(offsets)):
            patches[i, j] -= mean


@kernel
def _scatter(
    patches: Floats, weights: Floats, positions: Indices, offsets: Offsets, total: Floats
) -> None:
    for i in range(len(positions)):
        position, weight = np.uintp(positions[i]), weights[i]
        for j in range(len(offsets)):
            total[position + offsets[j]] += weight * patches[i, j]
