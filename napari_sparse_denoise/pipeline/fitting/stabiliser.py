"""The variance-stabilising transform: from a channel's own values to ones with unit noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...noise import GaussianNoise, NoiseModel
from ...utils.aliases import Values


@dataclass(frozen=True)
class Stabiliser:
    """Transforms each noisy colour by its own noise model.

    Attributes
    ----------
    noise
        One model for each colour, so just one for a grey image.
    origin
        A typical stabilised value of each noisy colour. It is taken off, so that float32 keeps
        the detail of an image that sits on a large offset.
    """

    noise: tuple[NoiseModel, ...]
    origin: Values

    @classmethod
    def fit(cls, blocks: Sequence[Values], noise: Sequence[NoiseModel]) -> Self:
        """To (colour, Z, Y, X) blocks, with NaN where they are invalid."""
        empty = np.all([np.isnan(block).all(axis=(1, 2, 3)) for block in blocks], axis=0)
        if not empty.all():
            # The unlit colours of a pure green image have no noise, whatever `sigma` says.
            noise = [GaussianNoise(sigma=0) if e else m for e, m in zip(empty, noise, strict=True)]
        origin = [_typical(blocks, c, m) for c, m in enumerate(noise) if not m.is_noiseless]
        return cls(tuple(noise), np.array(origin))

    @property
    def colours(self) -> list[int]:
        """The colours that have noise to remove."""
        return [c for c, model in enumerate(self.noise) if not model.is_noiseless]

    def forward(self, values: Values) -> Values:
        """The noisy colours of `values`, stabilised."""
        pairs = zip(self.colours, self.origin, strict=True)
        return np.stack([self.noise[c].stabilise(values[c]) - origin for c, origin in pairs])

    def inverse(self, means: Values) -> Values:
        """The noisy colours whose stabilised values have these means."""
        triples = zip(self.colours, means, self.origin, strict=True)
        return np.stack([self.noise[c].invert(mean + origin) for c, mean, origin in triples])

    def slopes(self, means: Values) -> Values:
        """By how much each colour changes with its stabilised mean there, in proportion."""
        return np.array(
            [
                self.noise[c].invert(mean + origin + 0.3)
                - self.noise[c].invert(mean + origin - 0.3)
                for c, mean, origin in zip(self.colours, means, self.origin, strict=True)
            ]
        )


def _typical(blocks: Sequence[Values], colour: int, noise: NoiseModel) -> float:
    values = np.concatenate([block[colour].ravel()[::7] for block in blocks])
    values = values[~np.isnan(values)]
    return float(noise.stabilise(np.median(values))) if len(values) else 0.0
