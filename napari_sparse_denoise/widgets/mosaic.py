"""A picture of a dictionary."""

import math

import numpy as np
from numpy.typing import NDArray

from ..algorithms.core.linalg import Floats


def mosaic(atoms: Floats) -> NDArray[np.uint8]:
    """Lay out atoms (atom, Z, Y, X[, RGB]) in reading order, as a nearly square image.

    Each atom is stretched to full contrast about mid-grey. The slices of a 3D atom stand side
    by side, a pixel apart, and wider black lines part the atoms.
    """
    count, depth, height, width, *colour = atoms.shape
    peaks = np.abs(atoms).max(axis=tuple(range(1, atoms.ndim)), keepdims=True)
    shades = np.rint(127.5 + 127.5 * atoms / np.where(peaks > 0, peaks, 1)).astype(np.uint8)
    gap = 1 if depth == 1 else 3
    cell = (height + gap, depth * (width + 1) - 1 + gap)
    columns = max(1, round(math.sqrt(count * cell[0] / cell[1])))
    rows = math.ceil(count / columns)
    picture = np.zeros((rows * cell[0] + gap, columns * cell[1] + gap, *colour), np.uint8)
    for number, z in np.ndindex(count, depth):
        top = gap + number // columns * cell[0]
        left = gap + number % columns * cell[1] + z * (width + 1)
        picture[top : top + height, left : left + width] = shades[number, z]
    return picture
