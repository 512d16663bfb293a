"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNELS: list[Any] = []


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL, cached on disk where that is possible.

    Never ``parallel=True``: on numba's workqueue layer, the usual one on macOS, that aborts
    the process as soon as napari colours a Labels layer at the same time.

    A kernel cannot allocate: its caller passes in all the memory that it needs. That lets us
    switch off numba's reference counting, whose atomic operations on every array argument
    made sparse coding more than twice as slow.
    """
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "forceinline": True}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No writable cache folder.
        compiled = numba.njit(**options)(function)
    _KERNELS.append(compiled)
    return cast(Function, compiled)


def is_warm() -> bool:
    """Whether this process has compiled kernels, or loaded them from the cache, before."""
    return any(compiled.signatures for compiled in _KERNELS)
