"""Showing and reading parts of an array on disk."""

import itertools
import math
from typing import Any

import dask.array as da
import numpy as np

from ...utils.aliases import Window

_CHUNK_EDGE = 4096
# The bytes of a chunk that takes longer to unpack than to ask for.
_LARGE_CHUNK = 2**22


def read_part(data: Any, key: Window) -> Any:
    """``data[key]``, for slices within its shape. A zarr array's large chunks are read one by one.

    zarr would unpack them all at once, on threads of its own that each go on holding that memory.
    """
    is_zarr = str(type(data).__module__).startswith("zarr.")
    if not is_zarr or math.prod(data.chunks) * data.dtype.itemsize < _LARGE_CHUNK:
        return data[key]
    result = np.empty([part.stop - part.start for part in key], data.dtype)
    cuts = (
        itertools.pairwise([p.start, *range(p.start + edge - p.start % edge, p.stop, edge), p.stop])
        for p, edge in zip(key, data.chunks, strict=True)
    )
    for ends in itertools.product(*cuts):
        place = (slice(a - p.start, b - p.start) for (a, b), p in zip(ends, key, strict=True))
        result[*place] = data[*itertools.starmap(slice, ends)]
    return result


def as_dask(data: Any, axes: str) -> Any:
    """Anything that can be sliced, as a dask array that reads a plane at a time."""
    chunks = tuple(_CHUNK_EDGE if letter in "YXS" else 1 for letter in axes)
    meta = np.empty((0,) * len(chunks), data.dtype)
    return da.from_array(_Sliced(data), chunks, name=False, meta=meta, fancy=False)


class _Sliced:
    """Lets dask index with integers an array that takes only slices."""

    def __init__(self, data: Any) -> None:
        self._data, self.shape, self.dtype = data, data.shape, data.dtype
        self.ndim = len(data.shape)

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        window = tuple(part if isinstance(part, slice) else slice(part, part + 1) for part in key)
        single = tuple(slice(None) if isinstance(part, slice) else 0 for part in key)
        return np.asarray(self._data[window])[single]
