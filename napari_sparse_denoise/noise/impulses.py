"""Lone pixels, and whether the detector or the specimen made them.

One pixel cannot tell, but all of them together can. However sharp a real point is, it lights the
four pixels beside it more than the four at its corners. A hot pixel has no such glow.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..utils.aliases import Mask, Values
from ..utils.threads import by_rows
from .evidence import SIGNIFICANT

# In noise levels. Gaussian noise stands this far above all its neighbours once in 10¹³ pixels,
# and above their mean once in 10⁸.
_HEIGHT = 6
#: The glow of a point that is a third of a pixel wide, as a share of its height.
LEAST_GLOW = 0.04
#: No detector makes one photon more than this many times its read noise.
TALLEST_PHOTON = 100
# Of many real points, one to so many others may lie so squarely on a pixel that it hardly glows.
_GLOWING = 3
# The standard deviation of the glow in white noise of unit variance.
_GLOW_ERROR = 0.5**0.5
_SIDES, _CORNERS = [(0, 1), (0, -1), (1, 0), (-1, 0)], [(1, 1), (1, -1), (-1, 1), (-1, -1)]


def find_impulses(stabilised: NDArray[Any]) -> Mask:
    """Pixels far above or below all eight neighbours, unless those plainly glow."""
    found = lone_pixels(stabilised, _HEIGHT)
    heights, glows = heights_and_glows(stabilised, found)
    found[found] = ~(glows > np.maximum(2 * _GLOW_ERROR, heights / 8))
    return found


def lone_pixels(stabilised: NDArray[Any], height: float) -> Mask:
    """Pixels above or below all eight neighbours by `height`, and by twice their range."""
    return by_rows(partial(_lone_pixels, height=height), 1, stabilised)


def _lone_pixels(stabilised: NDArray[Any], height: float) -> Mask:
    padded, extremes = _padded(stabilised), []
    for pick in (np.fmax, np.fmin):
        beside = pick(padded[..., :-2], padded[..., 2:])
        row = pick(beside, padded[..., 1:-1])
        extremes.append(pick(beside[..., 1:-1, :], pick(row[..., :-2, :], row[..., 2:, :])))
    high, low = extremes
    return np.asarray(
        np.fmax(stabilised - high, low - stabilised) > np.fmax(height, 2 * (high - low))
    )


def find_hot_pixels(stabilised: NDArray[Any]) -> Mask:
    """For a detector that is known to have them: also the weaker ones, and those in pairs."""
    padded = _padded(stabilised)
    rows, columns = stabilised.shape[-2:]
    ring = (padded[..., 1 + y : 1 + y + rows, 1 + x : 1 + x + columns] for y, x in _CORNERS)
    found = np.abs(stabilised - sum(ring) / 4) > _HEIGHT / 2
    values, around = stabilised[found], _around(stabilised, found)
    signs = np.sign(values - np.median(around, axis=0))
    values, around = signs * values, signs * around
    # The highest neighbour may be hot too, so the next stands in for it.
    ranked = np.sort(around, axis=0)
    sides, corners = np.minimum(around, ranked[-2]).reshape(2, 4, -1).mean(axis=1)
    found[found] = (
        (values - (sides + corners) / 2 > _HEIGHT)
        & (values - ranked[-2] > 2 * (ranked[-2] - ranked[1]))
        & (
            sides - corners
            < np.maximum(SIGNIFICANT * _GLOW_ERROR, LEAST_GLOW / 4 * (values - corners))
        )
    )
    return found


def heights_and_glows(
    image: NDArray[Any], where: Mask, value: float | None = None
) -> tuple[Values, Values]:
    """How far some pixels stand out, and how much further their sides do than their corners."""
    around = np.ma.masked_invalid(_around(image, where)).reshape(2, 4, -1)
    sides, corners = around.mean(axis=1).filled(np.nan)
    values = image[where] if value is None else value
    signs = np.sign(values - (sides + corners) / 2)
    return signs * (values - corners), signs * (sides - corners)


def are_detector_faults(heights: Values, glows: Values, real: int = 0) -> tuple[bool, str]:
    """Whether lone pixels are shown to have no glow, and the evidence. `real` others plainly do."""
    known = ~np.isnan(glows)
    heights, glows = heights[known], glows[known]
    if len(glows) <= SIGNIFICANT:
        return False, f"there are only {len(glows)}"
    if _GLOWING * len(glows) < real:
        return False, f"{real:,} of them plainly glow, and only {len(glows):,} do not"
    glow, error = glows.mean(), glows.std(ddof=1) / np.sqrt(len(glows))
    height = np.abs(heights).mean()
    # It must be too weak for any real point, and not merely too uncertain to be seen. A glow
    # below zero is luck, and must not make up for that.
    none = abs(glow) <= SIGNIFICANT * error and max(glow, 0) + 2 * error < LEAST_GLOW * height
    return bool(none), (
        f"the pixels beside {len(glows):,} of them glow by {glow / height:.1%} ± "
        f"{error / height:.1%} of their height"
    )


def are_real_points(blocks: Sequence[Values]) -> tuple[bool, str] | None:
    """Whether lone peaks glow, and the evidence; None if there are few. It needs no noise model.

    They must do so along both axes: a scanner smears its photons along one.
    """
    parts = []
    for block in blocks:
        found = lone_pixels(block, 0)
        around = _around(block, found)
        corners = around[4:].mean(axis=0)
        parts.append(np.vstack([block[found], around[:4].reshape(2, 2, -1).mean(axis=1)]) - corners)
    rows = np.hstack(parts)
    heights, *glows = rows[:, ~np.isnan(rows).any(axis=0)]
    if len(heights) <= SIGNIFICANT:
        return None
    # A regression on the height, so that the many low peaks of the noise count for little.
    weights = heights / (heights @ heights)
    glow = min(weights @ along for along in glows)
    error = np.linalg.norm(
        weights * (np.mean(glows, axis=0) - weights @ np.mean(glows, axis=0) * heights)
    )
    evidence = f"their neighbours glow by {glow:.1%} ± {error:.1%} of their height"
    return bool(glow > max(SIGNIFICANT * error, LEAST_GLOW / 4)), evidence


def doubtful_points(blocks: Sequence[Values]) -> tuple[Values, Values, int]:
    """The heights and glows of stabilised blocks' lone pixels, but for so many that are real."""
    heights, glows = np.hstack([heights_and_glows(b, lone_pixels(b, _HEIGHT)) for b in blocks])
    # Glows below zero are chance alone, and their median tells how far chance goes.
    chance = np.median(-glows[glows < 0]) / 0.6745 if (glows < 0).any() else 0
    doubtful = np.abs(glows) < SIGNIFICANT * max(_GLOW_ERROR, chance)
    return heights[doubtful], glows[doubtful], int(np.sum(glows[~doubtful] > 0))


def _padded(image: NDArray[Any]) -> NDArray[Any]:
    return np.pad(image, [(0, 0)] * (image.ndim - 2) + [(1, 1), (1, 1)], mode="reflect")


def _around(image: NDArray[Any], where: Mask) -> Values:
    """The four sides and then the four corners of some pixels, one pixel a column."""
    *planes, y, x = np.unravel_index(np.flatnonzero(where), where.shape)
    rows, columns = (np.pad(np.arange(length), 1, "reflect") for length in image.shape[-2:])
    steps = _SIDES + _CORNERS
    return np.array([image[(*planes, rows[y + 1 + dy], columns[x + 1 + dx])] for dy, dx in steps])
