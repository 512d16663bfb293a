"""Noise models: estimate, stabilise, invert."""

from .correlation import Correlation, UnitNoise, Values
from .curve import CurveNoise
from .estimate import NoiseKind, estimate
from .gaps import Gaps
from .models import GaussianNoise, NoiseModel
from .photon import PoissonGaussianNoise
from .rician import RicianNoise

__all__ = [
    "Correlation",
    "CurveNoise",
    "Gaps",
    "GaussianNoise",
    "NoiseKind",
    "NoiseModel",
    "PoissonGaussianNoise",
    "RicianNoise",
    "UnitNoise",
    "Values",
    "estimate",
]
