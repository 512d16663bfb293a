"""Progress across the stages and threads of a run, and its cancellation."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple, Self

from ..utils.aliases import Tick


class Progress(float):
    """The share of the whole run that is done, from 0 to 1. `stage` names the current step."""

    stage: str

    def __new__(cls, fraction: float, stage: str = "") -> Self:
        self = super().__new__(cls, fraction)
        self.stage = stage
        return self


ProgressCallback = Callable[[Progress], object]


class Workers(NamedTuple):
    """A run's threads, and what gives the tick of a stage that is some share of the run."""

    pool: Executor
    stage: Callable[[str, float], Tick]


class Tracker:
    """Adds up the ticks of a run's parts for one callback, which is called by one at a time.

    Once the callback has raised, every tick on every thread raises too.
    """

    def __init__(self, callback: ProgressCallback | None) -> None:
        if callback is not None and not callable(callback):
            raise TypeError("progress must be a function that takes the fraction done, or None")
        self._callback = callback
        self._lock = threading.Lock()
        self._done = 0.0
        self._error: BaseException | None = None

    def part(self, stage: str, share: float) -> Tick:
        """The tick of a part that is `share` of the whole run."""
        return partial(self._tick, stage, share, [0.0])

    def abort(self, error: BaseException) -> None:
        """Make the parts that still run stop at their next tick."""
        self._error = self._error or error

    def finish(self) -> None:
        self.part("Done", 2)(1)

    def _tick(self, stage: str, share: float, reached: list[float], fraction: float) -> None:
        with self._lock:
            if self._error is not None:
                raise self._error
            self._done += share * max(0, fraction - reached[0])
            reached[0] = max(reached[0], fraction)
            if self._callback is not None:
                try:
                    self._callback(Progress(min(self._done, 1), stage))
                except BaseException as error:
                    self._error = error
                    raise
