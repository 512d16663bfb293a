"""The second step: fitting a method to a channel that has been measured."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...algorithms import Fitted, Method, Rival, TrainingSet
from ...algorithms.patchwise import Watch
from ...noise import CurveNoise, NoiseModel, PoissonGaussianNoise, RicianNoise
from ...utils.aliases import Floats, Tick, Values
from ...utils.threads import thread_map
from ...utils.ticks import in_turn
from ..settings import Settings
from ..view.array import ArrayView
from ..view.span import Span
from .channel import ChannelModel, filter_impulses
from .components import Components
from .measure import Measurement, find_invalid
from .runs import as_seen
from .sampling import sample_blocks
from .series_axis import Runs
from .stabiliser import Stabiliser

# The inverse errs by up to a quarter of a photon. This share of the light would matter.
_SHIFT = 0.02
_NARROW, _WIDE = 10, 14


def fit_transforms(measurement: Measurement, settings: Settings) -> ChannelModel:
    """The stages that bring a channel to unit noise. It marks the blocks' invalid pixels as NaN."""
    blocks, invalid, noise = measurement.blocks, measurement.invalid, measurement.noise
    for block in blocks:
        block[find_invalid(block, invalid, noise)] = np.nan
    stabiliser = Stabiliser.fit(blocks, noise)
    correlations = [stabiliser.noise[c].correlation for c in stabiliser.colours]
    stabilised = (stabiliser.forward(block).values for block in blocks)
    components = Components.fit(stabilised, correlations, known=settings.knows_noise)
    components = components.at_strength(settings.strength)
    radius = min(
        filter(None, (_conservation(kind, [b[c] for b in blocks]) for c, kind in enumerate(noise))),
        default=0,
    )
    return ChannelModel(None, tuple(invalid), stabiliser, components, None, tuple(noise), radius)


def _conservation(noise: NoiseModel, blocks: Sequence[Values]) -> int:
    """A narrow radius where photons are few, a wide one where the inverse can still err, or 0.

    The correction brings back the noise of a local mean, so it is no narrower than it need be.
    """
    values = np.concatenate([block.ravel()[::7] for block in blocks])
    invalid = np.isnan(values).mean()
    if invalid == 1 or noise.is_noiseless or not noise.keeps_means:
        return 0
    if noise.level or isinstance(noise, CurveNoise):
        return _NARROW
    # Light also crosses the rim of invalid areas.
    rims = _WIDE if invalid > _SHIFT else 0
    if not isinstance(noise, PoissonGaussianNoise):
        return rims
    dark = np.asarray(np.nanquantile(values, 0.25))
    return _NARROW if noise.variance(dark) < noise.gain**2 / 4 / _SHIFT else _WIDE


def fit(
    method: Method,
    measurement: Measurement,
    settings: Settings,
    tick: Tick,
    *,
    runs: Runs | None,
    clean: Callable[[], list[Values]],
    watch: Watch | None = None,
) -> ChannelModel:
    """`clean` samples the clean examples."""
    if settings.strength != 1 and not settings.fit_hangs_on_strength(method):
        plain = settings.model_copy(update={"strength": 1.0})
        model = fit(method, measurement, plain, tick, runs=runs, clean=clean, watch=watch)
        return model.at_strength(settings.strength)
    blocks, invalid, noise = measurement.blocks, measurement.invalid, measurement.noise
    impulse_filter = None
    if chosen := method.impulse_filter(measurement.impulses):
        first, tick = in_turn(tick, [1, 0 if chosen is method else 2])
        raw = TrainingSet([block.astype(np.float32) for block in blocks])
        impulse_filter = chosen.fit(raw, [], settings.rng(1), first)
        if chosen is method:  # It does nothing else.
            stabiliser = Stabiliser.fit(blocks, noise)
            none = Components(np.zeros((0, len(stabiliser.colours))))
            return ChannelModel(impulse_filter, tuple(invalid), stabiliser, none)
        blocks = thread_map(
            partial(filter_impulses, impulse_filter, tick=lambda _: tick(0)), blocks
        )

    model = fit_transforms(measurement._replace(blocks=blocks), settings)
    model = replace(model, impulse_filter=impulse_filter)
    if not len(model.components):
        return model
    unit_noise = model.components.unit_noise

    def seen(blocks: Sequence[Values]) -> list[Floats]:
        return [model.to_components(block).astype(np.float32) for block in blocks]

    done: list[Fitted] = []

    def by_frames(step: Tick) -> Fitted:
        if not done:
            examples = seen(clean()) or None
            training = TrainingSet(
                seen(blocks),
                examples,
                model.noise_levels,
                watch,
                model.variances,
                measurement.pixels,
            )
            done.append(method.fit(training, unit_noise, settings.rng(1), step))
        return done[0]

    if runs:
        along = replace(model, along=runs.axis, repeats=not settings.knows_noise)
        sample = thread_map(lambda run: as_seen(along, run, lambda: tick(0)), runs.sample())
        training = TrainingSet(sample, None, model.noise_levels, None, model.variances)
        # The repeats measure an MRI's level, high or low. What they leave unexplained is anatomy.
        fallback = not all(isinstance(kind, RicianNoise) for kind in noise)
        rival = Rival(runs.axis, by_frames, fallback) if runs.optional else None
        rng = settings.rng(6)
        if found := method.fit_series(training, runs.geometry, rival, unit_noise, rng, tick):
            return replace(along, denoiser=found)
    return replace(model, denoiser=by_frames(tick))


def sample_examples(
    examples: Sequence[tuple[ArrayView, Span]],
    view: ArrayView,
    channel: int,
    rng: np.random.Generator,
    tick: Tick,
) -> list[Values]:
    """Blocks of the same channel of clean images, or of all their channels if they differ."""
    sources = [
        (clean, c, span)
        for clean, span in examples
        for c in (
            [channel]
            if "C" in clean.axes and clean.channel_shape == view.channel_shape
            else range(clean.n_channels)
        )
    ]
    return [b for source in sources for b in sample_blocks(*source, rng, tick, 1 / len(sources))]
