"""A DICOM file's attributes, as they apply to each of its frames."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base import CUT_SHORT, library

# Sequences at the top of a file whose first item speaks for all of its frames.
_FOR_ALL = ("DetectorInformationSequence", "RealWorldValueMappingSequence")


def load(path: Path, *, pixels: bool = False) -> Any:
    pydicom = library("pydicom", "medical")
    file = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in file.file_meta:  # Old files begin with no preamble.
        implicit, little = file.original_encoding
        explicit = pydicom.uid.ExplicitVRLittleEndian if little else pydicom.uid.ExplicitVRBigEndian
        file.file_meta.TransferSyntaxUID = (
            pydicom.uid.ImplicitVRLittleEndian if implicit else explicit
        )
    return file


def frame_count(file: Any) -> int:
    """As the header has it, if the file can hold so many."""
    count, syntax = int(file.get("NumberOfFrames") or 1), file.file_meta.TransferSyntaxUID
    least = 8  # The tag and the length of a compressed frame.
    if not (syntax.is_encapsulated or syntax.is_deflated):
        least = file.Rows * file.Columns * file.BitsAllocated // 8
    if count * least > Path(file.filename).stat().st_size:
        raise ValueError(CUT_SHORT)
    return count


class Tags:
    """Those of one frame: in its own functional groups, else the shared ones, else the file."""

    def __init__(self, file: Any, frame: int = 0) -> None:
        own, shared = (file.get(f"{k}FunctionalGroupsSequence") for k in ("PerFrame", "Shared"))
        groups = [*(own or [])[frame : frame + 1], *(shared or [])[:1]]
        # Private groups repeat attributes with values of the maker's own.
        macros = [g[tag] for g in groups for tag in g.keys() if not tag.is_private]  # noqa: SIM118
        self.holders = [macro.value[0] for macro in macros if macro.VR == "SQ" and macro.value]
        self.holders += [file, *(file.get(name)[0] for name in _FOR_ALL if file.get(name))]

    def get(self, *keywords: str) -> Any:
        """The value of the first of these that has one."""
        values = (holder.get(keyword) for keyword in keywords for holder in self.holders)
        return next((value for value in values if value is not None and value != ""), None)

    def numbers(self, *keywords: str) -> NDArray[np.float64] | None:
        value = self.get(*keywords)
        return None if value is None else np.array(value, float, ndmin=1)

    def number(self, *keywords: str) -> float | None:
        values = self.numbers(*keywords)
        return None if values is None else float(values[0])

    def rescale(self) -> tuple[float, float]:
        """The slope and intercept that make stored values physical ones."""
        line = (
            self.number("DoseGridScaling", "RescaleSlope") or 1,
            self.number("RescaleIntercept") or 0,
        )
        # A parametric map leaves the rescale alone, and has its units in a mapping.
        if line == (1, 0) and (slope := self.number("RealWorldValueSlope")):
            return slope, self.number("RealWorldValueIntercept") or 0
        return line

    def pixel_size(self) -> tuple[NDArray[np.float64], str | None]:
        """The steps along Y and X, and their unit."""
        sizes = self.numbers("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
        if sizes is not None and sizes.min() > 0:
            return np.resize(sizes, 2), "mm"
        in_centimetres = {
            (abs(region.PhysicalDeltaY), abs(region.PhysicalDeltaX))
            for region in self.get("SequenceOfUltrasoundRegions") or []
            if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == 3
        }
        if len(in_centimetres) == 1:
            return 10 * np.array(in_centimetres.pop()), "mm"
        aspect = self.numbers("PixelAspectRatio")
        return (
            aspect / aspect[-1] if aspect is not None and aspect.min() > 0 else np.ones(2)
        ), None
