"""Denoising one block, as it would be as part of the whole image."""

import math
from typing import Any

import numpy as np

from ...algorithms import Fitted
from ...algorithms.core.inpaint import inpaint
from ...noise.invalid import REACH
from ...utils.aliases import Floats, Mask, Tick, Values, Window
from ...utils.threads import thread_map
from ...utils.ticks import in_turn
from ..fitting.channel import ChannelModel, filter_impulses
from ..fitting.stabiliser import Stabilised
from ..view.array import ArrayView, Block
from ..view.span import Span
from ..view.tiles import align, grow, within
from . import segment
from .conservation import conserve

# Rounding by more than this share of the noise would be the result's largest error...
_MOST_ROUNDING = 0.25
# ...unless neighbours differ by this many times as much, as when the given noise is far too low.
_ROUGH = 100


def windows(
    model: ChannelModel, span: Span, view: ArrayView, block: Block
) -> tuple[Window, Window]:
    """The window that the denoiser sees for a block, and the larger one that is read."""
    first, second = model.impulse_filter, model.denoiser
    filtering = span.place(first.method.halo(), 0) if first else (0, 0, 0, 0)
    halo = span.place(second.method.halo(), 0) if second else filtering
    around = 2 * model.conservation
    # An iterated method's halo has room for that, as its outer part hardly bears on the tile.
    join = np.maximum if second and second.method.iterated else np.add
    reach = join(halo, (0, 0, around, around)).tolist()
    padded = align(
        grow(block.window, reach, view.extent), second.method.alignment() if second else 1
    )
    # An invalid pixel in the halo is filled from a halo further out, and finding it looks further.
    maps = model.stabiliser.maps
    further = REACH + 1 + max((level.reach for level in maps), default=0)
    margins = np.add(halo, (0, 0, further, further)) + (filtering if second else 0)
    outer = grow(padded, margins.tolist(), view.extent)
    return padded, align(outer, math.lcm(*(level.cell for level in maps)))


def read_window(model: ChannelModel, span: Span, view: ArrayView, block: Block) -> Window:
    """All that `denoise_block` reads."""
    if model.is_series:
        return segment.read_window(model, view, block)
    return windows(model, span, view, block)[1]


def denoise_block(
    model: ChannelModel, span: Span, view: ArrayView, block: Block, tick: Tick
) -> Values:
    """Its (colour, T, Z, Y, X) values. Invalid pixels, and alpha, keep theirs.

    For a series, the block's frames are taken as one segment.
    """
    if model.is_series:
        return segment.denoise_segment(model, view, block, tick)
    padded, outer = windows(model, span, view, block)
    wanted, inner, trim = (
        within(span.pick(part), span.pick(whole))
        for part, whole in ((block.window, outer), (padded, outer), (block.window, padded))
    )
    values, masked = view.read(block._replace(window=outer))
    denoised = values[within(block.window, outer)].copy()
    result = span.tile(denoised)[: view.n_colours]
    values[masked] = np.nan
    values = span.tile(values)[: view.n_colours]

    if model.impulse_filter:
        first, tick = in_turn(tick, [1, 2 if model.denoiser else 0])
        values = filter_impulses(model.impulse_filter, values, first)
        np.copyto(result, values[wanted], where=np.isfinite(values[wanted]))
    if not model.denoiser:
        return denoised

    invalid = model.find_invalid(values)
    if not invalid[wanted].all():
        seen, stabilised = _stabilise(model, model.denoiser, values, invalid, inner)
        values, invalid = values[inner][:, trim[1]].copy(), invalid[inner][:, trim[1]]
        method, state = model.denoiser
        changed = method.apply(seen, state, model.components.unit_noise, tick)[:, trim[1]]

        # Slice by slice, as the way back takes many copies.
        def finish(z: int) -> None:
            own = np.s_[:, z : z + 1]
            part = stabilised.part((slice(None), slice(trim[1].start + z, trim[1].start + z + 1)))
            estimate = _restore(model, part, changed[own], values[own], invalid[own])
            plane = (slice(None), slice(None), *trim[2:])
            np.copyto(result[own], estimate[plane], where=~invalid[own][plane])

        thread_map(finish, range(result.shape[1]))
    return denoised


def _stabilise(
    model: ChannelModel, denoiser: Fitted, values: Values, invalid: Mask, inner: Window
) -> tuple[Floats, Stabilised]:
    """The `inner` part of a tile as its denoiser sees it, and its colours at unit noise."""
    method, stabiliser = denoiser.method, model.stabiliser
    measured = np.where(invalid, np.nan, values) if stabiliser.maps else None
    for colour, mask, needed in zip(values, invalid, invalid[inner], strict=True):
        if needed.any():
            colour[...] = inpaint(colour, mask, method.halo())
    if stabiliser.maps:
        stabilised = stabiliser.forward(values, measured).part(inner)
    else:
        stabilised = stabiliser.forward(values[inner])
    seen = np.empty((len(model.components), *stabilised.values.shape[1:]), np.float32)
    for z in range(seen.shape[1]):
        seen[:, z] = model.components.forward(stabilised.values[:, z])
    return seen, stabilised


def _restore(
    model: ChannelModel, stabilised: Stabilised, denoised: Floats, raw: Values, invalid: Mask
) -> Values:
    """The colours of which these are the `denoised` components."""
    stabiliser, components, result = model.stabiliser, model.components, raw.copy()
    change = components.backward(denoised - components.forward(stabilised.values))
    result[stabiliser.colours] = stabiliser.inverse(
        stabilised._replace(values=stabilised.values + change)
    )
    if model.conservation:
        # Even where no photon fell, a little can be put.
        least = 1e-3 * stabiliser.slopes(np.zeros(len(change))) ** 2
        for c, level, floor in zip(stabiliser.colours, stabilised.levels, least, strict=True):
            if stabiliser.noise[c].keeps_means:
                weights = level**2 * (stabiliser.noise[c].variance(result[c]) + floor)
                valid = ~invalid[c]
                result[c] = conserve(raw[c], result[c], weights, valid, model.conservation)
    return result


def check_precision(model: ChannelModel, values: Values, dtype: np.dtype[Any]) -> None:
    """Raise if float32, as the result's type or the impulse filter's, is too coarse for a block."""
    if dtype != np.float32 and not model.impulse_filter:
        return
    for colour in model.stabiliser.colours:
        rows, stabilise = values[colour, ..., ::8, :], model.stabiliser.noise[colour].stabilise
        with np.errstate(invalid="ignore", over="ignore"):
            rounded = rows.astype(np.float32).astype(float)
            lost = np.abs(stabilise(rounded) - stabilise(rows)) > _MOST_ROUNDING
            lost &= _ROUGH * np.abs(rounded - rows) > np.abs(rows - np.roll(rows, 1, axis=-1))
        # Markers of missing data may be huge, but are all alike.
        if len(np.unique(rows[lost])) > max(2, rows.size / 100):
            raise ValueError(
                f"image: float32 cannot hold values near {rows[lost][0]:.3g} as finely as "
                "their noise; subtract their offset, or rescale them"
            )
