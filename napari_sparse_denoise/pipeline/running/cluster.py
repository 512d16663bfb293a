"""Denoising tiles on the workers of a dask.distributed cluster.

Results come back to the client, which alone writes. So a worker that dies loses only its tiles,
which the scheduler gives to another.
"""

import copy
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from dask.local import get_sync

from ...utils.aliases import Values, Window
from ...utils.threads import current_device, thread_pool
from ..fitting.channel import ChannelModel
from ..view.array import ArrayView, Block
from ..view.backing import files_behind
from ..view.span import Span
from .block import denoise_block, read_window

# Tiles under way for each of the cluster's threads: enough to hide the round trips.
_QUEUED = 3
_POLL_SECONDS = 0.2


def denoise_on(
    client: Any,
    models: Mapping[int, ChannelModel],
    span: Span,
    view: ArrayView,
    blocks: Sequence[Block],
    tick: Callable[[], None],
) -> Generator[tuple[int, Values], None, None]:
    """Yield each block's number and values, in any order, holding only a few at a time."""
    from distributed import wait

    bare = copy.copy(view)
    bare.data = None
    files = files_behind(view.data)[:1] if view.is_portable else []

    def submit(block: Block) -> Any:
        model = models[block.channel]
        key = view.key(block._replace(window=read_window(model, span, view, block)))
        if not view.is_portable:
            part = view.data[key]
            source = part.compute(scheduler=get_sync) if hasattr(part, "dask") else part, key
        elif hasattr(view.data, "dask"):
            source = client.compute(view.data[key]), key
        else:
            source = view.data, view.everything()  # The worker opens the file itself.
        tile = _Tile(model, span, bare, block, current_device())
        return client.submit(_denoise, tile, *source, files, pure=False)

    waiting = enumerate(blocks)
    running: dict[Any, int] = {}
    try:
        while True:
            room = _QUEUED * max(1, sum(client.nthreads().values())) - len(running)
            running |= {submit(block): number for number, block in islice(waiting, max(0, room))}
            if not running:
                return
            tick()
            with suppress(TimeoutError):
                wait(list(running), _POLL_SECONDS, "FIRST_COMPLETED")
            for future in [future for future in running if future.done()]:
                yield running.pop(future), future.result()
    finally:
        client.cancel(list(running))


class _Tile:
    """A task's arguments, in a class that dask does not look into or take apart."""

    def __init__(
        self, model: ChannelModel, span: Span, view: ArrayView, block: Block, device: str
    ) -> None:
        self.parts = model, span, view, block, device


class _Piece:
    """Part of an image, indexed as if it were the whole."""

    def __init__(self, data: Any, key: Window) -> None:
        self._data, self._corner = data, [part.start for part in key]

    def __getitem__(self, key: Window) -> Any:
        pairs = zip(key, self._corner, strict=True)
        return np.asanyarray(self._data[tuple(slice(p.start - c, p.stop - c) for p, c in pairs)])


def _denoise(tile: _Tile, data: Any, key: Window, files: Sequence[Path]) -> Values:
    for path in files:
        if not path.exists():  # zarr would read a store that is not there as zeros.
            raise FileNotFoundError(f"{path}: a worker cannot see it; all need it at this path")
    model, span, view, block, device = tile.parts
    view = copy.copy(view)
    view.data = _Piece(data, key)
    with thread_pool(1, device):
        return denoise_block(model, span, view, block, lambda _: None)
