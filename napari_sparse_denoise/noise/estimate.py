"""Measuring the noise of an image from the image alone."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from .models import GaussianNoise, NoiseModel, Values

NOISE_KINDS = ("auto", "gaussian")


def estimate(blocks: Sequence[Values], kind: str = "auto") -> NoiseModel:
    """Estimate white noise from (Z, Y, X) blocks in which NaN marks pixels to leave out.

    The slow DCT frequencies of small squares pick the flat ones, and the fast frequencies of
    those, whose noise is independent of that choice, give the variance.
    """
    for size in (8, 4, 2):
        shape = np.minimum(size, np.min([block.shape[1:] for block in blocks], axis=0))
        step = size // 2
        squares = np.concatenate(
            [
                sliding_window_view(b, shape, axis=(1, 2))[:, ::step, ::step].reshape(-1, *shape)
                for b in blocks
            ]
        )
        squares = squares[np.isfinite(squares).all(axis=(1, 2))]
        if len(squares) >= 8:
            break
    else:
        return GaussianNoise(sigma=0)
    power = fft.dctn(squares, axes=(1, 2), norm="ortho") ** 2
    frequency = np.add.outer(*map(np.arange, shape))
    fast = frequency > frequency.max() / 2
    roughness = power[:, ~fast & (frequency > 0)].sum(axis=1)
    flat = roughness <= np.median(roughness)
    return GaussianNoise(sigma=np.sqrt(power[flat][:, fast].mean()))
