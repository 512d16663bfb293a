"""What every noise model can do, and the simplest one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ..utils.aliases import Values
from ..utils.text import format_number
from .correlation import Correlation
from .level import Level, background

#: Stabilised counts vary less than this below a photon a pixel, and are far from Gaussian.
FEW_PHOTONS = 0.7


class Measurements(NamedTuple):
    """What a model was fitted to.

    `variances` were measured at the intensities `levels`. `spectrum` is the variance of each
    8×8 DCT frequency in the flattest squares, relative to a pixel's. Its first entry, the
    squares' mean, is not measured. All three are empty for a small image. `reasons` has a sentence
    for each test that led to the model. `is_lower_bound` says that there may be more noise, which
    could not be told from the specimen.
    """

    levels: tuple[float, ...] = ()
    variances: tuple[float, ...] = ()
    spectrum: tuple[tuple[float, ...], ...] = ()
    reasons: tuple[str, ...] = ()
    is_lower_bound: bool = False


class NoiseModel(BaseModel, ABC):
    """The noise of one channel, in the image's units. ``str`` gives it in plain words.

    Attributes
    ----------
    correlation
        How it is correlated between pixels.
    level
        None if the noise is as strong in every place, slice and frame. Otherwise the rest of the
        model holds where `level_map` is 1.
    impulses
        The share of pixels that the detector made isolated outliers, such as hot pixels.
    corrections
        Pairs of an intensity and what to add to it after inverting. Averaging stabilised values
        shifts them by an amount that depends on the noise's whole distribution. Where a
        detector departs from the model's, the difference is measured in flat areas.
    measurements
        The evidence, for a model that was estimated.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    #: False if denoising is meant to take a floor off the image's means.
    keeps_means: ClassVar[bool] = True

    correlation: Correlation = Correlation()
    level: Level | None = None
    impulses: float = Field(0, ge=0, le=1)
    corrections: tuple[tuple[float, float], ...] = ()
    measurements: Measurements | None = Field(None, repr=False, exclude=True)

    def __str__(self) -> str:
        impulses = [f"hot pixels: {100 * self.impulses:.2g}% of all"] if self.impulses else []
        uneven = []
        if self.level:
            span = f"{self.level.lowest:.2g}× to {self.level.highest:.3g}×"
            uneven = [f"uneven, from {span} that by place, slice or frame"]
        return "; ".join([self._summary(), *uneven, *self.correlation.findings(), *impulses])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self}>"

    @property
    def is_noiseless(self) -> bool:
        """Whether there is nothing to remove."""
        return False

    @property
    def reasons(self) -> tuple[str, ...]:
        """For a model that was estimated, a sentence on each test that led to it."""
        return self.measurements.reasons if self.measurements else ()

    def with_reasons(self, reasons: Sequence[str]) -> Self:
        """A copy whose `reasons` are these."""
        measurements = self.measurements or Measurements(is_lower_bound=True)
        explained = measurements._replace(reasons=tuple(reasons))
        return self.model_copy(update={"measurements": explained})

    @abstractmethod
    def variance(self, levels: Values) -> Values:
        """The variance of pixels whose noisy values average to `levels`."""

    def level_map(self, values: Values) -> Values:
        """How many times as strong as the model says the noise is, at each pixel of an image.

        The last two axes are Y and X. NaN is left out.
        """
        values = np.asarray(values, float)
        if self.level is None:
            return np.ones(values.shape)
        return self.level.measure(values, self.measurable_variance)

    def variance_at(self, means: Values, level: Any) -> Values:
        """`variance`, where the noise has this level."""
        return np.asarray(level**2 * self.variance(self.at_unit_level(means, level)))

    def measurable_variance(self, means: Values, level: Any) -> Values:
        """`variance_at` over the level squared, or NaN where a few pixels cannot show it."""
        return np.asarray(self.variance_at(means, level) / level**2)

    def at_unit_level(self, values: Values, level: Any) -> Values:
        """Values whose noise has this level, scaled to obey the model. 1 / level undoes it."""
        return np.asarray(values / level)

    def mean(self, signals: Values) -> Values:
        """What the noisy values of pixels with these true intensities average to."""
        return signals

    def simulate(self, signals: Values, rng: np.random.Generator) -> Values:
        """Noisy values for true (Z, Y, X) intensities, with no impulses."""
        draw = self.correlation.unit_noise().simulate(signals.shape, rng)
        return signals + np.sqrt(self.variance(signals)) * draw

    @abstractmethod
    def stabilise(self, values: Values) -> Values:
        """Transform noisy values so that their noise has unit variance."""

    def stabilised_variance(self, means: Values) -> Values:
        """The variance of stabilised values that have these means. No transform makes it just 1."""
        return np.ones(np.shape(means))

    def unit_variance(self, values: Values) -> Values:
        """As `stabilise`, for (…, Y, X) values, and allowing for a level that varies."""
        if self.level is None:
            return self.stabilise(values)
        level = self.level_map(values)
        own, wide = (self.at_unit_level(v, level) for v in (values, background(values)))
        return self.stabilise(own) - self.stabilise(wide)

    def invert(self, means: Values) -> Values:
        """The true intensities whose stabilised noisy values have these means."""
        values = self._invert(means)
        if not self.corrections:
            return values
        return values + np.interp(values, *np.transpose(sorted(self.corrections)))

    @abstractmethod
    def _invert(self, means: Values) -> Values: ...

    @abstractmethod
    def _summary(self) -> str: ...


class GaussianNoise(NoiseModel):
    """Noise of the same standard deviation, `sigma`, at every intensity."""

    sigma: float = Field(ge=0)

    @property
    def is_noiseless(self) -> bool:
        return not self.sigma

    def variance(self, levels: Values) -> Values:
        return np.full(np.shape(levels), self.sigma**2)

    def stabilise(self, values: Values) -> Values:
        return values / self.sigma

    def _invert(self, means: Values) -> Values:
        return means * self.sigma

    def _summary(self) -> str:
        return (
            f"Gaussian noise, σ = {format_number(self.sigma)}"
            if self.sigma
            else "No measurable noise"
        )


def look_up(x: Values, xs: Values, ys: Values) -> Values:
    """`np.interp`, but going on along the first and last segments."""
    first, last = (np.diff(ys) / np.diff(xs))[[0, -1]]
    return (
        np.interp(x, xs, ys) + first * np.minimum(x - xs[0], 0) + last * np.maximum(x - xs[-1], 0)
    )
