"""The noise of magnitude MRI."""

from functools import cache

import numpy as np
from pydantic import Field
from scipy import special

from ..utils.aliases import Values
from ..utils.text import format_number
from .models import NoiseModel, look_up

#: The mean and the standard deviation of pure noise, for σ = 1.
RAYLEIGH_MEAN, RAYLEIGH_STD = (np.pi / 2) ** 0.5, (2 - np.pi / 2) ** 0.5


class RicianNoise(NoiseModel):
    """A pixel is the magnitude of a complex signal with Gaussian noise `sigma` on each part.

    The magnitude of pure noise averages 1.25σ. Inverting through the exact mean of the
    stabilised values takes that floor away [1]_.

    References
    ----------
    .. [1] A. Foi, "Noise estimation and removal in MR imaging: the variance-stabilization
           approach", IEEE International Symposium on Biomedical Imaging, 2011.
    """

    sigma: float = Field(gt=0)

    def variance(self, levels: Values) -> Values:
        return self.sigma**2 * unit_variance(levels / self.sigma)

    def mean(self, signals: Values) -> Values:
        grid, means, _, _ = _moments()
        return self.sigma * look_up(np.maximum(signals, 0) / self.sigma, grid, means)

    def simulate(self, signals: Values, rng: np.random.Generator) -> Values:
        unit = self.correlation.unit_noise()
        real, imaginary = (self.sigma * unit.simulate(signals.shape, rng) for _ in range(2))
        return np.hypot(signals + real, imaginary)

    def stabilise(self, values: Values) -> Values:
        return _stabilise(values / self.sigma)

    def _invert(self, means: Values) -> Values:
        signals, _, _, stabilised = _moments()
        return self.sigma * np.maximum(look_up(means, stabilised, signals), 0)

    def _summary(self) -> str:
        return f"Rician (MRI) noise, σ = {format_number(self.sigma)}"


def unit_variance(levels: Values) -> Values:
    """The variance for σ = 1 of magnitudes that average to `levels`."""
    _, means, variances, _ = _moments()
    return np.interp(levels, means, variances)


def _stabilise(magnitudes: Values) -> Values:
    # Stretches the dark end, where σ falls to 0.66, until it is within 12% of 1 everywhere. An
    # exact stabiliser is so steep at zero that it turns the darkest pixels into impulses.
    return magnitudes + 1.2 * (1 - np.exp(-np.maximum(magnitudes, 0) / 1.3))


@cache
def _moments() -> tuple[Values, Values, Values, Values]:
    """Signals, and for each the magnitude's mean, variance and stabilised mean, with σ = 1."""
    signals = np.concatenate([np.arange(0, 6, 0.05), np.geomspace(6, 1e4, 60)])[:, None]
    magnitudes = np.maximum(signals - 7, 0) + np.linspace(0, 14, 500)
    density = (
        magnitudes * np.exp(-((magnitudes - signals) ** 2) / 2) * special.i0e(magnitudes * signals)
    )
    density /= density.sum(axis=1, keepdims=True)
    means = np.sum(density * magnitudes, axis=1)
    variances = np.sum(density * (magnitudes - means[:, None]) ** 2, axis=1)
    return signals[:, 0], means, variances, np.sum(density * _stabilise(magnitudes), axis=1)
