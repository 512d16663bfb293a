"""The window of ``sparse-denoise demo``, which runs this module as a program."""

import napari

from . import PLUGIN
from .panels.docks import open_panel


def open_demo(viewer: napari.Viewer) -> None:
    viewer.open_sample(PLUGIN, "cells")
    open_panel(viewer, "Denoise")


if __name__ == "__main__":
    open_demo(napari.Viewer())
    napari.run()
