"""A bounded, seeded sample of a channel, to measure and learn from."""

import math

import numpy as np

from ...noise.invalid import in_constant_run
from ...utils.aliases import Tick, Values
from ..view.array import ArrayView, Block
from ..view.span import Span
from ..view.tiles import shuffled_blocks

_SAMPLE_PIXELS = 2**20
# Sparse specimens are mostly padding: look this much further for pixels that hold something.
_SEARCH_FACTOR = 64


def sample_blocks(
    view: ArrayView,
    channel: int,
    span: Span,
    rng: np.random.Generator,
    tick: Tick,
    share: float = 1,
) -> list[Values]:
    """Blocks with colours and then the span's axes, NaN where masked or not finite.

    A small channel is taken whole, and a large one as random blocks, up to `share` of the usual
    sample. Blocks that are all padding are passed over.
    """
    budget, edges = share * _SAMPLE_PIXELS, span.pick(view.extent)
    if math.prod(view.extent) > budget:
        deep = edges[-3] > 4
        if span is Span.RUN:
            edges = (64, 8, 24, 24) if deep else (64, 4, 48, 48)
        else:
            edges = (16, 64, 64) if deep else (4, 128, 128)

    blocks: list[Values] = []
    taken = searched = 0
    for window in shuffled_blocks(view.whole, span, edges, rng):
        tick(0)
        values = view.measurements(Block(channel, window), span)
        searched += values[0].size
        if not (np.isnan(values) | in_constant_run(values)).all():
            blocks.append(values)
            taken += values[0].size
        if taken >= budget or (blocks and searched >= _SEARCH_FACTOR * budget):
            break
    return blocks or [values]
