"""Patches in which correlated noise has become white."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...noise import UnitNoise
from ...utils.aliases import Floats
from . import simd
from .dictionaries import unit_rows
from .linalg import multiply

# Directions with less noise than this are amplified no further. The estimate is not that exact,
# and a camera's odd noisy pixel, which is not blurred like the rest, would pass for detail.
_LEAST_VARIANCE = 0.15


class Whitening:
    """Maps zero-mean patches to ones whose noise is white with unit variance, and back.

    There, error bounds and thresholds mean what they do for white noise, and each atom is
    weighed against the noise that lies along it.
    """

    def __init__(self, noise: UnitNoise, patch_shape: Sequence[int]) -> None:
        covariance = noise.covariance(patch_shape)
        identity = np.eye(len(covariance))
        self._matrices = None
        if not np.array_equal(covariance, identity):
            centring = identity - 1 / len(identity)
            variances, directions = np.linalg.eigh(
                centring @ covariance @ centring + identity - centring
            )
            levels = np.sqrt(np.maximum(variances, _LEAST_VARIANCE))
            self._matrices = [simd.padded(directions * levels**p @ directions.T) for p in (-1, 1)]

    def forward(self, patches: Floats) -> Floats:
        """Whiten padded rows. For white noise this is `patches` itself."""
        return self._multiply(patches, 0)

    def backward(self, patches: Floats) -> Floats:
        return self._multiply(patches, 1)

    def forward_atoms(self, atoms: NDArray[Any]) -> Floats:
        return unit_rows(self.forward(simd.padded(atoms))[:, : atoms.shape[1]])

    def backward_atoms(self, atoms: NDArray[Any]) -> Floats:
        return unit_rows(self.backward(simd.padded(atoms))[:, : atoms.shape[1]])

    def _multiply(self, patches: Floats, which: int) -> Floats:
        return patches if self._matrices is None else multiply(patches, self._matrices[which])
