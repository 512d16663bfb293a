"""Running one task off the main thread, with progress and a Cancel that stops it."""

import logging
from collections.abc import Callable
from typing import Any

from napari.qt.threading import create_worker
from qtpy.QtCore import QCoreApplication, QTimer

from ...pipeline.progress import Progress, ProgressCallback

_POLL_MS = 100


class Cancelled(Exception):
    """Raised inside a task to stop it."""


class Task:
    """Runs ``work(progress)`` in a napari worker; its callbacks run on the main thread.

    `on_end` is called once with the task's result or the exception that ended it. Exceptions
    travel as values, because napari's workers lose a `RuntimeError` and, on PySide6, add an
    error of their own to any other.
    """

    def __init__(
        self,
        title: str,
        work: Callable[[ProgressCallback], Any],
        on_progress: Callable[[Progress], None],
        on_end: Callable[[Any], None],
    ) -> None:
        self._title, self._work, self._on_progress, self._on_end = title, work, on_progress, on_end
        self._progress = Progress(0, "Starting")
        self._outcome: Any = Cancelled()
        # Polled, so that a task that ticks thousands of times cannot flood the event loop.
        self._timer = QTimer()
        self._timer.timeout.connect(self._poll)
        self._worker = create_worker(self, _start_thread=False)
        self._worker.finished.connect(self._end)
        self._cancelled = False

    def __str__(self) -> str:
        """What napari names as still running when it is asked to close."""
        return self._title

    def __call__(self) -> None:
        try:
            self._outcome = self._work(self._report)
        except Exception as error:
            if not isinstance(error, Cancelled | ValueError | MemoryError | OSError):
                logging.getLogger(__name__).exception("%s failed", self._title)
            # The traceback would keep the unfinished result in memory.
            self._outcome = error.with_traceback(None)

    def start(self) -> None:
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.cancel)
        self._timer.start(_POLL_MS)
        self._worker.start()

    def cancel(self) -> None:
        self._cancelled = True

    @property
    def cancelled(self) -> bool:
        """By the user, or by napari as its window closes."""
        return self._cancelled or bool(self._worker.abort_requested)

    def _report(self, progress: Progress) -> None:
        if self.cancelled:
            raise Cancelled
        self._progress = progress

    def _poll(self) -> None:
        if not self.cancelled:
            self._on_progress(self._progress)

    def _end(self) -> None:
        self._timer.stop()
        if application := QCoreApplication.instance():
            application.aboutToQuit.disconnect(self.cancel)
        outcome, self._outcome = self._outcome, None
        on_end = self._on_end
        # napari keeps every worker until its window closes, and these hold layers and arrays.
        del self._work, self._on_progress, self._on_end
        on_end(Cancelled() if self.cancelled else outcome)
