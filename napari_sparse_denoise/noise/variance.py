"""Measuring the noise's variance in bands of intensity."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..utils.aliases import Indices, Mask, Values
from .evidence import MATERIAL, SIGNIFICANT
from .squares import Squares

#: Bounds on `Squares.frequency`: what is measured at all, and ever faster parts of that.
_SLOW, FAST, FASTEST, CORNER = 0.2, 0.4, 0.55, 0.65
# So many squares give a fair median.
_PLENTY = 20
_CALMEST = 0.25
# A square of pure noise has no coefficient of more than this many times the mean power, and its
# fast ones have about that mean. So great a share of such squares passes both tests.
_TALLEST, _NOISE_LIKE = 11, 0.55
# A band is pure if this share of it, or of what would pass as pure noise, does pass.
_PURE = 0.6
# A band in which a smaller share of the squares passes is all texture.
_TEXTURED = 0.04
# Noise is safely below this many times the energy of the calmest fifth of the squares.
_BOUND = 1.6
# No law holds, and no texture is kept out, better than this share of the variance.
_SYSTEMATIC = 0.04
# Noise alone gives a square's slow frequencies and its surroundings one unit each.
_CALM, _EDGE = 5, 30


class Band(NamedTuple):
    """The noise in one band of intensity, in the image's units.

    Attributes
    ----------
    level, variance, error
        The band's mean, its noise's variance, and that variance's relative error.
    members
        The squares that it was measured in. With none, the band is all texture, and `variance`
        is only an upper bound.
    pure
        Whether most of the band looks like plain noise, so that it can be believed on its own.
    """

    level: float
    variance: float
    error: float
    members: Indices
    pure: bool


def by_level(squares: Squares) -> list[Indices]:
    """Group squares into bands of intensity, narrow where many lie and in the bright tail."""
    # Sorting by a square's own mean sorts its noise too, which flattens the variance's slope
    # in a dim image. Its surroundings are used instead, as far as they agree with it. In an
    # image of one intensity, though, that noise is all there is to learn a slope from.
    scatter = np.sqrt(_fast_energy(squares) / squares.pixels.shape[1])
    levels = squares.levels
    if levels.var() > 2 * np.mean(scatter**2):
        levels = np.clip(
            squares.guides, levels - SIGNIFICANT * scatter, levels + SIGNIFICANT * scatter
        )
    order = np.argsort(levels, kind="stable")
    ranked = levels[order]
    count = int(np.clip(len(levels) // 120, 1, 24))
    spread = (ranked - ranked[0]) / (ranked[-1 - len(levels) // 500] - ranked[0] or 1)
    place = np.linspace(0, 1, len(levels)) + np.sqrt(np.minimum(spread, 1))
    starts = np.searchsorted(place, np.linspace(0, 2, count + 1)[1:-1])
    # Equal levels stay together.
    return [g for g in np.split(order, np.searchsorted(ranked, ranked[starts])) if len(g)]


def rough_variances(squares: Squares, groups: list[Indices]) -> Values:
    """A first guess for each square, up to a factor, that needs no knowledge of the spectrum.

    Noise gives all of a band's squares much the same energy, and texture does not. An uneven
    band gets a low guess, so that its squares look rough beside those of an even one.
    """
    energy = _fast_energy(squares)
    points = []
    for group in (group[energy[group] > 0] for group in groups):
        if len(group):
            low, middle = np.quantile(energy[group], [0.1, 0.5])
            points.append((squares.levels[group].mean(), low**2 / middle))
    guess = np.interp(squares.levels, *np.transpose(sorted(points))) if points else 0
    return np.where(energy > 0, guess, 0)


def measure_bands(squares: Squares, groups: list[Indices], spectrum: Values) -> list[Band]:
    """Measure each band in those of its squares that look like noise with this `spectrum`.

    Squares are picked by the shape of their spectrum and not by its size, which in Gaussian
    noise is independent of the shape. So the choice does not bias the variance.
    """
    used = squares.frequency > _SLOW
    power = squares.coefficients[:, used] ** 2 / spectrum.ravel()[used].astype(np.float32)
    energy = power.mean(axis=1)
    fast = power[:, squares.frequency[used] > FAST].mean(axis=1)
    fastest = power[:, squares.frequency[used] > FASTEST].mean(axis=1)
    beyond = [power[:, part[used]].mean(axis=1) for part in _outer_halves(squares.frequency)]
    noise_like = (fast >= 0.98 * energy) & (power.max(axis=1) <= _TALLEST * energy)
    kurtosis = squares.kurtosis

    # Slow frequencies and surroundings are not measured, so they can point to flat places freely.
    slow = np.mean(squares.coefficients[:, ~used] ** 2 / spectrum.ravel()[~used], axis=1)
    structure = slow + squares.pixels.shape[1] * squares.surroundings / spectrum.flat[1]

    bands = []
    for group in groups:
        members = group[noise_like[group]]
        if len(members) < max(6, _TEXTURED * len(group)):
            bands.append(_textured_band(squares, group, beyond, fast))
            continue
        # Sparse photons scatter far more from square to square than Gaussian noise does.
        scatter = np.sqrt(max(2, 1.3 * np.median(kurtosis[members]) - 1.7) / used.sum())
        limit = 1 + (SIGNIFICANT + 0.5) * scatter
        purity = len(_lowest_cluster(members, energy, limit)) / len(group) / _NOISE_LIKE
        if len(members) > 2 * _PLENTY:
            most = max(np.median(structure[members]), _CALM * np.median(energy[members]))
            members = members[structure[members] <= most]
        members = _lowest_cluster(members, energy, limit)
        # The fewer squares look like noise, the likelier that those few hold texture too.
        doubt = _SYSTEMATIC / np.clip(purity, 1 / 3, 1)
        error = np.hypot(scatter / np.sqrt(len(members) / 2), doubt)
        level, variance = squares.levels[members].mean(), energy[members].mean(dtype=float)
        # Fine texture fades with frequency, so the fastest ones alone give a second bound.
        calm = group[
            (structure[group] <= structure[members].max())
            & (energy[group] <= 1.5 * limit * variance)
        ]
        variance = min(
            variance,
            fastest[calm].mean(dtype=float) * (1 + SIGNIFICANT * scatter / np.sqrt(len(calm))),
        )
        pure = purity > _PURE and np.median(structure[members]) <= _EDGE * variance
        bands.append(Band(level, variance, error, members, bool(pure)))
    return [
        band._replace(
            level=squares.origin + squares.unit * band.level,
            variance=squares.unit**2 * band.variance,
        )
        for band in sorted(bands, key=lambda band: band.level)
    ]


def calm_variance(squares: Squares) -> tuple[float, float]:
    """An upper bound on white noise's variance, and its relative error.

    It is the energy of the fastest frequencies, in the squares that the others find
    calmest. Squares of 4 × 4 pixels find room between the things in almost any specimen.
    """
    power, fastest = squares.coefficients.astype(float) ** 2, squares.frequency > 0.7
    roughness = power[:, ~fastest] @ squares.frequency[~fastest] ** 2
    # A few dozen values say too little, however calm they are.
    count = max(_CALMEST * len(power), min(len(power), _PLENTY * np.sqrt(squares.overlap)))
    calm = power[np.argsort(roughness, kind="stable")[: int(count)]][:, fastest]
    independent = min(calm.size, power[:, fastest].size / np.sqrt(squares.overlap))
    return squares.unit**2 * float(calm.mean()), float(np.sqrt(2 / independent))


def _outer_halves(frequency: Values) -> tuple[Mask, Mask]:
    return (frequency > FASTEST) & (frequency < CORNER), frequency > CORNER


def _textured_band(
    squares: Squares, group: Indices, beyond: list[NDArray[Any]], fast: NDArray[Any]
) -> Band:
    """A band with no flat square.

    A lens passes no detail at the very fastest frequencies. So where the spectrum levels off
    before them, the noise can still be read there.
    """
    inner, corner = (energy[group] for energy in beyond)
    level = squares.levels[group].mean()
    if len(group) >= _PLENTY and np.median(inner) <= MATERIAL * np.median(corner):
        # The median of a dozen squared normals is 5% below their mean.
        return Band(level, 1.05 * float(np.median(corner)), 3 * _SYSTEMATIC, group, pure=False)
    return Band(level, _BOUND * float(np.quantile(fast[group], 0.2)), np.inf, group[:0], pure=False)


def _fast_energy(squares: Squares) -> NDArray[np.float32]:
    return np.mean(squares.coefficients[:, squares.frequency > FAST] ** 2, axis=1)


def _lowest_cluster(members: Indices, energy: NDArray[Any], limit: float) -> Indices:
    """Texture and impulses only ever add energy: keep what lies within `limit` of the lowest."""
    energies = energy[members]
    mean = np.quantile(energies, 0.25)
    if mean == 0:  # Too few photons to tell one square from another.
        return members
    for _ in range(5):
        kept = energies <= limit * mean
        before, mean = mean, energies[kept].mean()
        if mean == before:
            break
    return members[kept]
