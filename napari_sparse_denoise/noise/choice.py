"""Choosing the law that ties the noise's variance to intensity.

The simplest law that fits wins. Texture can only add to a measured variance, so every fit
gives way to points below it and distrusts points above it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from ..utils.aliases import Values
from .curve import CurveNoise
from .models import GaussianNoise, NoiseModel
from .photon import PoissonGaussianNoise
from .rician import RAYLEIGH_MEAN, RAYLEIGH_STD, RicianNoise, unit_variance
from .squares import Squares
from .variance import Band

# A variance within this ratio over the whole range is as good as constant: σ within ±8%.
_CONSTANT_RATIO = 1.35
# Standard errors within which a band agrees with a law.
_AGREES = 2.5
# The misfit beyond which a law gives way to a measured curve.
_POOR = 0.35
# How far a measured curve may follow textured bands above the pure ones, in variance.
_BEYOND_PURE = 3
# Noise that falls with intensity, as after a gamma or a logarithm, does so gently.
_STEEPEST_FALL = 20
# The shift of intensities, in noise levels, that an inverse transform may cause.
_BIAS = 0.01
_RAYLEIGH_SKEWNESS = 0.63


class Chooser:
    """Fits noise models, in the image's units, to the bands measured in `squares`."""

    def __init__(self, squares: Squares, bands: Sequence[Band]) -> None:
        self._squares = squares
        self._bounds = [band for band in bands if not len(band.members)]
        self._bands = [band for band in bands if len(band.members)]
        self.levels, self.variances, errors = np.array([band[:3] for band in self._bands]).T
        # A band with no photon at all has no variance; the fits are relative and need a scale.
        self._scale = np.maximum(
            self.variances, 0.02 * np.median(self.variances[self.variances > 0])
        )
        # A square's mean is noisy too, which matters where the variance rises steeply.
        gain = np.ptp(self._scale) / max(np.ptp(self.levels), np.sqrt(self._scale.max()))
        blur = np.minimum(gain / np.sqrt(self._scale * squares.pixels.shape[1]), 0.2)
        self._errors = np.hypot(errors, blur)
        self._pure = np.array([band.pure for band in self._bands])

    def auto(self) -> NoiseModel:
        if len(self.levels) < 3:
            return self.gaussian()
        if magnitude := self._magnitude():
            return magnitude
        if law := self._law():
            return law
        # Textured bands count only while they fall in with a law that the others obey.
        pure = [band for band in self._bands if band.pure and band.variance]
        if not pure:
            return self.lowest()
        believed = Chooser(self._squares, pure + self._bounds)
        if len(pure) >= 3 and (line := believed._law()) and not isinstance(line, GaussianNoise):
            return line
        envelope = np.minimum(self._envelope(), _BEYOND_PURE * believed.variances.max())
        if envelope.max() < _CONSTANT_RATIO * envelope.min():
            return believed.gaussian()
        return self._corrected(CurveNoise(levels=tuple(self.levels), variances=tuple(envelope)))

    def _law(self) -> NoiseModel | None:
        """A constant or a straight line, if one fits."""
        constant, line = self.gaussian(), self._line()
        if line is None or not self._beats(line, constant):
            return constant if self._misfit(constant.variance(self.levels)) < _POOR else None
        if self._misfit(line.variance(self.levels)) > _POOR or not self._borne_out(line):
            return None
        return self._corrected(line)

    def lowest(self) -> GaussianNoise:
        """The noise of the calmest bands, everywhere: the safe choice where none can be trusted."""
        return GaussianNoise(sigma=np.sqrt(np.quantile(self._scale, 0.1)))

    def gaussian(self) -> GaussianNoise:
        start = np.full(len(self.levels), np.quantile(self._scale, 0.25))
        (variance,) = self._fit(np.ones((len(self.levels), 1)), start)
        return GaussianNoise(sigma=np.sqrt(variance))

    def poisson_gaussian(self) -> NoiseModel:
        """The straight line, or a constant where the variance does not rise."""
        line = self._line()
        return self._corrected(line) if line else self.gaussian()

    def rician(self) -> RicianNoise:
        # Weak signal and a smaller σ look much alike, so an empty background is the best guide.
        if len(empty := self._empty_background()):
            return RicianNoise(sigma=np.quantile(self.levels[empty], 0.25) / RAYLEIGH_MEAN)
        sigma = self.gaussian().sigma
        for _ in range(6):
            shape = unit_variance(self.levels / sigma)
            sigma = np.sqrt(self._fit(shape[:, None], sigma**2 * shape)[0])
        return RicianNoise(sigma=sigma)

    def _deviations(self, expected: Values) -> Values:
        return (self.variances - expected) / np.maximum(expected, self._scale / 3) / self._errors

    def _fit(self, design: Values, expected: Values) -> Values:
        """Least squares in relative terms, from a first guess, with little weight far above it."""
        for _ in range(12):
            deviations = self._deviations(expected)
            trust = 1 / np.hypot(1, np.where(deviations > 0, (deviations / 2) ** 2, deviations / 4))
            weights = trust / self._errors / np.maximum(expected, self._scale / 3)
            solution = np.linalg.lstsq(design * weights[:, None], self.variances * weights)[0]
            expected = design @ solution
        return solution

    def _misfit(self, expected: Values) -> float:
        """About the share of bands that disagree, those below counting double."""
        deviations = self._deviations(expected)
        disagreement = 1 - 1 / (1 + (deviations / _AGREES) ** 4)
        return float(np.mean(disagreement * np.where(deviations < 0, 2, 1)))

    def _envelope(self) -> Values:
        """The highest steadily rising, or steadily falling, curve under the bands.

        No detector's noise has humps; a textured object's intensities do.
        """
        ceiling = self.variances * (1 + self._errors)
        rising = np.minimum.accumulate(ceiling[::-1])[::-1], True
        falling = np.minimum(np.minimum.accumulate(ceiling), _STEEPEST_FALL * ceiling.min()), False
        curves = (
            isotonic_regression(np.minimum(self.variances, limit), increasing=up).x
            for limit, up in (rising, falling)
        )
        return min(curves, key=self._misfit)

    def _beats(self, line: NoiseModel, constant: NoiseModel) -> bool:
        rising, level = line.variance(self.levels), constant.variance(self.levels)
        return rising[-1] > _CONSTANT_RATIO * rising[0] and self._misfit(
            rising
        ) < 0.7 * self._misfit(level)

    def _magnitude(self) -> NoiseModel | None:
        """A model for an image whose background is that of magnitude MRI, if it is one."""
        empty = self._empty_background()
        if not len(empty):
            return None
        background = np.concatenate([self._values(band).ravel() for band in empty])
        mean, std = background.mean(), background.std()
        skewness = np.mean(((background - mean) / std) ** 3)
        rayleigh = abs(mean - std * RAYLEIGH_MEAN / RAYLEIGH_STD) < 0.1 * std
        if (
            background.min() < -0.01 * std
            or not rayleigh
            or abs(skewness - _RAYLEIGH_SKEWNESS) > 0.12
        ):
            return None
        # A background of 3.7 photons looks much the same, but then variance grows with signal.
        model, gain, line = self.rician(), std**2 / mean, self._line()
        steps = np.diff(np.unique(background))
        if 0.6 < steps[steps > 1e-3 * std].min(initial=std) / gain < 1.6:
            return None
        bright = self.levels > 4 * model.sigma
        if np.any(self.variances[bright] < 1.15 * model.sigma**2):
            return model
        if np.any(self._pure[bright]) or (line and 0.6 < line.gain / gain < 1.6):
            return None
        # Neither is proven. This keeps intensities, and takes no anatomy for photon noise.
        return GaussianNoise(sigma=std)

    def _empty_background(self) -> NDArray[np.intp]:
        """The bands whose mean and variance are those of Rician noise with no signal."""
        rayleigh = np.sqrt(self._scale) * RAYLEIGH_MEAN / RAYLEIGH_STD
        return np.flatnonzero(self._pure & (np.abs(self.levels - rayleigh) < 0.06 * rayleigh))

    def _line(self) -> PoissonGaussianNoise | None:
        if len(self.levels) < 2:
            return None
        darkest, span = self.levels[0], np.ptp(self.levels)
        design = np.stack([np.ones_like(self.levels), (self.levels - darkest) / span], axis=1)
        dark_variance, rise = self._fit(design, self._scale)
        if rise <= 0:
            return None
        gain = rise / span
        dark_variance = max(dark_variance, 0)
        # The line cannot tell an offset from read noise, but only photons skew the noise: their
        # third cumulant is gain² × (level − offset). The darkest bands show it best.
        guesses, weights = [], []
        for band in range(len(self.levels) // 3 + 1):
            values = self._values(band)
            size = values.shape[1]
            centred = values - values.mean(axis=1, keepdims=True)
            third = np.mean(centred * centred * centred) * size**2 / max(1, (size - 1) * (size - 2))
            guesses.append(self.levels[band] - third / gain**2)
            weights.append(len(values) * (self._scale.min() / self._scale[band]) ** 3)
        # Nor do photons take a pixel below the offset: whatever does is read noise.
        root = darkest - dark_variance / gain
        undershoot = 2 * np.mean(np.minimum(self._values(0) - root, 0) ** 2)
        offset = np.clip(np.average(guesses, weights=weights), root + undershoot / gain, darkest)
        read = np.sqrt(max(0, dark_variance - gain * (darkest - offset)))
        return PoissonGaussianNoise(gain=gain, offset=offset, read_noise=read)

    def _borne_out(self, line: NoiseModel) -> bool:
        """Whether a line deserves to be extended to every intensity in the image.

        A calm background beside a few textured bands also makes a line, and a steep one.
        """
        expected = line.variance(self.levels)
        close = (
            np.abs(self.variances - expected) < np.minimum(_AGREES * self._errors, 0.2) * expected
        )
        raised = expected > _CONSTANT_RATIO * expected[0]
        support = np.sum((1 + self._pure)[close & raised])
        beyond = [band for band in self._bounds if band.level > self.levels[-1]]
        overshot = sum(line.variance(np.array(band.level)) > band.variance for band in beyond)
        # It must not run out of variance while the image still gets darker.
        squares = self._squares
        darkest = squares.origin + squares.unit * np.quantile(squares.levels, 0.01)
        return bool(
            support >= max(min(5, len(self.levels) - 1), raised.sum() / 2)
            and overshot <= len(beyond) / 3
            and line.variance(darkest + np.sqrt(self._scale[0]) / 2) > 0
        )

    def _corrected(self, model: NoiseModel) -> NoiseModel:
        """The model, with corrections if its inverse would move flat areas off their means."""
        pairs = []
        for band in np.flatnonzero(self._pure):
            values, level = self._values(band), self.levels[band]
            shift = np.mean(model.stabilise(values)) - np.mean(model.stabilise(values.mean(axis=1)))
            # Shading within the squares adds to the shift; keep the noise's share of it.
            spread = values.var(axis=1).mean()
            shift *= min(self.variances[band] / spread, 1.1) if spread else 0
            inverted = float(model.invert(model.stabilise(level) + shift))
            pairs.append((inverted, level - inverted))
        sigmas = np.sqrt(self._scale[self._pure])
        if not pairs or np.mean(np.abs(pairs)[:, 1] / sigmas) < _BIAS:
            return model
        # Nothing is known of brighter areas, and beside their signal the shift is small.
        pairs.append((self.levels[-1] + 4 * np.sqrt(self._scale[-1]), 0))
        return model.model_copy(update={"corrections": tuple(map(tuple, np.array(pairs).tolist()))})

    def _values(self, band: int | np.intp) -> Values:
        squares = self._squares
        return squares.origin + squares.unit * squares.pixels[self._bands[band].members].astype(
            float
        )
