"""Denoise microscopy and medical images with sparse and learned representations."""

from importlib.metadata import version

from .noise import (
    Correlation,
    CurveNoise,
    GaussianNoise,
    NoiseModel,
    PoissonGaussianNoise,
    RicianNoise,
)
from .pipeline.api import denoise, estimate_noise, fit
from .pipeline.model import Model, load_model
from .pipeline.progress import Progress

__version__ = version("napari-sparse-denoise")

__all__ = [
    "Correlation",
    "CurveNoise",
    "GaussianNoise",
    "Model",
    "NoiseModel",
    "PoissonGaussianNoise",
    "Progress",
    "RicianNoise",
    "denoise",
    "estimate_noise",
    "fit",
    "load_model",
]
