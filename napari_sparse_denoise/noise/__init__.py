"""Noise models: estimate, stabilise, invert."""

from .correlation import Correlation, UnitNoise
from .curve import CurveNoise
from .estimate import NoiseKind, estimate
from .invalid import InvalidPixels
from .models import GaussianNoise, NoiseModel
from .photon import PoissonGaussianNoise
from .rician import RicianNoise

__all__ = [
    "Correlation",
    "CurveNoise",
    "GaussianNoise",
    "InvalidPixels",
    "NoiseKind",
    "NoiseModel",
    "PoissonGaussianNoise",
    "RicianNoise",
    "UnitNoise",
    "estimate",
]
