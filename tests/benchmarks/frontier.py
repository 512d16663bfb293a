"""Quality against time for every method and peer. Redraws the manual's plot."""

import io
import os
import subprocess
from functools import partial
from pathlib import Path

import bm3d
import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage
from skimage import restoration

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms import METHODS, ImpulseFilter, describe
from tests.benchmarks.common import report, seconds, set12, set12_mean
from tests.helpers import noisy

PLOT = Path(__file__).parents[2] / "docs" / "images" / "frontier.png"
OURS = {
    describe(kind).title: partial(
        nsd.denoise, method=name, sigma=None if name in ("auto", "network") else 25
    )
    for name, kind in METHODS.items()
    if not (issubclass(kind, ImpulseFilter) or kind.series)
} | {"Low rank, best": partial(nsd.denoise, method="low_rank", sigma=25, quality="best")}
PEERS = {
    "bm3d": partial(bm3d.bm3d, sigma_psd=25),
    "Non-local means": partial(
        restoration.denoise_nl_means, patch_size=5, patch_distance=10, h=14, sigma=25
    ),
    "Total variation": partial(restoration.denoise_tv_chambolle, weight=19),
    "Wavelets": partial(restoration.denoise_wavelet, sigma=25),
    "Gaussian blur": partial(ndimage.gaussian_filter, sigma=1),
}


def vapoursynth(python, image):
    sent = io.BytesIO()
    np.save(sent, image)
    command = [python, "-P", Path(__file__).with_name("vapoursynth_bm3d.py"), "25"]
    answer = subprocess.run(command, input=sent.getvalue(), stdout=subprocess.PIPE, check=True)
    return np.load(io.BytesIO(answer.stdout))


def draw(points):
    figure = Figure((7.5, 4.6), layout="constrained")
    axes = figure.subplots()
    for ours, label, marker, colour in (
        (True, "This plugin", "o", "C0"),
        (False, "Peers", "s", "C1"),
    ):
        some = [point for name, point in points.items() if (name in OURS) == ours]
        axes.scatter(*zip(*some, strict=True), marker=marker, color=colour, label=label)
    for name, point in points.items():
        left = name in ("K-SVD", "Low rank", "NCSR", "VapourSynth BM3D", "Auto")
        offset, side = ((-6, -2), "right") if left else ((6, -5), "left")
        axes.annotate(name, point, offset, textcoords="offset points", ha=side, fontsize=9)
    axes.set(xscale="log", xlabel="Seconds for 512 × 512", ylabel="PSNR on Set12 at σ = 25 (dB)")
    axes.margins(x=0.12)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(PLOT, dpi=110)


def run(data):
    image = noisy(set12(data)["boat"], 25)
    points = {
        name: (seconds(partial(denoise, image), 3), set12_mean(data, denoise))
        for name, denoise in (OURS | PEERS).items()
    }
    if python := os.getenv("VAPOURSYNTH_PYTHON"):
        quality = set12_mean(data, lambda image: vapoursynth(python, image)["result"])
        points["VapourSynth BM3D"] = float(vapoursynth(python, image)["seconds"]), quality
    for name, (time, quality) in points.items():
        report(name, quality, " dB", note=f"{time:.2g} s")
    alone = seconds(partial(OURS["Low rank"], image, threads=1))
    report("Low rank on one core, as VapourSynth runs", alone, " s")
    draw(points)
