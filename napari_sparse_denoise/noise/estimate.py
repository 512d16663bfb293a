"""Measuring the noise of an image from the image alone.

These questions are settled in turn, each by a test that leaves its reason in the measurements:

1. Are lines that run across the image the detector's? (`stripes`)
2. Are the sharpest peaks other than photons? (`impulses`)
3. Is the background the air of a magnitude MRI? (`magnitude`)
4. Is the noise white, and if not, is that the specimen? (`spectrum`)
5. How does its variance follow the brightness? (`choice`)
6. Does its level vary with place, slice or frame? If so, 4 and 5 are asked again. (`unevenness`)
7. Are lone pixels single photons, which all of that has missed? (`single_photons`)
8. Or are they hot pixels? (`impulses`)
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..utils.aliases import Mask, Values
from .backfitting import fit_if_uneven
from .drawing import is_drawing
from .evidence import Reasons
from .impulses import (
    TALLEST_PHOTON,
    are_detector_faults,
    are_real_points,
    doubtful_points,
    find_impulses,
)
from .invalid import InvalidPixels
from .known import Known
from .law import LawFitter
from .magnitude import find_air
from .models import GaussianNoise, NoiseModel
from .rician import RicianNoise
from .single_photons import find_single_photons
from .squares import PEAKED, SIZE, Squares
from .stripes import sort_lines
from .variance import calm_variance

# So many squares that share no pixel show a law.
_FOR_A_LAW = 8
# Gaussian noise has fewer peaked squares than this share.
_PEAKS = 0.004
_ROUNDING = 1e-6
# Impulses rarer than this are chance, and commoner than this are in too many squares to ignore.
_NAMED_IMPULSES, _DENSE_IMPULSES = 2e-5, 2e-3
# Interpolation leaves fewer negative values than this in a magnitude image.
_NEGATIVE = 0.02


class _Found(NamedTuple):
    """A model, and whether a pixel that stands out of it can be a hot one."""

    model: NoiseModel
    may_be_hot: bool = False


def estimate(
    blocks: Sequence[Values], known: Known | None = None, invalid: InvalidPixels | None = None
) -> NoiseModel:
    """Estimate the noise of a channel from a sample of (Z, Y, X) blocks. NaN is left out."""
    known, invalid = known or Known(), invalid or InvalidPixels.of(blocks)
    pixels = max(1, _count([np.isfinite(block) for block in blocks]))
    if known.modality == "mri" and _count([block < 0 for block in blocks]) > _NEGATIVE * pixels:
        known = replace(known, modality="scan")
    measured = [np.where(invalid.with_empty_areas().find(b), np.nan, b) for b in blocks]
    model, may_be_hot = _Found(GaussianNoise(sigma=0))
    if not is_drawing(blocks, invalid.dark):
        model, may_be_hot = _with_photons(_fit(measured, known, invalid.ceiling), measured, known)

    count = _count([np.isin(block, invalid.stuck) for block in blocks])
    stabilised = [model.unit_variance(block) for block in measured] if may_be_hot else []
    impulses = list(map(find_impulses, stabilised))
    if _count(impulses) > _DENSE_IMPULSES * pixels:
        without = [np.where(found, np.nan, b) for found, b in zip(impulses, measured, strict=True)]
        model, may_be_hot = _with_photons(_fit(without, known, invalid.ceiling), measured, known)
        stabilised = [model.unit_variance(block) for block in measured] if may_be_hot else []
        impulses = list(map(find_impulses, stabilised))
    if _count(impulses) > _NAMED_IMPULSES * pixels:
        reasons = Reasons(model.reasons)
        if reasons.add(
            "Are lone pixels hot pixels", *are_detector_faults(*doubtful_points(stabilised))
        ):
            count += _count(impulses)
        model = model.with_reasons(reasons)
    return model.model_copy(update={"impulses": count / pixels})


def _count(masks: Sequence[Mask]) -> int:
    return sum(int(np.count_nonzero(mask)) for mask in masks)


def _fit(blocks: Sequence[Values], known: Known, ceiling: float | None) -> _Found:
    squares, reasons, air = Squares.of(blocks), Reasons(), None
    if squares is None or squares.repeat():
        return _Found(GaussianNoise(sigma=0))
    if squares.shape == (SIZE, SIZE) and squares.independent >= _FOR_A_LAW:
        squares, stripes = sort_lines(squares.without_lattices(), known.stripes, reasons)
        if _has_points(blocks, squares, reasons):
            squares = squares.where(squares.kurtosis < PEAKED)
        if squares.independent >= _FOR_A_LAW:
            air = (
                find_air(blocks, squares, known.expects_air, reasons) if known.allows_air else None
            )
            fitter = LawFitter(known, ceiling, stripes, air)
            model, holds_everywhere = _even_or_uneven(blocks, squares, fitter, reasons)
            if model:
                # A scanner has no hot pixels, and its coarse voxels differ as much.
                is_scan = known.expects_air or (air and not air.could_be_photons_of(model))
                return _Found(model.with_reasons(reasons), holds_everywhere and not is_scan)
    reasons.add("Can more than a σ be measured", False, "there is too little plain noise")
    # Beside a σ that is only a lower bound, ordinary noise would pass for hot pixels.
    return _Found(
        (air.noise if air and air.proven else _white(blocks, known)).with_reasons(reasons)
    )


def _with_photons(found: _Found, blocks: Sequence[Values], known: Known) -> _Found:
    """The model that was found, or else that of the single photons that it took for outliers."""
    if known.expects_air or found.model.is_noiseless:
        return found
    reasons = Reasons()
    photons = find_single_photons(blocks, found.model, reasons)
    if photons.law and known.kind != "gaussian":
        # What stands out even of their noise is far too tall for one.
        return _Found(photons.law.with_reasons(reasons), may_be_hot=True)
    model = found.model.with_reasons([*found.model.reasons, *reasons])
    return _Found(model, found.may_be_hot and not photons.may_be)


def _has_points(blocks: Sequence[Values], squares: Squares, reasons: Reasons) -> bool:
    """Whether the sharpest peaks are no photons. A point has the spectrum of noise, as those do."""
    peaked, variances = squares.kurtosis > PEAKED, squares.pixels.var(axis=1)
    if peaked.mean() < _PEAKS or peaked.all():
        return False
    question = "Are the sharpest peaks other than photons"
    if calm := np.median(variances[~peaked]):
        height = SIZE * np.sqrt(np.median(variances[peaked]) / calm)
        if height > TALLEST_PHOTON:
            return reasons.add(question, True, f"they are {height:.0f}× the noise between them")
    glowing = are_real_points(blocks)
    return bool(glowing and reasons.add(question, *glowing))


def _even_or_uneven(
    blocks: Sequence[Values], squares: Squares, fitter: LawFitter, reasons: Reasons
) -> tuple[NoiseModel | None, bool]:
    """A model, and whether no place is louder than it says: such noise would pass for impulses."""
    if_even, varies = Reasons(), False
    if even := fitter.fit(squares, if_even):
        uneven, varies = fit_if_uneven(blocks, squares, fitter, even, reasons)
        if uneven:
            return uneven, True
    reasons += if_even
    return even.model if even and even.trusted else None, not varies


def _white(blocks: Sequence[Values], known: Known) -> NoiseModel:
    """All that a few pixels tell: one level, at the low end of what they allow."""
    # Smaller squares fit between scattered invalid pixels.
    found = [squares for size in (4, 2) if (squares := Squares.of(blocks, size)) and len(squares)]
    if not found:
        return GaussianNoise(sigma=0)
    squares = found[0] if len(found[0]) >= len(found[-1]) / 8 else found[-1]
    variance, error = calm_variance(squares)
    sigma = np.sqrt(variance / (1 + error))
    sigma *= sigma > _ROUNDING * squares.unit
    return (RicianNoise if known.is_magnitude and sigma else GaussianNoise)(sigma=sigma)
