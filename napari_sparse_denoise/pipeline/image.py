"""An image of any axis order, read and written a block at a time in one standard order."""

import math
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..algorithms import Geometry
from ..noise import Values
from .axes import check_axes, guess_axes
from .backing import active_client, is_portable

Window = tuple[slice, ...]


class Block(NamedTuple):
    """A (Z, Y, X) window of one frame of one channel."""

    channel: int
    frame: int
    window: Window


class Image:
    """Presents `data` as channels of frames, each with axes (sample, Z, Y, X).

    A channel is one index along every C and Q axis. `data` is only ever sliced, so it may be
    lazy. With `span_time`, T takes the place of Z.
    """

    def __init__(self, data: Any, axes: str | None = None, *, span_time: bool = False) -> None:
        labels = getattr(data, "dims", None)
        self.data = _as_array(data if labels is None else data.data)
        self.shape: tuple[int, ...] = tuple(self.data.shape)
        if axes is None:
            axes = guess_axes(labels or [""] * len(self.shape), self.shape)
            if labels is None and len(self.shape) > 2 and self.shape[-1] in (3, 4):
                warnings.warn(
                    f"Taking the last two axes of shape {self.shape} as Y and X. "
                    'For a colour image, give axes="YXS".',
                    stacklevel=3,
                )
        self.axes = check_axes(axes, self.shape)
        self._roles = self.axes
        if span_time and "T" in self.axes:
            if self._size("Z") > 1:
                raise ValueError("span_time: patches can span Z or T, not both; leave it off")
            self._roles = self.axes.replace("Z", "z").replace("T", "Z").replace("z", "T")
        self._channel_axes = [i for role in "QC" for i, r in enumerate(self._roles) if r == role]
        self.channel_shape = tuple(self.shape[axis] for axis in self._channel_axes)
        self.n_channels = math.prod(self.channel_shape)
        self.n_frames = self._size("T")
        self.n_samples = self._size("S")
        #: The samples that are denoised: all but alpha.
        self.n_colours = min(self.n_samples, 3)
        self.extent = (self._size("Z"), self._size("Y"), self._size("X"))
        #: The (Z, Y, X) window of a whole frame.
        self.whole: Window = tuple(slice(0, size) for size in self.extent)

    def geometry(self, spacing: Sequence[float] | None) -> Geometry:
        """The frames' geometry, given the step along each axis."""
        if spacing is None:
            return Geometry(self.extent)
        if len(spacing) != len(self.shape):
            raise ValueError(f"spacing: give one number for each of the axes {self.axes!r}")
        if "Z" not in self.axes or self._roles != self.axes:
            return Geometry(self.extent)
        z, y, x = (spacing[self.axes.index(letter)] for letter in "ZYX")
        return Geometry(self.extent, z / math.sqrt(y * x))

    def read(self, block: Block) -> tuple[Values, NDArray[np.bool_]]:
        """A copy of the block's values, and which of them a masked array hides."""
        part = self.data[self.key(block)]
        if hasattr(part, "compute"):
            here = active_client() and not self.is_portable
            part = part.compute(scheduler="synchronous" if here else None)
        part = self._standard(np.asanyarray(part))
        values = np.array(np.ma.getdata(part), np.float64, order="C")
        if part.dtype.itemsize > 4:
            largest = np.abs(values).max(where=np.isfinite(values), initial=0)
            if largest > np.finfo(np.float32).max:
                raise ValueError(f"image: a value of {largest:.3g} is beyond float32; rescale it")
        return values, np.ma.getmaskarray(part)

    def measurements(self, block: Block) -> Values:
        """A block's (colour, Z, Y, X) values, with NaN where they are masked or not finite."""
        values, hidden = self.read(block)
        values[hidden | ~np.isfinite(values)] = np.nan
        return values[: self.n_colours]

    def arrange(self, values: NDArray[Any]) -> NDArray[Any]:
        """A block's (sample, Z, Y, X) values, with the image's own axes."""
        sizes = dict(zip("SZYX", values.shape, strict=True))
        result = np.empty([sizes.get(role, 1) for role in self._roles], values.dtype)
        self._standard(result)[...] = values
        return result

    def like(self, data: Any) -> "Image":
        """Other data with the same axes."""
        return Image(data, self.axes, span_time=self._roles != self.axes)

    def crop(self, region: Window) -> "Image":
        """A region, one slice for each axis, read into memory."""
        return self.like(np.asanyarray(self.data[region]))

    def masked(self, result: NDArray[Any]) -> NDArray[Any]:
        """A result for the whole image, with the image's mask if it is a masked array."""
        if np.ma.isMaskedArray(self.data):
            return np.ma.masked_array(result, np.ma.getmaskarray(self.data).copy())
        return result

    def split(self, region: Window) -> tuple[list[int], range, Window]:
        """The channels, frames and (Z, Y, X) window in a region, one slice for each axis."""
        numbers = np.arange(self.n_channels).reshape(self.channel_shape)
        channels = numbers[tuple(region[axis] for axis in self._channel_axes)]
        by_role = dict(zip(self._roles, region, strict=True))
        frames, *window = (by_role.get(role, slice(0, 1)) for role in "TZYX")
        return np.ravel(channels).tolist(), range(frames.start, frames.stop), tuple(window)

    @property
    def is_lazy(self) -> bool:
        return not isinstance(self.data, np.ndarray)

    @cached_property
    def is_portable(self) -> bool:
        """Whether a cluster's workers can read it for themselves."""
        return self.is_lazy and is_portable(self.data)

    def per_axis(self, zyx: Sequence[int]) -> list[int]:
        """Three numbers for Z, Y and X, as one for each axis; zero for the other axes."""
        return [zyx["ZYX".index(role)] if role in "ZYX" else 0 for role in self._roles]

    def everything(self) -> Window:
        return tuple(slice(0, size) for size in self.shape)

    def _size(self, role: str) -> int:
        return self.shape[self._roles.index(role)] if role in self._roles else 1

    def key(self, block: Block) -> Window:
        """A block's slice along each of the image's axes."""
        by_role = dict(zip("ZYX", block.window, strict=True))
        by_role |= {"T": slice(block.frame, block.frame + 1), "S": slice(0, self.n_samples)}
        indices = np.unravel_index(block.channel, self.channel_shape)
        by_axis = dict(zip(self._channel_axes, map(int, indices), strict=True))
        return tuple(
            slice(by_axis[axis], by_axis[axis] + 1) if axis in by_axis else by_role[role]
            for axis, role in enumerate(self._roles)
        )

    def _standard(self, part: NDArray[Any]) -> NDArray[Any]:
        """A view of a block with axes (sample, Z, Y, X)."""
        present = [role for role in self._roles if role in "SZYX"]
        part = part[tuple(slice(None) if role in present else 0 for role in self._roles)]
        part = part.transpose([present.index(role) for role in "SZYX" if role in present])
        return part[tuple(slice(None) if role in present else None for role in "SZYX")]


def _as_array(data: Any) -> Any:
    if not (hasattr(data, "shape") and hasattr(data, "dtype")) or isinstance(data, np.matrix):
        data = np.asarray(data)
    dtype = np.dtype(data.dtype)
    if dtype.kind not in "uif":
        mend = {
            "b": "a mask has no noise to remove",
            "c": "denoise its magnitude, or its real and imaginary parts",
        }.get(dtype.kind, "pass an array of numbers")
        raise TypeError(f"image: values must be integers or floats, not {dtype}; {mend}")
    if len(data.shape) < 2:
        raise ValueError(f"image: needs at least two axes, but has shape {tuple(data.shape)}")
    if 0 in data.shape:
        raise ValueError(f"image: is empty, with shape {tuple(data.shape)}")
    return data
