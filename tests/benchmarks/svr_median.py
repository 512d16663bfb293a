"""The impulse filter, beside the median, inpainting and the paper's recipe."""

from functools import partial

import bm3d
import numpy as np
from scipy import ndimage
from skimage.restoration import inpaint_biharmonic

import napari_sparse_denoise as nsd
from tests.benchmarks.common import classic, pairs, report, report_speed, score, set12
from tests.helpers import noisy, salt_and_pepper

mend = partial(nsd.denoise, method="svr_median")


def run(data):
    images = set12(data)
    cases = [
        ("Lena", images["lena"], d, 45.5 if d == 0.1 else None) for d in (0.01, 0.1, 0.3, 0.5, 0.7)
    ]
    for name, clean, density, least in [
        *cases,
        ("cameraman512", classic(data, "cameraman512"), 0.2, 48.0),
    ]:
        image = salt_and_pepper(clean, density).astype(float)
        others = {
            "best median": max(score(ndimage.median_filter(image, n), clean) for n in (3, 5, 7, 9)),
            "biharmonic": score(inpaint_biharmonic(image, np.isin(image, (0, 255))), clean),
            "paper's recipe": score(mend(image, detector="extremum", examples="ramps"), clean),
        }
        note = ", ".join(f"{peer} {value:.2f}" for peer, value in others.items())
        report(
            f"{name} at {density:.0%}", score(mend(image), clean), " dB", at_least=least, note=note
        )
    report_speed(
        "Speed over bm3d, 512² at 20%", partial(mend, image), partial(bm3d.bm3d, image, 25), 4
    )

    ordinary = [noisy(clean, 15) for clean in images.values()]
    ordinary += [pair[1] for name in ("fmd", "w2s", "hagen") for pair in pairs(data, name)]
    changed = max(100 * np.mean(mend(image) != image.astype(np.float32)) for image in ordinary)
    report(
        "Most pixels changed, noisy Set12 and all microscopy pairs",
        changed,
        "%",
        at_most=0.1,
        digits=3,
    )
