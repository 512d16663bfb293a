"""Noise as a method meets it: stabilised to unit variance, and never quite as it was measured."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from napari_sparse_denoise.noise import UnitNoise

from .specimens import Floats, Random, log_uniform

# The errors of a measured noise level and of a measured correlation.
_LEVEL_ERROR, _LAG_ERROR = 0.05, 0.015
_PHOTONS = np.geomspace(1e-3, 300, 36)
_REACH = 4


def _smear(rng: Random, *, stack: bool) -> Floats:
    """A (Z, Y, X) filter of unit norm, which correlates white noise as some instrument does."""
    lags = np.arange(-_REACH, _REACH + 1)
    kind = rng.choice(["lens", "scanner", "shift", "band", "ramp"], p=[0.5, 0.15, 0.1, 0.15, 0.1])
    radius = np.hypot(*np.meshgrid(*[fft.fftfreq(32)] * 2))
    if kind == "lens":  # Demosaicing, an intensifier, resampling.
        width = log_uniform(rng, 0.4, 1.3)
        plane = np.outer(
            *(np.exp(-((lags / w) ** 2) / 2) for w in width * rng.lognormal(0, 0.1, 2))
        )
        plane[_REACH, _REACH] += rng.exponential(0.3) * (rng.random() < 0.3)
    elif kind == "scanner":  # The amplifier lags, or rings, along the line.
        plane = np.outer(lags == 0, (lags >= 0) * rng.uniform(-0.25, 0.65) ** abs(lags))
    elif kind == "shift":  # Linear interpolation.
        plane = np.outer(*((1 - abs(lags - rng.random())).clip(0) for _ in range(2)))
    else:  # Zero-filled MRI, and CT's ramp filter.
        edge = rng.uniform(0.22, 0.5)
        box = np.outer(*[1 / (1 + (fft.fftfreq(32) / edge) ** 16)] * 2)
        ramp = np.sqrt(radius + 0.01) * np.exp(-((radius / edge) ** 2))
        plane = fft.ifft2(box if kind == "band" else ramp).real[np.ix_(lags, lags)]
    plane = plane.T if rng.random() < 0.5 else plane
    depth = [rng.uniform(0, 0.5), 1, rng.uniform(0, 0.7)] if stack and rng.random() < 0.4 else [1]
    kernel = np.multiply.outer(depth, plane)
    return np.asarray(kernel / np.linalg.norm(kernel), np.float32)


def _filtered(white: Floats, kernel: Floats) -> Floats:
    padded = np.pad(white, [(n // 2, n // 2) for n in kernel.shape], "wrap")
    return np.asarray(signal.fftconvolve(padded, kernel, "valid"), np.float32)


class Detector:
    """Counts photons, each with a gain of its own, and may smear them and add read noise."""

    def __init__(self, rng: Random, *, smeared: bool, stack: bool) -> None:
        self.kernel = _smear(rng, stack=stack) if smeared else np.ones((1, 1, 1), np.float32)
        # A photomultiplier's pulses differ in height, by a gamma distribution of this shape.
        self.pulses = log_uniform(rng, 1.5, 12) if rng.random() < 0.4 else 0
        self.read = log_uniform(rng, 0.1, 3) if rng.random() < 0.6 else 0
        # What a flat area comes to, on average, beyond its transformed brightness.
        flat = np.broadcast_to(
            np.float32(_PHOTONS[:, None, None, None]), (len(_PHOTONS), 3, 24, 24)
        )
        counts = np.array([self._counts(level, rng) for level in flat])
        # The linear part is known to average to zero, and leaving it out steadies the mean.
        rest = self._root(counts) - self._root(flat) - (counts - flat) * 2 / self._root(flat)
        self._bias = ndimage.gaussian_filter1d(rest.mean((1, 2, 3)), 1, mode="nearest")

    def _counts(self, photons: Floats, rng: Random) -> Floats:
        """Their variance is `photons` plus that of the read noise."""
        if self.pulses:
            excess = 1 + 1 / self.pulses
            counts = rng.standard_gamma(
                rng.poisson(photons * excess) * self.pulses, dtype=np.float32
            )
            counts /= self.pulses * excess
        else:
            counts = rng.poisson(photons).astype(np.float32)
        if self.read:
            counts += self.read * rng.standard_normal(counts.shape, np.float32)
        return (
            photons + _filtered(counts - photons, self.kernel) if self.kernel.size > 1 else counts
        )

    def _root(self, counts: Floats) -> Floats:
        return 2 * np.sqrt(np.maximum(counts + np.float32(3 / 8 + self.read**2), 0))

    def photons(self, photons: Floats, rng: Random) -> tuple[Floats, Floats]:
        """The Anscombe transform of an exposure, and its mean over all exposures."""
        bias = np.interp(photons, _PHOTONS, self._bias).astype(np.float32)
        return self._root(self._counts(photons, rng)), self._root(photons) + bias

    def gaussian(self, clean: Floats, rng: Random) -> tuple[Floats, Floats]:
        white = rng.standard_normal(clean.shape, np.float32)
        return clean + (_filtered(white, self.kernel) if self.kernel.size > 1 else white), clean


@cache
def detectors(*, smeared: bool, stack: bool) -> list[Detector]:
    rng = np.random.default_rng([smeared, stack])
    return [Detector(rng, smeared=smeared, stack=stack) for _ in range(400 if smeared else 100)]


def as_measured(
    detector: Detector, noisy: Floats, mean: Floats, rng: Random
) -> tuple[Floats, Floats, UnitNoise]:
    """Perhaps with a camera's stripes, and scaled by a noise level that is slightly off."""
    lags: NDArray[np.floating] = signal.correlate(detector.kernel, detector.kernel)
    # The measured correlation is the same up and down, and left and right.
    lags = (lags + lags[:, ::-1]) / 2
    if lags.size > 1:
        lags = lags + rng.normal(0, _LAG_ERROR, lags.shape)
    if rng.random() < 0.04:
        lags = np.pad(lags, [(0, 0)] + [(16 - n // 2,) * 2 for n in lags.shape[1:]])
        axis, share = rng.integers(1, 3), log_uniform(rng, 0.03, 0.6)
        lines = [
            1 if a == axis or (a == 0 and rng.random() < 0.3) else n
            for a, n in enumerate(noisy.shape)
        ]
        noisy = noisy + np.float32(share**0.5) * rng.standard_normal(lines, np.float32)
        np.moveaxis(lags, axis, -1)[len(lags) // 2, 16] += share
        level = (1 + share) ** 0.5
    else:
        level = 1
    off = level * rng.lognormal(0, _LEVEL_ERROR * (1.5 if lags.size > 1 else 1))
    return noisy / np.float32(off), mean / np.float32(off), UnitNoise(lags / level**2)
