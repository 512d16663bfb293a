"""Clean crops: of the images in a folder, and of simulated specimens."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from scipy import interpolate, ndimage

from . import specimens
from .specimens import Floats, Random, log_uniform

_HELD_OUT = 10  # Every tenth image of each kind.
_CELL = 16
_STACK = (20, 144, 144)


class Source(NamedTuple):
    """A (Z, Y, X) image between 0 and 1, and the cumulative chance of a crop at each cell."""

    pixels: Floats
    chances: NDArray[np.float64]

    @classmethod
    def of(cls, pixels: Floats) -> "Source":
        """Crops are likelier where there is detail, as many images are mostly background."""
        plane = np.sqrt(pixels[len(pixels) // 2])
        detail = abs(ndimage.uniform_filter(plane, 3) - ndimage.uniform_filter(plane, 11))
        cells = ndimage.uniform_filter(detail, 2 * _CELL)[::_CELL, ::_CELL]
        chances = np.cumsum(cells**1.5 + 1e-9, dtype=float)
        return cls(pixels, (chances / chances[-1]).reshape(cells.shape))


def load(folder: Path, *, held_out: bool) -> dict[str, list[Source]]:
    """Each subfolder's images, and simulated ones. All but `photographs` hold square roots."""
    found = {}
    for kind in "fluorescence", "mixed", "tissue", "medical", "photographs":
        files = sorted((folder / kind).glob("*.png"))
        files = [f for i, f in enumerate(files) if (i % _HELD_OUT == 3) == held_out]
        power = 1 if kind == "photographs" else 2
        found[kind] = [(np.asarray(Image.open(f), np.float32)[None] / 255) ** power for f in files]
    found["volumes"] = []
    for file in sorted((folder / "volumes").glob("*.tif")):
        volume = (tifffile.imread(file).astype(np.float32) / 255) ** 2
        cut = len(volume) - max(10, len(volume) // _HELD_OUT)
        found["volumes"].append(volume[cut:] if held_out else volume[:cut])
    if empty := [kind for kind, images in found.items() if not images]:
        raise ValueError(f"{folder} has too few images in: {', '.join(empty)}")
    rng, count = np.random.default_rng(int(held_out)), 40 if held_out else 400
    found["simulated"] = [specimens.fluorescence(_STACK, rng) for _ in range(count)]
    found["leaves"] = [specimens.dead_leaves(256, rng)[None] for _ in range(count // 2)]
    return {kind: [Source.of(image) for image in images] for kind, images in found.items()}


def crop(sources: Sequence[Source], depth: int, size: int, zoom: float, rng: Random) -> Floats:
    """`depth` slices, or one of a plane, enlarged by `zoom` and turned at random."""
    pixels, chances = sources[rng.integers(len(sources))]
    extent = np.array(pixels.shape[1:])
    cell = np.unravel_index(np.searchsorted(chances.ravel(), rng.random()), chances.shape)
    span = np.minimum(
        size / zoom * (rng.lognormal(0, 0.08, 2) if zoom != 1 else np.ones(2)), extent
    )
    corner = ((cell + rng.uniform(-1, 1, 2)) * _CELL - span / 2).round().clip(0, extent - span)
    box = (*corner[::-1], *(corner + span)[::-1])
    depth = min(depth, len(pixels))
    stride = rng.choice([s for s in (1, 1, 1, 2, 3) if s * (depth - 1) < len(pixels)])
    first = rng.integers(len(pixels) - stride * (depth - 1))
    low, high = (corner - 5).clip(0).astype(int), (corner + span + 6).astype(int)
    part = pixels[first::stride, low[0] : high[0], low[1] : high[1]][:depth]
    box = tuple(np.subtract(box, np.tile(low[::-1], 2)).tolist())
    slices = [Image.fromarray(p).resize((size, size), Image.Resampling.BICUBIC, box) for p in part]
    result = np.array(slices).clip(0)[tuple(slice(None, None, s) for s in rng.choice([-1, 1], 3))]
    return result.transpose(0, 2, 1) if rng.random() < 0.5 else result


def in_depth(planes: Sequence[Floats], depth: int, rng: Random) -> Floats:
    """A stack in which each plane is a crumpled sheet, sharp where it is in focus.

    Real stacks that are clean enough to learn from are rare, and this gives them real textures.
    """
    size = planes[0].shape[-1]
    total = np.zeros((depth, size, size), np.float32)
    slices = np.arange(depth, dtype=np.float32)[:, None, None] - (depth - 1) / 2
    for plane in planes:
        thickness = log_uniform(rng, 0.6, 8)
        crumple = specimens.field((1, size, size), log_uniform(rng, 4, 30), 1, rng)
        away = (slices - thickness * (rng.normal(0, 0.5) + rng.uniform(0, 1) * crumple)) / thickness
        haze = ndimage.uniform_filter(plane, (1, *[int(rng.integers(5, 17))] * 2))
        sheet = plane * np.exp(-(away**2) / 2) + rng.uniform(0, 1) * haze * (
            1 - np.exp(-(away**2) / 4)
        )
        # Structures that slant move from slice to slice.
        slant = rng.normal(0, 1, 2) * rng.choice([0, 0.4, 1.2])
        for z, offset in enumerate(slices.ravel()):
            total[z] += _shifted(sheet[z], slant * offset)
    return total.clip(0)  # A running mean can round to just below zero.


def stretched(stack: Floats, rng: Random) -> Floats:
    """The middle of a stack, with up to three times as many slices to the same depth."""
    places = np.arange(len(stack)) - (len(stack) - 1) / 2
    wanted = places * log_uniform(rng, 0.3, 1) + rng.uniform(-0.5, 0.5)
    weights = interpolate.CubicSpline(places, np.eye(len(stack)))(wanted).astype(np.float32)
    return np.tensordot(weights, stack, 1).clip(0)


def _shifted(plane: Floats, shift: NDArray[np.float64]) -> Floats:
    if not shift.any():
        return plane
    padded = np.pad(plane, 24, "reflect")
    top, left = (24 + shift).clip(0, 48)
    box = left, top, left + len(plane), top + len(plane)
    return np.asarray(
        Image.fromarray(padded).resize(plane.shape, Image.Resampling.BICUBIC, box)
    ).clip(0)


def with_texture(clean: Floats, rng: Random) -> Floats:
    """With a texture on its brighter or its darker parts, or all over."""
    depth, size, _ = clean.shape
    smooth = ndimage.uniform_filter(clean[depth // 2], 9) * rng.choice([-1, 1])
    where = smooth >= np.quantile(smooth, max(0, rng.uniform(-0.2, 0.7)))
    height = log_uniform(rng, 0.2, 1.5) * (clean.std() + 0.02)
    textured = clean + np.float32(height) * where * specimens.texture(depth, size, rng)
    return textured - min(0, textured.min())


def with_spots(clean: Floats, peak: float, rng: Random) -> Floats:
    """With Gaussian spots of about this `peak` added, all of one width."""
    count = int(log_uniform(rng, 2, 70) * (1 + len(clean) / 5))
    width = log_uniform(rng, 0.25, 3)
    widths = log_uniform(rng, 0.5, 2.5), width, width
    places = rng.uniform(-0.5, np.array(clean.shape) - 0.5, (count, 3)).T
    z, y, x = (
        np.exp(-(((np.arange(n) - p[:, None]) / w) ** 2) / 2).astype(np.float32)
        for n, p, w in zip(clean.shape, places, widths, strict=True)
    )
    z *= peak * rng.lognormal(0, rng.uniform(0, 0.6), (count, 1)).astype(np.float32)
    return clean + (z.T[:, None] * y.T) @ x
