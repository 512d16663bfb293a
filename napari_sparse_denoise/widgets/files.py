"""napari's reader and writer: between layers and files, with their calibration."""

import html
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from napari.layers import Image
from napari.utils.notifications import show_warning

from ..io.arrays import loaded, nbytes
from ..io.dataset import Dataset, without_values
from ..io.formats import dicom, format_of, split_name
from ..io.formats.ome_zarr import OME_ZARR, read_levels
from ..io.naming import check_apart
from ..io.results import write_dataset
from ..io.sources import Source, sources_in
from ..pipeline.storing.record import Record
from ..pipeline.view.backing import files_behind
from ..pipeline.view.lazy import as_dask
from ..utils.aliases import Tick
from .layers.calibration import dataset_of
from .layers.source import FILE_KEY, METADATA_KEY

LayerData = tuple[Any, dict[str, Any], str]

# A larger image stays on disk, and is read as it is shown.
_MOST_LOADED = 2**29


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """For the manifest's files, a folder of DICOM or an OME-Zarr; not for other folders."""
    if not isinstance(path, str):
        return None
    sources = sources_in(Path(path), dataset="*")
    if Path(path).is_dir():
        sources = [s for s in sources if _is_within(s, Path(path).absolute())]
    return (lambda _: [_layer(source) for source in sources]) if sources else None


def _is_within(source: Source, folder: Path) -> bool:
    is_slice = source.path.parent == folder and source.format is dicom.DICOM
    return source.path == folder or (is_slice and not source.is_series)


def _layer(source: Source) -> LayerData:
    dataset = _plane_last(source.read())
    if source.format is OME_ZARR:
        levels = map(_plane_last, read_levels(source.files[0]))
        data = [as_dask(level.data, level.letters) for level in levels]
    elif nbytes(dataset.data) > _MOST_LOADED:
        data = [as_dask(dataset.data, dataset.letters)]
    else:
        data = [loaded(dataset.data)]
    axes = [axis for axis in dataset.axes if axis.letter != "S"]
    keywords = {
        "name": split_name(source.path)[0] + source.tag.replace("-", " ", 1),
        "rgb": "S" in dataset.letters,
        "contrast_limits": dataset.window,
        "multiscale": len(data) > 1,
        "axis_labels": [axis.letter.lower() for axis in axes],
        "scale": [axis.step for axis in axes],
        "translate": [axis.origin for axis in axes],
        "units": [axis.unit or "pixel" for axis in axes],
        "metadata": {FILE_KEY: without_values(dataset)},
    }
    if dataset.black is not None:
        keywords["colormap"] = "gray_r"
    if dataset.note:
        show_warning(html.escape(f"{source.name}: {dataset.note}."))
    return data if len(data) > 1 else data[0], keywords, "image"


def _plane_last(dataset: Dataset) -> Dataset:
    """napari shows the last two axes, or those before a last one of colour."""
    order = "".join(sorted(dataset.letters, key="YXS".find))
    return dataset if order == dataset.letters else dataset.ordered(order)


def write_image(path: str, data: Any, attributes: Mapping[str, Any]) -> list[str]:
    """Write a layer, and beside it the record of one of our results."""
    if not format_of(Path(path)):
        path += ".ome.tif"
        if Path(path).exists():  # The dialog asked only about the name that was typed.
            raise FileExistsError(f"{Path(path).name} exists; type that name to replace it")
    if note := save_layer(Path(path), data, attributes, lambda _: None):
        show_warning(f"Saved; {note}.")
    return [path]


def save_layer(path: Path, data: Any, attributes: Mapping[str, Any], tick: Tick) -> str:
    """On any thread. Returns what to tell the user of the file."""
    dataset, record = dataset_of(data[0] if attributes["multiscale"] else data, attributes), None
    with suppress(ValueError):
        record = Record.from_dict(attributes["metadata"].get(METADATA_KEY, {}))
    check_apart(files_behind(data), [path])  # The layer would go on reading from it.
    described = record if record and record.describes(dataset.data.shape) else None
    return write_dataset(path, dataset, described, tick)


def suggested_file(result: Image, source: Image | None) -> tuple[str, list[str]]:
    """A path with no suffix beside the raw file, and the suffixes, the most fitting one first."""
    file, raw = result.metadata.get(FILE_KEY), source and source.source.path
    name = re.sub(r"[^\w.+-]+", "-", result.name).strip("-.")
    suffixes = [".ome.tif", ".tif", ".ome.zarr", ".nii.gz", ".nii", ".mrc"]
    if file and "dicom" in file.native:
        suffixes.append(".dcm")
    if file and file.affine is not None:  # Only NIfTI holds its orientation.
        suffixes.sort(key=".nii.gz".__ne__)
    return str(Path(raw).parent / name) if raw else name, suffixes
