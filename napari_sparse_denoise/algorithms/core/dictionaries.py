"""Fixed dictionaries for any patch shape (Z, Y, X), as unit-norm rows."""

import math
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .patches import Shape

Atoms = NDArray[np.float64]

GLOBAL_FILE = files("napari_sparse_denoise.algorithms") / "data" / "global_dictionary.npy"


def unit_rows(matrix: NDArray[Any]) -> NDArray[Any]:
    """Scale rows to unit norm; one that is all but zero becomes zero."""
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    return np.divide(matrix, norms, out=np.zeros_like(matrix), where=norms > 1e-5)


def dct_dictionary(shape: Shape, n_atoms: int) -> Atoms:
    """The overcomplete DCT: the slowest of a grid of cosine products with at least `n_atoms`."""
    counts = list(shape)
    growing = [axis for axis, length in enumerate(shape) if length > 1] or [0]
    while math.prod(counts) < n_atoms:
        counts[min(growing, key=lambda axis: counts[axis] / shape[axis])] += 1
    atoms: NDArray[Any] = np.ones((1, 1))
    frequency = np.zeros(1)
    for length, count in zip(shape, counts, strict=True):
        atoms = np.kron(atoms, _waves(length, count))
        frequency = np.add.outer(frequency, (np.arange(count) / count) ** 2).ravel()
    return unit_rows(atoms[np.argsort(frequency, kind="stable")[:n_atoms]])


def global_dictionary(patch_shape: Shape, n_atoms: int) -> Atoms:
    """The dictionary learned from clean photographs, most used atoms first.

    It was learned on 8×8 patches. It is resampled for other sizes, multiplied by cosines along
    Z for 3D ones, and topped up from the DCT when more atoms are asked for than it has.
    """
    with GLOBAL_FILE.open("rb") as file:
        planar = np.load(file, allow_pickle=False).astype(np.float64)
    depth, *plane = patch_shape
    if tuple(plane) != planar.shape[1:]:
        zoom = (1, *np.divide(plane, planar.shape[1:]))
        planar = ndimage.zoom(planar, zoom, order=1, mode="nearest", grid_mode=True)
    planar = planar.reshape(len(planar), -1)
    planar -= planar.mean(axis=1, keepdims=True)
    if depth > 1:
        planar = np.vstack([np.ones(planar.shape[1]), planar])

    # A common atom that varies along Z is about as useful as a rare one that does not.
    rank = np.outer(np.arange(1, depth + 1) ** 2, np.arange(1, len(planar) + 1))
    atoms = np.kron(_waves(depth, depth), planar)[
        np.argsort(rank, axis=None, kind="stable")[:n_atoms]
    ]
    if len(atoms) < n_atoms:
        atoms = np.vstack([atoms, dct_dictionary(patch_shape, n_atoms - len(atoms))])
    return unit_rows(atoms)


def _waves(length: int, count: int) -> Atoms:
    waves = np.cos(np.pi / count * np.outer(np.arange(count), np.arange(length) + 0.5))
    waves[1:] -= waves[1:].mean(axis=1, keepdims=True)
    return waves
