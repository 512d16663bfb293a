"""Denoising at several scales.

A patch cannot see structure that is wider than it is and fainter than the noise. At half the
size that structure fits in a patch, and the noise is weaker. So each scale is denoised on its
own, and then takes its slow frequencies from the next coarser one. Only Y and X are halved.
"""

from collections.abc import Sequence

import numpy as np

from ...utils.aliases import Floats

#: The filter applied before halving, and transposed for enlarging.
WEIGHTS = np.array([1, 3, 3, 1]) / 8


def halve(image: Floats) -> Floats:
    """Half the size along the last two axes, rounded up."""
    for _ in range(2):
        lines = np.pad(image, [(0, 0)] * (image.ndim - 1) + [(1, 1 + image.shape[-1] % 2)], "edge")
        outer = lines[..., 0:-2:2] + lines[..., 3::2]
        image = ((outer + 3 * (lines[..., 1:-1:2] + lines[..., 2::2])) / 8).swapaxes(-1, -2)
    return np.ascontiguousarray(image)


def enlarge(image: Floats, shape: Sequence[int]) -> Floats:
    """Interpolate a halved image back to `shape`."""
    for length in (shape[-1], shape[-2]):
        lines = np.pad(image, [(0, 0)] * (image.ndim - 1) + [(1, 1)], "edge")
        pairs = np.stack([lines[..., :-2], lines[..., 2:]], axis=-1) / 4 + 0.75 * image[..., None]
        image = pairs.reshape(*image.shape[:-1], -1)[..., :length].swapaxes(-1, -2)
    return image


def merge(denoised: Sequence[Floats], trust: float) -> Floats:
    """One image from the results at each scale, finest first.

    `trust` is the coarser result's share of the slow frequencies. The two err differently, so a
    blend does better than either.
    """
    result = denoised[-1]
    for finer in reversed(denoised[:-1]):
        result = finer + trust * enlarge(result - halve(finer), finer.shape)
    return result


def reach(radius: int, n_scales: int) -> int:
    """How far one pixel can change the merged result, if at each scale it reaches `radius`."""
    return radius if n_scales == 1 else 2 * reach(radius, n_scales - 1) + 4
