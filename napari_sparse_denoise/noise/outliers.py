"""Two things that are not ordinary noise: isolated impulses, and drawings that have none."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..utils.aliases import Mask
from .invalid import all_in_window, in_constant_run

# In noise levels. Gaussian noise stands this far above all its neighbours once in 10¹³ pixels.
_IMPULSE_HEIGHT = 6
_LEAST_GLOW = 1.5


def find_impulses(stabilised: NDArray[Any]) -> Mask:
    """Pixels far above or below all eight neighbours, which themselves show no sign of a spot."""
    margins = [(0, 0)] * (stabilised.ndim - 2) + [(1, 1), (1, 1)]
    padded = np.pad(stabilised, margins, mode="reflect")
    extremes = []
    for pick in (np.fmax, np.fmin):
        beside = pick(padded[..., :-2], padded[..., 2:])
        row = pick(beside, padded[..., 1:-1])
        extremes.append(pick(beside[..., 1:-1, :], pick(row[..., :-2, :], row[..., 2:, :])))
    high, low = extremes
    heights = np.fmax(stabilised - high, low - stabilised)
    found = heights > np.fmax(_IMPULSE_HEIGHT, 2 * (high - low))

    # However sharp a real spot is, it lights the pixels beside it more than those at its corners.
    *planes, y, x = places = np.nonzero(found)
    sides, corners = (
        np.mean([padded[(*planes, y + 1 + dy, x + 1 + dx)] for dy, dx in steps], axis=0)
        for steps in ([(0, 1), (0, -1), (1, 0), (-1, 0)], [(1, 1), (1, -1), (-1, 1), (-1, -1)])
    )
    glow = (sides - corners) * np.sign(stabilised[places] - sides)
    found[places] = ~(glow > np.maximum(_LEAST_GLOW, heights[places] / 8))
    return found


def is_drawing(blocks: Sequence[NDArray[Any]], dark: float | None) -> bool:
    """Whether an image is flat areas parted by edges, lines and letters, with no noise.

    Masked noise also has flat areas, but what is left of it has an interior in which neighbours
    differ. Sparse photons have no interior, but they are lone peaks, where lines are ridges.
    """
    runs = [in_constant_run(block) for block in blocks]
    if 2 * sum(map(np.count_nonzero, runs)) < sum(np.isfinite(block).sum() for block in blocks):
        return False
    varied = interior = copies = peaks = 0
    for block, run in zip(blocks, runs, strict=True):
        detail = ~run & np.isfinite(block) & (block != dark)
        varied += int(detail.sum())
        copies += int((detail[..., 1:] & (block[..., 1:] == block[..., :-1])).sum())
        if min(block.shape[1:]) >= 7:
            interior += int(all_in_window(all_in_window(detail, 7, 1), 7, 2).sum())
        centre = block[:, 1:-1, 1:-1]
        sides = block[:, :-2, 1:-1], block[:, 2:, 1:-1], block[:, 1:-1, :-2], block[:, 1:-1, 2:]
        peaks += int(((centre > np.max(sides, axis=0)) | (centre < np.min(sides, axis=0))).sum())
    return bool((interior <= 0.1 * varied or copies >= 0.6 * varied) and peaks <= 0.2 * varied)
