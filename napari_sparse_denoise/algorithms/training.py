"""What a method learns from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..utils.aliases import Floats


@dataclass(frozen=True)
class TrainingSet:
    """Blocks with the axes of the method's tiles. NaN marks invalid pixels.

    `noisy` is a sample of the image, and `clean` one of the user's clean examples, if any.
    `noise_levels` gives, for each pixel of a denoised block, its noise in the image's own units.
    `variances` gives that of each pixel of a noisy block, which is below 1 where photons are few.
    `watch`, a `patchwise.Watch`, follows the learning of the first component's finest atoms.
    `pixels` counts those of the whole channel, for a method that weighs its gain against its time.
    `crops` and `strata` cut up the blocks of a method that takes single frames.
    """

    noisy: list[Floats]
    clean: list[Floats] | None = None
    noise_levels: Callable[[Floats], Floats] = np.ones_like
    watch: Callable[[Any, Floats], None] | None = None
    variances: Callable[[Floats], Floats] = np.ones_like
    pixels: int = 0

    def crops(self, pixels: int, rng: np.random.Generator) -> list[Floats]:
        """Random pieces of the noisy blocks that hold measurements, about `pixels` in all."""
        pieces = self._pieces(8, 64)
        pieces = [pieces[i] for i in rng.permutation(len(pieces))]
        pieces.sort(key=lambda piece: np.isnan(piece).mean() > 0.5)
        return pieces[: np.searchsorted(np.cumsum([p[0].size for p in pieces]), pixels) + 1]

    def strata(self, pixels: int, rng: np.random.Generator) -> tuple[list[Floats], list[float]]:
        """Large pieces, about `pixels` in all, and for how many of their like each one stands.

        Busy pieces are likelier to be taken, so that a small specimen is not missed. They come in
        order of rising contrast.
        """
        total = sum(block.size for block in self.noisy)
        if total <= pixels:
            return self.noisy, [1.0] * len(self.noisy)
        pieces = self._pieces(11, 64 if self.noisy[0].shape[1] > 2 else 128)
        pieces = [piece for piece in pieces if not np.isnan(piece).all()] or pieces[:1]
        contrast = [np.ma.masked_invalid(piece[0]).astype(float).var() or 0 for piece in pieces]
        shares = np.array([np.isfinite(piece).sum() + 1 for piece in pieces])
        chances = shares * np.clip(np.subtract(contrast, 0.9), 0.1, 2)
        count = max(2, round(pixels / np.mean([piece.size for piece in pieces])))
        # Evenly spaced draws along the pieces in order of contrast, so that each kind is there.
        order = np.argsort(contrast, kind="stable")
        ends = np.cumsum(chances[order]) / chances.sum()
        drawn = np.searchsorted(ends, (np.arange(count) + rng.random()) / count)
        ranks, times = np.unique(drawn, return_counts=True)
        taken = order[ranks]
        return [pieces[i] for i in taken], (times * chances.mean() / chances[taken]).tolist()

    def _pieces(self, depth: int, edge: int) -> list[Floats]:
        return [
            piece
            for block in self.noisy
            for slab in np.array_split(block, -(-block.shape[1] // depth), axis=1)
            for strip in np.array_split(slab, -(-block.shape[2] // edge), axis=2)
            for piece in np.array_split(strip, -(-block.shape[3] // edge), axis=3)
        ]
