"""What instruments and their programs say in tags of their own."""

import math
import re
from typing import Any

import numpy as np
import tifffile

from ...dataset import even_step


def steps(file: tifffile.TiffFile) -> dict[str, Any]:
    """The step and unit of those axes of which the instrument speaks."""
    if lsm := file.lsm_metadata:
        found = {axis: (1e6 * lsm[f"VoxelSize{axis}"], "µm") for axis in "ZYX"}
        return found | {"T": (lsm["TimeIntervall"], "s")}
    if zeiss := file.sem_metadata:
        # The second is the size at the screen's 1,024 columns, whatever was saved.
        for key, factor in ("ap_image_pixel_size", 1), ("ap_pixel_size", None):
            if len(zeiss.get(key, ())) == 3:
                _, size, unit = zeiss[key]
                return dict.fromkeys(
                    "YX", (size * (factor or 1024 / file.pages.first.imagewidth), unit)
                )
    if scan := (file.fei_metadata or {}).get("Scan"):
        sizes = scan.get("PixelHeight", scan.get("PixelWidth")), scan.get("PixelWidth")
        return {axis: (1e9 * size, "nm") for axis, size in zip("YX", sizes, strict=True) if size}
    if "pixelsizex" in (olympus := file.sis_metadata or {}):
        return {axis: (1e9 * olympus[f"pixelsize{axis.lower()}"], "nm") for axis in "YX"}
    if fluoview := file.fluoview_metadata:
        named = {str(d[0]).upper()[:1]: (d[3], d[4]) for d in fluoview.get("Dimensions", [])}
        return {axis: named[axis] for axis in "TZYX" if axis in named}
    if stack := file.stk_metadata:
        return _metamorph_stack(stack)
    plane = (file.metaseries_metadata or {}).get("PlaneInfo", {})
    if plane.get("spatial-calibration-state"):
        unit = plane.get("spatial-calibration-units")
        return {axis: (plane.get(f"spatial-calibration-{axis.lower()}"), unit) for axis in "YX"}
    if file.is_mmstack:
        summary = _summary(file)
        found = dict.fromkeys("YX", (summary.get("PixelSize_um"), "µm"))
        found |= {"Z": (summary.get("z-step_um"), "µm"), "T": (summary.get("Interval_ms"), "ms")}
        return {axis: step for axis, step in found.items() if step[0]}
    return _scanimage_steps(_scanimage(file)) if file.pages.first.is_scanimage else {}


def channel_names(file: tifffile.TiffFile) -> list[Any]:
    return list(_summary(file).get("ChNames", [])) if file.is_mmstack else []


def _summary(file: tifffile.TiffFile) -> dict[str, Any]:
    return dict((file.micromanager_metadata or {})["Summary"])


def _metamorph_stack(stack: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {
        "Z": (np.median(stack.get("ZDistance", 0)), "µm"),
        "T": (even_step(stack.get("TimeCreated", [])), "ms"),
    }
    if stack.get("SpatialCalibration"):
        found |= {a: (stack.get(f"{a}Calibration"), stack.get("CalibrationUnits")) for a in "YX"}
    return found


def _scanimage(file: tifffile.TiffFile) -> dict[str, Any]:
    """Its settings by the last parts of their names, which have lasted across its releases."""
    page = file.pages.first
    lines = re.findall(r"([\w.]+) ?= ?([^\r\n]*)", f"{page.description}\n{page.software}")
    settings = {}
    for name, value in lines:
        parts = name.split(".")
        numbers = re.findall(r"-?\d+\.?\d*(?:e-?\d+)?", value.replace("true", "1"))
        settings[parts[-1]] = settings[".".join(parts[-2:])] = [float(n) for n in numbers]
    return settings


def _setting(settings: dict[str, Any], *names: str) -> float:
    return next((float(settings[name][0]) for name in names if settings.get(name)), 0)


def scanimage_sizes(file: tifffile.TiffFile, pages: int) -> dict[str, int]:
    """The axes along which its pages run, slowest first. Depth is never taken for time."""
    settings = _scanimage(file)
    saved = settings.get("channelSave") or settings.get("channelsSave") or [1]
    channels = int(_setting(settings, "numberOfChannelsSave")) or len(saved)
    names = "actualNumSlices", "hStackManager.numSlices", "stackNumSlices", "numberOfZSlices"
    slices = int(_setting(settings, *names)) or 1
    frames = pages // channels
    if slices == 1 or settings.get("hStackManager.enable") == []:
        sizes = {"T": frames}
    elif _setting(settings, "hFastZ.enable", "fastZEnable"):
        depth = int(_setting(settings, "numFramesPerVolumeWithFlyback", "numFramesPerVolume"))
        sizes = {"T": frames // (depth or slices), "Z": depth or slices}
    else:
        sizes = {"Z": slices, "T": frames // slices}
    sizes["C"] = channels
    if math.prod(sizes.values()) != pages:
        sizes = {"Q": pages} if pages % channels else {"Q": frames, "C": channels}
    return {axis: size for axis, size in sizes.items() if size > 1}


def _scanimage_steps(settings: dict[str, Any]) -> dict[str, Any]:
    fast = _setting(settings, "hFastZ.enable", "fastZEnable")
    rate = _setting(settings, *(["scanVolumeRate"] if fast else ["scanFrameRate", "frameRate"]))
    averaged = _setting(settings, "logAverageFactor", "numAvgFramesSave") or 1
    depth = _setting(settings, "actualStackZStepSize", "stackZStepSize", "zStepSize")
    return {"T": (averaged / rate if rate else None, "s"), "Z": (depth, "µm")}
