"""Time and memory as images grow, and the first run ever."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc

import numpy as np

import napari_sparse_denoise as nsd
from tests.benchmarks.common import pairs, read, report, seconds
from tests.helpers import noisy

FIRST_RUN = """
import sys, numpy as np, napari_sparse_denoise as nsd
nsd.denoise(np.load(sys.argv[1]))
"""


def grow(name, image, repeats, axes):
    # With some fresh noise, as a copy of the same is no noise.
    small, large = (noisy(np.tile(image, r), image.std() / 5).astype(np.float32) for r in repeats)
    times = [seconds(lambda x=x: nsd.denoise(x, axes=axes), 1) for x in (small, large)]
    note = f"{times[0]:.1f} s and {times[1]:.1f} s"
    what = f"{name}: time for {large.size / 1e6:.0f} over {small.size / 1e6:.1f} million pixels"
    report(what, times[1] / times[0], "×", at_most=11, digits=1, note=note)
    tracemalloc.start()  # It sees every array: the kernels allocate nothing themselves.
    result = nsd.denoise(large, axes=axes)
    working = tracemalloc.get_traced_memory()[1] - result.nbytes
    tracemalloc.stop()
    report(f"{name}: memory beyond input and output", working / 1e6, " MB", at_most=500, digits=0)


def first_run(name, image):
    def once():
        with tempfile.TemporaryDirectory() as cache:
            np.save(f"{cache}/image.npy", image)
            command = [sys.executable, "-c", FIRST_RUN, f"{cache}/image.npy"]
            started = time.perf_counter()
            subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
            return time.perf_counter() - started

    times = [once() for _ in range(5)]
    what, note = (
        "First result ever, with imports and compiling",
        f"from {min(times):.1f} to {max(times):.1f} s",
    )
    report(f"{what}: {name}", np.median(times), " s", at_most=6, digits=1, note=note)


def run(data):
    _, cells, *_ = next(pairs(data, "fmd"))
    stack = read(data / "microscopy/no_truth/stack3d_cells3d_nuclei.tif")
    for name, image, repeats in ("2D", cells, [(4, 4), (8, 20)]), ("3D", stack, [1, (1, 2, 5)]):
        grow(name, image, repeats, "ZYX"[-image.ndim :])
    first_run("cells", cells)
    first_run("a photograph", noisy(read(data / "set12/boat.png"), 25))
