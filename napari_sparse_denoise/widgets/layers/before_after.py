"""Showing a result against its raw image: a wipe across the canvas, and a key to flip."""

from collections.abc import Iterator
from typing import Any

import dask.array as da
import numpy as np
from napari.layers import Image
from napari.viewer import ViewerModel

from ...pipeline.view.lazy import as_dask
from .origin import origin_of, record_of, source_of
from .outputs import MIXING, role_of
from .source import METADATA_KEY, Appearance, finest

FLIP_KEY = "B"
# On the screen: the width of the divider, and how near to it a drag must start.
_LINE_PIXELS, _GRIP_PIXELS = 2, 14


def flip(viewer: ViewerModel, result: Image | None = None) -> None:
    """Between a result and its raw image. By default the selected one, or else the topmost."""
    ours = [x for x in viewer.layers if role_of(x) in ("result", "preview") and origin_of(x)]
    active = viewer.layers.selection.active
    if result is None and ours:
        result = active if active in ours else next((x for x in ours[::-1] if x.visible), ours[-1])
    source = source_of(result)
    if result is None or source is None or source not in viewer.layers:
        return
    to_raw = result.visible
    for layer in viewer.layers:
        # Other results of the same image would be in the way.
        if role_of(layer) == "wipe" or source_of(layer) is source:
            layer.visible = layer is result and not to_raw
    source.visible = to_raw or source.blending not in MIXING or role_of(result) == "preview"
    viewer.layers.selection.active = result


class Wipe:
    """A layer with the raw image to the left of a line, which can be dragged, and the result right.

    It stands in for both, so it also works for a channel that is blended with others.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self.layer: Image | None = None
        self._hidden: list[Image] = []
        self._levels: list[tuple[Any, Any]] = []
        self._axis, self._at = -1, 0.0

    def show(self, source: Image, result: Image) -> None:
        self.hide()
        viewer, record = self._viewer, record_of(result)
        assert record
        levels = result.data if result.multiscale else [result.data]
        self._levels = [
            (_level_like(source, level, record.axes), as_dask(level, record.axes))
            for level in levels
        ]
        self._axis = max(0, viewer.dims.displayed[-1] - viewer.dims.ndim + result.ndim)
        middle = np.array(viewer.dims.point)
        middle[viewer.dims.displayed[-1]] = viewer.scene.camera.center[-1]
        size = finest(result).shape[self._axis]
        self._at = float(result.world_to_data(middle)[self._axis])
        self._at = self._at if 0 < self._at < size else size / 2

        look, active = Appearance.of(result), viewer.layers.selection.active
        keywords = look.geometry() | look.display | {"name": f"{source.name}: before | after"}
        data = self._data(result)
        self.layer = Image(
            data,
            multiscale=result.multiscale,
            metadata={METADATA_KEY: {"role": "wipe", "title": ""}},
            **keywords,
        )
        self.layer.contrast_limits_range = look.contrast_range
        self._hidden = [
            layer
            for layer in viewer.layers
            if layer.visible and (layer is source or source_of(layer) is source)
        ]
        viewer.layers.insert(viewer.layers.index(result) + 1, self.layer)
        for layer in self._hidden:
            layer.visible = False
        viewer.layers.selection.active = active
        viewer.mouse_drag_callbacks.append(self._drag)

    def hide(self) -> None:
        layer, self.layer, self._levels = self.layer, None, []
        if layer is None:
            return
        self._viewer.mouse_drag_callbacks.remove(self._drag)
        # A flip has hidden it, and has said since what is to be seen.
        for other in self._hidden if layer.visible else ():
            other.visible = True
        self._hidden = []
        if layer in self._viewer.layers:
            self._viewer.layers.remove(layer)

    def move_to(self, position: Any) -> None:
        """Put the line at these world coordinates."""
        assert self.layer
        size = finest(self.layer).shape[self._axis]
        self._at = float(np.clip(self.layer.world_to_data(position)[self._axis], 0, size - 1))
        self.layer.data = self._data(self.layer)

    def _data(self, like: Image) -> Any:
        size, levels = self._levels[0][1].shape[self._axis], []
        for before, after in self._levels:
            length = after.shape[self._axis]
            places = (np.arange(length) - round(self._at * length / size)).reshape(
                -1, *[1] * (after.ndim - 1 - self._axis)
            )
            width = max(1, round(_LINE_PIXELS * length / size / self._zoom(like)))
            sides = da.where(places < 0, before.astype(np.float32), after)
            line = np.float32(like.contrast_limits[1])
            levels.append(da.where((places >= 0) & (places < width), line, sides))
        return levels if like.multiscale else levels[0]

    def _zoom(self, like: Image) -> float:
        """Screen pixels for one of the image's."""
        return float(self._viewer.scene.camera.zoom * abs(like.scale[self._axis]))

    def _drag(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        layer, camera = self.layer, viewer.scene.camera
        if layer is None or not layer.visible:
            return
        distance = abs(layer.world_to_data(event.position)[self._axis] - self._at)
        if distance * self._zoom(layer) > _GRIP_PIXELS:
            return
        pans, camera.mouse_pan = camera.mouse_pan, False
        try:
            yield
            while event.type == "mouse_move" and self.layer is layer:
                self.move_to(event.position)
                yield
        finally:
            camera.mouse_pan = pans


def _level_like(source: Image, level: Any, axes: str) -> Any:
    """The raw image at the size of one level of the result's pyramid."""
    for own in source.data if source.multiscale else [source.data]:
        if own.shape == level.shape:
            return as_dask(own, axes)
    picked = as_dask(finest(source), axes)
    for axis, (size, length) in enumerate(zip(picked.shape, level.shape, strict=True)):
        if size != length:
            picked = da.take(picked, np.arange(length) * size // length, axis)
    return picked
