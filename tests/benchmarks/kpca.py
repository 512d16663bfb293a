"""Kernel PCA on USPS digits and on Set12."""

from functools import partial

import bm3d
import numpy as np
from sklearn.decomposition import PCA

import napari_sparse_denoise as nsd
from tests.benchmarks.common import report, report_speed, set12, set12_mean
from tests.helpers import noisy

#: The paper's input SNRs, and what it gives for the inner-product solver.
PUBLISHED = {4.26: 7.84, 2.94: 7.55, 0.88: 7.04, -0.78: 6.59}
COMPONENTS = (8, 16, 32, 64, 128)


def digits(data):
    with np.load(data / "usps/usps.npz") as usps:
        train, test = (
            np.concatenate([usps[f"x_{part}"][usps[f"y_{part}"] == d][:count] for d in range(10)])
            .reshape(-1, 16, 16)
            .astype(float)
            for part, count in (("train", 30), ("test", 10))
        )

    def snr(result):
        errors = np.sum((result.reshape(test.shape) - test) ** 2, axis=(1, 2))
        return np.mean(10 * np.log10(np.sum(test**2, axis=(1, 2)) / errors))

    for level, published in PUBLISHED.items():
        sigma = 10 ** ((snr(noisy(test, 1)) - level) / 20)
        stack = noisy(test, sigma)
        kpca = partial(nsd.denoise, stack, "kpca", axes="TYX", training=train, sigma=sigma)

        def best(kpca=kpca, **options):
            return max(snr(kpca(n_components=count, **options)) for count in COMPONENTS)

        linear = (PCA(count).fit(train.reshape(-1, 256)) for count in COMPONENTS)
        others = {
            "blind": snr(kpca()),
            "undamped": best(damping=0, n_neighbours=10),
            **{solver: best(solver=solver) for solver in ("distance", "fixed-point", "ridge")},
            "linear PCA": max(
                snr(p.inverse_transform(p.transform(stack.reshape(-1, 256)))) for p in linear
            ),
        }
        note = ", ".join(f"{name} {value:.2f}" for name, value in others.items())
        report(f"USPS from {level} dB: inner-product", best(), " dB", at_least=published, note=note)


def run(data):
    digits(data)
    kpca = partial(nsd.denoise, method="kpca", sigma=25)
    report("Set12, σ = 25", set12_mean(data, kpca), " dB", at_least=28.1)
    image = noisy(set12(data)["boat"], 25)
    report_speed("Speed over bm3d, 512²", partial(kpca, image), partial(bm3d.bm3d, image, 25), 1)
