"""Redraw the manual's pictures. Needs a display of at least 1366×768."""

from pathlib import Path

import napari
import numpy as np
from PIL import Image
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QDialog

from napari_sparse_denoise import denoise
from napari_sparse_denoise.algorithms import METHODS
from napari_sparse_denoise.io import samples
from napari_sparse_denoise.widgets.demo import open_demo

IMAGES = Path(__file__).parent / "images"


def wait(milliseconds):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def before_and_after(method):
    sample = samples.cells()
    image = sample.noisy
    if METHODS[method].raw_values:
        hit = np.random.default_rng(0).random(image.shape)
        image = np.select([hit < 0.1, hit > 0.9], [0, 255], np.minimum(sample.clean, 254))
    pair = np.hstack([side[10:250, 10:250] for side in (image, denoise(image, method))])
    grey = np.interp(pair, (95, sample.clean.max()), (0, 255))
    Image.fromarray(grey.astype(np.uint8)).save(IMAGES / f"{method}.png")


def screenshots():
    viewer = napari.Viewer()
    viewer.window.resize(1366, 700)
    open_demo(viewer)
    (panel,) = viewer.window.dock_widgets.values()
    wait(500)
    panel.denoise_button.native.click()
    while panel.cancel_button.enabled:
        wait(100)
    wait(500)
    # Uncover the left half of the noisy image.
    result = viewer.layers[1]
    result.data = result.data[:, 256:]
    result.translate = (0, 256 * result.scale[1])
    wait(500)
    viewer.screenshot(IMAGES / "viewer.png", canvas_only=False, flash=False)
    panel.noise_button.native.click()
    wait(1000)
    panel.native.findChild(QDialog).grab().save(str(IMAGES / "noise.png"))
    viewer.close()


for name in METHODS:
    before_and_after(name)
screenshots()
