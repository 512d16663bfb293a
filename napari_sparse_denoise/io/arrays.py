"""Arrays on disk that are read and written a piece at a time."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil
from numpy.typing import NDArray

from ..utils.aliases import Window


@dataclass(frozen=True)
class RawArray:
    """Plain values in a file, in C order.

    It is mapped anew for each access, so that what was touched does not add up in our memory.
    """

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int = 0

    def __post_init__(self) -> None:
        if self.path.stat().st_size < self.offset + nbytes(self):
            raise ValueError("the file is cut short")

    @classmethod
    def create(cls, path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Self:
        size = math.prod(shape) * dtype.itemsize
        with path.open("wb") as file:
            file.truncate(size)
            # Writing to a mapped hole on a full disk kills the process, where this raises.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
        return cls(path, shape, dtype)

    def __getitem__(self, key: Window) -> NDArray[Any]:
        return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape)[key])

    def __setitem__(self, key: Window, values: NDArray[Any]) -> None:
        np.memmap(self.path, self.dtype, "r+", self.offset, self.shape)[key] = values


@dataclass(frozen=True)
class RawPlanes:
    """Plain planes that lie anywhere in any files.

    `files` has, for each index along the leading axes, a number in `paths`, and `offsets` the
    plane's place in that file.
    """

    paths: tuple[Path, ...]
    files: NDArray[np.intp]
    offsets: NDArray[np.intp]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, key: Window) -> NDArray[Any]:
        leading = self.files.ndim

        def plane(index: tuple[int, ...]) -> NDArray[Any]:
            place = self.paths[self.files[index]], self.shape[leading:], self.dtype
            return RawArray(*place, int(self.offsets[index]))[key[leading:]]

        return gathered(self, key, leading, plane)


def gathered(
    data: Any, key: Window, leading: int, read: Callable[[tuple[int, ...]], NDArray[Any]]
) -> NDArray[Any]:
    """``data[key]``, from the part that `read` gives for each index along the leading axes."""
    ranges = [range(size)[part] for size, part in zip(data.shape, key, strict=True)]
    values = np.empty([len(indices) for indices in ranges], data.dtype)
    for place in np.ndindex(values.shape[:leading]):
        values[place] = read(tuple(r[i] for r, i in zip(ranges, place, strict=False)))
    return values


class Calibrated:
    """A polynomial of stored values, lowest power first. Integers stay so if they fit 16 bits."""

    def __init__(self, data: Any, coefficients: Sequence[float]) -> None:
        self._data, self._coefficients, self.shape = data, list(coefficients), tuple(data.shape)
        stored = np.dtype(data.dtype)
        self.dtype = np.result_type(stored, np.float32)
        if stored.kind in "iu" and all(float(c).is_integer() for c in coefficients):
            ends = self._apply(np.array([np.iinfo(stored).min, np.iinfo(stored).max]))
            if len(coefficients) == 2 and -(2**15) <= ends.min() <= ends.max() < 2**15:
                self.dtype = np.dtype(np.int16)

    def __getitem__(self, key: Window) -> NDArray[Any]:
        return self._apply(np.asarray(self._data[key])).astype(self.dtype)

    def _apply(self, stored: NDArray[Any]) -> NDArray[Any]:
        return np.polynomial.polynomial.polyval(stored.astype(float), self._coefficients)


def calibrated(data: Any, offset: Any, factor: Any) -> Any:
    """``offset + factor * data``, worked out as it is read. Either may be None."""
    line = [float(np.squeeze(v)) for v in (offset or 0, 1 if factor is None else factor)]
    return data if line == [0, 1] else Calibrated(data, line)


class Transposed:
    """``data.transpose(order)`` for any array that can be sliced."""

    def __init__(self, data: Any, order: Sequence[int]) -> None:
        self._data, self._order, self._back = data, list(order), np.argsort(order).tolist()
        self.shape, self.dtype = tuple(data.shape[i] for i in order), np.dtype(data.dtype)

    def __getitem__(self, key: Window) -> NDArray[Any]:
        return np.asarray(self._data[tuple(key[i] for i in self._back)]).transpose(self._order)

    def __setitem__(self, key: Window, values: NDArray[Any]) -> None:
        self._data[tuple(key[i] for i in self._back)] = values.transpose(self._back)


def loaded(data: Any) -> NDArray[Any]:
    """All the values of any array that can be sliced."""
    return np.asarray(data[(slice(None),) * len(data.shape)])


def nbytes(data: Any) -> int:
    return math.prod(data.shape) * np.dtype(data.dtype).itemsize


def check_memory(size: int) -> None:
    """Refuse at once to read whole what the system would kill us for later."""
    if size > psutil.virtual_memory().available:
        raise MemoryError(
            f"it is read whole, which needs {size / 1e9:,.1f} GB, more than is free; "
            "convert it to a format that is streamed, such as OME-Zarr"
        )


def pieces(data: Any, edges: Sequence[int]) -> Iterator[NDArray[Any]]:
    """An array in reading order, in pieces with these last edges and one along the others."""
    edges = [1] * (len(data.shape) - len(edges)) + list(edges)
    for index in np.ndindex(*(-(-n // edge) for n, edge in zip(data.shape, edges, strict=True))):
        key = tuple(slice(i * edge, (i + 1) * edge) for i, edge in zip(index, edges, strict=True))
        yield np.ascontiguousarray(data[key])
