"""TIFF: plain, ImageJ, OME, BigTIFF and those of instruments, through tifffile."""

from dataclasses import replace
from functools import partial

from ..base import Format, check_type
from .images import entries
from .reading import describe, read
from .writing import OME_TYPES, write

TIFF = Format("TIFF", (".tif", ".tiff", ".btf"), read, write, entries=entries)
OME_TIFF = replace(
    TIFF,
    suffixes=(".ome.tif", ".ome.tiff", ".ome.btf"),
    check=partial(check_type, allowed=" ".join(OME_TYPES), what="OME-TIFF"),
)
#: Kinds that are read as TIFF, and whose results are plain ones.
OTHER_TIFF = replace(TIFF, suffixes=(".lsm", ".stk", ".companion.ome"), write=None, converted="tif")

__all__ = ["OME_TIFF", "OTHER_TIFF", "TIFF", "describe"]
