"""The one way in which kernels are compiled."""

import gc
import hashlib
import math
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "forceinline": True,
    "no_cfunc_wrapper": True,
}


@cache
def source_digest(folder: Path) -> str:
    """A digest of the Python files in a folder and those within it."""
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL, cached on disk where that is possible.

    Never ``parallel=True``: on numba's workqueue layer, the usual one on macOS, that aborts
    the process as soon as napari colours a Labels layer at the same time.

    A kernel cannot allocate: its caller passes in all the memory that it needs. That lets us
    switch off numba's reference counting, whose atomic operations on every array argument
    made sparse coding more than twice as slow.
    """
    # numba's cache watches only a kernel's own file, not those of the kernels and constants that
    # it inlines. It files the code under the function's name, so that is made to say all.
    function.__qualname__ += f"_{source_digest(Path(__file__).parents[1])[:8]}"
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No writable cache folder.
        compiled = numba.njit(**_OPTIONS)(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A part of kernels, which Python must never call. With no way in, it compiles sooner."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


class _CompilerWatch(event.Listener):  # type: ignore[misc]
    """Counts the compilations under way, and pauses the cyclic garbage collector during them.

    The compiler makes so many objects that the collector would take a seventh of the first run.
    """

    def __init__(self) -> None:
        self.active, self.ended = 0, -math.inf
        self._lock, self._was_collecting = threading.RLock(), False

    def on_start(self, _: object) -> None:
        with self._lock:
            if not self.active:
                self._was_collecting = gc.isenabled()
                gc.disable()
            self.active += 1

    def on_end(self, _: object) -> None:
        with self._lock:
            if self.active == 1 and self._was_collecting:
                gc.enable()
            self.active = max(0, self.active - 1)
            self.ended = time.monotonic()


_watch = _CompilerWatch()
event.register("numba:compiler_lock", _watch)


def is_compiling() -> bool:
    """Whether numba is compiling or loading kernels, counting the short breaks between two."""
    return _watch.active > 0 or time.monotonic() - _watch.ended < 0.2
