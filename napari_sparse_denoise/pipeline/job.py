"""Running the fit and the tiles, on threads or on a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from functools import partial
from typing import cast

import dask.threaded
import numpy as np

from ..algorithms import Method, Samples, Tick
from ..algorithms.base import in_turn
from ..algorithms.core.linalg import Floats
from ..algorithms.core.threads import thread_map, thread_pool
from ..algorithms.patchwise import Watch
from ..noise import Gaps, NoiseKind, NoiseModel, Values, estimate
from . import cluster
from .backing import active_client
from .channel import Channel, Mender, find_gaps
from .image import Block, Image
from .progress import ProgressCallback, Tracker
from .sampling import sample_blocks
from .settings import Settings
from .sinks import Sink
from .stabiliser import Stabiliser
from .tiles import tiles_of


class Job:
    """One call's threads and progress. Get one from `start`."""

    def __init__(self, settings: Settings, pool: Executor, tracker: Tracker) -> None:
        self._settings, self._pool, self._tracker = settings, pool, tracker

    @classmethod
    @contextmanager
    def start(cls, settings: Settings, progress: ProgressCallback | None) -> Iterator["Job"]:
        tracker = Tracker(progress)
        with thread_pool(settings.n_threads) as pool:
            try:
                yield cls(settings, pool, tracker)
            except BaseException as error:
                tracker.abort(error)
                raise
        tracker.finish()

    def using(self, settings: Settings) -> "Job":
        """A job with other settings, on the same threads and progress."""
        return Job(settings, self._pool, self._tracker)

    def part(self, stage: str, share: float) -> Tick:
        """The tick of a part that is `share` of the whole job."""
        return self._tracker.part(stage, share)

    def measure(
        self, image: Image, channel: int
    ) -> tuple[list[Values], list[Gaps], list[NoiseModel]]:
        """A channel's sample, and the gaps and noise model of each of its colours."""
        settings = self._settings
        noise = settings.known_noise(channel, image.n_channels, image.n_colours)
        tick = self.part("Measuring the noise", 0)
        blocks = sample_blocks(image, channel, self._rng(0), tick)
        colours = [[block[c] for block in blocks] for c in range(image.n_colours)]
        gaps = [Gaps.of(colour) for colour in colours]
        if noise is None:
            kind = cast(NoiseKind, settings.noise)
            noise = [estimate(colour, kind, g) for colour, g in zip(colours, gaps, strict=True)]
        return blocks, gaps, noise

    def measure_anew(self, image: Image, channel: int) -> list[NoiseModel]:
        """The noise that a channel shows, whatever the settings say that it is."""
        kind = self._settings.noise if isinstance(self._settings.noise, str) else "auto"
        blind = self._settings.model_copy(update={"noise": kind, "sigma": None})
        return self.using(blind).measure(image, channel)[2]

    def fit(
        self,
        method: Method,
        image: Image,
        channels: Sequence[int],
        training: Sequence[Image] = (),
        share: float = 1,
        watch: Watch | None = None,
    ) -> list[Channel]:
        """Fit these channels, as `share` of the job. Each is fitted as if it were alone."""

        def fit_one(channel: int) -> Channel:
            blocks, gaps, noise = self.measure(image, channel)
            tick = self.part("Learning", share / len(channels))
            mender = None
            impulses = max(model.impulses for model in noise)
            if (impulses or any(g.stuck for g in gaps)) and (chosen := method.mender(impulses)):
                first, tick = in_turn(tick, [1, 2])
                raw = Samples([block.astype(np.float32) for block in blocks])
                mender = Mender(chosen, chosen.learn(raw, [], self._rng(1), first))
                blocks = thread_map(partial(mender.mend, tick=lambda _: tick(0)), blocks)
            if not method.raw_values:
                for block in blocks:
                    block[find_gaps(block, gaps, noise)] = np.nan
            known = self._settings.knows_noise
            stabiliser = Stabiliser.fit(blocks, noise, self._settings.strength, known=known)
            state = {}
            if method.raw_values or len(stabiliser.mixing):
                examples = self._sample_training(training, image, channel, tick)
                noisy, clean = (_as_seen(method, stabiliser, b) for b in (blocks, examples))
                samples = Samples(noisy, clean or None, stabiliser.noise_levels, watch)
                state = method.learn(samples, stabiliser.unit_noise, self._rng(1), tick)
            tick(1)
            return Channel(stabiliser, tuple(gaps), state, mender, tuple(noise))

        return thread_map(fit_one, channels)

    def apply(
        self, method: Method, fitted: Mapping[int, Channel], sink: Sink, share: float = 1
    ) -> None:
        """Denoise what the sink still lacks of its region, as `share` of the job."""
        image = sink.image
        channels, frames, window = image.split(sink.region)
        tiles = tiles_of(window, method.halo(), self._settings.tile_size)
        every = [Block(c, frame, tile) for c in channels for frame in frames for tile in tiles]
        blocks = [block for block in every if not sink.has(block)]
        part = partial(self.part, "Denoising")
        part(share * (1 - len(blocks) / len(every)))(1)

        def put(block: Block, values: Values) -> None:
            if not np.can_cast(image.data.dtype, np.float32):
                fitted[block.channel].check_precision(method, values, sink.out.dtype)
            sink.put(block, values)

        if client := active_client():
            waiting = partial(part(0), 0)
            with closing(
                cluster.denoise_on(client, method, fitted, image, blocks, waiting)
            ) as done:
                for block, values in done:
                    put(block, values)
                    part(share / len(every))(1)
            return

        def denoise(block: Block) -> None:
            tick = part(share / len(every))
            tick(0)
            put(block, fitted[block.channel].denoise(method, image, block, tick))
            tick(1)

        graph = {("tile", i): (partial(denoise, block),) for i, block in enumerate(blocks)}
        dask.threaded.get(graph, list(graph), pool=self._pool)

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, purpose])

    def _sample_training(
        self, training: Sequence[Image], image: Image, channel: int, tick: Tick
    ) -> list[Values]:
        """Blocks of the same channel of clean images, or of all their channels if they differ."""
        sources = [
            (clean, c)
            for clean in training
            for c in (
                [channel]
                if "C" in clean.axes and clean.channel_shape == image.channel_shape
                else range(clean.n_channels)
            )
        ]
        rng = self._rng(2)
        return [
            block
            for clean, c in sources
            for block in sample_blocks(clean, c, rng, tick, 1 / len(sources))
        ]


def _as_seen(method: Method, stabiliser: Stabiliser, blocks: Sequence[Values]) -> list[Floats]:
    seen = blocks if method.raw_values else map(stabiliser.forward, blocks)
    return [block.astype(np.float32) for block in seen]
