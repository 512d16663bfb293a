"""Time and memory as images grow, and the first run ever."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc

import numpy as np

import napari_sparse_denoise as nsd
from tests.benchmarks.common import colin27, read, report, seconds
from tests.helpers import noisy

FIRST_RUN = """
import numpy as np, napari_sparse_denoise as nsd, skimage.data
nsd.denoise(skimage.data.camera() + np.random.default_rng(0).normal(0, 25, (512, 512)), "ksvd")
"""


def grow(name, clean, repeats, sigma, axes):
    small, large = (noisy(np.tile(clean, r), sigma).astype(np.float32) for r in repeats)
    times = [seconds(lambda x=x: nsd.denoise(x, "ksvd", axes=axes), 1) for x in (small, large)]
    note = f"{times[0]:.1f} s and {times[1]:.1f} s"
    what = f"{name}: time for {large.size / 1e6:.0f} over {small.size / 1e6:.1f} million pixels"
    report(what, times[1] / times[0], "×", at_most=11, digits=1, note=note)
    tracemalloc.start()  # It sees every array: the kernels allocate nothing themselves.
    result = nsd.denoise(large, "ksvd", axes=axes)
    working = tracemalloc.get_traced_memory()[1] - result.nbytes
    tracemalloc.stop()
    report(f"{name}: memory beyond input and output", working / 1e6, " MB", at_most=500, digits=0)


def run(data):
    grow("2D", read(data / "set12/boat.png"), [(4, 4), (8, 20)], 25, "YX")
    grow("3D", colin27(data), [(1, 4, 4), (2, 8, 10)], 12, "ZYX")
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", FIRST_RUN],
            env=os.environ | {"NUMBA_CACHE_DIR": cache},
            check=True,
        )
        report(
            "First run ever, with imports and compiling",
            time.perf_counter() - started,
            " s",
            at_most=20,
            digits=1,
        )
