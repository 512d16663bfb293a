"""The denoising methods: arrays in, arrays out."""

from .base import Geometry, Method, Samples, State, Tick
from .ddtf import TightFrame
from .kpca import KPCA
from .ksvd import KSVD
from .ksvd_tv import KSVDTV
from .svr_median import SVRMedian

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (KSVD, KSVDTV, TightFrame, KPCA, SVRMedian)
}

__all__ = [
    "KPCA",
    "KSVD",
    "KSVDTV",
    "METHODS",
    "Geometry",
    "Method",
    "SVRMedian",
    "Samples",
    "State",
    "Tick",
    "TightFrame",
]
