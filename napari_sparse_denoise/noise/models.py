"""What every noise model can do, and the simplest one."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ..utils.aliases import Values
from ..utils.text import format_number
from .correlation import Correlation


class Measurements(NamedTuple):
    """What a model was fitted to.

    `variances` were measured at the intensities `levels`. `spectrum` is the variance of each
    8×8 DCT frequency in the flattest squares, relative to a pixel's. Its first entry, the
    squares' mean, is not measured.
    """

    levels: tuple[float, ...]
    variances: tuple[float, ...]
    spectrum: tuple[tuple[float, ...], ...]


class NoiseModel(BaseModel, ABC):
    """The noise of one channel, in the image's units. ``str`` gives it in plain words.

    Attributes
    ----------
    correlation
        How it is correlated between pixels.
    impulses
        The share of pixels that are isolated outliers, such as hot pixels.
    corrections
        Pairs of an intensity and what to add to it after inverting. Averaging stabilised values
        shifts them by an amount that depends on the noise's whole distribution. Where a
        detector departs from the model's, the difference is measured in flat areas.
    measurements
        The evidence, for a model that was estimated.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    correlation: Correlation = Correlation()
    impulses: float = Field(0, ge=0, le=1)
    corrections: tuple[tuple[float, float], ...] = ()
    measurements: Measurements | None = Field(None, repr=False, exclude=True)

    def __str__(self) -> str:
        impulses = [f"impulses in {100 * self.impulses:.2g}% of pixels"] if self.impulses else []
        return "; ".join([self._summary(), *self.correlation.findings(), *impulses])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self}>"

    @property
    def is_noiseless(self) -> bool:
        """Whether there is nothing to remove."""
        return False

    @abstractmethod
    def variance(self, levels: Values) -> Values:
        """The variance of pixels whose noisy values average to `levels`."""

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
