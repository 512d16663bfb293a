"""A level of noise that varies with place, depth and frame, as a local filter measures it."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..utils.aliases import Mask, Values
from ..utils.smoothing import cell_sums, local_mean

#: The variance that a law gives to pixels of some mean, at a level. NaN where it cannot tell.
Law = Callable[[Values, Any], Values]
#: The edge of the window of cells whose median is the level.
WINDOW = 7
_BACKGROUND = 8


class Level(BaseModel):
    """How to map the noise's standard deviation, as a multiple of that of its law.

    Second differences along Y and then X cancel shading, lines and most of what a lens passes.
    Their energy is averaged in cells and divided by the law's variance. The median over a window
    of cells ignores edges, and keeps the step between two tiles of a mosaic sharp.

    Attributes
    ----------
    cell
        The edge of a cell, in pixels.
    step
        The distance over which differences are taken: 2 where neighbours share their noise.
    scale
        That median where the level is 1.
    lowest, highest
        The map is held to these. Above the highest level that plain noise showed, it is texture.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    cell: int = Field(4, ge=2, le=32)
    step: int = Field(1, ge=1, le=2)
    scale: float = Field(1, gt=0)
    lowest: float = Field(1e-6, gt=0)
    highest: float = Field(1e6, gt=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lowest > self.highest:
            raise ValueError("lowest must not be above highest")
        return self

    @property
    def reach(self) -> int:
        """How far a pixel bears on the map: two rounds of the window, and the interpolation."""
        return (WINDOW + 2) * self.cell + self.step

    def measure(self, values: Values, law: Law) -> Values:
        """The level at each pixel of planes that start on the grid of cells. NaN is left out."""
        logs = np.log(self.of_cells(*self.cells(values), law))
        for axis in (-2, -1):
            places = (np.arange(values.shape[axis]) + 0.5) / self.cell - 0.5
            before = np.floor(places).astype(int)
            first, second = (logs.take(before + i, axis, mode="clip") for i in (0, 1))
            logs = first + (places - before).reshape((-1, 1)[:-axis]) * (second - first)
        return np.exp(logs)

    def cells(self, values: Values) -> tuple[Values, Values]:
        """Each cell's energy, which is the variance for white noise, and its mean."""
        step = self.step
        rows = values[..., : -2 * step] - 2 * values[..., step:-step] + values[..., 2 * step :]
        fine = np.full(values.shape, np.nan)
        fine[..., step:-step, step:-step] = (
            rows[..., : -2 * step, :] - 2 * rows[..., step:-step, :] + rows[..., 2 * step :, :]
        )
        return _cell_means(np.square(fine, out=fine), self.cell) / 36, _cell_means(
            values, self.cell
        )

    def of_cells(self, energies: Values, means: Values, law: Law) -> Values:
        levels: Any = 1.0
        # Where an MRI's floor lies, and so the law's variance, depends on the level itself.
        for _ in range(2):
            ratios = energy_ratios(energies, law(means, levels)) / self.scale
            # The median rounds the corners of a quiet tile. Its nine nearest cells do not, and
            # by chance they are seldom below half of the truth.
            near = 2 * local_median(ratios, np.ones((3, 3), bool))
            wide = local_median(ratios, np.ones((WINDOW, WINDOW), bool))
            levels = np.sqrt(np.nan_to_num(np.fmin(wide, near), nan=1))
            levels = levels.clip(self.lowest, self.highest)
        return np.asarray(levels)


def background(values: Values) -> Values:
    """A wide blur. It is taken off before dividing by a map, whose errors it would magnify."""
    return local_mean(values, _BACKGROUND)


def energy_ratios(energies: Values, variances: Values) -> Values:
    """NaN for the cells that tell nothing."""
    telling = (energies > 0) & (variances > 0)
    return np.divide(energies, variances, out=np.full(energies.shape, np.nan), where=telling)


def local_median(cells: Values, footprint: Mask) -> Values:
    """The median of the numbers within a footprint around each, in the last two axes."""
    margins = [(0, 0)] * (cells.ndim - 2) + [(len(footprint) // 2,) * 2] * 2
    padded = np.pad(cells.clip(1e-30, 1e30).astype(np.float32), margins, constant_values=np.nan)
    width, (dy, dx) = padded.shape[-1], np.nonzero(footprint)
    # Each window's numbers side by side, which sorts several times as fast.
    lines = sliding_window_view(padded.reshape(*cells.shape[:-2], -1), len(footprint) * width, -1)
    ranked = lines[..., ::width, :].take(np.arange(cells.shape[-1])[:, None] + dy * width + dx, -1)
    ranked.sort()
    count = np.count_nonzero(~np.isnan(ranked), axis=-1, keepdims=True)
    return np.take_along_axis(ranked, np.maximum(count - 1, 0) // 2, -1)[..., 0].astype(float)


def _cell_means(values: Values, cell: int) -> Values:
    known = ~np.isnan(values)
    sums, counts = (
        cell_sums(np.where(known, values, 0), cell),
        cell_sums(known.astype("i2"), cell),
    )
    return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
