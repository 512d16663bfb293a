"""What a task needs from an image layer, captured on the main thread before it starts."""

import copy
import itertools
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pint
from napari.layers import Image
from napari.utils.transforms import CompositeAffine
from napari.viewer import ViewerModel

from ...io.dataset import Dataset, without_values
from ...io.formats import tiff
from ...pipeline.view.array import ArrayView
from ...pipeline.view.axes import guess_axes
from ...utils.aliases import Window
from ...utils.text import format_number

METADATA_KEY = "sparse_denoise"
#: Under this a layer keeps its file's `Dataset`, without values, for when it is saved.
FILE_KEY = "sparse_denoise_file"

_GEOMETRY = ("scale", "translate", "rotate", "shear", "units", "axis_labels")
_DISPLAY = (
    "rgb colormap contrast_limits gamma blending opacity interpolation2d interpolation3d rendering"
)
# The longest edges of a preview in a 2D and in a 3D view, and its most channels.
_PREVIEW_EDGES = {2: 512, 3: 96}
_PREVIEW_CHANNELS = 3


def finest(layer: Image) -> Any:
    """The layer's array. ``np.asarray`` of a multiscale one would give the coarsest level."""
    return layer.data[0] if layer.multiscale else layer.data


def layer_axes(layer: Image) -> str:
    """A letter for each axis but colour: from the layer's labels, or else from its file."""
    shape = finest(layer).shape[: layer.ndim]
    named = guess_axes(layer.axis_labels, shape)
    unnamed = guess_axes([""] * len(shape), shape)
    if named == unnamed:
        if recorded := _recorded(layer, "axes"):
            named = recorded[: layer.ndim]
        elif dataset := described(layer):
            named = guess_axes((dataset.treated_as or dataset.letters)[: layer.ndim], shape)
    # Only the layer's rgb flag makes colour.
    return named.replace("S", "Q" if "C" in named else "C")


def unstated_axes(layer: Image) -> list[int]:
    """Those of a layer from a file that nothing names: not the file, its labels or a record."""
    shape, dataset = finest(layer).shape[: layer.ndim], described(layer)
    if not (dataset or layer.source.path) or _recorded(layer, "axes"):
        return []
    labelled = guess_axes(layer.axis_labels, shape)
    silent = dataset.unstated if dataset else range(len(shape))
    return [axis for axis in silent if shape[axis] > 1 and labelled[axis] == "Q"]


def layer_spacing(layer: Image, axes: str) -> list[float] | None:
    """The step along each of `axes`: from the layer's scale, or else from its file."""
    if "Z" not in axes or "X" not in axes[: layer.ndim]:
        return None
    spacing = [1.0] * len(axes)
    if all(step == 1 for step in layer.scale):
        if dataset := described(layer):
            return dataset.spacing
        return _recorded(layer, "spacing")
    for axis, (step, unit) in enumerate(zip(layer.scale, layer.units, strict=True)):
        spacing[axis] = abs(float(step))
        with suppress(pint.DimensionalityError):
            spacing[axis] = float((spacing[axis] * unit).m_as(layer.units[axes.index("X")]))
    return spacing


def voxel_size(layer: Image, axes: str) -> str:
    """What denoising takes it to be, in words. Only that of a stack bears on the result."""
    if not set("ZYX") <= set(axes[: layer.ndim]) or len(axes) != finest(layer).ndim:
        return ""
    spacing, file = layer_spacing(layer, axes), described(layer)
    if spacing is None:
        return "Voxel size: unknown, so taken as cubes. The layer's scale sets it."
    unit = f"{layer.units[axes.index('X')]:~P}".replace("px", "").replace("pixel", "")
    if all(step == 1 for step in layer.scale) and file and file.axis("X").unit:
        unit = f"{pint.Unit(str(file.axis('X').unit)):~P}"
    sizes = " × ".join(format_number(spacing[axes.index(letter)]) for letter in "ZYX")
    return f"Voxel size: {f'{sizes} {unit}'.strip()} (Z, Y, X)"


def stated(layer: Image, axes: str) -> dict[str, Any]:
    """The settings that a layer, or its file, gives."""
    dataset = described(layer)
    return {"spacing": layer_spacing(layer, axes), "modality": dataset and dataset.modality}


def _recorded(layer: Image, key: str) -> Any:
    """A setting of the run that made this layer, if one of ours did."""
    record = layer.metadata.get(METADATA_KEY, {})
    return record.get(key) if len(record.get("axes", "")) == finest(layer).ndim else None


def described(layer: Image) -> Dataset | None:
    """What the layer's file says about it, much of which napari's own reader drops."""
    found, path = layer.metadata.get(FILE_KEY), layer.source.path
    if found is None and path and path.lower().endswith((".tif", ".tiff", ".lsm")):
        # This only adds to what is known: a file that has moved or changed must not stop us.
        with suppress(ValueError):
            found = without_values(tiff.describe(Path(path)))
    return found.fitted_to(tuple(finest(layer).shape)) if found else None


def region_in_view(viewer: ViewerModel, layer: Image, axes: str, edge: int | None = None) -> Window:
    """The middle of what the viewer shows of the layer, as one slice for each of `axes`.

    With an `edge`, it is the whole plane in view if that is no larger, whatever the zoom.
    """
    shape = finest(layer).shape
    displayed = list(viewer.dims.displayed)
    camera = viewer.scene.camera
    # Not from corner_pixels, which lags a draw behind, is widened to chunks and fails in 3D.
    half = np.array(viewer.canvas.size) / camera.zoom / 2
    if len(displayed) == 3:
        half = np.full(3, half.max())
    corners = np.tile(viewer.dims.point, (2 ** len(displayed), 1)).astype(float)
    signs = np.array(list(itertools.product((-1, 1), repeat=len(displayed))))
    corners[:, displayed] = camera.center[-len(displayed) :] + signs * half
    indices = np.array([layer.world_to_data(corner) for corner in corners])

    region = []
    for axis, (low, high) in enumerate(zip(indices.min(0), indices.max(0), strict=True)):
        start = max(0, round(low))
        stop = min(shape[axis], round(high) + 1)
        if edge and high > low + 1e-6:
            start = min(max(0, round((low + high - edge) / 2)), max(0, shape[axis] - edge))
            stop = min(shape[axis], start + edge)
        if start >= stop:
            raise ValueError("The layer is out of view. Move to the part that you want to try.")
        limit = _PREVIEW_CHANNELS if axes[axis] in "CQ" else edge or _PREVIEW_EDGES[len(displayed)]
        start += max(0, stop - start - limit) // 2
        region.append(slice(start, min(stop, start + limit)))
    return (*region, *(slice(0, size) for size in shape[layer.ndim :]))


def channel_in_view(viewer: ViewerModel, layer: Image, axes: str) -> int:
    """The number of the channel under the sliders."""
    point = np.rint(layer.world_to_data(viewer.dims.point)).astype(int)
    indices = np.clip([*point, 0][: len(axes)], 0, np.subtract(finest(layer).shape, 1))
    return ArrayView(finest(layer), axes).split(tuple(slice(i, i + 1) for i in indices))[0][0]


@dataclass(frozen=True)
class Appearance:
    """Where a layer lay and how it looked when a task started. It may be gone by the end."""

    name: str
    placement: dict[str, Any]
    display: dict[str, Any]
    contrast_range: tuple[float, float]
    extent: Any
    file: Dataset | None

    @classmethod
    def of(cls, layer: Image) -> Self:
        placement = {key: copy.copy(getattr(layer, key)) for key in _GEOMETRY}
        placement["affine"] = layer.affine.affine_matrix.copy()
        display = {key: getattr(layer, key) for key in _DISPLAY.split()}
        low, high = layer.contrast_limits_range
        extent = np.array(layer.extent.world)
        return cls(layer.name, placement, display, (low, high), extent, described(layer))

    def geometry(self, corner: Any = None, steps: Any = 1) -> dict[str, Any]:
        """Keywords that lay a layer exactly over this one, from the pixel `corner` on."""
        own = self.placement
        if corner is None:
            return dict(own)
        parts = {key: own[key] for key in ("scale", "translate", "rotate", "shear")}
        return own | {"translate": CompositeAffine(**parts)(corner), "scale": own["scale"] * steps}
