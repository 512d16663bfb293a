"""Light so dim that its photons stand one by one above the read noise, as on an EMCCD.

Most squares then hold no photon, so the flattest ones show the read noise alone, and each photon
looks like a hot pixel. The photons themselves give the gain. They differ from hot pixels in that
they crowd where the specimen is, and that no specimen is seen between them.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..utils.aliases import Mask, Values
from ..utils.smoothing import box_mean, cell_sums
from .correlation import Correlation
from .evidence import MATERIAL, SIGNIFICANT, Reasons
from .impulses import LEAST_GLOW, TALLEST_PHOTON
from .models import Measurements, NoiseModel
from .photon import PoissonGaussianNoise
from .squares import SIZE, Squares

# In read noises, which reach this height once in three million pixels.
_HEIGHT = 5
# Lower peaks may be no more than the tail of faint spots, or of the floor's own noise.
_LEAST_GAIN = 8
# So many photons give a gain to about a third.
_LEAST_PEAKS = 20
# A usable sensor has a smaller share of hot pixels.
_MOST_HOT = 0.005
# The edges of the cells in which pairs are counted, for spots and for whole cells.
_CELLS = 8, 16, 32
# A sensor's faults may lie together this much more often than by chance, or make so many pairs.
_CROWDED, _LEAST_PAIRS = 0.15, 5
# Multiplying a photon spreads its height by at least this share.
_VARIED = 0.4
# Far above nearly all photons, whose heights are at worst exponential: in medians.
_OUTLIER = 10
# A model with less than this share of the photons' variance has not seen them.
_UNSEEN = 0.4
# Nine photon-lit pixels seldom have less than this share of their expected variance.
_QUIET = 0.1


class _Floor(NamedTuple):
    """The level of pixels that got no light, and their read noise."""

    level: float
    noise: float


class Photons(NamedTuple):
    """Their `law`, if lone pixels are shown to be photons, and whether they `may_be`."""

    law: PoissonGaussianNoise | None = None
    may_be: bool = False


def find_single_photons(blocks: Sequence[Values], model: NoiseModel, reasons: Reasons) -> Photons:
    """Those in (Z, Y, X) blocks that `model` takes for outliers. NaN is left out."""
    floor = _floor(blocks)
    if floor is None:
        return Photons()
    heights = [(block - floor.level) / floor.noise for block in blocks]
    maxima, places = zip(*map(_peaks, heights), strict=True)
    peaks = _not_repeated(maxima, heights)
    crosses = np.hstack(list(map(_crosses, heights, peaks)))
    crosses = crosses[:, ~np.isnan(crosses).any(axis=(0, 2))]
    if crosses.shape[1] <= SIGNIFICANT:
        return Photons()
    typical = np.median(crosses[0, :, 2])
    crosses = crosses[:, crosses[0, :, 2] < _OUTLIER * typical]
    tops = crosses[0, :, 2]
    gain, correlation = _footprint(crosses)
    law = PoissonGaussianNoise(gain=gain * floor.noise, offset=floor.level, read_noise=floor.noise)
    if gain < _LEAST_GAIN or _accounts_for(model, law, typical):
        return Photons()

    question = "Are lone pixels single photons"
    if sum(np.count_nonzero(h < -_HEIGHT) for h in heights) > len(tops) / _OUTLIER:
        reasons.add(question, False, "many are dark")
        return Photons()
    if _shows_specimen(heights, gain):
        reasons.add(question, False, "the specimen is seen between them")
        return Photons()
    share = len(tops) / sum(map(np.count_nonzero, places))
    alone = bool(typical < TALLEST_PHOTON) and _is_blank(heights)
    if correlation and len(tops) >= _LEAST_PEAKS:
        crowding = _crowding(peaks, places)
        evidence = f"they lie together {crowding:.2g}× as often as hot pixels would"
        evidence = evidence if crowding else f"they cover {100 * share:.2g}% of the image evenly"
        if reasons.add(question, bool(crowding or (alone and share > _MOST_HOT)), evidence):
            update = {"correlation": correlation, "measurements": _measure(blocks)}
            return Photons(law.model_copy(update=update), may_be=True)
    if alone and tops.std() > _VARIED * tops.mean():
        evidence = "they vary in height as photons do, and nothing else is seen, so they are kept"
        reasons.add("May lone pixels be all the light", True, evidence)
        return Photons(may_be=True)
    return Photons()


def _floor(blocks: Sequence[Values]) -> _Floor | None:
    """None if it has no noise: the zeros of a photon counter mislead no other estimate."""
    values = np.concatenate([block.ravel()[:: block.size // 20_000 | 1] for block in blocks])
    values = values[~np.isnan(values)]
    if not len(values):
        return None
    # Not a spread below the median alone: many detectors clip there.
    low, middle, high = np.quantile(values, [0.2, 0.45, 0.7])
    core = values[np.abs(values - middle) <= SIGNIFICANT * (high - low) / 1.37]
    return _Floor(core.mean(), core.std()) if len(core) and core.std() else None


def _peaks(heights: Values) -> tuple[Mask, Mask]:
    """Tall maxima whose four corners are dark, and all the places where one could be seen."""
    dark = heights < SIGNIFICANT
    beside = dark[..., 1:-3] & dark[..., 3:-1]
    places = np.zeros(heights.shape, bool)
    places[:, 2:-2, 2:-2] = beside[:, 1:-3] & beside[:, 3:-1]
    peaks = places & (heights > _HEIGHT)
    peaks[peaks] = (_crosses(heights, peaks).argmax(axis=2) == 2).all(axis=0)
    return peaks, places


def _crosses(heights: Values, where: Mask) -> Values:
    """Along Y and along X, the five pixels around each of some: (2, pixels, 5)."""
    z, y, x = (index[:, None] for index in np.nonzero(where))
    steps = np.arange(-2, 3)
    return np.array([heights[z, y + steps, x], heights[z, y, x + steps]])


def _footprint(crosses: Values) -> tuple[float, Correlation | None]:
    """The gain that peaks imply, and their correlation, or None if they may be real points.

    A scanner smears a photon along one axis, but a lens spreads a point along both.
    """
    heights = crosses[0, :, 2]
    # Other photons light the second neighbours as often as the first.
    sides = crosses[..., 1::2] - crosses[..., ::4]
    tails = sides.sum(axis=2)
    weights = heights / (heights @ heights)
    glows = tails @ weights
    errors = np.linalg.norm((tails - glows[:, None] * heights) * weights, axis=1)
    sharp = glows < np.maximum(SIGNIFICANT * errors, LEAST_GLOW / 2)
    # Campbell's theorem: a sum of events has the variance of their squares, and their mean.
    gain = float(heights @ heights / heights.sum())
    if not sharp.any() or glows.max() > 1:
        return gain, None
    # The glow of both sides must be too weak for a real point, and not merely too uncertain.
    glow, error = glows[sharp].mean(), np.linalg.norm(errors[sharp]) / sharp.sum()
    if max(glow, 0) + 2 * error > 2 * LEAST_GLOW:
        return gain, None
    if sharp.all():
        return gain, Correlation()
    axis = int(glows.argmax())
    before, after = weights @ sides[axis]
    energy = 1 + before**2 + after**2
    lags = np.expand_dims([1, min(glows[axis] / energy, 0.5)], 1 - axis)
    return gain * energy / (1 + glows[axis]), Correlation(plane=lags.tolist())


def _accounts_for(model: NoiseModel, law: PoissonGaussianNoise, height: float) -> bool:
    """Whether peaks of this height are no outliers to the model, or it has their variance."""
    half_a_photon = np.array(law.offset + law.gain / 2)
    floor, peak = model.stabilise(law.offset + law.read_noise * np.array([0, height]))
    return bool(
        peak - floor < SIGNIFICANT
        or model.variance(half_a_photon) > _UNSEEN * law.variance(half_a_photon)
    )


def _not_repeated(peaks: Sequence[Mask], heights: Sequence[Values]) -> list[Mask]:
    """The peaks that are dark in a neighbouring plane. A hot pixel is in all of them."""
    new, planes = [], [plane for block in heights for plane in block]
    for number, found in enumerate(plane for block in peaks for plane in block):
        beside = planes[number - 1 if number else min(1, len(planes) - 1)]
        is_other = len(planes) > 1 and beside.shape == found.shape
        new.append(found & ~(beside > SIGNIFICANT) if is_other else found)
    ends = np.cumsum([len(block) for block in peaks])
    return [np.array(new[end - len(block) : end]) for block, end in zip(peaks, ends, strict=True)]


def _shows_specimen(heights: Sequence[Values], gain: float) -> bool:
    """Whether areas of 3 × 3 lit pixels are too smooth to be made of photons of this gain."""
    lit = quiet = 0
    for block in heights:
        whole = box_mean((block > 2).astype(np.float32), 1) > 0.95
        mean, square = (box_mean(power, 1)[whole] for power in (block, block**2))
        lit += len(mean)
        quiet += int(np.sum(square - mean**2 < _QUIET * gain * mean))
    return bool(quiet > lit / 3 + np.sqrt(lit))


def _crowding(peaks: Sequence[Mask], places: Sequence[Mask]) -> float:
    """How many times as often as by chance two peaks lie together, or 0 if that is not clear.

    Planes with a handful each show it only when they are laid over each other.
    """
    views = [list(zip(peaks, places, strict=True))]
    if len({block.shape[1:] for block in peaks}) == 1:
        found, room = (np.concatenate(masks) for masks in (peaks, places))
        views.append([(found.max(axis=0)[None], room.mean(axis=0)[None])])
    ratios = [0.0]
    for view, edge in product(views, _CELLS):
        excess, chance = np.sum([_pairs(*block, edge) for block in view], axis=0)
        # More than the usual errors, as a count of rare pairs has a long tail.
        if excess > max((SIGNIFICANT + 1) * np.sqrt(chance), _CROWDED * chance, _LEAST_PAIRS):
            ratios.append(1 + excess / chance)
    return max(ratios)


def _pairs(peaks: Mask, places: NDArray[Any], edge: int) -> tuple[float, float]:
    """The pairs of peaks that share a cell beyond those of chance, and those of chance."""
    counts, room = (cell_sums(mask.astype(float), edge) for mask in (peaks, places))
    totals, areas = (cells.sum(axis=(1, 2), keepdims=True) for cells in (counts, room))
    shares = room / np.maximum(areas, 1)
    chance = np.sum(totals * (totals - 1) * shares**2)
    excess = np.sum((counts - totals * shares) ** 2 - counts + totals * shares**2)
    return excess / 2, chance / 2


def _is_blank(heights: Sequence[Values]) -> bool:
    """Whether, between the peaks, squares side by side differ no more than their noise does.

    Slower changes may be the detector's own shading.
    """
    scores = []
    for block in heights:
        dark = np.abs(block) < SIGNIFICANT
        sums, counts = (cell_sums(v, SIZE) for v in (np.where(dark, block, 0), dark.astype(int)))
        means, errors = sums / np.maximum(counts, 1), 1 / np.maximum(counts, 1)
        for axis in 1, 2:
            pairs = np.delete(errors, 0, axis) + np.delete(errors, -1, axis)
            scores.append((np.diff(means, axis=axis) ** 2 / pairs).ravel())
    found = np.concatenate(scores)
    return bool(found.sum() < MATERIAL * len(found))


def _measure(blocks: Sequence[Values]) -> Measurements:
    """Plain means over all squares: here the roughest are as much noise as the flattest."""
    squares = Squares.of(blocks)
    if squares is None or squares.shape != (SIZE, SIZE) or len(squares) < _LEAST_PEAKS:
        return Measurements()
    power = squares.coefficients.astype(float) ** 2
    variances = power[:, 1:].mean(axis=1)
    bands = np.array_split(np.argsort(squares.guides), SIZE)
    return Measurements(
        tuple(squares.origin + squares.unit * float(squares.levels[b].mean()) for b in bands),
        tuple(squares.unit**2 * float(variances[b].mean()) for b in bands),
        tuple(map(tuple, (power.mean(axis=0) / variances.mean()).reshape(SIZE, SIZE).tolist())),
    )
