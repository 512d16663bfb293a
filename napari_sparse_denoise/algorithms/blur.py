"""A Gaussian blur within each plane, as a candidate for very smooth images."""

from typing import ClassVar

from pydantic import Field
from scipy import ndimage

from ..utils.aliases import Floats, State, Tick
from .base import Denoiser, Noise

_TRUNCATE = 3


class Blur(Denoiser):
    name: ClassVar[str] = "blur"
    learning_cost: ClassVar[float] = 0

    width: float = Field(gt=0, le=64)

    def halo(self) -> tuple[int, ...]:
        reach = int(_TRUNCATE * self.width + 0.5)
        return 0, reach, reach

    def apply(self, tile: Floats, state: State, noise: Noise, tick: Tick) -> Floats:
        return ndimage.gaussian_filter(tile, (0, 0, self.width, self.width), truncate=_TRUNCATE)
