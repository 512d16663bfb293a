"""What a TIFF file says about its axes."""

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import tifffile

_MICROMETRES = {"nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}


class TiffAxes(NamedTuple):
    """tifffile's letter for each axis, and the steps along Z, Y and X where all are known."""

    shape: tuple[int, ...]
    letters: str
    steps: dict[str, float]


def read_tiff_axes(path: str | Path) -> TiffAxes:
    """Describe the first series of a TIFF file without reading its pixels."""
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        steps = _ome_steps(file.ome_metadata) if file.ome_metadata else _imagej_steps(file)
        known = len(steps) == 3 and min(steps.values()) > 0
        return TiffAxes(series.shape, series.axes, steps if known else {})


def _ome_steps(xml: str) -> dict[str, float]:
    pixels = ElementTree.fromstring(xml).find(".//{*}Pixels")
    found = {} if pixels is None else pixels.attrib
    return {
        axis: float(found[f"PhysicalSize{axis}"])
        * _MICROMETRES.get(found.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "ZYX"
        if f"PhysicalSize{axis}" in found
    }


def _imagej_steps(file: tifffile.TiffFile) -> dict[str, float]:
    metadata = file.imagej_metadata or {}
    x, y = file.pages.first.resolution
    if "spacing" not in metadata or "zunit" in metadata or not (x and y):
        return {}
    return {"Z": abs(float(metadata["spacing"])), "Y": 1 / y, "X": 1 / x}
