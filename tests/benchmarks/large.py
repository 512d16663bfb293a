"""A volume of a gigabyte through the command, and the gain from a second thread or worker."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import napari_sparse_denoise as nsd
from napari_sparse_denoise.io import phantoms
from napari_sparse_denoise.io.dataset import plain
from napari_sparse_denoise.io.results import write_dataset
from napari_sparse_denoise.io.sources import only_source
from tests.benchmarks.common import report

COMMAND = [sys.executable, "-m", "napari_sparse_denoise.cli"]
QUICKEST = ["--method", "ddtf", "--no-wiener", "--n-scales", "1"]
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


def make(path, depth, edge):
    """Noisy nuclei, repeated to fill a uint16 volume."""
    block = phantoms.nuclei().noisy.astype(np.uint16)
    block = np.pad(block, [(0, 0), (0, edge), (0, edge)], "wrap")[:, :edge, :edge]
    volume = da.concatenate([da.from_array(block, (1, -1, -1))] * -(-depth // len(block)))[:depth]
    write_dataset(path, plain(volume, "ZYX"))


# A child counts the peak of the process that starts it, so a small one stands between.
LAUNCHER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_maxrss)
sys.exit(status > 0)
"""


def command_cost(*arguments):
    """The command's seconds and peak megabytes."""
    started = time.perf_counter()
    command = [sys.executable, "-c", LAUNCHER, *COMMAND, *arguments]
    kilobytes = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - started, int(kilobytes) * 1024 / 1e6


def streaming(folder, suffix):
    costs = []
    for depth in (48, 480):
        with tempfile.TemporaryDirectory(dir=folder) as work:
            source, output = (Path(work) / f"{name}.{suffix}" for name in ("in", "out"))
            make(source, depth, 1024)
            costs.append(command_cost("run", source, "-o", output, *QUICKEST))
    (short, low), (long, high) = costs
    report(f"1 GB {suffix}: peak memory", high, " MB", at_most=1000, digits=0)
    report("over that of a tenth", high / low, "×", at_most=1.2)
    note = f"{long:.0f} s against {short:.0f} s"
    report("time per voxel over that of a tenth", long / short / 10, "×", at_most=1.2, note=note)


def parallel(folder):
    source = folder / "small.tif"
    make(source, 96, 384)
    model = nsd.fit(only_source(source).read().data, "ddtf", axes="ZYX")
    results = []

    def timed(**keywords):
        output = folder / f"{len(results)}.zarr"
        started = time.perf_counter()
        nsd.denoise_file(source, output, model, check_noise=False, **keywords)
        elapsed = time.perf_counter() - started
        results.append(hash(only_source(output).read().data[:].tobytes()))
        return elapsed

    def on_cluster(workers):
        with LocalCluster(n_workers=workers, threads_per_worker=1, **LOOPBACK) as c, Client(c):
            return min(timed(), timed())

    # The best of several turns, so that a busy spell hits both alike.
    threads = np.min([[timed(threads=n) for n in (1, 2)] for _ in range(4)], axis=0)
    for what, one, two in ("threads", *threads), ("worker processes", *map(on_cluster, (1, 2))):
        note = f"{two:.1f} s against {one:.1f} s"
        report(f"Two {what} over one", one / two, "×", at_least=1.7, note=note)
    report("Different outputs among those", len(set(results)), at_most=1, digits=0)


def run(data):
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("ome.zarr", "tif"):
            streaming(folder, suffix)
        # Last, as a cluster leaves settings for malloc in the environment that slow our children.
        parallel(Path(folder))
