"""The layers that a panel adds to the viewer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Image
from napari.viewer import ViewerModel
from numpy.typing import NDArray
from qtpy.QtCore import QTimer

from ...pipeline.storing.record import Record
from ...utils.aliases import Floats
from .naming import result_name
from .origin import record_of, source_of
from .source import FILE_KEY, METADATA_KEY, Appearance

#: The kinds of blending that let the layers below show through.
MIXING = ("additive", "minimum")
_ON_TOP = {"blending": "translucent_no_depth", "opacity": 1}


def role_of(layer: Image) -> str | None:
    """What a layer of ours is, such as ``"result"``, ``"preview"`` or ``"dictionary"``."""
    return layer.metadata.get(METADATA_KEY, {}).get("role")


class Outputs:
    """Adds one panel's layers. Any but a result replaces the one before of its kind."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        #: Of the method whose results come next. A loaded model may be another method's.
        self.title = ""
        self.closed = False

    def add_result(
        self, data: Any, look: Appearance, record: dict[str, Any], source: Image, name: str
    ) -> Image:
        keywords = look.geometry() | look.display | {"name": name}
        layer = self._show(data, keywords, record | {"role": "result"}, replacing="preview")
        self.hide("dictionary")  # It is an earlier result's, and this one may have none.
        if look.file:
            layer.metadata[FILE_KEY] = look.file
        layer.contrast_limits_range = look.contrast_range
        layers = self._viewer.layers
        if source in layers and source.blending in MIXING:
            source.visible = False  # Its noise would show through the result.
        elif source in layers:
            # The lowest channel of a composite is opaque, and must stay under the others.
            others = [x for x in list(layers)[layers.index(source) :] if x.blending in MIXING]
            if others:
                layers.move(layers.index(layer), layers.index(others[0]))
        return layer

    def uncover(self) -> None:
        """Hide the maps that lie over the image."""
        for layer in self._viewer.layers:
            if role_of(layer) in ("residual", "map", "noise"):
                layer.visible = False

    def add_later(
        self, add: Callable[..., None], data: Any, look: Appearance, result: Image
    ) -> None:
        """Add a companion of `result` in a later turn of the event loop, to keep stalls short."""

        def now() -> None:
            if not self.closed and result in self._viewer.layers:
                add(data, look, result)

        QTimer.singleShot(10, now)

    def add_preview(self, data: Floats, look: Appearance, record: dict[str, Any]) -> Image:
        corner = [start for start, _ in record["region"]][: len(look.placement["scale"])]
        # Opaque, or the noise of an additive layer would show through.
        keywords = look.geometry(corner) | look.display | _ON_TOP
        keywords["name"] = f"{look.name} {self.title} preview"
        return self._show(data, keywords, record | {"role": "preview"}, replacing="preview")

    def add_changes(self, changed: NDArray[np.uint8], look: Appearance, result: Image) -> None:
        """Mark the pixels that were replaced. They would hide the result, so they start hidden."""
        name = f"{result.name} replaced pixels"
        self._viewer.add_labels(changed, name=name, visible=False, **look.geometry())
        self._viewer.layers.selection.active = result

    def add_overlay(self, data: Any, role: str, name: str, keywords: dict[str, Any]) -> Image:
        """Show a map over the image, and leave the selection as it is."""
        selection = self._viewer.layers.selection
        active = selection.active
        layer = self._show(
            data, keywords | _ON_TOP | {"name": name, "rgb": False}, {"role": role}, role
        )
        if active in self._viewer.layers:
            selection.active = active
        return layer

    def has(self, role: str) -> bool:
        return any(role_of(layer) == role for layer in self._viewer.layers)

    def result_name(self, look: Appearance, record: Record, source: Image) -> str:
        layers, earlier = self._viewer.layers, []
        for layer in layers:
            is_rerun = role_of(layer) == "result" and source_of(layer) is source
            other = record_of(layer) if is_rerun else None
            earlier += [other] if other and other.method == record.method else []
        return result_name(f"{look.name} {self.title}", record, earlier, {x.name for x in layers})

    def hide(self, *roles: str) -> None:
        for layer in self._own(*roles):
            layer.visible = False

    def add_dictionary(self, picture: NDArray[np.uint8], look: Appearance, result: Image) -> None:
        self.add_mosaic(picture, look)
        self._viewer.layers.selection.active = result

    def add_mosaic(self, picture: NDArray[np.uint8], look: Appearance) -> Image:
        """Show a picture to the right of the image, as tall as it is."""
        viewer = self._viewer
        # Axes count from the end, where napari aligns layers. The mosaic has only as many as it
        # needs to lie in the displayed plane, so it shows at any position of the other sliders.
        ndim = len(look.placement["scale"])
        down, across = (axis - viewer.dims.ndim for axis in viewer.dims.displayed[-2:])
        if min(down, across) < -ndim:
            down, across = -2, -1
        kept = slice(min(down, across), None)
        low, high = look.extent
        size = max(high[down] - low[down], (high[across] - low[across]) / 3)
        scale = np.array(look.placement["scale"], float)
        scale[[down, across]] = size / len(picture)
        translate = np.array(viewer.dims.point[-ndim:], float)
        translate[[down, across]] = low[down], high[across] + 0.04 * size + scale[across]

        shows_all = self._fits_in_view(high[down] - low[down], high[across] - low[across])
        keywords = {
            "name": f"{look.name} {self.title} dictionary",
            "rgb": picture.ndim == 3,
            "scale": scale[kept],
            "translate": translate[kept],
            # Without the image's units, napari would stop using units in the whole viewer.
            "units": look.placement["units"][kept],
            "axis_labels": look.placement["axis_labels"][kept],
            "contrast_limits": (0, 255),
        }
        record = {"role": "dictionary", "plane": (down, across)}
        layer = self._show(_in_plane(picture, down, across), keywords, record, "dictionary")
        if shows_all:
            viewer.fit_to_view()
        return layer

    def _own(self, *roles: str) -> list[Image]:
        layers = (layer for layer in self._viewer.layers if role_of(layer) in roles)
        return [layer for layer in layers if layer.metadata[METADATA_KEY]["title"] == self.title]

    def _fits_in_view(self, height: float, width: float) -> bool:
        """Whether the user is looking at the whole image and not zoomed in on a part."""
        field = np.array(self._viewer.canvas.size) / self._viewer.scene.camera.zoom
        return bool(field[0] >= height and field[1] >= width)

    def _show(
        self, data: Any, keywords: dict[str, Any], record: dict[str, Any], replacing: str
    ) -> Image:
        """Show an array or pyramid on top, in place of the layer with the role `replacing`."""
        layers = self._viewer.layers
        pyramid = isinstance(data, list) and len(data) > 1
        data = data[0] if isinstance(data, list) and not pyramid else data
        metadata = {METADATA_KEY: record | {"title": self.title}}
        for old in self._own(replacing):
            # Reuse it if we can: removing a layer freezes napari for a full garbage collection.
            if (
                isinstance(data, np.ndarray)
                and not old.multiscale
                and (old.data.ndim, old.rgb, old.units)
                == (
                    data.ndim,
                    keywords["rgb"],
                    keywords["units"],
                )
            ):
                old.data, old.metadata, old.visible = data, metadata, True
                for key in [key for key in keywords if key != "rgb"]:
                    if key == "colormap" or not np.array_equal(getattr(old, key), keywords[key]):
                        setattr(old, key, keywords[key])
                if old is not layers[-1]:
                    layers.move(layers.index(old), len(layers))
                layers.selection.active = old
                return old
            layers.remove(old)
        return self._viewer.add_layer(
            Image(data, metadata=metadata, multiscale=pyramid, **keywords)
        )


def redraw_mosaic(layer: Image, picture: NDArray[np.uint8]) -> None:
    layer.data = _in_plane(picture, *layer.metadata[METADATA_KEY]["plane"])


def mosaic_position(layer: Image, position: Any) -> tuple[float, float]:
    """The row and column of a mosaic's picture at these world coordinates."""
    down, across = layer.metadata[METADATA_KEY]["plane"]
    index = layer.world_to_data(position)
    return index[down], index[across]


def _in_plane(picture: NDArray[np.uint8], down: int, across: int) -> NDArray[np.uint8]:
    """The picture with its rows and columns along these axes, which count from the end."""
    lifted, colour = picture[(None,) * (-min(down, across) - 2)], picture.ndim - 2
    return np.moveaxis(lifted, (-2 - colour, -1 - colour), (down - colour, across - colour))
