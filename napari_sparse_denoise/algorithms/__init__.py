"""The denoising methods: arrays in, arrays out."""

from .auto import Auto
from .base import Geometry, Method, Samples, State, Tick
from .ddtf import TightFrame
from .kpca import KPCA
from .ksvd import KSVD
from .ksvd_tv import KSVDTV
from .low_rank import LowRank
from .lssc import LSSC
from .ncsr import NCSR
from .svr_median import SVRMedian

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (Auto, LowRank, KSVD, KSVDTV, TightFrame, LSSC, NCSR, KPCA, SVRMedian)
}

__all__ = [
    "KPCA",
    "KSVD",
    "KSVDTV",
    "LSSC",
    "METHODS",
    "NCSR",
    "Auto",
    "Geometry",
    "LowRank",
    "Method",
    "SVRMedian",
    "Samples",
    "State",
    "Tick",
    "TightFrame",
]
