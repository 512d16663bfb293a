"""The order in time of the planes at one position."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...dataset import even_step
from ..base import library
from .tags import Tags

_INDICES = ("TemporalPositionIndex", "TemporalPositionIdentifier")
# In milliseconds from the start of the series, and from a heartbeat.
_DELAYS = ("FrameReferenceTime", "NominalCardiacTriggerDelayTime", "TriggerTime")
#: Any of these shows that frames follow each other in time.
SIGNS = (*_INDICES, *_DELAYS, "FrameTime", "FrameTimeVector", "TimeSliceVector", "TimeSlotVector")
_DAY = 86_400


class Timing(NamedTuple):
    """What a plane says of when it was taken. A clock is in seconds, and NaN if it is not given."""

    time_point: float
    clocks: tuple[float, ...]
    numbers: tuple[float, ...]


def frame_times(tags: Tags, count: int) -> Any:
    """Those of a cine, in seconds."""
    if (gaps := tags.numbers("FrameTimeVector")) is not None and len(gaps) == count:
        return np.cumsum(gaps) / 1000
    return (tags.number("FrameTime") or np.nan) * np.arange(count) / 1000


def timing(tags: Tags, in_cine: float) -> Timing:
    delays = np.array([tags.number(name) for name in _DELAYS], float) / 1000
    numbers = (tags.number(name) or 0 for name in ("AcquisitionNumber", "InstanceNumber"))
    return Timing(tags.number(*_INDICES) or 0, (in_cine, *delays, _wall_clock(tags)), (*numbers,))


def _wall_clock(tags: Tags) -> float:
    stamp = tags.get("FrameAcquisitionDateTime", "AcquisitionDateTime")
    if stamp is None and (time := tags.get("AcquisitionTime")):
        stamp = f"{tags.get('AcquisitionDate') or '20000101'}{time}".replace(":", "")
    try:
        moment = library("pydicom.valuerep", "medical", "pydicom").DT(str(stamp))
    except ValueError:  # There is none, or an anonymiser has put something else there.
        return np.nan
    since = np.datetime64(moment.replace(tzinfo=None)) - np.datetime64("2000")
    return float(since / np.timedelta64(1, "s"))


def in_order(timings: Sequence[Timing]) -> tuple[list[int], float | None]:
    """The planes' numbers from the earliest on, and the step in seconds if it is even.

    Clocks can disagree: a trigger delay starts anew at each heartbeat. One that runs as the planes
    are numbered is trusted first.
    """
    order = sorted(range(len(timings)), key=lambda i: (timings[i].time_point, timings[i].numbers))
    clocks = np.array([timing.clocks for timing in timings]).T
    wall = clocks[-1]
    if np.ptp(wall) < _DAY:  # Past midnight, under one date or none.
        wall[wall < wall.max() - _DAY / 2] += _DAY
    running = [c for c in clocks if np.isfinite(c).all() and len(np.unique(c)) == len(c)]
    agreeing = [clock for clock in running if (np.diff(clock[order]) > 0).all()]
    indexed = len({timing.time_point for timing in timings}) > 1
    for clock in agreeing or ([] if indexed else running):
        return np.argsort(clock).tolist(), even_step(np.sort(clock))
    return order, None
