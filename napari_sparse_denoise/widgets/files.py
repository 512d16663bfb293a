"""napari's reader and writer: between layers and files, with their calibration."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from ..io.arrays import nbytes
from ..io.dataset import Axis, Dataset, without_values
from ..io.formats import dicom, split_name
from ..io.formats.ome_zarr import OME_ZARR, read_levels
from ..io.results import write_dataset
from ..io.sources import Source, sources_in
from ..pipeline.axes import guess_axes
from .source import FILE_KEY, METADATA_KEY

LayerData = tuple[Any, dict[str, Any], str]

# A larger image stays on disk, and is read as it is shown.
_MOST_LOADED = 2**29
_CHUNK_EDGE = 4096


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """For the manifest's files, a folder of DICOM or an OME-Zarr; not for other folders."""
    if not isinstance(path, str):
        return None
    sources = sources_in(Path(path))
    if Path(path).is_dir():
        sources = [s for s in sources if s.path == Path(path) or _is_slice(s, Path(path))]
    return (lambda _: [_layer(source) for source in sources]) if sources else None


def _is_slice(source: Source, folder: Path) -> bool:
    return source.path.parent == folder and source.format is dicom.DICOM


def _layer(source: Source) -> LayerData:
    dataset = source.read()
    if source.format is OME_ZARR:
        levels = read_levels(source.path, source.number)
        if "S" in dataset.letters:
            order = dataset.letters.replace("S", "") + "S"
            levels = [level.ordered(order) for level in levels]
            dataset = levels[0]
        data = [lazy(level) for level in levels]
    elif nbytes(dataset.data) > _MOST_LOADED:
        data = [lazy(dataset)]
    else:
        data = [np.asarray(dataset.data[(slice(None),) * len(dataset.axes)])]
    axes = [axis for axis in dataset.axes if axis.letter != "S"]
    keywords = {
        "name": split_name(source.path)[0] + f" {source.number + 1}" * (source.count > 1),
        "rgb": "S" in dataset.letters,
        "multiscale": len(data) > 1,
        "axis_labels": [axis.letter.lower() for axis in axes],
        "scale": [axis.step for axis in axes],
        "translate": [axis.origin for axis in axes],
        "units": [axis.unit or "pixel" for axis in axes],
        "metadata": {FILE_KEY: without_values(dataset)},
    }
    return data if len(data) > 1 else data[0], keywords, "image"


def lazy(dataset: Dataset) -> Any:
    """A dataset's values as an array that napari can show, a plane at a time."""
    chunks = tuple(_CHUNK_EDGE if letter in "YXS" else 1 for letter in dataset.letters)
    meta = np.empty((0,) * len(chunks), dataset.data.dtype)
    return da.from_array(_Sliced(dataset.data), chunks, name=False, meta=meta, fancy=False)


class _Sliced:
    """Lets dask index with integers an array that takes only slices."""

    def __init__(self, data: Any) -> None:
        self._data, self.shape, self.dtype = data, data.shape, data.dtype
        self.ndim = len(data.shape)

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        window = tuple(part if isinstance(part, slice) else slice(part, part + 1) for part in key)
        single = tuple(slice(None) if isinstance(part, slice) else 0 for part in key)
        return np.asarray(self._data[window])[single]


def write_image(path: str, data: Any, attributes: Mapping[str, Any]) -> list[str]:
    write_dataset(Path(path), dataset_of(data[0] if attributes["multiscale"] else data, attributes))
    return [path]


def dataset_of(data: Any, attributes: Mapping[str, Any], letters: str | None = None) -> Dataset:
    """A layer's values with its file's calibration, unless the layer has one that differs."""
    scale, metadata = attributes["scale"], attributes["metadata"]
    file = metadata.get(FILE_KEY)
    if file is not None and file.data.shape != tuple(data.shape):
        file = None
    recorded = metadata.get(METADATA_KEY, {}).get("axes", "")
    if letters is None and len(recorded) == len(data.shape):
        letters = recorded
    if file is not None and ("S" in file.letters) == attributes["rgb"]:
        steps = [axis.step for axis in file.axes[: len(scale)]]
        if np.allclose(scale, 1, atol=0) or np.allclose(scale, steps, atol=0):
            return replace(file, data=data).as_written(letters or file.letters)

    letters = letters or guess_axes(attributes["axis_labels"], data.shape[: len(scale)])
    axes = tuple(map(Axis.of, letters, scale, attributes["units"], attributes["translate"]))
    return Dataset(data, axes + (Axis("S"),) * attributes["rgb"])
