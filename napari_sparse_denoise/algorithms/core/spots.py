"""Giving faint objects back the light that denoising took from them.

A method that minimises the mean error dims a spot that is barely above the noise, because most
such bumps are noise. Where a matched filter shows that one is not, we add the least-squares fit
of a spot to what was removed there, which makes its intensity unbiased.
"""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from ...utils.aliases import Floats, Values
from ...utils.smoothing import gaussian, quick_mean
from ...utils.threads import thread_map

#: A Gaussian's standard deviation along Z, and along Y and X, in pixels.
Shape = tuple[float, float]
_WIDTHS = (0.7, 1, 1.4, 2, 2.8, 5)
_IN_STACKS = {0: (0.7, 1.3, 2.3), 0.9: (0.8, 1.3, 2.3), 2: (1.3, 2.6)}
# A spot must stand above every point of a ring of so many widths, so that no edge or ridge is one.
_RING = 3.385
_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
# A denoiser spreads a spot's light about this far.
_SPREAD = 7


def shapes(spans_depth: bool) -> tuple[Shape, ...]:
    """From a point to a nucleus; in a stack also from one slice thick to several."""
    if spans_depth:
        return tuple((depth, width) for depth, widths in _IN_STACKS.items() for width in widths)
    return tuple((0, width) for width in _WIDTHS)


def reach(kinds: Sequence[Shape]) -> tuple[int, ...]:
    """How far a pixel has any weight in a spot's test: its filter and its ring."""
    depth, width = np.max([(0, 0), *kinds], axis=0)
    return int(np.ceil(2 * depth)), *[int(np.ceil((3 + _RING) * width))] * 2


class Filter(NamedTuple):
    """A matched filter, and the noise that comes through it.

    Attributes
    ----------
    error, skew
        That noise's standard deviation and skewness, where the image's has unit variance.
    spreads
        Two rows: rising backgrounds, and the standard deviation of the image's noise on each. It
        is below 1 where photons are few.
    """

    shape: Shape
    error: float
    skew: float
    spreads: Values

    def smooth(self, image: Floats) -> Floats:
        return smooth(image, self.shape)

    def scores(self, contrasts: Values, backgrounds: Values) -> Values:
        """How many standard errors of Gaussian noise would be as rare.

        Few photons make high peaks commoner than that noise does: this inverts the Cornish-Fisher
        expansion, z + skew (z² − 1) / 6.
        """
        spread = np.interp(backgrounds, *self.spreads)
        heights, skew = contrasts / (self.error * spread), self.skew / spread
        root = np.sqrt(np.maximum(9 + 6 * skew * heights + skew**2, 0))
        return np.asarray((6 * heights + skew) / (3 + root))


class Peaks(NamedTuple):
    """Where they are, how far they stand out, and the amplitude that denoising took from each.

    `heights` are in standard errors, and `scores` are those of `Filter.scores`. `lost` is the share
    of its height that each has lost.
    """

    places: NDArray[np.intp]
    heights: Values
    scores: Values
    missing: Values
    lost: Values


def restore(
    noisy: Floats, estimate: Floats, filters: Sequence[Filter], limits: Values, leeway: float = 0
) -> Floats:
    """What to add to a (Z, Y, X) estimate, for its spots to have their full intensity.

    A spot is given back in part from half a standard error below its filter's limit on, so that
    spots of one brightness do not fall into two classes. One that has lost no more than the
    share `leeway` of its height is left as it is, since that much is mostly its noise; from twice
    that on, it gets all back.
    """

    def through(k: int) -> tuple[Any, ...]:
        filtered, kept = (filters[k].smooth(image) for image in (noisy, estimate))
        places, heights, scores, missing, lost = find_peaks(
            filtered, kept, filters[k], limits[k] - 0.5
        )
        # Twice the logarithm of the odds that it is a spot of this shape.
        odds, share = heights**2 - limits[k] ** 2, np.minimum(scores - limits[k] + 0.5, 1)
        share *= np.clip(lost / leeway - 1, 0, 1) if leeway else 1
        return places, odds, share * missing, np.full(len(scores), k)

    found = zip(*thread_map(through, range(len(filters))), strict=True)
    places, odds, amplitudes, numbers = map(np.concatenate, found)
    # Several filters answer to one spot. The one that fits best counts.
    radii = 1.5 * np.array([f.shape for f in filters])[numbers][:, [0, 1, 1]].clip(0.5)
    a, b = KDTree(places).query_pairs(radii.max(initial=1), output_type="ndarray").T
    distances = np.linalg.norm((places[a] - places[b]) / np.maximum(radii[a], radii[b]), axis=1)
    same = (numbers[a] != numbers[b]) & (distances <= 1)
    amplitudes[np.where(odds[a] < odds[b], a, b)[same]] = 0

    light = np.zeros_like(estimate)
    for k in np.unique(numbers[amplitudes > 0]).tolist():
        points = np.zeros_like(estimate)
        points[tuple(places[numbers == k].T)] = amplitudes[numbers == k]
        light += filters[k].smooth(points)
    return light


def from_around(light: Floats) -> Floats:
    """Light that is added to spots, less the same taken from where denoising had spread it."""
    return light - quick_mean(light, _SPREAD) if light.any() else light


def find_peaks(filtered: Floats, kept: Floats, matched: Filter, least: float) -> Peaks:
    """Those of a filtered image that stand out of its filtered estimate by at least this score."""
    depth, width = matched.shape
    top = np.ones(filtered.shape, bool)
    for axis in range(0 if depth else 1, 3):
        tops, lines = np.moveaxis(top, axis, 0), np.moveaxis(filtered, axis, 0)
        tops[1:] &= lines[1:] >= lines[:-1]
        tops[:-1] &= lines[:-1] >= lines[1:]
    places = np.transpose(np.unravel_index(np.flatnonzero(top), top.shape))
    last, strides = np.array(filtered.shape) - 1, (top[0].size, filtered.shape[-1], 1)

    def highest(image: Floats, offsets: NDArray[np.intp]) -> Any:
        def at(moves: NDArray[np.intp]) -> Any:
            axes = zip(strides, places.T, moves.tolist(), last.tolist(), strict=True)
            return image.take(sum(s * ((p + m).clip(0, end) if m else p) for s, p, m, end in axes))

        return reduce(np.maximum, map(at, offsets))

    ring = np.rint(_RING * width * np.array([0 * _ANGLES, np.sin(_ANGLES), np.cos(_ANGLES)])).T
    values, backgrounds = filtered[*places.T].astype(float), highest(kept, ring.astype(int))
    # At the image's edge the filter is folded back, and averages fewer pixels.
    along = list(map(_energies, filtered.shape, (depth, width, width)))
    energy = np.prod([line[at] for line, at in zip(along, places.T, strict=True)], axis=0)
    usual = np.prod([line.min() for line in along])
    contrasts = (values - backgrounds) * np.sqrt(usual / energy)
    scores = matched.scores(contrasts, backgrounds)
    high = scores > least
    places, contrasts, scores = places[high], contrasts[high], scores[high]
    values, energy = values[high], energy[high]

    near = np.array([bool(depth), *[min(2, round(1.5 * width))] * 2])
    alone = values >= highest(filtered, np.indices(2 * near + 1).reshape(3, -1).T - near)
    taken = np.maximum(values - kept[*places.T], 0)
    columns = places, contrasts / matched.error, scores, taken / energy, taken / contrasts
    return Peaks(*(column[alone] for column in columns))


def smooth(image: Floats, shape: Shape) -> Floats:
    return gaussian(image, (shape[0], shape[1], shape[1]))


@lru_cache(maxsize=256)
def _energies(length: int, width: float) -> Values:
    """The sum of the squares of the filter at each place along an axis."""
    short = min(length, 2 * int(3 * width + 4))
    line = np.sum(ndimage.gaussian_filter(np.eye(short), (0, width), truncate=3) ** 2, axis=1)
    return np.insert(line, short // 2, np.full(length - short, line[short // 2]))
