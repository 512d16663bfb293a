"""SciPy's and scikit-image's classic filters, each with the strengths that are worth trying."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import restoration

from ..utils.aliases import Values
from ..utils.quiet import ignoring


class Scales(NamedTuple):
    """The typical noise, in the image's units, and the Z step in pixels."""

    noise: float
    anisotropy: float


class Filter(NamedTuple):
    """`run` takes a (Z, Y, X) image, a value of `parameter`, and the scales."""

    title: str
    parameter: str
    values: Callable[[Scales], Sequence[float]]
    run: Callable[[Values, float, Scales], Values]


def _ladder(low: float, high: float, count: int) -> list[float]:
    return [float(f"{value:.3g}") for value in np.geomspace(low, high, count)]


def _gaussian(image: Values, sigma: float, scales: Scales) -> Values:
    return ndimage.gaussian_filter(image, (sigma / scales.anisotropy, sigma, sigma))


def _median(image: Values, size: float, scales: Scales) -> Values:
    depth = 3 if len(image) > 2 and size >= 2 * scales.anisotropy else 1
    return ndimage.median_filter(image, (depth, int(size), int(size)))


def _total_variation(image: Values, weight: float, scales: Scales) -> Values:
    return restoration.denoise_tv_chambolle(image.squeeze(), weight).reshape(image.shape)


def _wavelet(image: Values, sigma: float, scales: Scales) -> Values:
    # PyWavelets warns of boundary effects in a small image.
    with ignoring(UserWarning):
        return np.array([restoration.denoise_wavelet(plane, sigma, "sym4") for plane in image])


def _non_local_means(image: Values, h: float, scales: Scales) -> Values:
    planes = (restoration.denoise_nl_means(p, 5, 7, h, sigma=scales.noise) for p in image)
    return np.array(list(planes))


FILTERS = {
    "gaussian": Filter("Gaussian", "sigma", lambda _: _ladder(0.35, 8, 15), _gaussian),
    "median": Filter("Median", "size", lambda _: (3, 5, 7, 9, 11), _median),
    "tv": Filter(
        "Total variation",
        "weight",
        lambda s: _ladder(s.noise / 12, 16 * s.noise, 16),
        _total_variation,
    ),
    "wavelet": Filter(
        "Wavelet", "sigma", lambda s: _ladder(s.noise / 2, 6 * s.noise, 13), _wavelet
    ),
    "nl_means": Filter(
        "Non-local means", "h", lambda s: _ladder(s.noise / 5, 4 * s.noise, 9), _non_local_means
    ),
}
