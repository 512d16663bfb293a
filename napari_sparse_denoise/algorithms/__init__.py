"""The denoising methods: arrays in, arrays out."""

from .base import Geometry, Method, Samples, State, Tick
from .ddtf import TightFrame
from .ksvd import KSVD
from .svr_median import SVRMedian

METHODS: dict[str, type[Method]] = {method.name: method for method in (KSVD, TightFrame, SVRMedian)}

__all__ = [
    "KSVD",
    "METHODS",
    "Geometry",
    "Method",
    "SVRMedian",
    "Samples",
    "State",
    "Tick",
    "TightFrame",
]
