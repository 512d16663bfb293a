"""Zeiss CZI, Nikon ND2 and Leica LIF, each through its own library. They are read whole."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageColor

from ...pipeline.view.axes import guess_axes
from ..arrays import check_memory
from ..dataset import Dataset, even_step, plain
from .base import CUT_SHORT, Entry, Format, library


def _dataset(values: Any, dims: Sequence[str], steps: Mapping[str, Any]) -> Dataset:
    """Without axes of one entry. `steps` are in micrometres and seconds."""
    dims = [dim for dim, size in zip(dims, values.shape, strict=True) if size > 1]
    values = values.squeeze()
    known = {dim: (steps.get(dim), "s" if dim == "T" else "µm") for dim in dims}
    return plain(values, guess_axes(dims, values.shape)).with_steps(known, dims)


def _finished(present: Any, dims: Sequence[str]) -> tuple[tuple[slice, ...], str]:
    """The part of a grid of planes that is all there, and a note if that is not the whole.

    These libraries give zeros for a missing plane. Only an early stop in time is put up with.
    """
    key = [slice(None)] * present.ndim
    if present.all():
        return tuple(key), ""
    if "T" in dims:
        axis = list(dims).index("T")
        whole = np.moveaxis(present, axis, 0).reshape(present.shape[axis], -1).all(axis=1)
        if whole.any() and whole[: whole.sum()].all():
            key[axis] = slice(whole.sum())
            return tuple(key), f"only {whole.sum()} of its {len(whole)} time points are complete"
    raise ValueError(f"{present.size - present.sum()} of its {present.size} planes are missing")


def _listed(entry: Any) -> list[Any]:
    """XML as nested dictionaries has a list only where there are several."""
    return entry if isinstance(entry, list) else [entry] if entry else []


def _at(tree: Any, path: str) -> Any:
    for key in path.split("/"):
        tree = (tree or {}).get(key)
    return tree


def _czi(path: Path) -> Any:
    return library("pylibCZIrw.czi", "vendors", "pylibCZIrw").open_czi(str(path))


def _czi_entries(path: Path) -> list[Entry]:
    with _czi(path) as file:
        return [Entry(scene) for scene in sorted(file.scenes_bounding_rectangle)] or [Entry(None)]


def _czi_planes(file: Any, scene: Any) -> list[dict[str, int]]:
    """The coordinates of a scene's tiles. The file's own ranges span all of its scenes."""
    planes = []

    def collect(_: int, tile: Any) -> bool:
        place = tile.coordinate.to_dict()
        if place.pop("S", scene) == scene or scene is None:
            planes.append(place)
        return True

    file.enumerate_subblocks(collect)
    return planes


def _read_czi(path: Path, entry: Entry) -> Dataset:
    with _czi(path) as file:
        scene, planes = entry.key, _czi_planes(file, entry.key)
        dims = sorted({dim for plane in planes for dim in plane}, key=lambda d: ("TZC".find(d), d))
        places = np.array([[plane.get(dim, 0) for dim in dims] for plane in planes], int)
        starts, sizes = places.min(axis=0), np.ptp(places, axis=0) + 1
        check_memory(math.prod(sizes.tolist()))
        present = np.zeros(sizes, bool)
        present[tuple((places - starts).T)] = True
        part, note = _finished(present, dims)
        sizes = present[part].shape
        # Coarser levels of a pyramid may reach past the image.
        box = file.scenes_bounding_rectangle_no_pyramid.get(
            scene, file.total_bounding_rectangle_no_pyramid
        )
        check_memory(4 * math.prod(sizes) * box.w * box.h)
        frames = [
            file.read(box, dict(zip(dims, (starts + index).tolist(), strict=True)), scene)
            for index in np.ndindex(*sizes)
        ]
        if len({frame.shape for frame in frames}) > 1:
            raise ValueError("some of its channels are in colour and some grey; export them apart")
        metadata = _at(file.metadata, "ImageDocument/Metadata")
    distances = _listed(_at(metadata, "Scaling/Items/Distance"))
    steps: dict[str, Any] = {d["@Id"]: 1e6 * float(d.get("Value") or 0) for d in distances}
    dimensions = _at(metadata, "Information/Image/Dimensions")
    steps["T"] = _at(dimensions, "T/Positions/Interval/Increment")
    channels = _listed(_at(dimensions, "Channels/Channel"))
    if "C" in dims:
        channels = channels[starts[dims.index("C")] :][: sizes[dims.index("C")]]
    values = np.reshape(frames, (*sizes, *frames[0].shape))[..., ::-1]  # Colour comes as BGR.
    colours = [c.get("Color") and tuple(bytes.fromhex(c["Color"][-6:])) for c in channels]
    dataset = _dataset(values, [*dims, *"YXS"], steps).noting(note)
    return dataset.with_channels([channel.get("@Name") for channel in channels], colours)


def _nd2_entries(path: Path) -> list[Entry]:
    with library("nd2", "vendors").ND2File(path) as file:
        return [Entry(position) for position in range(file.sizes.get("P", 1))]


def _read_nd2(path: Path, entry: Entry) -> Dataset:
    with library("nd2", "vendors").ND2File(path) as file:
        loops = {dim: size for dim, size in file.sizes.items() if dim not in "CYXS"}
        frame = {dim: size for dim, size in file.sizes.items() if dim not in loops}
        if math.prod(loops.values()) > path.stat().st_size:
            raise ValueError(CUT_SHORT)
        numbers: Any = np.arange(math.prod(loops.values())).reshape(tuple(loops.values()))
        numbers = numbers[(*(entry.key if dim == "P" else slice(None) for dim in loops), ...)]
        dims, note = [dim for dim in loops if dim != "P"], ""
        if not file.is_legacy:
            # Only its reader knows which frames the file holds.
            length = path.stat().st_size
            chunks = {name for name, place in file._rdr.chunkmap.items() if sum(place) <= length}
            held = [f"ImageDataSeq|{number}!".encode() in chunks for number in numbers.flat]
            part, note = _finished(np.reshape(held, numbers.shape), dims)
            numbers = numbers[(*part, ...)]
        size = numbers.size * math.prod(frame.values()) * file.dtype.itemsize
        if not (file.is_legacy or file.attributes.compressionType) and size > path.stat().st_size:
            raise ValueError(CUT_SHORT)
        check_memory(size)
        values = np.array([file.read_frame(number) for number in numbers.flat])
        values = values.reshape(*numbers.shape, *frame.values())
        if "S" in frame and not file.is_legacy:
            values = values[..., ::-1]  # Colour comes as BGR.
        channels = getattr(file.metadata, "channels", None) or []
        known = channels[0].volume.axesCalibrated if channels else [True] * 3
        steps = {a: size for a, size, k in zip("XYZ", file.voxel_size(), known, strict=True) if k}
        for loop in file.experiment:
            if loop.type in ("TimeLoop", "NETimeLoop"):
                phases = getattr(loop.parameters, "periods", [loop.parameters])
                gaps = [phase.periodDiff.avg or phase.periodMs for phase in phases]
                steps["T"] = np.mean(gaps) / 1000 if np.ptp(gaps) < np.mean(gaps) / 10 else None
    dataset = _dataset(values, [*dims, *frame], steps).noting(note)
    return dataset.with_channels(
        *([getattr(c.channel, k) for c in channels] for k in ("name", "color"))
    )


def _lif_entries(path: Path) -> list[Entry]:
    with library("liffile", "vendors").LifFile(path) as file:
        return [Entry(number) for number in range(len(file.images))]


def _read_lif(path: Path, entry: Entry) -> Dataset:
    with library("liffile", "vendors").LifFile(path) as file:
        image = file.images[entry.key]
        if image.nbytes > path.stat().st_size:
            raise ValueError(CUT_SHORT)
        check_memory(image.nbytes)
        steps = {
            dim: (even_step(places) or 0) * (1 if dim == "T" else 1e6)
            for dim, places in image.coords.items()
            if dim in ("T", "Z", "Y", "X")
        }
        listed = image.xml_element.findall("Data/Image/ImageDescription/Channels/*")
        colours = []
        with suppress(ValueError):  # A table such as "Glow" is no colour.
            tables = (
                c.get("LUTName", "").lower()
                for c in sorted(listed, key=lambda c: int(c.get("BytesInc")))
            )
            colours = [
                ImageColor.getrgb({"green": "lime", "gray": "white"}.get(t, t)) for t in tables
            ]
        return _dataset(image.asarray(), image.dims, steps).with_channels((), colours)


CZI = Format("CZI", (".czi",), _read_czi, entries=_czi_entries, converted="tif")
ND2 = Format("ND2", (".nd2",), _read_nd2, entries=_nd2_entries, converted="tif")
LIF = Format("LIF", (".lif",), _read_lif, entries=_lif_entries, converted="tif")
