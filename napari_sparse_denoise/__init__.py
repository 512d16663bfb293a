"""Denoise microscopy and medical images with sparse and learned representations."""

from importlib.metadata import version

import lazy_loader

__version__ = version("napari-sparse-denoise")

# The public names are in __init__.pyi. Each is imported on first use, so the command starts fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
