"""Measuring how noise is correlated, from its spectrum in the flattest squares.

Even those hold some specimen, at slow frequencies. So the fast frequencies, which a specimen
hardly reaches, decide whether the noise is correlated at all, and bound it at the slow ones.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from ..utils.aliases import Mask, Values
from .correlation import Correlation
from .evidence import MATERIAL, SIGNIFICANT, Reasons
from .squares import SIZE, Squares, correlate, cosines

_V, _U = np.indices((SIZE, SIZE))  # Frequency down the rows, and along them.
_RADIUS = np.hypot(_U, _V)
_SLOW = _RADIUS < 2.5
_MIDDLE = ~_SLOW & (_RADIUS < 5.8)
_FASTEST = _RADIUS > 7.5
# How far the slow frequencies of noise alone rise above a bell curve, and those of shading.
_ABOVE_BELL, _SHADING = 1.15, 1.7
# The skewness of crowded spots, where Gaussian noise has none.
_SKEWED = 0.17
# The middle frequencies over the fastest, if most of the variance is in blobs.
_BLOBBY = 2.5
# How much the blobs' share varies between the squares of a specimen. In noise it is twofold.
_PATCHY = 6
# Bands that are equally strong in white noise.
_PAIRS = (
    ((_RADIUS >= 4) & (_RADIUS < 6), _FASTEST),
    ((_U >= 5) & (_V <= 2), (_V >= 5) & (_U <= 2)),
)
_LEAST_DEPTH_CORRELATION = 0.1
# The kurtosis of a square that holds no more than three photons.
_LONE = 17


def measure_spectrum(squares: Squares, variances: Values) -> tuple[Values, int]:
    """The 8×8 spectrum of the flattest squares, relative to `variances`, and their number."""
    lit = variances > 0
    power = squares.coefficients[lit] ** 2 / variances[lit, None].astype(np.float32)
    surroundings = squares.surroundings[lit] / variances[lit]
    count = int(np.clip(800, 0.08 * len(power), 0.6 * len(power)))
    # A lone photon's place sets all its coefficients at once, so choosing by some would bias the
    # rest. Nor is there need to: such a square holds no specimen.
    lone = squares.kurtosis[lit] > _LONE
    if lone.mean() > 0.5:
        shapes = power[lone] / power[lone].mean(axis=1, keepdims=True)
        spectrum = shapes.mean(axis=0, dtype=float) * power[lone].mean(dtype=float)
        return (spectrum + 1e-6 * spectrum.mean()).reshape(SIZE, SIZE), int(lone.sum())
    telling = (1 / (1 + (_RADIUS.ravel() / 3) ** 2)).astype(np.float32)
    spectrum = np.median(power[:: len(power) // 1000 + 1], axis=0) * 2 + 1e-6
    for _ in range(2):
        terms = power * (telling / spectrum)
        nearby = 8 * np.log1p(SIZE**2 * surroundings / spectrum[[1, SIZE]].mean())
        roughness = terms.sum(axis=1) + nearby.astype(np.float32)
        # Each frequency is measured in the squares that all the others find flat.
        chosen = roughness[:, None] - terms <= np.partition(roughness, count)[count]
        spectrum = np.sum(np.minimum(power, 12 * spectrum) * chosen, axis=0) / chosen.sum(axis=0)
        spectrum += 1e-6 * spectrum.mean() + 1e-12
    return spectrum.reshape(SIZE, SIZE).astype(float), count


class SpectrumFit(NamedTuple):
    """The correlation of what flat squares hold, of the noise in that, and the noise's share.

    `textured` says that even those squares hold texture that cannot be told from noise.
    """

    seen: Correlation
    noise: Correlation
    share: float = 1
    textured: bool = False


def fit_spectrum(
    squares: Squares, spectrum: Values, count: int, stripy: Sequence[bool], reasons: Reasons
) -> SpectrumFit:
    """The correlation within a plane, from a spectrum measured in `count` of the squares.

    `stripy` says whether the detector offsets rows, and columns.
    """
    # The relative error of a band of a dozen frequencies.
    error = np.sqrt(2 / 12 / (count / max(3, squares.overlap / 2)))
    spectrum = spectrum.copy()
    stripes = []
    for lines, offset in zip((spectrum, spectrum.T), stripy, strict=True):
        # Stripes along rows are constant along them, and white across them.
        beside = lines[3:, 1] * np.clip(lines[3:, 1].sum() / lines[3:, 2].sum(), 1, 2) ** (1 / 3)
        excess = np.mean(lines[3:, 0] - beside)
        striped = offset and excess > (MATERIAL - 1 + SIGNIFICANT * error) * beside.mean()
        stripes.append(excess / SIZE if striped else 0.0)
        if striped:
            lines[1:, 0] = lines[1:, 1] * beside.sum() / lines[3:, 1].sum()

    def describe(spectrum: Values) -> tuple[Correlation, float]:
        lags = np.full((1, 1), spectrum[_RADIUS >= 4].mean())
        if not _is_white(spectrum, error):
            lags = _autocovariance(spectrum)
        variance = lags[0, 0] + sum(stripes)
        plane = np.clip(lags / lags[0, 0], -1, 1).tolist()
        rows, columns = np.divide(stripes, variance)
        return Correlation(plane=plane, row_stripes=rows, column_stripes=columns), variance

    capped = _capped(spectrum)
    seen, variance = describe(capped)
    evidence = f"the fast frequencies of flat areas differ by {np.exp(_tilt(spectrum)):.2g}×"
    if reasons.add("Is the spectrum white", _is_white(spectrum, error), evidence):
        return SpectrumFit(seen, seen)
    specimen = _is_specimen(squares, spectrum, error)
    texture = 1 if specimen else _texture_share(spectrum, capped)
    floor = np.minimum(capped, capped[_FASTEST].mean())
    rest = capped - texture * (capped - floor)
    noise, noise_variance = describe(rest)
    evidence = f"{texture:.0%} of what rises above white noise has a specimen's spectrum"
    if specimen:
        evidence = "its blobs all point one way, and lie on white noise"
    if reasons.add("Is that the specimen", _is_white(rest, error), evidence):
        # Then only squares that look white may be measured.
        return SpectrumFit(noise, noise, textured=not specimen)
    return SpectrumFit(
        seen, noise, noise_variance / variance, textured=texture > 0 and _is_blobby(spectrum)
    )


def expected_spectrum(correlation: Correlation) -> Values:
    """The variance of each DCT coefficient of a square of unit noise."""
    transform = np.kron(cosines(SIZE), cosines(SIZE))
    covariance = correlation.unit_noise().covariance((1, SIZE, SIZE))
    return np.einsum("ij,ij->i", transform @ covariance, transform).reshape(SIZE, SIZE)


def nearest_valid(lags: Values) -> Correlation:
    """The valid correlation that is nearest to these lags."""
    spectrum = expected_spectrum(Correlation(plane=lags.tolist()))
    valid = _autocovariance(np.maximum(spectrum, 0.02))
    return Correlation(plane=np.clip(valid / valid[0, 0], -1, 1).tolist())


def depth_correlation(squares: Squares, variances: Values, flat: Mask) -> tuple[float, ...]:
    """The correlation at lags of 0 to 3 slices, in the fast frequencies of `flat` squares."""
    above, flat = squares.neighbours[0], flat & (variances > 0)
    if above.max() < 0 or not flat.any():
        return (1.0,)
    scaled = (
        squares.coefficients[:, _RADIUS.ravel() > 4]
        / np.sqrt(np.where(flat, variances, 1))[:, None]
    )
    scaled /= scaled[flat].std(axis=0) + 1e-30
    lags, partners = [1.0], above
    for _ in range(3):
        correlation, error = correlate(scaled, partners, flat)
        if abs(correlation) < SIGNIFICANT * error + _LEAST_DEPTH_CORRELATION * (len(lags) == 1):
            break
        lags.append(correlation)
        partners = np.where(partners >= 0, above[partners], -1)
    return tuple(lags)


def _tilt(spectrum: Values) -> float:
    return float(max(abs(np.log(spectrum[a].mean() / spectrum[b].mean())) for a, b in _PAIRS))


def _is_white(spectrum: Values, error: float) -> bool:
    return bool(_tilt(spectrum) < np.log(MATERIAL) + SIGNIFICANT * error)


def _is_blobby(spectrum: Values) -> bool:
    """Whether most of the variance is in blobs, not in a white floor."""
    return bool(spectrum[_MIDDLE].mean() > _BLOBBY * spectrum[_FASTEST].mean())


def _is_specimen(squares: Squares, spectrum: Values, error: float) -> bool:
    """Whether the blobs in the flattest squares are crowded spots or filaments, not noise.

    The lens gives those the spectrum of blurred noise. But they all point one way, which skews
    the pixels, and the detector's own white noise lies under them: it levels off the fastest
    frequencies, and shows bare in the emptier squares. Blurred photon noise is skewed too, but
    has nothing under it.
    """
    across, down = (spectrum[band].mean() for band in _PAIRS[1])
    if max(across, down) > MATERIAL * min(across, down) and not _is_blobby(spectrum):
        return False  # A scanner's slight smear along its lines; a lens blurs both ways.
    radius = _RADIUS.ravel()
    bands = (radius > 1) & (radius < 4.2), radius > 7
    blobs, fine = (
        np.mean(squares.coefficients[:, b] ** 2 / spectrum.ravel()[b], axis=1) for b in bands
    )
    varied = (blobs > 0) & (fine > 0)
    centred = squares.pixels[varied] - squares.levels[varied, None].astype(np.float32)
    centred /= centred.std(axis=1, keepdims=True) + np.float32(1e-30)
    calmer = blobs[varied] <= np.quantile(blobs[varied], 0.7)
    if abs(np.mean((centred * centred * centred)[calmer])) < _SKEWED + error / 2:
        return False
    spread = MATERIAL**2 + 2 * SIGNIFICANT * error
    levels_off = spectrum[_FASTEST].max() < spread * spectrum[_FASTEST].min()
    barest, usual = np.quantile((blobs / np.where(varied, fine, 1))[varied], [0.03, 0.3])
    return bool(levels_off or usual > _PATCHY * barest)


def _capped(spectrum: Values) -> Values:
    """Cap the slow frequencies at the bell curve that the middle ones lie on.

    Noise blurred over a pixel or two levels off towards zero frequency. Specimens keep rising.
    """
    terms = np.stack([np.ones_like(_RADIUS), _U**2, _V**2], axis=-1)
    bell = np.exp(terms @ np.linalg.lstsq(terms[_MIDDLE], np.log(spectrum[_MIDDLE]))[0])
    capped = np.where(_SLOW, np.minimum(spectrum, _ABOVE_BELL * bell), spectrum)
    capped[0, 0] = max(capped[0, 1], capped[1, 0])
    return capped


def _texture_share(spectrum: Values, capped: Values) -> float:
    """How much of what rises above the fastest frequencies is texture and not noise.

    Texture shows as a large excess over the cap, and falls off as 1/frequency². Smooth shading
    has an excess at the slowest frequency alone, so the next ones must bear it out.
    """
    slowest, next_slowest = _RADIUS == 1, _SLOW & (_RADIUS > 1)
    strength = min(
        np.mean((spectrum - _SHADING * capped)[slowest]),
        4 * np.mean(((spectrum - capped) * _RADIUS**2)[next_slowest]),
    )
    rise = capped[_MIDDLE].mean() - capped[_FASTEST].mean()
    return (
        float(np.clip(strength * np.mean(_RADIUS[_MIDDLE] ** -2.0) / rise, 0, 1)) if rise > 0 else 0
    )


def _autocovariance(spectrum: Values) -> Values:
    """Lags 0 to 7, as a mixture of smooth spectra. No weight is negative, so it is a valid one."""
    lags, spectra = _bumps()
    design = np.kron(spectra, spectra).T / spectrum.reshape(-1, 1)
    scales = np.linalg.norm(design, axis=0)
    weights = nnls(design / scales, np.ones(spectrum.size), maxiter=5000)[0] / scales
    return lags.T @ weights.reshape(len(lags), -1) @ lags


@cache
def _bumps() -> tuple[Values, Values]:
    """Along one axis: autocovariances whose spectra are bumps side by side, and their DCT power."""
    distance = np.arange(SIZE)
    lags = np.cos(np.outer(np.linspace(0, np.pi, 7), distance)) * np.exp(
        -((distance / 2.2) ** 2) / 2
    )
    # Nothing slower than a square is measured: the first bump is flat-topped, never a spike.
    lags[0] += 2 * lags[1]
    covariances = lags[:, np.abs(np.subtract.outer(distance, distance))]
    return lags, np.einsum("ui,bij,uj->bu", cosines(SIZE), covariances, cosines(SIZE))
