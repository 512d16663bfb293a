"""Sparse coding alone, against SPAMS and scikit-learn."""

from functools import partial

import numpy as np
import spams
from sklearn.linear_model import orthogonal_mp_gram

from napari_sparse_denoise.algorithms.core.dictionaries import dct_dictionary
from napari_sparse_denoise.algorithms.core.omp import Coder, Codes
from napari_sparse_denoise.algorithms.core.patches import sample_patches
from napari_sparse_denoise.utils.threads import batches, thread_map, thread_pool
from tests.benchmarks.common import race, report, seconds, set12
from tests.helpers import noisy

ATOMS = dct_dictionary((1, 8, 8), 256)
CASES = {"error bound": (64 * (1.15 * 25) ** 2, 32), "8 atoms": (0.0, 8)}
CHECKED = 5000


def ours(signals, bound, sparsity):
    coder, codes = Coder(ATOMS), Codes.empty(len(signals), sparsity)
    thread_map(
        lambda rows: coder.encode(signals[rows], bound, codes.part(rows)),
        batches(len(signals), 8192),
    )
    return codes


def reference(signals, bound, sparsity):
    """scikit-learn in float64. It gives any signal an atom, so it sees only those due one."""
    signals = signals.astype(float)
    energy = np.sum(signals**2, axis=1)
    due = energy > bound
    stop = {"tol": bound, "norms_squared": energy[due]} if bound else {"n_nonzero_coefs": sparsity}
    weights = np.zeros((len(signals), len(ATOMS)))
    weights[due] = orthogonal_mp_gram(ATOMS @ ATOMS.T, ATOMS @ signals[due].T, **stop).T
    return weights


def measure(name, signals, bound, sparsity):
    for threads in (2, 1):
        options = {"L": sparsity, "eps": bound, "numThreads": threads}

        def own_run(threads=threads):
            with thread_pool(threads):
                ours(signals, bound, sparsity)

        for dtype in ("float64", "float32"):
            x, d = (np.asfortranarray(a.T, dtype) for a in (signals, ATOMS))
            own, peer = race(own_run, partial(spams.omp, x, d, **options), repeats=4) / len(signals)
            what = f"{name}, {threads} thread(s): over SPAMS in {dtype}"
            note = f"{own * 1e6:.2f} against {peer * 1e6:.2f} µs a patch"
            report(what, peer / own, "×", at_least=8, digits=1, note=note)

    some = signals[:CHECKED]
    with thread_pool(1):
        peer = seconds(lambda: reference(some, bound, sparsity), 1) / CHECKED
    report(f"{name}, 1 thread: over scikit-learn", peer / own, "×", at_least=100, digits=0)
    codes, expected = ours(some, bound, sparsity), reference(some, bound, sparsity)
    same = sum(
        set(codes.atoms[i, : codes.counts[i]]) == set(np.flatnonzero(row))
        for i, row in enumerate(expected)
    )
    report(f"{name}: supports equal to float64", same, f" of {CHECKED}", digits=0)


def run(data):
    rng = np.random.default_rng(0)
    images = [noisy(clean, 25).astype(np.float32)[None] for clean in set12(data).values()]
    signals = sample_patches(images, (1, 8, 8), 200_000, rng)
    rng.shuffle(signals)
    for name, case in CASES.items():
        measure(name, signals, *case)
