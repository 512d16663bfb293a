"""Smoothing within each plane and across slices, as candidates for very smooth images."""

from typing import ClassVar

from pydantic import Field
from scipy import ndimage

from ..utils.aliases import Floats, State, Tick
from .base import Denoiser, Noise

_TRUNCATE = 3
# A slice less the mean of three.
_LESS_MEAN = (-1 / 3, 2 / 3, -1 / 3)


class Blur(Denoiser):
    name: ClassVar[str] = "blur"
    learning_cost: ClassVar[float] = 0

    width: float = Field(gt=0, le=64)

    def halo(self) -> tuple[int, ...]:
        reach = int(_TRUNCATE * self.width + 0.5)
        return 0, reach, reach

    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        return ndimage.gaussian_filter(tile, (0, 0, self.width, self.width), truncate=_TRUNCATE)


class DepthFilter(Denoiser):
    """Takes out what jumps from slice to slice, by a fourth difference along Z.

    Unlike a blur it makes nothing longer. The first of its two second differences is held to
    `limit`, which spares thin objects, and the other keeps the sum along Z whatever that cuts off.
    """

    name: ClassVar[str] = "depth_filter"
    learning_cost: ClassVar[float] = 0

    limit: float = Field(gt=0)

    def halo(self) -> tuple[int, ...]:
        return 2, 0, 0

    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        jumps = ndimage.correlate1d(tile, _LESS_MEAN, axis=1).clip(-self.limit, self.limit)
        return tile - ndimage.correlate1d(jumps, _LESS_MEAN, axis=1)
