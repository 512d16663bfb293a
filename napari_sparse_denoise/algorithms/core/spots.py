"""Giving faint spots back the light that denoising took from them.

A method that minimises the mean error dims a spot that is barely above the noise, because most
such bumps are noise. Where a matched filter shows that one is not, we add the least-squares fit
of a spot to what was removed there, which makes its intensity unbiased.
"""

import numpy as np
from scipy import ndimage

from ...noise import UnitNoise
from ...utils.aliases import Floats, Values

# Of a diffraction-limited spot that is well sampled, in pixels along Z, Y and X.
_WIDTHS = np.array([1, 1.3, 1.3])
# A spot must stand above every point of this ring, so that edges and ridges are not spots.
_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_RING = np.rint(4.4 * np.array([np.sin(_ANGLES), np.cos(_ANGLES)])).astype(int)
# In noise levels. Gaussian noise has a peak this high at a few pixels in a million.
_SIGNIFICANCE = 4.5


def reach(spans_depth: bool) -> tuple[int, ...]:
    """How far a pixel bears on a spot's test and its light: the filter twice, and the ring."""
    depth, width, _ = (2 * np.rint(3 * _WIDTHS)).astype(int).tolist()
    # Along Z the filter's weight has faded within half of that.
    return depth // 2 if spans_depth else 0, *[width + int(_RING.max())] * 2


def least_height(residual: Values, noise: UnitNoise, spans_depth: bool) -> float:
    """How far a filtered peak must stand out, given a sample of the noise's values."""
    template = _smooth(np.pad(np.ones((1, 1, 1), np.float32), 4), spans_depth)
    level = np.sqrt(noise.variance_of(template))
    # Few photons make high peaks commoner than a Gaussian does (the Cornish-Fisher expansion).
    # Filtering averages the skew away, the less so the more the noise is correlated.
    skew = max(0.0, np.sum(residual**3) / max(1, len(residual)))
    skew *= min(1, level * np.sum(template**3) / np.sum(template**2) ** 2)
    return float(level * (_SIGNIFICANCE + skew * (_SIGNIFICANCE**2 - 1) / 6))


def restore(noisy: Floats, estimate: Floats, height: float, spans_depth: bool) -> Floats:
    """A (Z, Y, X) estimate in which bright spots above `height` have their full intensity."""
    filtered, kept = _smooth(noisy, spans_depth), _smooth(estimate, spans_depth)
    peaks = np.nonzero(filtered == ndimage.maximum_filter(filtered, (1 + 2 * spans_depth, 5, 5)))
    z, y, x = peaks
    rows = np.clip(y + _RING[0][:, None], 0, noisy.shape[1] - 1)
    columns = np.clip(x + _RING[1][:, None], 0, noisy.shape[2] - 1)
    contrast = filtered[peaks] - kept[z, rows, columns].max(axis=0)
    # At the image's edge the filter is folded back, and averages fewer pixels.
    lines = map(_energies, noisy.shape, _WIDTHS * (spans_depth, 1, 1))
    energy, usual = np.prod(
        [(line[at], np.full(len(at), line.min())) for line, at in zip(lines, peaks, strict=True)],
        axis=0,
    )
    spots = contrast > height * np.sqrt(energy / usual)
    if not spots.any():
        return estimate
    missing = np.zeros_like(estimate)
    missing[peaks] = spots * np.maximum(filtered[peaks] - kept[peaks], 0) / energy
    return estimate + _smooth(missing, spans_depth)


def _smooth(image: Floats, spans_depth: bool) -> Floats:
    return ndimage.gaussian_filter(image, _WIDTHS * (spans_depth, 1, 1), truncate=3)


def _energies(length: int, width: float) -> Values:
    """The sum of the squares of the filter at each place along an axis."""
    short = min(length, 16)
    line = np.sum(ndimage.gaussian_filter(np.eye(short), (0, width), truncate=3) ** 2, axis=1)
    return np.insert(line, short // 2, np.full(length - short, line[short // 2]))
