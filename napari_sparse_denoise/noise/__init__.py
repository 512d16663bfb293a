"""Noise models: estimate, stabilise, invert."""

from .estimate import NOISE_KINDS, estimate
from .models import GaussianNoise, NoiseModel, UnitNoise

__all__ = ["NOISE_KINDS", "GaussianNoise", "NoiseModel", "UnitNoise", "estimate"]
