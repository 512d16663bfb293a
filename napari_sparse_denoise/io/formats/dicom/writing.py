"""A result as a derived series: each of its source's files again, with new pixels and UIDs."""

from collections.abc import Iterator
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....utils.aliases import Tick
from ....utils.quiet import ignoring
from ...dataset import Dataset
from ...identity import stamp
from ...rounding import Totals
from ..base import Options, explained, library
from .reading import Origin, physical
from .tags import Tags, load

# Their viewers take signed values of 16 bits, with any slope.
_FLEXIBLE = ("CT", "MR", "PT")
_SLOPES = ("RescaleSlope", "RealWorldValueSlope")
_PADDING = ("PixelPaddingValue", "PixelPaddingRangeLimit")
# These speak of the source's pixels, or hold them.
_OUTDATED = (
    "SmallestImagePixelValue LargestImagePixelValue SmallestPixelValueInSeries "
    "LargestPixelValueInSeries IconImageSequence ExtendedOffsetTable ExtendedOffsetTableLengths "
    "EncapsulatedPixelDataValueTotalLength DigitalSignaturesSequence MACParametersSequence "
    "ModalityLUTSequence InstanceCreatorUID"
)
_DESCRIPTION_LENGTH = 64


class _Coding(NamedTuple):
    """How a series' values are stored. Their step is `coarser` times the source's."""

    bits: int
    signed: bool
    coarser: float = 1

    @property
    def limits(self) -> tuple[int, int]:
        low = -(2 ** (self.bits - 1)) if self.signed else 0
        return low, low + 2**self.bits - 1


def check(dataset: Dataset) -> None:
    origin: Origin | None = dataset.native.get("dicom")
    if origin is None:
        raise ValueError(
            "DICOM is written only from DICOM, whose study it joins; write NIfTI or TIFF"
        )
    if dataset.affine is not None and not np.allclose(dataset.affine, origin.affine):
        raise ValueError("DICOM keeps its source's geometry, and this was changed; write NIfTI")
    if not all(map(Path.exists, origin.paths)) or stamp(origin.paths) != origin.stamp:
        raise ValueError("the DICOM files that it was read from have been changed or moved")


@ignoring()  # pydicom warns of each flaw in the source's attributes.
def write(path: Path, dataset: Dataset, options: Options, tick: Tick) -> str | None:
    """One file for a source of one, and else a folder of them."""
    origin: Origin = dataset.native["dicom"]
    spans: list[Any] = []
    codings = []
    for file, frames in _files(dataset, origin):
        tick(len(spans) / len(origin.paths) / 2)
        spans.append([(steps.min(), steps.max()) for steps in _in_steps(file, frames)])
        codings.append(_own_coding(file))
    widest = _Coding(*map(max, zip(*codings, strict=True)))
    coding = _holding(np.concatenate(spans), widest) if _is_flexible(file) else widest

    series, totals, clipped = _new_uid(), Totals(), 0
    if len(origin.paths) > 1:
        path.mkdir()
    for number, (file, frames) in enumerate(_files(dataset, origin)):
        tick(0.5 + number / len(origin.paths) / 2)
        _recode(file, coding)
        exact = np.array(list(_in_steps(file, frames)))
        if "PixelData" in file:
            stored = np.rint(exact).clip(*coding.limits)
            clipped += int(np.count_nonzero(np.abs(stored - exact) > 0.5))
            totals.add(0, exact, exact, stored)
            exact = stored
        _set_pixels(file, exact, coding)
        _derive(file, series)
        file.save_as(
            path / f"{number + 1:05}.dcm" if path.is_dir() else path, enforce_file_format=True
        )
    totals.check("DICOM's whole steps", "write NIfTI or TIFF")
    return f"{clipped:,} values were clipped to the range of its pixels" if clipped else None


def _files(dataset: Dataset, origin: Origin) -> Iterator[tuple[Any, NDArray[np.float64]]]:
    """Each source file, and the result's values for its frames."""
    shape = dataset.data.shape
    leading = next(n for n in range(len(shape)) if np.prod(shape[:n]) == len(origin.places))
    by_file: list[list[Any]] = [[] for _ in origin.paths]
    for place, index in zip(origin.places, np.ndindex(shape[:leading]), strict=True):
        by_file[place.file].append((place, index))
    for path, planes in zip(origin.paths, by_file, strict=True):
        with explained("DICOM"):
            file = load(path, pixels=True)
            frames = np.array(physical(file), float)  # A mosaic's spare tiles stay as they are.
        for place, index in planes:
            key = *(slice(i, i + 1) for i in index), *[slice(None)] * (len(shape) - leading)
            plane = place.within(frames[place.frame])
            plane[...] = np.reshape(dataset.data[key], plane.shape)
        yield file, frames


def _in_steps(file: Any, frames: NDArray[np.float64]) -> Iterator[NDArray[np.float64]]:
    """Physical values as stored ones, not yet rounded."""
    for number, frame in enumerate(frames):
        tags = Tags(file, number)
        if tags.get("RealWorldValueLUTData") and tags.rescale() == (1, 0):
            raise ValueError("its values come from a table that cannot be inverted; write NIfTI")
        mapped = frame.ndim == 3 or file.get("ModalityLUTSequence")
        slope, intercept = (1, 0) if mapped else tags.rescale()
        yield (frame - intercept) / slope


def _own_coding(file: Any) -> _Coding:
    if file.BitsAllocated == 1:
        raise ValueError("it is a mask of single bits, which has no noise to remove")
    if file.get("ModalityLUTSequence"):
        return _Coding(16, False)
    if "PALETTE" in file.PhotometricInterpretation:
        return _Coding(8, False)
    bits = file.get("BitsStored", file.BitsAllocated)
    return _Coding(bits, bool(file.get("PixelRepresentation")))


def _is_flexible(file: Any) -> bool:
    return file.get("Modality") in _FLEXIBLE and (file.BitsAllocated, file.SamplesPerPixel) == (
        16,
        1,
    )


def _holding(span: NDArray[np.float64], own: _Coding) -> _Coding:
    """The coding nearest to the source's own that holds this span of stored values."""
    for coding in (own, _Coding(16, own.signed), _Coding(16, True)):
        if coding.limits[0] - 0.5 <= span.min() and span.max() <= coding.limits[1] + 0.5:
            return coding
    return _Coding(16, True, float(np.abs(span).max()) / (2**15 - 2))


def _recode(file: Any, coding: _Coding) -> None:
    """Make the attributes that speak of stored values fit `coding`."""
    if "PixelData" not in file:
        return
    if file.get("ModalityLUTSequence"):
        file.RescaleSlope, file.RescaleIntercept = 1, 0
        file.RescaleType = file.ModalityLUTSequence[0].get("ModalityLUTType", "US")
        for name in _PADDING:
            file.pop(name, None)
    elif coding.coarser != 1 and Tags(file).get(*_SLOPES) is None:
        file.RescaleSlope, file.RescaleIntercept = 1, 0
    for name in _OUTDATED.split():
        file.pop(name, None)
    if (coding.bits, coding.signed, coding.coarser) == (
        file.BitsStored,
        file.PixelRepresentation,
        1,
    ):
        return
    ends = "RealWorldValueFirstValueMapped", "RealWorldValueLastValueMapped"
    for element in file.iterall():
        if element.keyword in _SLOPES and coding.coarser != 1:
            element.value = float(f"{(element.value or 1) * coding.coarser:.9g}")
        elif element.keyword in (*_PADDING, *ends) and element.value is not None:
            value = np.clip(round(element.value / coding.coarser), *coding.limits)
            element.VR = "SS" if coding.signed else "US"
            element.value = dict(zip(ends, coding.limits, strict=True)).get(
                element.keyword, int(value)
            )


def _set_pixels(file: Any, stored: NDArray[np.float64], coding: _Coding) -> None:
    uid = library("pydicom", "medical").uid
    syntax = file.file_meta.TransferSyntaxUID
    if syntax.is_encapsulated:
        file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    order = "<" if syntax.is_little_endian else ">"
    for name, code in {"FloatPixelData": "f4", "DoubleFloatPixelData": "f8"}.items():
        if name in file:
            file[name].value = stored.astype(order + code).tobytes()
            return
    if "PALETTE" in file.PhotometricInterpretation:
        file.BitsAllocated = 8
    if stored.ndim == 4:
        file.PhotometricInterpretation, file.SamplesPerPixel, file.PlanarConfiguration = "RGB", 3, 0
        for name in file.dir("PaletteColorLookupTable"):
            del file[name]
    size = max(-(-coding.bits // 8), file.BitsAllocated // 8)
    file.BitsAllocated, file.BitsStored, file.HighBit = 8 * size, coding.bits, coding.bits - 1
    file.PixelRepresentation = int(coding.signed)
    values = stored.astype(f"{order}{'i' if coding.signed else 'u'}{size}")
    file.add_new("PixelData", "OW" if size > 1 else "OB", values.tobytes())


def _new_uid() -> str:
    return str(library("pydicom", "medical").uid.generate_uid(None))


def _derive(file: Any, series: str) -> None:
    """Say what it is, and where it comes from."""
    pydicom = library("pydicom", "medical")
    source = pydicom.Dataset()
    source.ReferencedSOPClassUID = file.get("SOPClassUID")
    source.ReferencedSOPInstanceUID = file.get("SOPInstanceUID")
    file.SourceImageSequence = [source]
    file.SeriesInstanceUID, file.SOPInstanceUID = series, _new_uid()
    file.file_meta.MediaStorageSOPInstanceUID = file.SOPInstanceUID
    file.SeriesNumber = (int(file.get("SeriesNumber") or 0) + 1000) % 2**31
    file.SeriesDescription = f"Denoised {file.get('SeriesDescription') or ''}"[
        :_DESCRIPTION_LENGTH
    ].strip()
    release = version("napari-sparse-denoise")
    file.DerivationDescription = (
        f"Denoised with napari-sparse-denoise {release}. Not for diagnosis."
    )
    now = datetime.now()
    file.InstanceCreationDate, file.InstanceCreationTime = f"{now:%Y%m%d}", f"{now:%H%M%S}"
    file.preamble = bytes(128)

    # The second value must stay PRIMARY in enhanced, PET and nuclear images.
    primary = "PerFrameFunctionalGroupsSequence" in file or file.get("Modality") in ("PT", "NM")
    file.ImageType = file.get("ImageType") or "DERIVED"
    for element in file.iterall():
        if element.keyword in ("ImageType", "FrameType"):
            rest = np.ravel(element.value).tolist()[2:]
            element.value = ["DERIVED", "PRIMARY" if primary else "SECONDARY", *rest]
