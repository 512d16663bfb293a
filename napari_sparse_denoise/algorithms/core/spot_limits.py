"""How high a peak must stand to be a spot, going by the image's own peaks.

Dark peaks are as common as bright ones in noise, so they count the false ones among them, as
decoys do in proteomics [1]. Where faint spots abound, the limit falls to the height at which a peak
is as likely to be one as not. Otherwise it stays where noise all but never reaches.

The noise of few photons is skewed, and has more bright peaks than dark ones. There the decoys are
also those of the same noise with its pixels shuffled.

[1] J. Elias and S. Gygi, "Target-decoy search strategy", Nature Methods 4, 2007.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...noise import UnitNoise
from ...noise.evidence import SIGNIFICANT
from ...utils.aliases import Floats, Values
from ...utils.smoothing import quick_mean
from ...utils.threads import thread_map
from .spots import Filter, Shape, find_peaks, smooth

# The chance that a pixel of noise alone is taken for a spot of one shape.
_FALSE_RATE = 1e-6
# In standard errors. Below this, noise has peaks all over.
_LOWEST = 2.5
# Bright peaks per decoy at the lowered limit, and how far below that it is then put. The ring that
# a spot must stand above keeps most false ones out.
_ODDS, _MARGIN = 1.5, 0.3
# Beyond this `jump`, the expansion is too rough to set bright peaks against dark ones.
_SKEWED = 0.25
# One or two photons in the dark score less than this, and are no spot however many there are.
_PHOTONS = 3.8
_BACKGROUND = 7

#: A noisy (Z, Y, X) sample, with NaN where it is invalid, and its estimate.
Piece = tuple[Floats, Floats]


class _Census(NamedTuple):
    """The scores of one filter's bright peaks, and its usual and its lowered limit.

    `spots` is how many the lowered one finds, or 0 if it gains nothing beyond chance.
    """

    scores: Values
    usual: float
    lowered: float
    spots: int


def fit_filters(
    pieces: Sequence[Piece],
    noise: UnitNoise,
    spreads: Values,
    shapes: Sequence[Shape],
    rng: np.random.Generator,
    lowest: float = 0,
) -> Values:
    """For each shape, its `Filter`'s error and skew, and the score that makes a spot.

    Abundant spots take that score no lower than `lowest`.
    """
    pieces = [(np.where(np.isnan(noisy), estimate, noisy), estimate) for noisy, estimate in pieces]
    jump = photon_height(np.concatenate([(noisy - estimate).ravel() for noisy, estimate in pieces]))
    filters = [_filter(shape, noise, jump, spreads) for shape in shapes]
    shuffled = [_shuffled(*piece, rng) for piece in pieces] if jump > _SKEWED else []
    if not any(depth for depth, _ in shapes):
        pieces, shuffled = _stacked(pieces), _stacked(shuffled)
    found = thread_map(partial(_census, pieces, shuffled), filters)
    limits: list[float] = [census.usual for census in found]
    count = max(census.spots for census in found)
    # Shuffling undoes any correlation, so nothing counts the false peaks of such skewed noise.
    if count and not (shuffled and noise.autocovariance.size > 1):
        # The lens gives an image's spots one shape: that under which they stand highest.
        own = int(np.argmax([np.sort(c.scores)[-count:].sum() if c.spots else 0 for c in found]))
        limits[own] = max(found[own].lowered - _MARGIN, _PHOTONS if shuffled else 0, lowest)
    return np.array([(f.error, f.skew, limit) for f, limit in zip(filters, limits, strict=True)])


def plain_filters(
    noise: UnitNoise, shapes: Sequence[Shape], jump: float = 0
) -> tuple[list[Filter], Values]:
    """The filters and their limits with no census of spots. `jump` is the `photon_height`."""
    even = np.array([[0.0], [1.0]])
    return [_filter(s, noise, jump, even) for s in shapes], np.array([*map(_usual, shapes)])


def photon_height(residual: Floats) -> float:
    """The noise's third moment over its variance, which is about that where photons are few."""
    squares = residual.astype(float) ** 2
    second, third = np.sum(squares), np.sum(squares * residual)
    return max(0.0, float(third / (second or 1)))


def filtered_noise(
    weights: NDArray[np.floating], noise: UnitNoise, jump: float
) -> tuple[float, float]:
    """The σ and skew of noise with photons of height `jump`, once filtered with `weights`."""
    error = float(np.sqrt(noise.variance_of(weights)))
    # Filtering averages the skew away, the less so the more the noise is correlated.
    return error, jump * min(1.0, error * float(np.sum(weights**3) / np.sum(weights**2) ** 2))


def _usual(shape: Shape) -> float:
    """The density of high peaks in a smooth Gaussian field, solved for their height."""
    return float(np.sqrt(2 * np.log(0.15 / shape[1] ** 2 / _FALSE_RATE)))


def _filter(shape: Shape, noise: UnitNoise, jump: float, spreads: Values) -> Filter:
    radii = np.ceil(3 * np.array(shape)[[0, 1, 1]]).astype(int)
    template = smooth(np.pad(np.ones((1, 1, 1), np.float32), np.c_[radii, radii]), shape)
    return Filter(shape, *filtered_noise(template, noise, jump), spreads)


def _shuffled(noisy: Floats, estimate: Floats, rng: np.random.Generator) -> Piece:
    """A background with no spots, and on it the residual, shuffled among places as bright."""
    background = quick_mean(estimate, _BACKGROUND)
    ranks = np.argsort(background, axis=None)
    others = np.concatenate([rng.permutation(part) for part in np.array_split(ranks, 32)])
    result = background.copy()
    result.flat[ranks] += (noisy - estimate).flat[others]
    return result, background


def _stacked(pieces: Sequence[Piece]) -> list[Piece]:
    """Those of one size as the slices of one piece, which filters of planes take in one go."""
    by_size = defaultdict(list)
    for piece in pieces:
        by_size[piece[0].shape[1:]].append(piece)
    return [
        (np.concatenate(a), np.concatenate(b))
        for a, b in (zip(*same, strict=True) for same in by_size.values())
    ]


def _census(pieces: Sequence[Piece], shuffled: Sequence[Piece], matched: Filter) -> _Census:
    def scores(pairs: Sequence[Piece], sign: int, through: Filter) -> Values:
        return np.concatenate(
            [find_peaks(sign * a, sign * b, through, _LOWEST).scores for a, b in pairs]
        )

    def filtered(pairs: Sequence[Piece]) -> list[Piece]:
        return [(matched.smooth(noisy), matched.smooth(estimate)) for noisy, estimate in pairs]

    own = filtered(pieces)
    levels, spreads = matched.spreads
    inverted = matched._replace(skew=-matched.skew, spreads=np.array([-levels, spreads])[:, ::-1])
    bright, nulls = scores(own, 1, matched), [scores(own, -1, inverted)]
    usual = _usual(matched.shape)
    if shuffled:
        nulls.append(scores(filtered(shuffled), 1, matched))
        usual = max(usual, nulls[-1].max(initial=0))

    limits = np.arange(usual, _LOWEST, -0.05)
    targets, *decoys = (np.sum(s[:, None] > limits, axis=0) for s in (bright, *nulls))
    more, false = targets - targets[0], _ODDS * np.max([d - d[0] for d in decoys], axis=0)
    best = int(np.argmax(more - false))
    clear = more[best] - false[best] > SIGNIFICANT * np.sqrt(more[best] + false[best])
    # Most of the spots must stand a standard error clear of the lowest peaks. Otherwise they are
    # the tips of a texture, chosen by their noise, and giving them back would make them too bright.
    excess = targets - np.max(decoys, axis=0)
    clear &= 2 * excess[limits >= _LOWEST + 1][-1:].sum() > excess[best]
    return _Census(bright, usual, limits[best], int(targets[best]) if clear else 0)
