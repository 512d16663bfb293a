"""What a sample says about a raw image and its result, which every tile is then measured by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import ndimage

from ..noise import NoiseModel
from ..noise.evidence import SIGNIFICANT
from ..utils.aliases import Mask, Values, Window

# Pixels are sorted into bands by the brightness around them. Their own would sort their noise too.
_SURROUNDINGS = 3
_MOST_BANDS = 10
# A variance is taken as at least this share of the mean one, or a stray photon would look huge.
_LEAST_VARIANCE = 0.1


class Piece(NamedTuple):
    """A (Z, Y, X) tile of one colour with its margin. `inner` is the key of the tile itself.

    `good` marks the pixels that hold a measurement and a result. The others are zero. `level` is
    that of the noise, if it varies.
    """

    raw: Values
    denoised: Values
    good: Mask
    inner: Window
    level: Any = 1.0

    def around(self, width: float = _SURROUNDINGS) -> Values:
        """The result's mean brightness around each pixel."""
        centre = self.denoised[self.good].mean() if self.good.any() else 0
        sums = np.array([(self.denoised - centre) * self.good, self.good], np.float32)
        total, weight = ndimage.gaussian_filter(sums, width, truncate=3, axes=(2, 3))
        return centre + total.astype(float) / np.maximum(weight, 1e-6)


@dataclass(frozen=True)
class IntensityFit:
    """How a result's intensities relate to the raw ones, in one colour of one channel.

    Attributes
    ----------
    floor_removed
        Whether the result is the true signal of an MRI, which lies below the raw mean.
    gain, offset
        The line that takes the result to the raw values. It is allowed for before the residual is
        compared with the noise, so that a bias does not also pass for lost detail.
    least_variance
        The smallest variance to divide by.
    edges
        The brightnesses of the result that part the bands.
    likeness
        The correlation of the raw image's local brightness with the result's, if both have any.
    """

    noise: NoiseModel
    floor_removed: bool
    gain: float
    offset: float
    least_variance: float
    edges: Values
    likeness: float | None

    @classmethod
    def fit(cls, noise: NoiseModel, sample: Sequence[Piece]) -> Self:
        rows = (
            np.broadcast_arrays(
                p.raw, p.denoised, p._replace(denoised=p.raw).around(), p.around(), p.level
            )
            for p in sample
        )
        parts = [np.stack(row)[:, p.good] for row, p in zip(rows, sample, strict=True)]
        if not parts:
            return cls(noise, False, 1, 0, 1, np.zeros(0), None)
        raw, denoised, around_raw, around, level = np.hstack(parts)
        lifted = _lifted(noise, denoised, level)
        lift = lifted - denoised
        floor_removed = bool(lift @ (raw - denoised) > lift @ lift / 2)
        denoised = lifted if floor_removed else denoised

        variance = float(noise.variance(raw).mean()) or float(1e-4 * raw.var()) or 1.0
        centred = around - around.mean()
        by_raw, by_denoised = centred @ raw, centred @ denoised
        # A flat image has no slope to measure.
        varied = (
            min(by_raw, by_denoised) > 0 and by_raw**2 > centred @ centred * len(raw) * variance
        )
        gain = float(by_raw / by_denoised) if varied else 1.0
        low, high = np.quantile(around, [0.002, 0.998])
        count = int(np.clip(2 * gain * (high - low) / np.sqrt(variance), 1, _MOST_BANDS))
        edges = np.linspace(low, high, count + 1)[1:-1]
        offset = float(raw.mean() - gain * denoised.mean())
        chance = sorting_noise(noise) * np.sqrt(noise.variance_at(around_raw, level).mean())
        likeness = _likeness(around_raw, around, chance)
        return cls(noise, floor_removed, gain, offset, _LEAST_VARIANCE * variance, edges, likeness)

    def comparable(self, denoised: Values, level: Any) -> Values:
        """The raw mean that a result stands for, where the noise has this level."""
        return _lifted(self.noise, denoised, level) if self.floor_removed else denoised

    def levels(self, denoised: Values, level: Any) -> Values:
        """As `comparable`, with any bias taken out."""
        return self.gain * self.comparable(denoised, level) + self.offset

    def spread(self, means: Values, level: Any) -> Values:
        """The noise's standard deviation at these means, but never near zero."""
        least = self.least_variance * level**2
        return np.sqrt(np.maximum(self.noise.variance_at(means, level), least))

    @property
    def grain(self) -> float:
        """How many pixels count as one in a mean, as they share their noise."""
        return max(1, float(self.noise.correlation.unit_noise().autocovariance.sum()))


def _likeness(raw: Values, denoised: Values, chance: float) -> float | None:
    """Of local means. Noise gives the raw ones a standard deviation of `chance`."""
    least = max(SIGNIFICANT * chance, raw.std() / 4)
    if min(raw.std(), denoised.std()) > least > 0:
        return float(np.corrcoef(raw, denoised)[0, 1])
    return None


def _lifted(noise: NoiseModel, signals: Values, level: Any) -> Values:
    return signals if noise.keeps_means else np.asarray(level * noise.mean(signals / level))


def sorting_noise(noise: NoiseModel, width: int = _SURROUNDINGS) -> float:
    """The share of the noise's level that is left in the brightness by which pixels are sorted."""
    point = np.pad(np.ones((1, 1, 1)), [(0, 0), *[(3 * width,) * 2] * 2])
    weights = ndimage.gaussian_filter(point, width, truncate=3, axes=(1, 2))
    return noise.correlation.unit_noise().variance_of(weights) ** 0.5
