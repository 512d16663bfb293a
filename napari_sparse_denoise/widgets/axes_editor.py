"""The rows in which users say what each axis of a layer is."""

from magicgui.widgets import ComboBox, Container, Widget
from napari.layers import Image

from ..pipeline.axes import AXIS_NAMES
from .controls import dropdown, row, tooltip
from .source import finest, layer_axes

_CHOICES = [(name, letter) for letter, name in AXIS_NAMES.items() if letter != "S"]
_HELP = (
    "What this axis is. Slices along Z are denoised together, which removes the most noise. "
    "Time points share one noise level and dictionary, but are denoised one by one. Channels "
    "and separate images each get their own and are never mixed."
)


class AxesEditor(Container[Widget]):
    """One dropdown for each axis. Colour has none: the layer's rgb flag decides that."""

    def __init__(self) -> None:
        super().__init__(labels=False)
        self.boxes: list[ComboBox] = []
        self.margins = (0, 0, 0, 0)
        self._colour = ""
        self._prefill: object = None
        self._chosen: dict[object, str] = {}

    @property
    def letters(self) -> str:
        return "".join(box.value for box in self.boxes) + self._colour

    def follow(self, layer: Image | None) -> None:
        """Prefill for a layer, but keep the user's choices while nothing about it has changed."""
        shape = () if layer is None else finest(layer).shape
        prefill = None if layer is None else (layer.unique_id, shape, layer.axis_labels)
        if prefill == self._prefill:
            return
        self._chosen[self._prefill] = "".join(box.value for box in self.boxes)
        self._prefill = prefill
        letters = "" if layer is None else self._chosen.get(prefill) or layer_axes(layer)
        self._colour = "S" if layer is not None and layer.rgb else ""
        self.clear()
        self.boxes.clear()
        for axis, letter in enumerate(letters):
            label = f"Axis {axis} ({shape[axis]})"
            box = dropdown(choices=_CHOICES, value=letter, label=label, tooltip=tooltip(_HELP))
            self.boxes.append(box)
            self.append(row(box))
