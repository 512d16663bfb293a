"""The denoising methods: arrays in, arrays out."""

from .base import Geometry, Method, Samples, State, Tick
from .ksvd import KSVD

METHODS: dict[str, type[Method]] = {method.name: method for method in (KSVD,)}

__all__ = ["KSVD", "METHODS", "Geometry", "Method", "Samples", "State", "Tick"]
