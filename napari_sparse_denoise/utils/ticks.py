"""Sharing out a tick among the parts of some work."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .aliases import Tick


def part_of(tick: Tick, index: int, count: int) -> Tick:
    """A tick for one of `count` equal steps of the work."""
    return lambda fraction: tick((index + fraction) / count)


def in_turn(tick: Tick, costs: Sequence[float]) -> list[Tick]:
    """Ticks for steps of the work that follow each other and take these relative times."""
    ends = np.cumsum([0, *costs]) / sum(costs)

    def report(index: int, fraction: float) -> None:
        tick(float(ends[index] + fraction * (ends[index + 1] - ends[index])))

    return [partial(report, index) for index in range(len(costs))]


def shared_by(tick: Tick, count: int) -> list[Tick]:
    """Ticks for `count` equal parts of the work that run at the same time."""
    done = [0.0] * count

    def report(index: int, fraction: float) -> None:
        done[index] = fraction
        tick(sum(done) / count)

    return [partial(report, index) for index in range(count)]
