"""The window of ``sparse-denoise demo``, which runs this module as a program."""

import napari

from ..algorithms import METHODS, describe
from ..pipeline.api import DEFAULT_METHOD
from . import PLUGIN
from .panels.docks import open_panel


def open_demo(viewer: napari.Viewer) -> None:
    viewer.open_sample(PLUGIN, "cells")
    open_panel(viewer, describe(METHODS[DEFAULT_METHOD]).title)


if __name__ == "__main__":
    open_demo(napari.Viewer())
    napari.run()
