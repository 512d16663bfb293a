"""Showing an array on disk without reading it all."""

from typing import Any

import dask.array as da
import numpy as np

_CHUNK_EDGE = 4096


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
