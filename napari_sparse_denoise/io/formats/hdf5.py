"""HDF5, through h5py: plain arrays, NWB's series and Imaris. All are read as they are sliced."""

import json
import math
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...pipeline.view.axes import guess_axes
from ...utils.aliases import Window
from ..arrays import calibrated, gathered
from ..dataset import Axis, Dataset, even_step, plain
from .base import CUT_SHORT, Entry, Format, explained, library

# An array is a candidate if two of its axes are this long. Shifts and coordinates are narrower.
_LEAST_EDGE = 8
# Enough to hold the chunks that neighbouring tiles share.
_CACHE_BYTES = 2**26
_FINEST = "DataSet/ResolutionLevel 0"


def _open(path: Path) -> Any:
    h5py = library("h5py", "hdf5")
    library("hdf5plugin", "hdf5")  # LZ4, Blosc and Zstandard.
    return h5py.File(path, "r", rdcc_nbytes=_CACHE_BYTES)


class _Arrays:
    """Like arrays of one file, stacked along leading axes, and cropped to `shape`."""

    def __init__(self, path: Path, names: Any, shape: Sequence[int], dtype: Any) -> None:
        self._path, self._names = path, np.array(names)
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self._open: dict[str, Any] = {}

    def __reduce__(self) -> Any:
        return type(self), (self._path, self._names, self.shape, self.dtype)

    @cached_property
    def _file(self) -> Any:
        file = _open(self._path)
        weakref.finalize(self, file.close)
        return file

    def __getitem__(self, key: Window) -> NDArray[Any]:
        leading = self._names.ndim
        inner = tuple(slice(*p.indices(n)) for p, n in zip(key, self.shape, strict=True))[leading:]

        def part(index: tuple[int, ...]) -> Any:
            name = str(self._names[index])
            # The last array stays open, as its cache of chunks goes with it.
            array = self._open.get(name) or self._file[name]
            self._open = {name: array}
            # Axes of one entry may have been left out in front.
            return array[(0,) * (array.ndim - len(inner)) + inner]

        with explained("HDF5"):
            return gathered(self, key, leading, part)


def entries(path: Path) -> list[Entry]:
    found: list[Entry] = []

    def visit(name: str, link: Any) -> None:
        node = None if isinstance(link, library("h5py", "hdf5").SoftLink) else file.get(name)
        shape = getattr(node, "shape", None) or ()
        if node and sum(size >= _LEAST_EDGE for size in shape) > 1 and node.dtype.kind in "uif":
            found.append(Entry(name, (path, *_other_files(path, node)), label=name))

    with _open(path) as file:
        if _FINEST in file:
            return [Entry(_FINEST)]
        file.visititems_links(visit)
    if not found:
        raise ValueError("it holds no array of numbers that could be an image")
    return found


def _other_files(path: Path, array: Any) -> list[Path]:
    names = [name for name, *_ in array.external or []]
    names += [source.file_name for source in array.virtual_sources()] if array.is_virtual else []
    home = Path(array.file.filename)  # Another, if the array is linked to.
    return sorted({home, *(home.parent / name for name in names if name != ".")} - {path})


def _text(value: Any) -> str:
    """Programs store text as strings, as bytes, and as arrays of either."""
    parts = (p if isinstance(p, bytes) else str(p).encode() for p in np.ravel(value).tolist())
    return b"".join(parts).decode(errors="replace")


def read(path: Path, entry: Entry) -> Dataset:
    for missing in (other for other in entry.files if not other.exists()):
        raise ValueError(f"some of its values are in {missing.name}, which is missing")
    with _open(path) as file:
        return _imaris(path, file) if entry.key == _FINEST else _plain(path, file, str(entry.key))


def _check_written(array: Any) -> str:
    """HDF5 gives zeros for what is not there. Raises if all is missing, and says if a part is."""
    for source in array.virtual_sources() if array.is_virtual else []:
        own = Path(array.file.filename)
        with _open(own if source.file_name == "." else own.parent / source.file_name) as file:
            if source.dset_name not in file:
                raise ValueError(f"some of its values are in {source.dset_name}, which is missing")
    if array.is_virtual or array.external:
        return ""
    if not array.id.get_storage_size():
        raise ValueError(CUT_SHORT)
    if not array.chunks:
        return ""
    planned = math.prod(-(-n // c) for n, c in zip(array.shape, array.chunks, strict=True))
    written = array.id.get_num_chunks()
    return (
        f"only {written:,} of its {planned:,} chunks were ever written" if written < planned else ""
    )


def _plain(path: Path, file: Any, name: str) -> Dataset:
    array = file[name]
    attributes, note = array.attrs, _check_written(array)
    letters = guess_axes(_labels(array), array.shape)
    steps = _nwb_steps(array.parent) if _is_nwb(array) else {}
    sizes = np.ravel(attributes.get("element_size_um", []))
    steps |= {letter: (size, "µm") for letter, size in zip("XYZ", sizes[::-1], strict=False)}
    if len(sizes) == array.ndim == 3 and letters[0] == "Q" and sizes[0] != 1:
        letters = "ZYX"  # A stack that states its depth.
    # BigDataViewer keeps unsigned values in a signed type, as Java has no other.
    unsigned = array.dtype == np.int16 and name.endswith("/cells") and "s00/resolutions" in file
    data = calibrated(
        _Arrays(path, name, array.shape, np.uint16 if unsigned else array.dtype),
        attributes.get("add_offset", attributes.get("offset") if _is_nwb(array) else 0),
        attributes.get("scale_factor", attributes.get("conversion") if _is_nwb(array) else 1),
    )
    names = [_text(name) for name in np.ravel(attributes.get("channel_names", []))]
    return plain(data, letters, note=note).with_steps(steps).with_channels(names)


def _is_nwb(array: Any) -> bool:
    return "Series" in _text(array.parent.attrs.get("neurodata_type", "")) and array.ndim in (3, 4)


def _labels(array: Any) -> Sequence[str]:
    if _is_nwb(array):
        return ["t", "x", "y", "z"][: array.ndim]
    if _text(array.attrs.get("IMAGE_SUBCLASS", "")) == "IMAGE_TRUECOLOR" and array.ndim == 3:
        return list("syx" if "PLANE" in _text(array.attrs.get("INTERLACE_MODE", "")) else "yxs")
    if "axistags" in array.attrs:  # As ilastik writes them.
        return [axis["key"] for axis in json.loads(_text(array.attrs["axistags"]))["axes"]]
    if len(letters := _text(array.attrs.get("axes", ""))) == array.ndim:
        return list(letters)
    if len(labels := np.ravel(array.attrs.get("DIMENSION_LABELS", []))) == array.ndim:
        return [_text(label) for label in labels]
    # netCDF attaches to each axis a scale that bears its name.
    return [axis[0].name.rpartition("/")[2] if len(axis) else "" for axis in array.dims]


def _nwb_steps(series: Any) -> dict[str, Any]:
    steps: dict[str, Any] = {}
    if "starting_time" in series:
        steps["T"] = 1 / series["starting_time"].attrs["rate"], "s"
    elif "timestamps" in series:
        steps["T"] = even_step(series["timestamps"][:]), "s"
    if (grid := series.get("imaging_plane/grid_spacing")) is not None:
        unit = _text(grid.attrs.get("unit", "m"))
        steps |= {letter: (size, unit) for letter, size in zip("XYZ", grid[:], strict=False)}
    return steps


def _imaris(path: Path, file: Any) -> Dataset:
    def stated(group: str, name: str) -> str:
        node = file.get(f"DataSetInfo/{group}")
        return "" if node is None else _text(node.attrs.get(name, ""))

    level = file[_FINEST]
    times, channels = range(len(level)), range(len(level["TimePoint 0"]))
    names = np.array(
        [[f"{_FINEST}/TimePoint {t}/Channel {c}/Data" for c in channels] for t in times]
    )
    first = file[names[0, 0]]
    # The arrays are padded to whole chunks.
    extent = [
        int(_text(first.parent.attrs.get(f"ImageSize{a}", "")) or stated("Image", a) or size)
        for a, size in zip("ZYX", first.shape, strict=True)
    ]
    if any(np.any(np.less(file[name].shape, extent)) for name in names.flat):
        raise ValueError(CUT_SHORT)
    for name in names.flat:
        _check_written(file[name])

    step = None
    with suppress(ValueError):
        clock = np.array([stated("TimeInfo", f"TimePoint{t + 1}") for t in times], "datetime64[ms]")
        step = even_step((clock - clock[0]) / np.timedelta64(1, "s"))
    axes = [Axis.of("T", step, "s"), Axis("C")]
    for letter, number, size in zip("ZYX", (2, 1, 0), extent, strict=True):
        low, high = (float(stated("Image", f"Ext{end}{number}") or 0) for end in ("Min", "Max"))
        step = float(f"{(high - low) / size:.9g}")
        axes.append(Axis.of(letter, step, stated("Image", "Unit") or "µm", low + step / 2))
    shape = [*names.shape, *extent]
    kept = [i for i, size in enumerate(shape) if size > 1 or i > 2]
    data = _Arrays(path, names.squeeze(), [shape[i] for i in kept], first.dtype)
    colours = [
        [round(255 * float(v)) for v in stated(f"Channel {c}", "Color").split()] for c in channels
    ]
    return Dataset(data, tuple(axes[i] for i in kept)).with_channels(
        [stated(f"Channel {c}", "Name") for c in channels], colours
    )


HDF5 = Format(
    "HDF5", (".h5", ".hdf5", ".hdf", ".nwb", ".ims"), read, entries=entries, converted="tif"
)
