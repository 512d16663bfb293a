"""Simulated specimens, for what the training images hold little of.

Regular lattices and gratings, text and speckle are left out on purpose: the tests use them as
specimens that the network has never seen.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, spatial

Floats = NDArray[np.float32]
Shape = tuple[int, ...]
Random = np.random.Generator


def log_uniform(rng: Random, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blurred(volume: Floats, widths: tuple[float, ...]) -> Floats:
    spectrum = ndimage.fourier_gaussian(fft.rfftn(volume), widths, volume.shape[-1])
    return np.asarray(fft.irfftn(spectrum, volume.shape), np.float32)


def field(shape: Shape, width: float, step: float, rng: Random) -> Floats:
    """A smooth random field of unit variance, on slices `step` pixels apart."""
    smooth = blurred(rng.standard_normal(shape, np.float32), (width / step, width, width))
    return (smooth - smooth.mean()) / smooth.std()


def _drawn(shape: Shape, points: NDArray[np.float64], light: NDArray[np.float64]) -> Floats:
    """(3, N) points, each shared between the voxels around it. The volume wraps around."""
    corner = np.floor(points).astype(int)
    total = np.zeros(np.prod(shape))
    for offset in np.ndindex(2, 2, 2):
        voxel = corner + np.array(offset)[:, None]
        weights = light * np.prod(1 - abs(points - voxel), axis=0)
        total += np.bincount(np.ravel_multi_index(voxel, shape, "wrap"), weights, len(total))
    return total.reshape(shape).astype(np.float32)


def puncta(shape: Shape, step: float, rng: Random) -> Floats:
    count = int(np.prod(shape) * log_uniform(rng, 5e-5, 6e-3))
    points = rng.random((3, count)) * np.array(shape)[:, None]
    return _drawn(shape, points, rng.lognormal(0, rng.uniform(0, 0.9), count))


def filaments(shape: Shape, step: float, rng: Random) -> Floats:
    """Microtubules, stress fibres, neurites and, where they are short and thick, mitochondria."""
    length = int(log_uniform(rng, 12, 300))
    count = 2 + int(np.prod(shape) * log_uniform(rng, 2e-3, 8e-2) / length)
    bend = log_uniform(rng, 0.003, 0.3) / length**0.25
    turns = ndimage.gaussian_filter1d(rng.normal(0, 3 * bend, (2, count, length)), 4).cumsum(-1)
    heading = turns[0] + rng.vonmises(rng.uniform(-3, 3), log_uniform(rng, 0.1, 20), (count, 1))
    tilt = rng.uniform(0.05, 1) * (turns[1] + rng.normal(0, 0.6, (count, 1)))
    moves = np.array(
        [np.sin(tilt) / step, np.cos(tilt) * np.sin(heading), np.cos(tilt) * np.cos(heading)]
    )
    points = 0.7 * moves.cumsum(-1) + (rng.random((3, count)) * np.array(shape)[:, None])[..., None]
    labelling = ndimage.gaussian_filter1d(rng.normal(0, rng.uniform(0, 1.5), (count, length)), 3)
    light = np.exp(labelling + rng.normal(0, rng.uniform(0.1, 0.8), (count, 1)))
    width = log_uniform(rng, 0.1, 2 if length < 60 else 1)
    return blurred(
        _drawn(shape, points.reshape(3, -1), light.ravel()), (width / step, width, width)
    )


def _cells(shape: Shape, step: float, size: float, rng: Random) -> tuple[Floats, NDArray[np.intp]]:
    """Each voxel's distances from the two nearest of some centres, and which is the nearest."""
    scale = np.array([step, 1, 1])
    extent = np.array(shape) * scale + size
    centres = rng.random((3 + int(np.prod(extent / size)), 3)) * extent - size / 2
    places = np.indices(shape).reshape(3, -1).T * scale
    bends = [field(shape, size / 3, step, rng).ravel() for _ in range(3)]
    places += rng.uniform(0.01, 0.08) * size * np.transpose(bends)
    distances, nearest = spatial.KDTree(centres).query(places, 2)
    return distances.T.reshape(2, *shape).astype(np.float32), nearest[:, 0].reshape(shape)


def _mottled(shape: Shape, step: float, rng: Random) -> Floats:
    fine = field(shape, log_uniform(rng, 0.7, 4), step, rng) * rng.uniform(0, 0.45)
    return np.exp(fine + field(shape, log_uniform(rng, 4, 15), step, rng) * rng.uniform(0, 0.3))


def nuclei(shape: Shape, step: float, rng: Random) -> Floats:
    size = log_uniform(rng, 14, 90)
    (first, second), which = _cells(shape, step, size, rng)
    radius = size * rng.uniform(0.2, 0.55) * rng.uniform(0.7, 1.2, which.max() + 1)[which]
    depth = np.minimum(radius - first, (second - first) / 2 - 1)
    rim = (rng.random() < 0.3) * rng.uniform(0, 3) * np.exp(-(depth**2))
    light = rng.lognormal(0, 0.4, which.max() + 1)[which]
    return ((depth + 0.5).clip(0, 1) + rim) * light * _mottled(shape, step, rng)


def membranes(shape: Shape, step: float, rng: Random) -> Floats:
    (first, second), which = _cells(shape, step, log_uniform(rng, 12, 70), rng)
    wall = np.exp(-(((second - first) / rng.uniform(1.2, 4)) ** 2))
    return (wall + rng.uniform(0, 0.3) * rng.random(which.max() + 1)[which]) * _mottled(
        shape, step, rng
    )


def clouds(shape: Shape, step: float, rng: Random) -> Floats:
    """Cytoplasm and reticulum."""
    body = field(shape, log_uniform(rng, 3, 20), step, rng) + rng.uniform(-1, 1)
    mesh = np.exp(-((field(shape, log_uniform(rng, 1.5, 6), step, rng) / 0.4) ** 2))
    inside = (body * log_uniform(rng, 0.5, 8)).clip(0, 1)
    return inside * (_mottled(shape, step, rng) + (rng.random() < 0.4) * 3 * mesh)


_PARTS: dict[Callable[[Shape, float, Random], Floats], float] = {
    filaments: 0.32,
    puncta: 0.2,
    nuclei: 0.2,
    membranes: 0.1,
    clouds: 0.18,
}


def fluorescence(shape: Shape, rng: Random) -> Floats:
    """A (Z, Y, X) stack of a few kinds of structure, through a confocal or a widefield lens."""
    step, width = log_uniform(rng, 0.8, 6), log_uniform(rng, 0.5, 2.6)
    widths = min(width * rng.uniform(1.5, 4) / step, 4), width, width
    total = np.zeros(shape, np.float32)
    for i in rng.choice(len(_PARTS), rng.integers(1, 4), p=list(_PARTS.values())):
        part = np.asarray(list(_PARTS)[i](shape, step, rng), np.float32)
        seen = blurred(part, widths)
        if rng.random() < 0.5:
            haze = blurred(part, (3 * widths[0] + 1, *[width * rng.uniform(3, 8)] * 2))
            seen += log_uniform(rng, 0.3, 4) * haze
        total += seen.clip(0) / (np.quantile(seen, 0.998) + 1e-6) * log_uniform(rng, 0.25, 1)
    return total / total.max()


def texture(depth: int, size: int, rng: Random) -> Floats:
    """A random field of unit variance around one frequency, from finely striated to shapeless."""
    frequency, angle = log_uniform(rng, 0.04, 0.45), rng.uniform(0, np.pi)
    width = frequency * log_uniform(rng, 0.03, 1) + 0.004
    y, x = fft.fftfreq(size)[:, None], fft.fftfreq(size)
    distances = (y - frequency * np.sin(angle)) ** 2 + (x - frequency * np.cos(angle)) ** 2
    white = rng.standard_normal((size, size), np.float32)
    wave = fft.ifft2(fft.fft2(white) * np.exp(-distances / width**2 / 2))
    # Turning its phase moves it from slice to slice.
    turns = np.exp(1j * rng.normal(0, 0.6) * np.arange(depth))[:, None, None]
    return np.float32((wave * turns).real / wave.real.std())


def dead_leaves(size: int, rng: Random) -> Floats:
    """Overlapping shapes of all sizes, which have the statistics of photographs [1].

    [1] R. Achddou, Y. Gousseau, S. Ladjal, "Synthetic images as a regularity prior for image
        restoration neural networks", SSVM 2021.
    """
    fine = 2 * size
    image = np.full((fine, fine), rng.random(), np.float32)
    least, contrast = log_uniform(rng, 3, 30), rng.uniform(0.08, 0.3)
    textures = [field((1, fine, fine), width, 1, rng)[0] for width in (1.5, 4, 12, 40)]
    radii = least / np.sqrt(
        rng.uniform((least / fine * 2) ** 2, 1, int(0.25 * (fine / least) ** 2))
    )
    grain, angular = rng.uniform(0, np.pi), rng.random()
    for radius in radii:
        centre = rng.integers(0, fine, 2)
        long = radius * log_uniform(rng, 1, 8) ** 0.5
        box = tuple(
            slice(max(0, c - int(1.5 * long)), min(fine, c + int(1.5 * long))) for c in centre
        )
        y, x = (np.float32(grid - c) for grid, c in zip(np.ogrid[box], centre, strict=True))
        turn = grain + rng.normal(0, 1.5 * (1 - angular))
        cos, sin = float(np.cos(turn)), float(np.sin(turn))
        along, across = (y * cos + x * sin) / long, (x * cos - y * sin) * long / radius**2
        square = rng.random() < angular
        inside = (np.maximum(abs(along), abs(across)) if square else np.hypot(along, across)) < 1
        shade = rng.normal(0.5, contrast) + rng.normal(0, 0.04) * across
        shade = shade + rng.exponential(0.02) * textures[rng.integers(4)][box]
        np.copyto(image[box], shade, where=inside, casting="same_kind")
    image = ndimage.gaussian_filter(image, rng.uniform(0.4, 1.8))
    return image.reshape(size, 2, size, 2).mean((1, 3)).clip(0, 1)
