"""The variance-stabilising transform: from a channel's own values to ones with unit noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ...noise import GaussianNoise, Level, NoiseModel
from ...noise.level import background
from ...utils.aliases import Values, Window
from ...utils.threads import by_rows


class Stabilised(NamedTuple):
    """Noisy colours at unit variance, with each one's level and what was taken off it.

    Those are numbers, or arrays like the values where the level varies.
    """

    values: Values
    levels: list[Any]
    origins: list[Any]

    def part(self, key: Window) -> "Stabilised":
        """`key` starts with the colours."""
        levels, origins = ([x[key[1:]] if np.ndim(x) else x for x in xs] for xs in self[1:])
        return Stabilised(self.values[key], levels, origins)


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

    @property
    def maps(self) -> list[Level]:
        """How the levels that vary are measured."""
        return [level for c in self.colours if (level := self.noise[c].level)]

    def forward(self, values: Values, measured: Values | None = None) -> Stabilised:
        """The noisy colours of `values`. Levels are taken from `measured`, if those have gaps."""
        measured = values if measured is None else measured
        parts: list[tuple[Values, Any, Any]] = []
        for c, origin in zip(self.colours, self.origin, strict=True):
            noise = self.noise[c]
            if not noise.level:
                parts.append((by_rows(noise.stabilise, 0, values[c]) - origin, 1.0, origin))
                continue
            level, wide = noise.level_map(measured[c]), background(measured[c])
            own, wide = (
                noise.stabilise(noise.at_unit_level(image, level))
                for image in (values[c], np.where(np.isnan(wide), values[c], wide))
            )
            parts.append((own - wide, level, wide))
        stabilised, levels, origins = zip(*parts, strict=True)
        return Stabilised(np.stack(stabilised), list(levels), list(origins))

    def inverse(self, means: Stabilised) -> Values:
        """The noisy colours whose stabilised values have these means."""
        colours = []
        for c, mean, level, origin in zip(self.colours, *means, strict=True):
            values = by_rows(self.noise[c].invert, 0, mean + origin)
            colours.append(
                self.noise[c].at_unit_level(values, 1 / level) if np.ndim(level) else values
            )
        return np.stack(colours)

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
