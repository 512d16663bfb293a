"""Giving an image back the light that a nonlinear transform took from it, or added."""

import numpy as np

from ...noise import NoiseModel
from ...utils.aliases import Mask, Values
from ...utils.smoothing import box_mean
from ...utils.threads import by_rows
from ..fitting.levelling import in_batches

# Sums over a run have little noise, so they are kept in small places.
_RUN_RADIUS = 4
# The total of so few pixels, as in a tiny preview, is too noisy to be kept more than half.
_FEW_PIXELS = 150


def conserve(raw: Values, result: Values, weights: Values, valid: Mask, radius: int) -> Values:
    """`result` with the local sums of `raw`, in each plane. It reaches twice the `radius`.

    The inverse of a variance-stabilising transform is unbiased only where the noise is just as
    modelled and the denoiser has mixed no two brightnesses. What is missing around each pixel is
    shared out by `weights`, the noise's variances, as that is where the error arises. For counts
    this is a step of Richardson-Lucy: the total is kept exactly, and black stays black.
    """

    def band(raw: Values, result: Values, weights: Values, valid: Mask) -> Values:
        weights = np.where(valid, weights, 0)
        missing, room = box_mean(np.stack([np.where(valid, raw - result, 0), weights]), radius)
        shares = np.divide(missing, room, out=np.zeros_like(room), where=room > 0)
        return result + weights * box_mean(shares, radius)

    return by_rows(band, 2 * radius, raw, result, weights, valid)


def conserve_run(
    raw: Values, result: Values, valid: Mask, noise: NoiseModel, level: Values
) -> None:
    """Give (T, Z, Y, X) values, in place, the raw local sums over time and totals of each frame.

    Keeping each frame's local sums would bring back much of the noise that time has removed.
    """
    typical = float(np.max(noise.variance(result[len(result) // 2]))) or 1
    weights = np.empty(result.shape, np.float32)
    in_places, in_frames = np.zeros(result.shape[1:]), np.empty(len(result))
    for part in in_batches(result):
        # Even where no photon fell, a little can be put.
        weights[part] = valid[part] * (level**2 / typical * noise.variance(result[part]) + 1e-6)
        missing = np.subtract(raw[part], result[part], where=valid[part], out=0 * result[part])
        in_places += missing.sum(axis=0)
        in_frames[part] = missing.sum(axis=(1, 2, 3))
    missing, room = box_mean(np.stack([in_places, weights.sum(axis=0, dtype=float)]), _RUN_RADIUS)
    shares = box_mean(np.divide(missing, room, out=0 * room, where=room > 0), _RUN_RADIUS)
    for part in in_batches(result):
        own = weights[part].reshape(-1, shares.size).astype(float)
        counts = valid[part].sum(axis=(1, 2, 3))
        left = (in_frames[part] - own @ shares.ravel()) * counts**2 / (counts**2 + _FEW_PIXELS**2)
        rest = left / np.maximum(own.sum(axis=1), 1e-30)
        result[part] += weights[part] * (shares + rest[:, None, None, None])
