"""Zeiss CZI, Nikon ND2 and Leica LIF, each through its own library. They are read whole."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...pipeline.axes import guess_axes
from ..dataset import Axis, Dataset
from .base import Format, library


def _dataset(
    values: Any, dims: Sequence[str], steps: Mapping[str, Any], names: Sequence[Any] = ()
) -> Dataset:
    """Without axes of one entry. `steps` are in micrometres and seconds."""
    dims = [dim for dim, size in zip(dims, values.shape, strict=True) if size > 1]
    values = values.squeeze()
    axes = tuple(
        Axis.of(letter, steps.get(dim), "s" if dim == "T" else "µm")
        for letter, dim in zip(guess_axes(dims, values.shape), dims, strict=True)
    )
    channels = values.shape[dims.index("C")] if "C" in dims else 1
    return Dataset(values, axes, tuple(names) if len(names) == channels and all(names) else ())


def _listed(entry: Any) -> list[Any]:
    """XML as nested dictionaries has a list only where there are several."""
    return entry if isinstance(entry, list) else [entry] if entry else []


def _at(tree: Any, path: str) -> Any:
    for key in path.split("/"):
        tree = (tree or {}).get(key)
    return tree


def _czi(path: Path) -> Any:
    return library("pylibCZIrw.czi", "vendors", "pylibCZIrw").open_czi(str(path))


def _count_czi(path: Path) -> int:
    with _czi(path) as file:
        return max(1, len(file.scenes_bounding_rectangle))


def _read_czi(path: Path, number: int) -> Dataset:
    with _czi(path) as file:
        scenes = sorted(file.scenes_bounding_rectangle)
        ranges = {d: range(*box) for d, box in file.total_bounding_box.items() if d not in "YX"}
        dims = sorted(ranges, key="TZC".find)
        sizes = [len(ranges[dim]) for dim in dims]
        planes = [
            file.read(
                plane={dim: ranges[dim][i] for dim, i in zip(dims, index, strict=True)},
                scene=scenes[number] if scenes else None,
            )[..., ::-1]  # Colour comes as BGR.
            for index in np.ndindex(*sizes)
        ]
        metadata = _at(file.metadata, "ImageDocument/Metadata")
    distances = _listed(_at(metadata, "Scaling/Items/Distance"))
    steps: dict[str, Any] = {entry["@Id"]: 1e6 * float(entry["Value"]) for entry in distances}
    dimensions = _at(metadata, "Information/Image/Dimensions")
    steps["T"] = _at(dimensions, "T/Positions/Interval/Increment")
    names = [channel.get("@Name") for channel in _listed(_at(dimensions, "Channels/Channel"))]
    values = np.reshape(planes, (*sizes, *planes[0].shape))
    return _dataset(values, [*dims, *"YXS"], steps, names)


def _count_nd2(path: Path) -> int:
    with library("nd2", "vendors").ND2File(path) as file:
        return int(file.sizes.get("P", 1))


def _read_nd2(path: Path, number: int) -> Dataset:
    with library("nd2", "vendors").ND2File(path) as file:
        channels = getattr(file.metadata, "channels", None) or []
        calibrated = not channels or channels[0].volume.axesCalibrated[0]
        steps = dict(zip("XYZ", file.voxel_size(), strict=True)) if calibrated else {}
        for loop in file.experiment:
            if loop.type == "TimeLoop":
                steps["T"] = (loop.parameters.periodDiff.avg or loop.parameters.periodMs) / 1000
        values = np.array(file.asarray(number if "P" in file.sizes else None))
        return _dataset(values, list(file.sizes), steps, [c.channel.name for c in channels])


def _count_lif(path: Path) -> int:
    with library("liffile", "vendors").LifFile(path) as file:
        return len(file.images)


def _read_lif(path: Path, number: int) -> Dataset:
    with library("liffile", "vendors").LifFile(path) as file:
        image = file.images[number]
        steps = {
            dim: np.diff(places).mean() * (1 if dim == "T" else 1e6)
            for dim, places in image.coords.items()
            if dim in "TZYX" and len(places) > 1
        }
        return _dataset(image.asarray(), image.dims, steps)


CZI = Format("CZI", (".czi",), _read_czi, count=_count_czi)
ND2 = Format("ND2", (".nd2",), _read_nd2, count=_count_nd2)
LIF = Format("LIF", (".lif",), _read_lif, count=_count_lif)
