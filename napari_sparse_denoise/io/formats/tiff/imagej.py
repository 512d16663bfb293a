"""ImageJ's description: calibration, and how the image is shown."""

import re
from typing import Any

import numpy as np

from ...dataset import Dataset

_DISPLAY = ("mode", "LUTs", "Ranges", "Labels", "min", "max", "fps", "loop", "vunit")
# ImageJ numbers its calibration functions. The first four are polynomials of rising degree.
_POLYNOMIALS, _NO_FUNCTION = range(4), 20
_SHORT = {"micrometer": "um", "nanometer": "nm", "millimeter": "mm", "centimeter": "cm"}


def _text(value: Any) -> str:
    """ImageJ escapes all that is not ASCII."""
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), str(value))


def steps(metadata: dict[str, Any], sizes: list[Any], unit: str | None) -> dict[str, Any]:
    """The step, unit and origin of each axis, given the voxel's sizes from X on, and their unit."""
    found: dict[str, Any] = {"T": (metadata.get("finterval"), _text(metadata.get("tunit", "s")))}
    for letter, size in zip("xyz", sizes, strict=True):
        own = _text(metadata.get(f"{letter}unit", metadata.get("unit", unit)))
        # Its origin is the pixel at which coordinates are zero.
        origin = -abs(float(size or 0)) * metadata.get(f"{letter}origin", 0)
        found[letter.upper()] = size, own, origin
    return found


def polynomial(metadata: dict[str, Any], dtype: Any) -> list[float]:
    """From stored values to those that ImageJ measures, if they differ, as signed ones do."""
    function = metadata.get("cf", _NO_FUNCTION)
    if function == _NO_FUNCTION or np.dtype(dtype).kind == "f":
        return []
    if function not in _POLYNOMIALS:
        raise ValueError(
            "its ImageJ calibration function is not a polynomial; in ImageJ, convert it to 32-bit"
        )
    return [float(metadata.get(f"c{i}", 0)) for i in range(function + 2)]


def display(metadata: dict[str, Any], colormap: Any, dtype: Any) -> dict[str, Any]:
    """What a result keeps of how the image is shown."""
    kept = {key: metadata[key] for key in _DISPLAY if key in metadata}
    if "Labels" in kept:  # After its first line, a label may hold a whole DICOM header.
        kept["Labels"] = [str(label).partition("\n")[0] for label in np.ravel(kept["Labels"])]
    if coefficients := polynomial(metadata, dtype):  # The limits are of stored values.
        for key in kept.keys() & {"min", "max", "Ranges"}:
            kept[key] = np.polynomial.polynomial.polyval(np.array(kept[key]), coefficients).tolist()
    if np.shape(colormap) == (3, 256):
        kept["colormap"] = colormap
    return kept


def colours(shown: dict[str, Any]) -> list[Any]:
    """Each channel's, as the top of its lookup table."""
    if "LUTs" in shown:
        return [table[:, -1].tolist() for table in np.reshape(shown["LUTs"], (-1, 3, 256))]
    return [(shown["colormap"][:, -1] >> 8).tolist()] if "colormap" in shown else []


def keywords(dataset: Dataset, *, for_imagej: bool) -> dict[str, Any]:
    """What tifffile needs to describe a result, in ImageJ's words whether or not it is for it."""
    unit = dataset.axis("X").unit
    unit = "micrometer" if unit == "meter" else unit  # A resolution is a fraction of 32 bits.
    x, y, z = (dataset.axis(letter).in_unit(unit) for letter in "XYZ")
    metadata: dict[str, Any] = {"axes": dataset.letters}
    if unit:
        metadata["unit"] = _SHORT.get(unit, unit)
    if z.is_calibrated:
        metadata["spacing"] = z.step
    if "Z" in dataset.letters and unit and not z.unit:
        metadata["zunit"] = "pixel"
    if dataset.axis("T").is_calibrated:
        metadata["finterval"] = dataset.axis("T").step_in("s")
    metadata |= {f"{a.letter.lower()}origin": -a.origin / a.step for a in (x, y, z) if a.origin}
    found = {"resolution": (1 / x.step, 1 / y.step), "resolutionunit": "NONE"}
    if "dpi" in dataset.native and not x.is_calibrated:
        found = {"resolution": dataset.native["dpi"], "resolutionunit": "INCH"}
    if not for_imagej:
        return found | {"metadata": metadata}

    letters, shown = dataset.native.get("imagej", ("", {}))
    if letters.replace("Z", "T") != dataset.letters.replace("Z", "T"):
        shown = {}
    if not shown and len(dataset.channel_colours) > 1:
        ramps = np.multiply.outer(dataset.channel_colours, np.linspace(0, 1, 256))
        shown = {"mode": "composite", "LUTs": list(np.rint(ramps).astype(np.uint8))}
    metadata |= shown
    # tifffile cannot write a palette with signed integers.
    colormap = metadata.pop("colormap", None)
    fits = dataset.data.dtype.kind != "i" and "S" not in dataset.letters
    return found | {"metadata": metadata, "colormap": colormap if fits else None}
