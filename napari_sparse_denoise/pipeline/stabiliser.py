"""Between a channel's own values and the components of unit noise that a method sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ..noise import Correlation, GaussianNoise, NoiseModel, UnitNoise, Values, estimate

# A colour component with less than this share of the expected noise is left as it is.
_NOISELESS = 0.02
_TEXTURE = 1.3


@dataclass(frozen=True)
class Stabiliser:
    """Stabilises each noisy colour, then rotates the colours into luminance and chroma.

    Attributes
    ----------
    noise
        One model for each colour, so just one for a grey image.
    origin
        A typical stabilised value of each noisy colour. It is taken off, so that float32 keeps
        the detail of an image that sits on a large offset.
    mixing
        Orthogonal rows that turn the noisy colours into components of unit noise.
    correlations
        The correlation of each component's noise.
    """

    noise: tuple[NoiseModel, ...]
    origin: Values
    mixing: Values
    correlations: tuple[Correlation, ...] = ()

    @classmethod
    def fit(
        cls, blocks: Sequence[Values], noise: Sequence[NoiseModel], strength: float, *, known: bool
    ) -> Self:
        """Fit to a sample. Unless the noise is `known`, each component's is measured anew."""
        empty = np.all([np.isnan(block).all(axis=(1, 2, 3)) for block in blocks], axis=0)
        if not empty.all():
            # The unlit colours of a pure green image have no noise, whatever `sigma` says.
            noise = [GaussianNoise(sigma=0) if e else m for e, m in zip(empty, noise, strict=True)]
        colours = [c for c, model in enumerate(noise) if not model.is_noiseless]
        if not colours:
            return cls(tuple(noise), np.zeros(0), np.zeros((0, 0)))
        origin = np.array([_typical(blocks, c, noise[c]) for c in colours])
        # For three colours the DCT is the opponent transform: luminance, then two differences.
        mixing = fft.dct(np.eye(len(colours)), norm="ortho", axis=0)
        correlations = [noise[colours[0]].correlation]
        if len(colours) > 1:
            # Colours often share their noise: a grey image saved as RGB has none in its chroma.
            rotated = [cls(tuple(noise), origin, mixing).forward(block) for block in blocks]
            found = [estimate([b[c] for b in rotated], "gaussian") for c in range(len(colours))]
            levels = np.sqrt([model.variance(np.zeros(())) for model in found])
            noisy = levels > _NOISELESS * levels.max()
            if known:
                noisy[0] = True
                levels[:] = np.sqrt(len(noisy) / noisy.sum())
                correlations *= int(noisy.sum())
            else:
                correlations = [found[c].correlation for c in np.flatnonzero(noisy)]
                # Fine texture lies in the luminance, where it passes for a little more noise.
                if set(correlations) == {Correlation()} and levels[0] < _TEXTURE * levels[1:].max():
                    levels[0] = min(levels[0], levels[1:].max())
            mixing = mixing[noisy] / levels[noisy, None]
        return cls(tuple(noise), origin, mixing / strength, tuple(correlations))

    @property
    def colours(self) -> list[int]:
        """The colours that have noise to remove."""
        return [c for c, model in enumerate(self.noise) if not model.is_noiseless]

    @property
    def unit_noise(self) -> list[UnitNoise]:
        return [correlation.unit_noise() for correlation in self.correlations]

    def forward(self, values: Values) -> Values:
        """Components from values with axes (sample, Z, Y, X)."""
        return _mix(self.mixing, self._stabilise(values))

    def backward(self, values: Values, change: Values) -> Values:
        """`values` as they are once `change` is added to their components."""
        means = self._stabilise(values) + _mix(self.unmixing, change)
        result = values.copy()
        for mean, origin, c in zip(means, self.origin, self.colours, strict=True):
            result[c] = self.noise[c].invert(mean + origin)
        return result

    def noise_levels(self, components: NDArray[Any]) -> NDArray[Any]:
        """By how much one unit of these components changes the image, in proportion."""
        means = _mix(self.unmixing, components)
        steps = [
            self.noise[c].invert(mean + origin + 0.3) - self.noise[c].invert(mean + origin - 0.3)
            for mean, origin, c in zip(means, self.origin, self.colours, strict=True)
        ]
        return np.broadcast_to(np.linalg.norm(steps, axis=0), components.shape)

    @property
    def unmixing(self) -> Values:
        """Columns that give the colour of each component."""
        return self.mixing.T / np.sum(self.mixing**2, axis=1)

    def _stabilise(self, values: Values) -> Values:
        pairs = zip(self.colours, self.origin, strict=True)
        return np.stack([self.noise[c].stabilise(values[c]) - origin for c, origin in pairs])


def _mix(matrix: Values, planes: Values) -> Values:
    # Not through BLAS, whose rounding depends on where in the tile a pixel lies.
    return np.stack(
        [sum(w * plane for w, plane in zip(row, planes, strict=True)) for row in matrix]
    )


def _typical(blocks: Sequence[Values], colour: int, noise: NoiseModel) -> float:
    values = np.concatenate([block[colour].ravel()[::7] for block in blocks])
    values = values[~np.isnan(values)]
    return float(noise.stabilise(np.median(values))) if len(values) else 0.0
