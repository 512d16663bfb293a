"""Image formats, one module for each library."""

from collections.abc import Iterable
from pathlib import Path

from .base import Entry, Format, Options
from .dicom import DICOM
from .hdf5 import HDF5
from .mrc import MRC, PACKED_MRC
from .nifti import NIFTI, NIFTI_PAIR
from .ome_zarr import OME_ZARR
from .pictures import JPEG, NPY, PNG
from .tiff import OME_TIFF, OTHER_TIFF, TIFF
from .vendors import CZI, LIF, ND2

_FORMATS = (
    *(TIFF, OME_TIFF, OTHER_TIFF, OME_ZARR, NIFTI, NIFTI_PAIR, MRC, PACKED_MRC, DICOM, HDF5),
    *(PNG, NPY, JPEG, CZI, ND2, LIF),
)
_BY_SUFFIX = {suffix: kind for kind in _FORMATS for suffix in kind.suffixes}
#: The usual suffix of each thing that can be written.
WRITTEN = ("tif", "ome.tif", "ome.zarr", "nii.gz", "nii", "dcm", "mrc", "png", "npy")

__all__ = [
    "WRITTEN",
    "Entry",
    "Format",
    "Options",
    "format_of",
    "options_for",
    "split_name",
    "writer_for",
]


def split_name(path: Path) -> tuple[str, str]:
    """A file's name before its format's suffix, and that suffix, which may be empty."""
    name = path.name
    length = max((len(s) for s in _BY_SUFFIX if name.lower().endswith(s)), default=0)
    return name[: len(name) - length], name[len(name) - length :]


def format_of(path: Path) -> Format | None:
    return _BY_SUFFIX.get(split_name(path)[1].lower())


def options_for(outputs: Iterable[Path]) -> list[str]:
    """The fields of `Options` that bear on any of these results."""
    kinds = [format_of(path) for path in outputs]
    bears = {
        "keep_type": not kinds or any(kind is not DICOM for kind in kinds),
        "compress": TIFF in kinds or OME_TIFF in kinds,
        "zarr_version": OME_ZARR in kinds,
    }
    return [name for name in Options.model_fields if bears.get(name, True)]


def writer_for(path: Path) -> Format:
    kind = format_of(path)
    if kind is None or kind.write is None:
        raise ValueError(f"{path.name}: cannot write that; end it in .{', .'.join(WRITTEN)}")
    return kind
