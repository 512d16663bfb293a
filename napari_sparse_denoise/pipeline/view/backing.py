"""The files from which an array reads its values."""

import gc
import io
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import psutil

_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


def holds_zarr(folder: str | Path) -> bool:
    return any(os.path.exists(Path(folder, mark)) for mark in _ZARR_MARKS)  # noqa: PTH110


def files_behind(data: Any) -> list[Path]:
    """Every file and zarr store that `data` names, however deeply, and as it names them.

    A view, a dask graph and an xarray each wrap what they read in a way of their own, and in any
    number of layers. So this follows all references, as the garbage collector does.
    """
    names: set[str] = set()
    seen: dict[int, Any] = {}
    waiting = [data]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str | Path):
            names.add(str(item))
        elif id(item) not in seen:
            seen[id(item)] = item
            waiting += _referents(item)
    names.discard("")
    # os.path gives False for text that cannot be a path, where pathlib raises.
    found = (n for n in names if os.path.isfile(n) or (os.path.isdir(n) and holds_zarr(n)))  # noqa: PTH112, PTH113
    return sorted(map(Path, found))


def _referents(item: Any) -> Iterator[Any]:
    library = str(type(item).__module__).partition(".")[0]
    if isinstance(item, np.ndarray):
        yield item.filename if isinstance(item, np.memmap) and item.filename else item.base
    elif isinstance(item, mmap.mmap):  # It has no name, but keeps its file open.
        yield from (file.path for file in psutil.Process().open_files())
    elif isinstance(item, io.FileIO):
        yield item.name
    elif isinstance(item, FunctionType):
        yield from (item.__closure__, item.__defaults__, item.__code__.co_consts)
        used = map(item.__globals__.get, item.__code__.co_names)
        yield from (value for value in used if not callable(value))
    elif library == "h5py":
        with suppress(AttributeError, ValueError):  # Not an array, or closed.
            yield item.file.filename
    elif not (isinstance(item, type | ModuleType) or library in ("distributed", "logging")):
        yield from gc.get_referents(item)


def active_client() -> Any:
    """The client that dask would compute with, if there is one."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return distributed.default_client()
    return None


def is_portable(data: Any) -> bool:
    """Whether another process, with another working folder, would read the same values."""
    is_handle = str(type(data).__module__).startswith("h5py")
    return not is_handle and all(path.is_absolute() for path in files_behind(data))
