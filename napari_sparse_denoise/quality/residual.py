"""Whether what was removed looks like the noise.

A filter of least error that passes a share g of a signal of power S in noise of power N removes
(1 − g)²(S + N) = N²/(S + N), which is never more than N. So wherever the residual has more power
than the noise, at any scale, detail was removed with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, stats

from ..noise import PoissonGaussianNoise
from ..utils.aliases import Floats, Mask, Values
from ..utils.smoothing import box_mean, cell_sums
from .intensity_fit import IntensityFit, Piece

#: The edge of the squares in which the map looks for detail, and the margin that a tile needs.
CELL = MARGIN = 16
# The widths of the blurs that part a residual into fine, middle and broad grain.
_BLURS = (1, 2.5, 5)
_LAGS = 6
# How often noise alone marks a square, at one scale, and the noise model's leeway on top.
_CHANCE, _LEEWAY = 1e-4, 1.4
# A pixel counts for at most this many noise levels. In the dark, one photon can be a dozen.
_TALLEST = 5
# The radius of the areas in which noise may have been left, and how near the model theirs must be.
_AROUND, _LIKE = 5, 2.5
#: Below this share of the noise's variance, not most of it was removed.
WEAK = 0.3


@dataclass(frozen=True)
class Residual:
    """How raw less denoised compares with the noise, once any bias is taken out.

    Attributes
    ----------
    variance
        Its variance, as a multiple of the noise's: 0 for an untouched image, a little below 1
        for a good result.
    power
        The same for its fine, middle and broad grain alone, and `power_error` their chance errors.
    autocorrelation, expected_autocorrelation
        Its own and the noise's, along Y and along X, at 0 to 5 pixels.
    structure
        The share of the image in which it is clearly stronger than the noise.
    left
        Of the area in which the raw image is plain noise, the share in which most of that stayed.
    roughness
        The squared steps between neighbours in the result, over those in the raw image.
    """

    variance: float
    power: Values
    power_error: Values
    autocorrelation: Values
    expected_autocorrelation: Values
    structure: float
    left: float
    roughness: float


class ResidualSums(NamedTuple):
    """What tiles add up."""

    pixels: Any
    expected: Any
    lags: Any
    power: Any
    marked: Any
    left: Any
    steps: Any


class ResidualMeter:
    def __init__(self, intensity: IntensityFit) -> None:
        self._intensity, self._noise = intensity, intensity.noise.correlation.unit_noise()
        point = np.pad(np.ones((1, 1, 1), np.float32), [(0, 0), *[(MARGIN, MARGIN)] * 2])
        self._expected = np.array([self._noise.variance_of(band) for band in _bands(point)])
        self._finest = self._noise.variance_of(_finest(point, point > -1))

    def measure(self, piece: Piece) -> tuple[ResidualSums, Floats]:
        """A tile's sums, and its map: above 1 in the squares where detail was removed."""
        intensity, good, inner = self._intensity, piece.good, piece.inner
        levels, spread, residual = self._standardised(piece)

        lags = np.zeros((2, _LAGS))
        beyond = np.pad(residual, [(0, 0), (0, _LAGS), (0, _LAGS)])
        for lag in range(_LAGS):
            for axis, moved in enumerate((beyond[:, lag:], beyond[:, :, lag:])):
                lags[axis, lag] = np.sum(residual[inner] * moved[inner], dtype=float)

        counts = cell_sums(good[inner].astype(np.float32), CELL)
        bands = _bands(residual.clip(-_TALLEST, _TALLEST))
        power = np.array([cell_sums((band * good)[inner] ** 2, CELL) for band in bands])
        power /= self._expected[:, None, None, None]
        limits = _LEEWAY * stats.gamma.isf(_CHANCE, self._freedom / 2, scale=2 / self._freedom)
        evidence = np.max(power / limits[:, None, None, None], axis=0) / CELL**2
        expected = good * intensity.noise.variance_at(levels, piece.level) / spread**2
        # The variance that each place has, if it is all noise.
        finest = [_finest(image, good) ** 2 / self._finest for image in (piece.raw, levels)]
        parts = np.stack([*finest, levels, (spread * residual) ** 2])
        shown, kept, means, removed = box_mean(parts, _AROUND)
        allowed = intensity.noise.variance_at(means, piece.level)
        plain = (good & (shown > allowed / _LIKE) & (shown < allowed * _LIKE))[inner]
        left = (
            plain
            & ((removed < WEAK / 2 * np.minimum(shown, allowed)) & (kept > shown / _LIKE))[inner]
        )
        pairs = good[..., 1:] & good[..., :-1]
        sums = ResidualSums(
            counts.sum(dtype=float),
            expected[inner].sum(),
            lags,
            power.sum(axis=(1, 2, 3), dtype=float),
            counts[evidence > 1].sum(dtype=float),
            np.array([left.sum(), plain.sum()]),
            np.array([np.sum((np.diff(image) * pairs) ** 2) for image in (levels, piece.raw)]),
        )
        return sums, evidence.astype(np.float32)

    def persistence(self, pairs: Sequence[tuple[Piece, Piece]]) -> tuple[float, float]:
        """The share of the noise's power that consecutive frames' residuals share, and its error.

        Noise is new in each frame, so that is detail: a still one, or an event that was drawn out.
        A camera's fixed pattern is as strong at the finest scale, whose share is taken off.
        """
        shares, pixels = [], []
        for pair in pairs:
            good, inner = pair[0].good & pair[1].good, pair[0].inner
            (levels, spread, before), (*_, after) = map(self._standardised, pair)
            if self._intensity.floor_removed:  # What is left of a floor is in every frame too.
                good &= np.abs(levels - pair[0].denoised) < spread / 2
            first, second = (_bands(part.clip(-_TALLEST, _TALLEST)) for part in (before, after))
            shared = (first * second * good)[:, *inner].sum(axis=(1, 2, 3)) / self._expected
            shares.append(shared[1:].mean() - max(shared[0], 0))
            pixels.append(good[inner].sum())
        share = np.sum(shares) / max(1, np.sum(pixels))
        return float(share), float(
            np.sqrt(CELL**2 / self._freedom[1:].mean() / max(1, np.sum(pixels)))
        )

    def _standardised(self, piece: Piece) -> tuple[Values, Values, Floats]:
        """The raw means that the result stands for, their noise, and the residual over it."""
        levels = self._intensity.levels(piece.denoised, piece.level)
        if self._intensity.floor_removed and self._intensity.noise.level:
            # A floor is as uncertain as the level by which it is put back.
            leeway = (_LEEWAY - 1) * np.abs(levels - piece.denoised)
            levels = levels + box_mean(piece.good * (piece.raw - levels), 2).clip(-leeway, leeway)
        spread = self._intensity.spread(_for_spread(self._intensity, levels, piece), piece.level)
        residual = piece.good * (piece.raw - levels) / spread
        return levels, spread, residual.clip(-1e6, 1e6).astype(np.float32)

    def summary(self, tiles: list[ResidualSums]) -> Residual | None:
        """None if there is no noise to compare with."""
        total = ResidualSums(*(sum(values) for values in zip(*tiles, strict=True)))
        if not total.expected:
            return None
        lags = self._noise.covariance((1, _LAGS, _LAGS))[0].reshape(_LAGS, _LAGS)
        return Residual(
            variance=float(total.lags[0, 0] / total.expected),
            power=total.power / total.expected,
            power_error=np.sqrt(2 * CELL**2 / self._freedom / total.pixels),
            autocorrelation=total.lags / (total.lags[0, 0] or 1),
            expected_autocorrelation=np.array([lags[:, 0], lags[0]]),
            structure=float(total.marked / total.pixels),
            left=float(total.left[0] / max(total.left[1], total.pixels / 4)),
            roughness=float(total.steps[0] / total.steps[1]) if total.steps[1] else 1,
        )

    @cached_property
    def _freedom(self) -> Values:
        """For each scale, how many independent values a square of noise holds."""
        noise = self._noise.simulate((1, 20 * CELL, 20 * CELL), np.random.default_rng(0))
        squares = cell_sums(_bands(noise) ** 2, CELL)[..., 1:-1, 1:-1]
        powers = squares.reshape(len(squares), -1).astype(float)
        return 2 * powers.mean(axis=1) ** 2 / powers.var(axis=1)


def _for_spread(intensity: IntensityFit, levels: Values, piece: Piece) -> Values:
    """Below a photon a pixel, the local mean: a trace of a photon would pass for a bright place."""
    noise = intensity.noise
    if not isinstance(noise, PoissonGaussianNoise) or noise.read_noise > noise.gain:
        return levels
    around = box_mean(np.where(piece.good, levels, noise.offset), 2)
    return np.where(noise.variance(around) < noise.gain**2 / 2, around, levels)


def _bands(image: Floats) -> Floats:
    blurs = [
        ndimage.gaussian_filter(image, width, mode="constant", truncate=3, axes=(1, 2))
        for width in _BLURS
    ]
    return -np.diff([image, *blurs], axis=0)


def _finest(image: NDArray[Any], good: Mask) -> Values:
    """Second differences along both axes, and zero beside invalid pixels."""
    image = np.where(good, image, np.nan)
    for axis in (1, 2):
        image = ndimage.correlate1d(image, [1, -2, 1], axis)
    return np.nan_to_num(image)
