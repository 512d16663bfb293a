"""What is fitted for one channel."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import NDArray

from ...algorithms import Fitted, SeriesDenoiser
from ...algorithms.core.inpaint import inpaint
from ...algorithms.core.risk import AROUND
from ...noise import InvalidPixels, NoiseModel
from ...utils.aliases import Mask, Tick, Values
from ...utils.smoothing import quick_mean
from .components import Components
from .measure import find_invalid
from .stabiliser import Stabiliser


@dataclass(frozen=True)
class ChannelModel:
    """The stages that a tile goes through, in their order.

    Attributes
    ----------
    impulse_filter
        None unless the method asked for one.
    invalid
        For each colour, how to tell the pixels that hold no measurement.
    denoiser
        None if there is no noise to remove, or if the method is only an impulse filter.
    conservation
        The radius within which the result's sums are corrected to the raw ones, or 0 for none.
    measured
        The noise that each colour showed, which a user may have overruled. Another image is held
        to it, unless it is empty.
    along, repeats
        For a series denoiser: the axis of its frames, and whether each segment measures the
        noise's level from them.
    """

    impulse_filter: Fitted | None
    invalid: tuple[InvalidPixels, ...]
    stabiliser: Stabiliser
    components: Components
    denoiser: Fitted | None = None
    measured: tuple[NoiseModel, ...] = ()
    conservation: int = 0
    along: Literal["T", "Z"] = "T"
    repeats: bool = False

    @property
    def is_series(self) -> bool:
        return bool(self.denoiser and self.denoiser.method.series)

    @property
    def series_method(self) -> SeriesDenoiser:
        """The denoiser's method, if it `is_series`."""
        assert self.denoiser
        return cast(SeriesDenoiser, self.denoiser.method)

    def at_strength(self, factor: float) -> Self:
        """With the noise taken to be this many times as strong, and nothing learned anew."""
        return replace(self, components=self.components.at_strength(factor))

    def draft(self) -> Self:
        """With a quicker denoiser, or else itself."""
        if not self.denoiser or (quick := self.denoiser.method.draft()) == self.denoiser.method:
            return self
        return replace(self, denoiser=self.denoiser._replace(method=quick))

    def find_invalid(self, values: Values) -> Mask:
        return find_invalid(values, self.invalid, self.stabiliser.noise)

    def to_components(self, values: Values) -> Values:
        return self.components.forward(self.stabiliser.forward(values).values)

    def noise_levels(self, components: NDArray[Any]) -> NDArray[Any]:
        """By how much one unit of these components changes the image, in proportion."""
        if self.stabiliser.maps:  # Quiet places then count as much as loud ones.
            return np.ones_like(components)
        slopes = self.stabiliser.slopes(self.components.backward(components))
        return np.broadcast_to(np.linalg.norm(slopes, axis=0), components.shape)

    def variances(self, components: NDArray[Any]) -> NDArray[Any]:
        """The variance that the noise of these components really has, as a share of 1."""
        if len(self.stabiliser.colours) > 1 or self.stabiliser.maps:
            return np.ones_like(components)
        (colour,), (origin,) = self.stabiliser.colours, self.stabiliser.origin
        means = quick_mean(self.components.backward(components), AROUND) + origin
        return self.stabiliser.noise[colour].stabilised_variance(means).astype(components.dtype)


def filter_impulses(fitted: Fitted, stack: Values, tick: Tick) -> Values:
    """A stack's colours with the pixels replaced that the filter changes."""
    missing = ~np.isfinite(stack)
    if missing.all():
        return stack
    halo, pairs = fitted.method.halo(), zip(stack, missing, strict=True)
    tile = np.array([inpaint(v, m, halo) if m.any() else v for v, m in pairs], np.float32)
    filtered = fitted.method.apply(tile, fitted.state, [], tick)
    return np.where(missing | (filtered == tile), stack, filtered)
