"""An array of any axis order, read and written a block at a time in one standard order."""

import copy
import math
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from dask.local import get_sync
from numpy.typing import NDArray

from ...utils.aliases import Mask, Values, Window
from .axes import check_axes, guess_axes
from .backing import active_client, is_portable
from .lazy import read_part
from .span import BLOCK_AXES, Span

_STANDARD = f"S{BLOCK_AXES}"


class Block(NamedTuple):
    """A (T, Z, Y, X) window of one channel: a range of frames, and a part of each."""

    channel: int
    window: Window


class ArrayView:
    """Presents `data` as channels, each with axes (colour, T, Z, Y, X).

    A channel is one index along every C and Q axis. Bands take the place of T, and any time points
    are then separate images. `data` is only ever sliced, so it may be lazy.
    """

    def __init__(self, data: Any, axes: str | None = None) -> None:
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
        has_bands = "L" in self.axes and self.shape[self.axes.index("L")] > 1
        roles = str.maketrans("LT", "TQ") if has_bands else str.maketrans("L", "Q")
        self._take_roles(self.axes.translate(roles))

    def _take_roles(self, roles: str) -> None:
        #: The axes as blocks and channels have them.
        self.roles = roles
        self._channel_axes = [i for kind in "QC" for i, a in enumerate(roles) if a == kind]
        self.channel_shape = tuple(self.shape[axis] for axis in self._channel_axes)
        self.n_channels = math.prod(self.channel_shape)
        #: Those that are denoised, which alpha is not.
        self.n_colours = min(self.size("S"), 3)
        #: A channel's (T, Z, Y, X) size, and its window.
        self.extent = tuple(map(self.size, BLOCK_AXES))
        self.whole: Window = tuple(slice(0, size) for size in self.extent)

    def size(self, letter: str) -> int:
        return self.shape[self.roles.index(letter)] if letter in self.roles else 1

    def along_depth(self) -> "ArrayView":
        """With T and Z swapped, for a stack that is a movie."""
        view = copy.copy(self)
        view._take_roles(self.roles.translate(str.maketrans("TZ", "ZT")))
        return view

    def anisotropy(self, spacing: Sequence[float] | None) -> float:
        """The Z step as a multiple of the pixel size, given the step along each axis."""
        if spacing is not None and len(spacing) != len(self.shape):
            raise ValueError(f"spacing: give one number for each of the axes {self.axes!r}")
        if spacing is None or "Z" not in self.axes:
            return 1.0
        z, y, x = (spacing[self.axes.index(letter)] for letter in "ZYX")
        return z / math.sqrt(y * x)

    def read(self, block: Block) -> tuple[Values, Mask]:
        """A copy of the block's values, alpha included, and which of them a masked array hides."""
        part = self._standard(self._fetch(block))
        values = np.array(np.ma.getdata(part), np.float64, order="C")
        if part.dtype.itemsize > 4:
            largest = np.abs(values).max(where=np.isfinite(values), initial=0)
            if largest > np.finfo(np.float32).max:
                raise ValueError(f"image: a value of {largest:.3g} is beyond float32; rescale it")
        return values, np.ma.getmaskarray(part)

    def loaded(self, block: Block) -> "ArrayView":
        """The block alone, in memory and in its own type."""
        part = self._standard(self._fetch(block))
        return ArrayView(part, _STANDARD) if "S" in self.axes else ArrayView(part[0], BLOCK_AXES)

    def _fetch(self, block: Block) -> NDArray[Any]:
        part = read_part(self.data, self.key(block))
        if hasattr(part, "compute"):
            here = active_client() and not self.is_portable
            part = part.compute(scheduler=get_sync if here else None)
        return np.asanyarray(part)

    def measurements(self, block: Block, span: Span = Span.FRAME) -> Values:
        """A block's colours along the span's axes, with NaN where masked or not finite."""
        values, hidden = self.read(block)
        values[hidden | ~np.isfinite(values)] = np.nan
        return span.tile(values[: self.n_colours])

    def arrange(self, values: NDArray[Any]) -> NDArray[Any]:
        """A block's (colour, T, Z, Y, X) values, with the array's own axes."""
        sizes = dict(zip(_STANDARD, values.shape, strict=True))
        result = np.empty([sizes.get(letter, 1) for letter in self.roles], values.dtype)
        self._standard(result)[...] = values
        return result

    def like(self, data: Any) -> "ArrayView":
        """Other data with the same axes."""
        return ArrayView(data, self.axes)

    def crop(self, region: Window) -> "ArrayView":
        """A region, one slice for each axis, read into memory."""
        return self.like(np.asanyarray(self.data[region]))

    def masked(self, result: NDArray[Any]) -> NDArray[Any]:
        """A result for the whole array, with its mask if it has one."""
        if np.ma.isMaskedArray(self.data):
            return np.ma.masked_array(result, np.ma.getmaskarray(self.data).copy())
        return result

    def split(self, region: Window) -> tuple[list[int], Window]:
        """The channels and the (T, Z, Y, X) window in a region, which has a slice for each axis."""
        numbers = np.arange(self.n_channels).reshape(self.channel_shape)
        channels = numbers[tuple(region[axis] for axis in self._channel_axes)]
        by_letter = dict(zip(self.roles, region, strict=True))
        return np.ravel(channels).tolist(), tuple(by_letter.get(a, slice(0, 1)) for a in BLOCK_AXES)

    def key(self, block: Block) -> Window:
        """A block's slice along each of the array's axes."""
        by_letter = dict(zip(_STANDARD, (slice(0, self.size("S")), *block.window), strict=True))
        indices = np.unravel_index(block.channel, self.channel_shape)
        by_axis = dict(zip(self._channel_axes, map(int, indices), strict=True))
        return tuple(
            slice(by_axis[axis], by_axis[axis] + 1) if axis in by_axis else by_letter[letter]
            for axis, letter in enumerate(self.roles)
        )

    @property
    def is_lazy(self) -> bool:
        return not isinstance(self.data, np.ndarray)

    @cached_property
    def is_portable(self) -> bool:
        """Whether a cluster's workers can read it for themselves."""
        return self.is_lazy and is_portable(self.data)

    def per_axis(self, tzyx: Sequence[int]) -> list[int]:
        """Numbers for T, Z, Y and X, as one for each axis; zero for the other axes."""
        by_letter = dict(zip(BLOCK_AXES, tzyx, strict=True))
        return [by_letter.get(letter, 0) for letter in self.roles]

    def everything(self) -> Window:
        return tuple(slice(0, size) for size in self.shape)

    def _standard(self, part: NDArray[Any]) -> NDArray[Any]:
        """A view of a block with axes (colour, T, Z, Y, X)."""
        present = [letter for letter in self.roles if letter in _STANDARD]
        part = part[tuple(slice(None) if letter in present else 0 for letter in self.roles)]
        part = part.transpose([present.index(letter) for letter in _STANDARD if letter in present])
        return part[tuple(slice(None) if letter in present else None for letter in _STANDARD)]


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
