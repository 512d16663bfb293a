"""Denoise microscopy and medical images with sparse and learned representations."""

from importlib.metadata import version

from .noise import GaussianNoise, NoiseModel
from .pipeline.api import denoise, estimate_noise, fit
from .pipeline.model import Model
from .pipeline.progress import Progress

__version__ = version("napari-sparse-denoise")

__all__ = [
    "GaussianNoise",
    "Model",
    "NoiseModel",
    "Progress",
    "denoise",
    "estimate_noise",
    "fit",
]
