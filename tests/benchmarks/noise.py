"""Blind denoising of real and simulated noise, with K-SVD."""

import ndsafir
import numpy as np
from scipy import ndimage

import napari_sparse_denoise as nsd
from tests.benchmarks.common import colin27, pairs, psnr, read, report, score, seconds, set12
from tests.helpers import best_blur, noisy, rician


def ksvd(image, **keywords):
    return nsd.denoise(image, "ksvd", **keywords)


def nd_safir(image):
    """ND-SAFIR at its defaults, with its own estimate of the noise."""
    image = image.astype(np.float32)
    gains, offsets = ndsafir.calibrate_poisson_gaussian(image)
    return ndsafir.denoise_poisson_gaussian(image, gains=gains, offsets=offsets)


def microscopes(data):
    for name, target in ("fmd", 33.4), ("w2s", 31.3), ("hagen", None):
        scores = {
            stem: (
                psnr(ksvd(image), truth, peak),
                psnr(image, truth, peak),
                psnr(best_blur(image, truth), truth, peak),
                psnr(nd_safir(image), truth, peak),
            )
            for stem, image, truth, peak in pairs(data, name)
        }
        groups = {"": target}
        if name == "fmd":
            groups |= {"Confocal": None, "TwoPhoton": None, "WideField": 33.0}
        for prefix, least in groups.items():
            ours, raw, blur, peer = np.mean(
                [s for stem, s in scores.items() if stem.startswith(prefix)], axis=0
            )
            note = f"raw {raw:.2f}, ND-SAFIR {peer:.2f}, best blur {blur:.2f}"
            report(f"{name.upper()} {prefix}".strip(), ours, " dB", at_least=least, note=note)


def photographs(images):
    for sigma in (15, 25, 50):
        given, blind = (
            np.mean([score(ksvd(noisy(clean, sigma), sigma=known), clean) for clean in images])
            for known in (sigma, None)
        )
        note = f"{blind:.2f} against {given:.2f}"
        report(f"Set12, σ = {sigma}: lost blind", given - blind, " dB", at_most=0.15, note=note)
    scores = [psnr(ksvd(clean), clean) for clean in images]
    report(
        "Clean Set12 against itself",
        np.mean(scores),
        " dB",
        at_least=36,
        note=f"lowest {min(scores):.1f}",
    )


def cameras(images):
    rng = np.random.default_rng(0)
    for what, width in (
        ("blurred by 1.5 px as by a lens", 1.5),
        ("as they are, with their own noise", 0),
    ):
        for peak in (5, 20, 100, 1000):
            errors = []
            for clean in images:
                photons = peak * ndimage.gaussian_filter(clean / 255, width)
                (model,) = nsd.estimate_noise(
                    2 * rng.poisson(photons) + rng.normal(100, 2, clean.shape)
                )
                errors.append(100 * abs(getattr(model, "gain", np.inf) / 2 - 1))
            within = sum(error <= 10 for error in errors)
            note = f"median {np.median(errors):.0f}%, {within} of {len(errors)} within 10%"
            report(
                f"Worst gain error, Set12 {what}, peak {peak}",
                max(errors),
                "%",
                at_most=10,
                digits=0,
                note=note,
            )

    levels = np.array([0.5, 1, 2, 5, 20])
    counts = rng.poisson(np.kron([levels], np.ones((512, 128))))
    side_by_side = [part[:, 16:-16].mean() for part in np.hsplit(ksvd(counts), len(levels))]
    alone = [ksvd(rng.poisson(level, (256, 256))).mean() for level in levels]
    worst = 100 * np.abs(np.array([side_by_side, alone]) / levels - 1).max()
    report(
        "Worst error of the mean, flat regions at 0.5 to 20 photons",
        worst,
        "%",
        at_most=3,
        digits=1,
    )


def scanners(data):
    clean = colin27(data)
    image = rician(clean, 0.09 * 133)
    result = ksvd(image, axes="ZYX", noise="rician")
    note = f"raw {psnr(image, clean, 133):.2f}"
    report("Colin27, Rician 9%", psnr(result, clean, 133), " dB", at_least=31.5, note=note)

    truth = read(data / "medical/ct_phantom/ground_truth_hu.tif")
    image = read(data / "medical/ct_phantom/dose010_hu.tif")[0]
    error, raw = ((x - truth)[64:192, 64:192] for x in (ksvd(image), image))
    note = f"raw {np.sqrt(np.mean(raw**2)):.0f}"
    report(
        "CT phantom at 10% dose: RMSE",
        np.sqrt(np.mean(error**2)),
        " HU",
        at_most=20,
        digits=1,
        note=note,
    )
    report("CT phantom: error of the mean", abs(error.mean()), " HU", at_most=2, digits=1)


def run(data):
    images = set12(data)
    microscopes(data)
    photographs(list(images.values()))
    cameras(list(images.values()))
    scanners(data)
    image = noisy(images["lena"], 25)
    estimating, denoising = (
        seconds(lambda: nsd.estimate_noise(image)),
        seconds(lambda: ksvd(image, sigma=25)),
    )
    note = f"{1000 * estimating:.0f} ms against {1000 * denoising:.0f} ms"
    report(
        "Estimating over denoising with σ given, 512²",
        estimating / denoising,
        at_most=0.33,
        note=note,
    )
