"""The one way in which kernels are compiled."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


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
    return cast(Function, compiled)


class _CompilerWatch(event.Listener):  # type: ignore[misc]
    active = 0
    ended = -math.inf

    def on_start(self, _: object) -> None:
        self.active += 1

    def on_end(self, _: object) -> None:
        self.active = max(0, self.active - 1)
        self.ended = time.monotonic()


_watch = _CompilerWatch()
event.register("numba:compiler_lock", _watch)


def is_compiling() -> bool:
    """Whether numba is compiling or loading kernels, counting the short breaks between two."""
    return _watch.active > 0 or time.monotonic() - _watch.ended < 0.2
