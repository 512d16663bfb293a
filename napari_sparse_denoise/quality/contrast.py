"""How much of the specimen's broad contrast a result keeps.

In dim light even an estimate of least error draws cells towards their background. The residual
cannot show that, as it looks like noise however much contrast has gone. But the raw image's local
means vary by the specimen's variance plus the noise's, and for such an estimate the result's
variance over the specimen's is its slope on the truth. For a stronger blur it is lower, down to the
square of that slope.
"""

from collections.abc import Sequence

import numpy as np

from ..noise import NoiseModel
from ..noise.evidence import MATERIAL, SIGNIFICANT
from ..utils.aliases import Values
from .intensity_fit import Piece, sorting_noise

# The widths of the local means. The wider one serves where the narrower shows only noise.
_WIDTHS = 3, 6


def contrast_kept(noise: NoiseModel, sample: Sequence[Piece]) -> float | None:
    """As a share. None if too little stands out of the raw image's noise."""
    for width in _WIDTHS if sample else ():
        raw, denoised, variances = np.hstack([_local(noise, piece, width) for piece in sample])
        chance = sorting_noise(noise, width) ** 2 * variances.mean()
        error = np.sqrt(4 * np.pi * width**2 / len(raw))
        # The least that it may be, so that a doubt counts for the result.
        specimen = raw.var() - chance * (MATERIAL**0.5 + SIGNIFICANT * error)
        # Of a specimen that hardly shows, only a loss is sure.
        if specimen > max(chance * (MATERIAL - 1), min(chance, denoised.var())) and chance:
            return float(denoised.var() / specimen)
    return None


def _local(noise: NoiseModel, piece: Piece, width: int) -> Values:
    raw = piece._replace(denoised=piece.raw).around(width)
    return np.stack([raw, piece.around(width), noise.variance_at(raw, piece.level)])[:, piece.good]
