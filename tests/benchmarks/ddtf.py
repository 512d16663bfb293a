"""The tight frame, beside wavelets, the unlearned frame and K-SVD."""

from functools import partial

import bm3d
import numpy as np
from skimage.restoration import denoise_wavelet

import napari_sparse_denoise as nsd
from tests.benchmarks.common import pairs, psnr, report, report_speed, set12, set12_mean
from tests.helpers import noisy


def run(data):
    frame = partial(nsd.denoise, method="ddtf", sigma=25)
    ksvd = partial(nsd.denoise, method="ksvd", sigma=25)
    for what, denoise, least in (
        ("Set12, σ = 25", frame, 29.45),
        ("thresholding alone", partial(frame, wiener=False), 29.05),
        ("thresholding alone, from Haar", partial(frame, wiener=False, start="haar"), None),
        ("thresholding alone, unlearned DCT", partial(frame, wiener=False, n_iter=0), None),
        ("wavelet shrinkage (scikit-image, BayesShrink)", partial(denoise_wavelet, sigma=25), None),
        ("K-SVD", ksvd, None),
    ):
        report(what, set12_mean(data, denoise), " dB", at_least=least)
    scores = [psnr(nsd.denoise(image, "ddtf"), truth) for _, image, truth, _ in pairs(data, "fmd")]
    report("FMD, blind", np.mean(scores), " dB", at_least=33.5)
    image = noisy(set12(data)["boat"], 25)
    report_speed("Speed over bm3d, 512²", partial(frame, image), partial(bm3d.bm3d, image, 25), 20)
    report_speed("Speed over K-SVD, 512²", partial(frame, image), partial(ksvd, image), 1)
