"""Pairs of a noisy crop and its mean, in the form that the network takes."""

from typing import NamedTuple

import numpy as np

from napari_sparse_denoise.algorithms.core.inference import NEIGHBOURS, condition, with_neighbours

from .detectors import as_measured, detectors
from .images import Source, crop, in_depth, stretched, with_spots, with_texture
from .specimens import Floats, Random, log_uniform

Sources = dict[str, list[Source]]

#: Each kind's share of the crops, for planes and for stacks, and its least and greatest zoom.
KINDS = {
    "fluorescence": (0.25, 0.18, 0.6, 2.7),
    "mixed": (0.12, 0.08, 0.6, 2.5),
    "tissue": (0.04, 0.02, 0.5, 1.8),
    "medical": (0.03, 0.01, 0.5, 1.5),
    "photographs": (0.27, 0.03, 0.4, 1.3),
    "leaves": (0.08, 0.01, 0.7, 1.3),
    "volumes": (0.01, 0.17, 0.8, 2.0),
    "simulated": (0.2, 0.5, 0.8, 1.6),
}
# A crop with less contrast than this shows little but its file's grey levels.
_BLANK = 0.03


class Examples(NamedTuple):
    """The network's two inputs, and the change that it should give."""

    slices: Floats
    lags: Floats
    change: Floats


def batch(
    sources: Sources, count: int, size: int, rng: Random, *, stack: bool, stretch: float = 0
) -> Examples:
    shares = [row[stack] for row in KINDS.values()]
    kinds = rng.choice(list(KINDS), count, p=shares)
    examples = [example(sources, kind, size, rng, stack=stack, stretch=stretch) for kind in kinds]
    return Examples(*map(np.stack, zip(*examples, strict=True)))


def example(
    sources: Sources, kind: str, size: int, rng: Random, *, stack: bool, stretch: float = 0
) -> Examples:
    """The share `stretch` of stacks has finer slices, and of those half have coarser pixels."""
    depth = 2 * NEIGHBOURS + 1 if stack else 1
    is_stretched = stretch and rng.random() < stretch
    binning = rng.choice([1, 0.6]) if is_stretched else 1
    clean = _clean(sources, kind, depth, size, binning, rng)
    clean = stretched(clean, rng) if is_stretched else clean
    ordinary = kind in ("photographs", "leaves")
    pool = detectors(smeared=rng.random() < (0.1 if ordinary else 0.35), stack=stack)
    detector, spotted = pool[rng.integers(len(pool))], rng.random() < (0.03 if ordinary else 0.18)
    if rng.random() < (0.17 if ordinary else 0.02):
        clean = with_texture(clean, rng)
    rare = rng.random() < 0.08
    if rng.random() < 0.04:  # Detail that is far above the noise must be left as it is.
        clean = with_texture(clean, rng) if rng.random() < 0.4 else clean
        clean = clean * (log_uniform(rng, 8, 1000) / (clean.std() + 0.01))
        clean = with_spots(clean, log_uniform(rng, 8, 1000), rng) if rng.random() < 0.3 else clean
        noisy, mean = detector.gaussian(clean.astype(np.float32), rng)
    elif rng.random() < (0.9 if ordinary else 0.5 if kind in ("medical", "volumes") else 0.15):
        if ordinary and not rare:
            clean = clean * (255 / np.clip(rng.lognormal(np.log(24), 0.5), 4, 100))
        else:
            contrast = log_uniform(rng, *((0.05, 30) if rare else (0.4, 10)))
            clean = clean * (contrast / (clean.std() + 0.01))
        clean = with_spots(clean, log_uniform(rng, 1, 30), rng) if spotted else clean
        noisy, mean = detector.gaussian(clean.astype(np.float32), rng)
    else:
        peak = log_uniform(rng, *((0.05, 20000) if rare else (1.5, 250)))
        dark = peak * log_uniform(rng, 0.005, 2) * (rng.random() < 0.6)
        clean = dark + clean * (peak / (np.quantile(clean[:, ::3, ::3], 0.99) + 0.02))
        if spotted:
            noise = np.sqrt(clean.mean() + detector.read**2 + 0.3)
            clean = with_spots(clean, noise * log_uniform(rng, 1, 30), rng)
        noisy, mean = detector.photons(clean.astype(np.float32), rng)
    noisy, mean, noise = as_measured(detector, noisy, mean, rng)

    # The first and last slices of a stack lack some neighbours.
    first, last = 0, depth
    if stack and rng.random() < 0.2:
        first, last = (
            rng.integers(0, NEIGHBOURS + 1),
            depth - (rng.random() < 0.25) * rng.integers(1, 4),
        )
        first, last = (first, last) if rng.random() < 0.5 else (depth - last, depth - first)
    middle = depth // 2 - first
    slices, present = with_neighbours(noisy[first:last], middle, depth // 2)
    return Examples(slices, condition(noise, present), (mean - noisy)[None, depth // 2])


def _clean(
    sources: Sources, kind: str, depth: int, size: int, binning: float, rng: Random
) -> Floats:
    def draw(depth: int) -> Floats:
        zoom = (
            1
            if kind == "photographs" and rng.random() < 0.3
            else log_uniform(rng, *KINDS[kind][2:])
        )
        return crop(sources[kind], depth, size, binning * zoom, rng)

    if rng.random() < 0.025:  # Where there is nothing, nothing must be found.
        return np.zeros((depth, size, size), np.float32)
    if depth > 1 and rng.random() < 0.03:  # Slices too far apart to be alike.
        return np.concatenate([draw(1) for _ in range(depth)])
    clean = draw(depth)
    if clean.std() < _BLANK:
        clean = draw(depth)
    if len(clean) < depth:
        clean = in_depth([clean, *(draw(1) for _ in range(rng.integers(2)))], depth, rng)
    clean = (clean / (clean.max() + 1e-6)) ** log_uniform(rng, 0.7, 1.5) * clean.max()
    return clean.max() - clean if rng.random() < 0.06 else clean
