"""Auto with nothing set, beside its peers, a tuned blur and each of our other methods."""

from collections import defaultdict
from functools import partial

import bm3d
import bm4d
import numpy as np

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import METHODS
from tests.benchmarks.common import (
    classic,
    colin27,
    colour,
    pairs,
    psnr,
    read,
    report,
    report_speed,
    score,
    seconds,
    set12,
)
from tests.helpers import best_blur, flux_kept, noisy, puncta, rician, salt_and_pepper

FOR_IMAGES = [name for name, kind in METHODS.items() if not kind.series]
RICIAN_SIGMA = 0.09 * 133
TARGETS = {"Set12, σ = 25": 30.2, "FMD": 34.42, "W2S": 33.28, "Colin27, Rician 9%": 33.0}


def cases(data):
    """Each benchmark image's set, name, noisy values, truth, scoring and keywords."""
    for name, clean in set12(data).items():
        yield "Set12, σ = 25", name, noisy(clean, 25), clean, score, {}
    for name in ("woman_darkhair", "peppers"):
        clean = classic(data, f"{name}512")
        yield "Woman and peppers, σ = 100", name, noisy(clean, 100), clean, score, {}
    for name, clean in colour(data).items():
        yield "Colour, σ = 25", name, noisy(clean, 25), clean, score, {"axes": "YXS"}
    for group in ("FMD", "W2S", "Hagen"):
        for name, image, truth, peak in pairs(data, group.lower()):
            yield group, name, image, truth, partial(psnr, peak=peak), {}
    clean, keywords = colin27(data), {"axes": "ZYX", "noise": "rician"}
    image = rician(clean, RICIAN_SIGMA)
    yield "Colin27, Rician 9%", "crop", image, clean, partial(psnr, peak=133), keywords
    image, truth = (
        read(data / f"medical/ct_phantom/{name}_hu.tif") for name in ("dose010", "ground_truth")
    )
    yield "CT phantom, whole", "first draw", image[0], truth, partial(psnr, peak=1000), {}
    clean = set12(data)["lena"]
    yield "Salt and pepper, 10%", "lena", salt_and_pepper(clean, 0.1), clean, score, {}


def against_the_others(data):
    found = defaultdict(list)
    for group, name, image, truth, measure, keywords in cases(data):
        scores = {m: measure(nsd.denoise(image, m, **keywords), truth) for m in FOR_IMAGES}
        auto = scores.pop("auto")
        blur = measure(best_blur(image, truth), truth) if keywords.get("axes") != "YXS" else 0
        best = max(scores, key=scores.get)
        found[group].append((auto, blur, scores[best] - auto, f"{name}, {best}"))
    for group, rows in found.items():
        auto, blur, behind, names = zip(*rows, strict=True)
        beaten = np.greater(auto, blur).sum()
        note = f"best blur {np.mean(blur):.2f}, beaten on {beaten} of {len(rows)}" * all(blur)
        report(group, np.mean(auto), " dB", at_least=TARGETS.get(group), note=note)
        note = names[np.argmax(behind)]
        report("most behind our best method", max(behind), " dB", at_most=0.3, note=note)


def against_peers(data):
    gains = [
        score(nsd.denoise(image, axes="YXS"), clean) - score(bm3d.bm3d_rgb(image, 25), clean)
        for clean in colour(data).values()
        for image in [noisy(clean, 25)]
    ]
    note = f"mean {np.mean(gains):.2f}"
    report(
        "Least gain over bm3d_rgb, which is given σ", min(gains), " dB", at_least=-0.1, note=note
    )

    image = noisy(set12(data)["boat"], 25)
    ours, peer = partial(nsd.denoise, image), partial(bm3d.bm3d, image, 25)
    report_speed("Speed over bm3d, a photograph of 512²", ours, peer, 3)

    images = [image for _, image, *_ in pairs(data, "fmd")]
    own = [seconds(partial(nsd.denoise, image), 3) for image in images]
    # Its time does not depend on the image.
    other = np.mean([seconds(partial(bm3d.bm3d, image, 12), 1) for image in images[::8]])
    note = f"{np.mean(own):.2f} s against {other:.2f} s; from {min(own):.2f} to {max(own):.2f} s"
    report("Speed over bm3d, FMD", other / np.mean(own), "×", at_least=12, digits=1, note=note)

    clean = colin27(data)
    image = rician(clean, RICIAN_SIGMA)
    peer = partial(bm4d.bm4d, image, RICIAN_SIGMA)
    unbiased = np.sqrt(np.maximum(peer() ** 2 - RICIAN_SIGMA**2, 0))
    report("bm4d on Colin27, given σ, less its bias", psnr(unbiased, clean, 133), " dB")
    ours = partial(nsd.denoise, image, axes="ZYX", noise="rician")
    report_speed("Speed over bm4d, Colin27", ours, peer, 5)


def faint_spots():
    for peak, least in (2, 0.4), (4, 0.8), (8, None):
        clean, near = puncta(10 * peak, gap=32, size=512)
        image = noisy(clean, 10)
        auto, low_rank, ksvd, peer = (
            flux_kept(result, clean, near)
            for result in (
                *(nsd.denoise(image, name) for name in ("auto", "low_rank", "ksvd")),
                bm3d.bm3d(image, 10),
            )
        )
        note = f"low rank {low_rank:.2f}, K-SVD {ksvd:.2f}, bm3d {peer:.2f}"
        report(f"Flux kept of spots at {peak}σ", auto, at_least=least, note=note)


def run(data):
    against_the_others(data)
    against_peers(data)
    faint_spots()
