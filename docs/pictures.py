"""Redraw the manual's pictures. Needs a display of at least 1366×768."""

from contextlib import contextmanager
from pathlib import Path

import napari
import numpy as np
from PIL import Image
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QDialog

from napari_sparse_denoise import denoise
from napari_sparse_denoise.algorithms import METHODS, ImpulseFilter
from napari_sparse_denoise.io import phantoms
from napari_sparse_denoise.widgets import PLUGIN
from napari_sparse_denoise.widgets.panels.docks import open_panel

IMAGES = Path(__file__).parent / "images"


def wait(milliseconds):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def before_and_after(method):
    if METHODS[method].series:
        phantom = phantoms.neurons()
        pair = np.hstack([phantom.noisy[100], denoise(phantom.noisy, method, axes="TYX")[100]])
        grey = np.kron(np.interp(pair, (95, 150), (0, 255)), np.ones((2, 2)))
        Image.fromarray(grey.astype(np.uint8)).save(IMAGES / f"{method}.png")
        return
    phantom = phantoms.cells()
    image = phantom.noisy
    if issubclass(METHODS[method], ImpulseFilter):
        hit = np.random.default_rng(0).random(image.shape)
        image = np.select([hit < 0.1, hit > 0.9], [0, 255], np.minimum(phantom.clean, 254))
    pair = np.hstack([side[10:250, 10:250] for side in (image, denoise(image, method))])
    grey = np.interp(pair, (95, phantom.clean.max()), (0, 255))
    Image.fromarray(grey.astype(np.uint8)).save(IMAGES / f"{method}.png")


def movie():
    noisy = phantoms.neurons().noisy
    pair = np.concatenate([noisy, denoise(noisy, axes="TYX")], axis=2)[70:130:2, :100]
    # Few grey levels keep the file small.
    grey = 5 * np.interp(pair, (98, 150), (0, 51)).round().astype(np.uint8)
    first, *rest = (Image.fromarray(frame.repeat(2, 0).repeat(2, 1)) for frame in grey)
    first.save(IMAGES / "movie.gif", save_all=True, append_images=rest, duration=120, loop=0)


def press(panel, button):
    button.native.click()
    wait(200)
    while panel.running:
        wait(100)
    wait(1000)


def shoot(viewer, name):
    wait(500)
    viewer.screenshot(IMAGES / f"{name}.png", canvas_only=False, flash=False)


def shoot_plots(panel, name):
    wait(1000)
    window = panel.native.findChild(QDialog)
    window.grab().save(str(IMAGES / f"{name}.png"))
    window.close()


@contextmanager
def opened(title, sample="cells"):
    """A viewer with a sample, and one of our panels."""
    viewer = napari.Viewer()
    viewer.window.resize(1366, 700)
    viewer.open_sample(PLUGIN, sample)
    panel = open_panel(viewer, title)
    wait(500)
    viewer.fit_to_view()
    yield viewer, panel
    viewer.close()


def zoom_on_a_cell(viewer):
    viewer.scene.camera.zoom *= 2.3
    viewer.scene.camera.center = (0, *viewer.layers[0].data_to_world((122, 130)))


def denoise_and_check():
    with opened("Denoise") as (viewer, panel):
        press(panel, panel.denoise_button)
        zoom_on_a_cell(viewer)
        panel.outcome.wipe_button.native.click()
        shoot(viewer, "viewer")
        press(panel, panel.noise_button)
        shoot_plots(panel, "noise")
        panel.outcome.check_button.native.click()
        check = list(viewer.window.dock_widgets.values())[-1]
        press(check, check.check_button)
        check.residual_button.native.click()
        shoot(viewer, "check")
        press(check, check.plots_button)
        shoot_plots(check, "check_plots")


def traces():
    with opened("Denoise", "neurons") as (viewer, panel):
        press(panel, panel.denoise_button)
        result = viewer.layers[1]
        peak = np.unravel_index(np.argsort(result.data, axis=None)[-2000], result.data.shape)
        viewer.dims.set_current_step(0, peak[0])
        open_panel(viewer, "Traces").show_result(result, result.data_to_world(peak))
        wait(2000)
        shoot(viewer, "traces")


def compare():
    with opened("Compare") as (viewer, panel):
        zoom_on_a_cell(viewer)
        press(panel, panel.compare_button)
        shoot_plots(panel, "side_by_side")
        shoot(viewer, "compare")


def explore():
    with opened("Dictionary explorer") as (viewer, panel):
        press(panel, panel.learn_button)
        image = viewer.layers[0]
        panel.click(image.data_to_world(np.unravel_index(image.data.argmax(), image.data.shape)))
        panel.click(viewer.layers[1].data_to_world((4, 12)))
        wait(2000)
        shoot(viewer, "explorer")


for name in METHODS:
    before_and_after(name)
movie()
denoise_and_check()
traces()
compare()
explore()
