"""How the viewer responds. Needs a display."""

import time
from functools import partial

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer

from tests.benchmarks.common import pairs, read, report
from tests.helpers import noisy


def spin(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def press(panel, button):
    """Seconds until it is done, and the longest stalls while working and while adding layers."""
    beats = [(time.perf_counter(), True)]
    timer = QTimer()
    timer.timeout.connect(lambda: beats.append((time.perf_counter(), panel.cancel_button.enabled)))
    timer.start(2)
    button.native.click()
    while panel.cancel_button.enabled:
        spin(0.005)
    took = time.perf_counter() - beats[0][0]
    spin(0.6)
    timer.stop()
    times, working = np.array(beats).T
    stalls = 1000 * np.diff(times)
    return took, stalls.max(where=working[1:] == 1, initial=0), stalls[working[1:] == 0].max()


def follows(viewer, panel, change):
    """Seconds from a change until the preview shows it, and until it is no longer a draft."""
    preview = viewer.layers[-1]
    before, started = preview.data, time.perf_counter()
    change()
    while preview.data is before:
        spin(0.002)
    took = time.perf_counter() - started
    spin(0.01)
    while panel.status.value.startswith("Drafted"):
        spin(0.002)
    settled = time.perf_counter() - started
    spin(0.3)
    return took, settled


def previews(viewer, panel, name, most):
    first = []
    for _ in range(3):
        panel.preview_button.native.setChecked(False)
        first.append(press(panel, panel.preview_button)[0])
    report(f"{name}: first Preview", np.median(first), " s", at_most=1)
    camera, strength = viewer.scene.camera, partial(setattr, panel.strength, "value")

    def timed(what, changes):
        took, settled = np.median([follows(viewer, panel, change) for change in changes], axis=0)
        note = f"a draft; complete after {settled:.1f} s" if settled > took + 0.2 else ""
        report(f"{name}: {what}", took, " s", at_most=most, note=note)

    timed("it follows the strength in", [partial(strength, v) for v in (1.2, 0.8, 1.4, 0.9, 1)])
    camera.zoom, (*rest, x) = 2 * camera.zoom, camera.center
    spin(1.5)
    move = partial(setattr, camera, "center")
    moves = [partial(move, (*rest, x + step)) for step in (9, -9, 18, -18, 0)]
    timed("and the view, at twice the zoom, in", moves)
    panel.preview_button.native.setChecked(False)


def run(data):
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    _, panel = viewer.window.add_plugin_dock_widget("napari-sparse-denoise", "Denoise")
    cases = {
        "Cells, 512²": (next(pairs(data, "fmd"))[1], "yx"),
        "Cells, 1024²": (read(data / "microscopy/no_truth/convallaria_frame0.tif"), "yx"),
        "A photograph, 512²": (noisy(read(data / "set12/boat.png"), 25), "yx"),
        "60×256×256": (read(data / "microscopy/no_truth/stack3d_cells3d_nuclei.tif"), "zyx"),
    }
    for name, (image, labels) in cases.items():
        viewer.layers.clear()
        spin(0.3)
        viewer.add_image(image, axis_labels=tuple(labels))
        spin(0.3)
        previews(viewer, panel, name, 0.3 if image.ndim == 2 else None)
        took, working, adding = np.array([press(panel, panel.denoise_button) for _ in range(3)]).T
        report(f"{name}: Denoise", np.median(took), " s")
        report(f"{name}: longest stall while working", working.max(), " ms", at_most=100, digits=0)
        report(f"{name}: longest stall as napari adds the layers", adding.max(), " ms", digits=0)
        cancels = []
        for share in (0.05, 0.2, 0.5):
            panel.denoise_button.native.click()
            spin(share * took.min())
            cancels.append(press(panel, panel.cancel_button)[0])
        report(f"{name}: slowest Cancel", max(cancels), " s", at_most=1)
    viewer.close()
