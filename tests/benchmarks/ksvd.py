"""K-SVD under white noise: quality, and speed against bm3d."""

import bm3d
import numpy as np

import napari_sparse_denoise as nsd
from tests.benchmarks.common import colin27, psnr, report, score, seconds, set12
from tests.helpers import noisy


def run(data):
    images = set12(data)
    four = [images[name] for name in ("barbara", "boat", "couple", "lena")]

    def mean(what, denoise, **target):
        scores = [score(denoise(noisy(clean, 25)), clean) for clean in four]
        report(what, np.mean(scores), " dB", note=", ".join(f"{s:.2f}" for s in scores), **target)
        return np.mean(scores)

    def ksvd(**keywords):
        return lambda image: nsd.denoise(image, "ksvd", **keywords)

    given = mean("Barbara, Boat, Couple, Lena, σ = 25: adaptive", ksvd(sigma=25), at_least=29.72)
    mean("global", ksvd(sigma=25, dictionary="global"))
    mean("DCT", ksvd(sigma=25, dictionary="dct"))
    blind = mean("adaptive, σ estimated", ksvd())
    report("lost by estimating σ", given - blind, " dB", at_most=0.15)
    mean("bm3d", lambda image: bm3d.bm3d(image, 25))

    for name in ("lena", "barbara"):
        image = noisy(images[name], 25)
        peer = seconds(lambda image=image: bm3d.bm3d(image, 25), 1)
        for what, keywords in ("σ given", {"sigma": 25}), ("σ estimated", {}):
            ours = seconds(lambda image=image, keywords=keywords: ksvd(**keywords)(image))
            note = f"{ours:.2f} s against {peer:.1f} s"
            report(
                f"Speed over bm3d, {name}, {what}",
                peer / ours,
                "×",
                at_least=20,
                digits=1,
                note=note,
            )

    clean = colin27(data)
    volume, slices = (
        psnr(nsd.denoise(noisy(clean, 0.09 * 133), "ksvd", axes=axes), clean, 133)
        for axes in ("ZYX", "TYX")
    )
    note = f"{volume:.2f} against {slices:.2f}"
    report(
        "3D over slice by slice, Colin27, σ = 9%", volume - slices, " dB", at_least=1.5, note=note
    )
