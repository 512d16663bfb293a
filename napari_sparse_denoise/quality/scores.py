"""PSNR and SSIM against a reference, added up tile by tile."""

from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage
from skimage.metrics import structural_similarity

from ..utils.aliases import Values, Window

_WINDOW = 7


class Score(NamedTuple):
    """PSNR in dB, and scikit-image's SSIM in each plane, which is NaN for planes under 7 pixels."""

    psnr: float
    ssim: float

    @classmethod
    def of(cls, sums: Values, peak: float) -> Self:
        squares, pixels, similarity, windows = sums
        with np.errstate(divide="ignore", invalid="ignore"):
            return cls(
                float(10 * np.log10(peak**2 * pixels / squares)), float(similarity / windows)
            )


def score_sums(image: Values, reference: Values, peak: float, inner: Window) -> Values:
    """The sums for `Score.of` over part of a (Z, Y, X) image. NaN in either is left out."""
    known = ~np.isnan(image + reference)
    image, reference = np.where(known, [image, reference], 0)
    sums = np.array([np.sum((image - reference)[inner] ** 2), known[inner].sum(), 0, 0])
    if min(image.shape[1:]) >= _WINDOW:
        maps = [
            structural_similarity(a, b, win_size=_WINDOW, data_range=peak, full=True)[1]
            for a, b in zip(image, reference, strict=True)
        ]
        whole = ndimage.minimum_filter(known, _WINDOW, mode="constant", axes=(1, 2))[inner]
        sums[2:] = np.array(maps)[inner][whole].sum(), whole.sum()
    return sums


def value_range(values: Values) -> tuple[float, float]:
    """The lowest and highest value that is not NaN; infinite and reversed if there is none."""
    return np.fmin.reduce(values, None, initial=np.inf), np.fmax.reduce(
        values, None, initial=-np.inf
    )


def peak_of(ranges: list[tuple[float, float]]) -> float:
    """The peak for PSNR and SSIM: the span of the reference's values."""
    span = max(high for _, high in ranges) - min(low for low, _ in ranges)
    return float(span) if span > 0 else 1.0
