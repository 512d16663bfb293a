"""The pretrained network, blind: its quality, its speed, and what it does with the unfamiliar."""

import itertools
import os
from functools import partial

import bm3d
import numpy as np
from scipy import ndimage
from skimage.transform import downscale_local_mean

import napari_sparse_denoise as nsd
from tests.benchmarks.common import (
    pairs,
    psnr,
    read,
    report,
    report_speed,
    seconds,
    set12,
    set12_mean,
)
from tests.benchmarks.frontier import vapoursynth
from tests.helpers import flat, noisy, rms
from tests.unfamiliar import UNFAMILIAR

network = partial(nsd.denoise, method="network")


def planes(data):
    for name, least in ("FMD", 34.4), ("W2S", 33.25), ("Hagen", None):
        scores = [psnr(network(image), *truth) for _, image, *truth in pairs(data, name.lower())]
        report(name, np.mean(scores), " dB", at_least=least)
    quality = set12_mean(data, network)
    report("Set12, σ = 25", quality, " dB", at_least=29.9)

    image = noisy(set12(data)["boat"], 25)
    report_speed(
        "Speed over bm3d, 512²", partial(network, image), partial(bm3d.bm3d, image, 25), 40
    )
    if python := os.getenv("VAPOURSYNTH_PYTHON"):
        own, other = (
            seconds(partial(network, image, threads=1)),
            vapoursynth(python, image)["seconds"],
        )
        what, note = (
            "Speed over VapourSynth's BM3D, on one core",
            f"{own:.2f} s against {other:.2f} s",
        )
        report(what, other / own, "×", at_least=1, digits=1, note=note)
        peer = set12_mean(data, lambda image: vapoursynth(python, image)["result"])
        report("ahead of it on Set12", quality - peer, " dB", at_least=0)


def binned(stack):
    return downscale_local_mean(stack[:, : stack.shape[1] & ~1, : stack.shape[2] & ~1], (1, 2, 2))


def smoothed(stack):
    return ndimage.gaussian_filter(stack, 1)[:32, :160, :160]


def gain_on(clean, seed):
    image = np.random.default_rng(seed).poisson(clean)
    own, without = (nsd.denoise(image, axes="ZYX", use_network=u) for u in (True, False))
    return psnr(own, clean) - psnr(without, clean)


def stacks(data):
    files = {
        n: read(data / f"microscopy/no_truth/stack3d_{n}.tif") for n in ("cells3d_nuclei", "golgi")
    }
    for truth, least in (binned, 0.2), (smoothed, None):
        gains = {}
        for (name, stack), photons in itertools.product(files.items(), (5, 30)):
            clean = truth(stack)
            clean = photons * clean / np.quantile(clean, 0.999)
            # The error of a small stack hangs on a few hundred voxels, and so on the draw.
            draws = range(max(1, 2**20 // clean.size))
            gains[f"{name} at {photons}"] = np.mean([gain_on(clean, seed) for seed in draws])
        note = ", ".join(f"{case}: {gain:.2f}" for case, gain in gains.items())
        what = f"Auto's gain from the network, {truth.__name__} stacks"
        report(what, np.mean(list(gains.values())), " dB", at_least=least, note=note)
    image = files["cells3d_nuclei"]
    ours, without = (partial(nsd.denoise, image, axes="ZYX", use_network=u) for u in (True, False))
    report_speed("Auto's speed on cells3d, over that without the network", ours, without, 4)


def unfamiliar():
    found = (network(flat((1024, 1024))) - 100) / 10
    note = f"what is left is {found.std():.1%} of the noise"
    specks = ndimage.label(abs(found) > 1)[1]
    report("Specks as strong as the noise, in 1024² of pure noise", specks, digits=0, note=note)
    for specimen in UNFAMILIAR:
        clean = specimen(256, np.random.default_rng(0))
        own, groups, chosen = (
            20 * np.log10(0.1 / rms(nsd.denoise(noisy(clean, 0.1), method, sigma=0.1), clean))
            for method in ("network", "low_rank", "auto")
        )
        what = f"Auto's gain on {specimen.__name__.replace('_', ' ')}"
        report(what, chosen, " dB", digits=1, note=f"network {own:.1f}, low rank {groups:.1f}")


def run(data):
    planes(data)
    stacks(data)
    unfamiliar()
