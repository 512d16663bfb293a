"""Threads for batches and tiles. Work is cut up without regard to their number."""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_BAND_PIXELS = 2**16
_local = threading.local()
_ALONE = None, 1, "cpu"


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


class _SerialBlas:
    """Holds BLAS to one thread while any run runs.

    BLAS threads fight with ours and change rounding with their number. The limit is
    process-wide, so overlapping runs must count themselves in and out.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._works = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._works:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._works += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._works -= 1
            if not self._works:
                self._limit.close()


_serial_blas = _SerialBlas()


@contextmanager
def thread_pool(threads: int, device: str = "cpu") -> Iterator[ThreadPoolExecutor]:
    """Give `thread_map` this many threads, and leave none running afterwards."""

    def join() -> None:
        _local.team = pool, threads, device

    with _serial_blas:
        pool = ThreadPoolExecutor(threads, "sparse-denoise", join)
        outer = getattr(_local, "team", _ALONE)
        join()
        try:
            yield pool
        finally:
            _local.team = outer
            pool.shutdown(cancel_futures=True)


def current_device() -> str:
    """Where the run that this thread works for wants the network to go."""
    return getattr(_local, "team", _ALONE)[2]


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``[function(item) for item in items]``, helped by whichever of the run's threads are idle.

    The caller works too, and never waits for a helper that has not started. So maps may nest:
    one large tile uses every core, and many tiles use one each.
    """
    pool, threads, _ = getattr(_local, "team", _ALONE)
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}

    def work() -> None:
        try:
            while True:
                try:
                    number, item = waiting.popleft()
                except IndexError:
                    return
                results[number] = function(item)
        finally:
            waiting.clear()

    # A cancelled helper stays in the pool's queue, where it must not keep the work's arrays alive.
    task = weakref.ref(work)
    count = min(threads, len(items)) - 1
    helpers = [pool.submit(_call, task) for _ in range(count)] if pool else []
    try:
        work()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[number] for number in range(len(items))]


def _call(task: "weakref.ref[Callable[[], None]]") -> None:
    if work := task():
        work()


def by_rows(function: Callable[..., NDArray[Any]], reach: int, *images: NDArray[Any]) -> Any:
    """``function(*images)``, where each row of the result hangs only on those within `reach`.

    It goes in bands, which fit a processor's cache and can be shared out. Rows are the second last
    axis.
    """
    height = images[0].shape[-2]
    count = min(images[0].size // _BAND_PIXELS, height // (8 * reach + 1))
    if count < 2:
        return function(*images)

    def band(rows: slice) -> NDArray[Any]:
        top = max(0, rows.start - reach)
        result = function(*(image[..., top : rows.stop + reach, :] for image in images))
        return result[..., rows.start - top : rows.stop - top, :]

    return np.concatenate(thread_map(band, batches(height, -(-height // (count - count % 2)))), -2)


def batches(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into runs of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
