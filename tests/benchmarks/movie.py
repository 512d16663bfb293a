"""A long calcium movie: speed, memory, seams, and how the viewer responds. Needs a display."""

import tempfile
from itertools import pairwise
from pathlib import Path

import dask.array as da
import napari
import numpy as np

import napari_sparse_denoise as nsd
from napari_sparse_denoise.io.dataset import plain
from napari_sparse_denoise.io.results import write_dataset
from napari_sparse_denoise.pipeline.running.schedule import segments
from napari_sparse_denoise.pipeline.view.array import ArrayView
from tests import movies
from tests.benchmarks.common import report, seconds
from tests.benchmarks.large import command_cost
from tests.benchmarks.series import timed
from tests.benchmarks.viewer import press, spin

FRAMES, EDGE, PART = 1000, 512, 128


def make():
    """The movie, and which pixels of its first part never change."""
    rng = np.random.default_rng(0)
    photons = movies.calcium(rng, FRAMES, PART)[0]
    raw = np.empty((FRAMES, EDGE, EDGE), np.uint16)
    for number, (y, x) in enumerate(PART * np.array([*np.ndindex(*[EDGE // PART] * 2)])):
        counts = 3 * rng.poisson(np.roll(photons, 61 * number, axis=0))
        raw[:, y : y + PART, x : x + PART] = np.rint(counts + rng.normal(100, 2.5, counts.shape))
    return raw, np.ptp(photons, axis=0) < 1e-3


def speed(raw, still):
    some = raw[:24]
    peer = seconds(lambda: nsd.denoise(some, "low_rank", axes="TYX", span_time=False), 1) / 24
    nsd.denoise(raw[:64, :64, :64], axes="TYX")
    for method, least in ("series", 8), ("auto", 3):
        result, took = timed(lambda method=method: nsd.denoise(raw, method, axes="TYX"))
        note = f"{1000 * took / FRAMES:.0f} ms a frame against {1000 * peer:.0f} ms"
        what = f"Speed over low rank frame by frame: {method}"
        report(what, peer * FRAMES / took, "×", at_least=least, digits=1, note=note)
    steps = np.diff(result[:, :PART, :PART][:, still], axis=0).std(axis=1)
    parts = segments(nsd.fit(raw, axes="TYX").channels[0], ArrayView(raw, "TYX"))
    joins = np.r_[*(slice(later.start - 1, earlier.stop) for earlier, later in pairwise(parts))]
    sigma = raw[:, :PART, :PART][:, still].std(axis=0).mean()
    note = f"{steps[joins].mean() / sigma:.1%} of the noise"
    what = "Step of the background between frames where segments join, over that elsewhere"
    report(what, steps[joins].mean() / np.delete(steps, joins).mean(), "×", digits=1, note=note)


def streaming(raw):
    costs = []
    for repeats in 1, 10:
        with tempfile.TemporaryDirectory() as folder:
            source, output = Path(folder) / "in.ome.tif", Path(folder) / "out.ome.zarr"
            frames = da.from_array(raw, (1, -1, -1), name=False)
            write_dataset(source, plain(da.concatenate([frames] * repeats), "TYX"))
            costs.append(command_cost("run", source, "-o", output))
    (short, low), (long, high) = costs
    report("From a file: peak memory", low, " MB", at_most=1200, digits=0)
    report("with ten times the frames", high, " MB", at_most=1200, digits=0)
    note = f"{long:.0f} s against {short:.0f} s"
    report("their time", long / short, "×", at_most=11, digits=1, note=note)


def in_the_viewer(raw):
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    viewer.add_image(raw, axis_labels=tuple("tyx"))
    _, panel = viewer.window.add_plugin_dock_widget("napari-sparse-denoise", "Auto")
    spin(0.5)
    previews = []
    for _ in range(4):
        previews.append(press(panel, panel.preview_button)[0])
        panel.preview_button.native.setChecked(False)
    report("Preview of the frame in view", np.median(previews[1:]), " s", at_most=2)
    cancels = []
    for wait in (0.3, 0.9, 1.6, 2.3, 3.1, 4.2):
        panel.denoise_button.native.click()
        spin(wait)
        cancels.append(press(panel, panel.cancel_button)[0])
    report("Slowest Cancel", max(cancels), " s", at_most=1)
    viewer.close()


def run(data):
    raw, still = make()
    speed(raw, still)
    streaming(raw)
    in_the_viewer(raw)
