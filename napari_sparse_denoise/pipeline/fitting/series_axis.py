"""Along which axis, if any, a method is offered a channel as a series."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage

from ...algorithms import Geometry, Method
from ...noise.evidence import SIGNIFICANT
from ...utils.aliases import Tick, Values
from ..settings import Settings
from ..view.array import ArrayView, Block
from ..view.span import Span
from ..view.tiles import shuffled_blocks
from .measure import Measurement, with_repeats
from .sampling import sample_runs

#: The frames of each run that a series is tried on.
RUN_FRAMES = 128
# A shorter stack may be one object's depth.
_LEAST_SLICES = 16
_PAIRS, _EDGE = 24, 128
# Of the detail that a slice shares with the next, a movie shares this much with far ones.
_LASTING = 0.5


class Runs(NamedTuple):
    """A series to be tried: its axis, the geometry of its frames, and what samples it.

    If it is `optional`, the image may be denoised as if it were none.
    """

    axis: Literal["T", "Z"]
    geometry: Geometry
    sample: Callable[[], list[Values]]
    optional: bool


def check_series(method: Method, settings: Settings, view: ArrayView) -> None:
    """Raise `ValueError` unless a method that needs a series has one."""
    if method.series and settings.span_time is False:
        raise ValueError(f"span_time: {method.name} always uses time; leave it out")
    if method.series and max(view.extent[:2]) == 1:
        raise ValueError(
            f"axes: {method.name} needs several frames, but {view.axes!r} with shape "
            f"{view.shape} has one; mark an axis as T or L, or choose another method"
        )


def may_use_time(method: Method, settings: Settings) -> bool:
    return method.series or (method.weighs_time and settings.span_time is not False)


def frame_geometry(view: ArrayView, stack: Geometry) -> Geometry:
    """With no time, a series runs along the slices of its `stack`."""
    return stack if view.size("T") > 1 else Geometry((1, *stack.shape[1:]))


def find_runs(
    method: Method,
    settings: Settings,
    view: ArrayView,
    channel: int,
    stack: Geometry,
    measurement: Measurement,
    tick: Tick,
) -> Runs | None:
    """The series that a resolved method is to try, if there is one."""
    if not may_use_time(method, settings):
        return None
    geometry, is_stack = frame_geometry(view, stack), view.size("T") == 1
    optional = not method.series and (is_stack or not settings.span_time)
    if is_stack and optional:
        # ImageJ calls every plain stack Z. One that is to go slice by slice is left to that.
        if not (method.halo()[0] and _looks_like_a_movie(view, channel, settings.rng(7), tick)):
            return None
        measurement = with_repeats(measurement, view.along_depth(), channel, settings, tick)
    if optional and not measurement.has_repeats:
        return None
    frames = view.along_depth() if is_stack else view
    sample = partial(sample_runs, frames, channel, RUN_FRAMES, settings.rng(4), tick, 1.25)
    return Runs("Z" if is_stack else "T", geometry, sample, optional)


def _looks_like_a_movie(
    view: ArrayView, channel: int, rng: np.random.Generator, tick: Tick
) -> bool:
    """Whether fine detail lasts through about half of the slices, which in a volume it does not.

    The distance varies, as a volume that repeats itself in depth is alike at some distances.
    """
    depth = view.size("Z")
    if depth < _LEAST_SLICES:
        return False
    half = (view.whole[0], slice(0, depth // 2), *view.whole[2:])
    near, far = [], []
    for _, (frames, z, *plane) in zip(
        range(_PAIRS), shuffled_blocks(half, Span.FRAME, (1, _EDGE, _EDGE), rng), strict=False
    ):
        tick(0)
        apart = int(rng.integers(round(0.4 * depth), min(depth - z.start, round(0.7 * depth))))
        places = (slice(z.start + lag, z.stop + lag) for lag in (0, 1, apart - 1, apart))
        first, second, third, last = (
            _detail(view.measurements(Block(channel, (frames, place, *plane)))) for place in places
        )
        near.append([np.nansum(first * second), np.nansum(third * last)])
        far.append(np.nansum((first + second) * (third + last)) / 4)
    error = np.std(far, ddof=1) / np.sqrt(len(far))
    # At both ends, or a volume whose first half is empty would be judged by its background.
    shared = np.sqrt(np.prod(np.mean(near, axis=0).clip(0)))
    return bool(np.mean(far) > max(_LASTING * shared, SIGNIFICANT * error))


def _detail(values: Values) -> Values:
    fine, wide = (ndimage.gaussian_filter(values, width, axes=(-2, -1)) for width in (1, 2))
    return np.asarray(fine - wide)
