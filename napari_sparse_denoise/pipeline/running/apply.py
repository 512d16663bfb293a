"""The third step: denoising every tile of a region into a sink."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from ...utils.aliases import Values, Window
from ..fitting.channel import ChannelModel
from ..progress import Workers
from ..view.array import Block
from ..view.backing import active_client
from ..view.span import Span
from . import cluster
from .block import check_precision, denoise_block
from .sinks import Sink


def apply(
    models: Mapping[int, ChannelModel],
    span: Span,
    tiles: Sequence[Window],
    sink: Sink,
    workers: Workers,
    share: float,
) -> None:
    """Denoise those tiles of these channels that the sink lacks, as `share` of the run."""
    view, every = sink.view, [Block(channel, tile) for channel in models for tile in tiles]
    blocks = [block for block in every if not sink.has(block)]
    stage = partial(workers.stage, "Denoising")
    stage(share * (1 - len(blocks) / len(every)))(1)

    def put(block: Block, values: Values) -> None:
        if not np.can_cast(view.data.dtype, np.float32):
            check_precision(models[block.channel], values, sink.out.dtype)
        sink.put(block, values)

    if client := active_client():
        waiting = partial(stage(0), 0)
        with closing(cluster.denoise_on(client, models, span, view, blocks, waiting)) as done:
            for block, values in done:
                put(block, values)
                stage(share / len(every))(1)
        return

    def denoise(block: Block) -> None:
        tick = stage(share / len(every))
        tick(0)
        put(block, denoise_block(models[block.channel], span, view, block, tick))
        tick(1)

    # On the pool's threads alone, so that any that runs out of tiles helps with the last ones.
    list(workers.pool.map(denoise, blocks))
