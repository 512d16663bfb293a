"""Measuring the noise of an image from the image alone."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..utils.aliases import Mask, Values
from .choice import Chooser
from .correlation import Correlation
from .invalid import InvalidPixels
from .models import GaussianNoise, Measurements, NoiseModel
from .outliers import find_impulses, is_drawing
from .rician import RicianNoise
from .spectrum import depth_correlation, expected_spectrum, fit_spectrum, measure_spectrum
from .squares import SIZE, Squares
from .variance import by_level, measure_bands, rough_variances

NoiseKind = Literal["auto", "gaussian", "poisson-gaussian", "rician"]

_ENOUGH_SQUARES = 60
_ROUNDING = 1e-6
# Impulses rarer than this are chance, and commoner than this are in too many squares to ignore.
_NAMED_IMPULSES, _DENSE_IMPULSES = 2e-5, 2e-3


def estimate(
    blocks: Sequence[Values], kind: NoiseKind = "auto", invalid: InvalidPixels | None = None
) -> NoiseModel:
    """Estimate the noise of a channel from a sample of (Z, Y, X) blocks. NaN is left out."""
    invalid = invalid or InvalidPixels.of(blocks)
    measured = [np.where(invalid.find(block), np.nan, block) for block in blocks]
    model = (
        GaussianNoise(sigma=0)
        if is_drawing(blocks, invalid.dark)
        else _fit(measured, kind, invalid)
    )

    pixels = max(1, _count([np.isfinite(block) for block in blocks]))
    impulses = _impulses(measured, model)
    if _count(impulses) > _DENSE_IMPULSES * pixels:
        pairs = zip(impulses, measured, strict=True)
        model = _fit([np.where(found, np.nan, block) for found, block in pairs], kind, invalid)
        impulses = _impulses(measured, model)
    count = _count(impulses) + _count([np.isin(block, invalid.stuck) for block in blocks])
    named = count >= max(3, _NAMED_IMPULSES * pixels)
    return model.model_copy(update={"impulses": count / pixels if named else 0.0})


def _impulses(blocks: Sequence[Values], model: NoiseModel) -> list[Mask]:
    return [] if model.is_noiseless else [find_impulses(model.stabilise(b)) for b in blocks]


def _count(masks: Sequence[Mask]) -> int:
    return sum(int(np.count_nonzero(mask)) for mask in masks)


def _fit(blocks: Sequence[Values], kind: NoiseKind, invalid: InvalidPixels) -> NoiseModel:
    # Smaller squares fit between scattered invalid pixels.
    for size in (SIZE, 4, 2):
        squares = Squares.of(blocks, size)
        if squares is None or (len(squares) >= _ENOUGH_SQUARES and squares.repeat()):
            return GaussianNoise(sigma=0)
        if len(squares) >= _ENOUGH_SQUARES:
            break
    assert squares is not None
    if squares.shape != (SIZE, SIZE):
        return _white(squares, kind)
    squares = squares.without_lattices()
    groups = by_level(squares)
    rough = rough_variances(squares, groups)
    if np.count_nonzero(rough) < _ENOUGH_SQUARES:
        return _white(squares, kind)

    spectrum, count = measure_spectrum(squares, rough)
    fit = fit_spectrum(squares, rough, spectrum, count)
    expected = expected_spectrum(fit.seen)
    if invalid.ceiling is not None:
        # Where much is clipped, the variance falls short of the detector's own.
        ceiling = np.float32((invalid.ceiling - squares.origin) / squares.unit)
        clipped = np.mean(squares.pixels >= ceiling, axis=1)
        groups = [group for group in groups if clipped[group].mean() < 0.02] or groups
    bands = measure_bands(squares, groups, expected)
    if not any(band.variance and len(band.members) for band in bands):
        return _white(squares, kind)

    chooser = Chooser(
        squares, [band._replace(variance=fit.share * band.variance) for band in bands]
    )
    # Where texture passes for noise, bands with more variance just hold more texture.
    vouched = fit.noise == Correlation() and 3 * sum(band.pure for band in bands) >= len(bands)
    model: NoiseModel = {
        "auto": chooser.lowest if fit.textured and not vouched else chooser.auto,
        "gaussian": chooser.gaussian,
        "poisson-gaussian": chooser.poisson_gaussian,
        "rician": chooser.rician,
    }[kind]()
    flat = np.zeros(len(squares), bool)
    for band in bands:
        flat[band.members] = band.pure
    depth = depth_correlation(squares, rough, flat)
    fast = squares.frequency.reshape(SIZE, SIZE) > 0.4
    relative = spectrum / np.mean(spectrum[fast] / expected[fast]) / fit.share
    return model.model_copy(
        update={
            "correlation": fit.noise.model_copy(update={"depth": depth}),
            "measurements": Measurements(
                tuple(chooser.levels.tolist()),
                tuple(chooser.variances.tolist()),
                tuple(map(tuple, relative.tolist())),
            ),
        }
    )


def _white(squares: Squares, kind: NoiseKind) -> NoiseModel:
    """All that a few pixels tell: one level, from the fastest frequencies of the flatter half."""
    if not len(squares):
        return GaussianNoise(sigma=0)
    power, fast = squares.coefficients.astype(float) ** 2, squares.frequency > 0.5
    fastest = squares.frequency > 0.65 if len(squares) >= _ENOUGH_SQUARES else fast
    roughness = power[:, ~fast].sum(axis=1)
    sigma = squares.unit * np.sqrt(power[roughness <= np.median(roughness)][:, fastest].mean())
    sigma *= sigma > _ROUNDING * squares.unit
    return (RicianNoise if kind == "rician" and sigma else GaussianNoise)(sigma=sigma)
