"""The first step: a channel's noise, and which of its pixels are invalid."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from ...noise import InvalidPixels, Known, NoiseKind, NoiseModel, estimate, repeats
from ...noise.evidence import Reasons
from ...noise.impulses import find_impulses
from ...utils.aliases import Mask, Tick, Values
from ..settings import Settings
from ..view.array import ArrayView
from ..view.span import Span
from .sampling import sample_blocks, sample_runs

# A pixel this many noise levels away is a no-data marker, and would overflow a patch's energy.
_OUT_OF_RANGE = 1e12
# The frames of each run in which noise is measured.
_REPEATS = 24


class Measurement(NamedTuple):
    """A sample of a channel's stacks, and what it shows of each colour.

    `pixels` counts those of the whole channel. `has_repeats` says that there are frames, and that
    each has noise of its own.
    """

    blocks: list[Values]
    invalid: list[InvalidPixels]
    noise: list[NoiseModel]
    pixels: int
    has_repeats: bool = False

    @property
    def impulses(self) -> float | None:
        """The share of the pixels that are impulses, or None if there is no sign of any."""
        share = max(model.impulses for model in self.noise)
        return share if share or any(rule.stuck for rule in self.invalid) else None


def measure(
    view: ArrayView, channel: int, settings: Settings, span: Span, tick: Tick
) -> Measurement:
    """Noise that the settings give is taken as it is."""
    noise = settings.known_noise(channel, view.n_channels, view.n_colours)
    blocks = sample_blocks(view, channel, span, settings.rng(0), tick)
    colours = [[block[c] for block in blocks] for c in range(view.n_colours)]
    invalid = [InvalidPixels.of(colour) for colour in colours]
    if noise is None:
        noise = [estimate(c, _known(settings), r) for c, r in zip(colours, invalid, strict=True)]
    measurement = Measurement(blocks, invalid, noise, math.prod(view.extent))
    if view.size("T") == 1 or settings.span_time is False:
        return measurement
    return with_repeats(measurement, view, channel, settings, tick)


def with_repeats(
    measurement: Measurement, view: ArrayView, channel: int, settings: Settings, tick: Tick
) -> Measurement:
    """With what runs of frames add to what single ones showed."""
    invalid, noise = measurement.invalid, measurement.noise
    sample = sample_runs(view, channel, _REPEATS, settings.rng(5), tick, 0.5)
    for run in sample:
        run[find_invalid(run, [rule.with_empty_areas() for rule in invalid], noise)] = np.nan
    refined, independent = list(noise), []
    for c, model in enumerate(noise):
        if model.is_noiseless:
            continue
        tick(0)
        runs, reasons = [run[c] for run in sample], Reasons()
        independent.append(
            repeats.are_independent([*map(model.stabilise, runs)], reasons)
            and not repeats.were_interpolated(model, runs, reasons)
        )
        if not settings.knows_noise:
            found = (
                repeats.refine(model, runs, _known(settings), reasons) if independent[-1] else model
            )
            refined[c] = found.with_reasons([*model.reasons, *reasons])
    return measurement._replace(noise=refined, has_repeats=all(independent))


def _known(settings: Settings) -> Known:
    return Known(cast(NoiseKind, settings.noise), settings.modality, settings.remove_stripes)


def measure_blind(
    view: ArrayView, channel: int, settings: Settings, span: Span, tick: Tick
) -> list[NoiseModel]:
    """The noise that a channel shows, whatever the settings say that it is."""
    kind = settings.noise if isinstance(settings.noise, str) else "auto"
    blind = settings.model_copy(update={"noise": kind, "sigma": None})
    return measure(view, channel, blind, span, tick).noise


def find_invalid(
    values: Values, rules: Sequence[InvalidPixels], noise: Sequence[NoiseModel]
) -> Mask:
    """The pixels of a tile's colours that a method must not see, nor change."""
    found = np.stack([rule.find(colour) for colour, rule in zip(values, rules, strict=True)])
    for colour, mask, model in zip(values, found, noise, strict=True):
        if not model.is_noiseless:
            ends = colour.min(where=~mask, initial=np.inf), colour.max(where=~mask, initial=-np.inf)
            with np.errstate(over="ignore", invalid="ignore"):
                if np.abs(model.stabilise(np.array(ends))).max() > _OUT_OF_RANGE:
                    mask |= np.abs(model.stabilise(np.where(mask, np.nan, colour))) > _OUT_OF_RANGE
            if model.impulses:
                mask |= find_impulses(model.unit_variance(np.where(mask, np.nan, colour)))
    return found
