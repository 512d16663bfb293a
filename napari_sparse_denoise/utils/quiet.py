"""Silencing a library's warnings on one thread.

`warnings.catch_warnings` swaps the filters of the whole process, so two threads that overlap in it
leave the wrong ones behind.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast


class _OnThisThread:
    """Takes the place of a filter's pattern, and matches any message from the making thread."""

    def __init__(self) -> None:
        self.thread: int | None = threading.get_ident()

    def match(self, _: str) -> bool:
        return threading.get_ident() == self.thread


@contextmanager
def ignoring(category: type[Warning] = Warning) -> Iterator[None]:
    """Ignore this thread's warnings. Other threads', and their changes to the filters, stand."""
    pattern = _OnThisThread()
    entry = ("ignore", pattern, category, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, entry)
    try:
        yield
    finally:
        pattern.thread = None
        # Another thread may have put a copy in the list's place since.
        for holder in (filters, cast(Any, warnings.filters)):
            with suppress(ValueError):
                holder.remove(entry)
