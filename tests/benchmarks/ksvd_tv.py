"""The two experiments of the K-SVD + TV paper."""

import time
from functools import partial

import numpy as np
from skimage.metrics import structural_similarity
from skimage.restoration import denoise_tv_chambolle

import napari_sparse_denoise as nsd
from napari_sparse_denoise.algorithms.core import simd
from napari_sparse_denoise.algorithms.core.dictionaries import unit_rows
from napari_sparse_denoise.algorithms.core.learning import learn_dictionary
from napari_sparse_denoise.algorithms.core.omp import Coder, Codes
from napari_sparse_denoise.utils.threads import thread_pool
from tests.benchmarks.common import classic, race, report, score, seconds
from tests.helpers import noisy, rms

ROUNDS = 80


def recover(count, snr, lasso_rounds, seed):
    """Seconds, RMSE and the share of atoms found, for a random 20×50 dictionary."""
    rng = np.random.default_rng(seed)
    planted = unit_rows(rng.standard_normal((50, 20)))
    chosen = np.argsort(rng.random((count, 50)))[:, :3]
    signals = np.einsum("ik,ikj->ij", rng.standard_normal((count, 3)), planted[chosen])
    signals = simd.padded(
        signals + rms(signals) / 10 ** (snr / 20) * rng.standard_normal(signals.shape)
    )
    started = time.perf_counter()
    atoms, _ = learn_dictionary(
        signals,
        unit_rows(signals[:50, :20]),
        bound=0,
        sparsity=3,
        n_iter=ROUNDS,
        lasso_rounds=lasso_rounds,
        tick=float,
    )
    took = time.perf_counter() - started
    coder, codes = Coder(atoms), Codes.empty(count, 3)
    coder.encode(signals, 0, codes)
    coder.subtract(signals, codes)
    return took, rms(signals[:, :20]), 100 * np.mean(np.abs(planted @ atoms.T).max(axis=1) > 0.99)


def recovery():
    recover(1500, 30, 1, 0)
    for count, snr in (1500, 10), (1500, 50), (20_000, 10), (20_000, 50):
        for coder, rounds in ("OMP", 0), ("two-stage", ROUNDS // 8), ("ALM", ROUNDS):
            took, error, found = np.mean(
                [recover(count, snr, rounds, seed) for seed in range(5)], axis=0
            )
            note = f"RMSE {error:.3f}, {took:.2f} s"
            report(
                f"Atoms recovered, {count} signals at {snr} dB: {coder}",
                found,
                "%",
                digits=0,
                note=note,
            )


def run(data):
    with thread_pool(1):
        recovery()
    gains = {}
    for name in "woman_darkhair512", "peppers512", "woman_blonde512":
        clean = classic(data, name)
        for sigma in 30, 50, 70, 100:
            image = noisy(clean, sigma)
            results = (
                nsd.denoise(image, "ksvd_tv", sigma=sigma),
                nsd.denoise(image, "ksvd", sigma=sigma),
                nsd.denoise(image, "ksvd", sigma=sigma, tolerance=1.15, significance=0, n_scales=1),
                denoise_tv_chambolle(image, weight=sigma),
            )
            ours, ksvd, paper, tv = (
                (score(r, clean), structural_similarity(r.clip(0, 255), clean, data_range=255))
                for r in results
            )
            gains[name, sigma] = np.subtract(ours, ksvd)
            peers = {"K-SVD": ksvd, "its paper's rule": paper, "TV": tv}
            note = "; ".join(f"{peer} {p:.2f}, {s:.3f}" for peer, (p, s) in peers.items())
            report(f"{name}, σ = {sigma}", ours[0], f" dB, SSIM {ours[1]:.3f}", note=note)

    heavy = np.mean(
        [g for (name, s), g in gains.items() if s >= 70 and "blonde" not in name], axis=0
    )
    report("Over K-SVD, darkhair and peppers at σ = 70 and 100", heavy[0], " dB", at_least=0.35)
    report("The same in SSIM", heavy[1], at_least=0.03, digits=3)
    least = min(g[0] for (name, s), g in gains.items() if s == 30 or "blonde" in name)
    report("Least gain at σ = 30 or on blonde", least, " dB", at_least=-0.05)
    image = noisy(classic(data, "peppers512"), 70)
    own, plain = race(*(partial(nsd.denoise, image, m, sigma=70) for m in ("ksvd_tv", "ksvd")))
    tv = seconds(lambda: denoise_tv_chambolle(image, weight=70))
    note = f"{own:.2f} s against {plain:.2f} s; TV alone {tv:.2f} s"
    report("Time over K-SVD's", own / plain, "×", at_most=4, digits=1, note=note)
