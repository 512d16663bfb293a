"""The layers that a panel adds to the viewer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Image
from napari.viewer import ViewerModel
from numpy.typing import NDArray
from qtpy.QtCore import QTimer

from ..algorithms.core.linalg import Floats
from .mosaic import mosaic
from .source import FILE_KEY, METADATA_KEY, Appearance


def role_of(layer: Image) -> str | None:
    """``"result"``, ``"preview"`` or ``"dictionary"`` for a layer of ours."""
    return layer.metadata.get(METADATA_KEY, {}).get("role")


class Outputs:
    """Adds one method's results. A new preview or dictionary replaces the one before."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        #: Of the method whose results come next. A loaded model may be another method's.
        self.title = ""
        self.closed = False

    def add_result(
        self, data: Any, look: Appearance, record: dict[str, Any], source: Image
    ) -> Image:
        keywords = look.keywords | {"name": f"{look.name} {self.title}"}
        layer = self._show(data, keywords, record | {"role": "result"}, replacing="preview")
        if look.file:
            layer.metadata[FILE_KEY] = look.file
        layer.contrast_limits_range = look.contrast_range
        if source in self._viewer.layers and source.blending in ("additive", "minimum"):
            source.visible = False  # Its noise would show through the result.
        return layer

    def add_later(
        self, add: Callable[..., None], data: Any, look: Appearance, result: Image
    ) -> None:
        """Add a companion of `result` in a later turn of the event loop, to keep stalls short."""

        def now() -> None:
            if not self.closed and result in self._viewer.layers:
                add(data, look, result)

        QTimer.singleShot(10, now)

    def add_preview(self, data: Floats, look: Appearance, record: dict[str, Any]) -> None:
        # Opaque, or the noise of an additive layer would show through.
        keywords = look.keywords | {"blending": "translucent_no_depth", "opacity": 1}
        keywords["name"] = f"{look.name} {self.title} preview"
        self._show(data, keywords, record | {"role": "preview"}, replacing="preview")

    def add_changes(self, changed: NDArray[np.uint8], look: Appearance, result: Image) -> None:
        """Mark the pixels that were replaced. They would hide the result, so they start hidden."""
        keys = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
        self._viewer.add_labels(
            changed,
            name=f"{result.name} replaced pixels",
            visible=False,
            **{key: look.keywords[key] for key in keys},
        )
        self._viewer.layers.selection.active = result

    def add_dictionary(self, atoms: Floats, look: Appearance, result: Image) -> None:
        """Show the atoms to the right of the image, as tall as it is."""
        viewer, picture = self._viewer, mosaic(atoms)
        # Axes count from the end, where napari aligns layers. The mosaic has only as many as it
        # needs to lie in the displayed plane, so it shows at any position of the other sliders.
        ndim = len(look.keywords["scale"])
        down, across = (axis - viewer.dims.ndim for axis in viewer.dims.displayed[-2:])
        if min(down, across) < -ndim:
            down, across = -2, -1
        kept = slice(min(down, across), None)
        low, high = look.extent
        size = max(high[down] - low[down], (high[across] - low[across]) / 3)
        scale = np.array(look.keywords["scale"], float)
        scale[[down, across]] = size / len(picture)
        translate = np.array(viewer.dims.point[-ndim:], float)
        translate[[down, across]] = low[down], high[across] + 0.04 * size + scale[across]
        lifted = picture[(None,) * (-kept.start - 2)]
        colour = picture.ndim - 2
        data = np.moveaxis(lifted, (-2 - colour, -1 - colour), (down - colour, across - colour))

        shows_all = self._fits_in_view(high[down] - low[down], high[across] - low[across])
        keywords = {
            "name": f"{look.name} {self.title} dictionary",
            "rgb": bool(colour),
            "scale": scale[kept],
            "translate": translate[kept],
            # Without the image's units, napari would stop using units in the whole viewer.
            "units": look.keywords["units"][kept],
            "axis_labels": look.keywords["axis_labels"][kept],
            "contrast_limits": (0, 255),
        }
        self._show(data, keywords, {"role": "dictionary"}, replacing="dictionary")
        viewer.layers.selection.active = result
        if shows_all:
            viewer.fit_to_view()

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
        for old in list(layers):
            if role_of(old) != replacing or old.metadata[METADATA_KEY]["title"] != self.title:
                continue
            # Reuse it if we can: removing a layer freezes napari for a full garbage collection.
            if isinstance(data, np.ndarray) and (old.data.ndim, old.rgb, old.units) == (
                data.ndim,
                keywords["rgb"],
                keywords["units"],
            ):
                old.data, old.metadata, old.visible = data, metadata, True
                for key in [key for key in keywords if key != "rgb"]:
                    if not np.array_equal(getattr(old, key), keywords[key]):
                        setattr(old, key, keywords[key])
                layers.move(layers.index(old), len(layers))
                layers.selection.active = old
                return old
            layers.remove(old)
        return self._viewer.add_layer(
            Image(data, metadata=metadata, multiscale=pyramid, **keywords)
        )
