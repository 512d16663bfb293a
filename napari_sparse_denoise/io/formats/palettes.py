"""What the indices of a palette image stand for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# A palette with this share of greys is a grey image's. The rest are for drawing on it.
_MOSTLY = 0.75
_LUMINANCE = (0.299, 0.587, 0.114)


def through_palette(indices: NDArray[Any], palette: NDArray[np.uint8]) -> NDArray[Any]:
    """Grey levels if the image is grey, and else RGB along a new last axis."""
    palette = np.pad(palette, [(0, max(0, int(indices.max()) + 1 - len(palette))), (0, 0)])
    grey = (palette == palette[:, :1]).all(axis=1)
    distinct = np.unique(palette, axis=0, return_index=True)[1]
    mostly = grey[distinct].mean() >= _MOSTLY and grey[indices].mean() >= _MOSTLY
    if not (mostly or grey[indices].all()):
        return palette[indices]
    # Colours that were put into a plain ramp also tint the pixels that had those levels.
    if np.mean(grey & (palette[:, 0] == np.arange(len(palette)))) >= _MOSTLY:
        return np.where(grey, palette[:, 0], np.arange(len(palette))).astype(np.uint8)[indices]
    return np.rint(palette @ _LUMINANCE).astype(np.uint8)[indices]
