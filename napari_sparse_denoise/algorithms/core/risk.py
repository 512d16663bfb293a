"""Weighing denoisers against each other with no clean image, by recorrupted pairs.

From an image y and fresh noise b with the same covariance as its own, y + αb and y − b/α have
independent noise [1]. So how well a denoiser turns the first into the second gives its error, up
to a constant. That holds for correlated noise, and counts what a method learns from y + αb.

[1] T. Pang, H. Zheng, Y. Quan, H. Ji, "Recorrupted-to-recorrupted", CVPR 2021.
[2] J. Batson and L. Royer, "Noise2Self: blind denoising by self-supervision", ICML 2019.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, optimize

from ...noise.models import FEW_PHOTONS
from ...utils.aliases import Floats, Mask, Values
from ...utils.smoothing import local_mean
from ..base import Noise

ALPHA = 0.3
#: The level of the noise in y + αb.
LEVEL = math.sqrt(1 + ALPHA**2)
#: The radius over which a few photons show a brightness.
AROUND = 3
# Widths of the blurs that part the noise into fine, middle and broad grain.
_BANDS = (1, 3)
# By how much a noise model may be off in each band: white Gaussian noise, and any other.
_PLAIN_DOUBT, _DOUBT = (0.06, 0.06, 0.2), (0.25, 0.3, 0.3)
_STANDARD_ERRORS = 0.3
# Less than this share of the noise's variance is no error worth more time.
_LEAST_ERROR = 0.02
# A smaller share is not worth running its denoiser for.
_LEAST_WEIGHT = 0.1


class Trial(NamedTuple):
    """Some denoisers' results for one piece of an image. Arrays have axes (component, Z, Y, X)."""

    target: Any  # y, with NaN where it does not count
    probe: Any  # b
    results: Sequence[Any]  # what each denoiser made of y + αb
    controls: Sequence[Any]  # anything like them that was made without b, to cancel chance
    levels: Any = 1  # what a unit of these arrays is in the image's, which are those of the error
    weight: float = 1  # how many pieces of the image it stands for
    variance: Any = 1  # of the noise in y

    def counted(self, array: Any) -> Values:
        """The values of the pixels that count, in the image's units."""
        return (np.asarray(array, float) * self.levels)[~np.isnan(self.target)]


class Errors(NamedTuple):
    """Means over the pixels, in the image's units, with an entry for each denoiser.

    Attributes
    ----------
    squared
        Its squared error. All share an offset, as uncertain as the noise's `variance`.
    passed
        The covariance of its result with the noise.
    """

    squared: Values
    passed: Values
    variance: float

    @property
    def relative(self) -> Values:
        return self.squared / (self.variance or 1)


def draw_probe(noisy: Floats, noise: Noise, variances: Floats, rng: np.random.Generator) -> Floats:
    """Fresh noise b for a piece whose own has these `variances`, which few photons put below 1.

    A lone photon is a jump, and how a denoiser answers a small nudge says nothing of it. So there
    αb sets a random share of the pixels to their local mean, as thinning the counts would. That
    gives the error under noise of any distribution [2], as long as it is white.
    """
    probe = np.sqrt(variances) * np.stack([kind.simulate(noisy.shape[1:], rng) for kind in noise])
    sparse = variances < FEW_PHOTONS
    if sparse.any() and all(kind.autocovariance.size == 1 for kind in noise):
        share = 1 - 1 / LEVEL**2
        hidden = (rng.random(noisy.shape) < share) - share
        jumps = (local_mean(noisy, AROUND) - noisy) * hidden * LEVEL**2 / ALPHA
        probe = np.where(sparse, np.nan_to_num(jumps), probe)
    return np.asarray(probe, np.float32)


def recorrupt(noisy: Floats, probe: Floats) -> Floats:
    """y + αb, scaled back to noise of unit variance."""
    return np.asarray((noisy + ALPHA * probe) / LEVEL, np.float32)


def estimate_errors(trials: Sequence[Trial]) -> Errors:
    """‖f(y + αb) − y‖² + 2⟨b, f(y + αb) − control⟩/α − the variance, for each denoiser f."""
    misfit, passed = np.zeros((2, len(trials[0].results)))
    variance = pixels = 0.0
    for trial in trials:
        counted, weight = trial.counted, trial.weight
        probe = counted(trial.probe)
        for i, (result, control) in enumerate(zip(trial.results, trial.controls, strict=True)):
            misfit[i] += weight * np.sum(counted(result - trial.target) ** 2)
            passed[i] += weight * probe @ counted(result - control) / ALPHA
        variance += weight * np.sum(
            counted(np.sqrt(trial.variance * np.ones(trial.probe.shape))) ** 2
        )
        pixels += weight * len(probe)
    pixels = pixels or 1
    return Errors((misfit + 2 * passed - variance) / pixels, passed / pixels, variance / pixels)


class _Moments(NamedTuple):
    """How the error of a blend depends on the weights w of all denoisers but the first.

    It is wᵀ·overlap·w − 2·gain·w more than the first's, as a share of the noise's variance.
    `chance` is the covariance of the estimate of `gain`, and `wrong_model` has a row for each band
    of the noise: how far `gain` moves if the model is as wrong there as it may well be.
    """

    overlap: Values
    gain: Values
    chance: Values
    wrong_model: Values


def _moments(trials: Sequence[Trial], errors: Errors, noise: Noise) -> _Moments:
    count = len(errors.squared) - 1
    overlap, chance = np.zeros((2, count, count))
    passed, total = np.zeros((len(_BANDS) + 1, count)), 0.0
    plain = all(kind.autocovariance.size == 1 for kind in noise)
    for trial in trials:
        probe, weight = trial.probe, trial.weight
        levels = trial.counted(np.ones(probe.shape))
        changes, expected = (
            np.array([trial.counted(other - first) for other in others])
            for first, *others in (trial.results, trial.controls)
        )
        surprise = (changes - expected) / ALPHA
        blurs = [ndimage.gaussian_filter(probe, (0, 0, width, width)) for width in _BANDS]
        bands = -np.diff([trial.counted(band) for band in (probe, *blurs)], axis=0, append=0)
        overlap += weight * changes @ changes.T
        passed += weight * bands @ surprise.T
        chance += weight**2 * sum(part * levels**2 @ part.T for part in (changes, surprise))
        total += weight * float(levels @ levels)
        plain &= bool(levels.max(initial=0) <= 1.2 * levels.min(initial=np.inf))
    total = total or 1
    # The error is quadratic in the weights, so each denoiser's own gives its linear term.
    gain = (errors.relative[0] - errors.relative[1:] + np.diag(overlap) / total) / 2
    grain = np.clip(max(kind.autocovariance.sum() for kind in noise), 1, 10)
    wrong_model = passed * np.array(_PLAIN_DOUBT if plain else _DOUBT)[:, None] / total
    return _Moments(overlap / total, gain, grain * chance / total**2, wrong_model)


def blend_gains(trials: Sequence[Trial], errors: Errors, noise: Noise) -> tuple[Values, Values]:
    """The share of the first denoiser's error that a blend with each other removes, and its σ.

    That error itself is taken to be the noise that the first lets pass, as it is for a posterior
    mean. Unlike `Errors.squared`, that does not hang on the noise's level being exact.
    """
    overlap, gain, chance, _ = _moments(trials, errors, noise)
    distance = np.diag(overlap) + 1e-12
    error = max(errors.passed[0] / (errors.variance or 1), _LEAST_ERROR)

    def removed(gain: Values) -> Values:
        weights = np.clip(gain / distance, 0, 1)
        return weights * (2 * gain - weights * distance) / error

    spread = np.sqrt(np.diag(chance))
    return removed(gain), (removed(gain + spread) - removed(gain - spread)) / 2


def best_blend(
    trials: Sequence[Trial], errors: Errors, noise: Noise, caution: Values, allowed: Any = True
) -> Values:
    """Weights for the denoisers, of which only the `allowed` may join the first.

    The estimate is only as good as the noise model, and has noise of its own. So the weights
    minimise the error plus its uncertainty, and leave the first denoiser only for a clear gain.
    `caution` scales, for each of the others, the part that a wrong model plays in this.
    """
    overlap, gain, chance, wrong_model = _moments(trials, errors, noise)
    wrong_model = caution * wrong_model
    doubt = wrong_model.T @ wrong_model + _STANDARD_ERRORS**2 * chance
    weights = _minimise(overlap, gain, doubt, np.full(len(gain), overlap.any()) & allowed)
    return np.r_[round(1 - weights.sum(), 6), weights]


def _minimise(overlap: Values, gain: Values, doubt: Values, allowed: Mask) -> Values:
    """Minimise wᵀ·overlap·w − 2·gain·w + 2√(wᵀ·doubt·w), for w ≥ 0 in twentieths up to 1."""

    def cost(weights: Values) -> float:
        spread = math.sqrt(max(float(weights @ doubt @ weights), 0) + 1e-14)
        return 1e3 * float(weights @ overlap @ weights - 2 * gain @ weights + 2 * spread)

    while allowed.any():
        weights = np.zeros(len(gain))
        spread_out = np.eye(len(gain))[:, allowed]
        weights[allowed] = optimize.minimize(
            lambda some, spread_out=spread_out: cost(spread_out @ some),
            np.full(allowed.sum(), 1 / (1 + allowed.sum())),
            method="SLSQP",
            bounds=optimize.Bounds(0, 1),
            constraints=optimize.LinearConstraint(np.ones(allowed.sum()), ub=1),
            tol=1e-6,
        ).x
        if cost(weights) >= cost(0 * weights):  # Also where the search failed to leave its start.
            break
        if weights[allowed].min() >= _LEAST_WEIGHT:
            weights = np.round(20 * weights) / 20
            return weights / max(1, weights.sum())
        allowed[np.flatnonzero(allowed)[weights[allowed].argmin()]] = False
    return np.zeros(len(gain))
