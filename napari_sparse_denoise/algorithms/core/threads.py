"""Threads for batches and tiles. Work is cut up without regard to their number."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# A pool's own threads see the default, so nested maps run serially and cannot deadlock.
_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


class _SerialBlas:
    """Holds BLAS to one thread while any job runs.

    BLAS threads fight with ours and change rounding with their number. The limit is
    process-wide, so overlapping jobs must count themselves in and out.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._jobs += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._limit.close()


_serial_blas = _SerialBlas()


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Give `thread_map` this many threads, and leave none running afterwards."""
    with _serial_blas:
        pool = ThreadPoolExecutor(threads, thread_name_prefix="sparse-denoise")
        token = _pool.set(pool)
        try:
            yield pool
        finally:
            _pool.reset(token)
            pool.shutdown(cancel_futures=True)


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``[function(item) for item in items]``, on the job's threads if it has any."""
    pool = _pool.get()
    if pool is None or len(items) == 1:
        return [function(item) for item in items]
    return list(pool.map(function, items))


def batches(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into runs of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
